"""Probes on just the entries of the tables that have weight, which hard functions often leave few of.

This is the zero compression of Jensen and Andersen, "Approximations in Bayesian belief universes for
knowledge-based systems" (1990). Each bit gets its probability given its scope, so a probe multiplies only
what lies on the paths between its bits.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import IN_FLOATS, Arithmetic, inverses, reduce
from localicl.runtime.limits import available, checkpoint
from localicl_backends.elimination.kernels.descent import weigh_values
from localicl_backends.elimination.kernels.rows import SPARE_ROWS
from localicl_backends.elimination.kernels.tree import NONE, Messages
from localicl_backends.elimination.layout import Layout
from localicl_backends.elimination.walks import Walker
from localicl_backends.shared.semiring import is_logarithmic

#: A support is of no use unless it is this many times smaller than the tables.
LEAST_COMPRESSION = 4
#: The most entries that it may have, times the rows that the fullest bucket needs for each.
MOST_CELLS = 1 << 23
#: The bytes that each of those takes while the support is found, and each entry for a bin of a probe.
CELL_BYTES, BIN_BYTES = 32, 32


class Bucket(NamedTuple):
    #: (entries,) The indices into its table that have weight.
    entries: Array
    #: (2, the parent's entries) The entry that follows from each of those, by the value of the parent's bit.
    links: Array
    #: (entries,) The probability of each entry. In residues, it is multiplied by the total of its tree.
    masses: Array
    #: (2, entries) The probability of each value of its bit, given the entry.
    shares: Array


def most_entries(layout: Layout) -> int:
    cells = min(MOST_CELLS, available() / CELL_BYTES)
    return int(min(layout.apart.size / LEAST_COMPRESSION, cells / (layout.most_inputs + SPARE_ROWS)))


def find_support(layout: Layout, messages: Messages) -> Support | None:
    """From the roots down, or None if it has too many entries. The messages must stand apart."""
    n = len(layout.ranks)
    room = most_entries(layout)
    root = np.zeros(1, np.int32), np.zeros((2, 0), np.intp), np.ones(1)
    reached: dict[int, tuple[Array, Array, Array]] = {}
    buckets = []
    for v in reversed(range(n)):
        checkpoint("compressing", n - v, n)
        entries, links, masses = reached.pop(v, root)
        weights, followers = _branches(layout, messages, v, entries)
        buckets.append(Bucket(entries, links, masses, weights / weights.sum(axis=0)))
        is_possible = buckets[-1].shares > 0
        for child, indices in followers.items():
            links = np.zeros(indices.shape, np.intp)  # A value with no share may lead anywhere.
            entries, links[is_possible] = np.unique(indices[is_possible], return_inverse=True)
            reached[child] = entries, links, _passed_down(buckets[-1], links, IN_FLOATS)
            room -= len(entries)
        if room < 0:
            return None
    return Support(layout, buckets[::-1], IN_FLOATS, is_whole=not is_logarithmic(messages.arithmetic))


def _branches(layout: Layout, messages: Messages, v: int, entries: Array) -> tuple[Array, dict[int, Array]]:
    """By the value of bit v and by entry: the weights, and the indices into each child's table."""
    tree = layout.tree
    width = layout.widths[v]
    lanes = len(entries)
    bits = np.unpackbits(entries.astype("<u4")[:, None].view(np.uint8), axis=1, bitorder="little").T
    s = layout.scratch(0, lanes)
    weigh_values(tree, v, messages, np.ascontiguousarray(bits[:width]), s.places, 0, lanes, s)
    followers = {}
    child = int(tree.first_child[v])
    for i in range(tree.child_counts[v]):
        indices = s.indices[i * lanes : (i + 1) * lanes]
        followers[child] = np.stack([indices, indices + s.steps[i, width]])
        child = int(tree.next_sibling[child])
    return s.rows[: 2 * lanes].reshape(2, lanes).copy(), followers


def _passed_down(parent: Bucket, links: Array, arithmetic: Arithmetic) -> Array:
    """The masses of the child that has these links."""
    flows = reduce(parent.shares * parent.masses, arithmetic)
    masses: Array = reduce(np.bincount(links.ravel(), flows.ravel()), arithmetic)
    return masses


class Support(Walker):
    """Unless it `is_whole`, entries whose probability is too small for a float may be missing."""

    def __init__(self, layout: Layout, buckets: list[Bucket], arithmetic: Arithmetic, is_whole: bool) -> None:
        super().__init__(layout, float, arithmetic)
        self.is_whole = is_whole
        #: The number of entries in each bucket.
        self.sizes = np.array([len(bucket.entries) for bucket in buckets])
        self._buckets = buckets

    def in_residues(self, messages: Messages) -> Support | None:
        """The same entries of a whole support, or None in the rare case that the prime divides a weight."""
        arithmetic = messages.arithmetic
        weights = []
        for v, bucket in enumerate(self._buckets):
            checkpoint()
            weights.append(_branches(self.layout, messages, v, bucket.entries)[0])
        totals = reduce(np.hstack(weights).sum(axis=0), arithmetic)
        if not totals.all():
            return None
        factors = np.split(inverses(totals, arithmetic), self.sizes.cumsum())
        buckets = self._buckets.copy()
        for v, parent in reversed(list(enumerate(self._parents))):
            if parent == NONE:
                masses = reduce(weights[v].sum(axis=0), arithmetic)
            else:
                masses = _passed_down(buckets[parent], buckets[v].links, arithmetic)
            buckets[v] = buckets[v]._replace(
                masses=masses, shares=reduce(weights[v] * factors[v], arithmetic)
            )
        return Support(self.layout, buckets, arithmetic, is_whole=True)

    def weights(self, v: int, carriers: Collection[int]) -> Array:
        return self._buckets[v].shares

    def in_parent(self, v: int, message: Array) -> Array:
        return message.take(self._buckets[v].links)

    def outside(self, v: int) -> tuple[Array, Array]:
        bucket = self._buckets[v]
        return bucket.entries, bucket.masses
