"""A count of any problem, by any backend."""

from __future__ import annotations

import re
from argparse import Namespace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from localicl.cli.counts.answer import Answer, decimal_of, is_weighted
from localicl.cli.questions import heading_of
from localicl.engine.calls import OnlyRounded
from localicl.errors import InputError, brief
from localicl.formats.dimacs.directives import may_vanish
from localicl.learners.posterior import Posterior
from localicl.model.prior import Prior
from localicl.numbers import Rounded

if TYPE_CHECKING:
    from localicl.experiments.cubes import Cubes

DEFAULT_CUBE_BITS = 6


def solved(arguments: Namespace, posterior: Posterior) -> Answer:
    posterior = _assuming(posterior, arguments.assume or [])
    problem = posterior.problem
    value, heading = _counted(arguments, posterior)
    # The status line speaks of the formula, whatever its models weigh.
    may_be_weightless = not decimal_of(value) and may_vanish(
        problem.unit, problem.weights.pairs, problem.negative
    )
    return Answer(problem, value, heading, may_be_weightless and posterior.is_satisfiable())


def _assuming(posterior: Posterior, texts: list[str]) -> Posterior:
    problem = posterior.problem
    units = []
    for word in " ".join(texts).replace(",", " ").split():
        if not re.fullmatch(r"[+-]?[0-9]{1,9}", word) or not 1 <= abs(int(word)) <= problem.n:
            raise InputError(f"--assume takes literals of the bits 1..{problem.n}, not {brief(word)}")
        units.append([int(word)])
    return posterior.of(problem.assuming(prior=Prior(clauses=units))) if units else posterior


def _counted(arguments: Namespace, posterior: Posterior) -> tuple[Fraction | Rounded, dict[str, Any]]:
    """The count, with what it promises and what gave it."""
    is_decimal = is_weighted(posterior.problem) and not arguments.fractions

    def ask(counter: Posterior | Cubes) -> Fraction | Rounded:
        return counter.decimal_count() if is_decimal else counter.weighted_count()

    if arguments.cubes is not None or arguments.scheduler is not None:
        from localicl.experiments.cubes import Cubes
        from localicl.runtime.executors import dask_executor

        with dask_executor(arguments.scheduler) as executor:
            cubes = Cubes(
                posterior, DEFAULT_CUBE_BITS if arguments.cubes is None else arguments.cubes, executor
            )
            return ask(cubes), heading_of(posterior) | {"routes": cubes.routes}
    try:
        return ask(posterior), heading_of(posterior)
    except OnlyRounded as error:
        # Only a counter that was given the whole problem has rounded the count that we want.
        is_whole = posterior.problem.unit is None and error.counter == posterior.backend
        if arguments.fractions or not (is_whole and error.count):
            raise
        return error.count, heading_of(posterior) | {"routes": [posterior.backend.name]}
