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

from localicl.compile.formula import Formula
from localicl.engine.opening import open_session
from localicl.engine.policy import POLICY
from localicl.engine.portfolio import Route
from localicl.engine.protocol import Counter, Engine
from localicl.engine.registry import create
from localicl.engine.session import Session
from localicl.engine.workload import Cost, Effort, Workload
from localicl.errors import BackendUnsuitable
from localicl.model.functions import Functions
from localicl.runtime.limits import budget, within
from localicl_backends.shared.timings import SECONDS

#: So few models are listed, instead of being counted once for each query.
FEW_MODELS = 5000
#: No function is encoded in more than about 2 to this power clauses.
WIDEST_ENCODING = 9


def engine_routes(engines: Iterable[Engine], formula: Formula, seed: int) -> Iterator[Route]:
    for engine in engines:
        with suppress(BackendUnsuitable):
            yield EngineRoute(engine.open(formula, seed))


def encoding_seconds(functions: Functions) -> float:
    """What it takes to turn them into clauses and hand those to a solver."""
    clauses = 2.0 ** (functions.widths - 1).clip(0, WIDEST_ENCODING)
    clauses[functions.zeros == 1] = 1
    return float(clauses.sum() * SECONDS["clause"])


class EngineRoute:
    """An engine's session estimates and advances itself."""

    def __init__(self, session: Session) -> None:
        self.name = session.backend.name
        self._session = session

    def estimate(self, workload: Workload) -> Cost:
        can = self._session.backend.capabilities
        is_too_loose = can.guarantee != "exact" and (workload.exact or not workload.tolerance)
        if is_too_loose or (workload.draws and not can.samples):
            return Cost()
        return self._session.cost(workload)

    def advance(self, workload: Workload, seconds: float) -> None:
        self._session.advance(workload, seconds)

    def session(self, workload: Workload) -> Session:
        return self._session

    def stop(self) -> None:
        """It works only when it is advanced."""


class CounterRoute:
    """Counts the whole formula in the background. Each query then takes about as long again."""

    def __init__(self, name: str, counter: Callable[[], Counter | None], formula: Formula, seed: int) -> None:
        self.name = name
        self._counter = counter
        self._formula = formula
        self._seed = seed
        self._start_seconds = SECONDS["worker"] + encoding_seconds(formula.hard)
        self._session: Session | None = None
        self._run: _Background | None = None
        #: The seconds that the count took, once it has ended.
        self._count_seconds = math.inf

    def estimate(self, workload: Workload) -> Cost:
        if workload.draws or workload.best or workload.episodes:
            return Cost()
        if math.isfinite(self._count_seconds):
            counts = 1 if self._is_listed(workload) else len(workload.queries or ()) / workload.cores
            return Cost(counts * self._count_seconds, note=f"a count takes {self._count_seconds:.2g} s")
        waiting = Cost(is_firm=False, effort=Effort.COUNTING, next_step=self._start_seconds)
        if self._run is None:
            return waiting
        if self._run.is_done.is_set():
            return replace(waiting, next_step=0)
        return replace(waiting, next_step=POLICY.turn, spent=self._run.spent, is_running=self._run.has_core)

    def advance(self, workload: Workload, seconds: float) -> None:
        if self._run is None:
            session = self._session = self._open()
            self._run = _Background(partial(_count, session, workload.exact))
        elif self._run.wait(seconds):
            self._count_seconds = self._run.spent

    def _open(self) -> Session:
        counter = self._counter()
        if counter is None:
            raise BackendUnsuitable("no outside counter is installed")
        self.name = counter.name
        return open_session(counter, self._formula, self._seed)

    def _is_listed(self, workload: Workload) -> bool:
        assert self._session
        has_many_queries = len(workload.queries or ()) > workload.cores
        return has_many_queries and self._session.log_total() <= math.log2(FEW_MODELS)

    def session(self, workload: Workload) -> Session:
        assert self._session
        if self._is_listed(workload):
            return open_session(create("pysat"), self._formula, self._seed)
        self._session.expect(workload)
        return self._session

    def stop(self) -> None:
        if self._run:
            self._run.cancel()
            self._run = None


def _count(session: Session, exact: bool) -> object:
    session.expect(Workload(exact=exact))
    return session.total() if exact else session.rounded_total()


class _Background:
    """A call that waits on a solver, in a thread. With no core to spare, the solver runs only in `wait`."""

    def __init__(self, call: Callable[[], object]) -> None:
        self.has_core = budget().jobs > 1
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
        return min(time.monotonic(), self._end) - self._start if self.has_core else self._waited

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
