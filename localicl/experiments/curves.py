"""The predictive after every prefix of every episode."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Episodes, Formula, likelihood, posterior_formula, prior_formula
from localicl.engine.backend import GUARANTEES, Guarantee
from localicl.engine.config import BackendLike
from localicl.engine.protocol import Engine
from localicl.engine.workload import Workload
from localicl.errors import BackendFailed, BackendUnsuitable, Inconsistent, InputError, unknown
from localicl.experiments.smc.bits import episode_masses
from localicl.experiments.smc.driver import ISLANDS, PARTICLES
from localicl.experiments.smc.masses import pooled_logits, sigmoid, standard_errors, warn_if_lost
from localicl.formats.frames import data_frame
from localicl.learners.answers import NEAR_HALF, Probabilities
from localicl.learners.posterior import Posterior
from localicl.model.families import LocalClass, checked_family
from localicl.model.inputs import numeric, read_labels
from localicl.model.noise import is_per_example
from localicl.model.problem import Problem
from localicl.numbers import whole_number
from localicl.runtime.blocks import make_room
from localicl.runtime.executors import run_tasks
from localicl.runtime.limits import Limits
from localicl.runtime.threads import SLICE_WORK, spread

Method = Literal["auto", "exact", "estimate"]

#: Once a version space is this small, an engine is asked to carry it through the remaining steps.
FEW_DESCRIPTIONS = 2000
#: Episodes go to an executor in this many tasks at most.
TASKS = 64
#: An estimate's interval reaches this many standard errors to either side.
INTERVAL_ERRORS = 3
#: The arrays of `Curves`.
COLUMNS = ("p", "complement", "low", "high", "standard_error")


@dataclass(frozen=True, eq=False, repr=False)
class Curves:
    """(episodes, steps) arrays that mean what they do in `Probabilities`, under the weakest guarantee met."""

    p: Array
    complement: Array
    low: Array
    high: Array
    #: Zero wherever the answer is not an estimate.
    standard_error: Array
    guarantee: Guarantee = "exact"
    routes: Sequence[str] = ()

    @staticmethod
    def joined(pieces: Sequence[Curves], axis: int) -> Curves:
        return Curves(
            **{name: np.concatenate([getattr(piece, name) for piece in pieces], axis) for name in COLUMNS},
            guarantee=max((piece.guarantee for piece in pieces), key=GUARANTEES.index),
            routes=list(dict.fromkeys(route for piece in pieces for route in piece.routes)),
        )

    @staticmethod
    def exact(p: Array, complement: Array, routes: Sequence[str] = ()) -> Curves:
        return Curves(p, complement, p, p, np.zeros(p.shape), "exact", routes)

    @staticmethod
    def of(answer: Probabilities) -> Curves:
        """One step of one episode."""
        errors = np.zeros(1) if answer.standard_error is None else answer.standard_error
        p, complement, low, high = (getattr(answer, name)[None] for name in COLUMNS[:4])
        return Curves(p, complement, low, high, errors[None], answer.guarantee, answer.routes)

    def to_frame(self) -> Any:
        episode, step = np.indices(self.p.shape).reshape(2, -1)
        return data_frame(
            {"episode": episode, "step": step, **{name: getattr(self, name).ravel() for name in COLUMNS}}
        )

    def __repr__(self) -> str:
        return f"Curves(shape={self.p.shape}, guarantee={self.guarantee!r}, routes={list(self.routes)})"


@dataclass(frozen=True)
class Batch:
    """Episodes of equal length, end to end in one problem's examples. The first is number `first`."""

    problem: Problem
    steps: int
    first: int = 0

    def __len__(self) -> int:
        return len(self.problem.labels) // max(self.steps, 1)

    def rows(self, first: int, last: int) -> Problem:
        return self.problem.take(np.arange(first, last))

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
    **settings: Any,
) -> Array:
    """From (B, T, n) inputs and (B, T) labels, the (B, T) array of p_S(xs[:, t]) given examples 0..t-1.

    The `settings` are those of `detailed_curves`, which also says what the values guarantee.
    """
    return detailed_curves(family, xs, ys, noise, prior, backend, executor, **settings).p


