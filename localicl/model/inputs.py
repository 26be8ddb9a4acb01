"""Users' arrays, literal lists, local functions and labels, checked and made flat."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from localicl.arrays import Array, first_true, flatten, owners, select, sizes_of, starts_of
from localicl.errors import InputError, brief
from localicl.model.functions import TABLE, THRESHOLD, XOR, Functions, LocalFunction, Table, Threshold, Xor
from localicl.numbers import MAX_BITS, whole_number
from localicl.runtime.blocks import make_room, row_blocks

MAX_TABLE_WIDTH = 20
#: Sample weights may make at most so many examples.
MAX_REPEATS = 10_000_000
_READING = "reading the inputs"


@dataclass(frozen=True, eq=False)
class Inputs:
    """Inputs as rows of signed 1-based literals."""

    starts: Array
    literals: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def widths(self) -> Array:
        return sizes_of(self.starts)

    def checked(self, n: int, what: str) -> Inputs:
        """Themselves, if every literal names one of n bits and no row names a bit twice."""
        for some in row_blocks(self.starts, "checking the inputs"):
            starts = self.starts[some.start : some.stop + 1]
            signed = self.literals[starts[0] : starts[-1]]
            bits = np.abs(signed)
            rows = owners(starts) + some.start
            if (at := first_true((bits < 1) | (bits > n))) is not None:
                raise InputError(f"{what} {rows[at] + 1}: literal {signed[at]} names no bit in 1..{n}")
            keys = np.sort(rows * (n + 1) + bits)
            if (at := first_true(keys[1:] == keys[:-1])) is not None:
                row, bit = divmod(keys[at], n + 1)
                raise InputError(f"{what} {row + 1} names bit {bit} twice")
        return self


def literals(rows: Iterable[Sequence[int]], what: str = "row") -> Inputs:
    """Inputs from lists of literals, such as `[[3, -7, 12], [1]]`, for use in place of a matrix."""
    rows = list(rows)
    try:
        kinds = set(map(type, chain.from_iterable(rows)))
        if all(kind is int or issubclass(kind, np.integer) for kind in kinds):
            return Inputs(*flatten(rows))
    except (TypeError, OverflowError):
        pass
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple | range | np.ndarray):
            raise InputError(f"{what} {number}: expected a list of literals, not {brief(row)}")
        for value in row:
            if type(value) is bool or not isinstance(value, int | np.integer) or abs(int(value)) > MAX_BITS:
                raise InputError(f"{what} {number}: {brief(value)} is not a literal such as 3 or -7")
    raise InputError(f"each {what} must be a list of literals")


def read_inputs(data: Any, n: int, what: str) -> Inputs:
    """From a (rows, n) array, nested list, sparse matrix or data frame with entries in {-1, 0, 1}."""
    if isinstance(data, Inputs):
        return data.checked(n, f"{what}, row")
    if hasattr(data, "tocsr"):
        return _sparse_inputs(data.tocsr(copy=True), n, what)
    matrix = numeric(data, what)
    matrix = matrix.reshape(0, n) if matrix.shape == (0,) else matrix
    _check_shape(matrix.shape, n, what)
    blocks = partial(row_blocks, n * np.arange(len(matrix) + 1), _READING)
    widths = np.zeros(len(matrix), np.int64)
    for some in blocks():
        widths[some] = (matrix[some] != 0).sum(axis=1)
    starts = starts_of(widths)
    make_room(8 * int(starts[-1]), _READING)
    signed = np.empty(starts[-1], np.int64)
    for some in blocks():
        rows, columns = np.divmod((matrix[some] != 0).ravel().nonzero()[0], max(n, 1))
        rows += some.start
        signed[starts[some.start] : starts[some.stop]] = _signed(rows, columns, matrix[rows, columns], what)
    return Inputs(starts, signed)


def _sparse_inputs(matrix: Any, n: int, what: str) -> Inputs:
    _check_shape(matrix.shape, n, what)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    make_room(32 * len(matrix.data), _READING)
    starts = matrix.indptr.astype(np.int64)
    return Inputs(starts, _signed(owners(starts), matrix.indices, matrix.data, what))


def _signed(rows: Array, columns: Array, entries: Array, what: str) -> Array:
    """The literals that a matrix's nonzero entries stand for."""
    if (at := first_true((entries != 1) & (entries != -1))) is not None:
        raise InputError(f"{what}[{rows[at]}, {columns[at]}] is {entries[at]}; entries must be -1, 0 or 1")
    signed: Array = (columns.astype(np.int64) + 1) * entries.astype(np.int64)
    return signed


def _check_shape(shape: tuple[int, ...], n: int, what: str) -> None:
    if shape[1:] != (n,):
        raise InputError(
            f"{what} must have shape (rows, {n}), not {shape}; wrap lists of literals in localicl.literals"
        )


