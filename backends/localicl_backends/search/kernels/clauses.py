"""Learned clauses, which propagate by two watched literals (Moskewicz and others, "Chaff", 2001).

The literal 2 b + v is true when bit b has the value v. The first 2 n cells of `SearchState.clauses` each
begin a linked list of the watches on one literal, and the clauses follow. The watch 2 c + i is on the i-th
literal of the clause at cell c. A bit that this clause forces has the reason `flagged(c)`.
"""

from __future__ import annotations

from localicl.compile.propagate import Network, assign, flagged
from localicl.model.functions import UNSET
from localicl.runtime.kernels import helper
from localicl_backends.search.kernels.state import CURRENT, FREE, KEPT, STEPS, SearchState, is_member

#: The cells of a clause: its length, whether it has served since some were last forgotten, the next watch
#: in each of its two lists, and its literals. A unit has its literal twice.
LENGTH, HAS_SERVED, NEXT, LITERALS = 0, 1, 2, 4
NO_WATCH = 0
#: Watches are 32-bit numbers, and the array may be twice as long as its contents.
MAX_CELLS = 1 << 28
#: Clauses this short are never forgotten.
SHORT = 3
#: So many cells may fill up before any clause is forgotten.
SPARE_CELLS = 6000
#: The steps of visiting a watch.
WATCH_STEPS = 3


@helper
def room_for_one(s: SearchState) -> int:
    """The cells that the longest clause would take."""
    return LITERALS + len(s.stamps) + 1


@helper
def _is_false(net: Network, literal: int) -> bool:
    return bool(net.assignment[literal >> 1] == 1 - (literal & 1))


@helper
def _link(s: SearchState, clause: int, side: int) -> None:
    literal = s.clauses[clause + LITERALS + side]
    s.clauses[clause + NEXT + side] = s.clauses[literal]
    s.clauses[literal] = 2 * clause + side


@helper
def admit(s: SearchState, length: int) -> int:
    """Takes in the clause whose literals have been written to the free cells, and returns it."""
    clause = int(s.registers[FREE])
    s.clauses[clause + LENGTH] = length
    s.clauses[clause + HAS_SERVED] = False
    for side in range(min(length, 2)):
        _link(s, clause, side)
    if length == 1:
        s.clauses[clause + LITERALS + 1] = s.clauses[clause + LITERALS]
    s.registers[FREE] += LITERALS + max(length, 2)
    return clause


@helper
def follow(net: Network, s: SearchState, bit: int, end: int) -> int:
    """Visits the watches on a bit that was set. After a conflict the end is flagged.

    Only bits of the current component are forced, as an edge may hold no others.
    """
    cells = s.clauses
    link = 2 * bit + 1 - int(net.assignment[bit])
    while cells[link] != NO_WATCH:
        s.registers[STEPS] += WATCH_STEPS
        clause = cells[link] >> 1
        side = cells[link] & 1
        own = clause + LITERALS + side
        other = cells[clause + LITERALS + 1 - side]
        if net.assignment[other >> 1] != other & 1:
            at = clause + LITERALS + 2
            last = clause + LITERALS + cells[clause + LENGTH]
            while at < last and _is_false(net, cells[at]):
                at += 1
            s.registers[STEPS] += at - own
            if at < last:
                cells[link] = cells[clause + NEXT + side]
                cells[own], cells[at] = cells[at], cells[own]
                _link(s, clause, side)
                continue
            if net.assignment[other >> 1] != UNSET:
                net.reasons[-1] = flagged(clause)
                return flagged(end)
            if is_member(s, other >> 1, s.registers[CURRENT]):
                net.reasons[other >> 1] = flagged(clause)
                end = assign(net, other >> 1, other & 1, end)
        link = clause + NEXT + side
    return end


@helper
def forget(net: Network, s: SearchState) -> None:
    """Once the clauses have doubled, drops the long ones that have not served since, and are no reasons."""
    cells = s.clauses
    last = s.registers[FREE]
    if last < 2 * s.registers[KEPT] + SPARE_CELLS:
        return
    clause = s.registers[FREE] = 2 * len(s.stamps)
    cells[:clause] = NO_WATCH
    while clause < last:
        length = cells[clause + LENGTH]
        is_kept = length <= SHORT or cells[clause + HAS_SERVED]
        for literal in cells[clause + LITERALS : clause + LITERALS + 2]:
            if net.assignment[literal >> 1] != UNSET and net.reasons[literal >> 1] == flagged(clause):
                net.reasons[literal >> 1] = flagged(s.registers[FREE])
                is_kept = True
        if is_kept:
            for at in range(LITERALS, LITERALS + length):
                cells[s.registers[FREE] + at] = cells[clause + at]
            admit(s, length)
        clause += LITERALS + max(length, 2)
    s.registers[KEPT] = s.registers[FREE]
    s.registers[STEPS] += last
