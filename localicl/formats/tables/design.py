"""The inputs of a table's rows, and the local functions that they make."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from operator import or_
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, starts_of
from localicl.errors import InputError, setting
from localicl.formats.files import note
from localicl.formats.options import Reading
from localicl.formats.tables import words
from localicl.formats.tables.grid import Grid, slices, translated, watched
from localicl.formats.tables.words import BLANK, DASH, MINUS_ONE, MISSING, NO, TEXT, YES, ZERO
from localicl.model.families import (
    BinarizedPerceptron,
    Family,
    LiteralDisjunction,
    LocalClass,
    SubsetMajority,
    SubsetParity,
    functions_of,
)
from localicl.model.functions import NO_FUNCTIONS, Functions
from localicl.model.inputs import Inputs
from localicl.runtime.limits import checkpoint, reserve

#: A literal is an int64, and brings one byte of its function's values. A row has a few numbers of its own.
_LITERAL_BYTES = 9
_ROW_BYTES = 100


class Source(NamedTuple):
    """Where a bit is read: in a column of entries, or in whether a column has one value."""

    column: int
    value: str | None = None


@dataclass(frozen=True, eq=False)
class Design:
    """A matrix of -1, 0 and 1, as two arrays of packed bits with a row for each input."""

    width: int
    plus: Array
    minus: Array

    def __len__(self) -> int:
        return len(self.plus)

    @staticmethod
    def zeros(rows: int, width: int, has_minus: bool) -> Design:
        shape = rows, -(-width // 8)
        reserve(2 * shape[0] * shape[1], "the table")
        minus = np.zeros(shape, np.uint8) if has_minus else np.broadcast_to(np.uint8(0), shape)
        return Design(width, np.zeros(shape, np.uint8), minus)

    def _count(self, rows: Array) -> int:
        parts = (rows[part] for part in slices(len(rows), self.width))
        return sum(int(np.bitwise_count(self.plus[part] | self.minus[part]).sum()) for part in parts)

    def reserve(self, rows: Array) -> None:
        """Refuses at once if the functions of these rows would not fit."""
        reserve(_LITERAL_BYTES * self._count(rows) + _ROW_BYTES * len(rows), "the problem")

    def functions(self, family: LocalClass, rows: Array) -> Functions:
        """Built by slices into arrays of the final size, since the literals can be most of the memory."""
        if not len(rows):
            return NO_FUNCTIONS
        inputs = (self._inputs(rows[part]) for part in slices(len(rows), self.width))
        if not isinstance(family, Family):
            return Functions.join(functions_of(family, part, "query") for part in inputs)
        return _joined(map(family.functions, inputs), len(rows), self._count(rows))

    def _inputs(self, rows: Array) -> Inputs:
        minus = np.unpackbits(self.minus[rows], axis=1, count=self.width).view(np.int8)
        signs = np.unpackbits(self.plus[rows], axis=1, count=self.width).view(np.int8) - minus
        cells = np.flatnonzero(signs != 0)
        starts = np.searchsorted(cells, self.width * np.arange(len(rows) + 1))
        bits = cells - (self.width * np.arange(len(rows)) - 1).repeat(np.diff(starts))
        return Inputs(starts, bits * signs.ravel()[cells])


def _joined(batches: Iterable[Functions], rows: int, most: int) -> Functions:
    """As `Functions.join` for thresholds and XORs with at most so many literals, but holding each once."""
    literals = np.empty(most, np.int64)
    values = np.empty(most + rows, np.uint8)  # Each function has one more value than it has literals.
    kinds = []
    widths = []
    literal = value = 0
    for batch in batches:
        literals[literal : literal + len(batch.literals)] = batch.literals
        values[value : value + len(batch.values)] = batch.values
        literal += len(batch.literals)
        value += len(batch.values)
        kinds.append(batch.kinds)
        widths.append(batch.widths)
    starts = starts_of(np.concatenate(widths))
    offsets = starts + np.arange(rows + 1)
    return Functions(np.concatenate(kinds), starts, literals[:literal], offsets, values[:value])


def sources_of(grid: Grid, columns: list[int], one_hot: bool) -> list[Source]:
    sources = []
    for column in columns:
        if one_hot and grid.contents[column] & TEXT:
            cells = set(grid.column(column))
            values = {words.value(cell) for cell in cells if not words.meaning(cell) & (BLANK | MISSING)}
            sources += [Source(column, value) for value in sorted(values, key=words.natural)]
        else:
            sources.append(Source(column))
    return sources


def read_design(grid: Grid, sources: list[Source], reading: Reading, family: LocalClass) -> Design:
    plain = [column for column, value in sources if value is None]
    signs, missing = _signs(grid, plain, reading, family)
    for column, value in watched(sources):
        if value is None and grid.contents[column] & TEXT:
            raise _not_an_entry(grid, column)
        _check_missing(grid, column, missing if value is None else BLANK | MISSING, reading, family)
    found = reduce(or_, (grid.contents[column] for column in plain), 0)
    is_unsigned = not reading.signed and not (signs[grid.meanings & found != 0] < 0).any()
    has_zeros = found & (BLANK | NO | DASH | ZERO) or len(plain) < len(sources)
    if isinstance(family, BinarizedPerceptron | SubsetMajority) and is_unsigned and has_zeros:
        note(f"no input is -1, and 0 means that a feature is absent; {setting('signed')} reads 0 as -1")
    design = Design.zeros(len(grid), len(sources), not is_unsigned)
    columns = np.array([column for column, _ in sources], np.int64)
    categories = _categories(grid, sources, reading.signed)
    for rows in slices(len(grid), len(sources)):
        matrix = translated(grid.codes[rows], signs).take(columns, axis=1)
        for bit, entries in categories.items():
            matrix[:, bit] = entries[rows]
        design.plus[rows] = np.packbits(matrix > 0, axis=1)
        if not is_unsigned:
            design.minus[rows] = np.packbits(matrix < 0, axis=1)
    return design


def _signs(grid: Grid, columns: list[int], reading: Reading, family: LocalClass) -> tuple[Array, int]:
    """What each code stands for, and the meanings that count as missing in this table."""
    contents = [grid.contents[column] for column in columns]
    found = reduce(or_, contents, 0)
    missing = MISSING
    zeros = NO | DASH | ZERO | BLANK
    minus = MINUS_ONE
    other_zeros = ZERO if "+" in grid.spellings else ZERO | NO
    if any(flags & DASH and flags & other_zeros for flags in contents):  # Then a dash says something else.
        zeros &= ~DASH
        if "+" in grid.spellings and not isinstance(family, LiteralDisjunction):
            minus |= DASH
            note("the cells are +, - and 0, so - is read as -1")
        else:
            missing |= DASH
    if found & BLANK and found & (NO | DASH | ZERO):
        if reading.signed:
            zeros &= ~BLANK
            missing |= BLANK
        else:
            column = next(column for column in columns if grid.contents[column] & BLANK)
            note(f"empty cells are read as 0, the first at {grid.place(grid.first(column, BLANK), column)}")
    if reading.signed:
        minus |= zeros
    return (grid.meanings == YES).astype(np.int8) - (grid.meanings & minus != 0), missing


def _not_an_entry(grid: Grid, column: int) -> InputError:
    choice = grid.choice(column)
    members = f"{setting('members', choice)} reads lists of members"
    skip = f"{setting('skip', choice)} leaves the column out"
    if any(re.search(r"\w[\s,;]+\w", text) for text in grid.texts[column].values()):
        advice = f"{members}, and {skip}"
    else:
        advice = f"{skip}, {setting('one_hot')} makes a bit of each value, and {members}"
    return grid.refusal(grid.first(column, TEXT), column, f"is not -1, 0 or 1, or a word for one; {advice}")


def _check_missing(grid: Grid, column: int, missing: int, reading: Reading, family: LocalClass) -> None:
    if not grid.contents[column] & missing:
        return
    row = grid.first(column, missing)
    if isinstance(family, SubsetParity):
        raise grid.refusal(row, column, "is missing, and this class cannot tell an absent feature from -1")
    if reading.missing is None:
        raise grid.refusal(row, column, f"is missing; {setting('missing', 'absent')} reads it as absent")


def _categories(grid: Grid, sources: list[Source], is_signed: bool) -> dict[int, Array]:
    """The entries of each bit that stands for one value of a column."""
    reserve(len(grid) * sum(value is not None for _, value in sources), "the table")
    found = {}
    for column, group in groupby(enumerate(sources), lambda item: item[1].column):
        bits = {bit: value for bit, (_, value) in group if value is not None}
        if bits:
            values = np.array(list(map(words.value, grid.column(column))), object)
            is_known = grid.meanings[grid.codes[:, column]] & (BLANK | MISSING) == 0
            others = -is_known.astype(np.int8) if is_signed else np.int8(0)
            for bit, value in bits.items():
                checkpoint()
                found[bit] = np.where(values == value, np.int8(1), others)
    return found
