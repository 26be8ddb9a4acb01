"""The one sum behind counts, evidence, marginals and predictives."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

import numpy as np

from localicl.arrays import Array, groups
from localicl.caching import cached_property
from localicl.errors import InputError
from localicl.model.functions import NO_FUNCTIONS, UNSET, Functions
from localicl.model.noise import Rate, label_chances
from localicl.model.prior import Weights, integer_pair
from localicl.model.problem import Problem
from localicl.numbers import Factored
from localicl.runtime.blocks import make_room

NO_WEIGHTS = Weights.uniform(0)
#: The integer weights of so many noise rates are remembered, as arithmetic on fractions is slow.
_KEPT_RATES = 64


@dataclass(frozen=True, eq=False)
class Formula:
    """A sum over the w in {0,1}^n on which every `hard` function is 1.

    Each w weighs the product of its bits' `weights` and its `soft` functions' `penalties`: a pair for
    each function, by its value. All these are positive integers. With a `shown` mask, the sum is over the
    shown bits only, and the others merely have to be able to satisfy the hard functions.
    """

    weights: Weights
    hard: Functions = NO_FUNCTIONS
    soft: Functions = NO_FUNCTIONS
    penalties: Weights = NO_WEIGHTS
    shown: Array | None = None
    #: Bits that the others decide and that no question reads, so that an engine may as well hide them.
    defined: Array | None = None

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

    def penalised(self, penalty: tuple[int, int]) -> Formula:
        """With this pair for every soft function."""
        return replace(self, penalties=Weights.same(penalty, len(self.soft)))

    def log_weights(self, descriptions: Array) -> Array:
        """The base-2 logarithm of each row's term, as a share of `scale`. Hard functions are not read."""
        logs = np.zeros(len(descriptions))
        for weights, values in (
            (self.weights, descriptions),
            (self.penalties, self.soft.evaluate(descriptions)),
        ):
            logs += np.take_along_axis(weights.logs(), values.T, axis=1).sum(axis=0)
        return logs

    @property
    def scale(self) -> Factored:
        """The product of the larger weight of every pair, which no term exceeds."""
        return self.weights.largest * self.penalties.largest

    def requiring(self, more: Functions) -> Formula:
        return replace(self, hard=Functions.join([self.hard, more]))

    def joined(self, more: Formula) -> Formula:
        """With the functions of another formula over the same bits after its own."""
        soft = Functions.join([self.soft, more.soft])
        return replace(self.requiring(more.hard), soft=soft, penalties=self.penalties.joined(more.penalties))

    def after(self, earlier: Formula) -> Formula:
        """With only the functions that were joined to an earlier formula."""
        hard = self.hard.run(slice(len(earlier.hard), len(self.hard)))
        soft = self.soft.run(slice(len(earlier.soft), len(self.soft)))
        penalties = Weights(self.penalties.pairs, self.penalties.index[len(earlier.soft) :])
        return replace(self, hard=hard, soft=soft, penalties=penalties)

    def given(self, assignment: Array) -> tuple[Formula, Factored] | None:
        """The functions that are still open once some bits are set, and the penalties of those decided.

        None if a hard function fails. The bits keep their numbers, and their weights are not counted.
        """
        hard = self.hard.given(assignment)
        soft = self.soft.given(assignment)
        must = hard.constants
        outcomes = soft.constants
        if (must == 0).any():
            return None
        is_open = outcomes == UNSET
        penalties = self.penalties.take(is_open)
        rest = replace(self, hard=hard.take(must == UNSET), soft=soft.take(is_open), penalties=penalties)
        return rest, self.penalties.at(outcomes)

    def on(self, bits: Array) -> Formula:
        """Over these bits alone, renumbered. No function may read both one of them and another."""
        if len(bits) == self.n:
            return self
        places = np.full(self.n, -1)
        places[bits] = np.arange(len(bits))
        return self._cut(bits, places, places[self.hard.first_bits] >= 0, places[self.soft.first_bits] >= 0)

    def split(self, homes: Array) -> Iterator[tuple[Array, Formula]]:
        """For each number in `homes`: its bits, and the formula `on` them. It takes linear time in all."""
        count = int(homes.max(initial=-1)) + 1
        keys = homes, homes[self.hard.first_bits], homes[self.soft.first_bits]
        places = np.empty(self.n, np.int64)
        for bits, hard, soft in zip(*(groups(each, count) for each in keys)):
            places[bits] = np.arange(len(bits))
            if len(bits):
                yield bits, self if len(bits) == self.n else self._cut(bits, places, hard, soft)

    def _cut(self, bits: Array, places: Array, hard: Array, soft: Array) -> Formula:
        return Formula(
            self.weights.take(bits),
            self.hard.take(hard).renamed(places),
            self.soft.take(soft).renamed(places),
            self.penalties.take(soft),
            None if self.shown is None or self.shown[bits].all() else self.shown[bits],
            self.defined[bits] if self.defined is not None and self.defined[bits].any() else None,
        )


