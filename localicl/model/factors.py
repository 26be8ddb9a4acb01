"""Inputs as evidence: how likely an input is under a description.

A class says so with a method `input_factors(x)`. The likelihood of x is the product of those factors,
summed over the input's own latent bits. A class that has any says how many in `latent_bits`, and numbers
them from n + 1. A factor that is the same for every description may be left out.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from localicl.errors import InputError, brief
from localicl.model.functions import Functions, LocalFunction
from localicl.model.inputs import read_functions
from localicl.model.prior import Weights, integer_pair
from localicl.numbers import MAX_BITS, Number, to_fraction, whole_number


@dataclass(frozen=True)
class Factor:
    """Multiplies an input's likelihood by `if_zero` or `if_one`, according to the function's value."""

    function: LocalFunction
    if_zero: Number
    if_one: Number


@dataclass(frozen=True, eq=False)
class InputLikelihood:
    """The factors of one input, or of several whose latent bits follow one another."""

    #: They must be 1.
    hard: Functions
    soft: Functions
    #: A pair of positive weights for each soft function.
    penalties: Weights
    latent_bits: int

    def after(self, n: int, earlier: int) -> InputLikelihood:
        """With its latent bits renumbered to follow so many earlier ones."""
        bits = np.arange(n + self.latent_bits)
        bits[n:] += earlier
        return replace(self, hard=self.hard.renamed(bits), soft=self.soft.renamed(bits))


def joined(likelihoods: Sequence[InputLikelihood], n: int) -> InputLikelihood:
    """Their product."""
    parts = []
    latent_bits = 0
    for likelihood in likelihoods:
        parts.append(likelihood.after(n, latent_bits))
        latent_bits += likelihood.latent_bits
    return InputLikelihood(
        Functions.join(part.hard for part in parts),
        Functions.join(part.soft for part in parts),
        Weights.of(part.penalties.pairs[i] for part in parts for i in part.penalties.index.tolist()),
        latent_bits,
    )


def read_likelihood(family: Any, x: Sequence[int], what: str) -> InputLikelihood:
    latent_bits = whole_number(getattr(family, "latent_bits", 0), "latent_bits", most=MAX_BITS)
    given = family.input_factors(x)
    factors = list(given) if np.iterable(given) else [given]
    pairs = [_pair(factor, f"{what}, factor {number}") for number, factor in enumerate(factors, 1)]
    functions = read_functions((each.function for each in factors), family.n + latent_bits, f"{what}, factor")
    # Each function is turned so that its heavier value is 1, as an example's agreement is.
    functions = functions.agreeing(np.array([one >= zero for zero, one in pairs], bool))
    is_hard = np.array([0 in pair for pair in pairs], bool)
    is_soft = np.array([0 < min(pair) < max(pair) for pair in pairs], bool)
    penalties = Weights.of((min(pair), max(pair)) for pair, is_kept in zip(pairs, is_soft) if is_kept)
    return InputLikelihood(functions.take(is_hard), functions.take(is_soft), penalties, latent_bits)


def _pair(factor: object, what: str) -> tuple[int, int]:
    if not isinstance(factor, Factor):
        raise InputError(f"{what}: expected a Factor, not {brief(factor)}")
    zero = to_fraction(factor.if_zero, f"{what}: if_zero")
    one = to_fraction(factor.if_one, f"{what}: if_one")
    if min(zero, one) < 0 or not max(zero, one):
        raise InputError(f"{what}: its weights must be at least 0 and not both 0, but are {zero} and {one}")
    return integer_pair(zero, one)[0]
