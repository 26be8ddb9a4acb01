"""Any engine, and any counter, as a route of the portfolio."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from localicl.compile.formula import Formula
from localicl.engine.opening import open_session
from localicl.engine.policy import POLICY
from localicl.engine.portfolio import Route
from localicl.engine.protocol import Backend, Counter, Engine
from localicl.engine.registry import create
from localicl.engine.session import Session
from localicl.engine.workload import CONSISTENCY, Cost, Effort, Workload
from localicl.errors import BackendUnsuitable
from localicl.model.functions import Functions
from localicl.model.prior import Weights
from localicl.runtime.limits import budget, checkpoint, within
from localicl.runtime.speed import slowness
from localicl_backends.shared.timings import SECONDS

#: No function is encoded in more than about 2 to this power clauses.
WIDEST_ENCODING = 9
#: The clauses of a function that is not one, by its width.
_CLAUSES = np.append(1, 1 << np.arange(WIDEST_ENCODING + 1))


def engine_routes(engines: Iterable[Engine], formula: Formula, seed: int) -> Iterator[Route]:
    for engine in engines:
        if formula.shown is not None and not engine.capabilities.projection:
            continue  # It would refuse, but only after loading all of its code.
        checkpoint()  # Loading the engines' code can take longer than a counter that races us.
        with suppress(BackendUnsuitable):
            yield EngineRoute(engine.open(formula, seed))


def encoding_seconds(functions: Functions) -> float:
    """What it takes to turn them into clauses and hand those to a solver."""
    clauses = _CLAUSES.take(functions.widths * (functions.zeros != 1), mode="clip")
    return float(clauses.sum() * SECONDS["clause"])


class EngineRoute:
    """An engine's session estimates and advances itself."""

    def __init__(self, session: Session) -> None:
        self.name = session.backend.name
        self._session = session

    def estimate(self, workload: Workload) -> Cost:
        return self._session.cost(workload) if self._serves(workload) else Cost()

    def _serves(self, workload: Workload) -> bool:
        can = self._session.backend.capabilities
        kind = type(self._session)
        if can.guarantee != "exact" and (workload.exact or not workload.tolerance):
            return False
        if workload.best:
            return kind.most_probable is not Session.most_probable
        if workload.episodes:
            return kind.curves is not Session.curves
        return can.samples or not workload.draws

    def advance(self, workload: Workload, seconds: float) -> None:
        self._session.advance(workload, seconds)

    def session(self, workload: Workload) -> Session:
        return self._session

    def stop(self) -> None:
        """It works only when it is advanced."""


class Outside(NamedTuple):
    """A solver is made only if its turn comes, as looking one up takes longer than a small job does."""

    name: str
    make: Callable[[], Backend]
    effort: Effort = Effort.COUNTING


class OutsideRoute:
    """A solver in another process finds the total in the background.

    A counter then takes about as long again for each query. An engine says what its queries take.
    """

    def __init__(self, solver: Outside, formula: Formula, seed: int, rank: int) -> None:
        """Solvers get a core each in the order of their `rank`, from 1, while there are any to spare."""
        self.name, self._solver, self._effort = solver
        self._formula = formula
        self._seed = seed
        self._rank = rank
        self._has_core = rank < budget().jobs
        self._session: Session | None = None
        self._run: _Background | None = None
        #: The seconds that the total took, once it is known.
        self._total_seconds = math.inf

    def estimate(self, workload: Workload) -> Cost:
        if workload.draws or workload.best or workload.episodes or (workload.is_raced and self._rank == 1):
            return Cost()
        if self._session and math.isfinite(self._total_seconds):
            return self._answering_cost(self._session, workload)
        waiting = Cost(is_firm=False, effort=self._effort)
        if self._run is None:
            return replace(waiting, next_step=SECONDS["worker"] + encoding_seconds(self._formula.hard))
        if self._run.is_done.is_set():
            return replace(waiting, next_step=0)
        return replace(waiting, next_step=POLICY.turn, spent=self._run.spent, is_running=self._has_core)

    def _answering_cost(self, session: Session, workload: Workload) -> Cost:
        if not isinstance(session.backend, Counter):
            return session.cost(workload)
        counts = 1 if _is_listed(session, workload) else len(workload.queries or ()) / workload.cores
        note = f"a count takes {self._total_seconds * slowness():.2g} s"
        return Cost(counts * self._total_seconds, note=note)

    def advance(self, workload: Workload, seconds: float) -> None:
        if self._run is None:
            self._session = open_session(self._solver(), self._formula, self._seed)
            self.name = self._session.backend.name
            self._run = _Background(partial(_count, self._session, workload.exact), self._has_core)
        elif self._run.wait(seconds):
            self._total_seconds = self._run.spent

    def session(self, workload: Workload) -> Session:
        assert self._session
        if isinstance(self._session.backend, Counter) and _is_listed(self._session, workload):
            return open_session(create("pysat"), self._formula, self._seed)
        self._session.expect(workload)
        return self._session

    def stop(self) -> None:
        if self._run:
            self._run.cancel()
            self._run = None


class WitnessRoute(OutsideRoute):
    """A SAT solver seeks any one solution. Its session can only say whether there is one."""

    def __init__(self, formula: Formula) -> None:
        nothing_shown = Formula(Weights.uniform(formula.n), formula.hard, shown=np.zeros(formula.n, bool))
        super().__init__(
            Outside("pysat", partial(create, "pysat"), Effort.LISTING), nothing_shown, seed=0, rank=1
        )

    def estimate(self, workload: Workload) -> Cost:
        return super().estimate(workload) if workload is CONSISTENCY else Cost()


def _is_listed(session: Session, workload: Workload) -> bool:
    return len(workload.queries or ()) > workload.cores and session.log_total() <= math.log2(
        POLICY.few_models
    )


def _count(session: Session, exact: bool) -> object:
    session.expect(Workload(exact=exact))
    return session.total() if exact else session.rounded_total()


class _Background:
    """A call that waits on a solver, in a thread. With no core to spare, the solver runs only in `wait`."""

    def __init__(self, call: Callable[[], object], has_core: bool) -> None:
        self.has_core = has_core
        self.is_done = threading.Event()
        self._turn = threading.Event()
        self._is_cancelled = False
        self._error: BaseException | None = None
        self._waited = 0.0
        self._start = time.monotonic()
        self._end = math.inf
        if self.has_core:
            self._turn.set()
        threading.Thread(target=copy_context().run, args=(self._call, call), daemon=True).start()

    @property
    def spent(self) -> float:
        """In the seconds of the cost models, by which our own routes take their turns."""
        seconds = min(time.monotonic(), self._end) - self._start if self.has_core else self._waited
        return seconds / slowness()

    def _call(self, call: Callable[[], object]) -> None:
        try:
            with within(replace(budget(), watch=self._watch, turn=self._turn, progress=None)):
                call()
        except BaseException as error:
            self._error = error
        self._end = time.monotonic()
        self.is_done.set()

    def _watch(self) -> None:
        if self._is_cancelled:
            raise InterruptedError

    def wait(self, seconds: float) -> bool:
        """Whether the call has ended. It raises whatever the call raised."""
        self._turn.set()
        self.is_done.wait(seconds)
        self._waited += seconds
        if not self.has_core:
            self._turn.clear()
        if self._error:
            raise self._error
        return self.is_done.is_set()

    def cancel(self) -> None:
        """The thread kills its solver at its next checkpoint."""
        self._is_cancelled = True
