"""Priors: independent bits, optionally conditioned on hard constraints."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.errors import InputError, brief
from localicl.model.functions import UNSET, Functions, LocalFunction, Threshold
from localicl.model.inputs import read_functions
from localicl.numbers import Factored, Number, log2_ratio, to_fraction, whole_number


@dataclass(frozen=True, eq=False)
class Weights:
    """Item i, a bit or a function, weighs `pairs[index[i]][value]`. The weights are integers."""

    pairs: tuple[tuple[int, int], ...]
    index: Array

    @staticmethod
    def uniform(n: int) -> Weights:
        return Weights.same((1, 1), n)

    @staticmethod
    def same(pair: tuple[int, int], n: int) -> Weights:
        return Weights((pair,), np.zeros(n, np.int64))

    @staticmethod
    def of(pairs: Iterable[tuple[int, int]]) -> Weights:
        seen: dict[tuple[int, int], int] = {}
        index = [seen.setdefault(pair, len(seen)) for pair in pairs]
        return Weights(tuple(seen), np.array(index, np.int64))

    @cached_property
    def counts(self) -> list[tuple[tuple[int, int], int]]:
        """Each pair in use, and how many bits have it."""
        return [(pair, k) for pair, k in zip(self.pairs, np.bincount(self.index).tolist()) if k]

    @cached_property
    def is_uniform(self) -> bool:
        return self.pairs == ((1, 1),) or all(pair == (1, 1) for pair, _ in self.counts)

    def take(self, items: Array) -> Weights:
        return Weights(self.pairs, self.index[items])

    def joined(self, more: Weights) -> Weights:
        """Equal pairs stay one, since engines count the functions that share a pair together."""
        merged = Weights.of(self.pairs + more.pairs)
        return merged.take(np.append(self.index, more.index + len(self.pairs)))

    def at(self, values: Array) -> Factored:
        """The product of the items' weights at these values. An item whose value is UNSET is left out."""
        is_set = values != UNSET
        counts = np.bincount(2 * self.index[is_set] + values[is_set])
        used = np.flatnonzero(counts).tolist()
        return Factored(tuple((self.pairs[i // 2][i % 2], int(counts[i])) for i in used))

    @property
    def total(self) -> Factored:
        """The sum of those products over all values."""
        return Factored(tuple((sum(pair), count) for pair, count in self.counts))

    @property
    def largest(self) -> Factored:
        """The largest of those products."""
        return Factored(tuple((max(pair), count) for pair, count in self.counts))

    def logs(self) -> Array:
        """An (items, 2) array of each weight's base-2 logarithm, as a share of the larger in its pair."""
        table = [[log2_ratio(weight, max(pair)) for weight in pair] for pair in self.pairs]
        logs: Array = np.array(table).reshape(-1, 2)[self.index]
        return logs

    def exact(self) -> Array:
        """An (n, 2) array of Python integers."""
        table: Array = np.array(self.pairs, object).reshape(-1, 2)[self.index]
        return table

    def probabilities(self) -> list[Fraction]:
        shares = [Fraction(one, zero + one or 1) for zero, one in self.pairs]
        return [shares[i] for i in self.index.tolist()]


def integer_pair(zero: Fraction, one: Fraction) -> tuple[tuple[int, int], Fraction]:
    """Coprime integers in the same ratio, and the factor that was taken out."""
    divisor = math.gcd(zero.numerator, one.numerator) or 1
    multiple = math.lcm(zero.denominator, one.denominator)
    first, second = (weight.numerator // divisor * (multiple // weight.denominator) for weight in (zero, one))
    return (first, second), Fraction(divisor, multiple)


@dataclass(frozen=True)
class Prior:
    """Independent bits with P(w_i = 1) = `p`, conditioned on hard constraints.

    `p` is one value or one for each bit. Every clause must hold, the number of ones must be `size`
    (a number or a `(least, most)` pair), and every function in `constraints` must be 1.
    """

    p: Number | Sequence[Number] | None = None
    clauses: Sequence[Sequence[int]] = ()
    size: int | tuple[int, int] | None = None
    constraints: Sequence[LocalFunction] = ()

    def weights(self, n: int) -> Weights:
        if self.p is None:
            return Weights.uniform(n)
        if isinstance(self.p, str) or not np.iterable(self.p):
            return Weights.same(_pair(self.p, "prior"), n)
        values = list(self.p)
        if len(values) != n:
            raise InputError(f"prior must be one value or {n}, one a bit, not {len(values)}")
        known: dict[str, tuple[int, int]] = {}
        for bit, value in enumerate(values, 1):
            if str(value) not in known:
                known[str(value)] = _pair(value, f"the prior of bit {bit}")
        return Weights.of(known[str(value)] for value in values)

    def functions(self, n: int) -> Functions:
        rules: list[LocalFunction] = [*map(Threshold, self.clauses), *self.constraints]
        if self.size is not None:
            bounds = self.size if isinstance(self.size, tuple | list) else (self.size, self.size)
            if len(bounds) != 2:
                raise InputError(f"size must be a number or a (least, most) pair, not {brief(self.size)}")
            least, most = (whole_number(bound, "size") for bound in bounds)
            rules += [Threshold(range(1, n + 1), least), Threshold(range(-1, -n - 1, -1), n - most)]
        return read_functions(rules, n, "prior constraint") if rules else Functions.join([])


def _pair(value: object, what: str) -> tuple[int, int]:
    p = to_fraction(value, what)
    if not 0 <= p <= 1:
        raise InputError(f"{what} must lie in [0, 1], not {brief(value)}")
    return p.denominator - p.numerator, p.numerator


def read_prior(prior: Any) -> Prior:
    return prior if isinstance(prior, Prior) else Prior(prior)
