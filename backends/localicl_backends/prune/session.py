"""Passes of the search, each deeper than the last, until what they leave out is within the tolerance."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, normalised
from localicl.engine.backend import Backend
from localicl.engine.session import ROUNDINGS_EACH, UNIT_ROUNDOFF, Precision, Session
from localicl.engine.workload import Cost, Effort, Workload
from localicl.numbers import DECIMALS, Rounded
from localicl.runtime.limits import checkpoint
from localicl_backends.prune import cubes
from localicl_backends.prune.cost import FIRST_DEPTH, Record, Trend, setup_seconds, step_seconds
from localicl_backends.prune.kept import LEAST_MISSING, Kept
from localicl_backends.prune.kernels import descend
from localicl_backends.prune.passes import FIRST_STEPS, Pass, roots_of, whole
from localicl_backends.prune.rules import FINE, Rules, in_bits, prices_of, rules_of, scale_of

#: A pass aims this many bits under the tolerance, and further once examples come one at a time.
HEADROOM, STREAM_HEADROOM = 2.0, 10.0
#: The roundings in a cube's weight, in a compensated sum of those, and in a share of two such sums.
ROUNDINGS = 64


class PruneSession(Session):
    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        #: What answers: the result of the last pass that was finished.
        self._kept: Kept | None = None
        self._running: tuple[Pass, Kept] | None = None
        self._records: list[Record] = []
        self._steps = 0
        self._headroom = HEADROOM
        self._ranked: tuple[Kept, int, Array, Array] | None = None

    @cached_property
    def _rules(self) -> Rules:
        return rules_of(self.formula)

    @cached_property
    def _chances(self) -> Array:
        weights = self.formula.weights
        table = [[weight / sum(pair) for weight in pair] for pair in weights.pairs]
        return np.array(table).reshape(-1, 2)[weights.index]

    @property
    def missing(self) -> float:
        return self._kept.missing if self._kept else 1.0

    @property
    def rounding(self) -> float:
        free = self._kept.most_free if self._kept else self.formula.n
        prices = self.formula.n + len(self.formula.soft)
        return (ROUNDINGS + ROUNDINGS_EACH * free) * UNIT_ROUNDOFF + 2 * prices * FINE

    def _ranking(self, kept: Kept, count: int) -> tuple[Array, Array]:
        """The heaviest of the descriptions kept, and their prices."""
        if not self._ranked or self._ranked[:2] != (kept, count):
            priors = in_bits(prices_of(self.formula.weights, sum))
            self._ranked = kept, count, *cubes.heaviest(kept, priors, count)
        return self._ranked[2:]

    def _depth_needed(self, workload: Workload) -> float | None:
        """The depth at which a pass is likely to serve the workload, or None if the last one does."""
        kept = self._kept
        if kept and not kept.missing:
            return None
        if workload.exact or workload.tolerance <= LEAST_MISSING:
            return math.inf
        if not kept:
            return FIRST_DEPTH
        trend = Trend.of(self._records)
        if kept.missing > workload.tolerance or not kept.count:
            return trend.depth_for(math.log2(workload.tolerance) - self._headroom)
        if workload.best:
            prices = self._ranking(kept, workload.best)[1]
            if len(prices) < workload.best:
                return kept.best - kept.cutoff + trend.stride
            if -prices[-1] <= kept.cutoff:
                return max(kept.best + float(prices[-1]), trend.last.depth) + HEADROOM
        return None

    def _next_depth(self, needed: float) -> float:
        if not self._kept or not self._kept.count or math.isinf(needed):
            return needed
        # Down to the heaviest cube that it dropped, a pass would only repeat the last.
        return min(
            needed,
            max(self._kept.best - self._kept.cutoff, self._records[-1].depth)
            + Trend.of(self._records).stride,
        )

    def _round(self, needed: float) -> None:
        depth = self._next_depth(needed)
        if not self._running or self._running[0].depth > depth:
            best = self._kept.best if self._kept else -math.inf
            start = partial(Pass, self._rules, whole(self.formula.n), depth, best)
            self._running = start(), Kept(start)
        search, kept = self._running
        before = search.steps
        # If Ctrl-C falls between the next two steps, the pass would have lost cubes, so it is held apart.
        self._running = None
        kept.add(search.round())
        self._steps += search.steps - before
        if not search.is_finished:
            self._running = search, kept
            return
        kept.close(search)
        self._records.append(Record(search.depth, kept.excess, search.steps))
        self._kept = kept

    def expect(self, workload: Workload) -> None:
        while (needed := self._depth_needed(workload)) is not None:
            checkpoint("bounding")
            self._round(needed)

    def advance(self, workload: Workload, seconds: float) -> None:
        end = step_seconds(self._steps) + seconds / 2
        while (needed := self._depth_needed(workload)) is not None:
            checkpoint("bounding")
            self._round(needed)
            if step_seconds(self._steps) >= end:
                return

    def salvage(self, workload: Workload) -> bool:
        is_ready = self._kept is not None and self._kept.is_listed and not (workload.best or workload.exact)
        return is_ready and super().salvage(workload)

    def cost(self, workload: Workload) -> Cost:
        if not len(self.formula.soft) or workload.exact or workload.episodes or not workload.tolerance:
            return Cost()
        spent = step_seconds(self._steps)
        needed = self._depth_needed(workload)
        if needed is None:
            assert self._kept
            steps = self._kept.count * (
                self.formula.n + (len(workload.queries.bits) if workload.queries else 0)
            )
            steps += 0 if self._kept.is_listed else self._records[-1].steps
            note = f"keeps {self._kept.count:,} cubes and bounds the rest"
            return Cost(step_seconds(steps) / workload.cores, note=note, effort=Effort.BOUNDING, spent=spent)
        next_steps = self._running[0].next_steps if self._running else FIRST_STEPS
        next_step = step_seconds(next_steps) + (0 if self._steps else setup_seconds(self.formula))
        left = self._steps_left(needed)
        delay = 0.0 if workload.draws else descend.delay(next_steps)
        return Cost(
            step_seconds(left) / workload.cores + delay,
            note="bounds the unlikely descriptions",
            is_firm=False,
            next_step=next_step + delay,
            effort=Effort.BOUNDING,
            spent=spent,
        )

    def _steps_left(self, needed: float) -> float:
        search = self._running[0] if self._running else None
        if not self._records:
            return math.inf
        trend = Trend.of(self._records)
        depth, steps, done = trend.last.depth, float(trend.last.steps), 0
        if search:
            depth, done = search.depth, search.steps
            steps = max(steps * trend.doublings(trend.last.depth, depth), 1.5 * done)
        return steps * trend.doublings(depth, needed) - done

    @property
    def _answer(self) -> Kept:
        if not self._kept:
            self.expect(Workload())
        assert self._kept
        return self._kept

    def is_zero(self) -> bool:
        if not len(self.formula.hard):
            return False
        if not self._kept or not self._kept.count:
            self.expect(Workload(tolerance=1.0))
        return not self._answer.count

    def total(self) -> int:
        self.expect(Workload(exact=True))
        return sum(cubes.exact_total(batch, self.formula) for batch in self._answer)

    def log_total(self) -> float:
        return self._answer.log_total + scale_of(self.formula).log2()

    def rounded_total(self) -> Rounded:
        total = DECIMALS.multiply(self._answer.total, scale_of(self.formula).rounded())
        return Rounded(total, self.rounding)

    def tally(self, probes: Probes, precision: Precision) -> Array:
        if precision is not Precision.FLOAT:
            raise self.unsuitable("give fractions; try auto")
        return normalised(probes, cubes.tally(self._answer, self._answer.shift, self._chances, probes))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return cubes.draw(self._answer, self._answer.shift, self._chances, count, rng)

    def most_probable(self, count: int) -> Array:
        self.expect(Workload(best=count, tolerance=1.0))
        return self._ranking(self._answer, count)[0].copy()

    def updated(self, formula: Formula) -> Session | None:
        """New functions make no description heavier, so the bound on what was dropped still holds."""
        old = self._kept
        if not old or not old.is_listed:
            return None
        news = _added(formula, self.formula)
        if old.count * len(news.functions.bits) > max(self._records[-1].steps, FIRST_STEPS):
            return None
        session = PruneSession(self.backend, formula, self.seed)
        kept = Kept()
        kept.dropped, kept.cutoff = old.dropped, old.cutoff
        undecided = []
        for batch in old:
            checkpoint("updating")
            decided, rest = cubes.repriced(batch, news)
            kept.add(decided)
            undecided += [rest] if len(rest) else []
        if undecided:
            search = Pass(
                session._rules, roots_of(np.concatenate(undecided)), self._records[-1].depth, kept.best
            )
            for batch in search:
                kept.add(batch)
            kept.close(search)
        if not kept.is_listed:
            return None
        session._kept = kept
        session._records = self._records[-2:]
        session._headroom = STREAM_HEADROOM
        return session


def _added(formula: Formula, old: Formula) -> Formula:
    """With only the functions that come after those of `old`."""
    hard = np.arange(len(old.hard), len(formula.hard))
    soft = np.arange(len(old.soft), len(formula.soft))
    return Formula(
        formula.weights, formula.hard.take(hard), formula.soft.take(soft), formula.penalties.take(soft)
    )
