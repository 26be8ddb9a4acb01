"""From tables to a problem, or to its queries."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from localicl.errors import InputError, brief, setting
from localicl.formats.files import (
    WORKBOOKS,
    Path,
    counted,
    listed,
    located,
    note,
    shown_name,
    suffix,
    text_pieces,
)
from localicl.formats.options import Reading
from localicl.formats.tables import words
from localicl.formats.tables.design import Design, Source, read_design, sources_of
from localicl.formats.tables.grid import Grid, read_grid
from localicl.formats.tables.labels import Labels, read_labels
from localicl.formats.tables.members import read_pools
from localicl.formats.tables.results import matched, results_grid, results_roles
from localicl.formats.tables.roles import (
    Roles,
    assign,
    check_names,
    drop_asides,
    find,
    note_skipped,
    skipped_by,
)
from localicl.formats.tables.rows import Row, split_rows
from localicl.model.families import family_named
from localicl.model.functions import UNSET, Functions
from localicl.model.prior import Weights
from localicl.model.problem import Problem


@dataclass(frozen=True)
class _Table:
    """A design with the names of its bits and rows, if it has any, and the row that each label is for."""

    design: Design
    bits: list[str]
    names: list[str]
    labels: Labels | None
    rows: list[int]


def _rows(path: Path, pieces: Iterable[str] | None, reading: Reading, option: str) -> Iterator[Row]:
    """`pieces` is the file's text, if it has been opened. `option` is the setting that chooses its sheet."""
    is_listing = reading.members is not None
    if suffix(path) in WORKBOOKS:
        from localicl.formats.tables.workbook import read_sheet

        return split_rows(read_sheet(path, reading.sheet, option), is_listing, ",")
    if reading.sheet is not None:
        note(f"{setting(option, reading.sheet)} is not used, as this is no workbook")
    return split_rows(pieces or text_pieces(path, reading.encoding), is_listing)


def read_problem(
    path: Path, pieces: Iterable[str] | None, class_name: str | None, reading: Reading
) -> Problem:
    if class_name is None:
        advice = setting("family", "perceptron", "--class")
        raise InputError(f"a table does not say its class; give one, as in {advice}")
    is_split = reading.results is not None or reading.results_sheet is not None
    own = replace(reading, label=None, noise_column=None) if is_split else reading
    # The grid is let go before the functions are built, as both can be large.
    table = _read_table(read_grid(_rows(path, pieces, own, "sheet"), own), class_name, own, not is_split)
    if is_split:
        table = _with_results(table, reading.results or path, reading)
    return _problem(table, class_name)


def _read_table(grid: Grid, class_name: str, reading: Reading, has_label: bool) -> _Table:
    if reading.transpose and reading.members is not None and has_label:
        raise InputError(
            f"the pools of each sample need a file of labels, as in {setting('results', 'ct.csv')}"
        )
    roles = assign(grid, reading if has_label else _as_far_as_found(grid, reading, True), has_label)
    if roles.members:
        pools = read_pools(grid, roles)
        note_skipped(grid, roles.inputs)
        if reading.transpose:
            pools = replace(pools, names=pools.names or list(map(str, range(1, len(grid) + 1)))).transposed()
        bits = pools.everyone
        design = pools.design(bits, reading.signed)
        names, rows = pools.names, pools.of_row
    else:
        stale = [
            i for i in roles.inputs if words.plain(grid.names[i]) in words.LABELS - {"y"} and not has_label
        ]
        note_skipped(grid, stale)
        columns = drop_asides(grid, [i for i in roles.inputs if i not in stale], reading.one_hot)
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
        names, rows = _row_names(grid, roles), list(range(len(grid)))
    labels = read_labels(grid, roles, reading) if has_label else None
    if labels is not None and len(design) < len(rows):
        rows = _once_each(grid, labels, rows)
    return _Table(design, bits, names, labels, rows)


def _bit_name(grid: Grid, source: Source) -> str:
    name = grid.names[source.column] or f"column {source.column + 1}"
    return name if source.value is None else f"{name}={source.value}"


def _row_names(grid: Grid, roles: Roles) -> list[str]:
    return [] if roles.row_names is None else grid.column(roles.row_names)


def _once_each(grid: Grid, labels: Labels, pools: list[int]) -> list[int]:
    """Where a pool has a row for each member, its one result may be written beside each of them."""
    first: dict[int, int] = {}
    for row in np.flatnonzero(labels.values != UNSET).tolist():
        other = first.setdefault(pools[row], row)
        if labels.values[row] != labels.values[other]:
            raise InputError(f"{grid.row_title(other)} and {grid.row_title(row)} give one pool two results")
    return [pool if first.get(pool) == row else UNSET for row, pool in enumerate(pools)]


