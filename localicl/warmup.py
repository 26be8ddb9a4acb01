"""Compiling every kernel ahead of its first use."""

from __future__ import annotations

from contextlib import suppress
from functools import cache

from localicl.compile.order import components
from localicl.compile.propagate import is_loose
from localicl.errors import BackendError
from localicl.experiments.curves import Batch, batch_curves
from localicl.learners.posterior import Posterior
from localicl.model.generate import generate
from localicl.runtime import kernels

#: Small jobs that between them take every path: a backend, then a class, N, k, m and the noise.
_JOBS = (
    ("search", "perceptron", 40, 5, 16, 0),
    ("elimination", "perceptron", 17, 3, 12, 0),
    ("sweep", "perceptron", 17, 3, 12, 0),
    # The sweep has code for counting errors in one byte, and in two.
    ("sweep", "perceptron", 9, 3, 12, 0.1),
    ("sweep", "perceptron", 9, 3, 300, 0.1),
    ("affine", "parity", 17, 3, 12, 0),
)


@cache
def warm_up() -> None:
    """Loads the kernels now, so that no timed call does. The first time on a machine compiles them."""
    from localicl.runtime.jit.supply import collect_all

    with kernels.tier("ahead"):
        _exercise()
        # With machine code, some jobs take other paths.
        while collect_all():
            _exercise()


def _exercise() -> None:
    for backend, family, n, k, m, noise in _JOBS:
        problem = generate(family, n, k, m, queries=2, noise=noise, seed=1)
        posterior = Posterior(problem, backend)
        posterior.predict(fractions=True)
        posterior.marginals()
        posterior.sample()
        if backend == "sweep":
            batch_curves(Batch(problem, m), backend, None, False)
    Posterior(generate("perceptron", 80, 5, 45, seed=1), "contraction").log_evidence()
    Posterior(problem := generate("parity", 17, 3, 20, noise=0.1), "affine").evidence()
    is_loose(problem.examples)
    components(problem.examples, problem.n)
    for backend in ("mcmc:tolerance=1", "d4"):
        with suppress(BackendError):
            Posterior(generate("disjunction", 4, 2, 2, seed=1), backend).marginals()
