"""One backend on one instance, timed in a worker so that nothing it does can end the comparison."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any

import psutil

from localicl.engine.protocol import Backend, Counter
from localicl.errors import (
    BackendUnsuitable,
    Inconsistent,
    InputError,
    LimitExceeded,
    LocalICLError,
    OutOfMemory,
)
from localicl.formats.log import Run
from localicl.learners.posterior import Posterior
from localicl.model.generate import generate
from localicl.model.problem import Problem
from localicl.numbers import to_text
from localicl.runtime.limits import Limits
from localicl.runtime.worker import Job
from localicl.warmup import warm_up

#: The worker is killed if it has not stopped itself this long after the time limit.
GRACE_SECONDS = 0.7


@dataclass(frozen=True)
class Task:
    run: Run
    problem: Problem
    backend: Backend
    cores: int


def measure(task: Task) -> Run:
    run, start = task.run, time.perf_counter()
    try:
        with Job[Any](run.backend, _warm, task.backend) as job:
            job.result()
            start = time.perf_counter()
            with Limits(run.timeout and run.timeout + GRACE_SECONDS).applied():
                job.send(_timed, task, Limits(run.timeout, run.memory, task.cores))
                result: Run = job.result()
                return result
    except LocalICLError as error:
        return replace(_failed(run, error), wall=time.perf_counter() - start)


@cache
def _warm(backend: Backend) -> None:
    """Starting processes and loading code is kept out of the timings."""
    with suppress(LocalICLError), Limits(5).applied():
        if backend.requires:
            Posterior(generate("disjunction", 4, 2, 2, queries=1), backend).predict()
    if not isinstance(backend, Counter) or hasattr(backend, "open"):
        warm_up()


def _failed(run: Run, error: LocalICLError) -> Run:
    kinds = {
        OutOfMemory: "memory",
        LimitExceeded: "timeout",
        BackendUnsuitable: "unsuitable",
        InputError: "unsuitable",
    }
    status = next((status for kind, status in kinds.items() if isinstance(error, kind)), "crashed")
    return replace(run, status=status, message=str(error))


def _timed(task: Task, limits: Limits) -> Run:
    with _Meter() as meter:
        start = time.perf_counter()
        try:
            with limits.applied():
                run = _answered(task)
        except LocalICLError as error:
            run = _failed(task.run, error)
        wall = time.perf_counter() - start
    return replace(run, wall=wall, cpu=meter.cpu, peak_memory=meter.peak)


def _answered(task: Task) -> Run:
    run, posterior = task.run, Posterior(task.problem, task.backend, task.run.seed)
    if run.question == "count":
        count = posterior.weighted_count()
        slack = 1 + Fraction(str(run.options.get("epsilon", 0)))
        bounds = [[to_text(count / slack)], [to_text(count * slack)]] if run.guarantee == "pac" else [[], []]
        return replace(run, values=[to_text(count)], low=bounds[0], high=bounds[1])
    try:
        answer = posterior.predict(fractions=run.guarantee == "exact")
    except Inconsistent:
        return replace(run, message="no description fits the context")
    if answer.fractions:
        return replace(run, values=list(map(to_text, answer.fractions)))
    values, low, high = (list(map(repr, array.tolist())) for array in (answer.p, answer.low, answer.high))
    return replace(run, values=values, low=low, high=high)


class _Meter:
    """The CPU time of this process and its descendants, and the peak memory of those that worked."""

    def __enter__(self) -> _Meter:
        self._before: dict[int, float] = {}
        self.peak, self._stop = 0, threading.Event()
        self._before, self._start = self._sample(), self._seconds()
        self.peak = 0
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self.cpu = max(
            self._seconds() - self._start + sum(self._sample().values()) - sum(self._before.values()), 0
        )

    @staticmethod
    def _seconds() -> float:
        return time.process_time() + sum(psutil.Process().cpu_times()[2:4])

    def _sample(self) -> dict[int, float]:
        seconds, memory = {}, psutil.Process().memory_info().rss
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                seconds[child.pid] = sum(child.cpu_times()[:4])
                memory += child.memory_info().rss * (seconds[child.pid] != self._before.get(child.pid))
        self.peak = max(self.peak, memory)
        return seconds

    def _watch(self) -> None:
        while not self._stop.wait(0.05):
            self._sample()
