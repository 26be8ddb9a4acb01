"""Passes over a layout, in pieces, with floats wherever they cannot underflow."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import FLOATS, IN_FLOATS, IN_LOGARITHMS, Arithmetic, pairs_in
from localicl.model.prior import Weights
from localicl.runtime.kernels import Kernel
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import SLICE_WORK, spread
from localicl_backends.elimination.kernels.passes import downward, upward
from localicl_backends.elimination.kernels.tree import NONE, Messages, Piece
from localicl_backends.elimination.layout import INTERPRETED_ROW_BITS, ROW_BITS, Addresses, Layout
from localicl_backends.shared.semiring import is_logarithmic, one_of, zero_of
from localicl_backends.shared.underflow import FLOAT_RANGE, LN2, TABLE_SPREAD

#: A pass down takes this many times the steps of a pass up.
DOWNWARD_STEPS = 2
#: Beside a total this large, all that can underflow is under 1e-160 of it.
LEAST_TOTAL = 2.0**-400


class Calibration(NamedTuple):
    """What a pass up and a pass down leave. See `downward`."""

    messages: Messages
    outsides: Array
    spreads: Array
    marginals: Array
    is_wanted: Array


def row_bits_for(kernel: Kernel, work: float, pace: float) -> int:
    """The `pace` of interpreted work is that of long rows."""
    return INTERPRETED_ROW_BITS if kernel.will_interpret(work, pace) else ROW_BITS


def sent_up(layout: Layout, arithmetic: Arithmetic, addresses: Addresses) -> Messages:
    n = len(layout.ranks)
    reserve(8.0 * addresses.size, f"elimination at width {layout.width}")
    hard = [[zero_of(arithmetic), one_of(arithmetic)]]
    messages = Messages(
        arithmetic,
        weights=pairs_in(layout.terms.weights.take(layout.order), arithmetic),
        penalties=np.concatenate([hard, pairs_in(layout.terms.penalties, arithmetic)]),
        addresses=addresses.starts,
        pool=np.empty(addresses.size),
        exponents=np.empty(n, np.int64),
        spreads=np.empty(n, np.int64),
    )
    send_up(layout, messages, layout.pieces)
    return messages


def send_up(layout: Layout, messages: Messages, pieces: list[Piece], stage: str = "eliminating") -> None:
    """The parts of a wide bucket share the cores."""

    def send(piece: Piece) -> None:
        scratch = layout.scratch(row_bits_for(upward, layout.work, layout.pace))
        upward(layout.tree, piece, messages, scratch, work=piece.work, pace=layout.pace)

    for first, group in groupby(pieces, key=lambda piece: piece.first):
        checkpoint(stage, first, len(layout.ranks))
        *parts, final = group
        if parts:
            spread("", send, parts, len(parts) * SLICE_WORK)
        send(final)


def segments_downward(
    layout: Layout, messages: Messages, stage: str, is_wanted: Array | None = None
) -> Iterator[tuple[int, int]]:
    """The range of each wanted segment's buckets, from the last, once its messages are in the pool again."""
    n = len(layout.ranks)
    for first, last in reversed(list(pairwise(layout.segments.tolist()))):
        checkpoint(stage, n - last, n)
        if is_wanted is not None and not is_wanted[first:last].any():
            continue
        if messages.addresses is not layout.apart.starts:
            send_up(layout, messages, layout.pieces_within(first, last), stage="")
        yield first, last


def sent_down(layout: Layout, messages: Messages, addresses: Addresses, is_wanted: Array) -> Calibration:
    """If the messages share room, only those with room of their own are left, with their outsides."""
    n = len(layout.ranks)
    reserve(messages.pool.nbytes, f"elimination at width {layout.width}")
    zero = zero_of(messages.arithmetic)
    outsides = np.full(addresses.size, zero) if zero else np.zeros(addresses.size)  # Zeros cost nothing.
    calibration = Calibration(messages, outsides, np.zeros(n, np.int64), np.full((n, 2), zero), is_wanted)
    scratch = layout.scratch(row_bits_for(downward, DOWNWARD_STEPS * layout.work, layout.pace))

    def send_down(pieces: list[Piece]) -> None:
        for piece in sorted(pieces, key=lambda piece: -piece.first):
            checkpoint("distributing", n - piece.last, n)
            work = DOWNWARD_STEPS * piece.work
            downward(layout.tree, piece, *calibration, scratch, work=work, pace=layout.pace)

    if addresses is layout.apart:
        send_down(layout.pieces)
        return calibration
    for first, last in segments_downward(layout, messages, "distributing", is_wanted):
        outsides[addresses.kept :] = zero
        send_down(layout.pieces_within(first, last))
    return calibration


def bucket_spreads(layout: Layout, messages: Messages) -> Array:
    """The sum of the spreads of all that each bucket multiplies."""
    parents = layout.tree.parents
    children = np.bincount(parents - NONE, messages.spreads, len(parents) + 1)[1:]
    spreads: Array = layout.own_spreads + children
    return spreads


def _may_underflow(layout: Layout, messages: Messages, outside_spreads: Array | int = 0) -> Array:
    """The buckets in which some product of floats may."""
    if messages.arithmetic.kind != FLOATS or layout.widest_spread <= FLOAT_RANGE:
        return np.zeros(0, int)
    return np.flatnonzero(bucket_spreads(layout, messages) + outside_spreads > FLOAT_RANGE)


def is_accurate(layout: Layout, calibration: Calibration) -> bool:
    """On the way down, what underflows in a bucket is lost from its own total, and so may be negligible."""
    buckets = _may_underflow(layout, calibration.messages, calibration.spreads)
    buckets = buckets[calibration.is_wanted[buckets]]
    totals = calibration.marginals[buckets].sum(axis=1)
    largest_factors = TABLE_SPREAD * (layout.tree.child_counts[buckets] + 1)
    return bool((np.ldexp(totals, -largest_factors) > LEAST_TOTAL).all())


def sent_up_safely(layout: Layout, addresses: Addresses) -> Messages:
    """In floats, or in logarithms where those will not do."""
    messages = sent_up(layout, IN_FLOATS, addresses)
    if not len(_may_underflow(layout, messages)):
        return messages
    del messages
    return sent_up(layout, IN_LOGARITHMS, addresses)


def entry_bits(messages: Messages, addresses: Array) -> Array:
    """The base-2 logarithms of some entries of the pool."""
    entries: Array = messages.pool[addresses]
    with np.errstate(divide="ignore"):
        return entries / LN2 if is_logarithmic(messages.arithmetic) else np.log2(entries)


def taken_bits(layout: Layout, messages: Messages) -> Array:
    """For each root, the base-2 logarithm of what was taken out of its tree's weights and messages."""
    terms = layout.terms
    largest = layout.by_bucket(_largest_bits(terms.weights), _largest_bits(terms.penalties))
    return np.bincount(layout.roots, largest + messages.exponents, len(largest))


def _largest_bits(weights: Weights) -> Array:
    bits: Array = np.array([math.log2(max(pair)) for pair in weights.pairs])[weights.index]
    return bits
