"""Each learner's risk against the number of examples, on the same seeded episodes."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.engine.config import BackendLike, resolve
from localicl.experiments.curves import Batch, batch_curves
from localicl.learners.bounds import bayes_risk_bound, gibbs_risk_bound
from localicl.learners.catalogue import learner_named
from localicl.model.functions import Functions
from localicl.model.generate import Recipe
from localicl.model.inputs import whole_number
from localicl.model.noise import read_noise
from localicl.model.prior import Prior
from localicl.runtime.executors import run_tasks
from localicl.runtime.limits import Limits

#: Up to this many steps for each size, carrying the posterior through every step is the cheaper way.
CURVE_STEPS = 30


@dataclass(frozen=True)
class RiskPoint:
    """The risk after m examples, its 95% band, the theorem's bound and the seconds a prediction."""

    learner: str
    m: int
    risk: float
    low: float
    high: float
    bound: float | None
    seconds: float


def risk_curves(
    recipe: Recipe,
    learners: Sequence[str] = ("bayes", "gibbs"),
    sizes: Sequence[int] | None = None,
    episodes: int = 200,
    backend: BackendLike = None,
    executor: Executor | None = None,
    **limits: Any,
) -> list[RiskPoint]:
    """Episodes follow the recipe. Each size is tested on its queries or, with none, on the next example."""
    sizes = sorted(
        {whole_number(m, "a size", 0, recipe.m) for m in sizes or np.linspace(0, recipe.m, 11).astype(int)}
    )
    seeds = np.random.SeedSequence(recipe.seed).generate_state(
        whole_number(episodes, "episodes", 2, 10**6), np.uint64
    )
    recipes, points = [replace(recipe, m=sizes[-1] + 1, seed=seed) for seed in seeds.tolist()], []
    counter, noise = resolve(backend), float(read_noise(recipe.noise))
    for name in dict.fromkeys(learners):
        learner_named(name, recipe.local_class())
    with Limits(**limits).applied():
        for name in dict.fromkeys(learners):
            if name in ("bayes", "gibbs") and not recipe.queries and sizes[-1] < CURVE_STEPS * len(sizes):
                errors, seconds = _by_curves(name, recipes, sizes, counter, executor)
            else:
                task = partial(_episode, name, sizes, counter if name in ("bayes", "gibbs") else None)
                errors, seconds = np.array(run_tasks(name, task, recipes, executor)).transpose(2, 0, 1)
            for column, m in enumerate(sizes):
                risk, low, high = (noise + (1 - 2 * noise) * value for value in _band(errors[:, column]))
                points.append(
                    RiskPoint(
                        name, m, risk, low, high, _bound(name, recipe, m), float(seconds[:, column].mean())
                    )
                )
    return points


def _by_curves(
    name: str, recipes: list[Recipe], sizes: list[int], backend: Any, executor: Any
) -> tuple[Array, Array]:
    problems, planted = zip(*(recipe.draw() for recipe in recipes))
    truth = np.array([problem.examples.evaluate(w[None])[0] for problem, w in zip(problems, planted)])
    examples, labels = (
        Functions.join(p.examples for p in problems),
        np.concatenate([p.labels for p in problems]),
    )
    start = time.perf_counter()
    p = batch_curves(
        Batch(replace(problems[0], examples=examples, labels=labels), truth.shape[1]),
        backend,
        executor,
        False,
    )
    # At a tie either label has the same risk, so ties need not be settled.
    errors = (p >= 0.5) != truth if name == "bayes" else abs(p - truth)
    return errors[:, sizes], np.full((1, len(sizes)), (time.perf_counter() - start) / p.size)


def _episode(name: str, sizes: list[int], backend: BackendLike, recipe: Recipe) -> list[tuple[float, float]]:
    """For each size, the share of wrong predictions of the noiseless label, and the seconds for each."""
    problem, planted = recipe.draw()
    results = []
    for m in sizes:
        prefix = Batch(problem, recipe.m).prefix(0, m)
        queries, start = problem.queries if recipe.queries else prefix.queries, time.perf_counter()
        learner = learner_named(name, problem.family, backend=backend, seed=recipe.seed)
        wrong = learner.fit_problem(prefix, warn=False).predict(queries) != queries.evaluate(planted[None])[0]
        results.append((wrong.mean(), (time.perf_counter() - start) / len(queries)))
    return results


def _band(errors: Array) -> tuple[float, float, float]:
    """Wilson's interval, with the episodes' own variance, which stays honest near 0."""
    count, mean, z = len(errors), float(errors.mean()), 1.96
    centre = (mean + z**2 / (2 * count)) / (1 + z**2 / count)
    half = z * np.sqrt(errors.var() / count + z**2 / (4 * count**2)) / (1 + z**2 / count)
    return mean, max(min(float(centre - half), mean), 0), min(max(float(centre + half), mean), 1)


def _bound(name: str, recipe: Recipe, m: int) -> float | None:
    if not Prior(recipe.prior).weights(recipe.n).is_uniform:
        return None
    if name == "bayes":
        return bayes_risk_bound(recipe.n, m, recipe.noise)
    return gibbs_risk_bound(recipe.n, m) if name == "gibbs" and not read_noise(recipe.noise) else None
