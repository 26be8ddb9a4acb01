"""The sweep over every prefix of an episode: a block goes through all the steps while it is in cache.

A block is one row here. The prior's constraints come first, as labels that are never wrong.
"""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array, positions, sizes_of, starts_of
from localicl.compile.formula import Episodes
from localicl.engine.workload import Cost
from localicl.model.functions import Functions
from localicl.runtime.kernels import Kernel, helper, vector
from localicl.runtime.limits import available, checkpoint, reserve
from localicl.runtime.threads import SLICE_WORK, slices, spread
from localicl.runtime.words import ones
from localicl_backends.shared.carrying import Curve, carry, is_noisy
from localicl_backends.shared.enumeration import STEPS_A_SECOND
from localicl_backends.shared.rows import shifted
from localicl_backends.shared.scaling import subset_sums
from localicl_backends.shared.timings import SECONDS
from localicl_backends.shared.underflow import FLOAT_RANGE
from localicl_backends.sweep.blocks import Blocks, tabulated, variant_of
from localicl_backends.sweep.layout import Layout

#: Past so many bits, with and without noise, solving each prefix anew is usually quicker.
MOST_NOISY_BITS = 28
MOST_NOISELESS_BITS = 32
#: The bits of a block under noise, whose weights then fit the fastest cache. Without noise a description is
#: one bit of a word, and a block has half of the bits, within these limits.
NOISY_BITS = 11
FEWEST_BITS = 9
MOST_BITS = 16
WORD_BITS = 6
#: The words of a block may have this many places for each description, as each has only one weight.
PADDING = 4
#: A noiseless episode costs a description as much as this many noisy steps, since most blocks soon empty.
NOISELESS_STEPS = 0.25
#: At most, a noiseless step costs this share of a noisy one. Making a byte of the rows costs TABLE_STEPS.
PACKED_STEP = 1 / 16
TABLE_STEPS = 2
#: The rows take this many times their size while they are packed, and at most this share of the free memory.
TABLE_COPIES = 2
TABLE_SHARE = 0.25
#: Episodes are tabulated together up to about so many bytes of rows.
PIECE_BYTES = 1 << 22
#: The bytes for each example beside its rows.
EXAMPLE_BYTES = 80
#: The interpreter's steps for one step of a block.
STEP_CALLS = 50