def _as_far_as_found(grid: Grid, reading: Reading, is_design: bool) -> Reading:
    """A second table need not have the columns that the options name. Their numbers are the design's."""

    def is_there(choice: str | int | None) -> bool:
        is_name = isinstance(choice, str) and not choice.isdigit()
        return choice is not None and (is_design or is_name) and find(grid, choice) is not None

    row_names = reading.row_names if is_there(reading.row_names) else None
    return replace(reading, skip=list(filter(is_there, skipped_by(reading))), row_names=row_names)


def _with_results(table: _Table, path: Path, reading: Reading) -> _Table:
    reading = replace(reading, sheet=reading.results_sheet, members=None, transpose=False)
    with located("the results" if reading.results is None else f"the results in {shown_name(path)}"):
        grid = results_grid(
            _rows(path, None, reading, "results_sheet"), reading, table.names, len(table.design)
        )
        roles = results_roles(grid, _as_far_as_found(grid, reading, is_design=False), table.names)
        rows = matched(grid, roles, table.names, len(table.design), table.bits)
        return replace(table, labels=read_labels(grid, roles, reading), rows=rows)


def _problem(table: _Table, class_name: str) -> Problem:
    labels = table.labels
    assert labels is not None
    rows = np.array(table.rows, np.int64)
    known = np.flatnonzero((labels.values != UNSET) & (rows != UNSET))
    examples = rows[known]
    queries = np.flatnonzero(np.bincount(examples, minlength=len(table.design)) == 0)
    if len(queries):
        message = counted(
            len(queries), "row has no label, so is a query", "rows have no label, so are queries"
        )
        advice = (
            "" if (labels.values == 0).any() else f"; {setting('blank_negative')} reads an empty label as 0"
        )
        note(f"{message} and not {'an example' if len(queries) == 1 else 'examples'}{advice}")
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


def read_queries(
    path: Path, pieces: Iterable[str] | None, problem: Problem, reading: Reading
) -> tuple[Functions, list[str]]:
    """The queries, and their names if they have any. Labels that they carry are not used."""
    own = replace(reading, label=None, noise_column=None)
    grid = read_grid(_rows(path, pieces, own, "queries_sheet"), own)
    own = _as_far_as_found(grid, own, is_design=not grid.has_header)
    bits = [problem.name(bit) for bit in range(1, problem.n + 1)]
    roles = assign(grid, own, has_label=False)
    if roles.members:
        pools = read_pools(grid, roles)
        pools = pools.transposed() if reading.transpose else pools
        design, names = pools.design(bits, reading.signed), pools.names
    else:
        sources = _query_sources(grid, roles, bits if problem.names else [], problem.n, reading)
        design = read_design(grid, sources, reading, problem.family)
        is_bit = any(source.column == roles.row_names for source in sources)
        names = [] if is_bit else _row_names(grid, roles)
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
    check_names(grid, [column for column, name in enumerate(grid.names) if name and name in heads])
    places = dict(zip(heads, columns))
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
    extra = [
        column
        for column in others
        if not grid.contents[column] & words.TEXT and grid.contents[column] & words.ENTRY
    ]
    if len(extra) > 1:  # One may be the label.
        raise InputError(f"the context has no {listed(list(map(grid.title, extra)))}")
    note_skipped(grid, [column for column in others if words.plain(grid.names[column]) not in words.LABELS])
    return columns


def _by_order(grid: Grid, roles: Roles, count: int, reading: Reading) -> list[int]:
    label = None if reading.label is None else find(grid, reading.label)
    columns = roles.inputs
    if len(columns) > count:
        labels = (
            [label]
            if label is not None
            else [i for i in columns if words.plain(grid.names[i]) in words.LABELS]
        )
        columns = drop_asides(grid, [column for column in columns if column not in labels], reading.one_hot)
    if len(columns) == count + 1 and label is None and not grid.has_header:
        note_skipped(grid, [columns.pop()])
    if len(columns) != count:
        raise InputError(f"there are {len(columns)} columns of inputs, but the problem has {count}")
    numbers = [re.search(r"[0-9]{1,9}$", grid.names[column]) for column in columns]
    if not all(numbers):
        return columns
    return [column for _, column in sorted(zip((int(match[0]) for match in numbers if match), columns))]
