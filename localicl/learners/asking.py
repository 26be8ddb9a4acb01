"""What every question to a posterior goes through: its settings, and the facts of the last answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

from localicl.compile.formula import posterior_formula
from localicl.engine.backend import DEFAULT_TOLERANCE, Backend, Guarantee
from localicl.engine.config import BackendLike, resolve
from localicl.engine.session import Session
from localicl.engine.workload import Workload
from localicl.errors import BackendUnsuitable, InputError, brief
from localicl.learners.conflicts import inconsistency
from localicl.learners.solver import Solver
from localicl.model.functions import Functions
from localicl.model.problem import Problem
from localicl.numbers import whole_number
from localicl.runtime.limits import Limits

T = TypeVar("T")

#: Rounding alone makes bounds about this wide, so a tolerance under it insists on an exact route.
LEAST_TOLERANCE = 1e-13
#: The part of the tolerance that a sum may leave out. The rest is room for rounding.
LEEWAY = 0.5


def read_tolerance(tolerance: object) -> float:
    if isinstance(tolerance, bool) or not isinstance(tolerance, int | float) or not 0 <= tolerance < 1:
        raise InputError(f"tolerance must be a number in [0, 1), such as 1e-6, not {brief(tolerance)}")
    return float(tolerance)


class Asking:
    """The base of `Posterior`, which has no questions yet."""

    def __init__(
        self,
        problem: Problem,
        backend: BackendLike = None,
        seed: int = 0,
        *,
        tolerance: float = DEFAULT_TOLERANCE,
        **limits: Any,
    ) -> None:
        self.problem = problem
        self.tolerance = read_tolerance(tolerance)
        self._solver = Solver(problem, resolve(backend), whole_number(seed, "seed"), Limits(**limits))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._settings), (self.problem,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.problem!r}, backend={self.backend.name!r})"

    @property
    def _settings(self) -> dict[str, Any]:
        return {"backend": self.backend, "seed": self.seed, "tolerance": self.tolerance, **vars(self.limits)}

    @property
    def backend(self) -> Backend:
        return self._solver.backend

    @property
    def seed(self) -> int:
        return self._solver.seed

    @property
    def limits(self) -> Limits:
        return self._solver.limits

    @limits.setter
    def limits(self, limits: Limits) -> None:
        self._solver.limits = limits

    @property
    def guarantee(self) -> Guarantee:
        """What the last answer promises. Before the first, it is the best that the backend gives."""
        return self._solver.guarantee

    @property
    def routes(self) -> list[str]:
        """The methods that worked out the last answer."""
        return self._solver.routes

    @property
    def distance(self) -> float:
        """The last answer is of a distribution within this total variation distance of the posterior."""
        return self._solver.missing

    def of(self, problem: Problem) -> Self:
        """The posterior of another problem, with the same settings."""
        return type(self)(problem, **self._settings)

    def updated(self, more: Problem) -> Self:
        """The posterior after the examples of `more` as well. It builds on this one's work where it can."""
        later = self.of(self.problem.extended(more))
        later._solver = self._solver.updated(later.problem)
        return later

    def apart(self, queries: Functions) -> Iterator[tuple[Self, Functions]]:
        """Where inputs are evidence: each query on its own, with the posterior once its input is seen."""
        for row, likelihood in enumerate(queries.likelihoods):
            query = replace(queries.take([row]), likelihoods=())
            yield self.of(replace(self.problem, unlabelled=likelihood)), query

    def _leeway(self) -> float:
        if self.tolerance >= LEAST_TOLERANCE:
            return LEEWAY * self.tolerance
        if self.backend.capabilities.guarantee == "bounds":
            raise BackendUnsuitable(f"{self.backend.name} needs a tolerance of at least {LEAST_TOLERANCE:g}")
        return 0.0

    def _ask(self, workload: Workload, question: Callable[[Session], T], partly: bool = False) -> T:
        """A question that has an answer only if some description fits."""
        self._refuse_negative_weights()

        def conditioned(session: Session) -> T:
            if session.is_zero():
                raise inconsistency(self.problem, self.backend)
            return question(session)

        return self._solver.ask(posterior_formula, workload, conditioned, partly)

    def _refuse_negative_weights(self) -> None:
        if self.problem.negative:
            raise InputError(
                f"literal {self.problem.negative[0]} has a negative weight, "
                "so there is a count but no probability"
            )
