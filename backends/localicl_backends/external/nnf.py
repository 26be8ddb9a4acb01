"""d4's circuits, read into ours."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from localicl.arrays import Array, starts_of
from localicl.caching import cached_property
from localicl.compile.cnf import Cnf
from localicl.compile.encode import to_cnf
from localicl.engine.counting import checked_count
from localicl.engine.workload import Workload
from localicl.numbers import log2
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.limits import reserve
from localicl.runtime.worker import isolated
from localicl_backends.shared.circuit import CircuitSession
from localicl_backends.shared.gates import Circuit, preamble

OR, AND, TRUE, FALSE = range(-4, 0)
_CODES = str.maketrans({"o": str(OR), "a": str(AND), "t": str(TRUE), "f": str(FALSE)})


class NnfSession(CircuitSession):
    backend: Any
    _only_counts = False

    def expect(self, workload: Workload) -> None:
        """A bare count is quicker without a circuit."""
        self._only_counts = workload.queries is None and self.formula.is_plain and "circuit" not in vars(self)

    @cached_property
    def _cnf(self) -> Cnf:
        return to_cnf(self.formula)

    @property
    def variables(self) -> int:
        return self._cnf.n

    @cached_property
    def _count(self) -> int:
        return checked_count(self.backend, self._cnf, self.seed)

    def total(self) -> int:
        return self._count if self._only_counts else super().total()

    def log_total(self) -> float:
        return log2(self._count) if self._only_counts else super().log_total()

    def compile(self) -> Circuit:
        cnf, n, text = self._cnf, self.formula.n, "t 1 0" if all(self._cnf.clauses) else "f 1 0"
        if cnf.clauses and all(cnf.clauses):
            text = isolated(self.backend.name, self.backend.compile, replace(cnf, weights={}))
        # Auxiliary variables are determined and weigh 1, so they need no leaf.
        leaves = np.full((cnf.n + 2, 2), -1)
        bits = np.arange(n) if self.formula.shown is None else np.flatnonzero(self.formula.shown)
        leaves[bits + 1] = 2 * bits[:, None] + (0, 1)
        if len(self.formula.soft) and cnf.support:
            leaves[cnf.support[n:]] = 2 * n, 2 * n + 1
        return read_nnf(text, n, leaves)


def read_nnf(text: str, n: int, leaves: Array) -> Circuit:
    """`leaves[v]` has the leaves for variable v false and true. d4 leaves free bits out; we put them in."""
    tokens = np.fromstring(text.translate(_CODES), np.int64, sep=" ")
    ends = np.flatnonzero(tokens == 0)
    begins = np.concatenate([[0], ends[:-1] + 1])
    declared, links = begins[tokens[begins] < 0], np.flatnonzero(tokens[begins] > 0)
    # Node 0 is a new root above node 1, so that the root's free bits are added like any others.
    kinds = np.full(tokens[declared + 1].max() + 1, OR)
    kinds[tokens[declared + 1]] = tokens[declared]
    links = links[tokens[begins[links]].argsort(kind="stable")]
    lines = np.concatenate([[len(tokens)], begins[links]])
    tokens = np.concatenate([tokens, [0, 1, 0]])
    firsts, words = starts_of(np.bincount(tokens[lines], minlength=len(kinds))), n // 32 + 1
    reserve(4.0 * words * len(kinds), "smoothing d4's circuit")
    bits, start = leaves[(leaves[:, 0] >= 0) & (leaves[:, 0] < 2 * n), 0] // 2, preamble(n)
    room = 2 * len(tokens) + 4 * n
    while True:
        sets = np.zeros((len(kinds) + 1, words), np.uint32)
        np.bitwise_or.at(sets[0], bits // 32, (1 << bits % 32).astype(np.uint32))
        sizes = (len(start.edges) + len(kinds), len(start.starts) + len(lines) + len(kinds), room)
        arrays = [np.concatenate([a, np.empty(size - len(a), a.dtype)]) for a, size in zip(start[1:], sizes)]
        circuit, stack = Circuit(start.leaves, *arrays), np.empty((len(kinds), 2), int)
        nodes = _smooth(
            tokens, lines, firsts, kinds, leaves, sets, np.full(len(kinds), -1), stack, circuit, work=9 * room
        )
        if nodes:
            edges = circuit.edges[nodes]
            return Circuit(
                start.leaves,
                circuit.edges[: nodes + 1],
                circuit.starts[: edges + 1],
                circuit.items[: circuit.starts[edges]],
            )
        room *= 2


@helper
def _cover(tokens: Array, line: int, leaves: Array, n: int, sets: Array, into: Array) -> None:
    """Adds the bits under one of d4's edges to a set."""
    for word in range(len(into)):
        into[word] |= sets[tokens[line + 1], word]
    at = line + 2
    while tokens[at]:
        bit = leaves[abs(tokens[at]), 0] // 2
        if 0 <= bit < n:
            into[bit // 32] |= np.uint32(1 << bit % 32)
        at += 1


@Kernel
def _smooth(
    tokens: Array,
    lines: Array,
    firsts: Array,
    kinds: Array,
    leaves: Array,
    sets: Array,
    numbers: Array,
    stack: Array,
    c: Circuit,
) -> int:
    """Writes the nodes, children first. Returns their number, or 0 if `c.items` is too short.

    `numbers[node]` is its number in our circuit, -1 before it is reached and 0 if it is false.
    """
    n = c.leaves // 2 - 1
    nodes, edges, stored, top = 3 * n + 2, 2 * n, 2 * n, 0
    stack[0, 0], stack[0, 1] = 0, 0
    while top >= 0:
        node, at = stack[top, 0], stack[top, 1]
        if at < firsts[node + 1]:
            stack[top, 1], child = at + 1, tokens[lines[at] + 1]
            if numbers[child] < 0:
                top += 1
                stack[top, 0], stack[top, 1] = child, firsts[child]
            continue
        top, own, alive = top - 1, lines[firsts[node] : firsts[node + 1]], 0
        for line in own:
            if numbers[tokens[line + 1]]:
                _cover(tokens, line, leaves, n, sets, sets[node])
                alive += 1
        numbers[node] = 0
        if node and (kinds[node] == FALSE or (not alive if kinds[node] == OR else alive < len(own))):
            continue
        for line in own:
            if not numbers[tokens[line + 1]]:
                continue
            if stored + len(leaves) + n + 1 >= len(c.items):
                return 0
            if kinds[tokens[line + 1]] != TRUE:
                c.items[stored], stored = numbers[tokens[line + 1]], stored + 1
            at = line + 2
            while tokens[at]:
                leaf, at = leaves[abs(tokens[at]), int(tokens[at] > 0)], at + 1
                if leaf >= 0:
                    c.items[stored], stored = leaf, stored + 1
            if kinds[node] == OR:
                sets[-1] = 0
                _cover(tokens, line, leaves, n, sets, sets[-1])
                for word in range(sets.shape[1]):
                    free, bit = int(sets[node, word] ^ sets[-1, word]), 32 * word
                    while free:
                        if free & 1:
                            c.items[stored], stored = c.leaves + bit, stored + 1
                        free, bit = free >> 1, bit + 1
                edges += 1
                c.starts[edges] = stored
        if kinds[node] != OR:
            edges += 1
            c.starts[edges] = stored
        numbers[node], nodes = nodes, nodes + 1
        c.edges[nodes] = edges
    return nodes
