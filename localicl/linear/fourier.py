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
#: Widths are capped here, so that 2 to their power is still a float.
_WIDEST_FLOAT = 1000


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
        sets = self.sets
        own = slice(self.starts[row], self.starts[row + 1])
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
    size = np.where(is_xor, 2, 2.0 ** np.minimum(functions.widths, _WIDEST_FLOAT)).sum()
    if size > MAX_ENTRIES:
        raise InputError(
            f"inputs of up to {widest} literals have up to {size:,.0f} Fourier coefficients in all, "
            f"past the limit of {MAX_ENTRIES:,}"
        )
    known = {} if keys is None else keys
    found = [np.zeros((3, 0), np.int64)]
    for rows, sets, numerators in _coefficients(functions, widest):
        spelt = np.ascontiguousarray(sets, np.int32).view(f"S{4 * sets.shape[1]}").ravel().tolist()
        columns = [known.setdefault(key, len(known)) if keys is None else known.get(key, -1) for key in spelt]
        found.append(np.array([rows, columns, numerators], np.int64))
    table = np.concatenate(found, axis=1)
    table = table[:, table[1] >= 0]
    rows, columns, numerators = table[:, table[0].argsort(kind="stable")]
    starts = starts_of(np.bincount(rows, minlength=len(functions)))
    return Features(known, starts, columns, numerators, 1 << widest)


def _coefficients(functions: Functions, scale: int) -> Iterator[tuple[Array, Array, Array]]:
    """Rows, sets of bits padded with zeros, and coefficients times 2^scale, for each group of one width."""
    # The place in `values` of each function's value at w = 0.
    origins = functions.offsets[:-1] + row_sums(functions.starts, functions.steps * (functions.literals < 0))
    groups = 2 * functions.widths + (functions.kinds == XOR)
    for group in distinct(groups).tolist():
        k, is_xor = divmod(group, 2)
        rows = np.flatnonzero(groups == group)
        entries = select(functions.starts, rows)[1].reshape(len(rows), k)
        entries = np.take_along_axis(entries, functions.bits[entries].argsort(axis=1), axis=1)
        bits = np.concatenate([functions.bits[entries] + 1, np.zeros((len(rows), 1), int)], axis=1)
        if is_xor and k:
            half = np.full(len(rows), 1 << (scale - 1))
            yield rows, bits[:, -1:], half
            yield rows, bits, np.where(functions.values[origins[rows]], half, -half)
            continue
        places = origins[rows, None]
        steps = (functions.steps * np.sign(functions.literals))[entries]
        for j in range(k):
            places = np.concatenate([places, places + steps[:, j, None]], axis=1)
        table = walsh_hadamard(functions.values[places].astype(np.int64))
        at, subsets = table.nonzero()
        sets = bits.astype(np.int32)[at[:, None], _members(k)[subsets]]
        yield rows[at], sets, table[at, subsets] << (scale - k)


def _members(k: int) -> Array:
    """A (2^k, k + 1) array with the members of each subset of 0..k-1 in order, padded with k."""
    items = np.arange(k + 1)
    is_member = (np.arange(1 << k)[:, None] >> items) & 1
    return np.sort(np.where(is_member, items, k)).astype(np.int8)


def walsh_hadamard(table: Array) -> Array:
    """The unnormalised transform of each row, in place."""
    half = 1
    while half < table.shape[1]:
        pairs = table.reshape(len(table), -1, 2, half)
        pairs[:, :, 0], pairs[:, :, 1] = pairs[:, :, 0] + pairs[:, :, 1], pairs[:, :, 0] - pairs[:, :, 1]
        half *= 2
    return table
