"""The messages and outsides of an itinerary, as NumPy arrays of decimals."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from decimal import Decimal
from functools import lru_cache, reduce
from itertools import accumulate, chain
from operator import mul

import numpy as np

from localicl.arrays import Array, owners
from localicl.caching import cached_property
from localicl.runtime.limits import checkpoint
from localicl_backends.elimination.decimals.itinerary import Itinerary
from localicl_backends.elimination.decimals.weights import OwnTables
from localicl_backends.elimination.walks import Walker


class Decimals(Walker):
    """At the precision of the current context. A table has an axis for each bit, from the highest place."""

    def __init__(self, itinerary: Itinerary) -> None:
        layout = itinerary.prober.layout
        super().__init__(layout, object)
        self._own = OwnTables(layout)
        self._children: list[list[int]] = [[] for _ in range(len(layout.ranks) + 1)]
        for v, parent in enumerate(self._parents):
            self._children[parent].append(v)
        self._messages: dict[int, Array] = {}
        self._outsides: dict[int, Array] = {}
        self._send_up(itinerary)
        self._send_down(itinerary)

    @cached_property
    def _shapes(self) -> list[tuple[int, ...]]:
        """The shape that each message has among the axes of its parent's table."""
        layout = self.layout
        tree = layout.tree
        buckets = owners(tree.scope_starts)
        places = layout.places_in(tree.parents[buckets], tree.scopes[: len(buckets)])
        masks = np.bincount(buckets, 1 << places, len(tree.parents)).astype(int)
        return list(map(_shape_of, masks.tolist(), layout.widths[tree.parents].tolist()))

    def _table(self, v: int, left_out: Collection[int], *more: Array) -> Array:
        """The product of all of bucket v's inputs but some of its children."""
        messages = (self._messages[child] for child in self._children[v] if child not in left_out)
        table: Array = reduce(mul, chain(self._own.factors(v), messages, more))
        return table

    def _send_up(self, itinerary: Itinerary) -> None:
        is_read = itinerary.is_read.tolist()
        for v in np.flatnonzero(itinerary.is_sent).tolist():
            checkpoint("refining", v, 2 * len(is_read))
            self._messages[v] = self._table(v, ()).sum(axis=0, keepdims=True).reshape(self._shapes[v])
            for child in self._children[v]:
                if not is_read[child]:
                    del self._messages[child]

    def _send_down(self, itinerary: Itinerary) -> None:
        """As `downward` does, by the products of the messages before and after each child."""
        n = len(self._parents)
        is_descended = itinerary.is_descended.tolist()
        for v in reversed(np.flatnonzero(is_descended).tolist()):
            checkpoint("refining", 2 * n - v, 2 * n)
            outside = self._outsides.setdefault(v, np.array([Decimal(1)]))
            if not itinerary.is_top[v]:
                del self._outsides[v]
            children = [child for child in self._children[v] if is_descended[child]]
            if not children:
                continue
            table = self._table(v, set(children), outside.reshape((2,) * self.layout.widths[v]))
            for child, others in zip(children, self._without_each(table, children)):
                checkpoint()
                absent = tuple(axis for axis, size in enumerate(self._shapes[child]) if size == 1)
                self._outsides[child] = others.sum(axis=absent).ravel()

    def _without_each(self, table: Array, children: list[int]) -> Iterator[Array]:
        """For each of the children, the table times the messages of the others."""
        afters = list(accumulate((self._messages[child] for child in children[:0:-1]), mul))
        for child in children[:-1]:
            yield table * afters.pop()
            table = table * self._messages[child]
        yield table

    def weights(self, v: int, carriers: Collection[int]) -> Array:
        return self._table(v, carriers).reshape(2, -1)

    def in_parent(self, v: int, message: Array) -> Array:
        shape = self._shapes[v]
        rows = np.empty((2,) * len(shape), object)
        rows[...] = message.reshape(shape)
        return rows.reshape(2, -1)

    def outside(self, v: int) -> tuple[Array, Array]:
        outside = self._outsides[v]
        return np.arange(len(outside)), outside


@lru_cache
def _shape_of(places: int, width: int) -> tuple[int, ...]:
    """Of a table that depends on a set of the places in a bucket of this width."""
    return tuple(1 + (places >> place & 1) for place in range(width, -1, -1))
