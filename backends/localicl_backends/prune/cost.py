"""How deep the next pass should go, and how long it will take, judged from the passes before it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from localicl.compile.formula import Formula
from localicl_backends.shared.timings import SECONDS

#: The first pass is there to find the heaviest cube. Depths are in bits below that.
FIRST_DEPTH = 4.0
#: A pass should take about 2 to this power times as long as the last, so that a time limit finds bounds.
MOST_DOUBLINGS = 4.0
#: The second pass goes at most this much deeper, as nothing is known yet of how the steps grow.
FIRST_STRIDE = 12.0
#: For each bit of depth, the bits by which the dropped share falls: at least, as a rule, and at most.
LEAST_FALL, USUAL_FALL, MOST_FALL = 0.5, 0.85, 1.0
#: For each bit of depth, the steps double at least so often.
LEAST_GROWTH = 0.07
#: A pass that has outrun its forecast is taken to need this many times the steps that it has had.
OVERRUN = 2.0
#: The logarithms of a pair of weights take as long to work out as so many literals take to prepare.
PAIR_LITERALS = 600


class Record(NamedTuple):
    """A finished pass."""

    depth: float
    #: The logarithm of the bound on what it dropped, over what it kept.
    excess: float
    steps: int


class Trend(NamedTuple):
    """The last pass, and what each further bit of depth is likely to change."""

    last: Record
    fall: float = USUAL_FALL
    growth: float = LEAST_GROWTH
    #: How much deeper the next pass may go.
    stride: float = FIRST_STRIDE

    @staticmethod
    def of(records: Sequence[Record]) -> Trend:
        before, last = records[-2:][0], records[-1]
        deeper, fallen = last.depth - before.depth, before.excess - last.excess
        if not (deeper >= 1 and math.isfinite(deeper + fallen)):
            return Trend(last)
        fall = min(max(fallen / deeper, LEAST_FALL), MOST_FALL)
        # The share falls more slowly than the cut-off by as much as the cubes dropped grow in number.
        growth = max(_growth(before, last.depth, last.steps), 1 - fall)
        return Trend(last, fall, growth, MOST_DOUBLINGS / growth)

    def depth_for(self, excess: float) -> float:
        if not math.isfinite(self.last.excess):
            return self.last.depth + self.stride
        return max(self.last.depth + (self.last.excess - excess) / self.fall, FIRST_DEPTH)

    def steps_left(self, goal: float, depth: float, done: int) -> float:
        """Until a pass at the depth `goal` has ended, while one at `depth` has taken `done` steps."""
        growth = max(self.growth, _growth(self.last, depth, OVERRUN * done))
        steps = self.last.steps * 2 ** min(growth * (goal - self.last.depth), 100)
        return float(max(steps, OVERRUN * done) - done)


def _growth(start: Record, depth: float, steps: float) -> float:
    return max(math.log2((steps + 1) / (start.steps + 1)) / max(depth - start.depth, 1), LEAST_GROWTH)


def setup_seconds(formula: Formula) -> float:
    pairs = len(formula.weights.pairs) + len(formula.penalties.pairs)
    literals = len(formula.functions.values) + formula.n + PAIR_LITERALS * pairs
    return SECONDS["prune"] + SECONDS["prune.literal"] * literals


def step_seconds(steps: float) -> float:
    return steps * SECONDS["prune.step"]
