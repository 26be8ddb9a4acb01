"""Descriptions, made by choosing the bits from the last to the first, each given those after it."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array
from localicl.runtime.kernels import Kernel, helper, vector
from localicl_backends.elimination.kernels.rows import (
    SCATTERED,
    OpenBucket,
    anchor,
    describe,
    make_row,
    open_bucket,
)
from localicl_backends.elimination.kernels.tree import BucketTree, Messages, Piece, inputs_of
from localicl_backends.shared.ranking import choose
from localicl_backends.shared.semiring import is_logarithmic, zero_of


@vector(lambda indices, bits, step: np.add(indices, bits[: len(indices)] * np.int32(step), out=indices))
def _step_where(indices: Array, bits: Array, step: int) -> None:
    for j in range(len(indices)):
        indices[j] += np.int32(step) if bits[j] else np.int32(0)


def _from_logs_whole(zeros: Array, ones: Array) -> None:
    high = np.maximum(zeros, ones)
    np.exp(zeros - high, out=zeros)
    np.exp(ones - high, out=ones)


@vector(_from_logs_whole)
def _from_logs(zeros: Array, ones: Array) -> None:
    for j in range(len(zeros)):
        high = max(zeros[j], ones[j])
        zeros[j] = math.exp(zeros[j] - high)
        ones[j] = math.exp(ones[j] - high)


@vector(lambda bits, chances, zeros, ones: np.copyto(bits, chances * (zeros + ones) < ones))
def _toss(bits: Array, chances: Array, zeros: Array, ones: Array) -> None:
    for j in range(len(bits)):
        bits[j] = chances[j] * (zeros[j] + ones[j]) < ones[j]


@helper
def weigh_values(
    tree: BucketTree,
    v: int,
    messages: Messages,
    bits: Array,
    rows: Array,
    first: int,
    lanes: int,
    s: OpenBucket,
) -> None:
    """Sets the first two of `s.rows` to the weights of bit v being 0 and 1, up to a factor for each lane.

    The lanes are the columns of `bits` from `first` on, and a bit u of the scope is in the row `rows[u]`.
    """
    scope = tree.scopes[tree.scope_starts[v] : tree.scope_starts[v + 1]]
    width = len(scope)
    describe(tree, v, messages, s)
    for i in range(inputs_of(tree, v)):
        s.shapes[i] = SCATTERED
        indices = s.indices[i * lanes : (i + 1) * lanes]
        indices[:] = anchor(s, i, width)
        for place in range(width):
            if s.steps[i, place]:
                _step_where(indices, bits[rows[scope[place]], first:], s.steps[i, place])
    for value in range(2):
        row = s.rows[value * lanes : (value + 1) * lanes]
        if not make_row(row, tree, v, value << width, messages, s):
            row[:] = zero_of(messages.arithmetic)
    if is_logarithmic(messages.arithmetic):
        _from_logs(s.rows[:lanes], s.rows[lanes : 2 * lanes])


@Kernel
def draw(
    tree: BucketTree,
    piece: Piece,
    messages: Messages,
    order: Array,
    chances: Array,
    draws: Array,
    first_draw: int,
    s: OpenBucket,
) -> None:
    """Draws the bits of a piece's buckets, with one draw in each lane of a row.

    tree, messages: in.
    order: (n,) in, the formula's number for each bucket's bit.
    chances: (buckets of the piece, lanes) in, uniform numbers below 1.
    draws: (n, draws) in and out, by the formula's numbers. The lanes are its columns from `first_draw` on.
    s: scratch.
    """
    lanes = chances.shape[1]
    for v in range(piece.last - 1, piece.first - 1, -1):
        weigh_values(tree, v, messages, draws, order, first_draw, lanes, s)
        zeros = s.rows[:lanes]
        ones = s.rows[lanes : 2 * lanes]
        _toss(draws[order[v], first_draw : first_draw + lanes], chances[v - piece.first], zeros, ones)


@Kernel
def descend(
    tree: BucketTree, messages: Messages, is_detour: Array, bits: Array, regrets: Array, s: OpenBucket
) -> None:
    """The heaviest description with these detours (see `shared/ranking.py`). The last bucket chooses first.

    tree: in.
    messages: in, of maxima.
    is_detour: (n,) in.
    bits: (n,) out, by bucket.
    regrets: (n,) out.
    s: scratch, for rows of one lane.
    """
    n = len(bits)
    for choice in range(n):
        v = n - 1 - choice
        scope = tree.scopes[tree.scope_starts[v] : tree.scope_starts[v + 1]]
        open_bucket(tree, v, messages, s)
        entry = 0
        for place in range(len(scope)):
            entry |= int(bits[scope[place]]) << place
        for value in range(2):
            if not make_row(s.rows[value : value + 1], tree, v, entry | value << len(scope), messages, s):
                s.rows[value] = -np.inf
        bits[v] = choose(s.rows[0], s.rows[1], choice, is_detour, regrets)
