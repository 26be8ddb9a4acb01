"""One run of the sieve, which can pause and share out its work, and what its progress says of the rest."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.model.functions import Functions
from localicl.runtime.blocks import make_room
from localicl.runtime.threads import SLICE_WORK, spread
from localicl_backends.shared.columns import Listed, from_numbers
from localicl_backends.sieve.kernels import LISTING_STEPS, RUN, STEPS, TAKEN, WAITING, Stack, grow
from localicl_backends.sieve.rules import WORD_BITS, Rules, rules_of, word_count

#: The seconds that the interpreter takes for one step.
STEP_PACE = 1e-8
#: The list's room grows by this factor.
GROWTH = 4


class Forecast(NamedTuple):
    #: Those that are still to come.
    steps: float
    #: Those in the whole list.
    descriptions: float


class Share:
    """The candidates that one core works on, and the descriptions that they have led to."""

    def __init__(self, n: int) -> None:
        words = word_count(n)
        self.stack = Stack(
            candidates=np.empty((n + 1, words, 2 * RUN), np.int64),
            counts=np.zeros((n + 1, 3), np.int64),
            tallies=np.zeros(RUN, np.int64),
            known=np.empty(words, np.int64),
        )
        self._found = np.empty((words, 2 * RUN), np.int64)
        self.is_busy = False

    @property
    def found(self) -> Array:
        return self._found[:, : self.stack.counts[-1, TAKEN]]

    def begin(self, level: int, candidates: Array) -> None:
        self.stack.candidates[level, :, : candidates.shape[1]] = candidates
        self.stack.counts[level, WAITING] = candidates.shape[1]
        self.is_busy = True

    def give(self, idle: Share) -> None:
        """Hands over half of the candidates that have the most work ahead of them."""
        waiting = self.stack.counts[:, WAITING]
        level = int((waiting > 0).argmax())
        kept = waiting[level] // 2
        idle.begin(level, self.stack.candidates[level, :, kept : waiting[level]])
        waiting[level] = kept

    def run(self, rules: Rules, quota: float) -> None:
        found = self.found
        if found.shape[1] + RUN > self._found.shape[1]:
            make_room(GROWTH * self._found.nbytes, "the list of descriptions")
            self._found = np.empty((len(found), GROWTH * self._found.shape[1]), np.int64)
            self.found[:] = found
        self.is_busy = bool(
            grow(rules, self.stack, self._found, math.ceil(quota), work=quota, pace=STEP_PACE)
        )


class Growth:
    def __init__(self, hard: Functions, n: int) -> None:
        self._n = n
        self._rules = rules_of(hard, n)
        self._shares = [Share(n)]
        if self._rules:
            self._shares[0].begin(0, np.zeros((word_count(n), 1), np.int64))

    @property
    def is_finished(self) -> bool:
        return not any(share.is_busy for share in self._shares)

    @property
    def size(self) -> int:
        """The number of descriptions so far."""
        return sum(share.found.shape[1] for share in self._shares)

    @property
    def _counts(self) -> Array:
        return sum((share.stack.counts for share in self._shares[1:]), self._shares[0].stack.counts)

    @property
    def steps(self) -> int:
        return int(self._counts[:, STEPS].sum())

    def run(self, quota: float, cores: int = 1) -> None:
        """For about so many more steps on each core, or fewer if the list needs more room."""
        rules = self._rules
        if rules is None:
            return
        self._shares += [Share(self._n) for _ in range(cores - len(self._shares))]
        if len(self._shares) == 1:
            self._shares[0].run(rules, quota)
            return
        busy = [share for share in self._shares if share.is_busy]
        idle = [share for share in self._shares if not share.is_busy]
        for giver, taker in zip(busy, idle):
            giver.give(taker)
        spread("", lambda share: share.run(rules, quota), self._shares, SLICE_WORK)

    def listed(self) -> Listed:
        """It is sorted, and so the same however the work was shared."""
        found = np.concatenate([share.found for share in self._shares], axis=1)
        if len(found) == 1:
            found.sort()
            return from_numbers(found[0], self._n)
        found = found.take(np.lexsort(found), axis=1)
        words = zip(found, range(0, self._n, WORD_BITS))
        parts = [from_numbers(word, min(self._n - first, WORD_BITS)).columns for word, first in words]
        return Listed(np.concatenate(parts), found.shape[1])

    def forecast(self) -> Forecast:
        """If each level's waiting candidates fare as those before them did."""
        *levels, (arrivals, found, _) = self._counts.tolist()
        steps = 0.0
        descriptions = arrivals = arrivals + found
        # What one candidate of a level leads to.
        steps_each = float(LISTING_STEPS)
        descriptions_each = 1.0
        for waiting, taken, spent in reversed(levels):
            steps_each = (spent + arrivals * steps_each) / max(taken, 1)
            descriptions_each *= arrivals / max(taken, 1)
            steps += waiting * steps_each
            descriptions += waiting * descriptions_each
            arrivals = waiting + taken
        return Forecast(steps, descriptions)
