"""Seeded episodes of the tasks, drawn as the harness draws them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.model.noise import flip_rates, read_rate
from localicl.numbers import whole_number
from localicl.runtime.limits import reserve
from localicl.tasks.mixture import Component, TaskLike, read_mixture, target_shape

#: The memory that drawing takes at its peak, for each entry of the inputs.
BYTES_PER_ENTRY = 16


class TaskEpisodes(NamedTuple):
    """Inputs (count, length, n) and labels (count, length), as ±1 in float32, and each episode's target.

    For a mixture, `targets` is a list that has each episode's task and target as a pair.
    """

    xs: Array
    ys: Array
    targets: Any

    def __repr__(self) -> str:
        count, length, n = self.xs.shape
        return f"<TaskEpisodes: xs, ys and targets of {count} episodes of {length} steps, n = {n}>"


def episodes(
    task: TaskLike,
    n: int = 28,
    count: int = 1280,
    length: int = 40,
    seed: int = 0,
    *,
    noise: Any = 0,
    k: int | None = None,
    pool: Any = None,
) -> TaskEpisodes:
    """`count` episodes of `length` examples. The other settings mean what they do for `BayesBaseline`."""
    components = read_mixture(task, k, pool)
    shape = (whole_number(count, "count"), whole_number(length, "length"), whole_number(n, "n", 1))
    flip_chances = np.array(flip_rates(read_rate(noise)), float)
    reserve(BYTES_PER_ENTRY * count * (length + 1.0) * n, "this many episodes")
    rng = np.random.default_rng(whole_number(seed, "seed"))

    xs = rng.choice(np.array([-1, 1], np.float32), shape)
    labels = np.empty(shape[:2], np.uint8)
    owners = rng.choice(len(components), count, p=[component.share for component in components])
    drawn = []
    for index, component in enumerate(components):
        own = owners == index
        xs[own], labels[own], targets = _draw(component, xs[own], rng)
        drawn.append(targets)
    labels ^= rng.random(labels.shape) < flip_chances[labels]
    ys = 2 * labels.astype(np.float32) - 1

    if len(components) == 1:
        return TaskEpisodes(xs, ys, drawn[0])
    queues = list(map(iter, drawn))
    return TaskEpisodes(xs, ys, [(components[owner].name, next(queues[owner])) for owner in owners])


def _draw(component: Component, xs: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """From uniform inputs: the inputs after planting, their true labels, and the targets."""
    task = component.task
    count, length, n = xs.shape
    pool = component.targets(n)
    targets = task.draw_targets(rng, count, n) if pool is None else rng.choice(pool, count)
    if task.planting:
        is_planted = rng.random((count, length, 1)) < float(task.planting)
        term = targets[:, :1]
        xs = np.where(is_planted & (term != 0), term, xs)
    labels = task.margins(targets, xs).max(axis=1) >= 0
    if task.is_mirrored:
        xs = -xs
        labels = ~labels
    return xs, labels, targets.reshape(count, *target_shape(task, n))
