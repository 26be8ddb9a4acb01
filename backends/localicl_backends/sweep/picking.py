"""Picking descriptions, at random or by rank: first a block, and then within it.

A description's *number* has its bits as binary digits, the first of them lowest.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from localicl.arrays import Array, starts_of
from localicl.engine.arithmetic import IN_FLOATS, IN_LOGARITHMS
from localicl.runtime.kernels import Kernel, vector
from localicl.runtime.limits import checkpoint, reserve
from localicl_backends.shared.enumeration import heaviest
from localicl_backends.shared.scaling import largest
from localicl_backends.sweep.blocks import Blocks
from localicl_backends.sweep.cost import PICKING_BYTES
from localicl_backends.sweep.passes import Passes
from localicl_backends.sweep.weighing import Scratch, Weighing, leave_logarithms, weigh

#: A draw is placed first among runs of so many descriptions.
RUN = 64


def _nothing(*_: None) -> None:
    """The sum of tasks that write their results in place."""


def _by_block(passes: Passes, measure: Callable[[Array], Array]) -> Array:
    """The logarithm that `measure` gives each block, or minus infinity for one with no model."""
    reserve(PICKING_BYTES * passes.sizes.blocks, "the weights of the sweep's blocks")
    logs = np.full(passes.sizes.blocks, -np.inf)

    def piece(chosen: Array) -> None:
        logs[chosen] = measure(chosen)

    passes.over_blocks(piece, passes.sizes.blocks * passes.sizes.weigh_seconds, _nothing)
    return logs


def _rows(numbers: Array, n: int) -> Array:
    return np.unpackbits(numbers.view(np.uint8).reshape(-1, 8), axis=1, count=n, bitorder="little")


class Sampler:
    def __init__(self, passes: Passes) -> None:
        self._passes = passes
        self._weighing = passes.weighing(IN_FLOATS)
        logs = _by_block(passes, self._totals) if passes.sizes.blocks > 1 else np.zeros(1)
        shares = np.exp2(logs - logs.max())
        self._possible = np.flatnonzero(shares)
        self._shares = shares[self._possible] / shares.sum()

    def _call(self, chosen: Array, starts: Array, shares: Array, numbers: Array) -> Array:
        passes = self._passes
        totals = np.empty(len(chosen))
        arguments = (passes.blocks, chosen, self._weighing, totals, starts, shares, numbers, passes.scratch())
        _draw(*arguments, work=len(chosen) * passes.sizes.calls(1))
        return totals

    def _totals(self, chosen: Array) -> Array:
        return self._call(chosen, np.zeros(len(chosen) + 1, np.int64), np.zeros(0), np.zeros(0, np.int64))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        reserve(16.0 * count, "this many draws")
        draws = rng.multinomial(count, self._shares)
        hit = self._possible[draws > 0]
        starts = starts_of(draws[draws > 0])
        shares = rng.random(count)
        numbers = np.empty(count, np.int64)

        def piece(run: Array) -> None:
            self._call(hit[run], starts[run[0] : run[-1] + 2], shares, numbers)

        if count:
            self._passes.over_runs(piece, len(hit), len(hit) * self._passes.sizes.weigh_seconds, _nothing)
        rng.shuffle(numbers)
        return _rows(numbers, self._passes.formula.n)


def most_probable(passes: Passes, count: int) -> Array:
    """Blocks are searched in the order of their heaviest descriptions, for as long as those could count."""
    weighing = passes.weighing(IN_LOGARITHMS)

    def peaks_of(chosen: Array, scratch: Scratch) -> Array:
        peaks = np.empty(len(chosen))
        _find_peaks(passes.blocks, chosen, weighing, peaks, scratch, work=len(chosen) * passes.sizes.calls(1))
        return peaks

    peaks = np.zeros(1)
    if passes.sizes.blocks > 1:
        peaks = _by_block(passes, lambda chosen: peaks_of(chosen, passes.scratch()))
    scratch = passes.scratch()
    numbers = np.zeros(0, np.int64)
    logs = np.zeros(0)
    for block in heaviest(peaks, count).tolist():
        checkpoint("ranking")
        floor = logs.min() if len(logs) == count else -np.inf
        if peaks[block] <= floor:
            break
        peaks_of(np.array([block]), scratch)
        places = heaviest(scratch.weights, count)
        numbers = np.append(numbers, places + (block << passes.blocks.bits))
        logs = np.append(logs, scratch.weights[places])
        if len(logs) > count:
            best = np.argpartition(-logs, count)[:count]
            numbers = numbers[best]
            logs = logs[best]
    return _rows(numbers[np.lexsort((numbers, -logs))], passes.formula.n)


@Kernel
def _find_peaks(blocks: Blocks, chosen: Array, weighing: Weighing, peaks: Array, scratch: Scratch) -> None:
    """Sets `peaks` to the largest weight in each block. The last one's weights stay in the scratch."""
    for i in range(len(chosen)):
        weigh(blocks, weighing, chosen[i], scratch)
        peaks[i] = largest(scratch.weights)


@vector(lambda out, weights, run: np.cumsum(weights.reshape(-1, run).sum(axis=1), out=out), sums=True)
def _running_sums(out: Array, weights: Array, run: int) -> None:
    """The sum of the weights up to the end of each run."""
    for at in range(len(out)):
        own = weights[at * run : (at + 1) * run]
        total = 0.0
        for i in range(len(own)):
            total += own[i]
        out[at] = total
    for at in range(1, len(out)):
        out[at] += out[at - 1]


def _locate_whole(out: Array, shares: Array, weights: Array, running: Array, start: int) -> None:
    sums = weights.cumsum()
    out[:] = start + sums.searchsorted(shares * sums[-1], "right")


@vector(_locate_whole)
def _locate(out: Array, shares: Array, weights: Array, running: Array, start: int) -> None:
    """Finds where the running sum passes each share of the whole. The first is `start`."""
    run = len(weights) // len(running)
    for draw in range(len(out)):
        target = shares[draw] * running[-1]
        at = 0
        half = len(running) // 2
        while half:
            at += half if running[at + half - 1] <= target else 0
            half //= 2
        target -= running[at - 1] if at else 0.0
        for i in range(at * run, (at + 1) * run):
            if weights[i] > 0:  # Rounding must not lead to one that has no weight.
                out[draw] = start + i
                target -= weights[i]
                if target < 0:
                    break


@Kernel
def _draw(
    blocks: Blocks,
    chosen: Array,
    weighing: Weighing,
    totals: Array,
    starts: Array,
    shares: Array,
    out: Array,
    scratch: Scratch,
) -> None:
    """Weighs each block, and draws from it by inverting its distribution function.

    totals  (chosen,)      out  The base-2 logarithm of each block's weight.
    starts  (chosen + 1,)  in   Where each block's draws begin. It may have none.
    shares  (draws,)       in   Uniform on [0, 1).
    out     (draws,)       out  The descriptions' numbers.
    """
    run = min(RUN, len(scratch.codes))
    running = scratch.bins[: len(scratch.codes) // run]
    for i in range(len(chosen)):
        weigh(blocks, weighing, chosen[i], scratch)
        scale = leave_logarithms(weighing, scratch.weights, -np.inf)
        _running_sums(running, scratch.weights, run)
        totals[i] = math.log2(running[-1]) + scale
        first = starts[i]
        last = starts[i + 1]
        if first < last:
            _locate(out[first:last], shares[first:last], scratch.weights, running, chosen[i] << blocks.bits)
