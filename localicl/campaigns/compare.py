"""Backends side by side on the same instances, resumably."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

from localicl.campaigns.comparison import Comparison
from localicl.campaigns.instances import Instance, Source, find_instances, read_all
from localicl.campaigns.measure import Task, measure, stamped
from localicl.campaigns.resuming import History, key_of, options_of
from localicl.engine.backend import DEFAULT_TOLERANCE
from localicl.engine.config import resolve
from localicl.engine.protocol import Backend, LpSolver
from localicl.errors import BackendError, BackendUnsuitable, InputError
from localicl.formats.files import Path
from localicl.formats.log import Run, open_log
from localicl.formats.reference import Published, find_published
from localicl.learners.posterior import read_tolerance
from localicl.numbers import whole_number
from localicl.runtime.executors import run_tasks
from localicl.runtime.limits import Limits, core_count


def compare(
    instances: Source | Iterable[Source],
    backends: Sequence[str | Backend],
    *,
    log: Path | None = None,
    reference: Path | None = None,
    timeout: float | None = None,
    memory: int | str | None = None,
    seed: int = 0,
    repeats: int = 1,
    tolerance: float = DEFAULT_TOLERANCE,
    jobs: int | None = None,
    executor: Executor | None = None,
    config: Path | None = None,
    on_run: Callable[[Run], object] | None = None,
    **reading: Any,
) -> Comparison:
    """Runs each backend on each instance: p if it has queries, and otherwise its count.

    An instance is a file, a folder, a `Problem`, or a family such as "perceptron:n=30,k=5,m=20". A family
    is drawn `repeats` times; any other instance is run with that many seeds on backends that use one.
    Runs that `log` already holds are not repeated, and `on_run` is given each new one as it ends.
    `reference` is a table of published counts. With neither that nor an exact backend, `auto` is added.
    `noise`, `prior` and the keywords of `load` say how to read the instances.
    """
    seeds = range(whole_number(seed, "seed"), seed + whole_number(repeats, "repeats", 1))
    at_once = Limits(jobs=jobs).jobs or core_count()
    limits = Limits(timeout, memory, 1 if executor else max(core_count() // at_once, 1))
    entrants = entrants_of(backends, config, tolerance)
    if not entrants:
        raise InputError("name at least one backend to compare")
    if reference is None and all(entrant.blank.guarantee != "exact" for entrant in entrants):
        entrants += entrants_of(["auto"])
    found = find_instances(instances, repeats, **reading)
    published = find_published(reference, [instance.name for instance in found])

    with open_log(log) as (logged, append), Limits(jobs=jobs).applied():
        found = list(read_all(found, keep_all=executor is not None))
        if found and all(instance.fault for instance in found):
            raise InputError(found[0].fault)
        history = History(logged)
        runs: dict[str, Run] = {}

        def finished(run: Run) -> None:
            runs[run.key] = run
            if run.status != "unavailable":
                append(run)
            if on_run:
                on_run(run)

        asked: dict[str, list[Run]] = {}
        to_do: dict[str, Task] = {}
        for instance in found:
            if instance.fault:
                run = _unreadable(instance)
                asked[instance.name] = [run]
                runs[run.key] = run
                if not history.holds(run.key):
                    finished(run)
                continue
            tasks = list(_tasks(instance, entrants, seeds, limits, published.get(instance.name)))
            asked[instance.name] = [task.run for task in tasks]
            for task in tasks:
                if earlier := history.find(task.run, task.backend):
                    runs[task.run.key] = earlier
                else:
                    to_do.setdefault(task.run.key, task)
        run_tasks("comparing", measure, list(to_do.values()), executor, finished)

    return Comparison.of(
        ([_as_asked(runs[run.key], run) for run in own], published.get(name)) for name, own in asked.items()
    )


@dataclass(frozen=True)
class Entrant:
    """A backend, and a run of it that has as yet no instance and no result."""

    backend: Backend
    blank: Run


def entrants_of(
    backends: Sequence[str | Backend], config: Path | None = None, tolerance: float = DEFAULT_TOLERANCE
) -> list[Entrant]:
    entrants = {}
    for spec in [backends] if isinstance(backends, str | Backend) else backends:
        backend = resolve(spec, config)
        if isinstance(backend, LpSolver):
            raise BackendUnsuitable(f"{backend.name} solves linear programs, and counts nothing")
        label = spec if isinstance(spec, str) else repr(spec)
        guarantee = backend.capabilities.guarantee
        options = options_of(backend)
        if guarantee == "bounds":
            options["tolerance"] = read_tolerance(tolerance)
        entrants[label] = Entrant(
            backend, Run("", "", label, "solved", guarantee, _version(backend), 0, options)
        )
    return list(entrants.values())


def _version(backend: Backend) -> str:
    try:
        return backend.version()
    except BackendError:
        return "unknown"  # Its runs will say what is wrong, unless they go to a machine that has it.


def _unreadable(instance: Instance) -> Run:
    """The one row of a file that cannot be read. It belongs to no backend."""
    run = Run("", instance.name, "", "unreadable", "", "", 0, message=instance.fault)
    return stamped(replace(run, key=key_of(run, instance.name + instance.fault)))


def _tasks(
    instance: Instance, entrants: list[Entrant], seeds: range, limits: Limits, published: Published | None
) -> Iterator[Task]:
    facts: dict[str, Any] = {
        "instance": instance.name,
        "content": instance.content,
        "question": instance.question,
        "timeout": limits.timeout,
        "memory": limits.memory,
    }
    if published and instance.question == "count":
        facts |= {"reference": published.value, "reference_rounding": published.rounding}
    for entrant in entrants:
        backend = entrant.backend
        own_seeds = seeds[:1] if instance.is_drawn else seeds
        for seed in own_seeds if backend.uses_seed else [0]:
            run = replace(entrant.blank, seed=seed, **facts)
            yield Task(replace(run, key=key_of(run, backend.name)), instance, backend, limits.jobs or 1)


def _as_asked(run: Run, asked: Run) -> Run:
    """A run may have been logged under other names, limits or references than those of this comparison."""
    names = ("instance", "backend", "content", "timeout", "memory", "reference", "reference_rounding")
    return replace(run, **{name: getattr(asked, name) for name in names})
