"""One run of the sieve, which can pause, and what its progress says of the rest."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.model.functions import Functions
from localicl.runtime.blocks import make_room
from localicl_backends.shared.columns import Listed, blank, from_numbers
from localicl_backends.sieve.kernels import RUN, STEPS, TAKEN, WAITING, Stack, grow
from localicl_backends.sieve.rules import WORD_BITS, rules_of, word_count

#: The seconds that the interpreter takes for one step.
STEP_PACE = 1e-8
#: The list's room grows by this factor.
GROWTH = 4


class Forecast(NamedTuple):
    #: Those that are still to come.
    steps: float
    #: Those in the whole list.
    descriptions: float


class Growth:
    def __init__(self, hard: Functions, n: int) -> None:
        self._n = n
        self._rules = rules_of(hard, n)
        words = word_count(n)
        self._stack = Stack(
            candidates=np.empty((n + 1, words, 2 * RUN), np.int64),
            counts=np.zeros((n + 1, 3), np.int64),
            tallies=np.zeros(RUN, np.int64),
            known=np.empty(words, np.int64),
        )
        self._stack.candidates[0, :, 0] = 0
        self._stack.counts[0, WAITING] = 1
        self._found = np.empty((words, 2 * RUN), np.int64)
        self.is_finished = False

    @property
    def size(self) -> int:
        """The number of descriptions so far."""
        return int(self._stack.counts[-1, TAKEN])

    @property
    def steps(self) -> int:
        return int(self._stack.counts[:, STEPS].sum())

    def run(self, quota: float) -> None:
        """For about so many more steps, or fewer if the list needs more room."""
        size = self.size
        if size + RUN > self._found.shape[1]:
            make_room(GROWTH * self._found.nbytes, "the list of descriptions")
            longer = np.empty((len(self._found), GROWTH * self._found.shape[1]), np.int64)
            longer[:, :size] = self._found[:, :size]
            self._found = longer
        arguments = (self._rules, self._stack, self._found, math.ceil(quota))
        self.is_finished = self._rules is None or not grow(*arguments, work=quota, pace=STEP_PACE)

    def listed(self) -> Listed:
        size = self.size
        words = zip(self._found, range(0, self._n, WORD_BITS))
        parts = [from_numbers(word[:size], min(self._n - first, WORD_BITS)).columns for word, first in words]
        return Listed(np.concatenate(parts) if parts else blank(0, size), size)

    def forecast(self) -> Forecast:
        """If each level's waiting candidates fare as those before them did."""
        *levels, (arrivals, found, _) = self._stack.counts.tolist()
        steps = 0.0
        descriptions = arrivals = arrivals + found
        # What one candidate of a level leads to.
        steps_each = 0.0
        descriptions_each = 1.0
        for waiting, taken, spent in reversed(levels):
            steps_each = (spent + arrivals * steps_each) / max(taken, 1)
            descriptions_each *= arrivals / max(taken, 1)
            steps += waiting * steps_each
            descriptions += waiting * descriptions_each
            arrivals = waiting + taken
        return Forecast(steps, descriptions)
