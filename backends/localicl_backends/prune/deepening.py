"""Passes of the search over one formula, each deeper than the last."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.model.functions import UNSET
from localicl.runtime.limits import checkpoint
from localicl_backends.prune.cost import FIRST_DEPTH, Record, Trend
from localicl_backends.prune.cubes import Cubes, repriced
from localicl_backends.prune.kept import LEAST_MISSING, Kept
from localicl_backends.prune.passes import FIRST_STEPS, Pass, first_steps
from localicl_backends.prune.rules import Rules, rules_of

#: A pass aims this many bits under the tolerance, and further once examples come one at a time.
HEADROOM, STREAM_HEADROOM = 2.0, 10.0
#: A goal within so many strides is reached in one pass, as a pass just short of it would be wasted.
LAST_STRIDE = 1.5
#: Each round of a pass copies all of its roots, so an update searches so many bytes of them at a time.
ROOT_BYTES = 1 << 20


class Deepening:
    """A *goal* is the depth at which a pass is likely to give what is wanted. It is None if the last did."""

    def __init__(self, formula: Formula, headroom: float = HEADROOM) -> None:
        self.formula = formula
        #: The result of the last pass that was finished.
        self.kept: Kept | None = None
        self.records: list[Record] = []
        self.steps = 0
        self._headroom = headroom
        self._running: tuple[Pass, Kept] | None = None

    @cached_property
    def _rules(self) -> Rules:
        return rules_of(self.formula)

    def goal_for(self, tolerance: float) -> float | None:
        """To miss no more than this share, and to keep something unless the sum is zero."""
        kept = self.kept
        if kept and (not kept.missing or (kept.count and kept.missing <= tolerance)):
            return None
        if tolerance <= LEAST_MISSING:
            return math.inf
        if not kept:
            return FIRST_DEPTH
        return Trend.of(self.records).depth_for(math.log2(tolerance) - self._headroom)

    def goal_above(self, weight: float) -> float | None:
        """To drop no description as heavy as 2 to this power. With -inf it is to drop fewer than now."""
        kept = self.kept
        assert kept
        if not kept.missing or weight > kept.cutoff:
            return None
        if weight == -math.inf:
            return self._deeper(kept)
        return max(kept.best - weight, self.records[-1].depth) + HEADROOM

    def _deeper(self, kept: Kept, strides: float = 1.0) -> float:
        """Strides count from the heaviest cube that was dropped, as down to there a pass repeats the last."""
        reached = max(kept.best - kept.cutoff, self.records[-1].depth)
        return reached + strides * Trend.of(self.records).stride

    def _depth_towards(self, goal: float) -> float:
        if not self.kept or goal == math.inf or goal <= self._deeper(self.kept, LAST_STRIDE):
            return goal
        return self._deeper(self.kept)

    @property
    def next_steps(self) -> int:
        if self._running:
            return self._running[0].next_steps
        functions = self.formula.functions
        return first_steps(len(functions), len(functions.values), self.formula.n)

    def steps_left(self, goal: float) -> float:
        if not self.records:
            return math.inf
        depth, done = (self._running[0].depth, self._running[0].steps) if self._running else (goal, 0)
        return Trend.of(self.records).steps_left(goal, depth, done)

    def round(self, goal: float) -> None:
        """Takes `next_steps` towards the goal."""
        checkpoint("bounding")
        depth = self._depth_towards(goal)
        if not self._running or self._running[0].depth > depth:
            self._running = self._start(depth)
        search, kept = self._running
        before = search.steps
        kept.add(search.round())
        self.steps += search.steps - before
        if search.is_finished:
            kept.close(search)
            self.records.append(Record(search.depth, kept.excess, search.steps))
            self.kept = kept
            self._running = None

    def _start(self, depth: float) -> tuple[Pass, Kept]:
        whole = np.full((1, self.formula.n), UNSET, np.int8)
        start = partial(Pass, self._rules, whole, depth, self.kept.best if self.kept else -math.inf)
        return start(), Kept(start)

    def best_so_far(self, count: int) -> Kept | None:
        """The tightest bounds that at most `count` cubes give, from the last pass or the unfinished one."""
        parts = []
        if self.kept and self.kept.count:
            is_short = self.kept.is_listed and self.kept.count <= count
            parts.append(self.kept if is_short else self.kept.excerpt(count))
        if self._running and self._running[1].count:
            search, kept = self._running
            parts.append(kept.excerpt(count, search.left_out))
        return min(parts, key=lambda part: part.excess, default=None)

    def updated(self, formula: Formula) -> Deepening | None:
        """More functions make no description heavier, so the bound on what was dropped still holds."""
        old = self.kept
        if not old or not old.count or not old.is_listed:
            return None
        last = self.records[-1]
        added = formula.after(self.formula)
        if old.count * len(added.functions.bits) > max(last.steps, FIRST_STEPS):
            return None
        later = Deepening(formula, STREAM_HEADROOM)
        kept = Kept(dropped=old.dropped, cutoff=old.cutoff)
        undecided = []
        for decided, rest in repriced(Cubes.join(list(old)), added):
            kept.add(decided)
            undecided.append(rest)
        roots = np.concatenate(undecided)
        batch = ROOT_BYTES // max(formula.n, 1) + 1
        for first in range(0, len(roots), batch):
            search = Pass(later._rules, roots[first : first + batch], last.depth, kept.best)
            while not search.is_finished and kept.is_listed:
                kept.add(search.round())
            kept.close(search)
        later.kept = kept
        later.records = self.records[-2:]
        return later if kept.is_listed else None
