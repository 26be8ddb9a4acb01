"""The one sum behind counts, evidence, marginals and predictives."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.errors import InputError
from localicl.model.functions import NO_FUNCTIONS, Functions
from localicl.model.prior import Weights
from localicl.model.problem import Problem


@dataclass(frozen=True, eq=False)
class Formula:
    """A sum over the w in {0,1}^n on which every `hard` function is 1.

    Each w weighs the product of its bits' `weights` and, for each `soft` function f, of
    `penalty[f(w)]`. All these weights are positive integers. With a `shown` mask, the sum is over
    the shown bits only, and the others merely have to be able to satisfy the hard functions.
    """

    weights: Weights
    hard: Functions = NO_FUNCTIONS
    soft: Functions = NO_FUNCTIONS
    penalty: tuple[int, int] = (1, 1)
    shown: Array | None = None

    @property
    def n(self) -> int:
        return len(self.weights.index)

    @cached_property
    def functions(self) -> Functions:
        """The hard functions, then the soft ones."""
        return Functions.join([self.hard, self.soft])

    @property
    def is_plain(self) -> bool:
        """Whether the sum is just a number of models."""
        return not len(self.soft) and self.weights.is_uniform

    def requiring(self, more: Functions) -> Formula:
        return replace(self, hard=Functions.join([self.hard, more]))

    def on(self, bits: Array) -> Formula:
        """Over these bits alone, renumbered. No function may read both one of them and another."""
        if len(bits) == self.n:
            return self
        renumbered = np.full(self.n, -1)
        renumbered[bits] = np.arange(len(bits))

        def inside(functions: Functions) -> Functions:
            return functions.take(renumbered[functions.bits[functions.starts[:-1]]] >= 0).renamed(renumbered)

        shown = None if self.shown is None or self.shown[bits].all() else self.shown[bits]
        return Formula(self.weights.take(bits), inside(self.hard), inside(self.soft), self.penalty, shown)


@dataclass(frozen=True, eq=False)
class Episodes:
    """Contexts of `steps` examples each, under one prior. A wrong label costs a factor `odds`."""

    prior: Formula
    agreements: Functions
    steps: int
    odds: float

    def __len__(self) -> int:
        return len(self.agreements) // self.steps

    def cut(self, first: int, last: int) -> Episodes:
        return replace(
            self, agreements=self.agreements.take(np.arange(first * self.steps, last * self.steps))
        )


def prior_formula(problem: Problem) -> Formula:
    """The sum that normalises the prior. A weight of zero becomes a unit constraint."""
    weights, hard = problem.weights, problem.constraints
    if any(0 in pair for pair in weights.pairs):
        bit, value = (weights.exact() == 0).nonzero()
        hard = Functions.join([hard, Functions.units((bit + 1) * (1 - 2 * value))])
        weights = Weights(tuple((zero or 1, one or 1) for zero, one in weights.pairs), weights.index)
    if problem.shown is not None:  # Hidden bits are not summed over, so they weigh nothing.
        weights = Weights(
            (*weights.pairs, (1, 1)), np.where(problem.shown, weights.index, len(weights.pairs))
        )
    return Formula(weights, hard, shown=problem.shown)


def posterior_formula(problem: Problem) -> Formula:
    """The sum of prior times likelihood."""
    prior, noise = prior_formula(problem), problem.noise
    agreements = problem.examples.agreeing(problem.labels)
    if not noise:
        return prior.requiring(agreements)
    return _softened(prior, agreements, (noise.numerator, noise.denominator - noise.numerator))


def version_space_formula(problem: Problem) -> Formula:
    """The number of descriptions that meet the prior's constraints and make no error."""
    return _unweighted(problem).requiring(problem.examples.agreeing(problem.labels))


def profile_formula(problem: Problem) -> Formula:
    """The same descriptions, with the examples as soft functions whose failures are to be counted."""
    return _softened(_unweighted(problem), problem.examples.agreeing(problem.labels), (1, 1))


def _unweighted(problem: Problem) -> Formula:
    return Formula(Weights.uniform(problem.n), problem.constraints, shown=problem.shown)


def _softened(formula: Formula, soft: Functions, penalty: tuple[int, int]) -> Formula:
    if formula.shown is not None:
        raise InputError("errors are not defined on a projected CNF, so it takes no noise and has no profile")
    return replace(formula, soft=soft, penalty=penalty)
