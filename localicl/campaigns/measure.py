"""One backend on one instance, timed in a worker so that nothing it does can end the comparison."""

from __future__ import annotations

import os
import platform
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from localicl import __version__
from localicl.campaigns.instances import Instance
from localicl.campaigns.usage import Usage
from localicl.engine.backend import DEFAULT_TOLERANCE
from localicl.engine.calls import Count, OnlyRounded, as_rounded, count_file, count_interval
from localicl.engine.protocol import Backend, Counter
from localicl.errors import (
    BackendBroken,
    BackendNotInstalled,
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
from localicl.numbers import Rounded, to_decimal, to_text
from localicl.runtime.limits import Limits, budget
from localicl.runtime.process import POLL_SECONDS
from localicl.runtime.stopwatch import covered_seconds, solver_spans
from localicl.runtime.worker import Job, isolated
from localicl.warmup import warm_up

#: The worker is killed if it has not stopped itself this long after the time limit.
GRACE_SECONDS = 0.7
#: And if it holds this much more than twice the memory limit.
GRACE_BYTES = 1 << 30
#: The limit on the tiny problem that makes a solver load.
WARMING_SECONDS = 5
#: A weighted count is logged to this many digits, and so with at least this relative error.
DIGITS = 30
LEAST_ROUNDING = 10.0 ** (1 - DIGITS)

#: The first kind that fits an error gives the run's status. Any other error is a crash.
_STATUSES = {
    OutOfMemory: "memory",
    LimitExceeded: "timeout",
    BackendNotInstalled: "unavailable",
    BackendBroken: "unavailable",
    BackendUnsuitable: "unsuitable",
    InputError: "unsuitable",
}

#: In a worker, the backends whose code is loaded and whose own workers are running.
_warmed: list[Backend] = []


@dataclass(frozen=True)
class Task:
    """`run` holds what is asked, and has no result yet."""

    run: Run
    instance: Instance
    backend: Backend
    cores: int


def stamped(run: Run) -> Run:
    """With where and when it is made."""
    return replace(
        run,
        host=platform.node(),
        date=datetime.now(UTC).isoformat(timespec="milliseconds"),
        versions={"localicl": __version__, "python": platform.python_version()},
    )


def measure(task: Task) -> Run:
    run = stamped(task.run)
    try:
        problem = task.instance.read()
        with Job[Any](run.backend, _warm, task.backend) as job:
            job.result()
            return _watched(job, run, problem, task)
    except LocalICLError as error:
        return failed(run, error)


def _watched(job: Job[Run], run: Run, problem: Problem, task: Task) -> Run:
    limits = Limits(run.timeout, run.memory, task.cores)
    # The worker keeps to its limits itself. These wider ones are for when it cannot, and charge what it
    # holds to this run alone.
    backstop = Limits(
        run.timeout and run.timeout + GRACE_SECONDS,
        2 * run.memory + GRACE_BYTES if run.memory else budget().memory,
    )
    usage = Usage(job.worker)
    start = time.perf_counter()
    try:
        with backstop.applied():
            job.send(_timed, run, problem, task.backend, task.instance.path, limits)
            while not job.ready(POLL_SECONDS):
                usage.sample()
                job.worker.police(run.backend)
            usage.sample()
            run = job.result()
    except LocalICLError as error:
        run = replace(failed(run, error), wall=time.perf_counter() - start)
    # From outside, CPU time comes in ticks of 10 ms, so of a short run the worker's own clock knows more.
    return replace(run, cpu=round(max(usage.cpu, run.cpu or 0), 6), peak_memory=usage.peak_memory or None)


def _warm(backend: Backend) -> None:
    """Starting processes and loading code is kept out of the timings."""
    if backend in _warmed:
        return
    if backend.requires:
        with suppress(LocalICLError), Limits(WARMING_SECONDS).applied():
            Posterior(generate("disjunction", 4, 2, 2, queries=1), backend).predict()
    elif isinstance(backend, Counter) and type(backend).run is Counter.run:
        isolated(backend.name, repr, backend)  # This starts its worker, and imports its module there.
    if not isinstance(backend, Counter) or hasattr(backend, "open"):
        warm_up()
    _warmed.append(backend)


def failed(run: Run, error: LocalICLError) -> Run:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), "crashed")
    return replace(run, status=status, message=str(error))


def _timed(run: Run, problem: Problem, backend: Backend, path: str | None, limits: Limits) -> Run:
    cpu_start = time.process_time()
    start = time.perf_counter()
    with solver_spans() as spans:
        try:
            with limits.applied():
                run = answered(run, problem, backend, path)
        except LocalICLError as error:
            run = failed(run, error)
            _warmed.clear()  # The solver's own worker may have been killed.
    wall = time.perf_counter() - start
    run = replace(run, wall=wall, cpu=time.process_time() - cpu_start)
    if spans and isinstance(backend, Counter):
        solving = covered_seconds(spans)
        return replace(run, wall=solving, encoding_time=wall - solving)
    return run


def answered(run: Run, problem: Problem, backend: Backend, path: str | None) -> Run:
    """The run with its answer. An executable reads the file at `path` itself, if it can."""
    # On another machine of a cluster the file may be absent.
    if path and run.question == "count" and os.path.isfile(path):
        count = count_file(backend, path, problem, run.seed)
        if count is not None:
            return _with_count(replace(run, own_file=True, routes=[backend.name]), count)
    tolerance = run.options["tolerance"] if run.guarantee == "bounds" else DEFAULT_TOLERANCE
    posterior = Posterior(problem, backend, run.seed, tolerance=tolerance)
    if run.question == "p":
        return _with_probabilities(run, posterior)
    count = _count(posterior)
    routes = list(posterior.routes) or [backend.name]
    return _with_count(replace(run, guarantee=posterior.guarantee, routes=routes), count)


def _count(posterior: Posterior) -> Count:
    if posterior.problem.unit is not None:
        return posterior.decimal_count()
    try:
        return posterior.count()
    except OnlyRounded as error:
        if error.count is None or error.counter != posterior.backend:
            raise
        return error.count


def _with_count(run: Run, count: Count) -> Run:
    if isinstance(count, Rounded):
        run = replace(run, values=[to_decimal(count.value, DIGITS)], rounding=count.error + LEAST_ROUNDING)
    else:
        run = replace(run, values=[to_text(count)])
    if run.guarantee != "pac":
        return run
    low, high = count_interval(as_rounded(count).value, run.options["epsilon"], run.rounding)
    return replace(run, low=[to_decimal(low)], high=[to_decimal(high)])


def _with_probabilities(run: Run, posterior: Posterior) -> Run:
    try:
        answer = posterior.predict(fractions=run.guarantee == "exact")
    except Inconsistent:
        return replace(run, routes=list(posterior.routes), message="no description fits the context")
    run = replace(run, guarantee=answer.guarantee, routes=list(answer.routes))
    if answer.fractions:
        return replace(run, values=list(map(to_text, answer.fractions)))
    values, low, high = (list(map(repr, array.tolist())) for array in (answer.p, answer.low, answer.high))
    return replace(run, values=values, low=low, high=high)
