"""Problems that mislead Markov chains, small enough for an exact engine, and a way to grade estimates.

Their posteriors are wide plateaus, on which no single flip changes anything, with narrow peaks that
may hold almost all of the mass, almost none of it, or something in between.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from localicl.errors import BackendFailed
from localicl.learners.answers import Probabilities
from localicl.learners.posterior import Posterior
from localicl.model.families import TruthTable
from localicl.model.functions import LocalFunction, Threshold, Xor
from localicl.model.inputs import read_functions
from localicl.model.prior import Prior
from localicl.model.problem import Problem

Rng = np.random.Generator
#: An estimate is close if it is off by no more than this, or by no more than so many standard errors.
CLOSE, STANDARD_ERRORS = 0.05, 5


def _literals(rng: Rng, n: int, width: int) -> list[int]:
    return [int(bit) + 1 for bit in rng.choice(n, width, replace=False)]


def _planted(
    rng: Rng, planted: np.ndarray, draw: Callable[[], LocalFunction], m: int, prior: Prior | None = None
) -> Problem:
    """m functions, each tested up to a few times. The queries are some of them, new ones, and bits."""
    n = len(planted)
    distinct = [draw() for _ in range(m)]
    examples = distinct * int(rng.choice([1, 1, 2, 4]) if m < n else 1)
    noise = float(rng.choice([0, 0.01, 0.01, 0.05, 0.1, 0.2]))
    truths = read_functions(examples, n, "example").evaluate(planted[None].astype(np.uint8))[0]
    labels = truths ^ (rng.random(len(examples)) < noise)
    queries = [*distinct[:5], *(draw() for _ in range(5)), *(Threshold([bit + 1]) for bit in range(10))]
    return Problem.of(TruthTable(n), examples, labels, noise, prior, queries)


def _count(rng: Rng, least: int, most: int) -> int:
    """Uniform on a logarithmic scale."""
    return int(least * (most / least) ** rng.random())


def pools(rng: Rng, most_bits: int = 28) -> Problem:
    """Wide disjunctions of a few carriers, under a prior that expects half of the bits to be carriers."""
    n = int(rng.integers(most_bits - 6, most_bits + 1))
    planted = rng.permutation(n) < rng.integers(4)
    width = int(rng.integers(n // 4, n + 1))
    return _planted(rng, planted, lambda: Threshold(_literals(rng, n, width)), _count(rng, 1, 60))


def thresholds(rng: Rng, most_bits: int = 28) -> Problem:
    """Wide thresholds that nearly every description meets, but often not the planted one."""
    n = int(rng.integers(most_bits - 6, most_bits + 1))
    signs = rng.choice([-1, 1], n)
    planted = (rng.random(n) < rng.uniform(0.05, 0.25)) ^ (signs < 0)

    def draw() -> LocalFunction:
        literals = _literals(rng, n, int(rng.integers(n // 2, n + 1)))
        return Threshold([x * int(signs[x - 1]) for x in literals], int(rng.integers(2, 6)))

    return _planted(rng, planted, draw, _count(rng, 1, 60))


def xors(rng: Rng, most_bits: int = 28) -> Problem:
    """From too few parities to tell anything, to enough for one description."""
    n = int(rng.integers(most_bits - 10, most_bits + 1))
    width = int(rng.integers(3, n // 2))
    return _planted(
        rng, rng.random(n) < 0.5, lambda: Xor(_literals(rng, n, width)), _count(rng, n // 2, 6 * n)
    )


def constrained(rng: Rng, most_bits: int = 28) -> Problem:
    """Mixed functions, under a prior that fixes or bounds the number of ones, and rules some pairs out."""
    n = int(rng.integers(most_bits - 6, most_bits + 1))
    size = int(rng.integers(1, 6))
    planted = rng.permutation(n) < size
    pairs = [_literals(rng, n, 2) for _ in range(n // 2)]
    clauses = [[-a, -b] for a, b in pairs if not (planted[a - 1] and planted[b - 1])]
    prior = Prior(float(rng.choice([0.1, 0.5])), clauses, (int(rng.choice([0, size])), size))

    def draw() -> LocalFunction:
        literals = _literals(rng, n, int(rng.integers(3, n // 2)))
        return Xor(literals) if rng.random() < 0.3 else Threshold(literals, int(rng.integers(1, 3)))

    return _planted(rng, planted, draw, _count(rng, 2, 40), prior)


KINDS = {"wide pools": pools, "loose thresholds": thresholds, "XORs": xors, "size priors": constrained}


def grade(problem: Problem, exact: Probabilities, seed: int, backend: str = "mcmc") -> dict[str, int]:
    """How many queries were answered, were close, were settled, and were settled on the wrong label."""
    try:
        estimate = Posterior(problem, backend, seed).predict()
    except BackendFailed:
        return {"refused": 1}
    assert estimate.standard_error is not None
    is_close = abs(estimate.p - exact.p) <= np.maximum(CLOSE, STANDARD_ERRORS * estimate.standard_error)
    return {
        "queries": len(exact.p),
        "close": int(is_close.sum()),
        "settled": int(estimate.settled.sum()),
        "wrong": int((estimate.settled & (estimate.labels != exact.labels)).sum()),
    }
