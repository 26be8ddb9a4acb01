"""The cheapest sets of errors that have a given syndrome, by A* search.

A *syndrome* is the set of checks that fail, as a word. Each error flips some checks and has a cost.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.runtime.limits import checkpoint, reserve

#: The bytes that each syndrome takes.
SYNDROME_BYTES = 32
#: Costs that agree to so many decimal places tie, and the search then goes deeper rather than wider.
TIE_PLACES = 9


class Node(NamedTuple):
    """All the sets that have the errors `taken`, and otherwise only those that are open."""

    taken: tuple[int, ...]
    is_open: Array
    cost: float
    #: What the other errors have to flip.
    syndrome: int


def _distances(flips: Array, costs: Array, checks: int) -> Array:
    """The least cost of each syndrome, by dynamic programming on the syndrome trellis (Wolf, 1978)."""
    reserve(SYNDROME_BYTES * 2.0**checks, "the table of syndromes")
    syndromes = np.arange(1 << checks)
    distances = np.where(syndromes, np.inf, 0.0)
    for error in np.flatnonzero(flips).tolist():
        checkpoint("decoding", error, len(flips))
        np.minimum(distances, distances.take(syndromes ^ flips[error]) + costs[error], out=distances)
    return distances


def cheapest(flips: Array, costs: Array, checks: int, syndrome: int) -> Iterator[tuple[int, ...]]:
    """Every set of errors whose `flips` sum to the syndrome, in order of the sum of their `costs`."""
    distances = _distances(flips, costs, checks)
    queue: list[tuple[float, float, int, Node, Iterator[Node]]] = []
    ages = count()

    def children(node: Node) -> Iterator[Node]:
        """Some error must flip the first check that fails. Each child rules out those of its elders."""
        first_check = node.syndrome & -node.syndrome
        errors = np.flatnonzero(node.is_open & (flips & first_check == first_check))
        bounds = costs[errors] + distances[flips[errors] ^ node.syndrome]
        is_open = node.is_open
        for error in errors[bounds.argsort(kind="stable")].tolist():
            is_open = is_open.copy()
            is_open[error] = False
            yield Node((*node.taken, error), is_open, node.cost + costs[error], node.syndrome ^ flips[error])

    def enqueue(siblings: Iterator[Node]) -> None:
        if node := next(siblings, None):
            left = distances[node.syndrome]
            heapq.heappush(queue, (round(node.cost + left, TIE_PLACES), left, -next(ages), node, siblings))

    enqueue(iter([Node((), np.ones(len(flips), bool), 0.0, syndrome)]))
    while queue:
        checkpoint("decoding")
        *_, node, siblings = heapq.heappop(queue)
        if not node.syndrome:
            yield node.taken
        enqueue(siblings)
        enqueue(children(node))
