"""d4's circuits, read into ours. d4 leaves out the bits that an edge leaves free, and we put them in.

Its text declares a node as "o 7 0", where the letter stands for OR, AND, true or false. A line "7 9 -3 5 0"
is an edge from node 7 to node 9, with the literals -3 and 5. Node 1 is the root.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, longer, stable_order, starts_of
from localicl.errors import BackendFailed
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import SLICE_WORK
from localicl.runtime.words import lowest, single
from localicl_backends.shared.circuit.gates import Circuit, leaf_of

OR, AND, TRUE, FALSE = range(-4, 0)
_CODES = str.maketrans({"o": str(OR), "a": str(AND), "t": str(TRUE), "f": str(FALSE)})
#: The text is read so many characters at a time.
_CHUNK = 1 << 22
#: The pair of leaves of a variable that has none.
NO_LEAF = -1
#: In place of our number for one of d4's nodes: before it is reached, and if it is false.
UNREACHED = -1
DEAD = 0
#: The places of `Walk.registers`: the stack's height, and the number of our nodes.
HEIGHT, NODES = range(2)


class Nnf(NamedTuple):
    """With a new node 0 above the root, so that the root's free bits are added like any others."""

    #: The numbers of the text, and where the line of each edge begins among them, sorted by node.
    tokens: Array
    lines: Array
    #: (nodes + 1,) Where each node's edges begin in `lines`.
    first_edges: Array
    #: (nodes,)
    kinds: Array
    #: (variables + 1,) Each variable's pair of leaves. Those below n are bits.
    pairs: Array
    n: int


class Walk(NamedTuple):
    registers: Array
    #: (nodes, 2) The nodes on the way down from the root, each with its next edge.
    stack: Array
    #: (nodes,) Our number for each node.
    numbers: Array
    #: (nodes + 1, n / 64 + 1) The set of bits under each node, and room for that of one edge.
    sets: Array


