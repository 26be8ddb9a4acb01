"""The cheap improper learners: a halfspace, and two regressions on local Fourier features."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from localicl.arrays import Array, distinct, unflatten
from localicl.engine.config import BackendLike, resolve_lp
from localicl.errors import BackendFailed
from localicl.formats.files import Path
from localicl.learners.base import Learner
from localicl.linear.fourier import features_of
from localicl.linear.program import LinearProgram, halfspace_program, l1_program, offsets
from localicl.linear.rational import RIGHT, solve_exactly
from localicl.model.families import LocalClass
from localicl.model.functions import Functions
from localicl.model.problem import Problem
from localicl.runtime.limits import Limits
from localicl.runtime.worker import isolated

#: The halfspace's threshold stands this far below the lowest score of a positive example.
THRESHOLD_MARGIN = 1e-9
#: A solver's point is taken if positive examples score above the first, and negative ones below the second.
LEAST_POSITIVE_SCORE, GREATEST_NEGATIVE_SCORE = -1e-3, -0.5


class LpLearner(Learner):
    """`backend` names an LP solver; by default the configured one, or else "highs". Limits bind `fit`."""

    def __init__(
        self,
        family: LocalClass,
        backend: BackendLike = None,
        timeout: float | None = None,
        memory: int | str | None = None,
        config: Path | None = None,
    ) -> None:
        self._configure(family=family, backend=backend, timeout=timeout, memory=memory, config=config)
        self._solver = resolve_lp(backend, config)
        self._backend_name = self._solver.name
        self._limits = Limits(timeout, memory)

    def _solve(self, program: LinearProgram) -> tuple[Array, Array] | None:
        if not len(program.entries):  # Solvers call this model empty, even if a row asks for 0 >= 1.
            fits = (program.row_low <= 0).all() and (program.row_high >= 0).all()
            return (-np.sign(program.cost), np.zeros(len(program.row_low))) if fits else None
        return isolated(self._solver.name, self._solver.solve, program)


class HalfspaceLP(LpLearner):
    """A_LP, for perceptrons and disjunctions: predicts 1 iff <coef_, x> + c(x) >= 0.

    `threshold_` stands for that 0. It is lower by the solver's rounding, so that no label of the
    context is flipped. If the program has no solution, `feasible_` is false and it predicts 0.
    """

    name = "lp"

    def _learn(self, problem: Problem) -> None:
        examples = problem.examples
        positive = problem.labels == 1
        with self._limits.applied():
            # The box holds every true description, and its centre predicts far better than a vertex.
            for box in (1.0, np.inf):
                solution = self._solve(halfspace_program(self.family, examples, problem.labels, box))
                self.feasible_ = solution is not None
                self.coef_ = solution[0] if solution else np.zeros(problem.n)
                scores = self._scores(examples)
                self.threshold_ = float(scores[positive].min(initial=0)) - THRESHOLD_MARGIN
                are_negatives_right = (scores[~positive] < GREATEST_NEGATIVE_SCORE).all()
                if solution and self.threshold_ > LEAST_POSITIVE_SCORE and are_negatives_right:
                    return
        if solution:
            raise BackendFailed(f"{self._solver.name} returned a point that gets labels of the context wrong")

    def _scores(self, functions: Functions) -> Array:
        terms = self.coef_[functions.bits] * np.sign(functions.literals)
        scores: Array = np.bincount(functions.owners, terms, len(functions)) + offsets(self.family, functions)
        return scores

    def _labels(self, queries: Functions) -> Array:
        labels: Array = (self._scores(queries) >= self.threshold_) & self.feasible_
        return labels


class FourierSolve(Learner):
    """A_lin: solves <v, Psi(x_i)> = y_i over the rationals, and predicts 1 iff <v, Psi(x)> >= 1/2.

    If the system has no solution, `feasible_` is false and it predicts 0.
    """

    name = "solve"
    _backend_name = "flint"

    def __init__(
        self, family: LocalClass, timeout: float | None = None, memory: int | str | None = None
    ) -> None:
        self._configure(family=family, timeout=timeout, memory=memory)
        self._limits = Limits(timeout, memory)

    def _learn(self, problem: Problem) -> None:
        with self._limits.applied():
            self.features_ = features = features_of(problem.examples)
            columns = unflatten(features.starts, features.columns)
            entries = unflatten(features.starts, features.numerators)
            rows = [dict(zip(*row)) for row in zip(columns, entries)]
            for i in np.flatnonzero(problem.labels).tolist():
                rows[i][RIGHT] = features.denominator
            solution = isolated("FLINT", solve_exactly, rows, len(features.keys))
        numerators, self._denominator = solution or ([0] * len(features.keys), 1)
        self._numerators = np.array(numerators, object)
        self.feasible_ = solution is not None

    @property
    def coef_(self) -> list[Fraction]:
        """One for each of `features_.sets`."""
        return [Fraction(numerator, self._denominator) for numerator in self._numerators]

    def _labels(self, queries: Functions) -> Array:
        features = features_of(queries, self.features_.keys)
        labels: Array = 2 * features.times(self._numerators) >= self._denominator * features.denominator
        return labels


class FourierL1(LpLearner):
    """A_1: l1 regression on Psi, with least loss `objective_`, then the best `threshold_` in [0, 1]."""

    name = "l1"

    def _learn(self, problem: Problem) -> None:
        with self._limits.applied():
            self.features_ = features = features_of(problem.examples)
            solution = self._solve(l1_program(features, problem.labels))
        if solution is None:
            raise BackendFailed(f"{self._solver.name} called a feasible program infeasible")
        point, duals = solution
        self.coef_ = -duals
        scores = features.times(self.coef_) / features.denominator
        self.objective_ = float(np.abs(scores - problem.labels).sum())
        # Within half an error of the dual bound, the theorem's guarantee survives rounding.
        if not abs(self.objective_ - point @ problem.labels) < 0.5:
            raise BackendFailed(f"{self._solver.name} stopped short of the optimum")
        self.threshold_ = best_threshold(scores, problem.labels)

    def _labels(self, queries: Functions) -> Array:
        features = features_of(queries, self.features_.keys)
        labels: Array = features.times(self.coef_) / features.denominator >= self.threshold_
        return labels


def best_threshold(scores: Array, labels: Array) -> float:
    """The one with the fewest errors, and of those the middle of the widest gap between scores."""
    points = distinct(np.append(scores.clip(0, 1), (0, 1)))
    candidates = np.append((points[1:] + points[:-1]) / 2, (0, 1))
    gaps = np.append(np.diff(points), (0, 0))
    zeros_below, ones_below = (np.sort(scores[labels == y]).searchsorted(candidates) for y in (0, 1))
    errors = ones_below - zeros_below  # Less the number of zeros, which is the same for all.
    return float(candidates[np.lexsort((-gaps, errors))[0]])
