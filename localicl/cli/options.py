"""Options that several commands share, turned into the library's objects."""

from __future__ import annotations

import re
from argparse import Namespace
from dataclasses import replace

from localicl.errors import InputError, brief
from localicl.formats.load import load, load_queries, parse_queries
from localicl.model.functions import Functions
from localicl.model.prior import Prior
from localicl.model.problem import Problem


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


def problem_of(arguments: Namespace) -> Problem:
    """Queries given on the command line replace the file's own."""
    problem = load(arguments.file, arguments.family).assuming(arguments.noise, prior_of(arguments))
    given = []
    if path := getattr(arguments, "queries", None):
        given.append(load_queries(path, problem))
    if texts := getattr(arguments, "query", None):
        given.append(parse_queries(texts, problem))
    return replace(problem, queries=Functions.join(given)) if given else problem
