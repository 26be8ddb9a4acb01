"""Files to problems, whatever their format."""

from __future__ import annotations

import re

from localicl.errors import InputError, brief
from localicl.formats.files import Path, located, read_text, shown_name, suffix, write_text
from localicl.model.families import FAMILIES, Family, TruthTable, family_named, functions_of
from localicl.model.functions import Functions, Table
from localicl.model.inputs import literals, read_functions
from localicl.model.problem import Problem

FORMATS = {".json": "json", ".csv": "csv", ".tsv": "csv", ".cnf": "dimacs", ".dimacs": "dimacs"}


def _read(path: Path, encoding: str = "utf-8-sig") -> tuple[str, str]:
    """The format, by the file's name or else by its text, and the text."""
    kind = FORMATS.get(suffix(path))
    # Old DIMACS files have comments in all sorts of encodings, and only comments may have such bytes.
    text = read_text(path, "replace" if kind == "dimacs" else "strict", encoding)
    if not text.strip():
        raise InputError("the file is empty")
    if kind is None and text.lstrip()[0] in "{[":
        return "json", text
    return kind or ("dimacs" if re.search(r"(?im)^[ \t]*p\s+w?cnf\b", text) else "csv"), text


def load(path: Path, family: str | None = None, *, encoding: str = "utf-8-sig") -> Problem:
    """A problem from a JSON, CSV or DIMACS file, or `-` for standard input. CSV needs a class's name."""
    with located(shown_name(path)):
        kind, text = _read(path, encoding)
        if kind == "csv":
            from localicl.formats.csvfile import parse_csv

            return parse_csv(text, family)
        if kind == "json":
            from localicl.formats.jsonfile import parse_json as parse
        else:
            from localicl.formats.dimacs import parse_dimacs as parse
        problem = parse(text)
        if family is not None and type(family_named(family, 0)) is not type(problem.family):
            own = next(name for name, cls in FAMILIES.items() if cls is type(problem.family))
            raise InputError(f"its class is {own}, not {family}")
        return problem


def save(problem: Problem, path: Path) -> None:
    """Writes a problem as JSON."""
    from localicl.formats.jsonfile import to_json

    write_text(path, to_json(problem))


def load_queries(path: Path, problem: Problem) -> Functions:
    """From a JSON list of queries or problem, a table, the clauses of a CNF, or lines of literals."""
    from localicl.formats.csvfile import parse_csv_queries
    from localicl.formats.dimacs import parse_dimacs
    from localicl.formats.jsonfile import KEYS, load_json, read_items

    with located(shown_name(path)):
        kind, text = _read(path)
        if kind == "dimacs":
            return functions_of(problem.family, parse_dimacs(text).examples, "query")
        if kind == "json":
            data = load_json(text)
            assert isinstance(problem.family, Family)
            is_problem = isinstance(data, dict) and "queries" in data and data.keys() <= set(KEYS)
            return read_items(problem.family, data["queries"] if is_problem else data, "query")
        if suffix(path) not in FORMATS and re.fullmatch(r"[-+0-9 \n]*", text):
            return parse_queries([line for line in text.split("\n") if line.strip()], problem)
        return functions_of(problem.family, parse_csv_queries(text, problem), "query")


def parse_queries(texts: list[str], problem: Problem) -> Functions:
    """From text such as `3 -7 12`. For the table class the table follows a colon: `3 -7: 0110`."""
    rows, tables = [], []
    for text in texts:
        words, _, table = text.partition(":")
        if not all(re.fullmatch(r"[+-]?[0-9]{1,9}", word) for word in words.replace(",", " ").split()):
            raise InputError(f"the query {brief(text)} is not a list of literals such as '3 -7 12'")
        if bool(table.strip()) != isinstance(problem.family, TruthTable):
            raise InputError(
                f"the query {brief(text)}: the table class, and only it, takes a table, as in '3 -7: 0110'"
            )
        rows.append(list(map(int, words.replace(",", " ").split())))
        tables.append(table.strip())
    if any(tables):
        return read_functions(map(Table, rows, tables), problem.n, "query")
    return functions_of(problem.family, literals(rows).checked(problem.n, "query"), "query")
