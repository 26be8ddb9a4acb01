"""A counter that has the whole formula on a core of its own, while we presolve and solve on the others."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from threading import Lock

from localicl.compile.formula import Formula
from localicl.engine.policy import POLICY
from localicl.engine.portfolio import Route
from localicl.engine.workload import Workload
from localicl.errors import BackendError, LocalICLError, OutOfMemory, on_command_line
from localicl.model.functions import UNSET
from localicl.runtime.limits import budget, checkpoint, within
from localicl.runtime.progress import explain
from localicl.runtime.racing import GIVING_UP, can_race, to_report
from localicl_backends.shared.timings import SECONDS

#: So few bits are enumerated, or else searched, before any counter could start.
FEW_BITS, FEW_BITS_IF_PROJECTED = 24, 12
#: A command counts so many seconds as spent already.
HEAD_START = 2 * SECONDS["worker"]


class Overtaken(Exception):
    """The counter has the total, so our own work can end."""


def is_worth_racing(formula: Formula, workload: Workload) -> bool:
    """Counters are at their best on clauses, and slow on the encodings of other functions."""
    few = FEW_BITS if formula.shown is None else FEW_BITS_IF_PROJECTED
    if formula.n <= few or len(formula.soft) or not workload.is_total:
        return False
    is_cnf = (formula.hard.are_clauses | (formula.hard.constants != UNSET)).all()
    return bool(is_cnf) and can_race()


@contextmanager
def racing(route: Route, workload: Workload) -> Iterator[None]:
    """Ends the work inside with `Overtaken` once the route has the total, or waits if that work gives up."""
    race = _Race(route, workload)
    try:
        with within(replace(budget(), watch=race.watch)):
            checkpoint()
            yield
    except GIVING_UP as error:
        explain("our own routes gave up: %s", error)
        while race.failure is None:
            checkpoint()
            race.advance(POLICY.turn)
        raise to_report(error, race.failure) from None
    finally:
        route.stop()


class _Race:
    """The counter starts once we have spent as long as starting it takes, so quick jobs never pay for it.

    A command does not wait for that, as merely loading our own routes will take it longer.
    """

    def __init__(self, route: Route, workload: Workload) -> None:
        #: Why the counter gave up, if it has.
        self.failure: LocalICLError | None = None
        self._route = route
        self._workload = workload
        self._start = time.monotonic() - on_command_line.get() * HEAD_START
        self._delay: float | None = None
        self._outer_watch = budget().watch
        self._outer_context = copy_context()
        self._lock = Lock()

    def watch(self) -> None:
        """For our own work's checkpoints, in any of its threads."""
        if self._outer_watch:
            self._outer_watch()
        if self.failure is None and self._is_due():
            with self._lock:
                self._outer_context.run(self.advance, 0)

    def _is_due(self) -> bool:
        elapsed = time.monotonic() - self._start
        if elapsed < SECONDS["worker"]:
            return False
        if self._delay is None:
            self._delay = self._route.estimate(self._workload).next_step
        return elapsed > self._delay

    def advance(self, seconds: float) -> None:
        try:
            self._route.advance(self._workload, seconds)
        except (BackendError, OutOfMemory) as error:
            explain("%s gave up: %s", self._route.name, error)
            self.failure = error
        if self._route.estimate(self._workload).is_firm:
            explain("%s ends first, on the whole formula", self._route.name)
            raise Overtaken
