"""A table of queries, read by the same rules as the problem's own."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from localicl.errors import InputError, brief
from localicl.formats.files import Path, listed
from localicl.formats.options import Reading
from localicl.formats.tables import words
from localicl.formats.tables.asides import note_skipped, without_asides
from localicl.formats.tables.design import Source, read_design
from localicl.formats.tables.filling import read_grid
from localicl.formats.tables.grid import Grid
from localicl.formats.tables.members import read_pools
from localicl.formats.tables.roles import Roles, as_far_as_found, assign, check_names, find
from localicl.formats.tables.rows import read_rows
from localicl.formats.tables.words import ENTRY
from localicl.model.functions import Functions
from localicl.model.problem import Problem


def read_queries(
    path: Path, pieces: Iterable[str], problem: Problem, reading: Reading
) -> tuple[Functions, list[str]]:
    """The queries, and their names if they have any. Labels that they carry are not used."""
    own = replace(reading, label=None, noise_column=None)
    grid = read_grid(read_rows(path, pieces, own, "queries_sheet"), own)
    own = as_far_as_found(grid, own, by_number=not grid.has_header)
    bits = [problem.name(bit) for bit in range(1, problem.n + 1)]
    roles = assign(grid, own, has_label=False)
    if roles.members:
        pools = read_pools(grid, roles, reading.transpose)
        design = pools.design(bits, reading.signed)
        names = pools.names
    else:
        sources = _query_sources(grid, roles, bits if problem.names else [], problem.n, reading)
        design = read_design(grid, sources, reading, problem.family)
        is_bit = any(source.column == roles.row_names for source in sources)
        names = [] if is_bit else roles.names_in(grid)
    rows = np.arange(len(design))
    design.reserve(rows)
    return design.functions(problem.family, rows), names


def _query_sources(grid: Grid, roles: Roles, bits: list[str], n: int, reading: Reading) -> list[Source]:
    """Columns are matched to the problem's by name or, if either has none, by their numbers or order."""
    wanted = [bit.partition("=")[::2] if reading.one_hot else (bit, "") for bit in bits]
    heads = list(dict.fromkeys(head for head, _ in wanted))
    if heads and grid.has_header:
        columns = _by_name(grid, roles, heads)
    else:
        columns = _by_order(grid, roles, len(heads) or n, reading)
    places = dict(zip(heads, columns))
    check_names(grid, [column for column, name in enumerate(grid.names) if name in places])
    return [Source(places[head], value or None) for head, value in wanted] or list(map(Source, columns))


def _by_name(grid: Grid, roles: Roles, names: list[str]) -> list[int]:
    is_cased = set(names) <= set(grid.names) or len(set(map(words.plain, names))) < len(names)
    spell = str if is_cased else words.plain
    places = {spell(name): column for column, name in enumerate(grid.names)}
    for name in names:
        if spell(name) not in places:
            raise InputError(f"the column {brief(name)} of the context is missing")
    columns = [places[spell(name)] for name in names]
    others = sorted(set(roles.inputs) - set(columns))
    extra = [column for column in others if grid.contents[column] & ENTRY and column not in grid.texts]
    if len(extra) > 1:  # One may be the label.
        raise InputError(f"the context has no {listed(list(map(grid.title, extra)))}")
    note_skipped(grid, [column for column in others if words.plain(grid.names[column]) not in words.LABELS])
    return columns


def _by_order(grid: Grid, roles: Roles, count: int, reading: Reading) -> list[int]:
    label = None if reading.label is None else find(grid, reading.label)
    columns = roles.inputs
    if len(columns) > count:
        named = [column for column in columns if words.plain(grid.names[column]) in words.LABELS]
        labels = named if label is None else [label]
        columns = without_asides(
            grid, [column for column in columns if column not in labels], reading.one_hot
        )
    if len(columns) == count + 1 and label is None and not grid.has_header:
        note_skipped(grid, [columns.pop()])
    if len(columns) != count:
        raise InputError(f"there are {len(columns)} columns of inputs, but the problem has {count}")
    numbers = [re.search(r"[0-9]{1,9}$", grid.names[column]) for column in columns]
    if not all(numbers):
        return columns
    return [column for _, column in sorted(zip((int(match[0]) for match in numbers if match), columns))]
