"""From text to a header and the rows under it."""

from __future__ import annotations

import csv
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import NamedTuple

from localicl.errors import InputError, setting
from localicl.formats.files import WORKBOOKS, Path, counted, note, suffix, text_pieces
from localicl.formats.options import Reading
from localicl.formats.tables.words import ENTRY, LABELS, TEXT, meaning, number, plain
from localicl.runtime.limits import checkpoint, reserve

#: No text file has this character.
JOINT = "\0"
#: The separator and the header are judged by this many lines, and by this much of each.
HEAD_LINES = 60
HEAD_CHARACTERS = 2000
#: Aligned columns are looked for under this many lines.
_TITLE_LINES = 3
#: What a character of a line may cost while the line is a list of cells.
_CELL_BYTES = 32
#: Cells with spaces between them; and cells that may hold a space, with two or more between them.
_WORDS = r'"[^"]*"|\S+'
_PHRASES = r"\S+(?: \S+)*"
#: A line with nothing in it, or one that only draws a rule or a fence.
_EMPTY = re.compile(r'[\s,;|"]*+|(?=[-=+:|\s]*+$).*(?:---|===).*|```\w*')


class Row(NamedTuple):
    line: int
    #: The cells with JOINT between them. A list of them would take most of the time of reading.
    joined: str
    #: The line itself, where spaces align the columns.
    text: str = ""

    @staticmethod
    def of(line: int, cells: Iterable[str], text: str = "") -> Row:
        return Row(line, JOINT.join(cells), text)

    @property
    def cells(self) -> list[str]:
        return self.joined.split(JOINT)

    @property
    def width(self) -> int:
        return self.joined.count(JOINT) + 1

    def padded(self, width: int) -> Row:
        return Row(self.line, self.joined + JOINT * (width - self.width))


def read_rows(path: Path, pieces: Iterable[str], reading: Reading, option: str) -> Iterator[Row]:
    """`pieces` is the file's text, if it has been opened. `option` is the setting that chooses its sheet."""
    is_listing = reading.members is not None
    if suffix(path) in WORKBOOKS:
        from localicl.formats.tables.workbook import read_sheet

        return split_rows(read_sheet(path, reading.sheet, option), is_listing, ",")
    if reading.sheet is not None:
        note(f"{setting(option, reading.sheet)} is not used, as this is no workbook")
    return split_rows(pieces or text_pieces(path, reading.encoding), is_listing)


def split_rows(pieces: Iterable[str], is_listing: bool, separator: str | None = None) -> Iterator[Row]:
    """The rows that hold anything. A listing's rows name members, so they need not be equally long."""
    lines = ((line, text) for line, text in enumerate(_lines(pieces), 1) if not _EMPTY.fullmatch(text))
    head = list(islice(lines, HEAD_LINES))
    if not head:
        raise InputError("the file is empty")
    sample = [(line, text[:HEAD_CHARACTERS]) for line, text in head]
    return _split(chain(head, lines), separator or _separator(sample, is_listing))


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    for piece in filter(None, pieces):
        checkpoint("reading")
        reserve(_CELL_BYTES * len(piece), "the table")
        yield from piece.removesuffix("\n").split("\n")


def _split(lines: Iterator[tuple[int, str]], separator: str) -> Iterator[Row]:
    for line, text in lines:
        if separator in (_WORDS, _PHRASES):
            yield Row.of(line, [cell.strip('"') for cell in re.findall(separator, text)], text.expandtabs())
        elif '"' in text:
            yield Row.of(line, _unquoted(line, text, lines, separator))
        else:
            yield Row(line, text.replace(separator, JOINT))


