"""Bucket trees for elimination, and the search for a cheap one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from localicl.arrays import Array, row_sums, sizes_of, stable_order, starts_of
from localicl.caching import cached_property
from localicl.compile.order import Order, orders
from localicl.compile.probes import Probes
from localicl.model.functions import TABLE, Functions
from localicl.runtime.limits import checkpoint
from localicl.runtime.threads import SLICE_WORK
from localicl_backends.elimination import buckets, paths
from localicl_backends.elimination.buckets import ROW_BITS, Tree

#: Wider buckets would overflow the sums of residues, and take gigabytes each.
MAX_WIDTH = 27


@dataclass(frozen=True)
class Layout:
    """A bucket tree, with each bit's bucket in `ranks` and each bucket's loop steps in `costs`."""

    ranks: Array
    tree: Tree
    costs: Array

    @cached_property
    def work(self) -> float:
        return float(self.costs.sum())

    @cached_property
    def width(self) -> int:
        return int(self.tree.widths.max(initial=0))

    @cached_property
    def soft_counts(self) -> Array:
        return row_sums(self.tree.first_function, self.tree.is_soft)

    def scratch(self, lanes: int = 0) -> buckets.Scratch:
        """For the rows of any bucket, or for rows of so many lanes."""
        inputs = self.tree.inputs.max(initial=0) + 1
        cells = (inputs + 4) * lanes or self._cells
        return buckets.Scratch(
            counts=np.empty(2, int),
            by_errors=np.empty((2, inputs + 1)),
            places=np.empty(len(self.ranks), int),
            steps=np.empty((inputs, MAX_WIDTH + 1), int),
            bases=np.empty(inputs, int),
            shapes=np.empty(inputs, int),
            spans=np.empty(inputs, int),
            lows=np.empty(cells, np.int32),
            errors=np.empty(lanes or 1 << ROW_BITS, np.int32),
            rows=np.empty(cells),
        )

    @cached_property
    def _cells(self) -> int:
        return int(((self.tree.inputs + 5) << np.minimum(self.tree.widths, ROW_BITS)).max(initial=0))

    def spans(self) -> list[tuple[int, int]]:
        """Runs of buckets, with a checkpoint's worth of work in each."""
        cuts = np.flatnonzero(np.diff(self.costs.cumsum() // SLICE_WORK)) + 1
        return list(pairwise([0, *cuts.tolist(), len(self.costs)]))

    def probe_work(self, probes: Probes) -> float:
        """The loop steps of some probes, judged by a sample of them."""
        count, slots = len(probes.kinds), int(sizes_of(probes.starts).max(initial=0))
        stride, ranked = count // 16 + 1, probes._replace(bits=self.ranks[probes.bits])
        carry = paths.Carry._make((*np.zeros((4, slots), int), *[np.empty(0)] * 3))
        steps = paths.work(
            self.tree, ranked, stride, self.costs, carry, work=min(count, 16) * slots * len(self.ranks)
        )
        return float(steps * count / max(len(range(0, count, stride)), 1))


class Layouts:
    """The best layout so far for some functions, none of them constant."""

    def __init__(self, functions: Functions, is_soft: Array, n: int) -> None:
        self.functions, self.is_soft, self.n = functions, is_soft, n
        self.best: Layout | None = None
        self._orders, self._last = orders(functions, n, MAX_WIDTH), Order(None, 0.0)
        #: The work under the bits' own order, which is tried first.
        self._natural = math.inf

    def _lay_out(self, ranks: Array) -> Layout | None:
        """The functions are put in the order of their buckets, as a pass would else wait on memory."""
        n, bits = self.n, ranks.astype(np.int32)[self.functions.bits]
        homes = np.minimum.reduceat(bits, self.functions.starts[:-1])
        order, counts = stable_order(homes), np.bincount(homes, minlength=n)
        f, messages = self.functions.take(order), np.empty(n + 1, int)
        tree = Tree(
            scopes=np.empty((n, MAX_WIDTH), np.int32),
            widths=np.zeros(n, int),
            roots=np.empty(n, int),
            first_child=np.full(n, -1),
            next_child=np.full(n, -1),
            first_function=starts_of(counts),
            inputs=counts,
            starts=f.starts,
            bits=ranks.astype(np.int32)[f.bits],
            steps=f.steps * np.sign(f.literals),
            bases=row_sums(f.starts, f.steps * (f.literals < 0)),
            kinds=f.kinds,
            zeros=f.zeros,
            offsets=f.offsets,
            values=f.values,
            is_soft=self.is_soft[order].view(np.uint8),
            messages=messages,
        )
        if buckets.connect(tree, np.full(n, -1), work=30 * n + 8 * len(f.literals)) >= 0:
            return None
        messages[:] = 2 * n + 2 + starts_of(1 << tree.widths)
        children = tree.inputs - sizes_of(tree.first_function)
        each = 1 + children + row_sums(tree.first_function, np.where(f.kinds == TABLE, 4, 1)) / 4
        return Layout(ranks, tree, each * (2 << tree.widths) + 200 * (tree.inputs + 1))

    def next_seconds(self, repeatable: bool) -> float:
        """What it takes to try one more order."""
        return self._last.next_seconds if self._last.is_next_repeatable or not repeatable else math.inf

    def improve(self) -> None:
        checkpoint("ordering")
        is_first, self._last = not self._last.next_seconds, next(self._orders, Order(None, math.inf))
        layout = None if self._last.ranks is None else self._lay_out(self._last.ranks)
        if layout and (not self.best or layout.work < self.best.work):
            self.best = layout
        if self.best and is_first:
            self._natural = self.best.work
        elif self.best and self.n > 200 and self._natural < 1.5 * self.best.work:
            # The problem is banded: a heuristic has gained little, and more time will not help.
            self._last = Order(None, math.inf)