def _low_bits(episodes: Episodes) -> int:
    n = episodes.prior.n
    return min(n, NOISY_BITS if is_noisy(episodes) else min(max((n + 1) // 2, FEWEST_BITS), MOST_BITS))


def _table_bytes(episodes: Episodes, low: int) -> float:
    """The rows of an average episode."""
    hard, examples = (
        Layout(functions, episodes.prior.n, low, low).variants.sum()
        for functions in (episodes.prior.hard, episodes.agreements)
    )
    return float(hard + examples / len(episodes)) * (1 << low)


def _steps(episodes: Episodes) -> int:
    return len(episodes.prior.hard) + episodes.steps


def _episode_seconds(episodes: Episodes, table_bytes: float) -> float:
    steps = _steps(episodes) if is_noisy(episodes) else NOISELESS_STEPS
    return (2.0**episodes.prior.n * steps + TABLE_STEPS * table_bytes) * SECONDS["sweep.curve"]


def curves_cost(episodes: Episodes, cores: int) -> Cost:
    n = episodes.prior.n
    if n > (MOST_NOISY_BITS if is_noisy(episodes) else MOST_NOISELESS_BITS):
        return Cost()
    cores = min(cores, len(episodes))
    table_bytes = _table_bytes(episodes, _low_bits(episodes))
    seconds = SECONDS["sweep"] + len(episodes) * _episode_seconds(episodes, table_bytes) / cores
    tables = min(cores * TABLE_COPIES * table_bytes, TABLE_SHARE * available())
    return Cost(seconds, tables + EXAMPLE_BYTES * len(episodes.agreements), f"2^{n} descriptions")


def sweep_curves(episodes: Episodes) -> Array:
    prior = episodes.prior
    hard = len(prior.hard)
    low = _low_bits(episodes)
    table_bytes = _table_bytes(episodes, low)
    while low > WORD_BITS and TABLE_COPIES * table_bytes > TABLE_SHARE * available():
        low -= 1
        table_bytes = _table_bytes(episodes, low)
    pairs = prior.weights.logs()
    inner = subset_sums(pairs[:low])
    outer = pairs[low:]
    lanes = _lanes_by_weight(prior.weights.index[:low], pairs[:low])
    has_room = len(lanes) <= PADDING << low
    is_packed = not is_noisy(episodes) and -pairs.sum() < FLOAT_RANGE and has_room
    present = np.packbits(lanes >= 0).view(np.int64)
    word_weights = np.exp2(inner[lanes[:: 1 << WORD_BITS]])

    likelihoods = np.zeros((len(episodes), hard + episodes.steps, 2))
    likelihoods[:, :hard, 0] = -np.inf
    likelihoods[:, hard:] = episodes.likelihoods.logs().reshape(len(episodes), -1, 2)
    odds = np.zeros_like(likelihoods)
    blocks = 1 << prior.n - low
    steps = _steps(episodes)
    # Slices allow for blocks that never empty.
    longest = STEPS_A_SECOND * SECONDS["sweep.curve"] * 2.0**prior.n * steps
    run = math.ceil(blocks * min(SLICE_WORK / (longest * (PACKED_STEP if is_packed else 1)), 1))

    def piece(span: tuple[int, int]) -> None:
        functions = Functions.join([prior.hard, episodes.cut(*span).agreements])
        strides = np.ones(len(functions), np.int64)
        table = tabulated(Layout(functions, prior.n, low, low), np.array([0, len(functions)]), strides, 2)
        rows = table.rows.reshape(-1, 1 << low)
        if is_packed:
            reserve(len(rows) * len(lanes), "the sweep's table")
            is_in_order = np.array_equal(lanes, np.arange(1 << low))
            rows = np.packbits(rows if is_in_order else rows.take(lanes, axis=1), axis=1).view(np.int64)
        for place, episode in enumerate(range(*span)):
            own = np.append(np.arange(hard), np.arange(hard, steps) + place * episodes.steps)
            curve = Curve.start(likelihoods[episode], odds[episode])
            for first in range(0, blocks, run):
                checkpoint()
                given = (table, rows, own, first, min(first + run, blocks), outer)
                if is_packed:
                    calls = run * min(steps, 2 * low) * STEP_CALLS
                    _filter(*given, present, word_weights, curve.odds, np.empty_like(present), work=calls)
                else:
                    scratch = (np.empty(steps, np.int64), np.empty((2, 1 << low)))
                    _reweigh(*given, inner, curve, *scratch, work=run * steps * STEP_CALLS)

    work = len(episodes) * STEPS_A_SECOND * _episode_seconds(episodes, table_bytes)
    spans = slices(len(episodes), max(work, len(episodes) * table_bytes * SLICE_WORK / PIECE_BYTES))
    spread("episodes", piece, spans, work, memory=TABLE_COPIES * max(table_bytes, PIECE_BYTES))
    return odds[:, hard:]


def _lanes_by_weight(kinds: Array, pairs: Array) -> Array:
    """A block's lanes in words of 64 that each have one weight, padded with -1.

    Equal weights are found by counting the ones of each kind, as sums in another order round differently.
    """
    strides = np.zeros((len(kinds), 2), np.int64)
    stride = 1
    for kind in sorted(set(kinds[pairs[:, 0] != pairs[:, 1]].tolist())):
        strides[kinds == kind, 1] = stride
        stride *= int(np.count_nonzero(kinds == kind)) + 1
    codes = subset_sums(strides)
    starts = starts_of(np.bincount(codes))
    words = -(-sizes_of(starts) >> WORD_BITS)
    lanes = np.full(words.sum() << WORD_BITS, -1)
    firsts = starts_of(words)[:-1] << WORD_BITS
    lanes[firsts.repeat(sizes_of(starts)) + positions(starts)] = codes.argsort(kind="stable")
    return lanes


@helper
def _block_log(outer: Array, block: int) -> float:
    total = 0.0
    for bit in range(len(outer)):
        total += outer[bit, block >> bit & 1]
    return total


def _drop_whole(alive: Array, wrong: Array, weights: Array) -> tuple[float, float]:
    lost = np.bitwise_count((alive & wrong).view(np.uint64)) @ weights
    alive &= ~wrong
    return float(lost), float(np.bitwise_count(alive.view(np.uint64)) @ weights)


@vector(_drop_whole, sums=True)
def _drop(alive: Array, wrong: Array, weights: Array) -> tuple[float, float]:
    """Drops those that are wrong, and returns their weight and that of the others."""
    lost = 0.0
    kept = 0.0
    for i in range(len(alive)):
        lost += np.int32(ones(alive[i] & wrong[i])) * weights[i]
        alive[i] &= ~wrong[i]
        kept += np.int32(ones(alive[i])) * weights[i]
    return lost, kept


@Kernel
def _filter(
    b: Blocks,
    rows: Array,
    functions: Array,
    first: int,
    last: int,
    outer: Array,
    present: Array,
    weights: Array,
    odds: Array,
    alive: Array,
) -> None:
    """Adds the blocks from `first` to `last` to a noiseless curve. A block is left once none of it survives.

    rows       (any, words)     in          `b.rows`, with a bit for each lane.
    functions  (steps,)         in          Each step's function.
    outer      (high bits, 2)   in          Their weights, as base-2 logarithms.
    present    (words,)         in          The places that hold a description.
    weights    (words,)         in          The weight of each description in a word.
    odds       (steps, 2)       in and out  The weight that gets each label wrong, and right.
    alive      (words,)         scratch
    """
    for block in range(first, last):
        factor = 2.0 ** _block_log(outer, block)
        for i in range(len(alive)):
            alive[i] = present[i]
        for step in range(len(functions)):
            f = functions[step]
            lost, kept = _drop(alive, rows[b.first_rows[f] + variant_of(b, f, block)], weights)
            odds[step, 0] += lost * factor
            odds[step, 1] += kept * factor
            if not kept:
                break


@Kernel
def _reweigh(
    b: Blocks,
    rows: Array,
    functions: Array,
    first: int,
    last: int,
    outer: Array,
    inner: Array,
    curve: Curve,
    order: Array,
    scratch: Array,
) -> None:
    """Adds the blocks from `first` to `last` to a curve, under any likelihoods.

    rows       (any, lanes)    in       `b.rows`.
    functions  (steps,)        in       Each step's function.
    outer      (high bits, 2)  in       Their weights, as base-2 logarithms.
    inner      (lanes,)        in       The same for each assignment of the other bits.
    order      (steps,)        scratch
    scratch    (2, lanes)      scratch
    """
    for block in range(first, last):
        for step in range(len(functions)):
            order[step] = b.first_rows[functions[step]] + variant_of(b, functions[step], block)
        shifted(scratch[0], inner, _block_log(outer, block))
        carry(curve, rows, order, scratch[0], scratch[1])
