"""The contract that every backend keeps. What is checked follows from its declared capabilities."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction

import numpy as np

from localicl.engine.config import BackendLike, resolve
from localicl.engine.protocol import Backend, LpSolver
from localicl.errors import BackendUnsuitable, Inconsistent, LimitExceeded
from localicl.formats.dimacs import parse_dimacs
from localicl.learners.improper import FourierL1, HalfspaceLP
from localicl.learners.posterior import Posterior, Probabilities
from localicl.model.families import BinarizedPerceptron
from localicl.model.generate import generate
from localicl.model.problem import Problem
from localicl.numbers import log2
from localicl.testing.oracle import Oracle
from localicl.testing.problems import random_problem

KNOWN_COUNTS: dict[str, int | Fraction] = {
    "p cnf 0 0": 1,
    "p cnf 0 1\n0": 0,
    "p cnf 4 1\n1 4 0": 12,
    "p cnf 2 2\n1 0 1 2 0": 2,
    "p cnf 1 2\n1 0 -1 0": 0,
    "p cnf 4 2\n3 3 2 0 -4 -4 -1 -3 0": 10,
    "p cnf 3 2\n2 -2 0\nx1 2 3 0": 4,
    "p cnf 3 1\nc p weight 1 1e-200 0\nc p weight -1 1 0\n1 0": Fraction(4, 10**200),
    "p cnf 4 2\nc p show 1 2 0\n1 3 0\n-1 2 0": 3,
    "p cnf 2 1\nc p show 0\n1 2 0": 1,
    "p cnf 70 1\n1 2 0": 3 << 68,
    "p cnf 15000 1\n1 2 0": 3 << 14998,
}


@contextmanager
def _may_refuse(backend: Backend, is_needed: bool = True) -> Iterator[None]:
    """Only a backend that does not claim the ability may call a problem unsuitable."""
    try:
        yield
    except BackendUnsuitable:
        if backend.capabilities.general and is_needed:
            raise


def _expect(holds: object, what: str, got: object = None, wanted: object = None) -> None:
    if not holds:
        raise AssertionError(f"{what} is wrong" + f": {got}, not {wanted}" * (got is not None))


def _check_total(backend: Backend, what: str, got: Fraction | int, wanted: Fraction | int) -> None:
    slack = Fraction(1 + getattr(backend, "epsilon", 0))
    _expect(wanted / slack <= got <= wanted * slack, what, log2(got), f"{log2(wanted)} (as logarithms)")


def _check_chances(answer: Probabilities, wanted: list[Fraction]) -> None:
    p = np.array(wanted, float)
    if answer.guarantee == "exact":
        both = np.append(answer.p, answer.complement), np.append(p, [float(1 - x) for x in wanted])
        _expect(np.allclose(*both, rtol=1e-9, atol=1e-100), "p", answer.p, p)
    else:
        room = 1e-12 if answer.standard_error is None else 3 * answer.standard_error + 0.005
        _expect(((answer.low - room <= p) & (p <= answer.high + room)).all(), "an interval", answer.p, p)


def check_problem(backend: Backend, problem: Problem, oracle: Oracle | None = None) -> None:
    """Every question that the backend claims to answer, against brute force."""
    can, oracle, posterior = backend.capabilities, oracle or Oracle(problem), Posterior(problem, backend)
    if can.totals:
        with _may_refuse(backend):
            _check_total(backend, "the count", posterior.count(), oracle.profile[0])
            if oracle.evidence is not None:
                _check_total(backend, "the evidence", posterior.evidence(), oracle.evidence)
            if oracle.evidence and can.guarantee == "exact":
                _expect(
                    math.isclose(posterior.log_evidence(), log2(oracle.evidence), abs_tol=1e-9),
                    "log_evidence",
                )
            for got, wanted in zip(posterior.error_profile(), oracle.profile, strict=True):
                _check_total(backend, "the profile", got, wanted)
    with _may_refuse(backend):
        try:
            answer = posterior.predict()
        except Inconsistent:
            _expect(not oracle.total, "calling the context inconsistent")
            return
        _expect(oracle.total, "answering without a posterior")
        predictives, marginals = oracle.predictives, oracle.marginals
        _check_chances(answer, predictives)
        _check_chances(posterior.marginals(), marginals)
        if can.guarantee == "exact":
            _expect(
                answer.labels.tolist() == [2 * p >= 1 for p in predictives],
                "a label",
                answer.labels,
                predictives,
            )
            _expect(posterior.fractions() == predictives, "a fraction")
            _expect(posterior.marginals(fractions=True).fractions == marginals, "an exact marginal")
        if can.samples:
            _expect(all(tuple(w) in oracle.weights for w in posterior.sample(2).tolist()), "a draw")


def known_counts(backend: Backend) -> None:
    """The inputs on which solvers are known to go wrong, and counts past every machine number."""
    for text, wanted in KNOWN_COUNTS.items() if backend.capabilities.totals else ():
        problem = parse_dimacs(text)
        is_feasible = backend.capabilities.guarantee == "exact" or problem.n < 100
        if is_feasible and (problem.unit is None or backend.capabilities.weights):
            with _may_refuse(backend, problem.shown is None):
                _check_total(
                    backend, f"the count of {text!r}", Posterior(problem, backend).weighted_count(), wanted
                )


def small_problems(backend: Backend) -> None:
    for seed in range(0 if isinstance(backend, LpSolver) else 16):
        check_problem(backend, random_problem(seed, bits=5, examples=3, extreme=False))


def draws_follow_the_posterior(backend: Backend) -> None:
    for problem in (generate("parity", 5, 2, 2), generate("perceptron", 4, 3, 2, noise=0.2, prior=0.4)):
        if backend.capabilities.samples:
            with _may_refuse(backend):
                oracle, draws = Oracle(problem), Posterior(problem, backend).sample(4000)
                expected = np.array(
                    [float(4000 * weight / oracle.total) for weight in oracle.weights.values()]
                )
                seen = np.array([(draws == w).all(axis=1).sum() for w in oracle.weights])
                # With at most 15 degrees of freedom, chance exceeds this once in a million runs.
                _expect(
                    seen.sum() == 4000 and ((seen - expected) ** 2 / expected).sum() < 57, "the draws' law"
                )


def stops_at_the_time_limit(backend: Backend) -> None:
    """A hard problem ends in an error, never in a number, and the next call works."""
    if backend.capabilities.totals:
        with _may_refuse(backend), suppress(LimitExceeded):
            Posterior(generate("perceptron", 400, 9, 300), backend, timeout=0.3).count()
            _expect(False, "a count of a problem that nobody can count")
        check_problem(backend, generate("parity", 3, 2, 1, queries=1))


def linear_programs(backend: Backend) -> None:
    if isinstance(backend, LpSolver):
        clean = generate("perceptron", 8, 4, 40)
        fitted = HalfspaceLP(clean.family, backend).fit_problem(clean)
        _expect(
            fitted.feasible_ and (fitted.predict(clean.examples) == clean.labels).all(), "a feasible point"
        )
        torn = Problem.of(BinarizedPerceptron(1), [[1]] * 3, [1, 1, 0])
        _expect(
            not HalfspaceLP(torn.family, backend).fit_problem(torn, warn=False).feasible_, "infeasibility"
        )
        _expect(
            math.isclose(FourierL1(torn.family, backend).fit_problem(torn).objective_, 1, abs_tol=1e-5),
            "an optimum",
        )


CHECKS: list[Callable[[Backend], None]] = [
    known_counts,
    small_problems,
    draws_follow_the_posterior,
    stops_at_the_time_limit,
    linear_programs,
]


def check_backend(backend: BackendLike) -> None:
    """Raises AssertionError at the first breach of the contract."""
    for check in CHECKS:
        check(resolve(backend))
