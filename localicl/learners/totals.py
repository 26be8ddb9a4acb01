"""Counts and evidence: the questions whose answer is one sum."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import (
    likelihood,
    posterior_formula,
    prior_formula,
    profile_formula,
    version_space_formula,
)
from localicl.engine.config import resolve
from localicl.engine.session import UNIT_ROUNDOFF, Precision, Session
from localicl.engine.workload import Workload
from localicl.errors import BackendUnsuitable, InputError
from localicl.learners.conflicts import empty_prior
from localicl.learners.solver import Solver
from localicl.model.functions import THRESHOLD, XOR, Functions
from localicl.model.inputs import literals
from localicl.model.problem import Problem
from localicl.numbers import DECIMALS, Factored, Rounded, rounded

#: If cancellation would leave a signed count less accurate than this, it is computed exactly.
SIGNED_ERROR = 1e-12


class Totals:
    """The part of `Posterior` that sums. Its `guarantee` says what the last total promises."""

    problem: Problem
    _solver: Solver

    def _leeway(self) -> float:
        """The share of a sum that may be left out."""
        raise NotImplementedError

    def _refuse_negative_weights(self) -> None:
        if self.problem.negative:
            raise InputError(
                f"literal {self.problem.negative[0]} has a negative weight, "
                "so there is a count but no probability"
            )

    def _solver_of(self, problem: Problem) -> Solver:
        own = self._solver
        return own if problem is own.problem else Solver(problem, own.backend, own.seed, own.limits)

    def count(self, assumptions: Sequence[int] = ()) -> int:
        """The descriptions that meet the constraints, make no error, and make these literals true.

        Assumptions are put as a query, so they reuse whatever was compiled for earlier counts.
        """
        given = _assumed(assumptions, self.problem.n)
        if not len(given):
            return self._solver.total(version_space_formula)
        shown = self.problem.shown
        reads_hidden = shown is not None and not shown[abs(given) - 1].all()
        is_torn = len(np.unique(abs(given))) < len(given)
        if self._solver.backend.capabilities.guarantee != "exact" or reads_hidden or is_torn:
            constraints = Functions.join([self.problem.constraints, Functions.units(given)])
            solver = self._solver_of(replace(self.problem, constraints=constraints))
            total = solver.total(version_space_formula)
            self._solver.routes = solver.routes
            return total
        some_fails = Functions.build(THRESHOLD, np.array([0, len(given)]), -given)
        with self._solver.limits.applied():
            total = self._solver.total(version_space_formula)
            if not total:
                return 0
            holds, fails = self._solver.ask(
                version_space_formula,
                Workload(some_fails, exact=True),
                lambda session: session.odds(some_fails, Precision.EXACT)[0],
            )
        return int(total * holds // (holds + fails))

    def is_satisfiable(self) -> bool:
        """Whether some description meets the constraints and makes no error, whatever it weighs."""
        return not self._solver.ask(version_space_formula, Workload(), lambda session: session.is_zero())

    def _weighted(self) -> tuple[Solver, Factored, Functions]:
        """A weighted file's count is the factor times this solver's sum, negated where the XOR is 1."""
        problem = self.problem
        assert problem.unit
        is_weightless = any(pair == (0, 0) for pair, _ in problem.weights.counts)
        negative = set(problem.negative)
        alone = np.array([literal for literal in problem.negative if -literal not in negative], np.int64)
        signs = Factored(((-1, (len(negative) - len(alone)) // 2), (0, int(is_weightless))))
        clean = replace(problem, noise=Fraction(0), own_noise={}) if problem.is_noisy else problem
        return (
            self._solver_of(clean),
            problem.unit * signs,
            Functions.build(XOR, np.array([0, len(alone)]), alone),
        )

    def weighted_count(self) -> Fraction:
        """What a DIMACS file asks for, exactly: the sum of its models' weights, or else their number."""
        if self.problem.unit is None:
            return Fraction(self.count())
        solver, unit, sign = self._weighted()
        with solver.limits.applied():
            total = unit.exact()
            if total:
                total = (Factored(((total, 1), (solver.total(posterior_formula), 1)))).exact()
            if total and len(sign.literals):
                even, odd = _parities(solver, sign, Precision.EXACT)[0]
                total *= Fraction(even - odd, even + odd)
        self._solver.routes = solver.routes
        return total

    def decimal_count(self) -> Rounded:
        """The same as a decimal `value` with a bound on its relative `error`, which can be far quicker."""
        if self.problem.unit is None:
            return Rounded(rounded(self.count()))
        solver, unit, sign = self._weighted()
        with solver.limits.applied():
            total = Rounded(unit.rounded())
            if total.value:
                total *= _signed_total(solver, sign)
        self._solver.routes = solver.routes
        return total

    def _prior_total(self) -> Factored:
        prior = prior_formula(self.problem)
        if not len(prior.functions) and prior.shown is None:
            return prior.weights.total
        solver = self._solver
        if solver.backend.capabilities.guarantee != "exact":
            # Dividing by a second approximation would compound its error.
            solver = Solver(self.problem, resolve("auto"), solver.seed, solver.limits)
        if not (total := solver.total(prior_formula)):
            raise empty_prior()
        return Factored(((total, 1),))

    def _evidence_unit(self) -> Factored:
        """What turns the posterior's sum into a probability."""
        self._refuse_negative_weights()
        return likelihood(self.problem)[1] * self._prior_total().inverse()

    def evidence(self) -> Fraction:
        """The probability of the labels, given the inputs. A bounding backend gives its lower bound."""
        with self._solver.limits.applied():
            if self._solver.backend.capabilities.guarantee == "bounds":
                return Fraction(self.evidence_bounds()[0])
            return (self._evidence_unit() * Factored(((self._solver.total(posterior_formula), 1),))).exact()

    def log_evidence(self) -> float:
        """Its logarithm in bits, in floats, which stay cheap when the fraction would be huge."""
        with self._solver.limits.applied():
            unit = self._evidence_unit().log2()
            workload = Workload(tolerance=self._leeway())
            return unit + self._solver.ask(posterior_formula, workload, lambda session: session.log_total())

    def evidence_bounds(self) -> tuple[Decimal, Decimal]:
        """Certain bounds on the evidence, which differ by at most `tolerance` of it, or by rounding."""
        if self._solver.backend.capabilities.guarantee not in ("exact", "bounds"):
            raise BackendUnsuitable(f"{self._solver.backend.name} gives no certain bounds")
        with self._solver.limits.applied():
            unit = Rounded(self._evidence_unit().rounded(), UNIT_ROUNDOFF)

            def bounds(session: Session) -> tuple[Decimal, Decimal]:
                kept = unit * session.rounded_total()
                error = kept.error + 4 * UNIT_ROUNDOFF
                low = DECIMALS.multiply(kept.value, Decimal(1 - error))
                if session.missing >= 1:
                    return low, Decimal(1)
                high = DECIMALS.multiply(kept.value, Decimal((1 + error) / (1 - session.missing)))
                return low, min(high, Decimal(1))

            return self._solver.ask(
                posterior_formula, Workload(tolerance=self._leeway()), bounds, partly=True
            )

    def error_profile(self) -> list[int]:
        """Entry j is the number of descriptions that get exactly j examples wrong."""
        return self._solver.ask(profile_formula, Workload(exact=True), lambda session: session.profile())


