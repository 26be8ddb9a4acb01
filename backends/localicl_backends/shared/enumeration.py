"""What the engines that visit every description have in common: how their sums become answers.

Floats take one pass. Exact integers take one *census*, which counts the descriptions that have each code
(see `layers`), or else one pass for each of some primes, whichever is quicker.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, sizes_of, starts_of
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, probes_of
from localicl.engine.arithmetic import IN_FLOATS, Arithmetic, BinSession, integers, largest_bits, passes
from localicl.engine.session import UNIT_ROUNDOFF, Precision, at_precision
from localicl.engine.workload import Workload
from localicl.model.functions import TABLE, THRESHOLD, Functions
from localicl.model.prior import Weights
from localicl.numbers import DECIMALS, Rounded
from localicl.runtime.limits import available, budget
from localicl.runtime.threads import FEWEST_PIECES, SLICE_WORK, THREADED_WORK
from localicl_backends.shared.layers import Layers
from localicl_backends.shared.timings import SECONDS

#: One probe that reads nothing, and whose one bin is therefore the total.
WHOLE = probes_of(Functions.build(THRESHOLD, np.zeros(2, np.int64), np.zeros(0, np.int64)))
#: The steps of `threads.spread` in a second.
STEPS_A_SECOND = 1e9
#: The roundings of a logarithm, beside one for each layer. Each is a share of the logarithm's whole spread.
LOG_ROUNDINGS = 24
#: Integers of so many bits take about twice as long to weigh as short ones.
LONG_BITS = 20_000
#: A rounded total is worked out in integers, so that all its digits are right, if that is this quick.
QUICK_EXACT_SECONDS = 0.01
#: The largest entries are sought among RUNS_EACH runs for each that is wanted, if the runs are this long.
RUNS_EACH, SHORTEST_RUN = 4, 64
#: From GROUPED_FROM bits on, marginals are tallied for GROUP_BITS at a time.
GROUPED_FROM, GROUP_BITS = 15, 5
#: Row 2 b + v marks the entries of such a table at which bit b is v.
_DIGITS = np.array(
    [np.arange(1 << GROUP_BITS) >> bit & 1 == value for bit in range(GROUP_BITS) for value in (0, 1)]
)


class Sums(NamedTuple):
    """Floats are `bins` times 2^`scale`, as shares of the formula's `scale`. Residues have the scale 0."""

    bins: Array
    scale: float


def with_soft_bits(formula: Formula) -> Formula:
    """The same sum, with the weight of each bit moved to a soft function of that bit."""
    weights = formula.weights
    if weights.is_uniform:
        return formula
    bits = np.flatnonzero(np.array([pair != (1, 1) for pair in weights.pairs])[weights.index])
    return replace(
        formula,
        weights=Weights.uniform(formula.n),
        soft=Functions.join([formula.soft, Functions.units(bits + 1)]),
        penalties=formula.penalties.joined(weights.take(bits)),
    )


def piece_length(count: int, work: float) -> int:
    """The length of the pieces that `threads.slices` gives, for when they are too many to be listed."""
    pieces = max(work / SLICE_WORK, min(work / THREADED_WORK, FEWEST_PIECES), 1)
    return max(math.ceil(count / pieces), 1)


def _groups(n: int, width: int) -> Probes:
    """Tables of so many bits, but for the last, that read all the bits in order."""
    bits = np.arange(n)
    starts = np.minimum(np.arange(0, n + width, width), n)
    kinds = np.full(len(starts) - 1, TABLE, np.uint8)
    return Probes(
        kinds, starts, bits, np.ones(n, np.int64), 1 << bits % width, starts_of(1 << sizes_of(starts))
    )


