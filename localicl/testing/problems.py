"""Small random problems that favour the degenerate shapes."""

from __future__ import annotations

import random
from collections.abc import Sequence
from fractions import Fraction
from functools import partial

from localicl.model.families import TruthTable
from localicl.model.functions import LocalFunction, Table, Threshold, Xor
from localicl.model.noise import Noise
from localicl.model.prior import Prior
from localicl.model.problem import Problem
from localicl.numbers import Number
from localicl.testing.oracle import value

_TINY = Fraction(1, 10**30)
#: Values that stand more than once are drawn more often.
_NOISES = (0, 0, 0, 0, "1/10", "1/3")
_EXTREME_NOISES = (_TINY, Fraction(1, 2) - _TINY)
_OPEN_CHANCES = ("1/2", "3/10", "2/3", "1/20")
_KINDS = ("majority", "or", "xor", "table", "or xor table threshold")
_WIDTHS = (0, 1, 2, 2, 3, 3, 4, 5, 9)
_REPEATED_INPUTS = (0, 0, 1, 2)
_WIDEST_TABLE = 5
#: The chances that an XOR is odd, and that the prior has a size, or a constraint.
_ODD, _SIZED, _CONSTRAINED = 0.8, 0.1, 0.1
#: The chance of a wrong label with noise, and without, where it often leaves nothing that fits.
_NOISY_ERRORS, _CLEAN_ERRORS = 0.2, 0.02
#: The chances that a noisy problem has two rates, and that its examples have their own.
_TWO_RATES, _OWN_RATES = 0.25, 0.25


def random_problem(seed: int, bits: int = 7, examples: int = 8, extreme: bool = True) -> Problem:
    """With up to so many bits and examples. Without `extreme`, no number has more than two digits.

    The noise is none, one rate, a rate for each label, or a rate for each example.
    """
    rng = random.Random(seed)
    n = rng.randint(0, bits)
    kinds = rng.choice(_KINDS).split()
    function = partial(_function, rng, n, kinds)
    inputs = [function() for _ in range(rng.randint(0, examples))]
    planted = rng.choices((0, 1), k=n)
    inputs += rng.sample(inputs, min(len(inputs), rng.choice(_REPEATED_INPUTS)))
    noises = (*_NOISES, *_EXTREME_NOISES) if extreme else _NOISES
    noise = rng.choice(noises)
    errors = _NOISY_ERRORS if noise else _CLEAN_ERRORS
    labels = [value(each, planted) ^ (rng.random() < errors) for each in inputs]
    chances = (*_OPEN_CHANCES, _TINY) if extreme else _OPEN_CHANCES
    prior = Prior(
        rng.choice([None, None, None, rng.choice(chances), rng.choices((0, 1, *chances), k=n)]),
        size=(n // 4, n // 2 + 1) if rng.random() < _SIZED else None,
        constraints=[function()] if rng.random() < _CONSTRAINED else [],
    )
    queries = [function() for _ in range(rng.randint(1, 3))] + inputs[:1]
    problem = Problem.of(TruthTable(n), inputs, labels, noise, prior, queries)
    return _with_more_rates(problem, rng, noises) if noise else problem


def _function(rng: random.Random, n: int, kinds: list[str]) -> LocalFunction:
    width = min(n, rng.choice(_WIDTHS))
    literals = [bit * rng.choice((-1, 1)) for bit in rng.sample(range(1, n + 1), width)]
    kind = rng.choice(kinds)
    if kind == "table":
        literals = literals[:_WIDEST_TABLE]
        return Table(literals, rng.choices((0, 1), k=1 << len(literals)))
    least = {"or": 1, "majority": (width + 1) // 2}.get(kind, rng.randint(-1, width + 1))
    return Xor(literals, rng.random() < _ODD) if kind == "xor" else Threshold(literals, least)


def _with_more_rates(problem: Problem, rng: random.Random, noises: Sequence[Number]) -> Problem:
    """Some rates are 0, so that labels that cannot be wrong stand among those that can."""
    positive = [noise for noise in noises if noise]

    def two_rates() -> Noise:
        rates = [rng.choice(positive), rng.choice(noises)]
        rng.shuffle(rates)
        return Noise(*rates)

    if rng.random() < _TWO_RATES:
        problem = problem.assuming(two_rates())
    if rng.random() < _OWN_RATES:
        own = [rng.choice([None, rng.choice(noises), two_rates()]) for _ in problem.labels]
        problem = problem.assuming(own)
    return problem
