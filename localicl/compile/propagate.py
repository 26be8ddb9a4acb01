"""Unit propagation on local functions as they are, with no CNF in between."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, starts_of
from localicl.compile.formula import Formula
from localicl.model.functions import TABLE, THRESHOLD, UNSET, XOR, Functions
from localicl.runtime.kernels import Kernel, helper

#: The columns of `Network.state`.
TALLY, ROOM, NEED, KIND, OFFSET, DECIDED, MARK = range(7)
ZERO, ONE, EITHER = 1, 2, 3


class Network(NamedTuple):
    """Functions under a partial assignment. The first `hard` of them must be 1."""

    hard: int
    starts: Array
    bits: Array
    signs: Array
    steps: Array
    values: Array
    #: Where each bit is read: rows of (function, step if the bit is 0, step if it is 1).
    use_starts: Array
    uses: Array
    #: For each function: its tally so far, the steps still open, and ZERO or ONE once it is decided.
    state: Array
    assignment: Array
    #: What happened, in order: bit b was set (b), or function f was decided (-1 - f).
    trail: Array


def network_of(formula: Formula) -> Network:
    f, n = formula.functions, formula.n
    own = (f.starts, f.bits, (f.literals > 0).view(np.uint8), f.steps, f.values)
    uses, state = np.empty((len(f.bits), 3), np.int32), np.zeros((len(f), 8), np.int64)
    use_starts, trail = starts_of(np.bincount(f.bits, minlength=n)), np.empty(n + len(f), np.int64)
    net = Network(len(formula.hard), *own, use_starts, uses, state, np.full(n, UNSET, np.int8), trail)
    _index(net, f.kinds, f.offsets, f.zeros, use_starts.copy(), work=6 * len(f.bits))
    return net


@Kernel
def _index(net: Network, kinds: Array, offsets: Array, zeros: Array, ends: Array) -> None:
    for f in range(len(kinds)):
        net.state[f, NEED], net.state[f, KIND], net.state[f, OFFSET] = zeros[f], kinds[f], offsets[f]
        for j in range(net.starts[f], net.starts[f + 1]):
            use, step = ends[net.bits[j]], net.steps[j]
            net.uses[use, 0], net.uses[use, 1 + net.signs[j]], net.uses[use, 2 - net.signs[j]] = f, step, 0
            ends[net.bits[j]] += 1
            net.state[f, ROOM] += step


@helper
def assign(net: Network, bit: int, value: int, end: int) -> int:
    """Returns the trail's new end, as do the helpers below."""
    net.assignment[bit], net.trail[end] = value, bit
    for use in range(net.use_starts[bit], net.use_starts[bit + 1]):
        f = net.uses[use, 0]
        if not net.state[f, DECIDED]:
            net.state[f, TALLY] += net.uses[use, 1 + value]
            net.state[f, ROOM] -= net.uses[use, 1] + net.uses[use, 2]
    return end + 1


@helper
def undo(net: Network, mark: int, end: int) -> int:
    for at in range(end - 1, mark - 1, -1):
        bit = net.trail[at]
        if bit < 0:
            net.state[-1 - bit, DECIDED] = 0
            continue
        value, net.assignment[bit] = net.assignment[bit], UNSET
        for use in range(net.use_starts[bit], net.use_starts[bit + 1]):
            f = net.uses[use, 0]
            if not net.state[f, DECIDED]:
                net.state[f, TALLY] -= net.uses[use, 1 + value]
                net.state[f, ROOM] += net.uses[use, 1] + net.uses[use, 2]
    return mark


@helper
def _outcomes(net: Network, f: int, tally: int, room: int) -> int:
    """Whether the function can still be ZERO, ONE or EITHER."""
    if net.state[f, KIND] == THRESHOLD:
        return ONE if tally >= net.state[f, NEED] else ZERO if tally + room < net.state[f, NEED] else EITHER
    if net.state[f, KIND] == XOR and room:
        return EITHER
    at, subset = net.state[f, OFFSET] + tally, room
    first = net.values[at]
    while subset:
        if net.values[at + subset] != first:
            return EITHER
        subset = (subset - 1) & room
    return ONE if first else ZERO


@helper
def examine(net: Network, f: int, end: int) -> int:
    """Decides the function if it can, or sets the bits that it forces. A conflict gives `-1 - end`."""
    tally, room = net.state[f, TALLY], net.state[f, ROOM]
    outcome = _outcomes(net, f, tally, room)
    if outcome != EITHER:
        if outcome == ZERO and f < net.hard:
            return -1 - end
        net.state[f, DECIDED], net.trail[end] = outcome, -1 - f
        return end + 1
    is_slack = tally + room > net.state[f, NEED] if net.state[f, KIND] == THRESHOLD else room > 1
    if f >= net.hard or (is_slack and net.state[f, KIND] <= XOR):
        return end
    for j in range(net.starts[f], net.starts[f + 1]):
        if net.assignment[net.bits[j]] == UNSET:
            tally, room = net.state[f, TALLY], net.state[f, ROOM] - net.steps[j]
            if _outcomes(net, f, tally, room) == ZERO:
                end = assign(net, net.bits[j], net.signs[j], end)
            elif _outcomes(net, f, tally + net.steps[j], room) == ZERO:
                end = assign(net, net.bits[j], 1 - net.signs[j], end)
    return end


@helper
def propagate(net: Network, at: int, end: int) -> int:
    """Follows up all that the trail holds from `at` on. Returns as `examine` does."""
    while at < end:
        bit = net.trail[at]
        at += 1
        if bit >= 0:
            for use in range(net.use_starts[bit], net.use_starts[bit + 1]):
                if not net.state[net.uses[use, 0], DECIDED]:
                    end = examine(net, net.uses[use, 0], end)
                    if end < 0:
                        return end
    return end


@Kernel
def _settle(net: Network) -> int:
    end = 0
    for f in range(len(net.state)):
        end = examine(net, f, end)
        if end < 0:
            return end
    return propagate(net, 0, end)


def settle(net: Network) -> int:
    """Propagates from scratch. Returns the trail's end, which is negative after a conflict."""
    end: int = _settle(net, work=20 * len(net.bits))
    return end


@Kernel
def _first_tight(kinds: Array, widths: Array, zeros: Array, offsets: Array, values: Array) -> int:
    for f in range(len(kinds)):
        if kinds[f] != TABLE and (1 if kinds[f] == XOR else zeros[f]) >= widths[f]:
            return f
        if kinds[f] == TABLE:
            always, never = -1, -1
            for tally in range(offsets[f + 1] - offsets[f]):
                is_zero = -1 * (not values[offsets[f] + tally])
                always, never = always & (tally | is_zero), never & (~tally | is_zero)
            if not widths[f] or (always | never) & (1 << widths[f]) - 1:
                return f
    return -1


def is_loose(hard: Functions) -> bool:
    """Whether each can hold with any one bit at either value, so that there is nothing to propagate."""
    return bool(
        _first_tight(hard.kinds, hard.widths, hard.zeros, hard.offsets, hard.values, work=len(hard.values))
        < 0
    )
