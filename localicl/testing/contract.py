"""The contract that every backend keeps. What is checked follows from its declared capabilities."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction

import numpy as np

from localicl.engine.backend import CERTAIN
from localicl.engine.config import BackendLike, resolve
from localicl.engine.protocol import Backend, LpSolver
from localicl.errors import LimitExceeded
from localicl.formats.dimacs.problems import parse_dimacs
from localicl.learners.improper import FourierL1, HalfspaceLP
from localicl.learners.posterior import Posterior
from localicl.model.families import BinarizedPerceptron
from localicl.model.generate import generate
from localicl.model.noise import Noise
from localicl.model.problem import Problem
from localicl.testing.oracle import Oracle
from localicl.testing.problems import random_problem
from localicl.testing.questions import Report, check_best, check_problem, check_total, expect

__all__ = ["CHECKS", "Report", "check_backend", "check_problem"]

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
#: A hashing counter is not asked to count over more bits than this.
HASHED_BITS = 100
RANDOM_PROBLEMS = 10
#: Each family has two planted problems with no noise, and one with this.
PLANTED_NOISE = {
    "parity": "1/5",
    "perceptron": "1/10",
    "disjunction": Noise(false_positive="1/10", false_negative="1/4"),
    "table": ["1/5", 0, "1/3"],
}
#: Of the planted problems, a backend must answer this share: as many as one family has with no noise.
LEAST_SHARE = Fraction(1, 6)
DRAWS = 4000
#: With at most 15 degrees of freedom, chance exceeds this chi-squared once in a million runs.
CHI_SQUARED_LIMIT = 57


def known_counts(backend: Backend) -> Report:
    """The inputs on which solvers are known to go wrong, and counts past every machine number."""
    can = backend.capabilities
    report = Report()
    for text, wanted in KNOWN_COUNTS.items() if can.totals else ():
        problem = parse_dimacs(text)
        is_too_wide = can.guarantee == "pac" and problem.n > HASHED_BITS
        if is_too_wide or (problem.unit is not None and not can.weights):
            continue
        case = f"the count of {text!r}"
        is_optional = can.guarantee == "bounds" or (problem.is_projected and not can.projection)
        with report.asking(backend, case, is_optional):
            check_total(backend, case, Posterior(problem, backend).weighted_count(), wanted)
    return report


def _planted() -> dict[str, Problem]:
    problems = {}
    for family, noise in PLANTED_NOISE.items():
        for seed in range(3):
            problem = generate(family, 4, 3, 3, queries=1, seed=seed)
            problems[f"{family} {seed}"] = problem if seed else problem.assuming(noise=noise)
    return problems


def small_problems(backend: Backend) -> Report:
    """Against brute force. Each question that the backend claims must be answered on enough problems."""
    report = Report()
    if isinstance(backend, LpSolver):
        return report
    for seed in range(RANDOM_PROBLEMS):
        problem = random_problem(seed, bits=5, examples=3, extreme=False)
        report.add(check_problem(backend, problem), f"random problem {seed}")
    planted = {name: check_problem(backend, problem) for name, problem in _planted().items()}
    for name, own in planted.items():
        report.add(own, name)
    can = backend.capabilities
    claims = {"predictions": True, "the evidence": can.totals, "draws": can.samples}
    for question, is_claimed in claims.items():
        answered = sum(question in own.answered for own in planted.values())
        if is_claimed and answered < LEAST_SHARE * len(planted):
            raise AssertionError(
                f"{backend.name} gave {question} for {answered} of the {len(planted)} planted problems, "
                f"and the contract asks for {LEAST_SHARE} of them\n{report}"
            )
    return report


def draws_follow_the_posterior(backend: Backend) -> Report:
    report = Report()
    problems = {
        "parity": generate("parity", 5, 2, 2),
        "a noisy perceptron": generate("perceptron", 4, 3, 2, noise=0.2, prior=0.4),
    }
    for name, problem in problems.items() if backend.capabilities.samples else ():
        with report.asking(backend, f"the law of draws for {name}"):
            oracle = Oracle(problem)
            draws = Posterior(problem, backend).sample(DRAWS)
            expected = np.array([float(DRAWS * weight / oracle.total) for weight in oracle.weights.values()])
            seen = np.array([(draws == w).all(axis=1).sum() for w in oracle.weights])
            chi_squared = ((seen - expected) ** 2 / expected).sum()
            expect(seen.sum() == DRAWS and chi_squared < CHI_SQUARED_LIMIT, "the draws' law")
    return report


def finds_the_most_probable(backend: Backend) -> Report:
    """No backend has to offer this, but one that does must be right."""
    report = Report()
    is_certain = backend.capabilities.guarantee in CERTAIN and not isinstance(backend, LpSolver)
    for name, problem in _planted().items() if is_certain else ():
        with report.asking(backend, f"the most probable ({name})", is_optional=True):
            check_best(Posterior(problem, backend), Oracle(problem))
    return report


def stops_at_the_time_limit(backend: Backend) -> Report:
    """A hard problem ends in an error, never in a number, and the next call works."""
    report = Report()
    if backend.capabilities.totals:
        with report.asking(backend, "a hard count"), suppress(LimitExceeded):
            Posterior(generate("perceptron", 400, 9, 300), backend, timeout=0.3).count()
            expect(False, "a count of a problem that nobody can count")
        report.add(check_problem(backend, generate("parity", 3, 2, 1, queries=1)), "after a time-out")
    return report


def linear_programs(backend: Backend) -> Report:
    if not isinstance(backend, LpSolver):
        return Report()
    clean = generate("perceptron", 8, 4, 40)
    fitted = HalfspaceLP(clean.family, backend).fit_problem(clean)
    expect(fitted.feasible_ and (fitted.predict(clean.examples) == clean.labels).all(), "a feasible point")
    torn = Problem.of(BinarizedPerceptron(1), [[1]] * 3, [1, 1, 0])
    expect(not HalfspaceLP(torn.family, backend).fit_problem(torn, warn=False).feasible_, "infeasibility")
    objective = FourierL1(torn.family, backend).fit_problem(torn).objective_
    expect(math.isclose(objective, 1, abs_tol=1e-5), "an optimum")
    return Report(["a feasible point", "infeasibility", "an optimum"])


CHECKS: list[Callable[[Backend], Report]] = [
    known_counts,
    small_problems,
    draws_follow_the_posterior,
    finds_the_most_probable,
    stops_at_the_time_limit,
    linear_programs,
]


def check_backend(backend: BackendLike) -> Report:
    """Raises AssertionError at the first breach. The result lists the cases answered and declined."""
    chosen = resolve(backend)
    report = Report()
    for check in CHECKS:
        report.add(check(chosen))
    return report
