"""Probes on tables that the kernels cannot read. They take a few NumPy calls for each bucket."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from heapq import heappop, heappush
from itertools import pairwise

import numpy as np

from localicl.arrays import Array
from localicl.compile.probes import Probes, bins_of, merged
from localicl.engine.arithmetic import IN_FLOATS, Arithmetic, reduce
from localicl.runtime.limits import checkpoint
from localicl_backends.elimination.layout import Layout
from localicl_backends.shared.tallies import last_bin

#: For each bin that can be hit, its weight in each of some entries.
Tally = dict[int, Array]
#: The sign and the step of each bit that a probe reads.
Literals = dict[int, tuple[int, int]]


class Walker:
    """Carries a probe's tally along the paths between its bits. A subclass says what the buckets weigh.

    A bucket has a row of weights for each value of its bit, with a column for each entry of its message.
    """

    def __init__(self, layout: Layout, dtype: type, arithmetic: Arithmetic = IN_FLOATS) -> None:
        self.layout = layout
        self._dtype = dtype
        self._arithmetic = arithmetic
        self._parents: list[int] = layout.tree.parents.tolist()
        #: Whether a bit has each value, as a column beside those rows.
        self._is: Array = np.eye(2, dtype=dtype)[:, :, None]

    def weights(self, v: int, carriers: Collection[int]) -> Array:
        """The rows of bucket v, for a tally that comes in through these children."""
        raise NotImplementedError

    def in_parent(self, v: int, message: Array) -> Array:
        """A message of bucket v, laid out like the rows of its parent."""
        raise NotImplementedError

    def outside(self, v: int) -> tuple[Array, Array]:
        """Each entry's index into the whole table of bucket v, and what the rest of the tree weighs there."""
        raise NotImplementedError

    def tallies(self, probes: Probes) -> Array:
        """The weight of each bin. The probes have the buckets' numbers for their bits."""
        results: Array = np.zeros(probes.offsets[-1], self._dtype)
        for q, (first, end) in enumerate(pairwise(probes.starts.tolist())):
            checkpoint("queries", q, len(probes.kinds))
            kind, last = int(probes.kinds[q]), int(last_bin(probes, q))
            by_root: defaultdict[int, Literals] = defaultdict(dict)
            for j in range(first, end):
                bit = int(probes.bits[j])
                by_root[self.layout.roots[bit]][bit] = int(probes.signs[j]), int(probes.steps[j])
            result = results[probes.offsets[q] : probes.offsets[q + 1]]
            result[0] = 1
            for literals in by_root.values():
                more = self._bins(literals, kind, last)
                (some,), (others,) = result.nonzero(), more.nonzero()
                terms = result[some, None] * more[others]
                result[:] = 0
                self._file(result, (some[:, None] + others).ravel(), terms.ravel(), kind)
        return results

    def _bins(self, literals: Literals, kind: int, last: int) -> Array:
        """Of literals in one tree. Their tally is carried up to the first bucket that sees them all."""
        carried: dict[int, dict[int, Tally]] = {v: {} for v in literals}
        under = dict.fromkeys(literals, 1)
        pending = sorted(literals)
        while True:
            v = heappop(pending)
            tally = self._message(v, literals, carried.pop(v), kind, last)
            places = self.layout.places[v]
            in_scope = places.keys() & literals.keys()
            if under[v] + len(in_scope) == len(literals):
                break
            parent = self._parents[v]
            if parent not in under:
                heappush(pending, parent)
            under[parent] = under.get(parent, 0) + under[v]
            carried.setdefault(parent, {})[v] = {at: self.in_parent(v, row) for at, row in tally.items()}
        entries, outside = self.outside(v)
        own_tallies = np.zeros(len(entries), np.int64)
        for bit in in_scope:
            sign, step = literals[bit]
            own_tallies += step * (entries >> places[bit] & 1 == sign)
        bins: Array = np.zeros(last + 1, self._dtype)
        for at, row in tally.items():
            self._file(bins, own_tallies + at, row * outside, kind)
        return bins

    def _message(self, v: int, literals: Literals, carried: dict[int, Tally], kind: int, last: int) -> Tally:
        """That of bucket v, given the tallies that some of its children carry."""
        by_value = {0: self.weights(v, carried)}
        if v in literals:
            sign, step = literals[v]
            by_value = self._joined(by_value, {0: self._is[1 - sign], step: self._is[sign]}, kind, last)
        for tally in carried.values():
            by_value = self._joined(by_value, tally, kind, last)
        return {at: reduce(rows[0] + rows[1], self._arithmetic) for at, rows in by_value.items()}

    def _joined(self, left: Tally, right: Tally, kind: int, last: int) -> Tally:
        """The tally over two independent parts."""
        both: Tally = {}
        for a, some in left.items():
            checkpoint()
            for b, others in right.items():
                at = merged(a + b, kind, last)
                both[at] = reduce(both[at] + some * others if at in both else some * others, self._arithmetic)
        return both

    def _file(self, bins: Array, tallies: Array, weights: Array, kind: int) -> None:
        """Adds each weight to the bin of its tally."""
        np.add.at(bins, bins_of(tallies, kind, len(bins) - 1), reduce(weights, self._arithmetic))
        bins[:] = reduce(bins, self._arithmetic)
