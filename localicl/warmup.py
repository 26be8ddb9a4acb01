"""Compiling every kernel ahead of its first use.

Code is specialised on its arguments' types, which only a real call shows. So small jobs are rehearsed, on
the tier that orders code for every kernel that is called. A test fails if that misses any kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial

import numpy as np

from localicl.compile.degrees import by_least_degree
from localicl.compile.order import components
from localicl.compile.propagate import is_loose
from localicl.errors import BackendNotInstalled, BackendUnsuitable, OutOfMemory
from localicl.experiments.curves import Batch, curves_of, predictive_curves
from localicl.learners.posterior import Posterior
from localicl.model.families import Parity
from localicl.model.generate import generate
from localicl.model.prior import Prior
from localicl.model.problem import Problem
from localicl.runtime import kernels
from localicl.runtime.limits import Limits

#: Each engine is asked every question about problems of this class, N, k, m and noise.
_PROBLEMS = (
    ("search", "perceptron", 32, 5, 15, 0),
    ("search", "perceptron", 9, 3, 12, 0.1),
    ("elimination", "perceptron", 17, 3, 12, 0),
    # So small a noise makes the exact total long enough to be worked out in blocks.
    ("elimination", "perceptron", 6, 3, 40, 1e-20),
    ("prune", "perceptron", 12, 3, 40, 0.05),
    ("sieve", "table", 17, 3, 12, 0),
    ("sieve", "perceptron", 70, 3, 300, 0),
    ("sweep", "perceptron", 17, 3, 12, 0),
    # The sweep has code for counting errors in one byte, and in two.
    ("sweep", "perceptron", 9, 3, 12, 0.1),
    ("sweep", "parity", 9, 3, 300, 0.1),
    ("affine", "parity", 17, 3, 12, 0),
    ("affine", "parity", 17, 3, 20, 0.1),
    # With no examples there is nothing for d4 itself to do, so no worker starts.
    ("d4", "disjunction", 2, 1, 0, 0),
)
_QUESTIONS: tuple[Callable[[Posterior], object], ...] = (
    Posterior.predict,
    Posterior.fractions,
    Posterior.marginals,
    Posterior.sample,
    Posterior.most_probable,
    Posterior.evidence,
)


@cache
def warm_up() -> None:
    """Loads the kernels now, so that no timed call does. The first time on a machine compiles them."""
    from localicl.runtime.jit.supply import collect_all

    with Limits().applied(), kernels.tier("ahead"):
        _rehearse()
        # With machine code, some jobs take other paths.
        while collect_all():
            _rehearse()


def _rehearse() -> None:
    for job in _jobs():
        with suppress(BackendNotInstalled, BackendUnsuitable, OutOfMemory):
            job()


def _jobs() -> Iterator[Callable[[], object]]:
    from localicl.tasks.baseline import BayesBaseline

    for backend, family, n, k, m, noise in _PROBLEMS:
        problem = generate(family, n, k, m, queries=2, noise=noise, seed=1)
        yield partial(_ask_all, problem, backend)
        if backend == "sweep":
            yield partial(curves_of, Batch(problem, m), backend, None, False)
    # Size priors that leave many descriptions and few.
    noisy = generate("parity", 9, 3, 260, queries=1, noise=0.1, seed=1)
    for most in (7, 0):
        constrained = noisy.assuming(prior=Prior(0.3, size=(0, most)))
        yield partial(_ask_all, constrained, "sweep")
        yield Posterior(constrained, "sweep").error_profile
    # So small a noise has the weights worked out afresh at each step.
    steep = constrained.take(np.arange(4)).assuming(noise=1e-300)
    yield partial(curves_of, Batch(steep, 4), "sweep", None, False)
    wide = generate("perceptron", 40, 5, 25, seed=1)
    # So little memory makes it cut the contraction into slices.
    yield Posterior(wide, "contraction", memory="1M").log_evidence
    yield partial(is_loose, wide.examples)
    yield partial(components, wide.examples, wide.n)
    yield partial(by_least_degree, wide.examples, wide.n, wide.n)
    yield Posterior(generate("disjunction", 2, 1, 1), "mcmc").is_satisfiable
    episodes = np.ones((1, 2, 2)), np.ones((1, 2))
    yield partial(predictive_curves, Parity(2), *episodes, method="estimate", particles=16)
    yield partial(BayesBaseline("conjunction"), *episodes)
    yield partial(BayesBaseline("dnf", method="estimate", particles=16), *episodes)
    # A diagram large enough to be sifted is slow to interpret, so all other code is ordered before it.
    yield Posterior(generate("parity", 26, 6, 14), "bdd").count


def _ask_all(problem: Problem, backend: str) -> None:
    posterior = Posterior(problem, backend)
    for question in _QUESTIONS:
        with suppress(BackendUnsuitable):
            question(posterior)