def read_nnf(text: str, n: int, pairs: Array, start: Circuit) -> Circuit:
    """`start` has the nodes that the circuit begins with."""
    nnf = _parsed(text, n, pairs)
    count = len(nnf.kinds)
    words = n // 64 + 1
    reserve(8.0 * words * count, "smoothing d4's circuit")
    sets = np.zeros((count + 1, words), np.int64)
    bits = pairs[(pairs != NO_LEAF) & (pairs < n)]
    np.bitwise_or.at(sets[0], bits // 64, 1 << bits % 64)
    walk = Walk(np.array([1, start.size]), np.zeros((count, 2), np.int64), np.full(count, UNREACHED), sets)
    edges = longer(start.edges, len(start.edges) + count)
    starts = longer(start.starts, len(start.starts) + len(nnf.lines) + count)
    circuit = Circuit(start.leaves, edges, starts, start.items)
    quota = int(SLICE_WORK / (words + len(nnf.tokens) / count) / 8) + 1
    while walk.registers[HEIGHT]:
        checkpoint("smoothing")
        room = smooth(nnf, walk, circuit, quota, work=8 * (len(nnf.tokens) + words * count))
        if room:
            reserve(circuit.items.nbytes, "smoothing d4's circuit")
            circuit = circuit._replace(items=longer(circuit.items, max(room, len(nnf.tokens))))
    return circuit.trimmed(walk.registers[NODES])


def _parsed(text: str, n: int, pairs: Array) -> Nnf:
    reserve(8.0 * len(text), "reading d4's circuit")
    chunks = [np.array([0, 1, 0])]
    at = 0
    while at < len(text):
        checkpoint("reading the circuit")
        end = text.find("\n", at + _CHUNK) + 1 or len(text)
        chunks.append(np.fromstring(text[at:end].translate(_CODES), np.int64, sep=" "))
        at = end
    tokens = np.concatenate(chunks)
    begins = np.flatnonzero(tokens[:-1] == 0) + 1
    begins[0] = 0  # The first 0 is node 0, and not the end of a line.
    declared, lines = begins[tokens[begins] < 0], begins[tokens[begins] >= 0]
    kinds = np.full(tokens[declared + 1].max() + 1, OR)
    kinds[tokens[declared + 1]] = tokens[declared]
    degrees = np.bincount(tokens[lines], minlength=len(kinds))
    if (degrees[kinds == OR] > 2).any():
        raise BackendFailed("d4 gave a circuit whose choices are not between the two values of a variable")
    return Nnf(tokens, lines[stable_order(tokens[lines])], starts_of(degrees), kinds, pairs, n)


@helper
def _cover(nnf: Nnf, line: int, sets: Array, into: Array) -> None:
    """Adds the bits under one of d4's edges to a set."""
    for word in range(len(into)):
        into[word] |= sets[nnf.tokens[line + 1], word]
    at = line + 2
    while nnf.tokens[at]:
        bit = nnf.pairs[abs(nnf.tokens[at])]
        if 0 <= bit < nnf.n:
            into[bit >> 6] |= single(bit)
        at += 1


@helper
def _write_items(nnf: Nnf, walk: Walk, line: int, items: Array, stored: int) -> int:
    """Of one of d4's edges: the node that it leads to, and its literals. Returns how many are now stored."""
    child = nnf.tokens[line + 1]
    if nnf.kinds[child] != TRUE:
        items[stored] = walk.numbers[child]
        stored += 1
    at = line + 2
    while nnf.tokens[at]:
        pair = nnf.pairs[abs(nnf.tokens[at])]
        if pair != NO_LEAF:
            items[stored] = leaf_of(pair, int(nnf.tokens[at] > 0))
            stored += 1
        at += 1
    return stored


@helper
def _write_free_bits(nnf: Nnf, sets: Array, node: int, line: int, c: Circuit, stored: int) -> int:
    """Those under a node that are not under this edge of it."""
    covered = sets[len(sets) - 1]
    covered[:] = 0
    _cover(nnf, line, sets, covered)
    for word in range(len(covered)):
        free = sets[node, word] ^ covered[word]
        while free:
            c.items[stored] = c.leaves + 64 * word + lowest(free)
            stored += 1
            free ^= single(lowest(free))
    return stored


@helper
def _write_node(nnf: Nnf, walk: Walk, node: int, c: Circuit) -> None:
    """Its children have been written. An AND becomes one edge, and a node that is false is left out."""
    lines = nnf.lines[nnf.first_edges[node] : nnf.first_edges[node + 1]]
    is_or = nnf.kinds[node] == OR
    alive = 0
    for line in lines:
        if walk.numbers[nnf.tokens[line + 1]] != DEAD:
            _cover(nnf, line, walk.sets, walk.sets[node])
            alive += 1
    is_dead = not alive if is_or else nnf.kinds[node] == FALSE or alive < len(lines)
    if is_dead and node:
        walk.numbers[node] = DEAD
        return
    number = walk.registers[NODES]
    edge = int(c.edges[number])
    stored = int(c.starts[edge])
    for line in lines:
        if walk.numbers[nnf.tokens[line + 1]] == DEAD:
            continue
        stored = _write_items(nnf, walk, line, c.items, stored)
        if is_or:
            stored = _write_free_bits(nnf, walk.sets, node, line, c, stored)
            edge += 1
            c.starts[edge] = stored
    if not is_or:
        edge += 1
        c.starts[edge] = stored
    c.edges[number + 1] = edge
    walk.numbers[node] = number
    walk.registers[NODES] += 1


@Kernel
def smooth(nnf: Nnf, walk: Walk, c: Circuit, quota: int) -> int:
    """Goes on with a depth-first walk that writes the nodes, children first, until the stack is empty.

    It stops after `quota` nodes. If `c.items` could be too short, it returns the length that is needed.

    nnf: in.
    walk: in and out. At first the stack holds node 0, whose set has every bit.
    c: out, after the nodes that it has.
    """
    registers = walk.registers
    while registers[HEIGHT] and quota:
        top = walk.stack[registers[HEIGHT] - 1]
        node, edge = top[0], top[1]
        if edge < nnf.first_edges[node + 1]:
            top[1] += 1
            child = nnf.tokens[nnf.lines[edge] + 1]
            if walk.numbers[child] == UNREACHED:
                walk.stack[registers[HEIGHT], 0] = child
                walk.stack[registers[HEIGHT], 1] = nnf.first_edges[child]
                registers[HEIGHT] += 1
            continue
        edges = nnf.first_edges[node + 1] - nnf.first_edges[node]
        room = int(c.starts[c.edges[registers[NODES]]]) + edges + 2 * len(nnf.pairs)
        if room >= len(c.items):
            return int(room)
        _write_node(nnf, walk, node, c)
        registers[HEIGHT] -= 1
        quota -= 1
    return 0
