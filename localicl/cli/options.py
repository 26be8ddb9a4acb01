"""Options that several commands share, turned into the library's objects."""

from __future__ import annotations

import re
from argparse import Namespace

from localicl.cli.parser import Option
from localicl.errors import InputError, brief
from localicl.model.generate import Recipe
from localicl.model.prior import Prior

CLASS = Option(
    "--class",
    "perceptron, disjunction, parity, table, subset-parity or subset-majority",
    dest="family",
    metavar="CLASS",
)
NOISE = Option("--noise", "the chance that a label is flipped, such as 0.1 or 1/10")
PRIOR = Option("--prior", "P(w_i = 1): one value, or one a bit with commas between")
SIZE = Option("--size", "the prior allows only this many ones: 2, or a range such as 1-3")
MODEL = (CLASS, NOISE, PRIOR)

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
SOLVING = (BACKEND, CONFIG, TIMEOUT, MEMORY, SEED, JOBS, JSON, OUT)

LEARNER = Option("--learner", "bayes (the default), gibbs, lp, solve, l1 or maxsat", action="append")
FRACTIONS = Option("--fractions", "also give exact fractions", action="store_true")
SCHEDULER = Option("--scheduler", "send the work to this Dask scheduler", metavar="ADDRESS")
PLOT = Option("--plot", "draw a picture: .png, .svg or .pdf", metavar="FILE")

RECIPE = (
    *MODEL,
    Option("-n --n", "the number of bits", type=int, required=True),
    Option("-k --k", "the literals in each input", type=int, required=True),
    Option("-m --m", "the number of examples", type=int, required=True),
    Option("-q --queries", "the number of queries", type=int, default=0),
    Option("--band", "draw each input from a window of this many neighbouring bits", type=int),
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


def prior_of(arguments: Namespace) -> Prior | None:
    p, size = arguments.prior, getattr(arguments, "size", None)
    if size is not None:
        if not (match := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", size)):
            raise InputError(f"--size must be a number or a range such as 1-3, not {brief(size)}")
        size = int(match[1]), int(match[2] or match[1])
    return None if p is None and size is None else Prior(p.split(",") if p and "," in p else p, size=size)


def recipe_of(a: Namespace) -> Recipe:
    return Recipe(family_name(a), a.n, a.k, a.m, a.queries, a.noise or 0, a.prior, a.band, a.seed)
