"""Rows of totals that are told by their sums, as they do not start with a word that says so."""

from __future__ import annotations

import re

import numpy as np

from localicl.arrays import Array
from localicl.formats.files import listed, note
from localicl.formats.tables.grid import Grid, slices, translated
from localicl.formats.tables.words import NO, REMARKS, TOTALS, YES, meaning, number, words_of
from localicl.runtime.limits import checkpoint

_TOTAL = re.compile(rf"\b(?:{'|'.join(sorted(TOTALS))})\b", re.IGNORECASE)


def without_sums(grid: Grid) -> Grid:
    """Without the rows that are unlike an example, and sum all those above or those since the last such."""
    dropped: list[int] = []
    whole = np.zeros(len(grid.names), np.int64)
    part = whole.copy()
    start = 0
    for row in sorted(_unlike_examples(grid)):
        for rows in slices(row - start, len(grid.names)):
            sums = translated(grid.codes[start:row][rows], grid.values).sum(axis=0)
            whole += sums
            part += sums
        start = row
        if _claims(grid, row, whole) or _claims(grid, row, part):
            dropped.append(row)
            part[:] = 0
            start += 1
    if dropped:
        note(f"skipped {listed(list(map(grid.row_title, dropped)))}, as totals")
        _drop(grid, dropped)
    return grid


def _unlike_examples(grid: Grid) -> set[int]:
    """The rows that say "total" anywhere but in a remark; and the last if it is past 1, or has no name."""
    last = len(grid) - 1
    found = set()
    for column, texts in grid.texts.items():
        if words_of(grid.names[column]) & REMARKS:
            continue
        checkpoint()
        if _TOTAL.search("\n".join(texts.values())):
            found |= {row for row, text in texts.items() if row and _TOTAL.search(text)}
        is_past_one = texts.keys() == {last} and number(texts[last])
        is_unnamed = len(set(texts.values())) == last and not grid.cell(last, column)
        if last > 1 and (is_past_one or is_unnamed):
            found.add(last)
    return found


def _claims(grid: Grid, row: int, sums: Array) -> bool:
    """Whether a row has these sums, and no word for an entry."""
    has_any = False
    for column, total in enumerate(sums.tolist()):
        cell = grid.cell(row, column)
        claim = number(cell)
        if claim is None and meaning(cell) & (YES | NO) and column not in grid.texts:
            return False
        is_index = column == 0 and claim in (row, row + 1) and grid.cell(0, 0) != grid.cell(1, 0)
        if claim not in (None, total) and not is_index:
            return False
        has_any = has_any or claim == total != 0
    return has_any


def _drop(grid: Grid, rows: list[int]) -> None:
    kept = np.delete(np.arange(len(grid)), rows).tolist()
    places = {row: place for place, row in enumerate(kept)}
    grid.lines = [grid.lines[row] for row in kept]
    # The usual row of totals is the last, which needs no copy.
    grid.codes = grid.codes[: len(kept)] if rows[0] == len(kept) else grid.codes[kept]
    for column, texts in grid.texts.items():
        grid.texts[column] = {places[row]: text for row, text in texts.items() if row in places}
