"""Search with propagation, splitting into components and caching, which leaves a circuit behind.

The recursion is kept in arrays, so that the search can stop at any decision and go on later.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.propagate import (
    DECIDED,
    KIND,
    MARK,
    NEED,
    OFFSET,
    ROOM,
    TALLY,
    Network,
    assign,
    propagate,
    undo,
)
from localicl.model.functions import THRESHOLD, UNSET, XOR
from localicl.runtime.kernels import Kernel, helper

#: The columns of `Search.components`. The last four are in use while a component is being solved.
FIRST, LAST, KEY, CHECK, BRANCH, PARENT, PHASE, TRAIL, ITEMS, SPLIT = range(10)
#: The places of `Search.registers`.
CURRENT, TOP, END, PENDING, NODES, EDGES, STORED, STAMP, CACHED, IS_DEAD, STEPS = range(11)
FINISHED, PAUSED, FULL = range(3)
FALSE = 1


class Search(NamedTuple):
    registers: Array
    #: A stack of components, each with its bits in `members[FIRST:LAST]`. Row 0 is the whole formula.
    components: Array
    members: Array
    #: The items of the edges that are being built.
    pending: Array
    #: Random 128-bit codes for each bit and each tally of each function. A component is known by their XOR.
    codes: Array
    #: An open-addressed table of (key, check, node), where node is 0 if the row is empty.
    cache: Array
    stamps: Array
    #: The branching score that each bit starts with, and what a function adds by its slack and room.
    bonus: Array
    urgency: Array
    edges: Array
    starts: Array
    items: Array


@helper
def _slot(cache: Array, key: int, check: int) -> int:
    at = key & len(cache) - 1
    while cache[at, 2] and (cache[at, 0] != key or cache[at, 1] != check):
        at = at + 1 & len(cache) - 1
    return at


@Kernel
def rehash(old: Array, new: Array) -> None:
    for row in range(len(old)):
        if old[row, 2]:
            at = _slot(new, old[row, 0], old[row, 1])
            new[at, 0], new[at, 1], new[at, 2] = old[row, 0], old[row, 1], old[row, 2]


@helper
def _push(s: Search, item: int) -> None:
    s.pending[s.registers[PENDING]] = item
    s.registers[PENDING] += 1


@helper
def _split(net: Network, s: Search, parent: int) -> int:
    """Stacks the unsolved components among the parent's open bits. Returns the steps that this took."""
    n, r, c, steps = len(net.assignment), s.registers, s.components, 0
    r[STAMP] += 1
    stamp, end = r[STAMP], c[r[TOP] - 1, LAST]
    for seed in s.members[c[parent, FIRST] : c[parent, LAST]]:
        if net.assignment[seed] != UNSET or s.stamps[seed] == stamp:
            continue
        first, at, key, check, branch, best = end, end, 0, 0, seed, -np.inf
        s.members[end], s.stamps[seed], end, is_free = seed, stamp, end + 1, True
        while at < end:
            bit, at = s.members[at], at + 1
            key, check, score = key ^ s.codes[bit, 0], check ^ s.codes[bit, 1], s.bonus[bit]
            steps += net.use_starts[bit + 1] - net.use_starts[bit]
            for use in range(net.use_starts[bit], net.use_starts[bit + 1]):
                f = net.uses[use, 0]
                if net.state[f, DECIDED]:
                    continue
                is_free, steps = False, steps + 2
                score += _urgency(net, s, f)
                if net.state[f, MARK] == stamp:
                    continue
                net.state[f, MARK], steps = stamp, steps + 2 + net.starts[f + 1] - net.starts[f]
                tally = net.state[f, TALLY] & 1 if net.state[f, KIND] == XOR else net.state[f, TALLY]
                code = n + net.state[f, OFFSET] + tally
                key, check = key ^ s.codes[code, 0], check ^ s.codes[code, 1]
                for j in range(net.starts[f], net.starts[f + 1]):
                    other = net.bits[j]
                    if net.assignment[other] == UNSET and s.stamps[other] != stamp:
                        s.members[end], s.stamps[other], end = other, stamp, end + 1
            if score > best or (score == best and bit < branch):
                branch, best = bit, score
        node = 2 * n + 2 + seed if is_free else s.cache[_slot(s.cache, key, check), 2]
        if node == FALSE:
            r[IS_DEAD] = 1
            break
        if node:
            end = first
            if not is_free or s.bonus[seed] >= 0:
                _push(s, node)
        else:
            row, r[TOP] = r[TOP], r[TOP] + 1
            c[row, FIRST], c[row, LAST], c[row, KEY], c[row, CHECK] = first, end, key, check
            c[row, BRANCH], c[row, PARENT] = branch, parent
    return steps


