"""Bucket trees for elimination, and the search for a cheap one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from localicl.arrays import Array, row_sums, sizes_of, starts_of
from localicl.caching import cached_property
from localicl.compile.order import Order, orders
from localicl.compile.probes import Probes
from localicl.model.functions import Functions
from localicl.runtime.kernels import SLICE_WORK
from localicl.runtime.limits import checkpoint
from localicl_backends.kernels import buckets
from localicl_backends.kernels.buckets import ROW_BITS, Tree

#: Wider buckets would overflow the sums of residues, and take gigabytes each.
MAX_WIDTH = 27
STEP_SECONDS = 8e-10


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
            functions=np.empty(inputs, int),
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
        """At most the buckets between a probe's first and last, once for each of its bins."""
        rows = sizes_of(probes.starts).nonzero()[0]
        ranks, running = self.ranks[probes.bits], np.concatenate([[0], self.costs.cumsum()])
        first, last = (ufunc.reduceat(ranks, probes.starts[rows]) for ufunc in (np.minimum, np.maximum))
        widths = sizes_of(probes.starts)[rows]
        local = last - first < 4 * widths
        by_tree = np.bincount(self.tree.roots, self.costs)[self.tree.roots[ranks]]
        trees = np.minimum(np.add.reduceat(by_tree, probes.starts[rows]), running[-1])
        bins = np.minimum(sizes_of(probes.offsets)[rows], 2.0 ** np.minimum(widths, 40))
        return float(np.where(local, (running[last + 1] - running[first]), trees * bins / 2).sum())


class Layouts:
    """The best layout so far for some functions, none of them constant, the first `hard` of them hard."""

    def __init__(self, functions: Functions, hard: int, n: int, ranks: Array | None = None) -> None:
        self.functions, self.hard, self.n = functions, hard, n
        self.best = None if ranks is None else self._lay_out(ranks)
        self._orders = orders(self.functions, n, MAX_WIDTH)
        self._last, self._is_banded = Order(None, 0.0), False

    def _lay_out(self, ranks: Array) -> Layout | None:
        f, n = self.functions, self.n
        messages = np.empty(n + 1, int)
        tree = Tree(
            scopes=np.empty((n, MAX_WIDTH), np.int32),
            widths=np.zeros(n, int),
            roots=np.empty(n, int),
            first_child=np.full(n, -1),
            next_child=np.full(n, -1),
            first_function=np.full(n, -1),
            next_function=np.full(len(f), -1),
            inputs=np.zeros(n, int),
            starts=f.starts,
            bits=ranks[f.bits].astype(np.int32),
            steps=f.steps * np.sign(f.literals),
            bases=row_sums(f.starts, f.steps * (f.literals < 0)),
            kinds=f.kinds,
            zeros=f.zeros,
            offsets=f.offsets,
            values=f.values,
            hard=self.hard,
            messages=messages,
        )
        if buckets.connect(tree, np.full(n, -1), work=30 * n + 8 * len(f.literals)) >= 0:
            return None
        messages[:] = 2 * n + 2 + starts_of(1 << tree.widths)
        return Layout(ranks, tree, (tree.inputs + 3.0) * ((2 << tree.widths) + 100))

    def improve(self, passes: float, rival: float = math.inf, repeatable: bool = False) -> Layout | None:
        """Looks for better orders while that is cheap beside both the passes and `rival` seconds."""
        while self._last.is_next_repeatable or not repeatable:
            seconds = min(rival, self.best.work * STEP_SECONDS * passes if self.best else math.inf)
            # Once the bits' own order has beaten a heuristic one, more time will not help.
            if self._last.next_seconds >= seconds / 8 or (self._is_banded and self.n > 200):
                break
            checkpoint("ordering")
            self._last = next(self._orders, Order(None, math.inf))
            layout = None if self._last.ranks is None else self._lay_out(self._last.ranks)
            if layout and (not self.best or layout.work < self.best.work):
                self.best = layout
            elif self.best:
                self._is_banded = bool((np.diff(self.best.ranks) > 0).all())
        return self.best
