"""Floats, exact integers and fingerprints for an engine that can make one pass in any arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.probes import Probes, normalised, odds_of, probes_of
from localicl.engine.arithmetic.kinds import IN_FLOATS, Arithmetic, reduce
from localicl.engine.arithmetic.remainders import integers, nearest, passes
from localicl.engine.session import UNIT_ROUNDOFF, Precision, Session, at_precision
from localicl.model.functions import Functions
from localicl.numbers import DECIMALS, Factored, Rounded, product

#: In a total of up to so many bits, the leading ones come from floats, which saves a prime or two.
SHORT_TOTAL_BITS = 1000
#: The last so many bits that floats vouch for are taken from the primes all the same.
DOUBTED_BITS = 3


class Demand(NamedTuple):
    """The loop steps of some work, and the bytes that one thread needs for it."""

    work: float
    memory: float


class ScaledTotal(NamedTuple):
    """The total is `mantissa * 2**exponent * scale`, to within a share `error` of itself."""

    mantissa: float
    exponent: int
    error: float

    def log2(self) -> float:
        return math.log2(self.mantissa) + self.exponent if self.mantissa else -math.inf


class BinSession(Session):
    """Weighs the bins of probes in machine numbers. Implement `in_floats` and `exactly`."""

    def in_floats(self, probes: Probes) -> Array:
        """The weight of each bin, up to a factor for each probe."""
        raise NotImplementedError

    def exactly(self, probes: Probes, precision: Precision, merged: Callable[[Array], Array]) -> Array:
        """Some sums of the bins as integers. They are `merged` while they are still machine numbers."""
        raise NotImplementedError

    def tally(self, probes: Probes, precision: Precision) -> Array:
        if precision is Precision.FLOAT:
            return normalised(probes, self.in_floats(probes))
        return self.exactly(probes, precision, lambda bins: bins)

    def odds(self, queries: Functions, precision: Precision) -> Array:
        probes = probes_of(queries)
        if precision is Precision.FLOAT:
            return at_precision(odds_of(queries, probes, self.in_floats(probes)), precision)
        return self.exactly(probes, precision, partial(odds_of, queries, probes))


class KernelSession(BinSession):
    """For kernels that take an `Arithmetic`. Implement `scaled_total`, `factors` and `tally_pass`."""

    def pass_demand(self, is_total: bool) -> Demand:
        """What one pass takes, for the total or else for tallies."""
        return Demand(0, 0)

    @property
    def scale(self) -> Factored:
        """What was taken out of the weights for a pass in floats."""
        return self.formula.scale

    def scaled_total(self) -> ScaledTotal:
        raise NotImplementedError

    def factors(self, arithmetic: Arithmetic) -> Array:
        """The residues of some numbers whose product is the total, but for the `constant`."""
        raise NotImplementedError

    @property
    def constant(self) -> int:
        return 1

    def factor_bits(self) -> Array:
        """The base-2 logarithms of those numbers."""
        return np.array([self.log_total()])

    def tally_bits(self, probes: Probes) -> float:
        """The base-2 logarithm of the most that the bins of one probe weigh together."""
        return self.log_total()

    def tally_pass(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        """The weight of each bin. Each probe's weights may leave out the factors that it does not touch."""
        raise NotImplementedError

    def marginal_pass(self, arithmetic: Arithmetic) -> Array:
        """The same for each bit being 0 and 1, as an (n, 2) array."""
        n = self.formula.n
        ones = np.ones(n, np.int64)
        starts = np.arange(n + 1)
        units = Probes(np.zeros(n, np.uint8), starts, np.arange(n), ones, ones, 2 * starts)
        return self.tally_pass(units, arithmetic).reshape(n, 2)

    def log_total(self) -> float:
        return self.scaled_total().log2() + self.scale.log2()

    def rounded_total(self) -> Rounded:
        scaled = self.scaled_total()
        share = DECIMALS.multiply(Decimal(scaled.mantissa), DECIMALS.power(2, scaled.exponent))
        return Rounded(DECIMALS.multiply(share, self.scale.rounded()), scaled.error)

    def total(self) -> int:
        if self.is_zero():
            return 0
        bits = self.factor_bits()
        demand = self.pass_demand(True)
        if bits.sum() < SHORT_TOTAL_BITS:
            rounded = self.rounded_total()
            unknown = bits.sum() + math.log2(rounded.error + UNIT_ROUNDOFF) + DOUBTED_BITS
            if unknown < 0 or passes(unknown + 1) < passes(bits.max()):
                estimate = round(DECIMALS.divide(rounded.value, self.constant))
                return self.constant * nearest(estimate, self.factors, unknown, *demand)
        return self.constant * product(integers(self.factors, bits, Precision.EXACT, *demand).tolist())

    def in_floats(self, probes: Probes) -> Array:
        return self.tally_pass(probes, IN_FLOATS)

    def exactly(self, probes: Probes, precision: Precision, merged: Callable[[Array], Array]) -> Array:
        def residues(arithmetic: Arithmetic) -> Array:
            return merged(reduce(self.tally_pass(probes, arithmetic), arithmetic))

        return integers(residues, self.tally_bits(probes), precision, *self.pass_demand(False))

    def marginals(self, precision: Precision) -> Array:
        if precision is not Precision.FLOAT:
            bits = float(self.factor_bits().max(initial=0))
            return integers(self.marginal_pass, bits, precision, *self.pass_demand(False))
        return at_precision(self.marginal_pass(IN_FLOATS), precision)
