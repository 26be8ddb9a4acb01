"""Options that several commands share, turned into the library's objects."""

from __future__ import annotations

import re
from argparse import Namespace
from fractions import Fraction
from typing import TYPE_CHECKING

from localicl.cli.parser import Option
from localicl.errors import InputError, brief
from localicl.learners.posterior import DEFAULT_TOLERANCE
from localicl.model.noise import Noise, Rate, asks_for_fit, flip_rates, read_rate
from localicl.model.prior import Prior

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


def single(arguments: Namespace, option: str) -> str | None:
    values: list[str] = getattr(arguments, option) or []
    if len(values) > 1:
        raise InputError(f"{arguments.command} takes one --{option}, not {len(values)}")
    return values[0] if values else None


def family_name(arguments: Namespace) -> str:
    if arguments.family is None:
        raise InputError(f"{arguments.command} needs a class, as in --class perceptron")
    return str(arguments.family).lower()


def noise_of(arguments: Namespace, otherwise: Rate = Fraction(0)) -> str | Noise | None:
    """A rate that is not given on its own is that of --noise, or else the file's."""
    given = arguments.false_positive, arguments.false_negative
    if given == (None, None):
        noise: str | None = arguments.noise
        return noise
    if asks_for_fit(arguments.noise):
        raise InputError("--noise fit finds one rate, so it takes no --false-positive or --false-negative")
    common = otherwise if arguments.noise is None else read_rate(arguments.noise)
    return Noise(*(rate if own is None else own for own, rate in zip(given, flip_rates(common))))


def prior_of(arguments: Namespace) -> Prior | None:
    p = arguments.prior
    size = getattr(arguments, "size", None)
    if size is not None:
        if not (match := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", size)):
            raise InputError(f"--size must be a number or a range such as 1-3, not {brief(size)}")
        size = int(match[1]), int(match[2] or match[1])
    if p is None and size is None:
        return None
    return Prior(p.split(",") if p and "," in p else p, size=size)


def recipe_of(arguments: Namespace) -> Recipe:
    from localicl.model.generate import Recipe

    sizes = {name: getattr(arguments, name) for name in ("n", "k", "m", "queries", "prior", "band", "seed")}
    return Recipe(family_name(arguments), noise=arguments.noise or 0, **sizes)
