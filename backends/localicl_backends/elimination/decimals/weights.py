"""What each bucket's own bit and functions weigh, in decimals."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from localicl.arrays import Array, owners
from localicl.runtime.limits import checkpoint
from localicl_backends.elimination.layout import Layout

#: The functions of a run are weighed at most so many at a time.
LONGEST_RUN = 32


class OwnTables:
    """They are made each time that they are needed, as keeping them all would take too much room."""

    def __init__(self, layout: Layout) -> None:
        tree = layout.tree
        terms = layout.terms
        self._layout = layout
        self._widths: list[int] = layout.widths.tolist()
        self._weights = _in_decimals(terms.weights.pairs)[terms.weights.index[layout.order]]
        self._penalties = _in_decimals(((0, 1), *terms.penalties.pairs))
        self._powers: dict[tuple[int, int], Array] = {}
        self._assignments: dict[int, Array] = {}
        self._runs: list[int] = layout.runs.tolist()
        self._first_run: list[int] = layout.runs.searchsorted(tree.first_function).tolist()
        # Each function's steps by place. The last column has where its tally begins among the values.
        functions = owners(tree.starts)
        places = layout.places_in(owners(tree.first_function)[functions], tree.bits[: len(functions)])
        self._steps = np.zeros((len(tree.pairs), layout.width + 2))
        self._steps[functions, places] = tree.steps[: len(functions)]
        self._steps[:, -1] = tree.offsets[:-1] + tree.bases

    def factors(self, v: int) -> Iterator[Array]:
        """Tables with every axis of bucket v, and at least one."""
        tree = self._layout.tree
        width = self._widths[v]
        shape = (2,) * (width + 1)
        runs = range(self._first_run[v], self._first_run[v + 1])
        zero, one = weights = self._weights[v]
        if zero != one or not runs:
            yield weights.repeat(1 << width).reshape(shape)
        for run in runs:
            end = self._runs[run + 1]
            for first in range(self._runs[run], end, LONGEST_RUN):
                checkpoint()
                steps = self._steps[first : min(first + LONGEST_RUN, end)]
                values = tree.values.take((steps @ self._assignments_of(width)).astype(np.intp))
                by_ones = self._powers_of(tree.pairs[first], len(steps))
                yield by_ones.take(values.sum(axis=0, dtype=np.uint8)).reshape(shape)

    def _assignments_of(self, width: int) -> Array:
        """The bit at each place in each entry of a table, above a last row of ones."""
        if width not in self._assignments:
            bits = np.arange(2 << width) >> np.arange(self._steps.shape[1])[:, None] & 1
            bits[-1] = 1
            self._assignments[width] = bits.astype(float)
        return self._assignments[width]

    def _powers_of(self, pair: int, count: int) -> Array:
        """The weight of so many functions with this penalty, by how many of them are 1."""
        if (pair, count) not in self._powers:
            factors = np.vstack([_in_decimals(((1, 1),)), self._penalties[[pair] * count]])
            wrong, right = factors.cumprod(axis=0).T
            self._powers[pair, count] = wrong[::-1] * right
        return self._powers[pair, count]


def _in_decimals(pairs: tuple[tuple[int, int], ...]) -> Array:
    return np.array([(+Decimal(zero), +Decimal(one)) for zero, one in pairs], object)
