"""A table's cells, at a byte each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.errors import InputError, brief
from localicl.formats.tables.words import MINUS_ONE, YES, meaning
from localicl.runtime.limits import checkpoint

T = TypeVar("T")

#: How many cells are worked on between two looks at the limits.
SLICE_CELLS = 1 << 15


@dataclass(eq=False)
class Grid:
    #: What the header calls each column; empty strings if there is none.
    names: list[str]
    has_header: bool
    #: Where each row and each column stands in the file, from 1. `is_transposed` says that they swap.
    lines: list[int]
    places: list[int]
    is_transposed: bool = False
    codes: Array = field(init=False)
    spellings: list[str] = field(init=False)
    #: The cells whose code is 0, by column and row.
    texts: dict[int, dict[int, str]] = field(init=False)

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def meanings(self) -> Array:
        """The meaning of each code."""
        return np.array(list(map(meaning, self.spellings)), np.uint8)

    @cached_property
    def values(self) -> Array:
        """What each code adds to a sum."""
        values: Array = (self.meanings == YES).astype(np.int8) - (self.meanings == MINUS_ONE)
        return values

    @cached_property
    def contents(self) -> list[int]:
        """For each column, the flags of all the meanings in it."""
        found = np.zeros(len(self.names), np.uint8)
        for rows in slices(*self.codes.shape):
            found |= np.bitwise_or.reduce(translated(self.codes[rows], self.meanings), axis=0)
        return list(found.tolist())

    def column(self, column: int) -> list[str]:
        checkpoint()
        cells = list(map(self.spellings.__getitem__, self.codes[:, column].tolist()))
        for row, text in self.texts.get(column, {}).items():
            cells[row] = text
        return cells

    def cell(self, row: int, column: int) -> str:
        code = self.codes[row, column]
        return self.spellings[code] if code else self.texts[column][row]

    def first(self, column: int, flags: int) -> int:
        """The first row that has one of these meanings there."""
        return int(np.argmax(self.meanings[self.codes[:, column]] & flags != 0))

    def title(self, column: int) -> str:
        name = f" ({brief(self.names[column])})" if self.names[column] else ""
        return f"{'line' if self.is_transposed else 'column'} {self.places[column]}{name}"

    def row_title(self, row: int) -> str:
        return f"{'column' if self.is_transposed else 'line'} {self.lines[row]}"

    def place(self, row: int, column: int) -> str:
        return f"{self.row_title(row)}, {self.title(column)}"

    def refusal(self, row: int, column: int, reason: str) -> InputError:
        return InputError(f"{self.place(row, column)}: {brief(self.cell(row, column))} {reason}")

    def choice(self, column: int) -> str | int:
        """How an option would pick this column."""
        return self.names[column] if self.names[column].isidentifier() else column + 1


def slices(rows: int, width: int) -> Iterator[slice]:
    step = SLICE_CELLS // max(width, 1) + 1
    for start in range(0, rows, step):
        checkpoint()
        yield slice(start, start + step)


def translated(codes: Array, table: Array) -> Array:
    """`table[codes]` for one-byte items, several times as fast."""
    flat = codes.tobytes().translate(table.tobytes().ljust(256, b"\0"))
    return np.frombuffer(flat, table.dtype).reshape(codes.shape)


def watched(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        checkpoint()
        yield item
