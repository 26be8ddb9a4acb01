"""Each learner's risk against the number of examples, on the same seeded episodes."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.engine.config import BackendLike, resolve
from localicl.experiments.bands import share_band
from localicl.experiments.curves import Batch, curves_of
from localicl.experiments.plots import plot_risk
from localicl.formats.files import Path
from localicl.formats.frames import data_frame
from localicl.learners.bounds import bayes_risk_bound, gibbs_risk_bound
from localicl.learners.catalogue import learner_named
from localicl.model.functions import Functions
from localicl.model.generate import Recipe
from localicl.model.noise import read_noise
from localicl.model.prior import Prior
from localicl.numbers import whole_number
from localicl.runtime.executors import run_tasks
from localicl.runtime.limits import Limits

#: Up to this many steps for each size, carrying the posterior through every step is the cheaper way.
CURVE_STEPS = 30
#: The number of evenly spaced sizes that are tested if none are given.
DEFAULT_SIZES = 11
MAX_EPISODES = 10**6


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


class RiskCurves(list[RiskPoint]):
    """The points, by learner and then by size."""

    #: The methods that did the work.
    routes: Sequence[str] = ()

    def to_frame(self) -> Any:
        return data_frame(list(map(asdict, self)))

    def plot(self, path: Path | None = None) -> Any:
        return plot_risk(self, path)

    def __repr__(self) -> str:
        last = {point.learner: point for point in self}
        risks = ", ".join(f"{name} {point.risk:.3g} at m = {point.m}" for name, point in last.items())
        return f"<RiskCurves: {len(self)} points; {risks}>"


def risk_curves(
    recipe: Recipe,
    learners: Sequence[str] = ("bayes", "gibbs"),
    sizes: Sequence[int] | None = None,
    episodes: int = 200,
    backend: BackendLike = None,
    executor: Executor | None = None,
    **limits: Any,
) -> RiskCurves:
    """Episodes follow the recipe. Each size is tested on its queries or, with none, on the next example."""
    if sizes is None or not len(sizes):
        sizes = np.linspace(0, recipe.m, DEFAULT_SIZES).astype(int).tolist()
    sizes = sorted({whole_number(m, "a size", 0, recipe.m) for m in sizes})
    count = whole_number(episodes, "episodes", 2, MAX_EPISODES)
    seeds = np.random.SeedSequence(recipe.seed).generate_state(count, np.uint64)
    recipes = [replace(recipe, m=sizes[-1] + 1, seed=seed) for seed in seeds.tolist()]
    counter = resolve(backend)
    noise = float(read_noise(recipe.noise))
    names = list(dict.fromkeys(learners))
    for name in names:
        learner_named(name, recipe.local_class())  # A bad name is refused before any work.

    points = RiskCurves()
    with Limits(**limits).applied():
        for name in names:
            errors, seconds, routes = _measure(name, recipes, sizes, counter, executor)
            points.routes = list(dict.fromkeys([*points.routes, *routes]))
            risks = noise + (1 - 2 * noise) * np.array(share_band(errors))
            for m, (risk, low, high), each in zip(sizes, risks.T.tolist(), seconds.tolist()):
                points.append(RiskPoint(name, m, risk, low, high, _bound(name, recipe, m), each))
    return points


class _Measured(NamedTuple):
    #: (episodes, sizes): the errors on the noiseless label.
    errors: Array
    #: (sizes,): the time for a prediction.
    seconds: Array
    routes: Sequence[str]


def _measure(
    name: str, recipes: list[Recipe], sizes: list[int], backend: BackendLike, executor: Executor | None
) -> _Measured:
    is_bayesian = name in ("bayes", "gibbs")
    if is_bayesian and not recipes[0].queries and sizes[-1] < CURVE_STEPS * len(sizes):
        return _by_curves(name, recipes, sizes, backend, executor)
    task = partial(_episode, name, sizes, backend if is_bayesian else None)
    errors, seconds, routes = zip(*run_tasks(name, task, recipes, executor))
    return _Measured(np.concatenate(errors), np.mean(seconds, axis=0), list(chain.from_iterable(routes)))


def _by_curves(
    name: str, recipes: list[Recipe], sizes: list[int], backend: BackendLike, executor: Executor | None
) -> _Measured:
    problems, planted = zip(*(recipe.draw() for recipe in recipes))
    truth = np.array([problem.examples.evaluate(w[None])[0] for problem, w in zip(problems, planted)])
    examples = Functions.join(problem.examples for problem in problems)
    labels = np.concatenate([problem.labels for problem in problems])
    batch = Batch(replace(problems[0], examples=examples, labels=labels), truth.shape[1])

    start = time.perf_counter()
    curves = curves_of(batch, backend, executor, exact_ties=False)
    p = curves.p
    seconds = (time.perf_counter() - start) / p.size
    # At a tie either label has the same risk, so ties need not be settled.
    errors = (p >= 0.5) != truth if name == "bayes" else abs(p - truth)
    return _Measured(errors[:, sizes], np.full(len(sizes), seconds), curves.routes)


def _episode(name: str, sizes: list[int], backend: BackendLike, recipe: Recipe) -> _Measured:
    problem, planted = recipe.draw()
    errors = []
    seconds = []
    routes = []
    for m in sizes:
        prefix = Batch(problem, recipe.m).prefix(0, m)
        queries = problem.queries if recipe.queries else prefix.queries
        start = time.perf_counter()
        learner = learner_named(name, problem.family, backend=backend, seed=recipe.seed)
        predictions = learner.fit_problem(prefix, warn=False).predict(queries)
        seconds.append((time.perf_counter() - start) / len(queries))
        errors.append(np.mean(predictions != queries.evaluate(planted[None])[0]))
        routes += learner.routes
    return _Measured(np.array([errors]), np.array(seconds), routes)


def _bound(name: str, recipe: Recipe, m: int) -> float | None:
    if not Prior(recipe.prior).weights(recipe.n).is_uniform:
        return None
    if name == "bayes":
        return bayes_risk_bound(recipe.n, m, recipe.noise)
    return gibbs_risk_bound(recipe.n, m) if name == "gibbs" and not read_noise(recipe.noise) else None
