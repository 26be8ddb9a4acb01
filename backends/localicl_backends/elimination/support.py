"""Probes on just the entries of the tables that have weight, which hard functions often leave few of.

This is the zero compression of Jensen and Andersen, "Approximations in Bayesian belief universes for
knowledge-based systems" (1990). Each bit gets its probability given its scope, so a probe multiplies only
what lies on the paths between its bits. That takes a few NumPy calls for each bucket, and no machine code.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import reduce
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.probes import Probes, merged
from localicl.runtime.limits import available, checkpoint
from localicl_backends.elimination.kernels.descent import weigh_values
from localicl_backends.elimination.kernels.rows import SPARE_ROWS
from localicl_backends.elimination.kernels.tree import Messages
from localicl_backends.elimination.layout import Layout
from localicl_backends.shared.tallies import last_bin

#: A support is of no use unless it is this many times smaller than the tables.
LEAST_COMPRESSION = 4
#: The most entries that it may have, times the rows that the fullest bucket needs for each.
MOST_CELLS = 1 << 23
#: The bytes that each of those takes while the support is found, and each entry for a bin of a probe.
CELL_BYTES, BIN_BYTES = 32, 32

#: For each bin that can be hit, its probability in each of some entries.
Tally = dict[int, Array]
#: Whether a bit has each value, as a column beside `Bucket.shares`.
_IS = np.eye(2)[:, :, None]


class Bucket(NamedTuple):
    #: (entries,) The probability of each entry of its scope that has any.
    masses: Array
    #: (2, entries) That of each value of its bit, given the entry.
    shares: Array
    #: (2, the parent's entries) The entry that follows from each of those, by the value of the parent's bit.
    links: Array


def most_entries(layout: Layout) -> int:
    cells = min(MOST_CELLS, available() / CELL_BYTES)
    return int(min(layout.apart.size / LEAST_COMPRESSION, cells / (layout.most_inputs + SPARE_ROWS)))


def find_support(layout: Layout, messages: Messages) -> Support | None:
    """From the roots down, or None if it has too many entries. The messages must stand apart."""
    n = len(layout.ranks)
    room = most_entries(layout)
    root = np.zeros(1, np.int32), np.ones(1), np.zeros((2, 0), np.intp)
    reached: dict[int, tuple[Array, Array, Array]] = {}
    buckets = []
    for v in reversed(range(n)):
        checkpoint("compressing", n - v, n)
        entries, masses, links = reached.pop(v, root)
        shares, followers = _branches(layout, messages, v, entries)
        buckets.append(Bucket(masses, shares, links))
        for child, indices in followers.items():
            reached[child] = _reached(indices, shares, masses)
            room -= len(reached[child][0])
        if room < 0:
            return None
    return Support(layout, buckets[::-1])


def _branches(layout: Layout, messages: Messages, v: int, entries: Array) -> tuple[Array, dict[int, Array]]:
    """The shares of bucket v at these entries, and the (2, entries) indices into each child's table."""
    tree = layout.tree
    width = layout.widths[v]
    lanes = len(entries)
    bits = np.unpackbits(entries.astype("<u4")[:, None].view(np.uint8), axis=1, bitorder="little").T
    s = layout.scratch(0, lanes)
    weigh_values(tree, v, messages, np.ascontiguousarray(bits[:width]), s.places, 0, lanes, s)
    weights = s.rows[: 2 * lanes].reshape(2, lanes)
    followers = {}
    child = int(tree.first_child[v])
    for i in range(tree.child_counts[v]):
        indices = s.indices[i * lanes : (i + 1) * lanes]
        followers[child] = np.stack([indices, indices + s.steps[i, width]])
        child = int(tree.next_sibling[child])
    return weights / weights.sum(axis=0), followers


def _reached(indices: Array, shares: Array, masses: Array) -> tuple[Array, Array, Array]:
    """A child's entries, masses and links. A value with no share is linked to the first entry."""
    is_possible = shares > 0
    links = np.zeros(indices.shape, np.intp)
    entries, links[is_possible] = np.unique(indices[is_possible], return_inverse=True)
    return entries, np.bincount(links.ravel(), (shares * masses).ravel()), links


class Support:
    def __init__(self, layout: Layout, buckets: list[Bucket]) -> None:
        self._layout = layout
        self._buckets = buckets
        self._parents = layout.tree.parents.tolist()
        #: The number of entries in each bucket.
        self.sizes = np.array([len(bucket.masses) for bucket in buckets])

    def tallies(self, probes: Probes) -> Array:
        """The probability of each bin. The probes have the buckets' numbers for their bits."""
        results = np.zeros(probes.offsets[-1])
        for q in range(len(probes.kinds)):
            checkpoint("queries", q, len(probes.kinds))
            for at, share in self._tally(probes, q).items():
                results[probes.offsets[q] + at] = share
        return results

    def _tally(self, probes: Probes, q: int) -> Tally:
        """It is carried up each tree to the first bucket that has all of the probe's bits there under it."""
        kind, last = int(probes.kinds[q]), int(last_bin(probes, q))

        def joined(left: Tally, right: Tally) -> Tally:
            both: Tally = {}
            for a, some in left.items():
                checkpoint()
                for b, others in right.items():
                    at = merged(a + b, kind, last)
                    both[at] = both[at] + some * others if at in both else some * others
            return both

        own = slice(probes.starts[q], probes.starts[q + 1])
        roots = self._layout.roots
        wanted = Counter(roots[probes.bits[own]].tolist())
        seen = Counter(probes.bits[own].tolist())
        inputs: defaultdict[int, list[Tally]] = defaultdict(list)
        for v, sign, step in zip(seen, probes.signs[own].tolist(), probes.steps[own].tolist()):
            inputs[v].append({0: _IS[1 - sign], step: _IS[sign]})
        pending = sorted(seen)
        result: Tally = {0: np.ones(())}
        while pending:
            v = heappop(pending)
            masses, shares, links = self._buckets[v]
            by_value = reduce(joined, inputs.pop(v), {0: shares})
            tally = {at: rows[0] + rows[1] for at, rows in by_value.items()}
            if seen[v] == wanted[roots[v]]:
                result = joined(result, {at: (row * masses).sum() for at, row in tally.items()})
                continue
            parent = self._parents[v]
            if parent not in seen:
                heappush(pending, parent)
            seen[parent] += seen[v]
            inputs[parent].append({at: row.take(links) for at, row in tally.items()})
        return result
