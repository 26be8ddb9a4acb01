"""How a circuit is stored."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.model.prior import Weights
from localicl.runtime.kernels import helper
from localicl.runtime.threads import SLICE_WORK

#: Positions are 32-bit numbers, and arrays may be twice as long as their contents.
MAX_ITEMS = 1 << 30
#: The loop steps that an item takes in a plain pass.
ITEM_STEPS = 4


class Circuit(NamedTuple):
    """A node is the sum of at most two edges, and an edge the product of its items, which are earlier nodes.

    The first nodes are leaves: a pair for each of the n bits, by its value, and then a pair for each of the
    formula's `penalties.pairs`. The next n nodes are the bits left free, and the last node is the root.
    """

    leaves: int
    #: (nodes + 1,) Where each node's edges begin.
    edges: Array
    #: (edges + 1,) Where each edge's items begin.
    starts: Array
    items: Array

    @property
    def size(self) -> int:
        return len(self.edges) - 1

    def trimmed(self, nodes: int) -> Circuit:
        """Without the room after so many nodes."""
        edges = self.edges[nodes]
        return Circuit(
            self.leaves, self.edges[: nodes + 1], self.starts[: edges + 1], self.items[: self.starts[edges]]
        )

    def work(self, first: int, last: int) -> float:
        """The loop steps of a plain pass over these nodes."""
        return ITEM_STEPS * float(self.starts[self.edges[last]] - self.starts[self.edges[first]])

    def spans(self, item_steps: float = ITEM_STEPS) -> list[tuple[int, int]]:
        """Runs of the nodes after the leaves, with a checkpoint's worth of work in each."""
        every = max(int(SLICE_WORK / item_steps), 1)
        if len(self.items) <= every:
            return [(self.leaves, self.size)]
        edges = self.starts.searchsorted(np.arange(every, len(self.items), every, dtype=np.uint32))
        cuts = self.edges.searchsorted(edges.astype(np.uint32)).clip(self.leaves, self.size)
        return list(pairwise(sorted({self.leaves, *cuts.tolist(), self.size})))


@helper
def leaf_of(pair: int, value: int) -> int:
    """The leaf of a bit or, counting on from n, of one of the penalties."""
    return 2 * pair + value


def leaf_weights(formula: Formula) -> Weights:
    """With an item for each pair of leaves."""
    pairs = formula.penalties.pairs
    return formula.weights.joined(Weights(pairs, np.arange(len(pairs))))


def preamble(formula: Formula) -> Circuit:
    """The nodes that every circuit for this formula begins with."""
    n = formula.n
    leaves = 2 * (n + len(formula.penalties.pairs))
    edges = np.concatenate([np.zeros(leaves), 2 * np.arange(n + 1)]).astype(np.uint32)
    return Circuit(leaves, edges, np.arange(2 * n + 1, dtype=np.uint32), np.arange(2 * n, dtype=np.uint32))
