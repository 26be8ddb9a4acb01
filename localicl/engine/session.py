"""A formula opened on a backend, ready for questions."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise
from typing import TypeVar

import numpy as np

from localicl.arrays import Array, row_reductions
from localicl.compile.formula import Episodes, Formula, profile_digit_bytes
from localicl.compile.probes import Probes, odds_of, probes_of
from localicl.engine.backend import Backend, Guarantee
from localicl.engine.policy import POLICY
from localicl.engine.workload import Cost, Step, Workload
from localicl.errors import BackendFailed, BackendUnsuitable
from localicl.model.functions import TABLE, THRESHOLD, Functions, LocalFunction, Threshold, Xor
from localicl.model.inputs import read_functions
from localicl.numbers import Rounded, log2, rounded

T = TypeVar("T")
#: The most by which one operation on doubles is off, as a share of its result.
UNIT_ROUNDOFF = 2.0**-53
#: The roundings that each bit and function can add to a term, and that sums of terms can add to that.
ROUNDINGS_EACH, ROUNDINGS_OF_SUMS = 4, 256
#: Shares that are further than this from summing to 1 show a fault.
SUM_TOLERANCE = 1e-9


class Precision(Enum):
    #: Floats that sum to 1, each good to 1e-9 relative.
    FLOAT = "float"
    #: Python integers in the right ratio.
    EXACT = "exact"
    #: The same, or else `Decimal`s that were worked out in the current context with no subtraction.
    DECIMAL = "decimal"
    #: Integers that need only be right modulo `arithmetic.fingerprint_modulus()`.
    FINGERPRINT = "fingerprint"

    @property
    def dtype(self) -> type:
        return float if self is Precision.FLOAT else object


@dataclass(frozen=True)
class Estimates:
    """What an inexact backend says of some probabilities."""

    p: Array
    low: Array
    high: Array
    #: The chance that each interval holds, for a `pac` backend.
    confidence: float | None = None
    standard_error: Array | None = None
    diagnostics: dict[str, float] = field(default_factory=dict)


class Session:
    """Implement `total`, `sample`, and either `tally` or `odds`; or `estimates` if it gives no certainty.

    To be chosen by `auto`, also implement `cost`, and `advance` if there is work to do before that is known.
    Apart from the totals and the profile, nothing is asked of a formula whose sum is zero.
    """

    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        self.backend = backend
        self.formula = formula
        self.seed = seed
        if formula.shown is not None and not backend.capabilities.projection:
            raise self.unsuitable("count a projected CNF; try auto or ganak")

    def unsuitable(self, task: str) -> BackendUnsuitable:
        return BackendUnsuitable(f"{self.backend.name} cannot {task}")

    def checked(self, weights: Array, offsets: Array, precision: Precision) -> Array:
        """The weights, if each run from one offset to the next can be a distribution."""
        if len(weights) == offsets[-1] and _are_distributions(weights, offsets, precision):
            return weights
        raise BackendFailed(
            f"{self.backend.name} gave weights that are not a distribution; please report this"
        )

    @property
    def guarantee(self) -> Guarantee:
        """What the answers to the expected workload promise."""
        return self.backend.capabilities.guarantee

    @property
    def routes(self) -> list[str]:
        """The methods that give those answers."""
        return [self.backend.name]

    @property
    def missing(self) -> float:
        """Under `bounds`, all answers are of a part of the sum, and the rest is at most this share of it."""
        return 0.0

    @property
    def rounding(self) -> float:
        """The most by which a weight or total that is given as a float is off, as a share of itself."""
        size = self.formula.n + len(self.formula.soft)
        return (ROUNDINGS_EACH * size + ROUNDINGS_OF_SUMS) * UNIT_ROUNDOFF

    @property
    def floats_decide(self) -> bool:
        """Whether the two floats of a query's `odds` always compare as its true weights do."""
        return False

    def cost(self, workload: Workload) -> Cost:
        """What answering would take from here on. It must return at once, and leave any work to `advance`."""
        return Cost()

    def advance(self, workload: Workload, seconds: float) -> None:
        """Takes the `next_step` that `cost` announced, which is to last about so long."""

    def expect(self, workload: Workload) -> None:
        """Prepares for the workload, for as long as that is cheap beside answering it."""
        while (cost := self.cost(workload)).is_firm:
            if not cost.next_step < POLICY.shares[cost.effort].limit * cost.seconds:
                return
            self.advance(workload, cost.next_step)

    def answer(self, workload: Workload, question: Callable[[Session], T]) -> T:
        """Prepares for the workload, and then takes the question that it describes."""
        self.expect(workload)
        return question(self)

    def salvage(self, workload: Workload) -> bool:
        """After a limit cut `expect` short: whether it can still answer at once, within wider bounds."""
        return False

    def plan(self, workload: Workload) -> list[Step]:
        """How the workload would be answered, found without answering."""
        Session.expect(self, workload)
        cost = self.cost(workload)
        if cost.is_firm and math.isfinite(cost.seconds):
            return [self.step(cost.seconds, cost.memory, cost.note)]
        return [self.step(note=cost.note)]

    def step(self, seconds: float = math.nan, memory: float = math.nan, note: str = "") -> Step:
        size = len(self.formula.hard) + len(self.formula.soft)
        return Step(self.backend.name, self.formula.n, size, float(seconds), float(memory), note)

    def total(self) -> int:
        raise self.unsuitable("give a count, the evidence or an error profile")

    def log_total(self) -> float:
        """The total's logarithm to base 2, which may be far cheaper than the total."""
        return log2(self.total())

    def rounded_total(self) -> Rounded:
        """The total to about the precision of a double, which may be far cheaper too."""
        return Rounded(rounded(self.total()))

    def signed_total(self, negative: list[int]) -> Rounded | None:
        """The same with these literals' weights negated, or None if it has no direct way to that."""
        return None

    def is_zero(self) -> bool:
        return bool(len(self.formula.hard)) and self.log_total() == -np.inf

    def odds(self, queries: Functions, precision: Precision) -> Array:
        """The (queries, 2) weights of each query being 0 and being 1."""
        probes = probes_of(queries)
        return odds_of(queries, probes, self.tally(probes, precision))

    def marginals(self, precision: Precision) -> Array:
        return self.odds(Functions.units(np.arange(1, self.formula.n + 1)), precision)

    def tally(self, probes: Probes, precision: Precision) -> Array:
        """The weight of each bin of each probe. This default needs a query for each bin."""
        bins: list[Array] = []
        for i, (first, last) in enumerate(pairwise(probes.starts.tolist())):
            literals = ((probes.bits + 1) * (2 * probes.signs - 1))[first:last].tolist()
            weights = np.zeros(probes.offsets[i + 1] - probes.offsets[i], object)
            events = bin_events(probes.kinds[i], literals, probes.steps[first:last].tolist(), len(weights))
            odds = self.odds(read_functions(events.values(), self.formula.n, "bin"), Precision.EXACT)
            weights[list(events)] = odds[:, 1]
            if probes.kinds[i] == THRESHOLD:
                weights[:-1] -= weights[1:].copy()
            bins.append(at_precision(weights[None], precision)[0])
        return np.concatenate(bins)

    def estimates(self, queries: Functions) -> Estimates:
        raise self.unsuitable("give estimates")

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """A (count, n) uint8 array of independent draws."""
        raise self.unsuitable("draw exact samples")

    def most_probable(self, count: int) -> Array:
        """The `count` heaviest descriptions, or all if there are fewer, as uint8 rows from the heaviest."""
        raise self.unsuitable("find the most probable descriptions; try auto")

    def updated(self, formula: Formula) -> Session | None:
        """A session on `formula` that builds on this one's work, or None if none of that would help.

        The formula is ours with more functions at the end of `hard` or `soft`. This session stays valid.
        """
        return None

    def curves(self, episodes: Episodes) -> Array | None:
        """The (episodes, steps, 2) weights of each label being wrong and right, given the steps before it.

        The formula is the episodes' prior. None means that the posterior cannot be carried from step to step.
        """
        return None

    def certain_ties(self, odds: Array) -> Array:
        """Given what `curves` returned, the (episodes, steps) mask of the steps that are known to be ties.

        Any other value near 1/2 may be off by rounding, and is worked out again in integers.
        """
        return np.zeros(odds.shape[:2], bool)

    def profile(self) -> list[int]:
        """Entry j counts the w on which j soft functions are 0.

        It is asked of a `profile_formula`, whose total has these counts as its digits.
        """
        return digits_of(self.total(), profile_digit_bytes(self.formula.n), len(self.formula.soft) + 1)