def _by_bit(n: int, width: int, bins: Array) -> Array:
    """The (n, 2) sums of the bins of `_groups`. Any further axis stays last."""
    tables = np.zeros((-(-n // width), 1 << width, math.prod(bins.shape[1:])), bins.dtype)
    tables.ravel()[: bins.size] = bins.ravel()
    sums: Array = _DIGITS[: 2 * width, : 1 << width] @ tables
    return sums.reshape(len(tables) * width, 2, *bins.shape[1:])[:n]


def probes_for(workload: Workload) -> Probes:
    """What is tallied for a workload. Picking descriptions takes about as long as the total."""
    return (
        probes_of(workload.queries) if workload.queries and not (workload.draws or workload.best) else WHOLE
    )


class Enumeration(BinSession):
    @property
    def census_layers(self) -> Layers:
        """The layers that give a description's whole weight, that of its bits included."""
        raise NotImplementedError

    def sums(self, probes: Probes, arithmetic: Arithmetic) -> Sums:
        """The weight of each bin, in floats or residues."""
        raise NotImplementedError

    def census(self, probes: Probes) -> Array:
        """The (bins, codes) numbers of descriptions. The `census_layers` must be single."""
        raise NotImplementedError

    def pass_seconds(self, probes: Probes, is_census: bool = False) -> float:
        """What one call of `sums` or `census` takes on one core."""
        raise NotImplementedError

    @property
    def pass_bytes(self) -> float:
        """What one call of `sums` allocates, if that may be much."""
        return 0.0

    def additions(self, is_total: bool) -> float:
        """The most additions that `sums` puts a term through, for `WHOLE` or else for any probes."""
        raise NotImplementedError

    def _error(self, is_total: bool) -> float:
        logarithms = 0.0
        if not self.formula.is_plain:
            logarithms = (len(self.census_layers) + LOG_ROUNDINGS) * sum(self.census_layers.spreads)
        return super().rounding + (logarithms + self.additions(is_total)) * UNIT_ROUNDOFF

    @property
    def rounding(self) -> float:
        return self._error(is_total=False)

    @property
    def floats_decide(self) -> bool:
        """They are ratios of counts, which are far too short for rounding to make two of them equal."""
        return self.formula.is_plain

    def answer_seconds(self, probes: Probes, is_exact: bool) -> float:
        if not is_exact or self.formula.is_plain:
            return self.pass_seconds(probes)
        return self._exact_way(probes)[0]

    def answer_memory(self, probes: Probes, is_exact: bool) -> float:
        """The bytes that the bins take, with a copy for each core."""
        cells = float(probes.offsets[-1])
        if is_exact and self._takes_census(probes):
            cells *= self.census_layers.sizes[-1]
        return 8 * cells * (budget().jobs + 1)

    def _census_seconds(self, probes: Probes) -> float:
        layers = self.census_layers
        cells = float(probes.offsets[-1]) * layers.sizes[-1]
        if not layers.is_single or 8 * cells * (budget().jobs + 2) > available():
            return math.inf
        length = largest_bits(self.formula) / LONG_BITS
        weighing = cells * SECONDS["census.cell"] * (1 + math.sqrt(length))
        return self.pass_seconds(probes, is_census=True) + weighing

    def _primes_seconds(self, probes: Probes) -> float:
        layers = self.census_layers
        tables = SECONDS["census.prime"] * len(layers) + 3 * SECONDS["census.cell"] * len(layers.functions)
        return passes(largest_bits(self.formula)) * (tables + self.pass_seconds(probes))

    def _takes_census(self, probes: Probes) -> bool:
        return not self.formula.is_plain and self._exact_way(probes)[1]

    def _exact_way(self, probes: Probes) -> tuple[float, bool]:
        """The seconds of the quicker way to integers, and whether that is a census."""
        census = self._census_seconds(probes)
        if census < passes(largest_bits(self.formula)) * SECONDS["census.prime"]:
            return census, True  # Merely setting up the primes takes longer.
        by_primes = self._primes_seconds(probes)
        return min(census, by_primes), census < by_primes

    def in_floats(self, probes: Probes) -> Array:
        return self.sums(probes, IN_FLOATS).bins

    def exactly(self, probes: Probes, precision: Precision, merged: Callable[[Array], Array]) -> Array:
        if self.formula.is_plain:  # Doubles hold these counts exactly.
            bins, scale = self.sums(probes, IN_FLOATS)
            counts: Array = (merged(bins) * 2.0**scale).astype(np.int64).astype(object)
            return counts
        if self._takes_census(probes):
            census = merged(self.census(probes))
            return self.census_layers.weigh(census.reshape(-1, census.shape[-1])).reshape(census.shape[:-1])

        def residues(arithmetic: Arithmetic) -> Array:
            return merged(self.sums(probes, arithmetic).bins)

        work = STEPS_A_SECOND * self.pass_seconds(probes)
        return integers(residues, largest_bits(self.formula), precision, work, self.pass_bytes)

    def marginals(self, precision: Precision) -> Array:
        """Each probe takes a pass, so on many bits they are tables of several."""
        n = self.formula.n
        width = GROUP_BITS if n >= GROUPED_FROM else 1
        probes = _groups(n, width)
        by_bit = partial(_by_bit, n, width)
        if precision is Precision.FLOAT:
            return at_precision(by_bit(self.in_floats(probes)), precision)
        return self.exactly(probes, precision, by_bit)

    def total(self) -> int:
        return 0 if self.is_zero() else int(self.tally(WHOLE, Precision.EXACT)[0])

    def profile(self) -> list[int]:
        if not len(self.formula.soft):
            return [self.total()]
        counts: list[int] = self.census(WHOLE)[0].tolist()
        return counts

    @cached_property
    def _share(self) -> tuple[float, float]:
        """The total is the formula's `scale`, times the first of these, times 2 to the second."""
        bins, scale = self.sums(WHOLE, IN_FLOATS)
        mantissa, exponent = math.frexp(bins[0])
        return mantissa, exponent + scale

    def log_total(self) -> float:
        if self.formula.is_plain or self.is_zero():
            return super().log_total()
        mantissa, exponent = self._share
        return math.log2(mantissa) + exponent + self.formula.scale.log2()

    def rounded_total(self) -> Rounded:
        if self.formula.is_plain or self.is_zero():
            return super().rounded_total()
        if self.answer_seconds(WHOLE, is_exact=True) < QUICK_EXACT_SECONDS:
            return super().rounded_total()
        mantissa, exponent = self._share
        share = DECIMALS.multiply(Decimal(mantissa), DECIMALS.power(2, Decimal(exponent)))
        return Rounded(DECIMALS.multiply(share, self.formula.scale.rounded()), self._error(is_total=True))


def heaviest(logs: Array, count: int) -> Array:
    """The places of the `count` largest entries that are not minus infinity, from the largest."""
    floor = -np.inf
    if len(logs) >= RUNS_EACH * count * SHORTEST_RUN:
        # So many entries are at least as large as the maxima of so many runs, which saves sorting the rest.
        runs = RUNS_EACH * count
        floor = np.sort(logs[: len(logs) // runs * runs].reshape(runs, -1).max(axis=1))[-count]
    places = np.flatnonzero(logs >= floor if floor > -np.inf else logs > floor)
    if len(places) > count:
        places = np.sort(places[np.argpartition(-logs[places], count)[:count]])
    ordered: Array = places[np.argsort(-logs[places], kind="stable")]
    return ordered
