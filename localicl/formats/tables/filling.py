"""From rows to a grid, without those that are no examples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from localicl.errors import InputError, brief, setting
from localicl.formats.files import listed, note
from localicl.formats.options import Reading
from localicl.formats.tables.coding import Coder
from localicl.formats.tables.grid import SLICE_CELLS, Grid, watched
from localicl.formats.tables.rows import HEAD_LINES, JOINT, Row, aligned, find_header, is_data
from localicl.formats.tables.sums import without_sums
from localicl.formats.tables.words import ASIDES, ENTRY, QUALIFIERS, TOTALS, meaning, number, words_of
from localicl.runtime.limits import checkpoint, reserve

#: What a cell costs while it is in a list.
_LISTED_BYTES = 16
#: An example may have so many numbers that are no entries, such as an age and a cycle threshold.
OTHER_NUMBERS = 2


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
        # A name such as "Average Joe" is an example's. If it has the sums after all, those give it away.
        return words <= TOTALS | QUALIFIERS or not _is_like_an_example(rest.split(JOINT))
    if first.startswith("#") and not first[1:].strip().isdigit():
        return not any(meaning(cell) & ENTRY for cell in rest.split(JOINT))
    return not is_listing and len(words) > 2 and " " in first and not rest.strip(JOINT + " ")


def _is_like_an_example(cells: list[str]) -> bool:
    """Whether they are mostly entries, with few of the other numbers that totals and means have."""
    entries = sum(bool(meaning(cell) & ENTRY) for cell in cells)
    others = sum(number(cell) is not None and not meaning(cell) & ENTRY for cell in cells)
    return others <= OTHER_NUMBERS and entries > others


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
    return without_sums(grid)
