"""One pass of the search, in rounds whose results do not depend on the clock or the number of cores."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from localicl.arrays import Array
from localicl.engine.session import UNIT_ROUNDOFF
from localicl.model.functions import UNSET
from localicl.runtime.limits import reserve
from localicl.runtime.threads import spread
from localicl_backends.prune.bound import (
    BRANCHINGS,
    HIGHEST_CHARGE,
    LITERALS,
    RULES,
    Field,
    Stack,
    logistic_table,
)
from localicl_backends.prune.cubes import Cubes
from localicl_backends.prune.kernels import (
    BEGUN,
    BEST,
    DROPPED,
    KEPT,
    NODES,
    STEPS,
    TOP,
    Haul,
    Roots,
    descend,
)
from localicl_backends.prune.rules import FORBIDDEN, Rules, in_bits

#: The steps of a pass's first round, and the most of one piece of a round.
FIRST_STEPS, PIECE_STEPS = 500_000, 5_000_000
#: Each round adds this share to the steps of the pass.
GROWTH = 0.5
#: A round has at most so many pieces, and at least the fewest if it has the roots for them.
FEWEST_PIECES, MOST_PIECES = 4, 64
#: A piece's stack has at most so many levels, and takes about so many bytes unless it has the fewest.
FEWEST_LEVELS, MOST_LEVELS, STACK_BYTES = 6, 128, 8 << 20
#: A piece ends when its cubes take so many bytes.
HAUL_BYTES = 1 << 19

_logistic = cache(logistic_table)


def whole(n: int) -> Roots:
    return roots_of(np.full((1, n), UNSET, np.int8))


def roots_of(cubes: Array) -> Roots:
    return Roots(cubes, np.zeros(len(cubes)), np.zeros(len(cubes), np.int64))


class Pass:
    """A search of some cubes that drops whatever is `depth` bits lighter than the heaviest cube known.

    Weights are base-2 logarithms of shares of the formula's scale.
    """

    def __init__(self, rules: Rules, roots: Roots, depth: float, best: float) -> None:
        self.rules = rules
        self.roots = roots
        self.depth = depth
        self.best = best
        self.dropped = -math.inf
        self.steps = 0
        self.nodes = 0
        #: The most operations that lead to any bound: those of one piece, and the sums over pieces.
        self._roundings = FIRST_STEPS
        self._n = roots.cubes.shape[1]
        level_bytes = 12 * len(rules.failures) + 24 * len(rules.rows) + self._n + 1
        self._levels = min(max(STACK_BYTES // level_bytes, FEWEST_LEVELS), MOST_LEVELS, self._n + 4)
        self._piece_bytes = self._levels * level_bytes + HAUL_BYTES

    @property
    def is_finished(self) -> bool:
        return not len(self.roots.cubes)

    @property
    def margin(self) -> float:
        """The most by which rounding can have lowered a bound, in bits. No sum on the way passes `largest`."""
        rules = self.rules
        prices = in_bits(rules.prices[rules.prices[:, 0] != FORBIDDEN]).sum() + in_bits(rules.priors).sum()
        largest = float(prices) + HIGHEST_CHARGE * len(rules.failures) + 1
        return self._roundings * largest * UNIT_ROUNDOFF

    def __iter__(self) -> Iterator[Cubes]:
        while not self.is_finished:
            yield self.round()

    @property
    def progress(self) -> float:
        """The share of the search that is done, if both sides of each branching take as long."""
        return 1 - float(np.exp2(-self.roots.branchings).sum())

    @property
    def next_steps(self) -> int:
        return min(max(int(GROWTH * self.steps), FIRST_STEPS), MOST_PIECES * PIECE_STEPS)

    def round(self) -> Cubes:
        """Searches on from the heaviest roots, and returns the cubes kept."""
        steps = self.next_steps
        count = min(max(steps // PIECE_STEPS, FEWEST_PIECES), len(self.roots.cubes))
        quota = min(steps // count, PIECE_STEPS)
        order = (-self.roots.bounds).argsort(kind="stable")
        reserve(self._piece_bytes + 3 * self.roots.cubes.nbytes, "the search")
        pieces = [Roots(*(column[order[i::count]] for column in self.roots)) for i in range(count)]
        results = spread("", lambda roots: self._search(roots, quota), pieces, steps, self._piece_bytes)
        hauls = [haul for haul, _ in results]
        kept = Cubes.join([Cubes(haul.cubes, haul.prices) for haul in hauls])
        self.roots = Roots(*map(np.concatenate, zip(*(left for _, lefts in results for left in lefts))))
        self.best = max(float(haul.logs[BEST]) for haul in hauls)
        self.dropped = float(np.logaddexp2.reduce([self.dropped, *(haul.logs[DROPPED] for haul in hauls)]))
        self.steps += sum(int(haul.counts[STEPS]) for haul in hauls)
        self._roundings = max(self._roundings, *(int(haul.counts[STEPS]) for haul in hauls)) + count
        self.nodes += sum(int(haul.counts[NODES]) for haul in hauls)
        return kept

    def _search(self, roots: Roots, quota: int) -> tuple[Haul, list[Roots]]:
        """What one piece keeps, and the roots that it leaves."""
        room = HAUL_BYTES // (self._n + 16) + 1
        haul = Haul(
            np.empty((room, self._n), np.int8),
            np.empty((room, 2), np.int64),
            np.zeros(5, np.int64),
            np.array([self.best, -math.inf]),
        )
        stack = self._stack()
        field = Field._make([*np.zeros((5, 2 * self._n)), _logistic()])
        descend(self.rules, roots, stack, field, haul, self.depth, quota, work=quota)
        waiting = np.arange(haul.counts[TOP], 0, -1)
        unfinished = Roots(stack.cubes[waiting], stack.bounds[waiting], stack.sums[waiting, BRANCHINGS])
        untouched = Roots(*(column[haul.counts[BEGUN] :] for column in roots))
        kept = np.arange(haul.counts[KEPT])
        return haul._replace(cubes=haul.cubes[kept], prices=haul.prices[kept]), [unfinished, untouched]

    def _stack(self) -> Stack:
        levels, rules, literals = self._levels, len(self.rules.rows), len(self.rules.failures)
        stack = Stack(
            np.empty((levels, self._n), np.int8),
            np.empty(levels),
            np.zeros((levels, 5), np.int64),
            np.empty((levels, rules, 4), np.int32),
            np.empty((levels, literals), np.uint32),
            np.empty((levels, literals)),
            np.empty((levels, rules)),
        )
        stack.sums[0, [RULES, LITERALS]] = rules, literals
        stack.rows[0] = self.rules.rows
        stack.failures[0] = self.rules.failures
        stack.charges[0] = 0
        stack.rebates[0] = 0
        return stack
