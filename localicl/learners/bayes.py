"""The learners that take a prior: Bayes, Gibbs, and the description with the fewest errors."""

from __future__ import annotations

import warnings
from fractions import Fraction
from typing import Any, Self

import numpy as np

from localicl.arrays import Array
from localicl.engine.backend import DEFAULT_TOLERANCE
from localicl.engine.config import BackendLike, resolve
from localicl.errors import InputError, LocalICLWarning
from localicl.formats.files import Path
from localicl.learners.answers import BELOW_HALF
from localicl.learners.base import Learner
from localicl.learners.conflicts import empty_prior
from localicl.learners.fitting import with_fitted_noise
from localicl.learners.posterior import Posterior, next_label, read_tolerance
from localicl.model.families import LocalClass
from localicl.model.functions import Functions
from localicl.model.inputs import read_labels
from localicl.model.noise import Noise, asks_for_fit, flip_rates, is_per_example, read_rate
from localicl.model.problem import Problem
from localicl.numbers import whole_number
from localicl.runtime.limits import Limits

#: Gibbs holds at most about so many bits of draws at once.
DRAW_BATCH_BITS = 10**7
#: The most by which an exact answer's floats may be off.
FLOAT_ERROR = 1e-9


class Bayesian(Learner):
    """Settings for a learner with a prior.

    `noise` is the chance that a label is flipped, a `Noise`, or "fit". `prior` is P(w_i = 1), one value or
    one a bit, or a `Prior`. `backend` is a name such as "ganak" or "approxmc:epsilon=0.5", or a `Backend`;
    by default it is the configured one, or else "auto". `timeout` (seconds), `memory` and `jobs` limit each
    call. `tolerance` is the widest that certain bounds may be, and 0 insists on exact answers.
    """

    noise: Any
    prior: Any
    seed: int
    tolerance: float

    def __init__(
        self,
        family: LocalClass,
        noise: Any = None,
        prior: Any = None,
        backend: BackendLike = None,
        timeout: float | None = None,
        seed: int = 0,
        memory: int | str | None = None,
        jobs: int | None = None,
        config: Path | None = None,
        tolerance: float = DEFAULT_TOLERANCE,
    ) -> None:
        self._configure(family=family, noise=noise, prior=prior, backend=backend, seed=seed)
        vars(self).update(timeout=timeout, memory=memory, jobs=jobs, config=config, tolerance=tolerance)
        self._backend = resolve(backend, config)
        self._backend_name = self._backend.name
        self._limits = Limits(timeout, memory, jobs)
        whole_number(seed, "seed")
        read_tolerance(tolerance)
        if is_per_example(noise):
            raise InputError(
                "a rate for each example belongs with the examples, as in fit(X, y, noise=rates)"
            )
        if noise is not None and not asks_for_fit(noise):
            read_rate(noise)
        if prior is not None:
            Problem.of(family, [], [], prior=prior)

    def _assumed(self, problem: Problem) -> Problem:
        return problem.assuming(None if asks_for_fit(self.noise) else self.noise, self.prior)