def _assumed(assumptions: Sequence[int], n: int) -> Array:
    given = (
        np.unique(literals([assumptions], "list of assumptions").literals)
        if len(assumptions)
        else np.zeros(0, int)
    )
    for literal in given.tolist():
        if not 1 <= abs(literal) <= n:
            raise InputError(f"the assumption {literal} names no bit in 1..{n}")
    return given


def _parities(solver: Solver, sign: Functions, precision: Precision) -> tuple[Array, float]:
    """The weights of an even and an odd number of negative literals, and their rounding as floats."""
    if solver.backend.capabilities.guarantee != "exact":
        raise BackendUnsuitable(
            f"{solver.backend.name} is not exact, and negative weights would void its guarantee"
        )
    workload = Workload(sign, exact=precision is Precision.EXACT)
    return solver.ask(
        posterior_formula, workload, lambda session: (session.odds(sign, precision)[0], session.rounding)
    )


def _signed_total(solver: Solver, sign: Functions) -> Rounded:
    """The posterior's sum, with each term negated where the XOR is 1."""
    negative = sign.literals.tolist()

    def total(session: Session) -> tuple[Rounded, bool]:
        signed = session.signed_total(negative) if negative else None
        return signed or session.rounded_total(), signed is not None

    value, is_signed = solver.ask(posterior_formula, Workload(), total)
    return value * _balance(solver, sign) if negative and value.value and not is_signed else value


def _balance(solver: Solver, sign: Functions) -> Rounded:
    """The signed sum as a share of the sum of magnitudes."""
    (even, odd), rounding = _parities(solver, sign, Precision.FLOAT)
    error = 2 * rounding / abs(even - odd) if even != odd else math.inf
    if error <= SIGNED_ERROR:
        return Rounded(Decimal(even - odd), error)
    even, odd = _parities(solver, sign, Precision.EXACT)[0]
    return Rounded(rounded(Fraction(even - odd, even + odd)))
