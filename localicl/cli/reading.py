"""The options that say where a problem is and how to read it."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

from localicl.cli.options import MODEL, SIZE, noise_of, prior_of
from localicl.cli.parser import Option
from localicl.formats.load import load, parse_queries
from localicl.formats.options import Reading
from localicl.model.functions import Functions
from localicl.model.problem import Problem


def _switch(flag: str, help: str) -> Option:
    return Option(flag, help, action="store_true", default=None)


FILE = Option("file", "JSON, DIMACS, a table or a workbook, or - for standard input", metavar="FILE")
#: Each is a keyword of `load`, and is None unless it is given.
READING = (
    Option("--label", "the column of labels, by name or number", metavar="COLUMN"),
    Option("--positive", "the word that is the label 1, where there are two", metavar="WORD"),
    Option("--cutoff", "the labels are cycle thresholds, positive up to this one", metavar="CT"),
    _switch("--blank-negative", "an empty label is 0, and does not make a query"),
    Option("--results", "the labels are in this second table", metavar="FILE"),
    Option("--results-sheet", "the labels are on this sheet", metavar="SHEET"),
    Option("--members", "the column where each row's list of members starts", metavar="COLUMN"),
    _switch("--transpose", "the table has a row for each bit, and not for each example"),
    Option("--row-names", "the column that names the rows", metavar="COLUMN"),
    Option("--noise-column", "the column with each row's own noise rate", metavar="COLUMN"),
    Option("--skip", "leave this column out; may be repeated", action="append", metavar="COLUMN"),
    _switch("--signed", "read 0 in an input as -1, and not as absent"),
    Option("--missing", "what ? and NA in an input mean", choices=["absent"]),
    _switch("--one-hot", "make a bit of each value in a column of categories"),
    Option("--no-header", "the table has no header", action="store_false", default=None, dest="header"),
    Option("--sheet", "the workbook's sheet, by name or number"),
    Option("--encoding", "the text's encoding, if it is not UTF-8, such as cp1252", metavar="NAME"),
    Option("--default-weight", "the weight of each literal of a variable that has none", metavar="WEIGHT"),
)
PROBLEM = (FILE, *MODEL, SIZE, *READING)

QUERY = Option("--query", "a query as literals, such as '3 -7 12'; may be repeated", action="append")
QUERIES = (
    Option("--queries", "take the queries from this file", metavar="FILE"),
    Option("--queries-sheet", "take the queries from this sheet", metavar="SHEET"),
    QUERY,
)


def reading_of(arguments: Namespace) -> dict[str, Any]:
    """The reading options that were given, as keywords for `load`."""
    names = (field.name for field in fields(Reading))
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def problem_of(arguments: Namespace) -> Problem:
    """Queries given on the command line replace the file's own."""
    sources = {
        name: value for name in ("queries", "queries_sheet") if (value := getattr(arguments, name, None))
    }
    problem = load(arguments.file, arguments.family, **sources, **reading_of(arguments))
    problem = problem.assuming(noise_of(arguments, problem.noise), prior_of(arguments))
    texts = getattr(arguments, "query", None)
    if not texts:
        return problem
    typed = parse_queries(texts, problem)
    if not sources:
        return replace(problem, queries=typed, query_names=())
    names = [*problem.query_names, *texts] if problem.query_names else []
    return replace(problem, queries=Functions.join([problem.queries, typed]), query_names=names)
