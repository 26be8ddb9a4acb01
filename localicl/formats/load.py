"""Files to problems, whatever their format."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

from localicl.errors import InputError, brief
from localicl.formats.files import (
    Path,
    gathered,
    located,
    note,
    shown_name,
    suffix,
    write_text,
)
from localicl.formats.opening import FORMATS, opened
from localicl.formats.options import Choice, Reading
from localicl.model.families import FAMILIES, Family, TruthTable, family_named, functions_of
from localicl.model.functions import Functions, Table
from localicl.model.inputs import literals, read_functions
from localicl.model.problem import Problem
from localicl.runtime.limits import Limits, checkpoint, reserve

_LITERAL = re.compile(r"[+-]?[0-9]{1,9}")
#: What a character of a list of queries may cost while it is read.
_QUERY_BYTES = 60


def load(
    path: Path,
    family: str | None = None,
    *,
    queries: Path | None = None,
    queries_sheet: Choice | None = None,
    timeout: float | None = None,
    memory: int | str | None = None,
    **options: Any,
) -> Problem:
    """A problem from JSON, DIMACS, a table or a workbook. `-` is standard input.

    A table needs a class's name. The `options`, such as `label="result"`, are those of docs/files.md.
    The queries of the file `queries` replace the problem's own.
    """
    reading = Reading.of(options)
    with Limits(timeout, memory).applied():
        with located(shown_name(path)):
            problem = _read_problem(path, family, reading, has_queries=queries is not None)
        if queries is None and queries_sheet is None:
            return problem
        with located(shown_name(queries or path)):
            found, names = _read_queries(queries or path, problem, replace(reading, sheet=queries_sheet))
        return replace(problem, queries=found, query_names=names)


def _read_problem(path: Path, family: str | None, reading: Reading, has_queries: bool) -> Problem:
    kind, _, pieces = opened(path, reading.encoding)
    if kind == "csv":
        from localicl.formats.tables.problems import read_problem

        return read_problem(path, pieces, family, reading)
    unused = [name for name in reading.given() if name not in ("encoding", "default_weight")]
    if unused and not has_queries:
        note(f"it is no table, so these options are not used: {', '.join(unused)}")
    if kind == "json":
        from localicl.formats.jsonfile import parse_json

        problem = parse_json("".join(gathered(pieces)))
    else:
        from localicl.formats.dimacs.problems import parse_dimacs

        problem = parse_dimacs(pieces, reading.default_weight)
    if family is not None and type(family_named(family, 0)) is not type(problem.family):
        own = next(name for name, cls in FAMILIES.items() if cls is type(problem.family))
        raise InputError(f"its class is {own}, not {family}")
    return problem


def save(problem: Problem, path: Path) -> None:
    """Writes a problem as JSON."""
    from localicl.formats.jsonfile import to_json

    write_text(path, to_json(problem))


def _read_queries(path: Path, problem: Problem, reading: Reading) -> tuple[Functions, list[str]]:
    """From a JSON list of queries or problem, the clauses of a CNF, lines of literals, or a table."""
    kind, start, pieces = opened(path, reading.encoding)
    if kind == "dimacs":
        from localicl.formats.dimacs.problems import parse_dimacs

        return functions_of(problem.family, parse_dimacs(pieces).examples, "query"), []
    if kind == "json":
        from localicl.formats.jsonfile import parse_json_queries

        assert isinstance(problem.family, Family)
        return parse_json_queries("".join(gathered(pieces)), problem.family)
    if suffix(path) not in FORMATS and _lists_literals(start, reading):
        texts = gathered(pieces)
        reserve(_QUERY_BYTES * sum(map(len, texts)), "the list of queries")
        return parse_queries(chain.from_iterable(map(_query_lines, texts)), problem), []
    from localicl.formats.tables.queries import read_queries

    return read_queries(path, pieces, problem, reading)


def _query_lines(text: str) -> list[str]:
    checkpoint("reading")
    return [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]


def _lists_literals(text: str, reading: Reading) -> bool:
    """Whether it holds only integers, and does not have the 0 or the repeated 1 of a table's row."""
    lines = [line.partition(":")[0] for line in _query_lines(text)]
    if not all(re.fullmatch(r"[-+0-9,;\s]*", line) for line in lines) or reading.members is not None:
        return False
    rows = [[word.lstrip("+-") for word in _LITERAL.findall(line)] for line in lines]
    if not reading.header and all(word in ("0", "1") for row in rows for word in row):
        return False
    return not any("0" in row or row.count("1") > 1 for row in rows if set(row) <= {"0", "1"})


def parse_queries(texts: Iterable[str], problem: Problem) -> Functions:
    """From text such as `3 -7 12`. For the table class the table follows a colon: `3 -7: 0110`."""
    rows = []
    tables = []
    for text in texts:
        listed, _, table = text.partition(":")
        words = listed.replace(",", " ").replace(";", " ").split()
        if not all(map(_LITERAL.fullmatch, words)):
            raise InputError(f"the query {brief(text)} is not a list of literals such as '3 -7 12'")
        if bool(table.strip()) != isinstance(problem.family, TruthTable):
            raise InputError(
                f"the query {brief(text)}: the table class, and only it, takes a table, as in '3 -7: 0110'"
            )
        rows.append(list(map(int, words)))
        tables.append(table.strip())
    if any(tables):
        return read_functions(map(Table, rows, tables), problem.n, "query")
    return functions_of(problem.family, literals(rows).checked(problem.n, "query"), "query")
