"""The most probable descriptions under noisy parities, from the cheapest sets of errors, by A* search.

A *syndrome* is the set of checks that fail, as a word. Each error flips some checks and has a cost.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import count as counter
from itertools import islice
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.compile.gf2 import counting_rows, words_of
from localicl.engine.workload import Cost
from localicl.runtime.limits import checkpoint, reserve
from localicl_backends.affine.checks import Checks
from localicl_backends.shared.enumeration import heaviest
from localicl_backends.shared.timings import SECONDS

#: A table of syndromes is for at most so many checks.
MAX_DECODED_CHECKS = 24
#: With at most so many free errors, all their values are tried instead.
FEW_ERRORS = 14
#: The bytes that each syndrome takes.
SYNDROME_BYTES = 32
#: Costs that agree to so many decimal places tie, and the search then goes deeper rather than wider.
TIE_PLACES = 9


def is_feasible(checks: Checks) -> bool:
    return len(checks.free) <= FEW_ERRORS or len(checks) <= MAX_DECODED_CHECKS


def cost(checks: Checks, count: int) -> Cost:
    states = 1 << (len(checks.free) if len(checks.free) <= FEW_ERRORS else len(checks))
    seconds = checks.matrix.shape[1] * states * SECONDS["affine.state"] + count * SECONDS["affine.sum"]
    return Cost(seconds, SYNDROME_BYTES * states)


def most_probable(formula: Formula, checks: Checks, count: int) -> Array:
    """Descriptions that make the same errors weigh the same."""
    reserve(3.0 * count * checks.system.n, "this many descriptions")
    logs = formula.penalties.logs()
    unknowns = counting_rows(count, checks.unknowns)
    errors = _likeliest_errors(checks, logs[:, 1] - logs[:, 0], -(-count // len(unknowns)))
    free = np.column_stack([np.tile(unknowns, (len(errors), 1)), errors.repeat(len(unknowns), axis=0)])
    return checks.system.solutions(words_of(free[:count].T), min(count, len(free)))[:, : formula.n]


def _likeliest_errors(checks: Checks, costs: Array, count: int) -> Array:
    """The values of the free errors in the `count` cheapest sets of errors that meet the checks."""
    if len(checks.free) <= FEW_ERRORS:
        free = counting_rows(1 << FEW_ERRORS, len(checks.free))
        checked = (free @ checks.matrix[:, checks.free].T + checks.targets) & 1
        return free[heaviest(-(free @ costs[checks.free] + checked @ costs[checks.checked]), count)]
    # An error with a negative cost is taken as made, and then costs something to take back.
    is_made = costs < 0
    flips, syndrome = checks.syndromes()
    syndrome ^= int(np.bitwise_xor.reduce(flips[is_made]))
    rows = []
    for changes in islice(_cheapest(flips, abs(costs), len(checks), syndrome), count):
        rows.append(is_made.copy())
        rows[-1][list(changes)] ^= True
    return np.array(rows, np.uint8)[:, checks.free]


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


def _cheapest(flips: Array, costs: Array, checks: int, syndrome: int) -> Iterator[tuple[int, ...]]:
    """Every set of errors whose `flips` sum to the syndrome, in order of the sum of their `costs`."""
    distances = _distances(flips, costs, checks)
    queue: list[tuple[float, float, int, Node, Iterator[Node]]] = []
    ages = counter()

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
