"""One independent part of a formula, and the choice of its route."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.engine.policy import POLICY
from localicl.engine.portfolio import Portfolio, Route
from localicl.engine.session import Session
from localicl.engine.workload import CONSISTENCY, Effort, Workload
from localicl.errors import (
    BackendFailed,
    LocalICLError,
    LocalICLWarning,
    OutOfReach,
    setting,
)
from localicl.model.functions import UNSET
from localicl.runtime import kernels
from localicl.runtime.limits import checkpoint
from localicl.runtime.progress import explain
from localicl_backends.auto.routes import WitnessRoute

#: On over LOOSE_FROM bits, with at most so many noisy pools for each, an exact search often beats bounds.
LOOSE_FROM, FEW_EXAMPLES_A_BIT = 24, 3
LOOSE_POLICY = replace(POLICY, noisy_search=1)


def alternatives() -> str:
    return (
        f"The alternatives are {setting('backend', 'mcmc')} for an estimate, "
        f"{setting('backend', 'approxmc')} for approximate counts, the learners lp and l1 for a cheap "
        f"prediction, and {setting('backend', 'search')} to try regardless."
    )


def _is_loose(formula: Formula) -> bool:
    """Whether the soft functions are few, and each an OR or an AND, which one literal can decide."""
    soft = formula.soft
    if not 0 < len(soft) <= FEW_EXAMPLES_A_BIT * formula.n or formula.n <= LOOSE_FROM:
        return False
    return bool((soft.are_clauses | soft.are_terms).all())


def _seconds_of(route: Route, workload: Workload) -> float:
    return route.estimate(workload).seconds


class Part:
    """Some `bits` of a formula over `whole` bits, which no function joins to the others."""

    def __init__(self, formula: Formula, bits: Array, whole: int, routes: Iterable[Route]) -> None:
        self.formula = formula
        self.bits = bits
        self.whole = whole
        quick = POLICY.quick + POLICY.quick_per_literal * len(formula.functions.bits)
        policy = LOOSE_POLICY if _is_loose(formula) else POLICY
        self.portfolio = Portfolio(routes, quick, bool(len(formula.soft)), policy)
        #: The session of the route that was chosen last.
        self.session: Session | None = None
        #: Whether no query reads it. Then it is not solved, and any hard functions only get a `check`.
        self.is_aside = False
        self.check: Session | None = None
        self._shared: tuple[Workload, Workload] | None = None
        self._is_warned = False

    @property
    def places(self) -> Array:
        """For each bit of the whole, its number here, or -1."""
        places = np.full(self.whole, -1)
        places[self.bits] = np.arange(len(self.bits))
        return places

    def share_of(self, workload: Workload) -> Workload:
        """The workload with its queries cut down to this part, which is good for costing only."""
        if workload.queries is None or len(self.bits) == self.whole:
            return workload
        if self._shared is None or self._shared[0] is not workload:
            assignment = np.zeros(self.whole, np.int8)
            assignment[self.bits] = UNSET
            readers = workload.queries.take(workload.queries.reading(self.bits))
            own = readers.given(assignment).renamed(self.places)
            self._shared = workload, replace(workload, queries=own)
        return self._shared[1]

    def choose(self, workload: Workload) -> None:
        own = self.share_of(workload)
        self.session = None
        self.is_aside = False
        self.session = self._best_route(own).session(own)

    def set_aside(self) -> None:
        if len(self.formula.hard):
            self.check = self.check or self.session or self._checked()
        self.is_aside = True

    def _checked(self) -> Session:
        """A SAT solver races the routes. If one of those wins, its work is kept for later questions."""
        witness = WitnessRoute(self.formula)
        self.portfolio.admit(witness)
        route = self._best_route(CONSISTENCY)
        session = route.session(CONSISTENCY)
        self.session = None if route is witness else session
        return session

    def solved(self) -> Session:
        """A part that was set aside is solved exactly if it is needed after all."""
        checkpoint()
        if self.is_aside:
            self.choose(Workload())
        assert self.session
        return self.session

    def _best_route(self, own: Workload) -> Route:
        start = time.monotonic()
        route, cost = self.portfolio.explore(own, waiting=lambda: self._keep_informed(start))
        if route and kernels.expect(cost.seconds, partial(_seconds_of, route, own)):
            # Routes that were passed over for lack of machine code are now worth compiling.
            route, cost = self.portfolio.explore(replace(own), waiting=lambda: self._keep_informed(start))
        if route is None:
            raise self._failure()
        size = self.formula.n, len(self.formula.functions)
        explain("%s takes %d bits and %d functions, in about %.2g s", route.name, *size, cost.seconds)
        if cost.seconds > POLICY.long_wait:
            self._warn(f"this is expected to take about {cost.seconds / 60:.0f} minutes, on {route.name}.")
        return route

    def _keep_informed(self, start: float) -> None:
        if time.monotonic() - start > POLICY.warn_after and self.portfolio.forecast > POLICY.soon:
            message = "no method can bound its time on this problem, so it is not expected to finish soon."
            if not self.portfolio.is_noisy and find_spec("pyganak") is None:
                message += (
                    " Ganak may be faster; it comes with localicl's extra `ganak`, or pip install pyganak."
                )
            self._warn(message)

    def _warn(self, message: str) -> None:
        if not self._is_warned:
            self._is_warned = True
            warnings.warn(f"{message} {alternatives()}", LocalICLWarning, stacklevel=2)

    def _failure(self) -> LocalICLError:
        crashes = (error for error in self.portfolio.failures if isinstance(error, BackendFailed))
        return (
            self.portfolio.shortage()
            or next(crashes, None)
            or OutOfReach(
                f"no exact method is expected to finish: {self.formula.n} bits are tied together too widely "
                f"by {len(self.formula.functions)} functions. {alternatives()}"
            )
        )

    def salvage(self, workload: Workload) -> bool:
        """If the choice was cut short, takes the tightest of the routes that can bound the answers."""
        if self.session is None and not self.is_aside:
            own = self.share_of(workload)
            routes = [
                route for route in self.portfolio.routes if route.estimate(own).effort is Effort.BOUNDING
            ]
            sessions = [session for route in routes if (session := route.session(own)).salvage(own)]
            self.session = min(sessions, key=lambda session: session.missing, default=None)
        return self.is_aside or self.session is not None
