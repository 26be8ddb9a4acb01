"""How deep the next pass should go, and how long it will take, judged from the passes before it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from localicl.compile.formula import Formula
from localicl_backends.shared.timings import SECONDS

#: The first pass is there to find the heaviest cube. Depths are in bits below that.
FIRST_DEPTH = 4.0
#: A pass should take at most 2 to this power times as long as the last, so that a time limit finds bounds.
MOST_DOUBLINGS = 4.0


class Rate(NamedTuple):
    """A change for each bit of depth: what is assumed until it is measured, and its credible range."""

    usual: float
    least: float
    most: float

    def between(self, change: float, depth: float) -> float:
        if depth < 1 or not math.isfinite(change):
            return self.usual
        return min(max(change / depth, self.least), self.most)


#: The bits by which the dropped share falls, and the doublings of the steps.
FALL, GROWTH = Rate(0.85, 0.5, 1.0), Rate(0.25, 0.1, 1.0)


class Record(NamedTuple):
    """A finished pass."""

    depth: float
    #: The logarithm of the bound on what it dropped, over what it kept.
    excess: float
    steps: int


class Trend(NamedTuple):
    last: Record
    fall: float
    growth: float

    @staticmethod
    def of(records: Sequence[Record]) -> Trend:
        before, last = records[-2:][0], records[-1]
        deeper = last.depth - before.depth
        fall = FALL.between(before.excess - last.excess, deeper)
        return Trend(last, fall, GROWTH.between(math.log2((last.steps + 1) / (before.steps + 1)), deeper))

    @property
    def stride(self) -> float:
        """How much deeper the next pass may go."""
        return MOST_DOUBLINGS / self.growth

    def depth_for(self, excess: float) -> float:
        if not math.isfinite(self.last.excess):
            return self.last.depth + self.stride * (self.last.excess > 0)
        return max(self.last.depth + (self.last.excess - excess) / self.fall, FIRST_DEPTH)

    def doublings(self, start: float, end: float) -> float:
        """The factor by which the steps grow from one depth to another."""
        return float(2 ** min(self.growth * (end - start), 100)) if end > start else 1.0


def setup_seconds(formula: Formula) -> float:
    functions = formula.functions
    return SECONDS["prune"] + SECONDS["prune.literal"] * (len(functions.values) + formula.n)


def step_seconds(steps: float) -> float:
    return steps * SECONDS["prune.step"]
