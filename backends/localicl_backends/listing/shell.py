"""The descriptions whose distance from a centre lies between two bounds, as under a size prior."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from localicl.arrays import Array, row_sums, starts_of
from localicl.caching import cached_property
from localicl.model.functions import THRESHOLD, Functions
from localicl.runtime.limits import checkpoint, reserve
from localicl_backends.shared.columns import WORD, Listed, blank, meeting

#: A shell of more descriptions than this is never listed.
LARGEST = 2.0**36
#: Descriptions are made at most so many at a time, and in columns of at most so many bytes.
PIECE = 1 << 17
PIECE_BYTES = 1 << 23


@dataclass(frozen=True, eq=False)
class Shell:
    """Those that differ from `centre` in `least` to `most` bits, of which the `others` must also be 1.

    They are ranked by distance, and then in the combinatorial number system (Knuth, TAOCP 7.2.1.3).
    """

    centre: Array
    least: int
    most: int
    others: Functions

    @staticmethod
    def of(hard: Functions, n: int) -> Shell | None:
        """The smallest that a threshold on all the bits gives, unless there is none that could be listed."""
        is_whole = (hard.widths == n) & (hard.kinds == THRESHOLD)
        if not is_whole.any():
            return None
        tightest = np.where(is_whole, hard.zeros, -1).argmax()
        most = n - int(hard.zeros[tightest])
        widest = min(max(most, 0), n // 2)
        if math.lgamma(n + 1) - math.lgamma(widest + 1) - math.lgamma(n - widest + 1) > math.log(LARGEST):
            return None
        literals = hard.literals[hard.starts[tightest] : hard.starts[tightest + 1]]
        centre = np.zeros(n, bool)
        centre[literals[literals > 0] - 1] = True
        true_at_centre = row_sums(hard.starts, centre[hard.bits] == (hard.literals > 0))
        is_floor = is_whole & (true_at_centre == 0)
        is_ceiling = is_whole & (true_at_centre == n)
        least = int(hard.zeros[is_floor].max(initial=0))
        return Shell(centre, least, most, hard.take(~(is_floor | is_ceiling)))

    @cached_property
    def _starts(self) -> Array:
        """The first rank at each distance from `least`, and then the number of ranks."""
        return starts_of([math.comb(len(self.centre), k) for k in range(self.least, self.most + 1)])

    @property
    def size(self) -> int:
        """The number of descriptions before the `others` are applied."""
        return int(self._starts[-1])

    @cached_property
    def _binomials(self) -> Array:
        """Entry (k, b) is b choose k."""
        table = np.ones((max(self.most, 0) + 1, len(self.centre)), np.int64)
        for k in range(1, self.most + 1):
            table[k] = starts_of(table[k - 1])[:-1]
        return table

    @property
    def _piece(self) -> int:
        return min(PIECE, WORD * (8 * PIECE_BYTES // (WORD * len(self.centre) + 1) + 1))

    def listed(self) -> Listed:
        if not len(self.others):
            return self._at(range(self.size))
        kept = [np.zeros(0, np.int64)]
        for first in range(0, self.size, self._piece):
            checkpoint("listing", first, self.size)
            kept.append(first + meeting(self._at(range(self.size)[first : first + self._piece]), self.others))
        return self._at(np.concatenate(kept))

    def _at(self, ranks: Array | range) -> Listed:
        """The descriptions with these ranks, which must increase."""
        reserve(len(ranks) * len(self.centre) / 8, "the list of descriptions")
        columns = blank(len(self.centre), len(ranks))
        for first in range(0, len(ranks), PIECE):
            checkpoint()
            own = ranks[first : first + PIECE]
            self._flip(columns, first, np.arange(own.start, own.stop) if isinstance(own, range) else own)
        for bit in np.flatnonzero(self.centre):
            np.invert(columns[bit], out=columns[bit])
        return Listed(columns, len(ranks))

    def _flip(self, columns: Array, first: int, ranks: Array) -> None:
        """Sets the bits in which some descriptions differ from the centre, from place `first` of the list."""
        cuts = ranks.searchsorted(self._starts)
        remainders = ranks - self._starts[:-1].repeat(np.diff(cuts))
        places = np.arange(first, first + len(ranks))
        words = places // WORD
        marks = (1 << places % WORD).astype(np.uint32)
        for k in range(self.most, 0, -1):
            far = slice(cuts[max(k - self.least, 0)], None)  # Those with a k-th bit to flip.
            bits = self._binomials[k].searchsorted(remainders[far], "right") - 1
            remainders[far] -= self._binomials[k].take(bits)
            np.add.at(columns.ravel(), bits * columns.shape[1] + words[far], marks[far])
