"""One hard count, split on a few bits so that many cores or machines can share it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from decimal import localcontext
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np

from localicl.arrays import Array
from localicl.engine.config import BackendLike
from localicl.engine.protocol import Backend
from localicl.errors import BackendUnsuitable
from localicl.learners.posterior import Posterior
from localicl.model.functions import Functions
from localicl.model.problem import Problem
from localicl.numbers import DECIMALS, FINE_ERROR, Rounded, rounded, whole_number
from localicl.runtime.executors import run_tasks

T = TypeVar("T")

MAX_CUBE_BITS = 16


def count_by_cubes(
    problem: Problem,
    bits: int = 4,
    backend: BackendLike = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Fraction:
    """`Posterior.weighted_count`, as the exact sum over each value of the bits that are read most."""
    return Cubes(Posterior(problem, backend, **settings), bits, executor).weighted_count()


class Cubes:
    """A posterior's counts, each as a sum over cubes: the assignments of a few bits."""

    def __init__(self, whole: Posterior, bits: int, executor: Executor | None) -> None:
        if whole.backend.capabilities.guarantee != "exact":
            raise BackendUnsuitable(f"cubes are summed exactly, and {whole.backend.name} is not exact")
        bits = whole_number(bits, "the number of cube bits", 0, MAX_CUBE_BITS)
        candidates = whole.problem.visible_bits
        uses = np.bincount(whole.problem.examples.bits, minlength=whole.problem.n)[candidates - 1]
        chosen = candidates[(-uses).argsort(kind="stable")[:bits]]
        self._cubes = [chosen * signs for signs in product((-1, 1), repeat=len(chosen))]
        self._whole = whole
        self._executor = executor
        #: The methods that gave the last count.
        self.routes: list[str] = []

    def _each(self, question: Callable[[Posterior], T]) -> list[T]:
        whole = self._whole
        task = partial(_answer, question, whole.problem, whole.backend, whole.seed)
        with whole.limits.applied():
            answers = list(run_tasks("cubes", task, self._cubes, self._executor))
        self.routes = sorted({route for _, routes in answers for route in routes})
        return [answer for answer, _ in answers]

    def weighted_count(self) -> Fraction:
        return sum(self._each(Posterior.weighted_count), Fraction())

    def decimal_count(self) -> Rounded:
        parts = self._each(Posterior.decimal_count)
        worst = max(part.error for part in parts)
        with localcontext(DECIMALS):
            total = sum(part.value for part in parts)
            magnitude = sum(abs(part.value) for part in parts)
            if abs(total) == magnitude:
                return Rounded(rounded(total), worst)
            # Under negative weights the parts cancel, and their errors do not.
            error = (worst + 10.0**-DECIMALS.prec) * float(magnitude / abs(total)) if total else np.inf
        return (
            Rounded(rounded(total), error) if error <= FINE_ERROR else Rounded(rounded(self.weighted_count()))
        )


def _answer(
    question: Callable[[Posterior], T], problem: Problem, backend: Backend, seed: int, cube: Array
) -> tuple[T, list[str]]:
    constraints = Functions.join([problem.constraints, Functions.units(cube)])
    posterior = Posterior(replace(problem, constraints=constraints), backend, seed)
    return question(posterior), posterior.routes
