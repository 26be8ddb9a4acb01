"""The components into which a partial assignment splits the open bits, and the bit to branch on in each."""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.compile.propagate import DECIDED, FUNCTION, KIND, MARK, NEED, OFFSET, ROOM, TALLY, Network
from localicl.model.functions import THRESHOLD, UNSET, XOR
from localicl.runtime.kernels import helper
from localicl.runtime.words import unsigned
from localicl_backends.search.kernels.cache import UNSOLVED, solved
from localicl_backends.search.kernels.state import (
    BRANCH,
    CEILING,
    CHECK,
    COLUMNS,
    FIRST,
    GATHERED,
    KEY,
    LAST,
    PARENT,
    STAMP,
    STEPS,
    TOP,
    SearchState,
    push,
)

#: Needs and slacks from this on have the same urgency.
MOST_URGENT = 15
#: A bit's part in the last conflict raises its urgency by this share.
ACTIVITY_WEIGHT = 0.3
#: Conflicts raise it by at most this factor, so that a hidden bit never overtakes a shown one.
GREATEST_BOOST = 100.0
#: The steps of meeting an undecided function, besides one for each literal that is read.
FUNCTION_STEPS = 6


@helper
def _urgency(net: Network, s: SearchState, f: int) -> float:
    if net.state[f, KIND] != THRESHOLD:
        return 1.0
    need = net.state[f, NEED] - net.state[f, TALLY]
    slack = net.state[f, ROOM] - need
    urgency: float = s.urgency[min(need, MOST_URGENT), min(slack, MOST_URGENT)]
    return urgency


@helper
def _code_of(net: Network, f: int) -> int:
    """The row of `codes` for what is left of a function. Of an XOR's tally only the parity matters."""
    tally = net.state[f, TALLY] & 1 if net.state[f, KIND] == XOR else net.state[f, TALLY]
    return int(len(net.assignment) + net.state[f, OFFSET] + tally)


@helper
def _take_bits(net: Network, s: SearchState, f: int, stamp: int, end: int) -> int:
    """Adds a function's open bits to the members, and its urgency to their scores."""
    urgency = _urgency(net, s, f)
    for j in range(net.starts[f], net.starts[f + 1]):
        bit = unsigned(net.bits[unsigned(j)])
        if net.assignment[bit] != UNSET:
            continue
        if s.stamps[bit] == stamp:
            s.scores[bit] += urgency
        else:
            s.stamps[bit] = stamp
            s.scores[bit] = urgency
            s.members[unsigned(end)] = bit
            end += 1
    return end


@helper
def _best_bit(s: SearchState, first: int, last: int) -> int:
    activity_weight = ACTIVITY_WEIGHT / s.activities[-1]
    branch = 0
    best = -np.inf
    for bit in s.members[first:last]:
        score = s.bonus[bit] + s.scores[bit] * min(1 + activity_weight * s.activities[bit], GREATEST_BOOST)
        if score > best or (score == best and bit < branch):
            branch = bit
            best = score
    return branch


@helper
def _gather(net: Network, s: SearchState, seed: int, row: int) -> bool:
    """Describes the seed's component in a row, by breadth-first search. False if the seed is free."""
    s.registers[STAMP] += 1
    stamp = s.registers[STAMP]
    first = s.components[row - 1, CEILING]
    s.members[first] = seed
    s.stamps[seed] = stamp
    s.scores[seed] = 0
    at = first
    end = first + 1
    key = check = steps = 0
    is_read = False
    while at < end:
        bit = unsigned(s.members[at])
        at += 1
        key ^= s.codes[bit, 0]
        check ^= s.codes[bit, 1]
        uses = net.uses[net.use_starts[bit] : net.use_starts[bit + 1]]
        steps += len(uses)
        for use in range(len(uses)):
            f = unsigned(uses[use, FUNCTION])
            if net.state[f, DECIDED] | (net.state[f, MARK] == stamp):
                continue
            is_read = True
            net.state[f, MARK] = stamp
            code = unsigned(_code_of(net, f))
            key ^= s.codes[code, 0]
            check ^= s.codes[code, 1]
            steps += FUNCTION_STEPS + net.starts[f + 1] - net.starts[f]
            end = _take_bits(net, s, f, stamp, end)
    component = s.components[row]
    component[FIRST] = first
    component[LAST] = end
    component[CEILING] = end
    component[KEY] = key
    component[CHECK] = check
    component[GATHERED] = stamp
    s.registers[STEPS] += steps
    return is_read


@helper
def _sink_largest(components: Array, first: int, last: int) -> None:
    """Of these rows, the largest is to be solved last, as a small one may soon show that it need not be."""
    largest = first
    for row in range(first, last):
        components[row, CEILING] = components[last - 1, CEILING]
        size = components[row, LAST] - components[row, FIRST]
        if size > components[largest, LAST] - components[largest, FIRST]:
            largest = row
    if largest != first:
        for column in range(COLUMNS):
            held = components[first, column]
            components[first, column] = components[largest, column]
            components[largest, column] = held


@helper
def split(net: Network, s: SearchState, parent: int) -> None:
    """Stacks the unsolved components among the parent's open bits, and adds the others to its edge."""
    registers = s.registers
    before = registers[STAMP]
    for seed in s.members[s.components[parent, FIRST] : s.components[parent, LAST]]:
        if net.assignment[seed] != UNSET or s.stamps[seed] > before:
            continue
        row = registers[TOP]
        if not _gather(net, s, seed, row):
            if s.is_shown[seed]:
                push(s, s.circuit.leaves + seed)
            continue
        node = solved(s, s.components[row, KEY], s.components[row, CHECK])
        if node == UNSOLVED:
            s.components[row, BRANCH] = _best_bit(s, s.components[row, FIRST], s.components[row, LAST])
            s.components[row, PARENT] = parent
            registers[TOP] += 1
        else:
            push(s, node)
    _sink_largest(s.components, parent + 1, registers[TOP])
