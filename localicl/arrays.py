"""Ragged arrays: row i of a flat array is `flat[starts[i]:starts[i + 1]]`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]

#: From so many rows on, if each has the same size of at most so many entries, they are read by columns.
_MANY_ROWS, _SHORT_ROW = 1000, 10


def starts_of(sizes: Array | Sequence[int]) -> Array:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=starts[1:])
    return starts


def sizes_of(starts: Array) -> Array:
    sizes: Array = starts[1:] - starts[:-1]
    return sizes


def owners(starts: Array) -> Array:
    """The row of each flat entry."""
    return np.arange(len(starts) - 1).repeat(sizes_of(starts))


def positions(starts: Array) -> Array:
    """The place of each flat entry within its row."""
    places: Array = np.arange(starts[-1]) - starts[:-1].repeat(sizes_of(starts))
    return places


def _columns(starts: Array, flat: Array) -> list[Array] | None:
    """Those of many short rows of one size, which NumPy goes through several times as fast as the rows."""
    if len(starts) <= _MANY_ROWS:
        return None
    size = int(starts[1] - starts[0])
    if not 0 < size <= _SHORT_ROW or (sizes_of(starts) != size).any():
        return None
    return [flat[starts[0] + place : starts[-1] : size] for place in range(size)]


def row_reductions(operation: np.ufunc, starts: Array, flat: Array, dtype: Any = None) -> Array:
    """The operation over each row. That of an empty row is arbitrary, and needs an entry at its start."""
    columns = _columns(starts, flat)
    if columns is None:
        return operation.reduceat(flat, starts[:-1], dtype=dtype)
    results = columns[0].astype(dtype or flat.dtype)
    for column in columns[1:]:
        operation(results, column, out=results)
    return results


def row_sums(starts: Array, flat: Array) -> Array:
    """Each row's sum, for integers and Booleans."""
    return sizes_of(starts_of(flat)[starts])


def select(starts: Array, rows: Array) -> tuple[Array, Array]:
    """The starts of the chosen rows, and where their entries stand in the flat array."""
    first = starts[rows]
    return spans(first, starts[rows + 1] - first)


def spans(first: Array, sizes: Array) -> tuple[Array, Array]:
    """Runs of so many numbers from each first one, as the starts and the entries of rows."""
    chosen = starts_of(sizes)
    return chosen, np.arange(chosen[-1]) + (first - chosen[:-1]).repeat(sizes)


def flatten(rows: Sequence[Sequence[int]]) -> tuple[Array, Array]:
    starts = starts_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    return starts, np.fromiter(chain.from_iterable(rows), np.int64, starts[-1])


def unflatten(starts: Array, flat: Array) -> list[list[int]]:
    entries = flat.tolist()
    return [entries[first:last] for first, last in pairwise(starts.tolist())]


def first_true(mask: Array) -> int | None:
    """The flat index of the first true entry, if there is one."""
    return int(mask.argmax()) if mask.any() else None


def distinct(values: Array) -> Array:
    """The sorted distinct values. `np.unique` is slower on integers and imports `numpy.ma`."""
    ordered = np.sort(values)
    keep = np.ones(len(ordered), bool)
    keep[1:] = ordered[1:] != ordered[:-1]
    return ordered[keep]


def longer(array: Array, size: int) -> Array:
    """The array itself if it has more than `size` entries, or else a copy with room to spare."""
    if len(array) > size:
        return array
    grown = np.empty(2 * size + 1, array.dtype)
    grown[: len(array)] = array
    return grown


def stable_order(keys: Array) -> Array:
    """`argsort(kind="stable")` of numbers below 2^31, several times as fast."""
    keys_over_indices = (keys.astype(np.int64) << 32) | np.arange(len(keys))
    order: Array = np.sort(keys_over_indices) & 0xFFFF_FFFF
    return order


def groups(keys: Array, count: int) -> list[Array]:
    """For each number below `count`, the indices of the keys that equal it."""
    order = stable_order(keys)
    starts = starts_of(np.bincount(keys, minlength=count))
    return [order[first:last] for first, last in pairwise(starts.tolist())]


def binary_entropy(zero: Array | float, one: Array | float) -> Array:
    """In bits, from the probabilities of both outcomes, so that neither loses its accuracy."""
    chances = np.array([zero, one], float)
    entropy: Array = -(chances * np.log2(np.where(chances > 0, chances, 1))).sum(axis=0)
    return entropy
