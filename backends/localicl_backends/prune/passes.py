"""One pass of the search, in rounds whose results do not depend on the clock or the number of cores."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from localicl.arrays import Array
from localicl.engine.session import UNIT_ROUNDOFF
from localicl.runtime.limits import reserve
from localicl.runtime.threads import spread
from localicl_backends.prune.bound import field_of
from localicl_backends.prune.cubes import Cubes
from localicl_backends.prune.kernels import BEGUN, BEST, DROPPED, KEPT, STEPS, Haul, Roots, descend
from localicl_backends.prune.rules import FORBIDDEN, Rules, in_bits
from localicl_backends.prune.stack import HIGHEST_CHARGE, reading_steps, stack_of, stack_size

#: A pass's first round takes so many steps, or so many readings of the rules if that is more.
FIRST_STEPS, FIRST_READINGS = 1_000_000, 32
#: A later round adds this share to the steps of the pass. Its pieces take at most so many first rounds each.
ROUND_SHARE, PIECE_ROUNDS = 0.5, 5
#: A round has at most so many pieces, and at least the fewest if it has the roots for them.
FEWEST_PIECES, MOST_PIECES = 4, 48
#: A round keeps at most about so many bytes of cubes. Weighing them takes some copies of that size.
HAUL_BYTES = 2 << 20
HAUL_COPIES = 4


def first_steps(count: int, literals: int, n: int) -> int:
    """Of the first round on so many rules, literals and bits."""
    return max(FIRST_STEPS, FIRST_READINGS * reading_steps(count, literals, n))


class Pass:
    """A search of some cubes that drops whatever is `depth` bits lighter than the heaviest cube known.

    Weights are given as base-2 logarithms of shares of the formula's scale.
    """

    def __init__(self, rules: Rules, cubes: Array, depth: float, best: float) -> None:
        self.depth = depth
        self._best = best
        self._dropped = -math.inf
        self.steps = 0
        self._rules = rules
        self._roots = Roots(cubes, np.zeros(len(cubes)))
        self._first_steps = first_steps(len(rules.rows), len(rules.failures), cubes.shape[1])
        #: The most operations that lead to any bound: those of one piece, and the sums over pieces.
        self._roundings = FIRST_STEPS

    @property
    def is_finished(self) -> bool:
        return not len(self._roots.cubes)

    @property
    def left_out(self) -> float:
        """A bound on the weight of all that has not been kept, whether it was dropped or is yet to come."""
        return float(np.logaddexp2.reduce(self._roots.bounds, initial=self._dropped)) + self._margin

    @property
    def cutoff(self) -> float:
        """A bound on the weight of any description that was dropped."""
        return self._best - self.depth + self._margin

    @property
    def _margin(self) -> float:
        """The most by which rounding can have lowered a bound, in bits."""
        rules = self._rules
        prices = in_bits(rules.prices[rules.prices[:, 0] != FORBIDDEN]).sum() + in_bits(rules.priors).sum()
        largest_sum = float(prices) + HIGHEST_CHARGE * (len(rules.failures) + 1)
        return (self._roundings + len(self._roots.bounds)) * largest_sum * UNIT_ROUNDOFF

    @property
    def next_steps(self) -> int:
        most = MOST_PIECES * PIECE_ROUNDS * FIRST_STEPS
        return max(min(int(ROUND_SHARE * self.steps), most), self._first_steps)

    def __iter__(self) -> Iterator[Cubes]:
        while not self.is_finished:
            yield self.round()

    def round(self) -> Cubes:
        """Searches on from the heaviest roots, and returns the cubes kept."""
        steps = self.next_steps
        roots = self._roots
        piece_steps = PIECE_ROUNDS * self._first_steps
        count = min(max(steps // piece_steps, FEWEST_PIECES), len(roots.cubes))
        stack_bytes = stack_size(self._rules)[1]
        reserve(stack_bytes + HAUL_COPIES * HAUL_BYTES + 2 * roots.cubes.nbytes, "the search")
        order = (-roots.bounds).argsort(kind="stable")
        pieces = [Roots(roots.cubes[order[i::count]], roots.bounds[order[i::count]]) for i in range(count)]
        search = partial(self._search, min(steps // count, piece_steps), HAUL_BYTES // count)
        hauls, left = zip(*spread("", search, pieces, steps, stack_bytes))
        self._roots = Roots._make(map(np.concatenate, zip(*left)))
        taken = [int(haul.counts[STEPS]) for haul in hauls]
        self.steps += sum(taken)
        self._roundings = max(self._roundings, *taken) + count
        self._best = max(float(haul.logs[BEST]) for haul in hauls)
        self._dropped = float(np.logaddexp2.reduce([self._dropped, *(haul.logs[DROPPED] for haul in hauls)]))
        return Cubes.join([Cubes(haul.cubes, haul.prices).take(slice(haul.counts[KEPT])) for haul in hauls])

    def _search(self, quota: int, haul_bytes: int, roots: Roots) -> tuple[Haul, Roots]:
        """What one piece keeps, and the roots that it leaves."""
        n = roots.cubes.shape[1]
        room = haul_bytes // (n + 16) + 1
        haul = Haul(
            cubes=np.empty((room, n), np.int8),
            prices=np.empty((room, 2), np.int64),
            counts=np.zeros(3, np.int64),
            logs=np.array([self._best, -math.inf]),
        )
        stack = stack_of(self._rules)
        top = descend(self._rules, roots, stack, field_of(self._rules), haul, self.depth, quota, work=quota)
        begun = haul.counts[BEGUN]
        cubes = np.concatenate([stack.cubes[top:0:-1], roots.cubes[begun:]])
        return haul, Roots(cubes, np.concatenate([stack.bounds[top:0:-1], roots.bounds[begun:]]))
