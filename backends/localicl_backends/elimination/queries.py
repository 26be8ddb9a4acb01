"""Probes on a calibrated tree, in batches and on all cores."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue

import numpy as np

from localicl.arrays import Array, sizes_of
from localicl.caching import cached_property
from localicl.compile.probes import Probes
from localicl.engine.arithmetic import Demand
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import slices, spread
from localicl_backends.elimination.kernels.paths import (
    BATCH,
    BUCKET,
    COLUMNS,
    IS_TOP,
    PRODUCTS,
    ROOM,
    STEPS,
    VISITS,
    Plan,
    plan_probes,
)
from localicl_backends.elimination.kernels.probes import Carry, visit_buckets
from localicl_backends.elimination.kernels.tree import mark_above
from localicl_backends.elimination.layout import (
    INPUT_STEPS,
    INTERPRETED_ROW_BITS,
    MAX_CELLS,
    Addresses,
    Layout,
    pace_of,
    pieces_of,
)
from localicl_backends.elimination.messages import Calibration, row_bits_for
from localicl_backends.shared.semiring import is_logarithmic, one_of, zero_of

#: The cost of some probes is judged by this many of them.
SAMPLE = 8
#: The loop steps of planning a probe, for each bucket of the tree. It visits about a third of them.
PLANNING_STEPS = 10
#: Readying a bucket for a probe takes this many times as long as for a pass.
READYING = 2
#: The NumPy calls for one product of bins take as long as so many steps of that.
CALL_STEPS = 15


class Prober:
    """Some probes on a layout, with their `demand` and the `pace` of its steps if they are interpreted."""

    def __init__(self, layout: Layout, probes: Probes) -> None:
        self.layout = layout
        self.probes = probes._replace(bits=layout.ranks[probes.bits])
        self.bins = int(sizes_of(probes.offsets).max(initial=1))
        #: The products of bins that all of them take for each entry of each bucket.
        self.products = np.zeros(len(layout.ranks))
        self.demand = Demand(0, 0)
        self.pace = layout.pace
        #: Buckets at or under every top. They are the tops themselves if all the probes were planned.
        self.tops = self.probes.bits
        if len(probes.bits):
            self._judge()

    def _judge(self) -> None:
        """By evenly spaced probes, with the widest among them."""
        widths = sizes_of(self.probes.starts)
        stride = len(widths) // SAMPLE + 1
        first = int(widths.argmax()) % stride
        scale = float(len(self.probes.bits) / widths[first::stride].sum())
        work = room = readying = 0.0
        tops = []
        for plan in self._plans(first, len(widths), stride):
            visits = plan.visits[: int(plan.totals[VISITS])]
            buckets, products = visits[:, BUCKET], visits[:, PRODUCTS]
            tops.append(buckets[visits[:, IS_TOP] != 0])
            np.add.at(self.products, buckets, scale * products)
            rows = 2 << (self.layout.widths[buckets] - self._row_bits(INTERPRETED_ROW_BITS)).clip(0)
            readying += READYING * INPUT_STEPS * (self.layout.inputs[buckets].sum() + len(visits))
            readying += CALL_STEPS * (products @ rows.astype(float))
            work += plan.totals[STEPS]
            room = max(room, plan.totals[ROOM])
        if stride == 1:
            self.tops = np.concatenate(tops)
        self.demand = Demand(scale * float(work), 8 * float(room))
        self.pace = pace_of(scale * float(readying), self.demand.work)

    def _row_bits(self, most: int) -> int:
        """Rows are shortened so that there is room for one in each bin."""
        return min(most, max(MAX_CELLS // self.bins, 1).bit_length() - 1, self.layout.width)

    def _plans(self, first: int, last: int, stride: int) -> Iterator[Plan]:
        """For one batch after another of a range of probes, in the same memory."""
        layout = self.layout
        n = len(layout.ranks)
        visits = np.empty((n + BATCH, COLUMNS), np.int64)
        plan = Plan(visits, np.empty(n + BATCH), np.empty(3), np.empty(n, np.int64), np.empty(n, np.int64))
        given = (layout.tree, layout.roots, layout.costs, self.probes)
        scratch = (np.empty(n, np.int64), np.zeros(n // 64 + 1, np.int64), np.empty(64, np.int64))
        work = PLANNING_STEPS * min(n * len(range(first, last, stride)), n + BATCH)
        while first < last:
            checkpoint()
            first = plan_probes(*given, first, last, stride, plan, *scratch, work=work)
            yield plan

    @cached_property
    def visits(self) -> tuple[Array, Array]:
        """How many of the probes visit each bucket, and how many have it as a top."""
        counts = np.zeros((2, len(self.layout.ranks)), np.int64)
        for plan in self._plans(0, len(self.probes.kinds), 1):
            visits = plan.visits[: int(plan.totals[VISITS])]
            np.add.at(counts[0], visits[:, BUCKET], 1)
            np.add.at(counts[1], visits[:, BUCKET], visits[:, IS_TOP])
        return counts[0], counts[1]

    @cached_property
    def above(self) -> Array:
        """The mask of the buckets that a pass down has to reach: the tops, and all above them."""
        is_marked = np.zeros(len(self.layout.ranks), bool)
        is_marked[self.tops] = True
        mark_above(self.layout.tree.parents, is_marked, work=len(is_marked))
        return is_marked

    @cached_property
    def down_share(self) -> float:
        """The share of a pass down that those take."""
        return float(self.layout.costs[self.above].sum()) / max(self.layout.work, 1)

    @cached_property
    def addresses(self) -> Addresses:
        """With lasting room for just the messages that are read: those visited, and their children's."""
        is_visited = np.append(self.visits[0] > 0, False)  # The last place stands for a root's parent.
        return self.layout.keeping(is_visited[:-1] | is_visited[self.layout.tree.parents])

    def tallies(self, calibration: Calibration) -> Array:
        """The weight of each bin, as floats or residues."""
        arithmetic = calibration.messages.arithmetic
        results = np.full(self.probes.offsets[-1], zero_of(arithmetic))
        results[self.probes.offsets[:-1]] = one_of(arithmetic)
        work, memory = self.demand
        spans = slices(len(self.probes.kinds), work)
        # Touching fresh memory is slow, so a thread leaves its room for messages to the next piece.
        rooms: SimpleQueue[Array] = SimpleQueue()
        spread("queries", lambda span: self._answer(span, calibration, results, rooms), spans, work, memory)
        return np.exp(results) if is_logarithmic(arithmetic) else results

    def _answer(
        self, span: tuple[int, int], calibration: Calibration, results: Array, rooms: SimpleQueue[Array]
    ) -> None:
        layout = self.layout
        row_bits = self._row_bits(row_bits_for(visit_buckets, self.demand.work, self.pace))
        scratch = layout.scratch(row_bits)
        rows = np.empty((4, self.bins << row_bits))
        carry = Carry(np.empty(0), rows, np.empty((2, self.bins)), np.zeros(1, np.int64))
        with suppress(Empty):
            carry = carry._replace(tables=rooms.get_nowait())
        given = (layout.tree, calibration.messages, calibration.outsides, self.probes)
        for plan in self._plans(*span, 1):
            if plan.totals[ROOM] > len(carry.tables):
                size = int(plan.totals[ROOM])
                reserve(8 * size - carry.tables.nbytes, f"a query on buckets of width {layout.width}")
                carry = carry._replace(tables=np.empty(size))
            for piece in pieces_of(plan.costs[: int(plan.totals[VISITS])], plan.totals[STEPS]):
                checkpoint()
                visit_buckets(*given, plan, piece, results, carry, scratch, work=piece.work, pace=self.pace)
        rooms.put(carry.tables)
