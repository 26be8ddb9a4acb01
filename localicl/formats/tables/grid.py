"""A table's cells, at a byte each, without the rows that are no examples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.errors import InputError, brief, setting
from localicl.formats.files import listed, note
from localicl.formats.options import Reading
from localicl.formats.tables.coding import Coder
from localicl.formats.tables.rows import HEAD_LINES, JOINT, Row, aligned, find_header, is_data
from localicl.formats.tables.words import ASIDES, ENTRY, MINUS_ONE, TOTALS, YES, meaning, number, words_of
from localicl.runtime.limits import checkpoint, reserve

T = TypeVar("T")

#: How many cells are worked on between two looks at the limits.
SLICE_CELLS = 1 << 15
#: What a cell costs while it is in a list.
_LISTED_BYTES = 16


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


def read_grid(rows: Iterator[Row], reading: Reading) -> Grid:
    if reading.header:
        header, rows = find_header(rows, reading)
    else:
        head = list(islice(rows, HEAD_LINES))
        header = Row(0, "").padded(max(row.width for row in head if not _is_aside(row) or row is head[-1]))
        rows = chain(head, rows)
    rows = _without_asides(header, rows, is_listing=reading.members is not None)
    if reading.members is not None:
        listing = list(rows)  # Its rows may have any length.
        header = header.padded(max(row.width for row in (header, *listing)))
        rows = (row.padded(header.width) for row in listing)
    elif reading.transpose:
        return _transposed(header, list(_fitted(header, rows)), reading.header)
    else:
        rows = _fitted(header, rows)
    names = [name.strip() for name in header.cells]
    return _filled(Grid(names, reading.header, [], list(range(1, len(names) + 1))), rows)


def _transposed(header: Row, rows: list[Row], has_header: bool) -> Grid:
    rows = [header, *rows] if has_header else rows
    reserve(_LISTED_BYTES * header.width * len(rows), "the table")
    columns = zip(*(row.cells for row in watched(rows)))
    turned = [
        Row.of(place, cells) for place, cells in enumerate(watched(columns), 1) if "".join(cells).strip()
    ]
    has_names = bool(turned) and not is_data(turned[0].cells[has_header:])
    heading = turned.pop(0) if has_names else Row(0, "").padded(len(rows))
    names = [name.strip() for name in heading.cells]
    if has_header:
        names[0] = ""  # The corner speaks of the bits, but now heads the names of the rows.
    grid = Grid(names, has_names, [], [row.line for row in rows], is_transposed=True)
    return _filled(grid, _without_asides(heading, turned, "column"))


def watched(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        checkpoint()
        yield item


def _without_asides(
    header: Row, rows: Iterable[Row], noun: str = "line", is_listing: bool = False
) -> Iterator[Row]:
    skipped = []
    for row in rows:
        if _is_aside(row, is_listing) or row.joined == header.joined:
            skipped.append(f"{row.line} ({brief(next(filter(str.strip, row.cells)).strip())})")
        else:
            yield row
    if skipped:
        note(f"skipped {noun} {listed(skipped)}, as totals, a comment or the header again")


def _is_aside(row: Row, is_listing: bool = False) -> bool:
    """Whether a row is one of totals, or a comment."""
    first, _, rest = row.joined.lstrip(JOINT + " ").partition(JOINT)
    if first in ("0", "1", "-1"):
        return False
    words = words_of(first)
    if words & TOTALS and not any(map(str.isdigit, first)):
        return True
    if first.startswith("#") and not first[1:].strip().isdigit():
        return not any(meaning(cell) & ENTRY for cell in rest.split(JOINT))
    return not is_listing and len(words) > 2 and " " in first and not rest.strip(JOINT + " ")


def _fitted(header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, each as long as the header. Only remarks and unnamed columns may be left off."""
    width = header.width
    named = (i for i, name in enumerate(header.cells, 1) if name.strip() and not words_of(name) & ASIDES)
    needed = max(named, default=width)
    last_full = header
    for row in rows:
        if row.width == width:
            last_full = row
            yield row
            continue
        cells = aligned(row, (header, last_full)) if row.text and row.width < width else row.cells
        runs_on = bool(row.text) and needed < width  # Spaces part the words of a closing remark too.
        if len(cells) < needed or (any(map(str.strip, cells[width:])) and not runs_on):
            other = f"the header on line {header.line} has" if header.line else "another has"
            raise InputError(
                f"line {row.line} has {len(cells)} cells, but {other} {width}; a query's label is an empty "
                f"cell or ?, and rows that list a pool's members need {setting('members', 2)}"
            )
        yield Row.of(row.line, cells[:width]).padded(width)


def _filled(grid: Grid, rows: Iterator[Row]) -> Grid:
    width = len(grid.names)
    coder = Coder(width)
    data = bytearray()
    count = 1  # Batches grow, so that the spellings are known before many cells need them.
    while batch := list(islice(rows, count)):
        checkpoint()
        data += coder.coded(batch).data
        grid.lines += [row.line for row in batch]
        count = min(2 * count, SLICE_CELLS // width + 1)
    grid.spellings = coder.spellings
    grid.texts = coder.texts
    grid.codes = np.frombuffer(data, np.uint8).reshape(len(grid), width)
    if _ends_in_sums(grid):
        note(f"skipped {grid.row_title(-1)}, as totals")
        grid.lines.pop()
        grid.codes = grid.codes[:-1]
        for texts in grid.texts.values():
            texts.pop(len(grid), None)
    return grid


def _ends_in_sums(grid: Grid) -> bool:
    """Whether the last row sums the entries above it, and is unlike an example: past 1, or without a name."""
    last = len(grid) - 1
    if last < 2:
        return False
    cells = [grid.cell(last, column) for column in range(len(grid.names))]
    claims = list(map(number, cells))
    is_past_one = any(texts.keys() == {last} and claims[column] for column, texts in grid.texts.items())
    is_unnamed = any(len(texts) == last and not cells[column] for column, texts in grid.texts.items())
    if not is_past_one and not (is_unnamed and any(claims)):
        return False
    totals = np.zeros(len(cells), np.int64)
    for rows in slices(last, len(cells)):
        totals += translated(grid.codes[:last][rows], grid.values).sum(axis=0)
    return all(claim in (None, total) for claim, total in zip(claims, totals.tolist()))
