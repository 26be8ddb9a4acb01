"""Compiling every kernel ahead of its first use."""

from __future__ import annotations

import math
from functools import cache

from localicl.learners.posterior import Posterior
from localicl.model.generate import generate
from localicl.runtime import kernels


@cache
def warm_up() -> None:
    """Loads the kernels now, so that no timed call does. The first time on a machine compiles them."""
    kernels.asked = math.inf
    for backend in ("search", "elimination", "sweep", "auto"):
        for noise, m in ((0, 12), (0.1, 12), (0.1, 300))[: 3 if backend == "sweep" else 2]:
            problem = generate("perceptron", 17, 3, m, queries=2, noise=noise, seed=1)
            posterior = Posterior(problem, backend)
            posterior.predict(fractions=True)
            posterior.marginals()
            posterior.sample()
    Posterior(generate("perceptron", 40, 5, 20), "search").count()
