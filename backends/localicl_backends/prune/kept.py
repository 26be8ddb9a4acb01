"""The part of the sum that a pass kept, and a bound on the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from decimal import Decimal

import numpy as np

from localicl.model.functions import UNSET
from localicl.numbers import DECIMALS
from localicl.runtime.limits import available
from localicl_backends.prune.cubes import ROUNDING, Cubes
from localicl_backends.prune.passes import Pass
from localicl_backends.prune.rules import COARSE

#: The cubes are listed while they take less than this share of the memory that would be free without them.
LIST_SHARE = 0.25
#: So many bytes of the heaviest cubes are held in any case, to answer from if a limit is passed.
HEAD_BYTES = 1 << 20
#: A share that is missing is stated as at least half of this, so that it does not underflow.
LEAST_MISSING = 1e-300


class Kept:
    """Weights are shares of the formula's scale. `dropped`, `cutoff` and `best` are logarithms of weights."""

    def __init__(
        self, again: Callable[[], Pass] | None = None, dropped: float = -math.inf, cutoff: float = -math.inf
    ) -> None:
        self.total = Decimal(0)
        self.log_total = -math.inf
        self.count = 0
        #: The most bits that any cube leaves free.
        self.most_free = 0
        self.best = -math.inf
        #: Bounds on all the descriptions that were dropped, and on any one of them.
        self.dropped = dropped
        self.cutoff = cutoff
        #: Starts the pass anew.
        self._again = again
        self._batches: list[Cubes] | None = []
        self._head: list[Cubes] = []

    def add(self, cubes: Cubes) -> None:
        if not cubes.size:
            return
        self.count += cubes.size
        self.most_free = max(self.most_free, int((cubes.values == UNSET).sum(axis=1).max()))
        self.best = max(self.best, -int(cubes.prices[:, 0].min()) * COARSE)
        weight = Decimal(math.fsum(cubes.weights(self.shift).data))
        unit = DECIMALS.power(2, -self.shift)
        self.total = DECIMALS.fma(weight, unit, self.total)
        self.log_total = math.log2(DECIMALS.divide(self.total, unit)) - self.shift

        self._head.append(cubes)
        room = HEAD_BYTES // cubes.bytes_each + 1
        if sum(batch.size for batch in self._head) > 2 * room:
            self._head = [Cubes.join([batch.heaviest(room) for batch in self._head]).heaviest(room)]
        if self._batches is not None:
            self._batches.append(cubes)
            size = self.count * cubes.bytes_each
            if self.count > 2 * room and size > LIST_SHARE * (available() + size):
                self._batches = None

    def close(self, search: Pass) -> None:
        """Takes account of what a finished pass dropped."""
        self.dropped = float(np.logaddexp2(self.dropped, search.left_out))
        self.cutoff = min(max(self.cutoff, search.cutoff), self.dropped)

    def excerpt(self, count: int, unsearched: float = -math.inf) -> Kept:
        """With at most `count` of the heaviest cubes. The rest are dropped, as is `unsearched`."""
        part = Kept(cutoff=math.inf)
        part.add(Cubes.join(self._head).heaviest(count))
        others = -math.inf
        if part.count < self.count:
            share = 1 - float(DECIMALS.divide(part.total, self.total))
            others = self.log_total + math.log2(share + 2 * ROUNDING)
        part.dropped = float(np.logaddexp2.reduce([self.dropped, others, unsearched]))
        return part

    @property
    def is_listed(self) -> bool:
        return self._batches is not None

    def __iter__(self) -> Iterator[Cubes]:
        """The cubes in batches. If there was no room to list them, the pass runs again."""
        if self._batches is not None:
            return iter(self._batches)
        assert self._again
        return (cubes for cubes in self._again() if cubes.size)

    @property
    def shift(self) -> int:
        """The power of 2 that brings the heaviest cube near to 1."""
        return int(-self.best)

    @property
    def excess(self) -> float:
        """The logarithm of what was dropped over what was kept, raised by more than its rounding."""
        if self.dropped == -math.inf:
            return -math.inf
        return self.dropped - self.log_total + ROUNDING * (abs(self.dropped) + abs(self.log_total) + 1)

    @property
    def missing(self) -> float:
        if self.dropped == -math.inf:
            return 0.0
        odds = 2 ** min(-self.excess, -math.log2(LEAST_MISSING / 2))
        return min((1 + ROUNDING) / (1 + odds), 1.0)
