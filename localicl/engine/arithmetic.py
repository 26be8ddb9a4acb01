"""Floats and exact integers from the same kernels.

A kernel takes a `modulus`. With REAL it computes in floats. With a prime below 2^26 the same doubles
hold residues, whose products are exact, and the Chinese remainder theorem recovers the integers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, normalised
from localicl.engine.session import Precision, Session
from localicl.errors import OutOfReach
from localicl.model.functions import THRESHOLD, Functions
from localicl.model.prior import Weights
from localicl.numbers import product
from localicl.runtime.kernels import helper
from localicl.runtime.threads import spread

REAL = 0.0
PRIME_BITS = 25.0
#: Two sums that agree modulo this many primes, a number of 155 bits, are taken as equal.
FINGERPRINT_PRIMES = 6
_SEGMENT = 1 << 12

Values = TypeVar("Values", float, Array)

#: The kinds of arithmetic: sums of products of floats, of their logarithms or of residues, or the largest
#: sum of logarithms.
FLOATS, LOGARITHMS, RESIDUES, MAXIMA = range(4)


class Arithmetic(NamedTuple):
    kind: int
    #: The prime that residues are taken by.
    modulus: float = 0.0


IN_FLOATS = Arithmetic(FLOATS)


@helper
def reduce(x: Values, arithmetic: Arithmetic) -> Values:
    """The residue nearest to 0, so that the product of two is exact. Other numbers stay as they are."""
    if arithmetic.kind != RESIDUES:
        return x
    residue: Values = x - np.rint(x * (1 / arithmetic.modulus)) * arithmetic.modulus
    return residue


def pairs_in(weights: Weights, arithmetic: Arithmetic) -> Array:
    """The (items, 2) weights as residues, as shares of the larger in each pair, or as their natural logs."""
    if arithmetic.kind in (LOGARITHMS, MAXIMA):
        return weights.logs() * math.log(2)
    if arithmetic.kind == RESIDUES:
        prime = int(arithmetic.modulus)
        table = [[(x + prime // 2) % prime - prime // 2 for x in pair] for pair in weights.pairs]
        return np.array(table, float).reshape(-1, 2).take(weights.index, axis=0)
    shares = [[x / max(pair) for x in pair] for pair in weights.pairs]
    return np.array(shares).reshape(-1, 2).take(weights.index, axis=0)


@helper
def reduced(x: Values, modulus: float) -> Values:
    return x - np.rint(x * (1 / modulus)) * modulus if modulus > 0 else x


@cache
def _segment(index: int) -> list[int]:
    """The primes of one stretch below 2^26, largest first."""
    low = (1 << 26) - (index + 1) * _SEGMENT
    divisors = np.ones(1 << 13, bool)
    for d in range(2, 91):
        divisors[d * d :: d] = False
    keep = np.ones(_SEGMENT, bool)
    for d in divisors.nonzero()[0][2:].tolist():
        keep[-low % d :: d] = False
    found: list[int] = (keep.nonzero()[0][::-1] + low).tolist()
    return found


def primes() -> Iterator[int]:
    for index in range((1 << 25) // _SEGMENT):
        yield from _segment(index)
    raise OutOfReach("the exact number has more than 40 million bits; ask for floats instead")


@cache
def fingerprint_modulus() -> int:
    return math.prod(islice(primes(), FINGERPRINT_PRIMES))


def passes(bits: float) -> int:
    """The number of primes that determine an integer of this many bits."""
    return int(max(bits, 0) + 1) // int(PRIME_BITS) + 1


def integers(
    residues: Callable[[Arithmetic], Array], bits: float | Array, precision: Precision, work: float
) -> Array:
    """The integers below 2^bits that have the given residues. `bits` may have one bound for each."""
    count = passes(float(np.max(bits, initial=0)))
    if precision is Precision.FINGERPRINT:
        count = min(count, FINGERPRINT_PRIMES)
    moduli = list(islice(primes(), count))
    needed = None if np.isscalar(bits) else (np.maximum(bits, 0) + 1) // PRIME_BITS + 1

    def one(index: int) -> Array:
        values = residues(Arithmetic(RESIDUES, float(moduli[index]))).astype(np.int64) % moduli[index]
        return (values if needed is None else values[needed > index]).astype(np.int32)

    rows = spread("exact arithmetic", one, range(count), work * count)
    if needed is None:
        return _combine(rows, moduli)[0]
    values, groups = np.zeros(len(needed), object), np.flatnonzero(np.bincount(needed.astype(int)))
    for size in groups.tolist():
        own = [row[needed[needed > i] == size] for i, row in enumerate(rows[:size])]
        values[needed == size] = _combine(own, moduli[:size])[0]
    return values


def _combine(rows: list[Array], moduli: list[int]) -> tuple[Array, int]:
    """Halving keeps the big multiplications few."""
    if len(rows) == 1:
        return rows[0].astype(object), moduli[0]
    half = len(rows) // 2
    (a, p), (b, q) = _combine(rows[:half], moduli[:half]), _combine(rows[half:], moduli[half:])
    if q.bit_length() < 4000:
        return a + p * ((b - a) * pow(p, -1, q) % q), p * q
    from flint import fmpz  # Python's own division and inverse take quadratic time.

    big = fmpz(q)
    inverse = pow(fmpz(p), -1, big)
    lifted = [x + int(p * (fmpz(y - x) * inverse % big)) for x, y in zip(a.ravel(), b.ravel())]
    return np.array(lifted, object).reshape(a.shape), int(p * big)


def log_numbers(formula: Formula) -> tuple[Array, Array, float]:
    """The bits' weights and the penalty as logarithms, each pair less its larger, and all that was taken."""
    logs = np.array([[math.log2(x) for x in pair] for pair in (*formula.weights.pairs, formula.penalty)])
    largest = logs.max(axis=1)
    logs -= largest[:, None]
    scale = largest[formula.weights.index].sum() + largest[-1] * len(formula.soft)
    return logs[formula.weights.index], logs[-1], float(scale)


