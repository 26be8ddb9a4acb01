"""Compiling every kernel ahead of its first use."""

from __future__ import annotations

import math
from functools import cache

from localicl.compile.order import components
from localicl.compile.propagate import is_loose
from localicl.learners.posterior import Posterior
from localicl.model.generate import generate
from localicl.runtime import kernels

#: Small jobs that between them take every path: a backend, then a class, N, k, m and the noise.
_JOBS = (
    ("search", "perceptron", 40, 5, 16, 0),
    ("elimination", "perceptron", 17, 3, 12, 0),
    ("sweep", "perceptron", 17, 3, 12, 0),
    ("sweep", "perceptron", 17, 3, 300, 0.1),
    ("affine", "parity", 17, 3, 12, 0),
)


@cache
def warm_up() -> None:
    """Loads the kernels now, so that no timed call does. The first time on a machine compiles them."""
    kernels.asked = math.inf
    for backend, family, n, k, m, noise in _JOBS:
        posterior = Posterior(generate(family, n, k, m, queries=2, noise=noise, seed=1), backend)
        posterior.predict(fractions=True)
        posterior.marginals()
        posterior.sample()
    Posterior(generate("perceptron", 80, 5, 45, seed=1), "contraction").log_evidence()
    Posterior(problem := generate("parity", 17, 3, 20, noise=0.1), "affine").evidence()
    is_loose(problem.examples)
    components(problem.examples, problem.n)
