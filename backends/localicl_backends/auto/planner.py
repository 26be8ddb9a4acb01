"""Choosing the engine for one connected part of a formula, by estimated cost."""

from __future__ import annotations

import math
import time
import warnings
from contextlib import nullcontext, suppress
from dataclasses import replace

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.encode import encoding_seconds
from localicl.compile.formula import Formula
from localicl.compile.order import centrality
from localicl.engine.arithmetic import expected_bits
from localicl.engine.counting import CountingSession
from localicl.engine.opening import open_session
from localicl.engine.protocol import Counter, Step, Workload
from localicl.engine.registry import create
from localicl.engine.session import Session
from localicl.errors import BackendError, BackendUnsuitable, LocalICLWarning, OutOfMemory, OutOfReach
from localicl.runtime.limits import budget
from localicl.runtime.worker import Job
from localicl_backends.affine.session import Affine, AffineSession
from localicl_backends.affine.syndromes import SyndromeSession
from localicl_backends.contraction.session import Contraction, ContractionSession
from localicl_backends.elimination.session import Elimination, EliminationSession
from localicl_backends.search.session import Search, SearchSession
from localicl_backends.sweep.session import Sweep

#: A route that is this quick is not worth improving on.
QUICK = 1e-3
#: With so few bits, no order can gain on the sweep what looking for it would cost.
TINY = 14
#: How long the search runs alone before a native counter joins in.
HEAD_START = 0.15
#: A route that is longer than this is out of reach.
HOPELESS = 3600.0
#: With noise and no other route, the search goes on only if it is on course to end within this.
LAST_TRY = 20.0
#: On one core the search and the counter take turns of about this length.
TURN = 0.05
#: So few models are listed, instead of being counted once for each query.
LIST_LIMIT = 5000

ALTERNATIVES = (
    "The alternatives are --backend mcmc for an estimate, --backend approxmc for bounds, --learner lp or l1 "
    "for a cheap prediction, and --backend search or ganak to try regardless."
)