def _are_distributions(weights: Array, offsets: Array, precision: Precision) -> bool:
    if not len(weights):
        return len(offsets) == 1
    if precision is Precision.FINGERPRINT:  # Any residues are possible.
        return True
    sums = row_reductions(np.add, offsets, weights)
    is_whole = abs(sums - 1) < SUM_TOLERANCE if precision is Precision.FLOAT else sums > 0
    return bool(weights.min() >= 0 and is_whole.all())


def digits_of(number: int, size: int, count: int) -> list[int]:
    """The first `count` digits of `size` bytes each."""
    data = number.to_bytes(size * count, "little")
    return [int.from_bytes(data[i * size : (i + 1) * size], "little") for i in range(count)]


def at_precision(weights: Array, precision: Precision) -> Array:
    """Rows of weights, as floats that sum to 1 if that is what was asked for."""
    if precision is not Precision.FLOAT:
        return weights
    columns = np.ascontiguousarray(weights.T)  # NumPy is slow to sum many short rows.
    shares: Array = (columns / np.add.reduce(columns)).astype(np.float64, copy=False)
    return shares.T


def bin_events(kind: int, literals: list[int], steps: list[int], bins: int) -> dict[int, LocalFunction]:
    """For each bin that can be hit, the event of the tally being that or, for a threshold, at least that."""
    if kind == THRESHOLD:
        return {j: Threshold(literals, j) for j in range(min(bins, len(literals) + 1))}
    if kind != TABLE:
        return {j: Xor(literals, bool(j)) for j in range(bins)}
    return {
        j: Threshold([x if j & step else -x for x, step in zip(literals, steps)], len(literals))
        for j in range(bins)
        if not j & ~sum(steps)
    }