def detailed_curves(
    family: LocalClass,
    xs: Any,
    ys: Any,
    noise: Any = 0.0,
    prior: Any = None,
    backend: BackendLike = None,
    executor: Executor | None = None,
    *,
    exact_ties: bool = True,
    method: Method = "auto",
    particles: int = PARTICLES,
    **settings: Any,
) -> Curves:
    """The same with its guarantee, intervals and routes. `noise` may be a (B, T) array of rates.

    The `method` "estimate" follows so many `particles` through each episode, and works past exact reach.
    "exact" accepts no bounds. Without `exact_ties`, a value within rounding of 1/2 is taken for a tie
    instead of being settled in integers. The other settings are `tolerance`, `timeout`, `memory`, `jobs`
    and `seed`.
    """
    check_method(method, particles)
    with Limits(*map(settings.get, ("timeout", "memory", "jobs"))).applied():
        inputs, labels = _read_episodes(xs, ys)
        if not labels.size:
            return Curves.exact(np.zeros(labels.shape), np.zeros(labels.shape))
        rows = inputs.reshape(labels.size, inputs.shape[2])
        rates = np.ravel(noise) if is_per_example(noise) else noise
        problem = Problem.of(checked_family(family), rows, labels.ravel(), rates, prior)
        batch = Batch(problem, labels.shape[1])
        if method == "estimate":
            return _estimated(batch, Posterior(batch.rows(0, 0), backend, **settings), executor, particles)
        if method == "exact":
            settings["tolerance"] = 0
        return curves_of(batch, backend, executor, exact_ties, **settings)


def _read_episodes(xs: Any, ys: Any) -> tuple[Array, Array]:
    inputs = numeric(xs, "xs")
    if inputs.ndim != 3:
        raise InputError(f"xs must have shape (episodes, steps, n), not {inputs.shape}")
    make_room(3 * inputs.size, "checking xs")
    if len(wrong := np.argwhere((inputs != 0) & (inputs != 1) & (inputs != -1))):
        raise InputError(f"xs{wrong[0].tolist()} is {inputs[tuple(wrong[0])]}; entries must be -1, 0 or 1")
    return inputs, read_labels(ys, inputs.shape[:2], "ys")[0]


def check_method(method: object, particles: object) -> None:
    if method not in get_args(Method):
        raise InputError(unknown("method", method, get_args(Method)))
    whole_number(particles, "particles", ISLANDS)


