"""Local Fourier features: h_w(x) = <Phi(w), Psi(x)>. Only the features that occur get a column."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from localicl.arrays import Array, distinct, row_sums, select, starts_of
from localicl.errors import InputError
from localicl.model.families import LocalClass, functions_of
from localicl.model.functions import XOR, Functions

MAX_ENTRIES = 10_000_000


@dataclass(frozen=True, eq=False)
class Features:
    """Psi of some inputs, as a CSR matrix of `numerators` over one `denominator`.

    `keys` gives the column of each set of bits, spelt as the bytes of its sorted 1-based bits.
    """

    keys: dict[bytes, int]
    starts: Array
    columns: Array
    numerators: Array
    denominator: int

    @property
    def sets(self) -> list[tuple[int, ...]]:
        """The 1-based bits of each column."""
        return [tuple(np.frombuffer(key + bytes(-len(key) % 4), np.int32).tolist()) for key in self.keys]

    def psi(self, row: int) -> dict[tuple[int, ...], Fraction]:
        """The non-zero features of one input."""
        sets, own = self.sets, slice(self.starts[row], self.starts[row + 1])
        pairs = zip(self.columns[own].tolist(), self.numerators[own].tolist())
        return {sets[column]: Fraction(value, self.denominator) for column, value in pairs}

    def phi(self, w: Sequence[int]) -> Array:
        """The characters of a description at our columns."""
        return np.array([1 - 2 * (sum(int(w[bit - 1]) for bit in bits) & 1) for bits in self.sets], int)

    def times(self, vector: Array) -> Array:
        """Psi @ vector, times the denominator. The vector may hold exact numbers."""
        terms = np.append(vector[self.columns] * self.numerators.astype(vector.dtype), 0)
        return np.where(np.diff(self.starts) > 0, np.add.reduceat(terms, self.starts[:-1]), 0)


def fourier_features(family: LocalClass, X: Any) -> Features:
    """Psi of each row of X."""
    return features_of(functions_of(family, X, "X"))


def features_of(functions: Functions, keys: dict[bytes, int] | None = None) -> Features:
    """With `keys`, only those columns. Without, one for each feature that occurs."""
    is_xor = functions.kinds == XOR
    widest = int(functions.widths[~is_xor].max(initial=1))
    size = np.where(is_xor, 2, 2.0 ** np.minimum(functions.widths, 1000)).sum()
    if size > MAX_ENTRIES:
        raise InputError(
            f"inputs of up to {widest} literals have up to {size:,.0f} Fourier coefficients in all, "
            f"past the limit of {MAX_ENTRIES:,}"
        )
    known, found = {} if keys is None else keys, [np.zeros((3, 0), np.int64)]
    for rows, sets, numerators in _coefficients(functions, max(widest, 1)):
        spelt = np.ascontiguousarray(sets, np.int32).view(f"S{4 * sets.shape[1]}").ravel().tolist()
        columns = [known.setdefault(key, len(known)) if keys is None else known.get(key, -1) for key in spelt]
        found.append(np.array([rows, columns, numerators], np.int64))
    table = np.concatenate(found, axis=1)
    table = table[:, table[1] >= 0]
    rows, columns, numerators = table[:, table[0].argsort(kind="stable")]
    starts = starts_of(np.bincount(rows, minlength=len(functions)))
    return Features(known, starts, columns, numerators, 1 << max(widest, 1))


def _coefficients(functions: Functions, scale: int) -> Iterator[tuple[Array, Array, Array]]:
    """Rows, sets of bits padded with zeros, and coefficients times 2^scale, for each group of one width."""
    groups = 2 * functions.widths + (functions.kinds == XOR)
    for group in distinct(groups).tolist():
        rows, k = np.flatnonzero(groups == group), group // 2
        entries = select(functions.starts, rows)[1].reshape(len(rows), k)
        entries = np.take_along_axis(entries, functions.bits[entries].argsort(axis=1), axis=1)
        bits = np.concatenate([functions.bits[entries] + 1, np.zeros((len(rows), 1), int)], axis=1)
        index = (
            functions.offsets[:-1] + row_sums(functions.starts, functions.steps * (functions.literals < 0))
        )[rows]
        if group & 1 and k:
            half = np.full(len(rows), 1 << scale - 1)
            yield rows, bits[:, -1:], half
            yield rows, bits, np.where(functions.values[index], half, -half)
            continue
        index, steps = index[:, None], (functions.steps * np.sign(functions.literals))[entries]
        for j in range(k):
            index = np.concatenate([index, index + steps[:, j, None]], axis=1)
        table = walsh_hadamard(functions.values[index].astype(np.int64))
        at, masks = table.nonzero()
        # The places of each subset's members, in order, and then that of the padding.
        members = np.sort(np.where(np.arange(1 << k)[:, None] >> np.arange(k + 1) & 1, np.arange(k + 1), k))
        yield (
            rows[at],
            bits.astype(np.int32)[at[:, None], members.astype(np.int8)[masks]],
            table[at, masks] << scale - k,
        )


def walsh_hadamard(table: Array) -> Array:
    """The unnormalised transform of each row, in place."""
    half = 1
    while half < table.shape[1]:
        pairs = table.reshape(len(table), -1, 2, half)
        pairs[:, :, 0], pairs[:, :, 1] = pairs[:, :, 0] + pairs[:, :, 1], pairs[:, :, 0] - pairs[:, :, 1]
        half *= 2
    return table
