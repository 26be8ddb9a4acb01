"""The weights of a block's descriptions, from their codes and their bits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, starts_of
from localicl.compile.formula import NO_WEIGHTS
from localicl.engine.arithmetic import (
    IN_LOGARITHMS,
    LOGARITHMS,
    RESIDUES,
    Arithmetic,
    pairs_in,
    reduce,
)
from localicl.model.prior import Weights
from localicl.runtime.kernels import helper, vector
from localicl_backends.shared.layers import Layers
from localicl_backends.shared.scaling import HEADROOM, exponentiate, scale_for, subset_sums
from localicl_backends.shared.semiring import multiply, multiply_gathered, one_of, scale, times
from localicl_backends.shared.underflow import FLOAT_RANGE, spreads_of
from localicl_backends.sweep.blocks import Blocks, fill


class Weighing(NamedTuple):
    """The factors of a weight, as floats, residues or base-2 logarithms."""

    arithmetic: Arithmetic
    #: Floats are in units of 2 to this power.
    scale: float
    #: Layer i's table begins at `starts[i]`.
    tables: Array
    starts: Array
    #: The weight of each assignment of a block's bits. Under a uniform prior it has just one entry.
    inner: Array
    #: (high bits, 2): the weights of the others.
    outer: Array


class Scratch(NamedTuple):
    """Room for one block of `size` descriptions."""

    codes: Array  # (size,)
    spectra: Array  # (2, size), of the codes' type.
    sums: Array  # (2 size,). A table of k partial sums of the weights stands from k to 2 k.
    weights: Array  # (size,), the second half of `sums`.
    tallies: Array  # (size,) int32.
    bins: Array  # (size,)
    rises: Array  # (n,)
    sizes: Array  # (bits + 1,)

    @staticmethod
    def of(blocks: Blocks, n: int) -> Scratch:
        size = 1 << blocks.bits
        # As one allocation this stays with malloc between calls. Several would be paged in anew each time.
        room = np.empty(4 * size)
        return Scratch(
            codes=np.empty(size, blocks.rows.dtype),
            spectra=np.empty((2, size), blocks.rows.dtype),
            sums=room[: 2 * size],
            weights=room[size : 2 * size],
            tallies=room[3 * size :].view(np.int32)[:size],
            bins=room[2 * size : 3 * size],
            rises=np.empty(n, np.int64),
            sizes=np.empty(blocks.bits + 1, np.int64),
        )


def fits_floats(layers: Layers, weights: Weights) -> bool:
    """Each table of floats is centred on 1, so their products may span the range on either side of it."""
    prior_spread = 0.0 if weights.is_uniform else float(spreads_of(weights).sum())
    return sum(layers.spreads) + prior_spread <= 2 * FLOAT_RANGE


def weighing_of(layers: Layers, weights: Weights, bits: int, arithmetic: Arithmetic) -> Weighing:
    """For blocks of so many bits. Floats become logarithms if they might underflow."""
    if weights.is_uniform:
        weights = NO_WEIGHTS
    if arithmetic.kind == RESIDUES:
        pairs = pairs_in(weights, arithmetic)
        inner = np.ones(1)
        for pair in pairs[:bits]:
            inner = reduce(np.outer(pair, inner).ravel(), arithmetic)
        return _packed(arithmetic, 0.0, layers.residues(arithmetic), inner, pairs[bits:])
    pairs = weights.logs()
    if arithmetic.kind == LOGARITHMS or not fits_floats(layers, weights):
        return _packed(IN_LOGARITHMS, 0.0, layers.logs, subset_sums(pairs[:bits]), pairs[bits:])
    tables = [np.exp2(table + spread / 2) for table, spread in zip(layers.logs, layers.spreads)]
    unit = (float(pairs.sum()) - sum(layers.spreads)) / 2
    pairs -= pairs.sum(axis=1, keepdims=True) / 2
    return _packed(arithmetic, unit, tables, np.exp2(subset_sums(pairs[:bits])), np.exp2(pairs[bits:]))


def _packed(arithmetic: Arithmetic, unit: float, tables: list[Array], inner: Array, outer: Array) -> Weighing:
    starts = starts_of([len(table) for table in tables])
    return Weighing(arithmetic, unit, np.concatenate(tables), starts, inner, outer)


@vector(lambda out, table, codes: table.take(codes, out=out, mode="clip"))
def _look_up(out: Array, table: Array, codes: Array) -> None:
    for i in range(len(out)):
        out[i] = table[codes[i]]


def _times_row_whole(out: Array, row: Array, factor: float, arithmetic: Arithmetic) -> None:
    multiply(out, row, arithmetic)
    scale(out, factor, arithmetic)


@vector(_times_row_whole)
def _times_row(out: Array, row: Array, factor: float, arithmetic: Arithmetic) -> None:
    for i in range(len(out)):
        out[i] = times(times(out[i], row[i], arithmetic), factor, arithmetic)


@helper
def weigh(blocks: Blocks, weighing: Weighing, block: int, scratch: Scratch) -> None:
    """Sets `scratch.weights` to those of a block's descriptions, in the weighing's arithmetic."""
    for layer in range(len(weighing.starts) - 1):
        fill(blocks, layer, block, scratch.codes, scratch.spectra)
        table = weighing.tables[weighing.starts[layer] : weighing.starts[layer + 1]]
        if layer:
            multiply_gathered(scratch.weights, table, scratch.codes, weighing.arithmetic)
        else:
            _look_up(scratch.weights, table, scratch.codes)
    if len(weighing.inner) > 1:
        factor = one_of(weighing.arithmetic)
        for bit in range(len(weighing.outer)):
            factor = times(factor, weighing.outer[bit, block >> bit & 1], weighing.arithmetic)
        _times_row(scratch.weights, weighing.inner, factor, weighing.arithmetic)


@helper
def leave_logarithms(weighing: Weighing, weights: Array, least_scale: float) -> float:
    """Makes numbers of the weights. They are in units of 2 to the power returned."""
    if weighing.arithmetic.kind != LOGARITHMS:
        return weighing.scale
    unit = max(scale_for(weights, HEADROOM), least_scale)
    exponentiate(weights, weights, unit)
    return unit
