"""Two ways to one answer, side by side."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import copy_context
from dataclasses import replace
from queue import SimpleQueue
from threading import Event, Thread
from typing import TypeVar

from localicl.errors import BackendError, BackendFailed, OutOfMemory, OutOfReach
from localicl.runtime.limits import available, budget, within
from localicl.runtime.progress import explain

T = TypeVar("T")

#: With fewer bytes than this, one side might take those that the other needs.
ROOM_FOR_TWO = 1 << 30
#: The errors after which the other side may yet answer.
GIVING_UP = (BackendError, OutOfMemory, OutOfReach)


def can_race() -> bool:
    return budget().jobs > 1 and available() > ROOM_FOR_TWO


def to_report(ours: BaseException, theirs: BaseException) -> BaseException:
    """If both sides give up. A crash may be mended, and so says more than that we are out of reach."""
    return theirs if isinstance(ours, OutOfReach) and isinstance(theirs, BackendFailed) else ours


def first_of(ours: Callable[[], T], theirs: Callable[[], T]) -> T:
    """The first answer, with one core kept for theirs. It does not wait for the loser's next checkpoint."""
    outcomes: SimpleQueue[tuple[Callable[[], T], T | BaseException]] = SimpleQueue()
    is_over = Event()

    def watch() -> None:
        if is_over.is_set():
            raise InterruptedError

    shares = {
        ours: replace(budget(), watch=watch, jobs=max(budget().jobs - 1, 1)),
        theirs: replace(budget(), watch=watch, jobs=1, progress=None),
    }

    def run(side: Callable[[], T]) -> None:
        try:
            with within(shares[side]):
                outcomes.put((side, side()))
        except BaseException as error:
            outcomes.put((side, error))

    errors: dict[Callable[[], T], BaseException] = {}
    try:
        for side in (theirs, ours):
            Thread(target=copy_context().run, args=(run, side)).start()
        while len(errors) < 2:
            side, outcome = outcomes.get()
            if not isinstance(outcome, BaseException):
                return outcome
            if not isinstance(outcome, GIVING_UP):
                raise outcome
            explain("one side of the race gave up: %s", outcome)
            errors[side] = outcome
        raise to_report(errors[ours], errors[theirs])
    finally:
        is_over.set()