class Part:
    """Some bits that no function joins to the others, and the sessions that were opened on them."""

    def __init__(self, formula: Formula, bits: Array, seed: int) -> None:
        self.formula, self.bits, self.seed = formula, bits, seed
        self.session: Session | None = None
        #: A route of so many seconds is shorter than planning another would be.
        self.quick = 1.5 * QUICK + 1e-7 * len(formula.functions.bits)
        #: The last workload of the whole formula, and this part's share of it.
        self.shared = Workload(), Workload()
        #: Sessions whose cost can be estimated.
        self.known: list[Session] = []
        for engine in (Affine(), Sweep(), *((Elimination(), Contraction()) if formula.n > TINY else ())):
            with suppress(BackendUnsuitable):
                self.known.append(engine.open(formula, seed))
        self._counter: tuple[CountingSession, float] | None = None

    @cached_property
    def search(self) -> SearchSession:
        return SearchSession(Search(), self.formula, self.seed)

    @property
    def is_linear(self) -> bool:
        return any(isinstance(session, AffineSession) for session in self.known)

    def cheapest(self, workload: Workload, patience: float = math.inf) -> tuple[Step, Session | None]:
        """Among the known sessions. Looking for an order takes a fraction of `patience` seconds at most."""
        best: tuple[Step, Session | None] = (self.search.step(math.inf, note="no bound on its time"), None)
        for session in self.known:
            if best[0].seconds < self.quick or (
                workload.repeatable and not session.backend.capabilities.samples
            ):
                break
            if isinstance(session, EliminationSession | ContractionSession | SyndromeSession):
                step = session.plan(workload, min(best[0].seconds, patience))[0]
            else:
                step = session.plan(workload)[0]
            if step.seconds < min(best[0].seconds, HOPELESS) and not step.memory > budget().memory:
                best = step, session
        return best

    @property
    def _is_daunting(self) -> bool:
        """Without noise nothing bounds the search, but many solutions and no small separator bode ill."""
        formula = self.formula
        return expected_bits(formula) > 60 and centrality(formula.functions, formula.n).max() < 2

    def plan(self, workload: Workload) -> Step:
        step, session = self.cheapest(workload, 1)
        if session is None:
            hopeless = f"not expected to finish. {ALTERNATIVES}"
            return replace(
                step,
                seconds=math.nan,
                note=hopeless if len(self.formula.soft) or self._is_daunting else "raced with a counter",
            )
        return replace(
            step, note=step.note + ", unless a short search ends first" * (step.seconds > 4 * QUICK)
        )

    def explore(self, workload: Workload, seconds: float) -> float:
        """Spends about this long looking for a good route, and returns the time of the best.

        Better orders and the search take turns, with ever more patience, until a route is about as short.
        """
        patience = QUICK
        while True:
            patience = min(4 * patience, seconds)
            step, self.session = self.cheapest(workload, patience)
            if self.search in self.known or step.seconds < 2 * patience:
                return step.seconds
            if self.search.pursue(workload, step.seconds, patience):
                self.known.insert(0, self.search)
            elif patience >= seconds:
                return step.seconds

    def choose(self, workload: Workload) -> None:
        seconds = self.explore(workload, HEAD_START)
        if self.search in self.known or seconds < self.quick:
            return
        if seconds > 2 * HEAD_START:
            step, self.session = self.cheapest(workload, 0.5 if self.session is None else seconds)
            seconds = step.seconds
        if len(self.formula.soft):
            if not self.search.pursue(workload, seconds if self.session else LAST_TRY) and not self.session:
                self.session = self.cheapest(workload)[1]
        else:
            if self.session is None and self._is_daunting:
                warnings.warn(
                    f"this is not expected to finish. {ALTERNATIVES}", LocalICLWarning, stacklevel=2
                )
            if workload.repeatable or seconds < 2 * HEAD_START + 10 * encoding_seconds(self.formula.hard):
                self.search.pursue(workload, seconds)
            elif self._race(workload, seconds):
                return
        if self.search.is_finished:
            self.known.insert(0, self.search)
            self.explore(workload, HEAD_START)
        if self.session is None:
            raise OutOfReach(
                f"no exact method is expected to finish: {self.formula.n} bits are tied together too widely "
                f"by {len(self.formula.functions)} functions. {ALTERNATIVES}"
            )

    def _race(self, workload: Workload, seconds: float) -> bool:
        """The search against a counter that learns clauses. True if that settled the choice."""
        if self._counter is None and (counter := _native_counter()):
            session, start = CountingSession(counter, self.formula, self.seed), time.monotonic()
            with suppress(BackendError), Job(counter.name, counter.count, session.cnf, self.seed) as job:
                while not job.ready() and self._take_turn(job, workload, seconds):
                    pass
                if not self.search.is_finished and (job.ready() or self.session is None):
                    session.known_total(job.result())
                    self._counter = session, time.monotonic() - start
        if self._counter is None:
            self.search.pursue(workload, seconds)
            return False
        # Each query is one more count. Listing a few models, or the search, may yet undercut that.
        session, each = self._counter
        remaining = each * len(workload.queries or ()) / workload.cores
        if remaining > each and session.total() <= LIST_LIMIT:
            self.session = open_session(create("pysat"), self.formula, self.seed)
            return True
        with suppress(OutOfMemory):
            if self.search.pursue(workload, min(seconds, remaining)):
                return False
        if self.session is None or remaining < seconds:
            self.session = session
        return True

    def _take_turn(self, job: Job[int], workload: Workload, seconds: float) -> bool:
        """One slice of the search. False once it has finished, given up or run out of memory."""
        job.worker.police("counting")
        spent, is_alone = self.search.spent, budget().jobs == 1
        try:
            with job.worker.paused() if is_alone else nullcontext():
                goes_on = self.search.is_promising(workload, seconds) and not self.search.advance(
                    spent + TURN + self.search.setup_seconds
                )
        except OutOfMemory:
            return False
        if goes_on and is_alone:
            job.ready(min(TURN * (1 + 2 * spent), 0.5))
        return goes_on


def _native_counter() -> Counter | None:
    for name in ("ganak", "d4"):
        with suppress(BackendError):
            counter = create(name)
            assert isinstance(counter, Counter)
            return counter
    return None