class Bayes(Bayesian):
    """The Bayes-optimal predictor of the next label. See `Bayesian` for the settings."""

    name = "bayes"

    @property
    def guarantee(self) -> str:
        return self.posterior_.guarantee

    @property
    def routes(self) -> list[str]:
        return self.posterior_.routes

    def _examples(self, X: Any, y: Any, sample_weight: Any, noise: Any = None) -> tuple[Problem, Array]:
        if noise is not None and not is_per_example(noise):
            noise = [noise] * len(y)
        return super()._examples(X, y, sample_weight, noise)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, noise: Any = None) -> Self:
        """`noise` gives these examples rates of their own: one for all, or one each. 0 makes one certain."""
        return self._fit(X, *self._examples(X, y, sample_weight, noise))

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, noise: Any = None
    ) -> Self:
        """Adds examples, and reuses the work so far where it can. `classes` are the two labels' values."""
        more, encoding = self._examples(X, y, sample_weight, noise)
        if classes is not None:
            encoding = _merged(
                encoding, not more.labels.all(), read_labels(classes, (2,), "classes")[1], True
            )
        if not self.__sklearn_is_fitted__():
            return self._fit(X, more, encoding)
        self._check_columns(X, "X")
        has_zeros = not self.posterior_.problem.labels.all()
        is_shown = classes is not None or not more.labels.all()
        self.classes_ = _merged(self.classes_, has_zeros, encoding, is_shown)
        self._adopt(self.posterior_.updated(more))
        return self

    def _learn(self, problem: Problem) -> None:
        settings = {"tolerance": self.tolerance, **vars(self._limits)}
        self._adopt(Posterior(self._assumed(problem), self._backend, self.seed, **settings))

    def _adopt(self, posterior: Posterior) -> None:
        self.posterior_ = with_fitted_noise(posterior) if asks_for_fit(self.noise) else posterior
        rate = self.posterior_.problem.noise
        self.noise_ = rate if isinstance(rate, Noise) else float(rate)

    def predict_proba(self, Q: Any) -> Array:
        """A (queries, 2) array whose column 1 is the chance that the label will be 1, noise included."""
        return self._chances(self._queries(Q))

    def predict_log_proba(self, Q: Any) -> Array:
        """Its natural logarithm."""
        with np.errstate(divide="ignore"):
            logs: Array = np.log(self.predict_proba(Q))
        return logs

    def _chances(self, queries: Functions) -> Array:
        """Column 1 is at least 1/2 just where that is the likelier label, or a tie, whatever the rounding."""
        posterior = self.posterior_
        answer = posterior.predict(queries)
        chances = next_label(posterior.problem, answer)
        flip_zero, flip_one = flip_rates(posterior.problem.noise)
        is_one = answer.labels == 1 if flip_zero == flip_one else chances[:, 1] >= 0.5
        near = np.flatnonzero(abs(chances[:, 1] - 0.5) < FLOAT_ERROR)
        if flip_zero != flip_one and len(near) and answer.guarantee == "exact":
            threshold = (Fraction(1, 2) - flip_zero) / (1 - flip_zero - flip_one)
            is_one[near] = posterior.reaches(queries.take(near), threshold)
        is_astray = is_one != (chances[:, 1] >= 0.5)
        chances[is_astray] = np.where(is_one[is_astray, None], 0.5, [1 - BELOW_HALF, BELOW_HALF])
        return chances

    def _labels(self, queries: Functions) -> Array:
        labels: Array = self._chances(queries)[:, 1] >= 0.5
        return labels


def _merged(old: Array, is_old_shown: bool, new: Array, is_new_shown: bool) -> Array:
    """One encoding of labels from two. Labels that are all 1 do not show whether the other is 0 or -1."""
    if is_old_shown and is_new_shown and old[0] != new[0]:
        raise InputError(f"labels must keep one encoding, but both {old[0]} and {new[0]} are given")
    return new if is_new_shown and old[0] != new[0] else old


class Gibbs(Bayes):
    """Predicts h_w(x) for a posterior draw w, a fresh one for each query of each call.

    Fitting starts its random stream from `seed`.
    """

    name = "gibbs"

    def _learn(self, problem: Problem) -> None:
        super()._learn(problem)
        self._rng = np.random.default_rng(self.seed)

    def _labels(self, queries: Functions) -> Array:
        queries = self.posterior_.queries(queries)
        parts = self.posterior_.apart(queries) if queries.likelihoods else [(self.posterior_, queries)]
        with self._limits.applied():
            return np.concatenate([self._drawn_labels(*part) for part in parts])

    def _drawn_labels(self, posterior: Posterior, queries: Functions) -> Array:
        problem = posterior.problem
        batch = max(DRAW_BATCH_BITS // (problem.n + 1), 1)
        labels = np.zeros(len(queries), np.uint8)
        for first in range(0, len(queries), batch):
            rows = np.arange(first, min(first + batch, len(queries)))
            draws = np.zeros((len(rows), problem.n), np.uint8)
            draws[:, problem.visible_bits - 1] = posterior.sample(len(rows), self._rng)
            own = queries.take(rows)
            labels[rows] = own.values[own.cells(draws)]
        return labels


class FewestErrors(Bayesian):
    """A proper learner: `description_` makes the fewest errors, `errors_`, on the context. By MaxSAT."""

    name = "maxsat"

    def _learn(self, problem: Problem) -> None:
        from localicl.engine.sat import sat_solver, switched
        from localicl.runtime.worker import isolated

        problem = self._assumed(problem)
        is_weighted = any(zero and one and zero != one for (zero, one), _ in problem.weights.counts)
        if is_weighted or problem.own_noise or isinstance(problem.noise, Noise):
            warnings.warn(
                "FewestErrors keeps the prior's constraints, but counts all errors and descriptions alike; "
                "to weigh them, ask the posterior for the most probable description",
                LocalICLWarning,
                stacklevel=3,
            )
        solver = sat_solver(self._backend)
        self._backend_name = solver.name
        with self._limits.applied():
            found = isolated(solver.name, solver.closest, *switched(problem), list(range(1, problem.n + 1)))
        if found is None:
            raise empty_prior()
        self.description_ = np.array(found, np.uint8)
        self.errors_ = int((self._labels(problem.examples) != problem.labels).sum())

    def _labels(self, queries: Functions) -> Array:
        labels: Array = queries.evaluate(self.description_[None])[0]
        return labels
