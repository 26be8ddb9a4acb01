"""What a workload takes on one contraction tree."""

from __future__ import annotations

import numpy as np

from localicl.compile.formula import Formula
from localicl.engine.arithmetic import expected_bits, passes
from localicl.engine.workload import Workload
from localicl.runtime.limits import available, budget
from localicl_backends.contraction.contractor import PACE
from localicl_backends.contraction.kernels.steps import contract
from localicl_backends.contraction.slices import Slice
from localicl_backends.shared.timings import SECONDS

#: The entries of one slice, memory permitting. Past the first they fall out of the cache, which is still
#: better than slicing a long chain of tensors, where each bit shrinks only a few.
BEST_ENTRIES, MAX_ENTRIES = 2.0**20.5, 2.0**24
#: The bytes for each of those entries, with the packed copies; and with the pass back down for marginals.
ENTRY_BYTES = 14
MARGINAL_ENTRY_BYTES = 40
#: The marginals take as long as so many totals.
MARGINAL_RUNS = 3
#: A query is like one more function: the work doubles for every so many of its bits, up to the second number.
DOUBLING_WIDTH = 5
WIDEST = 300


def slice_sizes() -> tuple[float, float]:
    """The best and the most entries, for slices that fit in memory with every core at work."""
    most = min(MAX_ENTRIES, max(available() / (MARGINAL_ENTRY_BYTES * budget().jobs), 1))
    return min(BEST_ENTRIES, most), most


def estimate(formula: Formula, whole: Slice, workload: Workload) -> tuple[float, float]:
    """The seconds and the bytes."""
    queries = workload.queries
    runs = 1.0
    entry_bytes = ENTRY_BYTES
    if queries and len(queries) == formula.n and queries.widths.max() == 1:
        runs = MARGINAL_RUNS
        entry_bytes = MARGINAL_ENTRY_BYTES
    elif queries:
        runs = float(np.exp2(np.minimum(queries.widths, WIDEST) / DOUBLING_WIDTH).sum())
    if workload.exact:
        runs *= 1 + passes(expected_bits(formula))
    threads = min(workload.cores, whole.count)
    seconds = runs * (whole.seconds / threads + SECONDS["contraction"])
    seconds += contract.delay(runs * whole.work, PACE)
    return seconds, entry_bytes * min(whole.entries, whole.max_entries) * threads
