"""Exact masses from a list of targets, each carried through the episode."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.experiments.smc.masses import log
from localicl.runtime.kernels import Kernel
from localicl.runtime.limits import checkpoint
from localicl.tasks.context import Contexts, channel
from localicl.tasks.definitions import Task

#: A weight is a float times a power of RANGE, so that long episodes neither overflow nor underflow.
RANGE = 2.0**256
LOG_RANGE = math.log(RANGE)
#: The pairs of a target and a step that are worked on at once.
CHUNK_CELLS = 1 << 20


class Listed(NamedTuple):
    """Targets, each as one episode sees it. A set of steps is a row of 64-bit words."""

    #: (targets,): the number of that episode.
    episodes: Array
    #: (targets, words): the steps at which the target's label is 1.
    positive: Array
    #: (targets, words): the steps whose input shows the pattern that the target plants.
    planted: Array
    #: (targets,): the factor by which each such input is likelier than another.
    boosts: Array
    #: (targets,): the log of the prior.
    log_prior: Array


@Kernel
def _carry(listed: Listed, all_likelihoods: Array, all_sums: Array, all_powers: Array) -> None:
    """Adds each target's weight at each step to the mass of its label there.

    all_likelihoods       (episodes, steps, 2) in: the chance of the step's label, by the target's own
    all_sums, all_powers  (episodes, steps, 2) in and out: the masses, as sums * RANGE ** powers
    """
    for target in range(len(listed.log_prior)):
        episode = listed.episodes[target]
        likelihoods = all_likelihoods[episode]
        sums = all_sums[episode]
        powers = all_powers[episode]
        power = int(listed.log_prior[target] / LOG_RANGE)
        weight = math.exp(listed.log_prior[target] - power * LOG_RANGE)
        boost = listed.boosts[target]
        for step in range(len(likelihoods)):
            label = (listed.positive[target, step >> 6] >> (step & 63)) & 1
            is_planted = (listed.planted[target, step >> 6] >> (step & 63)) & 1
            weight *= boost if is_planted else 1.0
            while weight > RANGE:
                weight /= RANGE
                power += 1
            while weight < 1 / RANGE:
                weight *= RANGE
                power -= 1
            gap = power - powers[step, label]
            if gap == 0:
                sums[step, label] += weight
            elif gap > 0 or sums[step, label] == 0:
                sums[step, label] = sums[step, label] * RANGE ** -abs(gap) + weight
                powers[step, label] = power
            else:
                sums[step, label] += weight * RANGE**gap
            weight *= likelihoods[step, label]
            if weight == 0:
                break


def as_words(flags: Array) -> Array:
    """(..., steps) Booleans as (..., words) sets of steps."""
    *shape, steps = flags.shape
    padded = np.zeros((*shape, -(-steps // 64) * 64), bool)
    padded[..., :steps] = flags
    return np.packbits(padded, bitorder="little").view("<i8").reshape(*shape, -1)


def carried(task: Task, listed: Listed, likelihoods: Array) -> Array:
    """The (episodes, steps, 2) masses of these targets, given each label's chance by the target's own."""
    steps = likelihoods.shape[1]
    sums = np.zeros(likelihoods.shape)
    powers = np.zeros(likelihoods.shape, np.int64)
    chunk = 16 * CHUNK_CELLS // steps + 1
    for start in range(0, len(listed.log_prior), chunk):
        checkpoint()
        part = Listed(*(column[start : start + chunk] for column in listed))
        _carry(part, likelihoods, sums, powers, work=10 * len(part.log_prior) * steps)
    unplanted = math.log(1 - task.planting) * np.arange(1, steps + 1)
    masses: Array = log(sums) + powers * LOG_RANGE + unplanted[:, None]
    return masses


def target_count(task: Task, n: int) -> int:
    """For a task whose weights are independent."""
    return int(math.prod(map(len, task.columns(n))) ** task.units)


def every_target_masses(task: Task, contexts: Contexts) -> Array:
    """For a task whose weights are independent."""
    return _masses(task, _every_target(task, contexts.n, _chunk(contexts)), contexts)


def pool_masses(task: Task, pool: Array, contexts: Contexts) -> Array:
    """Under a uniform prior on the rows of `pool`."""
    parts = np.array_split(pool, -(-len(pool) // _chunk(contexts)))
    return _masses(task, ((part, np.full(len(part), -math.log(len(pool)))) for part in parts), contexts)


def _chunk(contexts: Contexts) -> int:
    return CHUNK_CELLS // max(contexts.steps, contexts.n) + 1


def _every_target(task: Task, n: int, chunk: int) -> Iterator[tuple[Array, Array]]:
    columns = task.columns(n) * task.units
    count = target_count(task, n)
    for start in range(0, count, chunk):
        digits = np.unravel_index(np.arange(start, min(start + chunk, count)), list(map(len, columns)))
        values = [np.array(list(chances), np.float32)[digit] for chances, digit in zip(columns, digits)]
        logs = [np.log(list(map(float, chances.values())))[digit] for chances, digit in zip(columns, digits)]
        yield np.stack(values, axis=1).reshape(len(digits[0]), task.units, -1), np.sum(logs, axis=0)


def _masses(task: Task, parts: Iterable[tuple[Array, Array]], contexts: Contexts) -> Array:
    """Each part has some targets, and the logs of their priors."""
    masses = np.full((len(contexts), contexts.steps, 2), -np.inf)
    likelihoods = channel(contexts.noise)[contexts.labels]
    for targets, log_prior in parts:
        boosts = np.ones(len(targets))
        if task.planting:
            boosts = np.exp(task.log_boosts(contexts.n))[np.count_nonzero(targets[:, 0], axis=1)]
        for episode, xs in enumerate(contexts.xs):
            holds = as_words(task.margins(targets, xs) >= 0)
            positive = np.bitwise_or.reduce(holds, axis=1)
            listed = Listed(np.zeros(len(targets), np.int64), positive, holds[:, 0].copy(), boosts, log_prior)
            own = slice(episode, episode + 1)
            masses[own] = np.logaddexp(masses[own], carried(task, listed, likelihoods[own]))
    return masses
