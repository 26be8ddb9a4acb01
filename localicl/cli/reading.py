"""The options that say where a problem is and how to read it."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from typing import Any

from localicl.cli.options import MODEL, SIZE, prior_of
from localicl.cli.parser import Option
from localicl.formats.load import load, load_queries, parse_queries
from localicl.model.functions import Functions
from localicl.model.problem import Problem

FILE = Option("file", "a JSON, CSV or DIMACS file, or - for standard input", metavar="FILE")
READING = (Option("--encoding", "the text's encoding, if it is not UTF-8, such as cp1252", metavar="NAME"),)
PROBLEM = (FILE, *MODEL, SIZE, *READING)

QUERY = Option("--query", "a query as literals, such as '3 -7 12'; may be repeated", action="append")
QUERIES = (Option("--queries", "take the queries from this file", metavar="FILE"), QUERY)


def reading_of(arguments: Namespace) -> dict[str, Any]:
    """The reading options that were given, as keywords for `load`."""
    names = (option.flags[0][2:].replace("-", "_") for option in READING)
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def problem_of(arguments: Namespace) -> Problem:
    """Queries given on the command line replace the file's own."""
    problem = load(arguments.file, arguments.family, **reading_of(arguments))
    problem = problem.assuming(arguments.noise, prior_of(arguments))
    given = []
    if path := getattr(arguments, "queries", None):
        given.append(load_queries(path, problem))
    if texts := getattr(arguments, "query", None):
        given.append(parse_queries(texts, problem))
    return replace(problem, queries=Functions.join(given)) if given else problem
