"""The sweep over every prefix of an episode: a block goes through all the steps while it is in cache.

A block is one row here. The prior's constraints come first, as labels that are never wrong.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, positions, sizes_of, starts_of
from localicl.compile.formula import Episodes
from localicl.engine.workload import Cost
from localicl.model.functions import Functions
from localicl.runtime.limits import available, checkpoint, reserve
from localicl.runtime.threads import SLICE_WORK, slices, spread
from localicl_backends.shared.carrying import Curve, is_noisy
from localicl_backends.shared.enumeration import STEPS_A_SECOND
from localicl_backends.shared.scaling import subset_sums
from localicl_backends.shared.timings import SECONDS
from localicl_backends.shared.underflow import FLOAT_RANGE
from localicl_backends.sweep.blocks import Blocks, tabulated
from localicl_backends.sweep.layout import Layout
from localicl_backends.sweep.steps import filter_blocks, reweigh_blocks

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


def _episode_seconds(episodes: Episodes, table_bytes: float) -> float:
    steps = len(episodes.prior.hard) + episodes.steps if is_noisy(episodes) else NOISELESS_STEPS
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


class Words(NamedTuple):
    """A block's lanes as bits of words, in each of which all descriptions have the same weight."""

    #: The lane at each place, or -1.
    lanes: Array
    #: For each word: the places that have a lane, and their weight.
    present: Array
    weights: Array

    def packed(self, rows: Array) -> Array:
        reserve(len(rows) * len(self.lanes), "the sweep's table")
        if not np.array_equal(self.lanes, np.arange(rows.shape[1])):
            rows = rows.take(self.lanes, axis=1)
        return np.packbits(rows, axis=1).view(np.int64)


class CurveSweep:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._prior = prior = episodes.prior
        self._low = _low_bits(episodes)
        self._table_bytes = _table_bytes(episodes, self._low)
        while self._low > WORD_BITS and TABLE_COPIES * self._table_bytes > TABLE_SHARE * available():
            self._low -= 1
            self._table_bytes = _table_bytes(episodes, self._low)
        pairs = prior.weights.logs()
        self._inner = subset_sums(pairs[: self._low])
        self._outer = pairs[self._low :]
        self._words = None if is_noisy(episodes) or -pairs.sum() > FLOAT_RANGE else self._pack(pairs)
        self._likelihoods = episodes.likelihoods.logs().reshape(len(episodes), -1, 2)
        self._certainties = np.tile([-np.inf, 0], (len(prior.hard), 1))

    def _pack(self, pairs: Array) -> Words | None:
        lanes = _lanes_by_weight(self._prior.weights.index[: self._low], pairs[: self._low])
        if len(lanes) > PADDING << self._low:
            return None
        present = np.packbits(lanes >= 0).view(np.int64)
        return Words(lanes, present, np.exp2(self._inner[lanes[:: 1 << WORD_BITS]]))

    def odds(self) -> Array:
        count = len(self._episodes)
        work = count * STEPS_A_SECOND * _episode_seconds(self._episodes, self._table_bytes)
        spans = slices(count, max(work, count * self._table_bytes * SLICE_WORK / PIECE_BYTES))
        memory = TABLE_COPIES * max(self._table_bytes, PIECE_BYTES)
        return np.concatenate(spread("episodes", self._piece, spans, work, memory))

    def _piece(self, span: tuple[int, int]) -> Array:
        """The odds of some episodes, which share one table."""
        hard = len(self._prior.hard)
        steps = self._episodes.steps
        functions = Functions.join([self._prior.hard, self._episodes.cut(*span).agreements])
        layout = Layout(functions, self._prior.n, self._low, self._low)
        blocks = tabulated(layout, np.array([0, len(functions)]), np.ones(len(functions), np.int64), codes=2)
        rows = blocks.rows.reshape(-1, 1 << self._low)
        if self._words:
            rows = self._words.packed(rows)
        odds = np.empty((span[1] - span[0], steps, 2))
        for place, likelihoods in enumerate(self._likelihoods[slice(*span)]):
            own = np.arange(hard + steps)
            own[hard:] += place * steps
            curve = Curve.start(np.concatenate([self._certainties, likelihoods]))
            self._sweep(blocks, rows, own, curve)
            odds[place] = curve.odds[hard:]
        return odds

    def _sweep(self, blocks: Blocks, rows: Array, functions: Array, curve: Curve) -> None:
        count = 1 << len(self._outer)
        steps = len(functions)
        # Slices allow for blocks that never empty.
        work = (
            STEPS_A_SECOND
            * SECONDS["sweep.curve"]
            * (steps << self._low)
            * (PACKED_STEP if self._words else 1)
        )
        length = min(math.ceil(SLICE_WORK / work), count)
        for first in range(0, count, length):
            checkpoint()
            given = (blocks, rows, functions, first, min(first + length, count), self._outer)
            if words := self._words:
                calls = length * min(steps, 2 * self._low) * STEP_CALLS
                alive = np.empty_like(words.present)
                filter_blocks(*given, words.present, words.weights, curve.odds, alive, work=calls)
            else:
                scratch = (np.empty(steps, np.int64), np.empty((2, 1 << self._low)))
                reweigh_blocks(*given, self._inner, curve, *scratch, work=length * steps * STEP_CALLS)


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