@helper
def _urgency(net: Network, s: Search, f: int) -> float:
    if net.state[f, KIND] != THRESHOLD:
        return 1.0
    need = net.state[f, NEED] - net.state[f, TALLY]
    urgency: float = s.urgency[min(need, 15), min(net.state[f, ROOM] - need, 15)]
    return urgency


@helper
def _begin_edge(net: Network, s: Search, row: int) -> int:
    """Takes the branch that the row is at, and stacks what remains of it. Returns the steps taken."""
    r, c, n = s.registers, s.components, len(net.assignment)
    if row:
        end = propagate(net, c[row, TRAIL], assign(net, c[row, BRANCH], c[row, PHASE], c[row, TRAIL]))
        r[END], r[IS_DEAD] = max(end, -1 - end), end < 0
    steps = 80 + int(r[END] - c[row, TRAIL]) * 4 + len(net.uses) // (n + 1) * 2
    if r[IS_DEAD]:
        return steps
    for event in net.trail[c[row, TRAIL] : r[END]]:
        if event >= 0 and s.bonus[event] >= 0:
            _push(s, 2 * event + net.assignment[event])
        elif -1 - event >= net.hard:
            _push(s, 2 * n + net.state[-1 - event, DECIDED] - 1)
    return steps + _split(net, s, row)


@helper
def _store(s: Search, first: int, last: int) -> None:
    r = s.registers
    for at in range(first, last):
        s.items[r[STORED] + at - first] = s.pending[at]
    r[STORED] += last - first
    r[EDGES] += 1
    s.starts[r[EDGES]] = r[STORED]


@Kernel
def search(net: Network, s: Search, quota: int) -> int:
    """Goes on until FINISHED, PAUSED by the quota, or FULL.

    A negative bonus marks a hidden bit. A component of those stops at its first solution.
    """
    r, c, n, limit = s.registers, s.components, len(net.assignment), s.registers[STEPS] + quota
    if not r[STAMP]:
        r[STEPS] += _begin_edge(net, s, 0)
    while r[STEPS] < limit:
        if (
            r[NODES] + 2 >= len(s.edges)
            or r[STORED] + r[PENDING] >= len(s.items)
            or 2 * r[CACHED] >= len(s.cache)
            or c[r[TOP] - 1, LAST] + n >= len(s.members)
            or r[PENDING] + len(net.trail) + 2 >= len(s.pending)
        ):
            return FULL
        row = r[CURRENT]
        if not r[IS_DEAD] and r[TOP] > row + 1:
            row = r[CURRENT] = r[TOP] - 1
            c[row, PHASE], c[row, TRAIL], c[row, ITEMS], c[row, SPLIT] = 0, r[END], r[PENDING], -1
            r[STEPS] += _begin_edge(net, s, row)
            continue
        r[TOP], r[END] = row + 1, undo(net, c[row, TRAIL], r[END])
        is_alive, start = not r[IS_DEAD], max(c[row, ITEMS], c[row, SPLIT])
        if not is_alive:
            r[PENDING] = start
        if row and not c[row, PHASE] and not (is_alive and s.bonus[c[row, BRANCH]] < 0):
            c[row, PHASE], c[row, SPLIT] = 1, r[PENDING] if is_alive else -1
            r[STEPS] += _begin_edge(net, s, row)
            continue
        if c[row, SPLIT] >= 0:
            _store(s, c[row, ITEMS], start)
        if is_alive:
            _store(s, start, r[PENDING])
        node = FALSE
        if is_alive or c[row, SPLIT] >= 0 or not row:
            node, r[NODES] = r[NODES], r[NODES] + 1
            s.edges[r[NODES]] = r[EDGES]
        if not row:
            return FINISHED
        at = _slot(s.cache, c[row, KEY], c[row, CHECK])
        s.cache[at, 0], s.cache[at, 1], s.cache[at, 2] = c[row, KEY], c[row, CHECK], node
        r[CACHED] += 1
        r[CURRENT], r[TOP], r[PENDING], r[IS_DEAD] = c[row, PARENT], row, c[row, ITEMS], node == FALSE
        _push(s, node)
    return PAUSED
