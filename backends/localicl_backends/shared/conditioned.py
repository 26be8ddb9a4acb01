"""A few more examples, taken in without solving again.

The new functions become part of each probe: their tallies and the query's are the digits of one joint
tally. The old session gives the weight of every joint tally, and each of those is then multiplied by what the
new functions weigh there.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, distinct, owners, positions, row_sums, sizes_of, starts_of
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, bins_of, normalised, probes_of
from localicl.engine.arithmetic import KernelSession
from localicl.engine.session import Precision, Session
from localicl.engine.workload import Cost, Workload
from localicl.model.functions import THRESHOLD, Functions
from localicl.numbers import Rounded
from localicl_backends.shared.timings import SECONDS

#: The most combinations that the new functions' tallies may have. Past that, solving again is quicker.
MAX_STATES = 64
#: If the new functions leave less than this share of the weight, floats are not trusted to tell the rest.
LEAST_SHARE = 1e-30
#: The most bins that the joint probes of one workload may have.
MAX_BINS = 1 << 20

_EMPTY_QUERY = Functions.build(THRESHOLD, np.zeros(2, np.int64), np.zeros(0, np.int64))


class ReusableSession(KernelSession):
    """A session whose probes take far less than its other work, and may have steps of any size."""

    def tally_seconds(self, probes: Probes) -> float:
        raise NotImplementedError

    def opening_seconds(self) -> float:
        """What it took to get ready for probes, or 0 if that is yet to be done."""
        raise NotImplementedError

    def updated(self, formula: Formula) -> Session | None:
        added = formula.after(self.formula)
        states = math.prod(sizes_of(added.functions.offsets)[:MAX_STATES].tolist())
        if formula.shown is not None or not self.opening_seconds():
            return None
        if states > MAX_STATES or len(added.functions) > MAX_STATES:
            return None
        return ConditionedSession(self, formula, added)


class _Joint(NamedTuple):
    probes: Probes
    seconds: float
    #: For each of their bins, the state of the new functions, and the bin of the query's own probe.
    states: Array
    bins: Array


class ConditionedSession(Session):
    """Answers queries through `base`, and leaves all else to a session that is opened afresh."""

    def __init__(self, base: ReusableSession, formula: Formula, added: Formula) -> None:
        super().__init__(base.backend, formula, base.seed)
        self._base = base
        self._added = added
        self._opened: Session | None = None
        self._last: tuple[Probes, _Joint] | None = None

    @property
    def _fresh(self) -> Session:
        if self._opened is None:
            self._opened = type(self._base)(self.backend, self.formula, self.seed)
        return self._opened

    @cached_property
    def _weights(self) -> Array:
        """What the new functions weigh in each state. The first function has the lowest digit."""
        functions = self._added.functions
        pairs = [(0, 1)] * len(self._added.hard) + self._added.penalties.exact().tolist()
        weights = np.ones(1, object)
        for pair, values in zip(pairs, np.split(functions.values, functions.offsets[1:-1])):
            weights = np.outer(np.array(pair, object)[values], weights).ravel()
        return weights

    def _joint(self, probes: Probes) -> _Joint:
        """The part that the base meets first should have the low digits, or it carries many empty bins."""
        if self._last is None or not all(map(np.array_equal, probes, self._last[0])):
            joints = [self._joint_with(probes, is_query_low) for is_query_low in (False, True)]
            self._last = probes, min(joints, key=lambda joint: joint.seconds)
        return self._last[1]

    def _joint_with(self, probes: Probes, is_query_low: bool) -> _Joint:
        functions = self._added.functions
        n = self.formula.n
        count = len(probes.kinds)
        states = len(self._weights)
        tallies = row_sums(probes.starts, probes.steps) + 1
        ones = np.ones(count, np.int64)
        query_units, state_units = (ones, tallies) if is_query_low else (states * ones, ones)
        digits = np.append(1, sizes_of(functions.offsets).cumprod())[functions.owners]
        rows = np.append(owners(probes.starts), np.arange(count).repeat(len(functions.bits)))
        bits = np.append(probes.bits, np.tile(functions.bits, count))
        steps = np.append(
            probes.steps * query_units[owners(probes.starts)], np.outer(state_units, functions.steps * digits)
        )
        is_negated = np.append(probes.signs == 0, np.tile(functions.literals < 0, count))

        # A bit that is read more than once has the sum of its steps.
        keys = distinct(rows * n + bits)
        gains = np.zeros(len(keys), np.int64)
        np.add.at(gains, keys.searchsorted(rows * n + bits), np.where(is_negated, -steps, steps))
        keys, gains = keys[gains != 0], gains[gains != 0]
        starts = keys.searchsorted(n * np.arange(count + 1))
        least = np.bincount(rows, steps * is_negated, count).astype(int) + row_sums(starts, gains.clip(max=0))
        offsets = starts_of(row_sums(starts, abs(gains)) + 1)
        kinds = np.full(count, THRESHOLD, np.uint8)
        joint = Probes(kinds, starts, keys % n, (gains > 0).astype(np.int64), abs(gains), offsets)

        row = owners(offsets)
        joint_tallies = positions(offsets) + least[row]
        own = joint_tallies // query_units[row] % tallies[row]
        state = joint_tallies // state_units[row] % states
        bins = probes.offsets[row] + bins_of(own, probes.kinds[row], sizes_of(probes.offsets)[row] - 1)
        return _Joint(joint, self._base.tally_seconds(joint), state, bins)

    def _joint_tally(self, probes: Probes, precision: Precision) -> Array:
        """Floats are shares of the old total, times the largest weights of the new functions."""
        joint = self._joint(probes)
        weights = self._weights
        if precision is Precision.FLOAT:
            weights = (weights / int(self._added.penalties.largest.exact())).astype(float)
        tallies = np.zeros(probes.offsets[-1], precision.dtype)
        np.add.at(tallies, joint.bins, self._base.tally(joint.probes, precision) * weights[joint.states])
        return tallies

    @cached_property
    def _is_usable(self) -> bool:
        if self._base.is_zero():
            return False
        if self._weights.min() / int(self._added.penalties.largest.exact()) > LEAST_SHARE:
            return True
        return bool(self._joint_tally(probes_of(_EMPTY_QUERY), Precision.FLOAT).sum() > LEAST_SHARE)

    def cost(self, workload: Workload) -> Cost:
        queries = workload.queries
        if not queries or workload.exact or workload.draws or workload.best or workload.episodes:
            return Cost()
        if len(queries.values) * len(self._weights) > MAX_BINS or not self._is_usable:
            return Cost()
        seconds = self._joint(probes_of(queries)).seconds
        return Cost(SECONDS["conditioned"] + seconds, note="reuses the work on the examples before")

    def expect(self, workload: Workload) -> None:
        if self._opened or not self._is_quicker(workload):
            self._fresh.expect(workload)

    def _is_quicker(self, workload: Workload) -> bool:
        loss = self.cost(workload).seconds - self._base.opening_seconds()
        if loss < 0 or math.isinf(loss):
            return loss < 0
        assert workload.queries
        return loss < self._base.tally_seconds(probes_of(workload.queries))

    def updated(self, formula: Formula) -> Session | None:
        return (self._opened or self._base).updated(formula)

    @property
    def rounding(self) -> float:
        """The base allows for a sum over the joint bins. Adding them up here at most doubles that."""
        return self._opened.rounding if self._opened else 2 * self._base.rounding

    def is_zero(self) -> bool:
        return (bool(self._opened) or not self._is_usable) and self._fresh.is_zero()

    def tally(self, probes: Probes, precision: Precision) -> Array:
        if self._opened or not self._is_usable:
            return self._fresh.tally(probes, precision)
        tallies = self._joint_tally(probes, precision)
        return normalised(probes, tallies) if precision is Precision.FLOAT else tallies

    def marginals(self, precision: Precision) -> Array:
        return self._opened.marginals(precision) if self._opened else super().marginals(precision)

    def total(self) -> int:
        return self._fresh.total()

    def log_total(self) -> float:
        return self._fresh.log_total()

    def rounded_total(self) -> Rounded:
        return self._fresh.rounded_total()

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return self._fresh.sample(count, rng)

    def most_probable(self, count: int) -> Array:
        return self._fresh.most_probable(count)
