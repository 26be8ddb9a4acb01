"""The options that say where a problem is and how to read it."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace

from localicl.cli.options import MODEL, SIZE, prior_of
from localicl.cli.parser import Option
from localicl.formats.load import load, load_queries, parse_queries
from localicl.model.functions import Functions
from localicl.model.problem import Problem

FILE = Option("file", "a JSON, CSV or DIMACS file, or - for standard input", metavar="FILE")
PROBLEM = (FILE, *MODEL, SIZE)

QUERY = Option("--query", "a query as literals, such as '3 -7 12'; may be repeated", action="append")
QUERIES = (Option("--queries", "take the queries from this file", metavar="FILE"), QUERY)


def problem_of(arguments: Namespace) -> Problem:
    """Queries given on the command line replace the file's own."""
    problem = load(arguments.file, arguments.family).assuming(arguments.noise, prior_of(arguments))
    given = []
    if path := getattr(arguments, "queries", None):
        given.append(load_queries(path, problem))
    if texts := getattr(arguments, "query", None):
        given.append(parse_queries(texts, problem))
    return replace(problem, queries=Functions.join(given)) if given else problem