def _unquoted(line: int, text: str, lines: Iterator[tuple[int, str]], separator: str) -> list[str]:
    """A quoted cell may run on into the next lines."""

    def supply() -> Iterator[str]:
        yield text + "\n"
        yield from (more + "\n" for _, more in lines)
        raise csv.Error

    try:
        return next(csv.reader(supply(), delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise InputError(f"line {line}: a quotation mark is not closed") from None


def _separator(sample: list[tuple[int, str]], is_listing: bool) -> str:
    def cells(separator: str) -> list[list[str]]:
        rows = []
        with suppress(InputError):  # The sample may end within a quoted cell.
            for row in _split(iter(sample), separator):
                rows.append(row.cells)
        return rows

    def divided(separator: str) -> int:
        return sum(len(row) > 1 for row in cells(separator))

    def entries(separator: str) -> int:
        tally = Counter(chain.from_iterable(cells(separator)))
        return sum(times for cell, times in tally.items() if meaning(cell) != TEXT)

    def regular(separator: str) -> int:
        return max(Counter(len(row) for row in cells(separator) if len(row) > 1).values(), default=0)

    marks = [mark for mark in "\t;|," if any(mark in text for _, text in sample)]
    if is_listing:
        is_colon = all(re.match(r"[^,;|\t]+:\s", text) for _, text in sample)
        mark = ":" if is_colon else max(marks, key=divided, default=",")
    else:
        mark = max(marks, key=lambda mark: (entries(mark), regular(mark)), default=",")
    if 2 * divided(mark) > len(sample):
        return mark
    spaces = max(_WORDS, _PHRASES, key=lambda pattern: max(regular(pattern), _most_aligned(sample, pattern)))
    return spaces if not marks or entries(spaces) > entries(mark) else mark


def _most_aligned(sample: list[tuple[int, str]], pattern: str) -> int:
    """The most rows whose cells stand under those of one of the first."""
    rows = [row for row in _split(iter(sample), pattern) if row.width > 1]
    guides = rows[:_TITLE_LINES]
    return max((sum(_under(row, guide) is not None for row in rows) for guide in guides), default=0)


def is_data(cells: list[str]) -> bool:
    """Whether a row holds values, and not names such as `x,y` or `0,1,2,label`."""
    tally = Counter(map(plain, cells[:HEAD_CHARACTERS]))
    del tally[""]
    entries = {cell: times for cell, times in tally.items() if meaning(cell) & ENTRY}
    if any(times > 1 for times in entries.values()):
        return True
    if LABELS & tally.keys():
        return False
    numbers = [found for found in map(number, tally) if found is not None]
    # Numbers name columns if they rise, or if they follow a word and none is repeated.
    is_rising = all(a < b for a, b in pairwise(numbers))
    is_headed = max(tally.values(), default=0) == 1 and number(cells[0]) is None
    if len(numbers) > 2 and min(numbers) >= 0 and (is_rising or is_headed):
        return False
    has_unit = any(number(cell) is not None for cell in entries)
    is_worded = sum(len(cell) > 1 for cell in entries) >= max(len(tally) - 1, 2)
    return has_unit or is_worded or len(tally) in (len(entries), len(numbers))


def find_header(rows: Iterator[Row], reading: Reading) -> tuple[Row, Iterator[Row]]:
    """The header and the rows under it. What stands above it is a title."""
    head = list(islice(rows, HEAD_LINES))
    wanted = {plain(name) for name in (reading.label, reading.members) if isinstance(name, str)}
    wanted = {name for name in wanted if meaning(name) == TEXT and not name.isdigit()}
    naming = [i for i, row in enumerate(head) if wanted and wanted <= set(map(plain, row.cells))]
    top = naming[0] if naming else _likeliest_header(head)
    if top and _stacked(*head[top - 1 : top + 1]):
        top -= 1
    if top + 1 < len(head) and (joined := _stacked(*head[top : top + 2])):
        note(f"the header is on lines {head[top].line} and {head[top + 1].line}")
        head[top : top + 2] = [joined]
    if top:
        note(f"skipped {counted(top, 'row', 'rows')} above the header, which is on line {head[top].line}")
    return _mended(head[top], head[top + 1 :], reading), chain(head[top + 1 :], rows)


def _stacked(upper: Row, lower: Row) -> Row | None:
    """One header from two rows, as when `Pool` and `Result` span both, and `Samples` spans S1, S2..."""
    pairs = [(above.strip(), below.strip()) for above, below in zip(upper.cells, lower.cells)]
    spans_down = not pairs[0][1] and any(plain(above) in LABELS and not below for above, below in pairs)
    spans_across = any(below and not above for above, below in pairs)
    if upper.width != lower.width or not spans_down or not spans_across or is_data(lower.cells):
        return None
    return Row.of(upper.line, (below or above for above, below in pairs))


def _mended(header: Row, body: list[Row], reading: Reading) -> Row:
    """NumPy puts a # before the header, and pandas and R leave the column of row names out of it."""
    excess = {row.width - header.width for row in body}
    if excess == {-1} and header.text and header.cells[0] == "#":
        return Row.of(header.line, header.cells[1:], header.text.replace("#", " ", 1))
    if excess == {1} and reading.members is None and any(row.cells[-1].strip() for row in body):
        firsts = {row.cells[0] for row in body}
        if len(firsts) == len(body) and (header.text or TEXT in map(meaning, firsts)):
            return Row(header.line, JOINT + header.joined)
    return header


def _likeliest_header(head: list[Row]) -> int:
    """Of the rows above the data, the one with the most names."""
    rows = [list(map(plain, row.cells[:HEAD_CHARACTERS])) for row in head]
    occurrences = Counter(chain.from_iterable(map(set, rows)))
    merits = []
    for index, (row, below) in enumerate(zip(rows, [*rows[1:], []])):
        cells = list(filter(None, row))
        # Words such as y and n can be names, but not when other rows hold them too.
        marks = [cell for cell in set(cells) if meaning(cell) & ENTRY and number(cell) is None]
        is_marked = len(marks) >= max(len(cells) / 2, 2) and all(occurrences[mark] > 1 for mark in marks)
        if not is_marked and (not is_data(row) or _heads(row, below)):
            has_label = not LABELS.isdisjoint(cells)
            is_prose = all(" " in cell for cell in cells)
            # Under a title of many words, the header is told by being as long as the next rows.
            fits = any(len(other) == len(row) for other in rows[index + 1 : index + 3])
            merits.append((fits or has_label, len(set(cells)) + has_label - is_prose, -index))
        elif len(cells) > 2 or TEXT not in map(meaning, cells):
            break  # Only a pair such as `Plate,1` can still be part of a title.
    if not merits:
        raise InputError(
            f"line {head[0].line} holds data, so there is no header to name the columns; "
            f"add one, or give {no_header()}"
        )
    return -max(merits)[-1]


def _heads(row: list[str], below: list[str]) -> bool:
    """Whether a row has names, in at least half of its cells, above the entries of the next."""
    names = sum(meaning(cell) == TEXT and meaning(under) != TEXT for cell, under in zip(row, below))
    return len(set(row)) == len(row) == len(below) and 2 * names >= len(row) - ("" in row)


def no_header() -> str:
    return setting("header", False).replace("--header False", "--no-header")


def aligned(row: Row, guides: Iterable[Row]) -> list[str]:
    """The cells of a row with gaps, each in the column that it stands under in one of the full rows."""
    return next(filter(None, (_under(row, guide) for guide in guides)), row.cells)


def _under(row: Row, guide: Row) -> list[str] | None:
    """None unless each cell of the row stands under its own cell of the guide."""
    columns = _spans(guide)
    starts = [start for start, _ in columns]
    ends = [end for _, end in columns]
    under = [range(bisect_right(ends, start), bisect_left(starts, end)) for start, end in _spans(row)]
    placed = {found[0]: cell for found, cell in zip(under, row.cells) if len(found) == 1}
    return [placed.get(column, "") for column in range(guide.width)] if len(placed) == row.width else None


def _spans(row: Row) -> list[tuple[int, int]]:
    """Where each cell stands in the line; nothing if the row is not as the line has it."""
    found = ([match.span() for match in re.finditer(pattern, row.text)] for pattern in (_WORDS, _PHRASES))
    return next((spans for spans in found if len(spans) == row.width), [])