def numbers(formula: Formula, modulus: float) -> tuple[Array, Array]:
    """The (n, 2) weights and the penalty, as residues or as shares of the larger in each pair."""
    pairs, p = (*formula.weights.pairs, formula.penalty), int(modulus)
    table = np.array(
        [[(x + p // 2) % p - p // 2 if p else x / max(pair) for x in pair] for pair in pairs], float
    )
    return table[formula.weights.index], table[-1]


def largest_bits(formula: Formula) -> float:
    """An upper bound on the size of the total."""
    return formula.weights.total.log2() + formula.penalties.largest.log2()


def information(hard: Functions) -> float:
    """Roughly the bits that these take off a count: nearly one each, but little for a clause."""
    clauses = hard.widths[(hard.kinds == THRESHOLD) & (hard.zeros == 1)]
    return float(1.5 * np.exp2(-clauses).sum() + 0.7 * (len(hard) - len(clauses)))


def expected_bits(formula: Formula) -> float:
    """A guess at the size of the total, for planning."""
    return largest_bits(formula) - min(information(formula.hard), 0.95 * formula.n)


class KernelSession(Session):
    """A session on kernels that take a modulus. Implement `log_total` and the methods below."""

    #: Roughly the loop steps of one pass.
    work = 0.0

    def factors(self, arithmetic: Arithmetic) -> Array:
        """The residues of some numbers whose product is the total."""
        raise NotImplementedError

    def factor_bits(self) -> Array:
        """The logarithms of those numbers."""
        return np.array([self.log_total()])

    def tally_pass(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        raise NotImplementedError

    def marginal_pass(self, arithmetic: Arithmetic) -> Array:
        n = self.formula.n
        ones = np.ones(n, np.int64)
        units = Probes(
            np.zeros(n, np.uint8), np.arange(n + 1), np.arange(n), ones, ones, 2 * np.arange(n + 1)
        )
        return self.tally_pass(units, arithmetic).reshape(n, 2)

    def _bits(self, width: int) -> float:
        """A probe of this width is weighed against the factors that it touches, and no others."""
        return float(np.sort(self.factor_bits())[::-1][: max(width, 1)].sum())

    def total(self) -> int:
        if self.is_zero():
            return 0
        return product(integers(self.factors, self.factor_bits(), Precision.EXACT, self.work).tolist())

    def tally(self, probes: Probes, precision: Precision) -> Array:
        if precision is Precision.FLOAT:
            return normalised(probes, self.tally_pass(probes, IN_FLOATS))
        bits = self._bits(np.diff(probes.starts).max(initial=0))
        return integers(lambda arithmetic: self.tally_pass(probes, arithmetic), bits, precision, self.work)

    def marginals(self, precision: Precision) -> Array:
        if precision is not Precision.FLOAT:
            return integers(self.marginal_pass, self._bits(1), precision, self.work)
        weights = self.marginal_pass(IN_FLOATS)
        shares: Array = weights / weights.sum(axis=1, keepdims=True)
        return shares
