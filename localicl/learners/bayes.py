"""The learners that use the posterior: Bayes, Gibbs, and the description with the fewest errors."""

from __future__ import annotations

from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.engine.config import BackendLike, resolve
from localicl.engine.sat import sat_solver, switched
from localicl.formats.files import Path
from localicl.learners.base import Learner
from localicl.learners.posterior import Posterior, inconsistency
from localicl.model.families import LocalClass
from localicl.model.functions import Functions
from localicl.model.inputs import whole_number
from localicl.model.noise import read_noise
from localicl.model.problem import Problem
from localicl.numbers import Number
from localicl.runtime.limits import Limits
from localicl.runtime.worker import isolated


class Bayesian(Learner):
    """Settings for a learner with a prior.

    `noise` is the chance that a label is flipped. `prior` is P(w_i = 1), one value or one a bit, or a
    `Prior`. `backend` is a name such as "ganak" or "approxmc:epsilon=0.5", or a `Backend`; by default
    it is the configured one, or else "auto". `timeout` (seconds), `memory` and `jobs` limit each call.
    """

    noise: Number
    prior: Any
    seed: int

    def __init__(
        self,
        family: LocalClass,
        noise: Number = 0.0,
        prior: Any = None,
        backend: BackendLike = None,
        timeout: float | None = None,
        seed: int = 0,
        memory: int | str | None = None,
        jobs: int | None = None,
        config: Path | None = None,
    ) -> None:
        self._configure(family=family, noise=noise, prior=prior, backend=backend, seed=seed)
        vars(self).update(timeout=timeout, memory=memory, jobs=jobs, config=config)
        self._backend, self._limits = resolve(backend, config), Limits(timeout, memory, jobs)
        self.backend_name = self._backend.name
        whole_number(seed, "seed")
        read_noise(noise)
        if prior is not None:
            self._problem([], [])

    def _problem(self, X: Any, y: Any) -> Problem:
        return Problem.of(self.family, X, y, self.noise, self.prior)

    def _learn(self, problem: Problem) -> None:
        self.posterior_ = Posterior(problem, self._backend, self.seed, **vars(self._limits))


class Bayes(Bayesian):
    """The Bayes-optimal predictor: 1 iff p_S(x) >= 1/2. See `Bayesian` for the settings."""

    name = "bayes"

    def predict_proba(self, Q: Any) -> Array:
        """A (queries, 2) array whose column 1 is p_S(x), the chance that h_w(x) = 1."""
        queries = self._queries(Q)
        answer = self.posterior_.predict(queries)
        return np.stack([answer.complement, answer.p], axis=1)

    def _labels(self, queries: Functions) -> Array:
        return self.posterior_.predict(queries).labels


class Gibbs(Bayes):
    """Predicts h_w(x) for a posterior draw w, a fresh one for each query."""

    name = "gibbs"
    guarantee = "exact"

    def _labels(self, queries: Functions) -> Array:
        problem, rng = self.posterior_.problem, np.random.default_rng(self.seed)
        labels, batch = [np.zeros(0, np.uint8)], max(10**8 // (problem.n + 1), 1)
        queries = self.posterior_.queries(queries)
        with self._limits.applied():
            for first in range(0, len(queries), batch):
                rows = np.arange(min(batch, len(queries) - first))
                draws = np.zeros((len(rows), problem.n), np.uint8)
                draws[:, problem.visible_bits - 1] = self.posterior_.sample(len(rows), rng)
                own = queries.take(first + rows)
                labels.append(own.values[own.cells(draws)])
        return np.concatenate(labels)


class FewestErrors(Bayesian):
    """A proper learner: `description_` makes the fewest errors, `errors_`, on the context. By MaxSAT."""

    name = "maxsat"

    def _learn(self, problem: Problem) -> None:
        solver, bits = sat_solver(self._backend), list(range(1, problem.n + 1))
        self.backend_name = solver.name
        with self._limits.applied():
            found = isolated(solver.name, solver.closest, *switched(problem), bits)
        if found is None:
            raise inconsistency(problem, [])
        self.description_ = np.array(found, np.uint8)
        self.errors_ = int((self._labels(problem.examples) != problem.labels).sum())

    def _labels(self, queries: Functions) -> Array:
        labels: Array = queries.evaluate(self.description_[None])[0]
        return labels
