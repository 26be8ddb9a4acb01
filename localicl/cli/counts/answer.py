"""A count, as JSON and as the Model Counting Competition's lines."""

from __future__ import annotations

import re
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from localicl.compile.cnf import count_type
from localicl.engine.calls import count_interval
from localicl.numbers import DECIMALS, FINE_ERROR, Rounded, rounded, to_decimal, to_text

if TYPE_CHECKING:
    from localicl.formats.dimacs.directives import Task
    from localicl.model.problem import Problem

#: The significant digits of a decimal count and of a logarithm.
DIGITS = 15
#: The guarantee `exact` allows a float to be off by this share.
EXACT_FLOAT_ERROR = 1e-9


class Answer(NamedTuple):
    task: Problem | Task
    value: Fraction | Rounded
    #: What it promises, and what gave it.
    heading: dict[str, Any]
    #: Whether there are models, but their weights sum to 0.
    is_weightless: bool = False

    def facts(self) -> dict[str, Any]:
        task = self.task
        return self.heading | {
            "status": "SATISFIABLE" if decimal_of(self.value) or self.is_weightless else "UNSATISFIABLE",
            "type": count_type(task.is_projected or task.shown is not None, is_weighted(task)),
            **_count_facts(self.value, self.heading),
        }

    def text(self) -> str:
        return "\n".join(_lines(self.value, self.facts()))


def is_weighted(task: Problem | Task) -> bool:
    """A whole multiplier leaves the count a number of models."""
    if task.unit is None:
        return False
    is_whole = all(base.denominator == 1 and base >= 0 for base, _ in task.unit.powers)
    return not (task.is_multiplied and is_whole)


def decimal_of(value: Fraction | Rounded) -> Decimal:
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
        low, high = count_interval(decimal_of(value), heading.get("epsilon", 0), error)
        facts |= {"low": to_decimal(low), "high": to_decimal(high)}
    if heading["guarantee"] == "exact" and error > EXACT_FLOAT_ERROR:
        facts["guarantee"] = "bounds"
    return facts


def _short(number: Decimal) -> str:
    """Rounded, with no trailing zeros."""
    return re.sub(r"(?:(\.[0-9]*[1-9])|\.)0*(?=e|$)", r"\1", to_decimal(number, DIGITS)) if number else "0"


def _lines(value: Fraction | Rounded, facts: dict[str, Any]) -> list[str]:
    decimal = decimal_of(value)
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