def spans(count: int, pieces: int = TASKS) -> list[tuple[int, int]]:
    """Nearly equal ranges that cover some episodes."""
    pieces = min(count, pieces)
    return list(pairwise(count * i // pieces for i in range(pieces + 1)))


def _estimated(batch: Batch, prior: Posterior, executor: Executor | None, particles: int) -> Curves:
    pieces = [batch.cut(*span) for span in spans(len(batch))]
    with prior.limits.applied():
        masses = np.concatenate(run_tasks("episodes", partial(_masses, prior, particles), pieces, executor))
    warn_if_lost(masses)
    logits = pooled_logits(masses)
    p = sigmoid(logits)
    errors = np.maximum(standard_errors(masses), 1 / particles)
    low, high = np.clip([p - INTERVAL_ERRORS * errors, p + INTERVAL_ERRORS * errors], 0, 1)
    return Curves(p, sigmoid(-logits), low, high, errors, "estimate", ["particles"])


def _masses(prior: Posterior, particles: int, batch: Batch) -> list[Array]:
    masses = []
    for episode in range(len(batch)):
        rng = np.random.default_rng([prior.seed, batch.first + episode])
        masses.append(episode_masses(prior, batch.cut(episode, episode + 1).problem, particles, rng))
    return masses


def curves_of(
    batch: Batch,
    backend: BackendLike,
    executor: Executor | None,
    exact_ties: bool,
    strict: bool = True,
    **settings: Any,
) -> Curves:
    """Unless `strict`, an episode that no description fits gives NaN from there on, instead of an error."""
    start = Posterior(batch.rows(0, 0), backend, **settings)
    pieces = [batch] if executor is None else [batch.cut(*span) for span in spans(len(batch))]
    with start.limits.applied():
        task = partial(_curves, start, exact_ties, strict)
        return Curves.joined(run_tasks("", task, pieces, executor), axis=0)


def _curves(start: Posterior, exact_ties: bool, strict: bool, batch: Batch) -> Curves:
    if carried := _carried(start, prior_formula(batch.problem), batch):
        curves, is_tie = carried
    else:
        episodes = [batch.cut(episode, episode + 1) for episode in range(len(batch))]
        curves = Curves.joined(spread("episodes", partial(_by_prefixes, start), episodes, SLICE_WORK), axis=0)
        is_tie = np.zeros(curves.p.shape, bool)
    # With no noise and a uniform prior, every sum is a whole number, and is exact already.
    if curves.guarantee == "exact" and (batch.problem.is_noisy or not batch.problem.weights.is_uniform):
        _settle_ties(start, batch, curves, is_tie, exact_ties)
    if strict and len(impossible := np.argwhere(np.isnan(curves.p))):
        episode, step = impossible[0].tolist()
        try:
            start.of(batch.prefix(episode, step)).predict()
        except Inconsistent as error:
            place = f"episode {batch.first + episode} (counting from 0)"
            raise Inconsistent(f"{place}: {error}", error.examples) from None
        raise BackendFailed(f"{start.backend.name} lost all weight in episode {batch.first + episode}")
    return curves


def _carried(start: Posterior, prior: Formula, batch: Batch) -> tuple[Curves, Array] | None:
    """From an engine that carries the posterior, if there is one, with the mask of its certain ties."""
    if not isinstance(start.backend, Engine) or start.backend.capabilities.guarantee != "exact":
        return None
    problem = batch.problem
    if problem.input_likelihoods:
        return None
    episodes = Episodes(prior, problem.examples.agreeing(problem.labels), batch.steps, likelihood(problem)[0])
    try:
        session = start.backend.open(prior, start.seed)
    except BackendUnsuitable:
        return None
    session.expect(Workload(episodes=episodes))
    odds = session.curves(episodes)
    if odds is None:
        return None
    with np.errstate(invalid="ignore"):
        wrong, right = np.moveaxis(odds / odds.sum(axis=2, keepdims=True), 2, 0)
    is_one = problem.labels.reshape(-1, batch.steps) == 1
    curves = Curves.exact(np.where(is_one, right, wrong), np.where(is_one, wrong, right), session.routes)
    return curves, session.certain_ties(odds)


def _settle_ties(start: Posterior, batch: Batch, curves: Curves, is_tie: Array, exactly: bool) -> None:
    """Puts each value near 1/2 on its true side, but for those that are known to be ties."""

    def settle(place: tuple[int, int]) -> None:
        p = 0.5
        if exactly:
            p = Posterior(batch.prefix(*place), start.backend, start.seed, tolerance=0).predict().p[0]
        curves.p[place] = curves.low[place] = curves.high[place] = p
        curves.complement[place] = 1 - p

    is_unsure = (abs(curves.p - 0.5) < NEAR_HALF) & ~is_tie
    places = list(map(tuple, np.argwhere(is_unsure).tolist()))
    spread("ties", settle, places, SLICE_WORK * bool(places))


def _by_prefixes(start: Posterior, episode: Batch) -> Curves:
    """One step at a time, each building on the last, until the posterior is narrow enough to be carried."""
    problem = episode.problem
    posterior = start.of(episode.rows(0, 0))
    may_narrow = not (problem.is_noisy or problem.input_likelihoods) and start.guarantee == "exact"
    pieces: list[Curves] = []
    for step in range(episode.steps):
        rest = episode.steps - step
        if may_narrow and 0 < posterior.count() <= FEW_DESCRIPTIONS:
            may_narrow = False
            later = Batch(episode.rows(step, episode.steps), rest)
            if carried := _carried(start, posterior_formula(posterior.problem), later):
                return Curves.joined([*pieces, carried[0]], axis=1)
        try:
            pieces.append(Curves.of(posterior.predict(problem.examples.take([step]))))
        except Inconsistent:
            nothing = np.full((1, rest), np.nan)
            return Curves.joined([*pieces, Curves.exact(nothing, nothing)], axis=1)
        posterior = posterior.updated(episode.rows(step, step + 1))
    return Curves.joined(pieces, axis=1)
