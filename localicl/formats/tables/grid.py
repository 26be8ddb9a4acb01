"""A table's cells, at a byte each, without the rows that are no examples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.errors import InputError, brief, setting
from localicl.formats.files import listed, note
from localicl.formats.options import Reading
from localicl.formats.tables.rows import HEAD_LINES, Row, aligned, find_header, is_data
from localicl.formats.tables.words import ASIDES, ENTRY, TEXT, TOTALS, YES, meaning, number, plain, words_of
from localicl.runtime.limits import checkpoint, reserve

#: How many cells are worked on between two looks at the limits.
SLICE_CELLS = 1 << 18
#: What a cell costs while it is in a list.
_LISTED_BYTES = 16


class _Codes(dict[str, int]):
    """A code for each spelling of an entry. Code 0 is for any other text, which is kept apart."""

    def __missing__(self, cell: str) -> int:
        if meaning(cell) == TEXT:
            return 0
        if cell != cell.strip():
            code = self[cell.strip()]
        elif len(self.spellings) < 256:
            code = len(self.spellings)
            self.spellings.append(cell)
        else:
            raise InputError(f"the entries are spelt in more than 255 ways, such as {brief(cell)}")
        return self.setdefault(cell, code)

    def __init__(self) -> None:
        self.spellings = ["(text)"]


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
        header = Row(0, [""] * max(len(row.cells) for row in head))
        rows = chain(head, rows)
    if reading.members is not None:
        return _listing(header, list(rows), reading.header)
    if reading.transpose:
        return _transposed(header, list(_fitted(header, rows)), reading.header)
    return _filled(_empty(header, reading.header), _fitted(header, rows))


def _empty(header: Row, has_header: bool) -> Grid:
    names = [name.strip() for name in header.cells]
    return Grid(names, has_header, [], list(range(1, len(names) + 1)))


def _listing(header: Row, rows: list[Row], has_header: bool) -> Grid:
    """Rows of members may have any length, if nothing follows the members."""
    width = max(len(row.cells) for row in (header, *rows))
    reserve(_LISTED_BYTES * width * len(rows), "the table")
    header, *rows = (Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in (header, *rows))
    return _filled(_empty(header, has_header), rows)


def _transposed(header: Row, rows: list[Row], has_header: bool) -> Grid:
    rows = [header, *rows] if has_header else rows
    reserve(_LISTED_BYTES * len(header.cells) * len(rows), "the table")
    columns = zip_longest(*(row.cells for row in rows), fillvalue="")
    turned = [Row(place, list(cells)) for place, cells in enumerate(columns, 1) if "".join(cells).strip()]
    has_names = bool(turned) and not is_data(turned[0].cells[has_header:])
    names = [name.strip() for name in turned.pop(0).cells] if has_names else [""] * len(rows)
    if has_header:
        names[0] = ""  # The corner speaks of the bits, but now heads the names of the rows.
    return _filled(Grid(names, has_names, [], [row.line for row in rows], is_transposed=True), turned)


def _fitted(header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, each as long as the header. Only remarks and unnamed columns may be left off."""
    width = len(header.cells)
    needed = [i for i, name in enumerate(header.cells, 1) if name.strip() and not words_of(name) & ASIDES]
    guides = [header]
    for row in rows:
        if len(row.cells) == width:
            guides[1:] = [row]
            yield row
            continue
        cells = aligned(row, guides) if row.text and len(row.cells) < width else row.cells
        is_short = len(cells) < max(needed, default=width)
        if (is_short or any(map(str.strip, cells[width:]))) and not _is_aside(cells):
            other = f"the header on line {header.line} has" if header.line else "another has"
            raise InputError(
                f"line {row.line} has {len(cells)} cells, but {other} {width}; a query's label is an empty "
                f"cell or ?, and rows that list a pool's members need {setting('members', 2)}"
            )
        yield Row(row.line, (cells + [""] * width)[:width])


def _is_aside(cells: list[str]) -> bool:
    """Whether a row is one of totals, or a comment."""
    filled = filter(None, map(str.strip, cells))
    first = next(filled, "")
    words = words_of(first)
    if words & TOTALS and not any(map(str.isdigit, first)):
        return True
    if first.startswith("#") and not first[1:].strip().isdigit():
        return not any(meaning(cell) & ENTRY for cell in filled)
    return len(words) > 2 and " " in first and next(filled, None) is None


def _filled(grid: Grid, rows: Iterable[Row]) -> Grid:
    codes = _Codes()
    data = bytearray()
    grid.texts = defaultdict(dict)
    heading = list(map(plain, grid.names))
    skipped = []
    for line, cells, _ in rows:
        row = bytes(map(codes.__getitem__, cells))
        column = row.find(0)
        is_heading = column >= 0 and plain(cells[column]) == heading[column]
        if (is_heading and list(map(plain, cells)) == heading) or (column >= 0 and _is_aside(cells)):
            skipped.append(f"{line} ({brief(cells[column].strip())})")
            continue
        while column >= 0:
            grid.texts[column][len(grid)] = cells[column].strip()
            column = row.find(0, column + 1)
        data += row
        grid.lines.append(line)
        checkpoint()
    grid.spellings = codes.spellings
    grid.codes = np.frombuffer(data, np.uint8).reshape(len(grid), len(grid.names))
    if _ends_in_sums(grid):
        skipped.append(str(grid.lines.pop()))
        grid.codes = grid.codes[:-1]
        for texts in grid.texts.values():
            texts.pop(len(grid), None)
    if skipped:
        place = "column" if grid.is_transposed else "line"
        note(f"skipped as totals, comments or a repeated header: {place} {listed(skipped)}")
    return grid


def _ends_in_sums(grid: Grid) -> bool:
    """Whether the last row, whatever it is called, sums the entries above it and cannot be an example."""
    last = len(grid) - 1
    sums = {column: number(texts[last]) for column, texts in grid.texts.items() if texts.keys() == {last}}
    sums = {column: total for column, total in sums.items() if total is not None}
    if last < 2 or not sums:
        return False
    values = np.array([number(cell) or meaning(cell) == YES for cell in grid.spellings], np.int8)
    totals = sum(translated(grid.codes[:last][rows], values).sum(0) for rows in slices(last, len(grid.names)))
    claimed = [number(grid.cell(last, column)) for column in range(len(grid.names))]
    return all(claim in (None, total) for claim, total in zip(claimed, np.asarray(totals).tolist()))
