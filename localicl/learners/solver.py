"""The sessions that one problem has open on one backend, under its limits."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from threading import RLock
from typing import TypeVar

from localicl.compile.formula import Formula, posterior_formula, version_space_formula
from localicl.engine.backend import Backend, Guarantee
from localicl.engine.opening import open_session
from localicl.engine.session import Session
from localicl.engine.workload import Step, Workload
from localicl.errors import LimitExceeded, LocalICLError
from localicl.model.problem import Problem
from localicl.runtime.limits import Limits, budget, within
from localicl.runtime.speed import slowness

T = TypeVar("T")
#: Which sum of a problem is meant, such as `posterior_formula`.
Kind = Callable[[Problem], Formula]

#: The seconds past a limit in which the best bounds so far are read.
SALVAGE_SECONDS = 0.6


class Solver:
    def __init__(self, problem: Problem, backend: Backend, seed: int, limits: Limits) -> None:
        self.problem = problem
        self.backend = backend
        self.seed = seed
        self.limits = limits
        #: Of the last answer.
        self.guarantee: Guarantee = backend.capabilities.guarantee
        self.routes: list[str] = []
        self.missing = 0.0
        #: Draws have sessions of their own, so that earlier questions cannot change them.
        self._sessions: dict[tuple[Kind, bool], Session] = {}
        self._totals: dict[Kind, tuple[int, list[str]]] = {}
        #: The posterior's session from before the latest examples came.
        self._earlier: Session | None = None
        self._lock = RLock()

    def updated(self, problem: Problem) -> Solver:
        """For this problem with more examples at its end. The two share work, and so take turns."""
        solver = Solver(problem, self.backend, self.seed, self.limits)
        # The inputs' factors stand after the examples, so their formula does not simply grow at its end.
        # Under a projection, work so far has forgotten the hidden bits, which a new example may read.
        if not problem.input_likelihoods and problem.shown is None:
            solver._earlier = self._sessions.get((posterior_formula, False), self._earlier)
        solver._lock = self._lock
        return solver

    def _key(self, kind: Kind, workload: Workload) -> tuple[Kind, bool]:
        problem = self.problem
        is_weighted = problem.noise or problem.own_noise or problem.input_likelihoods
        is_plain = not is_weighted and problem.weights.is_uniform
        return posterior_formula if kind is version_space_formula and is_plain else kind, workload.draws

    def _taken(self, key: tuple[Kind, bool]) -> Session:
        """It is put back only after an answer, as one that a limit or Ctrl-C cut short may be half-built."""
        if session := self._sessions.pop(key, None):
            return session
        formula = key[0](self.problem)
        if self._earlier and key == (posterior_formula, False):
            earlier, self._earlier = self._earlier, None
            if earlier.formula.n == formula.n and (session := earlier.updated(formula)):
                return session
        return open_session(self.backend, formula, self.seed)

    def ask(
        self, kind: Kind, workload: Workload, question: Callable[[Session], T], partly: bool = False
    ) -> T:
        """With `partly`, an error from a limit carries the answer within whatever bounds were reached."""
        key = self._key(kind, workload)
        with self._lock, self.limits.applied():
            session = self._taken(key)
            try:
                answer = session.answer(workload, question)
            except LimitExceeded as error:
                if partly:
                    error.partial = self._salvaged(session, workload, question)
                raise
            self._sessions[key] = session
            self._note(session)
            return answer

    def _note(self, session: Session) -> None:
        self.guarantee = session.guarantee
        self.routes = session.routes
        self.missing = session.missing

    def _salvaged(self, session: Session, workload: Workload, question: Callable[[Session], T]) -> T | None:
        with suppress(LocalICLError), within(replace(budget(), deadline=time.monotonic() + SALVAGE_SECONDS)):
            if session.salvage(workload):
                self._note(session)
                return question(session)
        return None

    def total(self, kind: Kind) -> int:
        if kind not in self._totals:
            total = self.ask(kind, Workload(exact=True), lambda session: session.total())
            self._totals[kind] = total, self.routes
        total, self.routes = self._totals[kind]
        self.guarantee = "pac" if self.backend.capabilities.guarantee == "pac" else "exact"
        self.missing = 0.0
        return total

    def plan(self, kind: Kind, workload: Workload) -> list[Step]:
        """A new session is not kept, as its routes have had other turns than an answer gives them."""
        with self._lock, self.limits.applied():
            session = self._sessions.get(self._key(kind, workload))
            steps = (session or open_session(self.backend, kind(self.problem), self.seed)).plan(workload)
        return [replace(step, seconds=step.seconds * slowness()) for step in steps]
