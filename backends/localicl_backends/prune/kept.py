"""The part of the sum that a pass kept, and a bound on the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from decimal import Decimal

import numpy as np

from localicl.model.functions import UNSET
from localicl.numbers import DECIMALS
from localicl.runtime.limits import available
from localicl_backends.prune.cubes import Cubes
from localicl_backends.prune.passes import Pass
from localicl_backends.prune.rules import COARSE

#: The cubes are listed while they take less than this share of the memory that would be free without them.
LIST_SHARE = 0.25
#: A share that is missing is stated as at least about this, so that it does not underflow.
LEAST_MISSING = 1e-300


class Kept:
    """Weights are shares of the formula's scale. `dropped`, `cutoff` and `best` are logarithms of weights."""

    def __init__(self, again: Callable[[], Pass] | None = None) -> None:
        self.total = Decimal(0)
        self.count = 0
        #: The most bits that any cube leaves free.
        self.most_free = 0
        self.best = -math.inf
        #: Bounds on all the descriptions that were dropped, and on any one of them.
        self.dropped = self.cutoff = -math.inf
        self._again = again
        self._batches: list[Cubes] | None = []
        self._bytes = 0

    def add(self, cubes: Cubes) -> None:
        if not len(cubes.prices):
            return
        best = -int(cubes.prices[:, 0].min()) * COARSE
        shift = int(-best)
        weight = Decimal(math.fsum(cubes.weights(shift).tolist()))
        self.total = DECIMALS.fma(weight, DECIMALS.power(2, -shift), self.total)
        self.count += len(cubes.prices)
        self.most_free = max(self.most_free, int(np.count_nonzero(cubes.values == UNSET, axis=1).max()))
        self.best = max(self.best, best)
        self._bytes += cubes.values.nbytes + cubes.prices.nbytes
        if self._batches is not None:
            self._batches.append(cubes)
            if self._bytes > LIST_SHARE * (available() + self._bytes):
                self._batches = None

    def close(self, search: Pass) -> None:
        """Takes account of what a finished pass dropped."""
        self.dropped = float(np.logaddexp2(self.dropped, search.dropped + search.margin))
        self.cutoff = min(max(self.cutoff, search.best - search.depth + search.margin), self.dropped)

    @property
    def is_listed(self) -> bool:
        return self._batches is not None

    def __iter__(self) -> Iterator[Cubes]:
        """The cubes in batches. If there was no room to list them, the pass runs again."""
        if self._batches is not None:
            return iter(self._batches)
        assert self._again
        return (cubes for cubes in self._again() if len(cubes.prices))

    @property
    def shift(self) -> int:
        """The power of 2 that brings the heaviest cube near to 1."""
        return int(-self.best)

    @property
    def log_total(self) -> float:
        if not self.count:
            return -math.inf
        return math.log2(DECIMALS.multiply(self.total, DECIMALS.power(2, self.shift))) - self.shift

    @property
    def excess(self) -> float:
        """The logarithm of what was dropped over what was kept."""
        return self.dropped - self.log_total if self.dropped > -math.inf else -math.inf

    @property
    def missing(self) -> float:
        """The pass's margin is far wider than the rounding here. A share too small for a float is raised."""
        if self.dropped == -math.inf:
            return 0.0
        return math.nextafter(1 / (1 + 2 ** min(-self.excess, -math.log2(LEAST_MISSING / 2))), 1)
