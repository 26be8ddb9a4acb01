"""Unit propagation on local functions as they are, with no CNF in between.

Each function keeps its tally so far and the steps that are still open, as in the counter-based propagation
of pseudo-Boolean solvers. Helpers that extend the trail take its end, and return the new one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, starts_of
from localicl.compile.formula import Formula
from localicl.model.functions import TABLE, THRESHOLD, UNSET, XOR, Functions
from localicl.runtime.blocks import make_room
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.limits import checkpoint
from localicl.runtime.threads import slices

#: The columns of `Network.state`. ROOM is the sum of the open steps, NEED a threshold's least tally, OFFSET
#: the start of the function's values, and DECIDED its outcome or 0. MARK is left to the caller.
TALLY, ROOM, NEED, KIND, OFFSET, DECIDED, MARK = range(7)
#: A row of the state is padded to one line of the processor's cache.
_COLUMNS = 8
#: The columns of `Network.uses`: the function, and its steps if the bit is 0 and if it is 1.
FUNCTION, IF_ZERO, IF_ONE = range(3)
#: The outcomes that a function can still have.
ZERO, ONE, EITHER = 1, 2, 3
#: What a network takes, beside the arrays that it shares with its functions.
LITERAL_BYTES, FUNCTION_BYTES, BIT_BYTES = 13, 80, 33
#: Filing a literal in fresh memory takes as long as so many compiled steps.
INDEX_STEPS = 50


class Network(NamedTuple):
    """m functions over n bits, under a partial assignment. The first `hard` of them must be 1."""

    hard: int
    #: As in `Functions`. A sign is 1 for a literal that is true when its bit is 1.
    starts: Array
    bits: Array
    signs: Array
    steps: Array
    values: Array
    #: (n + 1,) and (literals, 3): where each bit is read.
    use_starts: Array
    uses: Array
    #: (m, 8) A function's row stays as it was when the function was decided.
    state: Array
    #: (n,) 0, 1 or UNSET.
    assignment: Array
    #: (n + m,) What happened, in order: bit b was set (b), or function f was decided (`flagged(f)`).
    trail: Array
    #: (n + 1,) The function that forced each bit, if one did. The last is the one that failed in a conflict.
    reasons: Array

    def copy(self) -> Network:
        """One that can be changed apart from this one."""
        changing = ("state", "assignment", "trail", "reasons")
        return self._replace(**{name: getattr(self, name).copy() for name in changing})


@helper
def flagged(number: int) -> int:
    """A negative number in place of one that is not: a function on the trail, or its end after a conflict."""
    return -1 - number


@helper
def unflagged(number: int) -> int:
    """The number that may have been `flagged`."""
    return max(number, -1 - number)


def network_of(formula: Formula) -> Network:
    functions = formula.functions
    n = formula.n
    bits = functions.bits
    steps = functions.steps
    literals = len(bits)
    make_room(LITERAL_BYTES * literals + FUNCTION_BYTES * len(functions) + BIT_BYTES * n, "unit propagation")
    net = Network(
        hard=len(formula.hard),
        starts=functions.starts,
        bits=bits,
        signs=(functions.literals > 0).view(np.uint8),
        steps=steps,
        values=functions.values,
        use_starts=starts_of(np.bincount(functions.bits, minlength=n)),
        uses=np.empty((len(functions.bits), 3), np.int32),
        state=np.zeros((len(functions), _COLUMNS), np.int64),
        assignment=np.full(n, UNSET, np.int8),
        trail=np.empty(n + len(functions), np.int64),
        reasons=np.empty(n + 1, np.int64),
    )
    net.state[:, NEED] = functions.zeros
    net.state[:, KIND] = functions.kinds
    net.state[:, OFFSET] = functions.offsets[:-1]
    ends = net.use_starts.copy()
    spans = slices(len(functions), INDEX_STEPS * literals)
    for first, last in spans:
        checkpoint()
        _index(net, first, last, ends, work=6 * literals / len(spans))
    return net


@Kernel
def _index(net: Network, first: int, last: int, ends: Array) -> None:
    """Sorts the literals of the functions from `first` to before `last` by their bits, by counting.

    net: in; out, its `uses` and each function's ROOM.
    ends: (n + 1,) in and out, at first a copy of `use_starts`.
    """
    for f in range(first, last):
        for j in range(net.starts[f], net.starts[f + 1]):
            use = ends[net.bits[j]]
            ends[net.bits[j]] += 1
            net.uses[use, FUNCTION] = f
            net.uses[use, IF_ZERO] = 0 if net.signs[j] else net.steps[j]
            net.uses[use, IF_ONE] = net.steps[j] if net.signs[j] else 0
            net.state[f, ROOM] += net.steps[j]


@helper
def assign(net: Network, bit: int, value: int, end: int) -> int:
    net.assignment[bit] = value
    net.trail[end] = bit
    for use in range(net.use_starts[bit], net.use_starts[bit + 1]):
        f = net.uses[use, FUNCTION]
        if not net.state[f, DECIDED]:
            net.state[f, TALLY] += net.uses[use, IF_ZERO + value]
            net.state[f, ROOM] -= net.uses[use, IF_ZERO] + net.uses[use, IF_ONE]
    return end + 1


@helper
def decide(net: Network, f: int, outcome: int, end: int) -> int:
    net.state[f, DECIDED] = outcome
    net.trail[end] = flagged(f)
    return end + 1


@helper
def undo(net: Network, mark: int, end: int) -> int:
    """Takes back all that the trail holds from `mark` on."""
    for at in range(end - 1, mark - 1, -1):
        bit = net.trail[at]
        if bit < 0:
            net.state[unflagged(bit), DECIDED] = 0
            continue
        value = net.assignment[bit]
        net.assignment[bit] = UNSET
        for use in range(net.use_starts[bit], net.use_starts[bit + 1]):
            f = net.uses[use, FUNCTION]
            if not net.state[f, DECIDED]:
                net.state[f, TALLY] -= net.uses[use, IF_ZERO + value]
                net.state[f, ROOM] += net.uses[use, IF_ZERO] + net.uses[use, IF_ONE]
    return mark


@helper
def _next_subset(subset: int, whole: int) -> int:
    """The next lower number whose ones are among those of `whole`."""
    return (subset - 1) & whole


@helper
def _outcomes(net: Network, f: int, tally: int, room: int) -> int:
    if net.state[f, KIND] == THRESHOLD:
        if tally >= net.state[f, NEED]:
            return ONE
        return ZERO if tally + room < net.state[f, NEED] else EITHER
    if net.state[f, KIND] == XOR and room:
        return EITHER
    at = net.state[f, OFFSET] + tally
    first = net.values[at]
    subset = room
    while subset:
        if net.values[at + subset] != first:
            return EITHER
        subset = _next_subset(subset, room)
    return ONE if first else ZERO


@helper
def _may_force(net: Network, f: int) -> bool:
    """Whether an undecided function can have a bit that it needs at one value."""
    if f >= net.hard:
        return False
    if net.state[f, KIND] == THRESHOLD:
        return bool(net.state[f, TALLY] + net.state[f, ROOM] == net.state[f, NEED])
    return bool(net.state[f, KIND] == TABLE or net.state[f, ROOM] == 1)


@helper
def examine(net: Network, f: int, end: int) -> int:
    """Decides the function if it can, or sets the bits that it forces. A conflict flags the end."""
    outcome = _outcomes(net, f, net.state[f, TALLY], net.state[f, ROOM])
    if outcome == ZERO and f < net.hard:
        net.reasons[-1] = f
        return flagged(end)
    if outcome != EITHER:
        return decide(net, f, outcome, end)
    if not _may_force(net, f):
        return end
    for j in range(net.starts[f], net.starts[f + 1]):
        if net.assignment[net.bits[j]] == UNSET:
            net.reasons[net.bits[j]] = f
            tally = net.state[f, TALLY]
            room = net.state[f, ROOM] - net.steps[j]
            if _outcomes(net, f, tally, room) == ZERO:
                end = assign(net, net.bits[j], int(net.signs[j]), end)
            elif _outcomes(net, f, tally + net.steps[j], room) == ZERO:
                end = assign(net, net.bits[j], 1 - int(net.signs[j]), end)
    return end


@helper
def propagate(net: Network, at: int, end: int) -> int:
    """Follows up all that the trail holds from `at` on. After a conflict the end is flagged."""
    while at < end:
        bit = net.trail[at]
        at += 1
        if bit < 0:
            continue
        for use in range(net.use_starts[bit], net.use_starts[bit + 1]):
            f = net.uses[use, FUNCTION]
            if not net.state[f, DECIDED]:
                end = examine(net, f, end)
                if end < 0:
                    return end
    return end


@Kernel
def _settle(net: Network) -> int:
    """Examines every function, and propagates.

    net: in and out, with nothing on its trail.
    """
    end = 0
    for f in range(len(net.state)):
        end = examine(net, f, end)
        if end < 0:
            return end
    return propagate(net, 0, end)


def settle(net: Network) -> int:
    """Propagates from scratch. Returns the trail's end, which is flagged after a conflict."""
    end: int = _settle(net, work=20 * len(net.bits))
    return end


@Kernel
def _has_tight(kinds: Array, widths: Array, zeros: Array, offsets: Array, values: Array) -> int:
    """Whether some function is 1 only with one of its bits at one value, or never.

    All arrays: in, as in `Functions`.
    """
    for f in range(len(kinds)):
        if kinds[f] != TABLE:
            if (1 if kinds[f] == XOR else zeros[f]) >= widths[f]:
                return True
            continue
        # The literals that are true, and those that are false, wherever the table is 1.
        always = never = (1 << widths[f]) - 1
        for tally in range(offsets[f + 1] - offsets[f]):
            if values[offsets[f] + tally]:
                always &= tally
                never &= ~tally
        if always or never or not widths[f]:
            return True
    return False


def is_loose(hard: Functions) -> bool:
    """Whether each can hold with any one bit at either value, so that there is nothing to propagate."""
    return not _has_tight(
        hard.kinds, hard.widths, hard.zeros, hard.offsets, hard.values, work=len(hard.values)
    )