def numeric(data: Any, what: str) -> Array:
    if hasattr(data, "detach"):  # NumPy takes no tensor that is on a GPU, has gradients or is in bfloat16.
        data = data.detach().cpu()
        data = data.float() if "bfloat16" in str(getattr(data, "dtype", "")) else data
    try:
        array = np.asarray(data)
        return array if array.dtype.kind in "biuf" else array.astype(object).astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must be a rectangular array of numbers: {error}") from None


def read_labels(data: Any, shape: tuple[int, ...], what: str = "y") -> tuple[Array, Array]:
    """The labels as 0/1, and the two values that stand for 0 and 1 in the encoding given."""
    labels = numeric(data, what)
    if labels.shape == (*shape, 1):
        labels = labels[..., 0]
    if labels.shape != shape:
        raise InputError(f"{what} must have shape {shape}, one label an input, not {labels.shape}")
    negative = -1 if (labels == -1).any() else 0
    if len(wrong := np.argwhere((labels != 1) & (labels != negative))):
        at = wrong[0].tolist()
        raise InputError(f"{what}{at} is {labels[tuple(at)]}; labels must be all 0/1, Booleans or all ±1")
    return (labels == 1).astype(np.uint8), np.array([negative, 1], labels.dtype if labels.size else int)


def decode_labels(labels: Array, classes: Array | tuple[int, int]) -> Array:
    """The reverse of `read_labels`: 0/1 labels as the two values that the user wrote them in."""
    decoded: Array = np.asarray(classes)[labels.astype(int)]
    return decoded


def read_sample_weights(data: Any, count: int) -> Array:
    weights = numeric(data, "sample_weight")
    if weights.shape != (count,):
        raise InputError(f"sample_weight must have shape {(count,)}, one an example, not {weights.shape}")
    if len(wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(f"sample_weight[{wrong[0]}] is {weights[wrong[0]]}; weights must not be negative")
    return weights


def read_repeats(data: Any, count: int) -> Array:
    """Sample weights that say how often each example was seen."""
    weights = read_sample_weights(data, count)
    if len(wrong := np.flatnonzero(weights % 1)):
        raise InputError(
            f"sample_weight[{wrong[0]}] is {weights[wrong[0]]}; weights repeat examples, so they must be "
            "whole numbers. To trust an example less, give it a higher noise rate"
        )
    whole_number(int(weights.sum(dtype=float)), "the sum of sample_weight", most=max(MAX_REPEATS, count))
    return weights.astype(np.int64)


def read_table(table: object, width: int, what: str) -> str:
    """A truth table as a string of 0 and 1."""
    if width > MAX_TABLE_WIDTH:
        raise InputError(f"{what}: a table over {width} literals is past the limit of {MAX_TABLE_WIDTH}")
    if isinstance(table, list | tuple | np.ndarray):
        table = "".join("1" if entry == 1 else "0" if entry == 0 else "?" for entry in table)
    if not isinstance(table, str) or table.strip("01"):
        raise InputError(f"{what}: the table must be a string of 0 and 1, not {brief(table)}")
    if len(table) != 1 << width:
        raise InputError(f"{what}: {width} literals need a table of {1 << width} entries, not {len(table)}")
    return table


def table_values(tables: list[Any], widths: Array, what: str, rows: Iterable[int]) -> Array:
    """The entries of some truth tables, end to end. An error names a table by its place among the `rows`."""
    is_text = set(map(type, tables)) <= {str} and widths.max(initial=0) <= MAX_TABLE_WIDTH
    is_regular = is_text and list(map(len, tables)) == (1 << widths).tolist()
    if not is_regular or (digits := "".join(tables)).strip("01"):
        names = (f"{what} {row + 1}" for row in rows)
        digits = "".join(map(read_table, tables, widths.tolist(), names))
    return np.frombuffer(digits.encode(), np.uint8) & 1


def read_functions(items: Iterable[LocalFunction], n: int, what: str) -> Functions:
    rows = []
    kinds = []
    goals = []
    tables = {}
    for number, item in enumerate(items, 1):
        if isinstance(item, Threshold):
            kinds.append(THRESHOLD)
            goals.append(whole_number(item.at_least, f"{what} {number}: at_least", -MAX_BITS, MAX_BITS))
        elif isinstance(item, Xor):
            kinds.append(XOR)
            goals.append(bool(item.odd))
        elif isinstance(item, Table):
            kinds.append(TABLE)
            goals.append(0)
            tables[number - 1] = item.table
        else:
            raise InputError(f"{what} {number}: expected a Threshold, Xor or Table, not {brief(item)}")
        rows.append(item.literals)
    inputs = literals(rows, what).checked(n, what)
    table_rows = np.array(list(tables), int)
    values = table_values(list(tables.values()), inputs.widths[table_rows], what, tables)
    batch = Functions.build(np.array(kinds, int), inputs.starts, inputs.literals, np.array(goals, int))
    batch.values[select(batch.offsets, table_rows)[1]] = values
    return batch
