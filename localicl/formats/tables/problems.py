"""From tables to a problem."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from localicl.errors import InputError, setting
from localicl.formats.files import (
    Path,
    located,
    note,
    shown_name,
)
from localicl.formats.options import Reading
from localicl.formats.tables import words
from localicl.formats.tables.asides import note_skipped, without_asides
from localicl.formats.tables.design import Design, Source, read_design, sources_of
from localicl.formats.tables.filling import read_grid
from localicl.formats.tables.grid import Grid
from localicl.formats.tables.labels import Labels, read_labels
from localicl.formats.tables.members import read_pools
from localicl.formats.tables.results import matched, results_grid, results_roles
from localicl.formats.tables.roles import Roles, assign, check_names
from localicl.formats.tables.rows import read_rows
from localicl.model.families import family_named
from localicl.model.functions import UNSET
from localicl.model.prior import Weights
from localicl.model.problem import Problem


@dataclass(frozen=True)
class _Table:
    design: Design
    #: The names of the design's columns and rows, if they have any.
    bits: list[str]
    names: list[str]
    #: For each row of the table with the labels, its row of the design or UNSET.
    rows: list[int]
    labels: Labels | None = None


def read_problem(path: Path, pieces: Iterable[str], class_name: str | None, reading: Reading) -> Problem:
    if class_name is None:
        advice = setting("family", "perceptron", "--class")
        raise InputError(f"a table does not say its class; give one, as in {advice}")
    is_split = reading.results is not None or reading.results_sheet is not None
    own = replace(reading, label=None, noise_column=None) if is_split else reading
    # The grid is let go before the functions are built, as both can be large.
    table = _table(read_grid(read_rows(path, pieces, own, "sheet"), own), class_name, own, not is_split)
    if is_split:
        table = _with_results(table, reading.results or path, reading)
    return _problem(table, class_name)


def _table(grid: Grid, class_name: str, reading: Reading, has_label: bool) -> _Table:
    if reading.transpose and reading.members is not None and has_label:
        advice = setting("results", "results.csv")
        raise InputError(f"the pools of each sample need a file of labels, as in {advice}")
    roles = assign(grid, reading, has_label)
    if roles.members:
        pools = read_pools(grid, roles, reading.transpose)
        table = _Table(
            pools.design(pools.everyone, reading.signed), pools.everyone, pools.names, pools.of_row
        )
    else:
        table = _matrix(grid, roles, class_name, reading)
    if not has_label:
        return table
    labels = read_labels(grid, roles, reading)
    is_long = len(table.design) < len(grid)
    return replace(table, labels=labels, rows=_once_each(grid, labels, table.rows) if is_long else table.rows)


def _matrix(grid: Grid, roles: Roles, class_name: str, reading: Reading) -> _Table:
    columns = roles.inputs
    if roles.label is None:  # A design may have a column for the results that are now kept apart.
        stale = [column for column in columns if words.plain(grid.names[column]) in words.SURE_LABELS]
        note_skipped(grid, stale)
        columns = [column for column in columns if column not in stale]
    columns = without_asides(grid, columns, reading.one_hot)
    if not columns:
        raise InputError(
            "no column is left for the inputs; a design that lists members needs "
            f"{setting('members', 2)}, and labels that are kept apart {setting('results', 'results.csv')}"
        )
    check_names(grid, columns)
    sources = sources_of(grid, columns, reading.one_hot)
    design = read_design(grid, sources, reading, family_named(class_name, len(sources)))
    is_named = grid.has_header or any(value is not None for _, value in sources)
    bits = [_bit_name(grid, source) for source in sources if is_named]
    return _Table(design, bits, roles.names_in(grid), list(range(len(grid))))


def _bit_name(grid: Grid, source: Source) -> str:
    name = grid.names[source.column] or f"column {source.column + 1}"
    return name if source.value is None else f"{name}={source.value}"


def _once_each(grid: Grid, labels: Labels, pools: list[int]) -> list[int]:
    """Where a pool has a row for each member, its one result may be written beside each of them."""
    first: dict[int, int] = {}
    for row in np.flatnonzero(labels.values != UNSET).tolist():
        other = first.setdefault(pools[row], row)
        if labels.values[row] != labels.values[other]:
            raise InputError(f"{grid.row_title(other)} and {grid.row_title(row)} give one pool two results")
    return [pool if first.get(pool) == row else UNSET for row, pool in enumerate(pools)]


def _with_results(table: _Table, path: Path, reading: Reading) -> _Table:
    reading = replace(reading, sheet=reading.results_sheet, members=None, transpose=False)
    with located("the results" if reading.results is None else f"the results in {shown_name(path)}"):
        count = len(table.design)
        grid = results_grid(read_rows(path, (), reading, "results_sheet"), reading, table.names, count)
        roles = results_roles(grid, reading, table.names)
        rows = matched(grid, roles, table.names, count, table.bits)
        return replace(table, labels=read_labels(grid, roles, reading), rows=rows)


def _problem(table: _Table, class_name: str) -> Problem:
    labels = table.labels
    assert labels is not None
    rows = np.array(table.rows, np.int64)
    known = np.flatnonzero((labels.values != UNSET) & (rows != UNSET))
    examples = rows[known]
    queries = np.flatnonzero(np.bincount(examples, minlength=len(table.design)) == 0)
    if len(queries):
        message = f"{len(queries):,} rows have no label, so are queries and not examples"
        if len(queries) == 1:
            message = "1 row has no label, so is a query and not an example"
        if UNSET in labels.values and 0 not in labels.values:
            message += f"; {setting('blank_negative')} reads an empty label as 0"
        note(message)
    if not len(table.design):
        note("the table has no rows")
    family = family_named(class_name, table.design.width)
    table.design.reserve(np.concatenate([examples, queries]))
    rates = (labels.rates.get(row) for row in known.tolist() if labels.rates)
    return Problem(
        family,
        table.design.functions(family, examples),
        labels.values[known].astype(np.uint8),
        Weights.uniform(family.n),
        queries=table.design.functions(family, queries),
        names=dict(enumerate(table.bits, 1)),
        classes=(labels.negative, 1),
        own_noise={example: rate for example, rate in enumerate(rates) if rate is not None},
        example_names=[table.names[row] for row in examples.tolist()] if table.names else (),
        query_names=[table.names[row] for row in queries.tolist()] if table.names else (),
    )
