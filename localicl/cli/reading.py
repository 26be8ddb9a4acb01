"""The problem that the options describe."""

from __future__ import annotations

import re
from argparse import Namespace
from dataclasses import fields, replace
from fractions import Fraction
from typing import Any

from localicl.errors import InputError, brief
from localicl.formats.load import load, parse_queries
from localicl.formats.options import Reading
from localicl.model.functions import Functions
from localicl.model.noise import Noise, Rate, asks_for_fit, flip_rates, read_rate
from localicl.model.prior import Prior
from localicl.model.problem import Problem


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
