"""Probes on a calibrated tree, in batches and on all cores."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from localicl.arrays import Array, sizes_of
from localicl.compile.probes import Probes
from localicl.engine.arithmetic import Demand
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import slices, spread
from localicl_backends.elimination.kernels.paths import BATCH, ROOM, STEPS, VISITS, Plan, plan_probes
from localicl_backends.elimination.kernels.probes import Carry, visit_buckets
from localicl_backends.elimination.layout import MAX_CELLS, Layout, pieces_of
from localicl_backends.elimination.messages import Calibration, row_bits_for
from localicl_backends.shared.semiring import is_logarithmic, one_of, zero_of

#: The cost of some probes is judged by this many of them.
SAMPLE = 8
#: The loop steps of planning one visit.
PLANNING_STEPS = 30


class Prober:
    """Some probes on a layout, and their `demand`."""

    def __init__(self, layout: Layout, probes: Probes) -> None:
        self.layout = layout
        self.probes = probes._replace(bits=layout.ranks[probes.bits])
        self.bins = int(sizes_of(probes.offsets).max(initial=1))
        count = len(probes.kinds)
        sample = [(q, q + 1) for q in range(0, count, count // SAMPLE + 1)]
        if count > SAMPLE:
            widest = int(sizes_of(probes.starts).argmax())
            sample[0] = widest, widest + 1
        totals = np.array([plan.totals.copy() for plan in self._plans(sample)]).reshape(-1, 3)
        # The first may be the widest, and is then no guide to the others.
        typical = totals[1:, STEPS].mean() if count > 1 else 0.0
        work = totals[:1, STEPS].sum() + typical * (count - 1)
        self.demand = Demand(float(work), 8.0 * float(totals[:, ROOM].max(initial=0)))

    def _plans(self, spans: list[tuple[int, int]]) -> Iterator[Plan]:
        """For one batch after another of these ranges of probes, in the same memory."""
        layout, probes = self.layout, self.probes
        n = len(layout.ranks)
        visits = np.empty((n + BATCH, 8), np.int64)
        plan = Plan(visits, np.empty(n + BATCH), np.empty(3), np.empty(n, np.int64), np.empty(n, np.int64))
        scratch = (np.empty(n, np.int64), np.zeros(n // 64 + 1, np.int64), np.empty(64, np.int64))
        for first, last in spans:
            while first < last:
                checkpoint()
                work = PLANNING_STEPS * min((last - first) * n, n + BATCH)
                first = plan_probes(
                    layout.tree, layout.roots, layout.costs, probes, first, last, plan, *scratch, work=work
                )
                yield plan

    def tallies(self, calibration: Calibration) -> Array:
        """The weight of each bin, as floats or residues."""
        arithmetic = calibration.messages.arithmetic
        results = np.full(self.probes.offsets[-1], zero_of(arithmetic))
        results[self.probes.offsets[:-1]] = one_of(arithmetic)
        work, memory = self.demand
        spans = slices(len(self.probes.kinds), work)
        spread("queries", lambda span: self._answer(span, calibration, results), spans, work, memory)
        return np.exp(results) if is_logarithmic(arithmetic) else results

    def _answer(self, span: tuple[int, int], calibration: Calibration, results: Array) -> None:
        layout = self.layout
        work = self.demand.work
        fitting_bits = max(MAX_CELLS // self.bins, 1).bit_length() - 1
        row_bits = min(row_bits_for(visit_buckets, work, layout.pace), fitting_bits, layout.width)
        scratch = layout.scratch(row_bits)
        rows = np.empty((3, self.bins << row_bits))
        carry = Carry(np.empty(0), rows, np.empty((2, self.bins)), np.zeros(1, np.int64))
        given = (layout.tree, calibration.messages, calibration.outsides, self.probes)
        for plan in self._plans([span]):
            if plan.totals[ROOM] > len(carry.tables):
                carry = carry._replace(tables=np.empty(0))
                reserve(8 * plan.totals[ROOM], f"a query on buckets of width {layout.width}")
                carry = carry._replace(tables=np.empty(int(plan.totals[ROOM])))
            for piece in pieces_of(plan.costs[: int(plan.totals[VISITS])], plan.totals[STEPS]):
                checkpoint()
                visit_buckets(*given, plan, piece, results, carry, scratch, work=work, pace=layout.pace)
