"""The exact predictive after every prefix of every episode."""

from __future__ import annotations

import math
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Episodes, likelihood, posterior_formula, prior_formula
from localicl.engine.arithmetic import log_numbers
from localicl.engine.config import BackendLike
from localicl.engine.protocol import Backend, Engine
from localicl.engine.sat import list_models
from localicl.errors import BackendUnsuitable, Inconsistent, InputError
from localicl.learners.posterior import NEAR_HALF, Posterior
from localicl.model.families import LocalClass, checked_family
from localicl.model.inputs import numeric, read_labels
from localicl.model.noise import read_noise
from localicl.model.problem import Problem
from localicl.runtime.executors import run_tasks
from localicl.runtime.threads import SLICE_WORK, spread

#: A posterior on at most this many descriptions is listed, and carried through the remaining steps.
LIST_LIMIT = 2000
#: Episodes go to an executor in this many tasks at most.
TASKS = 64


@dataclass(frozen=True)
class Batch:
    """Episodes of equal length, end to end in one problem's examples. The first is number `first`."""

    problem: Problem
    steps: int
    first: int = 0

    def __len__(self) -> int:
        return len(self.problem.labels) // max(self.steps, 1)

    def rows(self, first: int, last: int) -> Problem:
        problem = self.problem
        return replace(
            problem, examples=problem.examples.take(np.arange(first, last)), labels=problem.labels[first:last]
        )

    def cut(self, first: int, last: int) -> Batch:
        return Batch(self.rows(first * self.steps, last * self.steps), self.steps, self.first + first)

    def prefix(self, episode: int, step: int) -> Problem:
        """The examples before a step, with that step's input as the query."""
        start = episode * self.steps
        return replace(self.rows(start, start + step), queries=self.problem.examples.take([start + step]))


def predictive_curves(
    family: LocalClass,
    xs: Any,
    ys: Any,
    noise: Any = 0.0,
    prior: Any = None,
    backend: BackendLike = None,
    executor: Executor | None = None,
    *,
    exact_ties: bool = False,
    **settings: Any,
) -> Array:
    """From (B, T, n) inputs and (B, T) labels, the (B, T) array of p_S(xs[:, t]) given examples 0..t-1.

    With `exact_ties`, a value within rounding of 1/2 is put on its true side, so that `p >= 0.5` is the
    Bayes label. The other settings are `timeout`, `memory`, `jobs` and `seed`.
    """
    inputs = numeric(xs, "xs")
    if inputs.ndim != 3:
        raise InputError(f"xs must have shape (episodes, steps, n), not {inputs.shape}")
    for at in np.argwhere((inputs != 0) & (np.abs(inputs) != 1))[:1].tolist():
        raise InputError(f"xs{at} is {inputs[tuple(at)]}; entries must be -1, 0 or 1")
    labels = read_labels(ys, inputs.shape[:2], "ys")[0]
    rows = inputs.reshape(labels.size, inputs.shape[2])
    batch = Batch(Problem.of(checked_family(family), rows, labels.ravel(), noise, prior), labels.shape[1])
    return batch_curves(batch, backend, executor, exact_ties, **settings).reshape(labels.shape)


def batch_curves(
    batch: Batch, backend: BackendLike, executor: Executor | None, exact_ties: bool, **settings: Any
) -> Array:
    start = Posterior(batch.rows(0, 0), backend, **settings)
    if start.guarantee != "exact":
        raise BackendUnsuitable(f"curves are exact, and {start.backend.name} is not")
    tasks = min(len(batch), 1 if executor is None else TASKS)
    pieces = [
        batch.cut(*span) for span in pairwise(len(batch) * i // max(tasks, 1) for i in range(tasks + 1))
    ]
    with start.limits.applied():
        task = partial(_curves, start.backend, start.seed, exact_ties)
        return np.concatenate([np.zeros((0, batch.steps)), *run_tasks("", task, pieces, executor)])


def _curves(backend: Backend, seed: int, exact_ties: bool, batch: Batch) -> Array:
    problem, noise = batch.problem, read_noise(batch.problem.noise)
    prior, odds = prior_formula(problem), None
    episodes = Episodes(prior, problem.examples.agreeing(problem.labels), batch.steps, likelihood(problem)[0])
    if len(prior.hard) and len(support := list_models(prior, LIST_LIMIT + 1)) <= LIST_LIMIT and support:
        odds = np.array([_carried(episodes.cut(i, i + 1), support, batch, 0) for i in range(len(batch))])
    elif isinstance(backend, Engine) and (not noise or episodes.odds > 1e-100):
        with suppress(BackendUnsuitable):
            odds = backend.open(prior, seed).curves(episodes)
    if odds is None:
        anew = partial(_by_prefixes, backend, seed, batch, episodes)
        odds = np.array(spread("episodes", anew, range(len(batch)), SLICE_WORK))
    for episode, step in np.argwhere(~odds.any(axis=2))[:1].tolist():
        try:
            Posterior(batch.prefix(episode, step)).predict()
        except Inconsistent as error:
            raise Inconsistent(
                f"episode {batch.first + episode} (counting from 0): {error}", error.examples
            ) from None
    p: Array = np.where(problem.labels.reshape(-1, batch.steps), odds[..., 1], odds[..., 0]) / odds.sum(
        axis=2
    )
    # With no noise and a uniform prior, every sum is a small whole number, and is exact already.
    if exact_ties and (noise or not problem.weights.is_uniform):

        def settle(at: list[int]) -> None:
            p[at[0], at[1]] = Posterior(batch.prefix(*at), backend, seed).predict().p[0]

        spread("ties", settle, np.argwhere(abs(p - 0.5) < NEAR_HALF).tolist(), SLICE_WORK)
    return p


def _carried(episode: Episodes, support: list[list[int]], batch: Batch, first: int) -> Array:
    """The odds from step `first` on, given all the descriptions that are possible at that step."""
    rows, noise = np.array(support, np.uint8), read_noise(batch.problem.noise)
    wrong = episode.agreements.evaluate(rows)[:, first:] == 0
    errors = wrong.cumsum(axis=1) - wrong
    logs = np.take_along_axis(log_numbers(episode.prior)[0], rows.T, 1).sum(axis=0)[:, None]
    if noise:
        logs = logs + errors * (math.log2(noise.numerator) - math.log2(noise.denominator - noise.numerator))
    else:
        logs = np.where(errors, -np.inf, logs)
    weights = np.exp2(logs - logs.max(axis=0, initial=-1e300))
    return np.stack([(weights * wrong).sum(axis=0), (weights * ~wrong).sum(axis=0)], axis=1)


def _by_prefixes(backend: Backend, seed: int, batch: Batch, episodes: Episodes, episode: int) -> Array:
    """Each prefix on its own, until the posterior is narrow enough to list."""
    odds = np.zeros((batch.steps, 2))
    for step in range(batch.steps):
        problem = batch.prefix(episode, step)
        posterior = Posterior(problem, backend, seed)
        if not problem.noise and posterior.count() <= LIST_LIMIT:
            if support := list_models(posterior_formula(problem), LIST_LIMIT):
                odds[step:] = _carried(episodes.cut(episode, episode + 1), support, batch, step)
            break
        answer, label = posterior.predict(), batch.problem.labels[episode * batch.steps + step]
        odds[step] = (answer.complement[0], answer.p[0])[:: 1 if label else -1]
    return odds
