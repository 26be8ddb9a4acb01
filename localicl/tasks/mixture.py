"""Where an episode's target comes from: one task, a mixture of tasks, or a task's finite pool."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.errors import InputError, brief
from localicl.numbers import Number, to_fraction
from localicl.tasks.definitions import Task, task_named
from localicl.tasks.tensors import read_array

#: A name, several that are equally likely, or a weight for each name.
TaskLike = str | Sequence[str] | Mapping[str, Number]


@dataclass(frozen=True, eq=False)
class Component:
    """A task, and the chance that an episode is one of its."""

    name: str
    task: Task
    share: float
    #: The pool as the user gave it, a target a row.
    pool: Array | None

    def targets(self, n: int) -> Array | None:
        """The pool's (count, units, columns) targets, each with every one of its units first in turn."""
        self.task.check(n)
        if self.pool is None:
            return None
        columns = self.task.columns(n)
        shape = target_shape(self.task, n)
        if self.pool.shape[1:] not in (shape, (*shape, 1)):
            wanted = ", ".join(map(str, shape))
            raise InputError(f"pool must have shape (targets, {wanted}) for n = {n}, not {self.pool.shape}")
        targets = self.pool.reshape(len(self.pool), self.task.units, len(columns))
        for column, chances in enumerate(columns):
            is_valid = np.isin(targets[:, :, column], list(chances)).all(axis=1)
            if not is_valid.all():
                raise InputError(
                    f"pool[{is_valid.argmin()}] is not a target of {self.name}: its column {column} "
                    f"(counting from 0) must be one of {', '.join(map(str, chances))}"
                )
        rotations = [np.roll(targets, shift, axis=1) for shift in range(self.task.units)]
        return np.concatenate(rotations, dtype=np.float32)


def target_shape(task: Task, n: int) -> tuple[int, ...]:
    """As users see one: a single unit is a vector."""
    columns = len(task.columns(n))
    return (columns,) if task.units == 1 else (task.units, columns)


def read_mixture(task: TaskLike, k: int | None, pool: Any) -> list[Component]:
    weights = _weights(task)
    total = sum(weights.values())
    if pool is not None:
        if len(weights) > 1:
            raise InputError("a pool belongs to one task, not to a mixture")
        pool = _read_pool(pool)
    return [Component(name, task_named(name, k), weight / total, pool) for name, weight in weights.items()]


def _weights(task: Any) -> dict[str, float]:
    if isinstance(task, Mapping):
        given = list(task.items())
    else:
        given = [(name, 1) for name in (task if isinstance(task, list | tuple) else [task])]
    if not given:
        raise InputError("a mixture needs at least one task")
    weights: dict[str, float] = {}
    for name, weight in given:
        task_named(name)
        value = float(to_fraction(weight, f"the weight of {name}"))
        if value <= 0:
            raise InputError(f"the weight of {name} must be positive, not {brief(weight)}")
        weights[name] = weights.get(name, 0) + value
    return weights


def _read_pool(pool: Any) -> Array:
    """The harness keeps its pool in a dictionary, with the targets under "w"."""
    targets = read_array(pool.get("w", ()) if isinstance(pool, Mapping) else pool, "pool")
    if targets.ndim < 2 or not len(targets):
        raise InputError(f"pool must be an array with a target in each row, not of shape {targets.shape}")
    return targets
