"""One hard count, split on a few bits so that many cores or machines can share it."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from localicl.engine.config import BackendLike
from localicl.engine.protocol import Backend
from localicl.errors import BackendUnsuitable
from localicl.learners.posterior import Posterior
from localicl.model.functions import Functions
from localicl.model.inputs import whole_number
from localicl.model.problem import Problem
from localicl.runtime.executors import run_tasks


def count_by_cubes(
    problem: Problem,
    bits: int = 4,
    backend: BackendLike = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Fraction:
    """`Posterior.weighted_count`, as the exact sum over each value of the bits that are read most."""
    whole = Posterior(problem, backend, **settings)
    if whole.guarantee != "exact":
        raise BackendUnsuitable(f"cubes are summed exactly, and {whole.backend.name} is not exact")
    candidates = problem.visible_bits - 1
    uses = np.bincount(problem.examples.bits, minlength=problem.n)[candidates]
    chosen = (
        candidates[(-uses).argsort(kind="stable")[: whole_number(bits, "the number of cube bits", 0, 16)]] + 1
    )
    cubes = [chosen * signs for signs in product((-1, 1), repeat=len(chosen))]
    with whole.limits.applied():
        return sum(
            run_tasks("cubes", partial(_count, problem, whole.backend, whole.seed), cubes, executor),
            Fraction(),
        )


def _count(problem: Problem, backend: Backend, seed: int, cube: Any) -> Fraction:
    constraints = Functions.join([problem.constraints, Functions.units(cube)])
    return Posterior(replace(problem, constraints=constraints), backend, seed).weighted_count()
