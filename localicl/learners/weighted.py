"""The count of a weighted CNF, whose weights may be negative."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import TypeVar

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import posterior_formula
from localicl.engine.session import Precision, Session
from localicl.engine.workload import Workload
from localicl.errors import BackendUnsuitable
from localicl.learners.margins import margins
from localicl.learners.solver import Solver
from localicl.model.functions import XOR, Functions
from localicl.numbers import DECIMALS, FINE_ERROR, Factored, Rounded

T = TypeVar("T")
#: The digits to which terms that mostly cancel are summed.
BALANCE_DIGITS = 20


class WeightedCount:
    """It is `unit` times the solver's sum, with each term negated where the XOR `sign` is 1."""

    def __init__(self, solver: Solver) -> None:
        problem = solver.problem
        assert problem.unit
        negative = set(problem.negative)
        alone = np.array([literal for literal in problem.negative if -literal not in negative], np.int64)
        negative_pairs = (len(negative) - len(alone)) // 2
        is_weightless = any(pair == (0, 0) for pair, _ in problem.weights.counts)
        self.solver = solver
        self.unit = problem.unit * Factored(((-1, negative_pairs), (0, int(is_weightless))))
        self.sign = Functions.build(XOR, np.array([0, len(alone)]), alone)

    def exact(self) -> Fraction:
        total = self.unit.exact()
        if total:
            total = Factored(((total, 1), (self.solver.total(posterior_formula), 1))).exact()
        if total and len(self.sign.literals):
            total *= self._exact_balance()
        return total

    def rounded(self) -> Rounded:
        unit = Rounded(self.unit.rounded())
        return unit * self._signed_total() if unit.value else unit

    def _signed_total(self) -> Rounded:
        negative = self.sign.literals.tolist()

        def total(session: Session) -> tuple[Rounded, bool]:
            signed = session.signed_total(negative) if negative else None
            return signed or session.rounded_total(), signed is not None

        value, is_signed = self.solver.ask(posterior_formula, Workload(), total)
        return value * self._balance() if negative and value.value and not is_signed else value

    def _balance(self) -> Rounded:
        """The signed sum as a share of the sum of magnitudes. It takes more digits if much cancels."""

        def in_floats(session: Session) -> tuple[Array, float]:
            return session.odds(self.sign, Precision.FLOAT)[0], session.rounding

        (even, odd), rounding = self._ask(in_floats, exact=False)
        error = 2 * rounding / abs(even - odd) if even != odd else math.inf
        if error <= FINE_ERROR:
            return Rounded(Decimal(even - odd), error)
        (margin,) = self._ask(lambda session: margins(session, self.sign, digits=BALANCE_DIGITS), exact=True)
        return Rounded(DECIMALS.multiply(-2, margin), 10.0**-BALANCE_DIGITS)

    def _exact_balance(self) -> Fraction:
        even, odd = self._ask(lambda session: session.odds(self.sign, Precision.EXACT)[0], exact=True)
        return Fraction(even - odd, even + odd)

    def _ask(self, question: Callable[[Session], T], exact: bool) -> T:
        """A question about the parity of the negative literals."""
        backend = self.solver.backend
        if backend.capabilities.guarantee != "exact":
            raise BackendUnsuitable(
                f"{backend.name} is not exact, and negative weights would void its guarantee"
            )
        return self.solver.ask(posterior_formula, Workload(self.sign, exact), question)
