"""Options that several commands share. This module imports no NumPy, as a count may need none."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from localicl.cli.parser import Option
from localicl.engine.backend import DEFAULT_TOLERANCE
from localicl.errors import InputError

if TYPE_CHECKING:
    from localicl.model.generate import Recipe

CLASS = Option(
    "--class",
    "perceptron, disjunction, parity, table, subset-parity or subset-majority",
    dest="family",
    metavar="CLASS",
)
NOISE = Option("--noise", "the chance that a label is flipped, such as 0.1 or 1/10, or `fit`")
FALSE_POSITIVE = Option("--false-positive", "the chance that a true 0 is labelled 1", metavar="RATE")
FALSE_NEGATIVE = Option("--false-negative", "the chance that a true 1 is labelled 0", metavar="RATE")
PRIOR = Option("--prior", "P(w_i = 1): one value, or one a bit with commas between")
SIZE = Option("--size", "the prior allows only this many ones: 2, or a range such as 1-3")
MODEL = (CLASS, NOISE, FALSE_POSITIVE, FALSE_NEGATIVE, PRIOR)

BACKEND = Option(
    "--backend", "auto by default; see `localicl backends`", action="append", metavar="NAME[:key=value,...]"
)
CONFIG = Option("--config", "a TOML file that names or defines backends", metavar="FILE")
TIMEOUT = Option("--timeout", "give up after this long", type=float, metavar="SECONDS")
MEMORY = Option("--memory", "give up past this much memory, such as 4G", metavar="SIZE")
SEED = Option("--seed", "for anything random (default 0)", type=int, default=0)
JOBS = Option("--jobs", "the number of cores to use (default: all)", type=int)
JSON = Option("--json", "print JSON, for programs", action="store_true")
OUT = Option("--out", "write to this file instead of standard output", default="-", metavar="FILE")
VERBOSE = Option("-v --verbose", "show the choice of routes as it is made", action="store_true")
SOLVING = (BACKEND, CONFIG, TIMEOUT, MEMORY, SEED, JOBS, JSON, OUT, VERBOSE)
TOLERANCE = Option(
    "--tolerance",
    "the widest that certain bounds may be (default 1e-9); 0 insists on an exact answer",
    type=float,
    default=DEFAULT_TOLERANCE,
)

LEARNER = Option("--learner", "bayes (the default), gibbs, lp, solve, l1 or maxsat", action="append")
FRACTIONS = Option("--fractions", "also give exact fractions", action="store_true")
SCHEDULER = Option("--scheduler", "send the work to this Dask scheduler", metavar="ADDRESS")
PLOT = Option("--plot", "draw a picture: .png, .svg or .pdf", metavar="FILE")

RECIPE = (
    CLASS,
    NOISE,
    PRIOR,
    Option("-n --n", "the number of bits", type=int, required=True),
    Option("-k --k", "the literals in each input", type=int, required=True),
    Option("-m --m", "the number of examples", type=int, required=True),
    Option("-q --queries", "the number of queries", type=int, default=0),
    Option("--band", "draw each input from a window of this many neighbouring bits", type=int),
)


def switch(flag: str, help: str) -> Option:
    """It is None unless it is given."""
    return Option(flag, help, action="store_true", default=None)


FILE = Option("file", "JSON, DIMACS, a table or a workbook, or - for standard input", metavar="FILE")
#: Each is a keyword of `load`, and is None unless it is given.
READING = (
    Option("--label", "the column of labels, by name or number", metavar="COLUMN"),
    Option("--positive", "the word that is the label 1, where there are two", metavar="WORD"),
    Option("--cutoff", "the labels are cycle thresholds, positive up to this one", metavar="CT"),
    switch("--blank-negative", "an empty label is 0, and does not make a query"),
    Option("--results", "the labels are in this second table", metavar="FILE"),
    Option("--results-sheet", "the labels are on this sheet", metavar="SHEET"),
    Option("--members", "the column where each row's list of members starts", metavar="COLUMN"),
    switch("--transpose", "the table has a row for each bit, and not for each example"),
    Option("--row-names", "the column that names the rows", metavar="COLUMN"),
    Option("--noise-column", "the column with each row's own noise rate", metavar="COLUMN"),
    Option("--skip", "leave this column out; may be repeated", action="append", metavar="COLUMN"),
    switch("--signed", "read 0 in an input as -1, and not as absent"),
    Option("--missing", "what ? and NA in an input mean", choices=["absent"]),
    switch("--one-hot", "make a bit of each value in a column of categories"),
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


def single(arguments: Namespace, option: str) -> str | None:
    values: list[str] = getattr(arguments, option) or []
    if len(values) > 1:
        raise InputError(f"{arguments.command} takes one --{option}, not {len(values)}")
    return values[0] if values else None


def family_name(arguments: Namespace) -> str:
    if arguments.family is None:
        raise InputError(f"{arguments.command} needs a class, as in --class perceptron")
    return str(arguments.family).lower()


def recipe_of(arguments: Namespace) -> Recipe:
    from localicl.model.generate import Recipe

    sizes = {name: getattr(arguments, name) for name in ("n", "k", "m", "queries", "prior", "band", "seed")}
    return Recipe(family_name(arguments), noise=arguments.noise or 0, **sizes)
