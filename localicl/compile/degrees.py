"""The elimination order that always takes a bit of least degree, in linear time for a bounded width.

The graph is kept as its cliques (George and Liu, 1981): one for each function, and one for the neighbours of
each bit that is eliminated. A degree is counted only when a lower bound on it is the least of all.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.model.functions import Functions
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.limits import reserve

#: Ends a list.
NONE = -1
#: Stands in `seen` for a bit that is eliminated, and is later than any visit.
GONE = 1 << 62
#: The columns of a member: its bit, the next member round its clique, and the next one of the same bit.
BIT, BESIDE, FOLLOWING = range(3)
#: Members are numbered in 32 bits.
MOST_MEMBERS = 1 << 31
#: The bytes for each member of a clique, and for each bit.
MEMBER_BYTES, BIT_BYTES = 20, 96
#: The loop steps for each pair of literals in a function, and for each bit and unit of width.
PAIR_STEPS, BIT_STEPS = 6, 8


class Cliques(NamedTuple):
    #: Clique c has the rows `members[starts[c] : starts[c + 1]]`. Those of the functions come first.
    starts: Array
    members: Array
    #: (n,) Where each bit's list of members begins.
    first: Array
    #: (n,) The last visit that met each bit.
    seen: Array


class Queue(NamedTuple):
    #: (n,) A lower bound on each bit's degree.
    bounds: Array
    #: The bits with the bound d stand in a ring through the item n + d.
    before: Array
    after: Array


class Elimination(NamedTuple):
    #: Each bit's place in the order.
    ranks: Array
    #: Those of the graph, with all that eliminating adds.
    edges: int


@helper
def _enlist(cliques: Cliques, clique: int) -> None:
    members = cliques.members
    beside = cliques.starts[clique + 1] - 1
    for member in range(cliques.starts[clique], cliques.starts[clique + 1]):
        bit = members[member, BIT]
        members[member, BESIDE] = beside
        members[member, FOLLOWING] = cliques.first[bit]
        cliques.first[bit] = beside = member


@helper
def _gather(cliques: Cliques, bit: int, visit: int, start: int, most: int) -> int:
    """Lists up to so many of a bit's neighbours as members from `start` on, and returns how many.

    A clique that adds none never will, so it leaves the bit's list.
    """
    members = cliques.members
    cliques.seen[bit] = visit
    count = 0
    kept = NONE
    own = cliques.first[bit]
    while own != NONE:
        known = count
        member = members[own, BESIDE]
        while member != own:
            other = members[member, BIT]
            if cliques.seen[other] < visit:
                cliques.seen[other] = visit
                members[start + count, BIT] = other
                count += 1
                if count == most:
                    return count
            member = members[member, BESIDE]
        if count > known:
            kept = own
        elif kept == NONE:
            cliques.first[bit] = members[own, FOLLOWING]
        else:
            members[kept, FOLLOWING] = members[own, FOLLOWING]
        own = members[own, FOLLOWING]
    return count


@helper
def _unlink(queue: Queue, bit: int) -> None:
    queue.after[queue.before[bit]] = queue.after[bit]
    queue.before[queue.after[bit]] = queue.before[bit]


@helper
def _requeue(queue: Queue, bit: int, bound: int) -> None:
    _unlink(queue, bit)
    ring = len(queue.bounds) + bound
    queue.bounds[bit] = bound
    queue.before[bit] = ring
    queue.after[bit] = queue.after[ring]
    queue.before[queue.after[ring]] = bit
    queue.after[ring] = bit


@Kernel
def _eliminate(cliques: Cliques, queue: Queue, widest: int, times: Array) -> int:
    """Returns False once every bit that is left has over `widest` neighbours.

    cliques: in and out; it begins with the functions' starts and bits, empty lists and no visits.
    queue: scratch, in which every item begins as a ring of its own.
    times: (n,) out, the turn of each bit.
    """
    n = len(times)
    m = len(cliques.starts) - 1 - n
    for clique in range(m):
        _enlist(cliques, clique)
    for bit in range(n):
        _requeue(queue, bit, 0)
    turn = least = visit = 0
    while turn < n and least <= widest:
        bit = queue.after[n + least]
        if bit >= n:
            least += 1
            continue
        visit += 1
        start = cliques.starts[m + turn]
        degree = _gather(cliques, bit, visit, start, widest + 1)
        if degree > least:
            _requeue(queue, bit, degree)
            continue
        _unlink(queue, bit)
        cliques.seen[bit] = GONE
        cliques.starts[m + turn + 1] = start + degree
        _enlist(cliques, m + turn)
        for member in range(start, start + degree):
            other = cliques.members[member, BIT]
            _requeue(queue, other, queue.bounds[other] - 1)
        times[bit] = turn
        turn += 1
        least = max(least - 1, 0)
    return turn == n


@Kernel
def _postorder(starts: Array, turns: Array, parents: Array, sizes: Array, ranks: Array) -> None:
    """Puts each subtree of the elimination tree in one run, so that few messages wait at a time.

    starts, turns: in, for each turn those of its bit's neighbours.
    parents: (n,) scratch, all n.
    sizes: (n + 1,) scratch, all 1.
    ranks: (n + 1,) out, all 0 at first: the place of each turn.
    """
    n = len(parents)
    for turn in range(n):
        for later in turns[starts[turn] : starts[turn + 1]]:
            parents[turn] = min(parents[turn], later)
        sizes[parents[turn]] += sizes[turn]
    for turn in range(n - 1, -1, -1):
        ranks[turn] = ranks[parents[turn]]
        ranks[parents[turn]] += sizes[turn]


def _work(functions: Functions, n: int, widest: int) -> float:
    pairs = float(functions.widths @ functions.widths) / 2
    return PAIR_STEPS * pairs + BIT_STEPS * n * min(n, widest)


def degree_seconds(functions: Functions, n: int, widest: int, step_seconds: float) -> float:
    work = _work(functions, n, widest)
    return work * step_seconds + _eliminate.delay(work)


def by_least_degree(functions: Functions, n: int, widest: int) -> Elimination | None:
    """None if some bit would have over `widest` neighbours when its turn comes."""
    m = len(functions)
    literals = len(functions.literals)
    room = literals + n * widest + 1
    if room >= MOST_MEMBERS:
        return None
    reserve(MEMBER_BYTES * room + BIT_BYTES * n, "ordering the bits")
    cliques = Cliques(
        starts=np.append(functions.starts, np.zeros(n, np.int64)),
        members=np.empty((room, 3), np.int32),
        first=np.full(n, NONE),
        seen=np.zeros(n, np.int64),
    )
    cliques.members[:literals, BIT] = functions.bits
    items = n + widest + 2
    queue = Queue(np.zeros(n, np.int64), np.arange(items), np.arange(items))
    times = np.empty(n, np.int64)
    if not _eliminate(cliques, queue, widest, times, work=_work(functions, n, widest)):
        return None
    turns = times[cliques.members[literals : cliques.starts[-1], BIT]]
    ranks = np.zeros(n + 1, np.int64)
    starts = cliques.starts[m:] - literals
    _postorder(starts, turns, np.full(n, n), np.ones(n + 1, np.int64), ranks, work=len(turns) + 4 * n)
    return Elimination(ranks[times], len(turns))
