"""A formula opened on a backend, ready for questions."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, odds_of, probes_of
from localicl.engine.protocol import Backend, Step, Workload
from localicl.errors import BackendUnsuitable
from localicl.model.functions import TABLE, THRESHOLD, Functions, LocalFunction, Threshold, Xor
from localicl.model.inputs import read_functions
from localicl.numbers import log2


class Precision(Enum):
    #: Floats that sum to 1, each good to 1e-9 relative.
    FLOAT = "float"
    #: Python integers in the right ratio.
    EXACT = "exact"
    #: Integers that need only be right modulo `arithmetic.fingerprint_modulus()`.
    FINGERPRINT = "fingerprint"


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
    """Implement `total`, `sample`, and either `tally` or `odds`; or `estimates` if inexact.

    Apart from the totals and the profile, nothing is asked of a formula whose sum is zero.
    """

    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        self.backend, self.formula, self.seed = backend, formula, seed
        if formula.shown is not None and not backend.capabilities.projection:
            raise self.unsuitable("count a projected CNF; try auto or ganak")

    def unsuitable(self, task: str) -> BackendUnsuitable:
        return BackendUnsuitable(f"{self.backend.name} cannot {task}")

    def step(self, seconds: float = np.nan, memory: float = np.nan, note: str = "") -> Step:
        size = len(self.formula.hard) + len(self.formula.soft)
        return Step(self.backend.name, self.formula.n, size, float(seconds), float(memory), note)

    def plan(self, workload: Workload) -> list[Step]:
        """What answering would take from here on, found without answering."""
        return [self.step()]

    def expect(self, workload: Workload) -> None:
        """A hint of what is about to be asked."""

    def total(self) -> int:
        raise self.unsuitable("give a count, the evidence or an error profile")

    def log_total(self) -> float:
        """The total's logarithm to base 2, which may be far cheaper than the total."""
        return log2(self.total())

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
            events = _events(probes.kinds[i], literals, probes.steps[first:last].tolist(), len(weights))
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

    def profile(self) -> list[int]:
        """Entry j counts the w on which j soft functions are 0.

        With a penalty of 2^(n + 1) for each failure, these are the digits of the total.
        """
        size = self.formula.n // 8 + 1
        total = type(self)(self.backend, self.formula.penalised((1 << 8 * size, 1)), self.seed).total()
        return digits_of(total, size, len(self.formula.soft) + 1)


def digits_of(number: int, size: int, count: int) -> list[int]:
    """The first `count` digits of `size` bytes each."""
    data = number.to_bytes(size * count, "little")
    return [int.from_bytes(data[i * size : (i + 1) * size], "little") for i in range(count)]


def at_precision(weights: Array, precision: Precision) -> Array:
    """Rows of exact weights, as floats that sum to 1 if that is what was asked for."""
    if precision is not Precision.FLOAT:
        return weights
    shares: Array = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float64)
    return shares


def _events(kind: int, literals: list[int], steps: list[int], bins: int) -> dict[int, LocalFunction]:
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
