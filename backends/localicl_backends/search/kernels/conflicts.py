"""From a conflict to a clause that rules it out, by its first unique implication point.

See Marques-Silva and Sakallah, "GRASP" (1999). A function is turned into a clause only when it is asked why
it forced a bit, so thresholds, XORs and tables stay as they are.
"""

from __future__ import annotations

from localicl.arrays import Array
from localicl.compile.propagate import KIND, Network, unflagged
from localicl.model.functions import THRESHOLD, UNSET
from localicl.runtime.kernels import helper
from localicl_backends.search.kernels.clauses import HAS_SERVED, LENGTH, LITERALS, admit
from localicl_backends.search.kernels.state import (
    BRANCH,
    CURRENT,
    END,
    FREE,
    LEVEL,
    PARENT,
    STEPS,
    TRAIL,
    SearchState,
)

#: The reason of a bit that was chosen. It is `flagged(0)`, and no clause is at cell 0.
CHOSEN = -1
#: What `learn` gives if no choice is to blame.
NO_CLAUSE = 0
#: With each choice, earlier conflicts lose this factor of their weight.
FADING = 1.02
#: Activities are scaled down when one conflict would add more than this.
GREATEST_ACTIVITY = 1e100
#: The steps of reading one literal of a reason.
CAUSE_STEPS = 2


@helper
def fade(activities: Array) -> None:
    """Makes later conflicts count for more, which is quicker than making every earlier one count for less."""
    activities[-1] *= FADING
    if activities[-1] > GREATEST_ACTIVITY:
        for bit in range(len(activities)):
            activities[bit] /= GREATEST_ACTIVITY


@helper
def _causes(net: Network, s: SearchState, reason: int, before: int) -> int:
    """Lists in `causes` the bits that made a reason act, at a place on the trail. Returns how many."""
    count = 0
    if reason < 0:
        first = unflagged(reason) + LITERALS
        last = first + s.clauses[unflagged(reason) + LENGTH]
        for literal in s.clauses[first:last]:
            if s.places[literal >> 1] < before:
                s.causes[count] = literal >> 1
                count += 1
    else:
        first = net.starts[reason]
        last = net.starts[reason + 1]
        for j in range(first, last):
            bit = net.bits[j]
            is_helping = net.state[reason, KIND] == THRESHOLD and net.assignment[bit] == net.signs[j]
            if net.assignment[bit] != UNSET and s.places[bit] < before and not is_helping:
                s.causes[count] = bit
                count += 1
    s.registers[STEPS] += CAUSE_STEPS * (last - first)
    return count


@helper
def _marked_before(net: Network, s: SearchState, place: int, start: int) -> int:
    """The last earlier place of a marked bit, or the one before `start` if there is none from there on."""
    place -= 1
    while place >= start and not (net.trail[place] >= 0 and s.is_marked[net.trail[place]]):
        place -= 1
    return place


@helper
def _is_implied(net: Network, s: SearchState, bit: int) -> bool:
    """By marked bits alone, so that a clause is as good without it."""
    if net.reasons[bit] == CHOSEN:
        return False
    for cause in s.causes[: _causes(net, s, net.reasons[bit], s.places[bit])]:
        if not s.is_marked[cause]:
            return False
    return True


@helper
def _clause(net: Network, s: SearchState, count: int, point: int) -> int:
    """Of the marked bits up to the implication point. It is watched there, and at the last bit before."""
    first = s.registers[FREE] + LITERALS
    s.clauses[first] = 2 * point + 1 - net.assignment[point]
    last = first + 1
    for bit in s.marked[:count]:
        if s.places[bit] < s.places[point] and not _is_implied(net, s, bit):
            s.clauses[last] = 2 * bit + 1 - net.assignment[bit]
            if s.places[bit] > s.places[s.clauses[first + 1] >> 1]:
                s.clauses[first + 1], s.clauses[last] = s.clauses[last], s.clauses[first + 1]
            last += 1
    for bit in s.marked[:count]:
        s.is_marked[bit] = False
    return admit(s, last - first)


@helper
def learn(net: Network, s: SearchState) -> int:
    """The clause that a conflict teaches. The component whose choice is to blame becomes current."""
    row = s.registers[CURRENT]
    place = s.registers[END]
    reason = net.reasons[-1]
    count = 0
    while True:
        if reason < 0:
            s.clauses[unflagged(reason) + HAS_SERVED] = True
        for cause in s.causes[: _causes(net, s, reason, place)]:
            if not s.is_marked[cause]:
                s.is_marked[cause] = True
                s.activities[cause] += s.activities[-1]
                s.marked[count] = cause
                count += 1
        place = _marked_before(net, s, place, 0)
        while row and s.components[row, TRAIL] > place:
            row = s.components[row, PARENT]
        level = s.components[row, LEVEL]
        if not level:
            return NO_CLAUSE
        bit = net.trail[place]
        start = s.components[level, TRAIL]
        # A forced branch may follow from much earlier choices, so it is no place to stop.
        is_forced_branch = row != level and bit == s.components[row, BRANCH]
        if not is_forced_branch and _marked_before(net, s, place, start) < start:
            s.registers[CURRENT] = level
            return _clause(net, s, count, bit)
        reason = net.reasons[bit]
