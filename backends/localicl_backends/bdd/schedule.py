"""The first order of the bits, and the order in which clauses are conjoined and hidden bits quantified."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from heapq import heapify, heappop, heappush

import numpy as np

from localicl.arrays import Array, flatten, owners, sizes_of
from localicl.runtime.limits import checkpoint
from localicl_backends.bdd.kernels import AND, OR

#: The rounds in which bits move towards their clauses.
ROUNDS = 40


def first_order(clauses: list[list[int]], n: int) -> Array:
    """The bits from the top, with those that share clauses drawn together (Aloul et al. 2003, FORCE)."""
    starts, literals = flatten(clauses)
    bits = abs(literals) - 1
    homes = owners(starts)
    uses = np.bincount(bits, minlength=n).clip(1)
    order = np.arange(n)
    for _ in range(ROUNDS):
        checkpoint()
        centres = np.bincount(homes, order.argsort()[bits], len(clauses)) / sizes_of(starts).clip(1)
        order = (np.bincount(bits, centres[homes], n) / uses).argsort(kind="stable")
    return order


def _by_least_degree(clauses: list[list[int]], hidden: set[int]) -> Iterator[int]:
    """The hidden variables, each when it has the fewest neighbours."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for clause in clauses:
        checkpoint()
        scope = set(map(abs, clause))
        for variable in scope & hidden:
            neighbours[variable] |= scope
    queue = [(len(own), variable) for variable, own in neighbours.items()]
    heapify(queue)
    while queue:
        checkpoint()
        degree, variable = heappop(queue)
        if variable in neighbours and degree == len(neighbours[variable]):
            yield variable
            scope = neighbours.pop(variable)
            for other in scope & neighbours.keys():
                neighbours[other] |= scope
                neighbours[other].discard(variable)
                heappush(queue, (len(neighbours[other]), other))


def program_of(clauses: list[list[int]], hidden: set[int], levels: list[int]) -> Array:
    """Bucket elimination of the hidden variables (Pan and Vardi 2004), then the conjunction of what is left.

    Slot i starts FALSE and gets clause i. One more slot starts TRUE, and ends with the result.
    """
    rows: list[tuple[int, int, int]] = []
    result = len(clauses)
    scopes = {slot: set(map(abs, clause)) for slot, clause in enumerate(clauses)}
    readers = defaultdict(set)
    for slot, scope in scopes.items():
        for variable in scope:
            readers[variable].add(slot)
    built: set[int] = set()

    def ready(slot: int) -> int:
        """A clause is built when it is first needed, from the bottom up."""
        if slot not in built:
            built.add(slot)
            literals = sorted(clauses[slot], key=lambda literal: -levels[abs(literal) - 1])
            rows.extend((OR, slot, literal) for literal in literals)
        return slot

    for variable in _by_least_degree(clauses, hidden):
        target, *others = sorted(readers[variable], key=lambda slot: (len(scopes[slot]), slot))
        ready(target)
        for slot in others[:-1]:
            rows.append((AND, target, ready(slot)))
        rows.append((variable - 1, target, ready(others[-1]) if others else result))
        for slot in others:
            for other in scopes[slot]:
                readers[other].discard(slot)
                readers[other].add(target)
            scopes[target] |= scopes.pop(slot)
        scopes[target].discard(variable)

    def top_level(slot: int) -> int:
        return min((levels[variable - 1] for variable in scopes[slot]), default=len(levels))

    for slot in sorted(scopes, key=top_level, reverse=True):
        rows.append((AND, result, ready(slot)))
    return np.array(rows, np.int64).reshape(-1, 3)