@dataclass(frozen=True, eq=False)
class Episodes:
    """Contexts of `steps` examples each, end to end, under one prior."""

    prior: Formula
    agreements: Functions
    steps: int
    #: Each example's weights when it is got wrong, which may be 0, and right.
    likelihoods: Weights

    def __len__(self) -> int:
        return len(self.agreements) // self.steps

    def cut(self, first: int, last: int) -> Episodes:
        rows = np.arange(first * self.steps, last * self.steps)
        return replace(self, agreements=self.agreements.take(rows), likelihoods=self.likelihoods.take(rows))


def prior_formula(problem: Problem) -> Formula:
    """The sum that normalises the prior, given the inputs."""
    return _with_inputs(_prior(problem), problem)


def _with_inputs(formula: Formula, problem: Problem) -> Formula:
    """Times the likelihood of the inputs, whose latent bits follow those of the description."""
    if not problem.input_likelihoods:
        return formula
    from localicl.model.factors import joined

    inputs = joined(problem.input_likelihoods, problem.n)
    weights = formula.weights.joined(Weights.uniform(inputs.latent_bits))
    return replace(formula, weights=weights).joined(
        Formula(weights, inputs.hard, inputs.soft, inputs.penalties)
    )


def _prior(problem: Problem) -> Formula:
    """A weight of zero becomes a unit constraint."""
    weights = problem.weights
    hard = problem.constraints
    if any(0 in pair for pair in weights.pairs):
        bit, value = (weights.exact() == 0).nonzero()
        hard = Functions.join([hard, Functions.units((bit + 1) * (1 - 2 * value))])
        weights = Weights(tuple((zero or 1, one or 1) for zero, one in weights.pairs), weights.index)
    if problem.shown is not None:  # Hidden bits are not summed over, so they weigh nothing.
        weights = Weights(
            (*weights.pairs, (1, 1)), np.where(problem.shown, weights.index, len(weights.pairs))
        )
    return Formula(weights, hard, shown=problem.shown)


def likelihood(problem: Problem) -> tuple[Weights, Factored]:
    """Each example's weights when it is got wrong and right, and the factor that makes them probabilities."""
    rates = {problem.noise: 0}
    make_room(16 * len(problem.labels), "weighing the examples")
    kinds = problem.labels.astype(np.int64)
    for row, rate in problem.own_noise.items():
        kinds[row] += 2 * rates.setdefault(rate, len(rates))
    scaled = [each for rate in rates for each in _label_weights(rate)]
    counts = np.bincount(kinds, minlength=len(scaled)).tolist()
    unit = Factored(tuple((factor, count) for (_, factor), count in zip(scaled, counts)))
    return Weights.of(pair for pair, _ in scaled).take(kinds), unit


@lru_cache(_KEPT_RATES)
def _label_weights(rate: Rate) -> tuple[tuple[tuple[int, int], Fraction], ...]:
    """For the labels 0 and 1: the integer weights of being wrong and right, and the factor taken out."""
    return tuple(integer_pair(*label_chances(rate, label)) for label in (0, 1))


def posterior_formula(problem: Problem) -> Formula:
    """The sum of prior times likelihood."""
    return _with_inputs(_with_labels(_prior(problem), problem), problem)


def _with_labels(prior: Formula, problem: Problem) -> Formula:
    """An example that cannot be wrong is a hard function."""
    agreements = problem.examples.agreeing(problem.labels)
    if not problem.noise and not problem.own_noise:
        return prior.requiring(agreements)
    weights = likelihood(problem)[0]
    is_soft = np.array([wrong > 0 for wrong, _ in weights.pairs])[weights.index]
    if is_soft.all():
        return _softened(prior, agreements, weights)
    certain = prior.requiring(agreements.take(~is_soft))
    penalties = Weights(tuple((wrong or 1, right) for wrong, right in weights.pairs), weights.index[is_soft])
    return _softened(certain, agreements.take(is_soft), penalties) if is_soft.any() else certain


def version_space_formula(problem: Problem) -> Formula:
    """The number of descriptions that meet the prior's constraints and make no error."""
    return _unweighted(problem).requiring(problem.examples.agreeing(problem.labels))


def profile_digit_bytes(n: int) -> int:
    """The bytes that hold any number of descriptions."""
    return n // 8 + 1


def profile_formula(problem: Problem) -> Formula:
    """The same descriptions, each weighing a large base to the power of its number of errors."""
    agreements = problem.examples.agreeing(problem.labels)
    base = 1 << 8 * profile_digit_bytes(problem.n)
    return _softened(_unweighted(problem), agreements, Weights.same((base, 1), len(agreements)))


def _unweighted(problem: Problem) -> Formula:
    return Formula(Weights.uniform(problem.n), problem.constraints, shown=problem.shown)


def _softened(formula: Formula, soft: Functions, penalties: Weights) -> Formula:
    if formula.shown is not None:
        raise InputError("errors are not defined on a projected CNF, so it takes no noise and has no profile")
    return replace(formula, soft=soft, penalties=penalties)
