"""The sweep over every prefix of an episode: a block goes through all the steps while it is in cache."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array, positions, starts_of
from localicl.compile.formula import Episodes
from localicl.engine.arithmetic import REAL, numbers
from localicl.model.functions import Functions
from localicl.runtime.kernels import Kernel, vector
from localicl.runtime.limits import checkpoint
from localicl.runtime.threads import slices, spread
from localicl.runtime.words import ones
from localicl_backends.sweep.kernels import Blocks, blocks_of, first_row, products

#: Weights are recomputed from the numbers of errors before they can drift apart by more bits than this.
DRIFT_BITS = 400


def sweep_curves(episodes: Episodes) -> Array:
    prior, n, count = episodes.prior, episodes.prior.n, len(episodes)
    hard, steps = len(prior.hard), len(prior.hard) + episodes.steps
    low = min(n, 11 if episodes.odds else max((n + 1) // 2, 9))
    pairs = numbers(prior, REAL)[0]
    by_low, by_block = products(pairs[:low], REAL), products(pairs[low:], REAL)
    lanes, by_word = _words(pairs[:low], by_low)
    is_packed = not episodes.odds and len(lanes) <= max(4 << low, 1024)
    work = 2.0**n * (0.3 if is_packed else steps / 4)
    span = max(int(DRIFT_BITS / (1e-6 - math.log2(episodes.odds))), 1) if episodes.odds else steps
    out = np.zeros((count, steps, 2))

    def piece(bounds: tuple[int, int]) -> None:
        # The prior's constraints come first, as examples that are never wrong.
        own = episodes.cut(*bounds).agreements
        functions = Functions.join([prior.hard, own])
        blocks = blocks_of(functions, n, np.ones(len(functions), np.uint8), low, low)
        rows = blocks.rows.reshape(-1, 1 << low)
        if is_packed:
            rows = rows if prior.weights.is_uniform and low >= 6 else rows.take(lanes, axis=1, mode="clip")
            rows, present = (np.packbits(bits, axis=-1).view(np.int64) for bits in (rows, lanes >= 0))
        for i, episode in enumerate(range(*bounds)):
            order = np.append(np.arange(hard), hard + i * episodes.steps + np.arange(episodes.steps))
            scales = np.full(steps, -np.inf)
            for first, last in slices(len(by_block), work):
                checkpoint()
                common = (blocks, rows, order, first, last, by_block, out[episode])
                if is_packed:
                    _filter(*common, present, by_word, np.empty_like(present), work=work * count / 8)
                else:
                    scratch = (np.empty(1 << low), np.empty(1 << low))
                    _reweigh(
                        *common, scales, by_low, hard, episodes.odds, span, *scratch, work=work * count / 8
                    )

    table = 3.0 * steps * (1 << low)
    spread("episodes", piece, slices(count, count * (work + 10 * table)), count * (work + table))
    return out[:, hard:]


def _words(pairs: Array, by_low: Array) -> tuple[Array, Array]:
    """The lanes in words of 64 that each have one weight, padded with -1, and those weights."""
    # The same weights in another order give products that differ in the last place, so sort by a code.
    kinds = np.unique(pairs, axis=0, return_inverse=True)[1].ravel() if len(pairs) else np.zeros(0, int)
    codes: Array = np.zeros(1)
    for pair, kind in zip(pairs, kinds):
        codes = np.concatenate([codes, codes + 32.0 ** min(kind, 9) * (pair[0] != pair[1])])
    codes = codes if kinds.max(initial=0) <= 9 else np.arange(len(codes))
    order = codes.argsort(kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1, append=-1))
    words = (np.diff(starts) + 63) // 64
    lanes = np.full(64 * words.sum(), -1)
    lanes[64 * starts_of(words)[:-1].repeat(np.diff(starts)) + positions(starts)] = order
    return lanes, by_low[lanes[::64]]


def _drop_whole(alive: Array, wrong: Array, by_word: Array) -> tuple[float, float]:
    lost = np.bitwise_count((alive & wrong).view(np.uint64)) @ by_word
    alive &= ~wrong
    return float(lost), float(np.bitwise_count(alive.view(np.uint64)) @ by_word)


@vector(_drop_whole, sums=True)
def _drop(alive: Array, wrong: Array, by_word: Array) -> tuple[float, float]:
    lost, kept = 0.0, 0.0
    for i in range(len(alive)):
        lost += np.int32(ones(alive[i] & wrong[i])) * by_word[i]
        alive[i] &= ~wrong[i]
        kept += np.int32(ones(alive[i])) * by_word[i]
    return lost, kept


@Kernel
def _filter(
    b: Blocks,
    rows: Array,
    order: Array,
    first: int,
    last: int,
    by_block: Array,
    out: Array,
    present: Array,
    by_word: Array,
    alive: Array,
) -> None:
    """Without noise a description is one bit, and a block is dropped once none survives."""
    for block in range(first, last):
        for i in range(len(alive)):
            alive[i] = present[i]
        for step in range(len(order)):
            lost, kept = _drop(alive, rows[first_row(b, order[step], block)], by_word)
            out[step, 0] += lost * by_block[block]
            out[step, 1] += kept * by_block[block]
            if not kept:
                break


def _penalise_whole(weights: Array, wrong: Array, odds: float) -> tuple[float, float]:
    lost, kept = float(weights @ wrong), float(weights @ (1 - wrong))
    weights[wrong == 1] *= odds
    return lost, kept


@vector(_penalise_whole, sums=True)
def _penalise(weights: Array, wrong: Array, odds: float) -> tuple[float, float]:
    lost, kept = 0.0, 0.0
    for i in range(len(weights)):
        bad = weights[i] * np.int32(wrong[i])
        good = weights[i] - bad
        lost, kept, weights[i] = lost + bad, kept + good, good + bad * odds
    return lost, kept


@Kernel
def _reweigh(
    b: Blocks,
    rows: Array,
    order: Array,
    first: int,
    last: int,
    by_block: Array,
    out: Array,
    scales: Array,
    by_low: Array,
    hard: int,
    odds: float,
    span: int,
    weights: Array,
    errors: Array,
) -> None:
    """`out[step]` is held as a multiple of 2^`scales[step]`, so that long episodes do not underflow."""
    for block in range(first, last):
        for i in range(len(weights)):
            weights[i], errors[i] = by_low[i], 0
        scale, counted = math.log2(by_block[block]), 0
        for step in range(len(order)):
            if step - max(counted, hard) == span:
                for done in range(counted, step):
                    wrong = rows[first_row(b, order[done], block)]
                    for i in range(len(errors)):
                        errors[i] += np.inf if wrong[i] and done < hard else wrong[i]
                counted, fewest = step, np.inf
                for count in errors:
                    fewest = min(fewest, count)
                for i in range(len(errors)):
                    drift = (errors[i] - fewest) * math.log2(odds)
                    weights[i] = by_low[i] * 2.0**drift if drift > -2 * DRIFT_BITS else 0
                scale = math.log2(by_block[block]) + fewest * math.log2(odds)
            lost, kept = _penalise(weights, rows[first_row(b, order[step], block)], odds * (step >= hard))
            if scale > scales[step]:
                shrink, scales[step] = 2.0 ** (scales[step] - scale), scale
                out[step, 0], out[step, 1] = out[step, 0] * shrink, out[step, 1] * shrink
            share = 2.0 ** (scale - scales[step])
            out[step, 0], out[step, 1] = out[step, 0] + lost * share, out[step, 1] + kept * share
            if not kept and (step < hard or not odds):
                break
