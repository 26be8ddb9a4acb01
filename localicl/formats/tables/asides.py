"""The columns that are no inputs: the rows' names, remarks, dates and totals."""

from __future__ import annotations

import numpy as np

from localicl.errors import setting
from localicl.formats.files import listed, note
from localicl.formats.tables import words
from localicl.formats.tables.grid import Grid
from localicl.formats.tables.words import BLANK, DASH, ENTRY, NO, TEXT, YES, ZERO, number, plain, words_of

#: A column of totals is told by this many rows.
_SUMMED_ROWS = 100
_UNUSUAL_FOR_BITS = words.ASIDES | words.ROW_NAMES


def find_row_names(grid: Grid, columns: list[int]) -> int | None:
    candidates = (column for column in columns if column == columns[0] or grid.contents[column] & TEXT)
    found = (column for column in candidates if _names_rows(grid, column, column == columns[0]))
    first = next(found, None)
    if first is None:
        return None
    if grid.has_header and _is_index(grid.names[first]):  # The pools' own names may follow pandas' index.
        return next((column for column in found if _is_usual_for_names(grid.names[column])), first)
    if not _is_usual_for_names(grid.names[first]):
        note(f"{grid.title(first)} is taken to name the rows")
    return first


def _is_index(name: str) -> bool:
    """Whether it is what pandas, or a spreadsheet, puts above the rows' numbers."""
    return words.stem(name) in ("", "unnamed:") and number(name) is None


def _is_usual_for_names(name: str) -> bool:
    """As `pool` and `Patient ID` are, and `sample 1` is not."""
    found = words_of(name)
    return bool(found) and (found <= words.ROW_NAMES or "id" in found) and not name[-1].isdigit()


def _names_rows(grid: Grid, column: int, is_first: bool) -> bool:
    name = grid.names[column]
    texts = grid.texts.get(column, {})
    if not texts and len(grid) > 2:
        return False
    if is_annotation(grid, column) or words_of(name) & (words.CYCLES | words.MEMBERS):
        return False
    cells = grid.column(column)
    is_distinct = len(set(cells)) == len(cells)
    is_text = 2 * len(texts) > len(cells)
    is_rising = is_distinct and all(map(str.isdigit, cells)) and cells == sorted(cells, key=words.natural)
    if grid.has_header and is_first and _is_index(name):
        return is_distinct or is_text
    if _is_usual_for_names(name):
        return is_text or (is_distinct and bool(texts)) or (is_rising and len(cells) != 1)
    if is_rising:  # Past the first column, only 1, 2, 3... will do.
        return len(cells) > 2 and (is_first or cells[-1] in (str(len(cells) - 1), str(len(cells))))
    is_wordy = all(number(text) is None for text in texts.values())
    return is_distinct and is_text and is_wordy and (is_first or not grid.has_header)


def is_annotation(grid: Grid, column: int) -> bool:
    """Whether it holds remarks, dates or totals. A bit may have such a name, but then it holds entries."""
    name = words_of(grid.names[column])
    is_named = bool(name) and name <= words.ASIDES and not any(map(str.isdigit, grid.names[column]))
    texts = grid.texts.get(column)
    if texts:
        is_wordy = 2 * len(texts) >= len(grid) or not grid.contents[column] & YES
        if is_named or (is_wordy and name & words.ASIDES):
            return True
        return all(map(words.DATE.fullmatch, texts.values())) or _sums_the_rows(grid, column)
    if not is_named or not len(grid):
        return False
    if name & words.REMARKS:
        return any(number(cell) is None for cell in set(grid.column(column)))
    return not grid.contents[column] & ENTRY or bool(name & {"total", "sum"} and _sums_the_rows(grid, column))


def _sums_the_rows(grid: Grid, column: int) -> bool:
    """Whether it has the sum of each of the first rows' entries, with or without the label."""
    rows = range(min(len(grid), _SUMMED_ROWS))
    claims = [number(grid.cell(row, column)) for row in rows]
    if None in claims or len(rows) < 2 or claims == [row + 1 for row in rows]:
        return False
    others = [other for other, flags in enumerate(grid.contents) if other != column and not flags & TEXT]
    values = grid.values[grid.codes[: len(rows)]].astype(np.int64)
    totals = values[:, others].sum(axis=1)
    labels = [other for other in others if plain(grid.names[other]) in words.LABELS] or others[-1:]
    choices = [totals, *(totals - values[:, label] for label in labels)]
    return len(others) > 2 and any(choice.tolist() == claims for choice in choices)


def without_asides(grid: Grid, columns: list[int], one_hot: bool) -> list[int]:
    """The columns that can be inputs. One that has entries stays, so that a slip in it is refused."""
    has_zeros = any(grid.contents[column] & (ZERO | NO) for column in columns)

    def is_aside(column: int) -> bool:
        contents = grid.contents[column]
        name = grid.names[column]
        if is_annotation(grid, column):
            return True
        if not contents & TEXT:
            return contents == BLANK and has_zeros and not name[-1:].isdigit()
        texts = set(grid.texts[column].values())
        if words_of(name) & words.MEMBERS and not any(map(number, texts)):
            return False
        if words_of(name) & words.CYCLES or _names_rows(grid, column, column == columns[0]):
            return True
        # A lone character or a fraction is more likely an entry that we do not know than a remark.
        is_remark = any(len(text) > 1 and abs(number(text) or 1) >= 1 for text in texts)
        return is_remark and not one_hot and not contents & ENTRY & ~DASH

    asides = list(filter(is_aside, columns))
    kept = sorted(set(columns) - set(asides))
    if not kept:  # They must be the inputs after all, and their cells will say what is wrong.
        return [column for column in asides if not is_annotation(grid, column)]
    note_skipped(grid, asides)
    for column in kept:
        if plain(grid.names[column]) in _UNUSUAL_FOR_BITS and not grid.contents[column] & TEXT:
            advice = setting("skip", grid.choice(column))
            note(f"{grid.title(column)} is read as a bit; {advice} leaves it out")
    return kept


def note_skipped(grid: Grid, columns: list[int]) -> None:
    if columns:
        note(f"skipped {listed(list(map(grid.title, columns)))}, as no input")
