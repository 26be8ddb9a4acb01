"""Labels that are kept in a table of their own, and how they find their rows of the design."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from localicl.errors import InputError, brief, setting
from localicl.formats.files import listed, note
from localicl.formats.options import Reading
from localicl.formats.tables import words
from localicl.formats.tables.asides import note_skipped
from localicl.formats.tables.filling import read_grid
from localicl.formats.tables.grid import Grid
from localicl.formats.tables.roles import Roles, as_far_as_found, assign
from localicl.formats.tables.rows import HEAD_LINES, Row
from localicl.model.functions import UNSET


def results_grid(rows: Iterator[Row], reading: Reading, pools: list[str], count: int) -> Grid:
    """The design, with its `count` rows, tells whether the results have a header and which way they run."""
    head = list(islice(rows, HEAD_LINES))
    lines = [row.line for row in head]
    is_across = len(head) <= 2 < count and all(row.width - count in (0, 1) for row in head)
    is_across = is_across and head[0].width == head[-1].width and _holds_results(head[-1].cells[1:], [])
    if is_across:
        head = [Row.of(place, cells) for place, cells in enumerate(zip(*(row.cells for row in head)), 1)]
    is_named = any(words.plain(cell) in words.SURE_LABELS for row in head for cell in row.cells)
    has_header = is_named or not _holds_results(head[0].cells, pools)
    grid = read_grid(chain(head, rows), replace(reading, header=has_header))
    if is_across:
        grid.is_transposed = True
        grid.places = lines
    return grid


def _holds_results(cells: list[str], pools: list[str]) -> bool:
    if any(words.number(cell) is not None for cell in cells):
        return True
    if words.value(cells[0]) in set(map(words.value, pools)) - {""}:
        return True
    return cells != ["y"] and all(words.meaning(cell) != words.TEXT for cell in cells)


def results_roles(grid: Grid, reading: Reading, pools: list[str]) -> Roles:
    """An instrument's export has many columns. The pools are named in the one with the design's names."""
    reading = replace(as_far_as_found(grid, reading), skip=None)
    names = {words.value(name) for name in pools if words.number(name) is None}
    hits = {
        column: len(names & set(map(words.value, cells.values()))) for column, cells in grid.texts.items()
    }
    if reading.row_names is None and any(hits.values()):
        reading = replace(reading, row_names=max(hits, key=hits.__getitem__) + 1)
    roles = assign(grid, reading, has_label=True)
    _check_one_assay(grid, roles)
    note_skipped(grid, roles.inputs)
    return roles


def _check_one_assay(grid: Grid, roles: Roles) -> None:
    """An internal control is positive in every pool, so its row must not pass for a second test."""
    for column in roles.inputs:
        if words.words_of(grid.names[column]) & words.ASSAYS:
            assays: dict[str, str] = {}
            for row, (pool, assay) in enumerate(zip(roles.names_in(grid), grid.column(column))):
                if pool and words.plain(assays.setdefault(pool, assay)) != words.plain(assay):
                    reason = f"and {brief(assays[pool])} both have a result for {brief(pool)}"
                    raise grid.refusal(row, column, f"{reason}; keep the rows of one of them")


def matched(grid: Grid, roles: Roles, pools: list[str], count: int, bits: list[str]) -> list[int]:
    """For each row of a table of results, its row of the design, or UNSET.

    The design has `count` rows, whose names are `pools` if it gives any, and its columns are `bits`.
    """
    names = list(map(words.value, roles.names_in(grid)))
    turn = f"; if the design has a row for each sample, give {setting('transpose')}"
    is_numbered = bool(names) and all(map(str.isdigit, names))
    if not pools and not set(names) <= set(map(words.value, bits)):
        is_numbered = is_numbered or _count_the_rows(names, count)
    if not names or not (pools or is_numbered):
        if len(grid) != count or (names and set(names) <= set(map(words.value, bits))):
            advice = turn if len(grid) == len(bits) else ""
            raise InputError(f"its {len(grid)} results do not match the design's {count} rows{advice}")
        note("the results are matched to the design's rows by their order")
        return list(range(count))
    assert roles.row_names is not None
    start = 0 if "0" in map(_closing_number, names) else 1
    keys = [words.value(name.rstrip(":")) for name in pools] or list(map(str, range(start, start + count)))
    if pools and len(grid) == len(bits) != count and set(names) == set(map(words.value, bits)):
        raise InputError(f"its results are named as the design's bits, and not as its rows{turn}")
    if not pools or (set(keys).isdisjoint(names) and (is_numbered or all(map(str.isdigit, keys)))):
        keys, names = ([_closing_number(name) for name in side] for side in (keys, names))
        note("the results are matched to the design's rows by their numbers")
    rows = {key: row for row, key in enumerate(keys)}
    if len(rows) < len(keys):
        repeated = next(pools[row] for row, key in enumerate(keys) if rows[key] != row)
        raise InputError(f"the design has several rows that answer to {brief(repeated)}")
    found = [rows.get(name, UNSET) for name in names]
    strays = [row for row, at in enumerate(found) if at == UNSET]
    if strays and (not pools or len(set(found)) <= count):  # Some pool has no result, so it may be a slip.
        advice = turn if len(grid) == len(bits) or names[strays[0]] in map(words.value, bits) else ""
        raise grid.refusal(strays[0], roles.row_names, f"is not a row of the design{advice}")
    if strays:
        shown = [f"{grid.row_title(row)} ({brief(grid.cell(row, roles.row_names))})" for row in strays]
        note(f"skipped {listed(shown)}, as not in the design")
    return found


def _count_the_rows(names: list[str], count: int) -> bool:
    """Whether they are such as P1, P2... up to the number of rows, in any order."""
    numbers = set(map(_closing_number, names))
    is_complete = any(numbers == set(map(str, range(start, start + count))) for start in (0, 1))
    return is_complete and len(set(map(words.stem, names))) == 1


def _closing_number(name: str) -> str:
    return words.value(name[len(name.rstrip("0123456789")) :]) or name
