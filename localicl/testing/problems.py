"""Small random problems that favour the degenerate shapes."""

from __future__ import annotations

import random
from fractions import Fraction

from localicl.model.families import TruthTable
from localicl.model.functions import LocalFunction, Table, Threshold, Xor
from localicl.model.prior import Prior
from localicl.model.problem import Problem
from localicl.testing.oracle import value

_TINY = Fraction(1, 10**30)
_NOISES = (0, 0, 0, 0, "1/10", "1/3", _TINY, Fraction(1, 2) - _TINY)
_CHANCES = (0, 1, "1/2", "3/10", "2/3", "1/20", _TINY)


def random_problem(seed: int, bits: int = 7, examples: int = 8, extreme: bool = True) -> Problem:
    """With up to so many bits and examples. Without `extreme`, no number has more than two digits."""
    rng = random.Random(seed)
    n, kinds = (
        rng.randint(0, bits),
        rng.choice(["majority", "or", "xor", "table", "or xor table threshold"]).split(),
    )

    def function() -> LocalFunction:
        literals = [
            bit * rng.choice((-1, 1))
            for bit in rng.sample(range(1, n + 1), min(n, rng.choice([0, 1, 2, 2, 3, 3, 4, 5, 9])))
        ]
        kind, k = rng.choice(kinds), len(literals)
        if kind == "table":
            return Table(literals[:5], rng.choices((0, 1), k=1 << min(k, 5)))
        least = {"or": 1, "majority": (k + 1) // 2}.get(kind, rng.randint(-1, k + 1))
        return Xor(literals, rng.random() < 0.8) if kind == "xor" else Threshold(literals, least)

    inputs, planted = [function() for _ in range(rng.randint(0, examples))], rng.choices((0, 1), k=n)
    inputs += rng.sample(inputs, min(len(inputs), rng.choice([0, 0, 1, 2])))
    noise, chances = rng.choice(_NOISES if extreme else _NOISES[:-2]), _CHANCES if extreme else _CHANCES[:-1]
    labels = [value(f, planted) ^ (rng.random() < (0.2 if noise else 0.02)) for f in inputs]
    prior = Prior(
        rng.choice([None, None, None, rng.choice(chances[2:]), rng.choices(chances, k=n)]),
        size=(n // 4, n // 2 + 1) if rng.random() < 0.1 else None,
        constraints=[function()] if rng.random() < 0.1 else [],
    )
    queries = [function() for _ in range(rng.randint(1, 3))] + inputs[:1]
    return Problem.of(TruthTable(n), inputs, labels, noise, prior, queries)
