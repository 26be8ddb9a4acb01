"""Backends side by side on the same instances, resumably."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, replace
from typing import Any

from localicl.campaigns.measure import Task, measure
from localicl.campaigns.verdicts import Comparison, judge
from localicl.engine.config import resolve
from localicl.engine.protocol import Backend, LpSolver
from localicl.engine.registry import version
from localicl.errors import BackendUnsuitable, InputError
from localicl.formats.files import Path, suffix
from localicl.formats.load import FORMATS, load
from localicl.formats.log import Run, open_log
from localicl.model.families import FAMILIES
from localicl.model.generate import Recipe
from localicl.model.inputs import whole_number
from localicl.model.noise import flip_rates
from localicl.model.problem import Problem
from localicl.runtime.executors import run_tasks
from localicl.runtime.limits import Limits, core_count

Instance = Path | Problem | Recipe


def compare(
    instances: Instance | Iterable[Instance],
    backends: Sequence[str | Backend],
    *,
    log: Path | None = None,
    timeout: float | None = None,
    memory: int | str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    executor: Executor | None = None,
    config: Path | None = None,
    repeats: int = 1,
    **reading: Any,
) -> Comparison:
    """Runs each backend on each instance: p if it has queries, and otherwise its count.

    An instance is a file, a folder, a `Problem`, or a family such as "perceptron:n=30,k=5,m=20", which
    is drawn `repeats` times. Runs that `log` already holds are not repeated. If no backend is exact,
    `auto` is added for reference. `family`, `noise` and `prior` say how to read the files.
    """
    at_once = Limits(jobs=jobs).jobs or core_count()
    limits, chosen = Limits(timeout, memory, 1 if executor else max(core_count() // at_once, 1)), {}
    for spec in [backends] if isinstance(backends, str) else backends:
        backend = resolve(spec, config)
        if isinstance(backend, LpSolver):
            raise BackendUnsuitable(f"{backend.name} solves linear programs, and counts nothing")
        chosen[spec if isinstance(spec, str) else repr(spec)] = backend
    if all(backend.capabilities.guarantee != "exact" for backend in chosen.values()):
        chosen["auto"] = resolve("auto")
    given = [instances] if isinstance(instances, str | os.PathLike | Problem | Recipe) else instances
    problems = list(_problems(given, whole_number(repeats, "repeats", 1), **reading))
    groups = [_tasks(name, problem, chosen, limits, whole_number(seed, "seed")) for name, problem in problems]
    with open_log(log) as (logged, append), Limits(jobs=jobs).applied():
        runs = {run.key: run for run in logged}
        todo = {task.run.key: task for group in groups for task in group if task.run.key not in runs}
        runs |= {
            run.key: run for run in run_tasks("comparing", measure, list(todo.values()), executor, append)
        }
    named = [
        [replace(runs[t.run.key], instance=t.run.instance, backend=t.run.backend) for t in g] for g in groups
    ]
    return Comparison([row for group in named for row in judge(group)])


def _problems(
    instances: Iterable[Instance],
    repeats: int,
    family: str | None = None,
    noise: Any = None,
    prior: Any = None,
) -> Iterator[tuple[str, Problem]]:
    for number, item in enumerate(instances, 1):
        if isinstance(item, str) and item.partition(":")[0] in FAMILIES and not os.path.exists(item):
            item = Recipe.parse(item)
        if isinstance(item, Recipe):
            recipes = (replace(item, seed=item.seed + i) for i in range(repeats))
            found = [(str(recipe), recipe.draw()[0]) for recipe in recipes]
        elif isinstance(item, Problem):
            found = [(f"problem {number}", item)]
        else:
            found = [(path, load(path, family)) for path in _files(os.fspath(item), family)]
        yield from ((name, problem.assuming(noise, prior)) for name, problem in found)


def _files(path: str, family: str | None) -> list[str]:
    """In a folder, tables count only if a class is given, since they are often notes beside the instances."""
    if not os.path.isdir(path):
        return [path]
    kinds = [extension for extension, kind in FORMATS.items() if family or kind != "csv"]
    files = sorted(
        os.path.join(root, name)
        for root, _, names in os.walk(path)
        for name in names
        if suffix(name) in kinds
    )
    if not files:
        raise InputError(f"{path}: the folder has no file that ends in {', '.join(kinds)}")
    return files


def _tasks(
    name: str, problem: Problem, backends: dict[str, Backend], limits: Limits, seed: int
) -> list[Task]:
    content, tasks = _digest(problem), []
    for label, backend in backends.items():
        options, memory = (
            json.loads(json.dumps(asdict(backend), default=repr)),
            limits.memory and int(limits.memory),
        )
        identity = [content, backend.name, options, limits.timeout and float(limits.timeout), memory, seed]
        key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]
        facts = (
            backend.capabilities.guarantee,
            version(type(backend)),
            seed,
            options,
            limits.timeout,
            memory or None,
        )
        run = Run(key, name, label, "solved", *facts, "p" if len(problem.queries) else "count")
        tasks.append(Task(run, problem, backend, limits.jobs or 1))
    return tasks


def _digest(problem: Problem) -> str:
    """Of what the answer depends on. Logs are keyed by it, so it must stay the same in later releases."""
    numbers = [
        flip_rates(problem.noise)[0].as_integer_ratio(),
        (problem.unit.exact() if problem.unit else 0).as_integer_ratio(),
        *problem.weights.pairs,
    ]
    digest = hashlib.sha256(repr([problem.unit is None, [list(map(hex, pair)) for pair in numbers]]).encode())
    arrays = [problem.labels, problem.weights.index, *([] if problem.shown is None else [problem.shown])]
    for f in (problem.examples, problem.constraints, problem.queries):
        arrays += [f.kinds, f.starts, f.literals, f.values]
    for array in arrays:
        digest.update(len(array).to_bytes(8) + array.astype("<i4").tobytes())
    return digest.hexdigest()
