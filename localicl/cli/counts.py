"""The command `count`, which prints the Model Counting Competition's lines."""

from __future__ import annotations

import re
from argparse import Namespace
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from localicl.cli.options import SCHEDULER, SOLVING
from localicl.cli.output import emit
from localicl.cli.parser import Option, command
from localicl.cli.questions import heading_of, posterior_of
from localicl.cli.reading import PROBLEM
from localicl.compile.cnf import count_type
from localicl.engine.calls import OnlyRounded, count_interval
from localicl.errors import InputError, LimitExceeded, brief
from localicl.learners.posterior import Posterior
from localicl.model.prior import Prior
from localicl.model.problem import Problem
from localicl.numbers import DECIMALS, FINE_ERROR, Rounded, rounded, to_decimal, to_text

if TYPE_CHECKING:
    from localicl.experiments.cubes import Cubes

DEFAULT_CUBE_BITS = 6
#: The significant digits of a decimal count and of a logarithm.
DIGITS = 15
#: The guarantee `exact` allows a float to be off by this share.
EXACT_FLOAT_ERROR = 1e-9


@command(
    "examples/features.cnf",
    *PROBLEM,
    Option("--assume", "count with these literals true, such as '3 -7'", action="append", metavar="LITERALS"),
    Option("--fractions", "give a weighted count as an exact fraction", action="store_true"),
    Option(
        "--cubes", "split the count on this many bits, and share out the pieces", type=int, metavar="BITS"
    ),
    SCHEDULER,
    *SOLVING,
)
def count(arguments: Namespace) -> None:
    try:
        posterior = _assuming(posterior_of(arguments), arguments.assume or [])
        value, heading = _counted(arguments, posterior)
        is_zero = not _decimal(value)
        # The status line speaks of the formula, whatever its models weigh.
        is_satisfiable = not is_zero or (_may_vanish(posterior.problem) and posterior.is_satisfiable())
    except LimitExceeded:
        unknown = {"status": "UNKNOWN", "guarantee": None, "routes": (), "count": None}
        emit(arguments, lambda: unknown, lambda: "s UNKNOWN")
        raise
    problem = posterior.problem
    facts = heading | {
        "status": "SATISFIABLE" if is_satisfiable else "UNSATISFIABLE",
        "type": count_type(problem.is_projected or problem.shown is not None, _is_weighted(problem)),
        **_count_facts(value, heading),
    }
    emit(arguments, lambda: facts, lambda: "\n".join(_lines(value, facts)))


def _is_weighted(problem: Problem) -> bool:
    """A whole multiplier leaves the count a number of models."""
    if problem.unit is None:
        return False
    is_whole = all(base.denominator == 1 and base >= 0 for base, _ in problem.unit.powers)
    return not (problem.is_multiplied and is_whole)


def _may_vanish(problem: Problem) -> bool:
    """Whether weights of 0, or ones that cancel, could make the count 0 although there are models."""
    if problem.unit is None:
        return False
    has_zero = not problem.unit.rounded() or any(0 in pair for pair in problem.weights.pairs)
    return has_zero or bool(problem.negative)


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
    is_weighted = _is_weighted(posterior.problem)

    def ask(counter: Posterior | Cubes) -> Fraction | Rounded:
        return (
            counter.decimal_count() if is_weighted and not arguments.fractions else counter.weighted_count()
        )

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


def _decimal(value: Fraction | Rounded) -> Decimal:
    return value.value if isinstance(value, Rounded) else rounded(value)


def _count_facts(value: Fraction | Rounded, heading: dict[str, Any]) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    error = 0.0
    if isinstance(value, Rounded):
        error = value.error + 5 * 10.0**-DIGITS
        facts |= {"count": _short(value.value), "relative_error": error}
    else:
        facts["count"] = to_text(value)
    if heading["guarantee"] == "pac" or error > EXACT_FLOAT_ERROR:
        low, high = count_interval(_decimal(value), heading.get("epsilon", 0), error)
        facts |= {"low": to_decimal(low), "high": to_decimal(high)}
    if heading["guarantee"] == "exact" and error > EXACT_FLOAT_ERROR:
        facts["guarantee"] = "bounds"
    return facts


def _short(number: Decimal) -> str:
    """Rounded, with no trailing zeros."""
    return re.sub(r"(?:(\.[0-9]*[1-9])|\.)0*(?=e|$)", r"\1", to_decimal(number, DIGITS)) if number else "0"


def _lines(value: Fraction | Rounded, facts: dict[str, Any]) -> list[str]:
    decimal = _decimal(value)
    error = facts.get("relative_error", 0)
    quality = "approx" if facts["guarantee"] == "pac" or error > FINE_ERROR else "exact"
    form = (
        "double prec-sci" if isinstance(value, Rounded) else "arb frac" if "w" in facts["type"] else "arb int"
    )
    logarithm = float(DECIMALS.log10(decimal.copy_abs()))
    lines = [
        f"s {facts['status']}",
        f"c s type {facts['type']}",
        f"c s {'neglog10' if decimal < 0 else 'log10'}-estimate {logarithm:.{DIGITS}g}",
        f"c s {quality} {form} {facts['count']}",
    ]
    if facts["guarantee"] == "pac":
        lines.append(f"c s pac guarantees epsilon: {facts['epsilon']} delta: {facts['delta']}")
    if error > FINE_ERROR:
        lines.append(f"c o rounding may have changed the count by a share of up to {error:.2g}")
    return lines
