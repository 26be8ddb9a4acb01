"""What a sweep will take."""

from __future__ import annotations

import numpy as np

from localicl.compile.formula import Formula
from localicl.engine.arithmetic import expected_bits, information, passes
from localicl.engine.workload import Workload
from localicl.model.functions import TABLE
from localicl_backends.sweep.kernels import BLOCK_BITS, LOW_BITS


def sweep_seconds(formula: Formula, workload: Workload, room: float, is_tabulated: bool) -> float:
    """`room` is the most descriptions that would be listed."""
    functions, queries, n = formula.functions, workload.queries, formula.n
    size, high = 2.0**n, max(n - BLOCK_BITS, 0)
    blocks, cores = 1 << high, min(workload.cores, 1 << high)
    terms = np.exp2(functions.widths * (max(n - LOW_BITS - high, 0) / max(n, 1)))
    filling = blocks * (terms.sum() * 1e-8 + len(functions) * 1e-8 + 6e-6) / cores
    seconds = 3e-4
    if not is_tabulated:
        outside = functions.widths * (high / max(n, 1))
        seconds += filling + terms @ np.where(
            functions.kinds == TABLE, 4e-7 * np.exp2(outside), 2e-7 * (1 + outside)
        )
    if workload.exact and not queries:
        return float(seconds + size * (6e-10 if len(formula.soft) else 4e-11) / cores)
    survivors = 2.0 ** max(n - information(formula.hard), 0)
    if not len(formula.soft) and survivors <= room:
        return float(
            seconds + (survivors * 1e-9 * (30 + 2 * len(queries) + len(queries.bits) / 4) if queries else 0)
        )
    inside = queries.widths * (1 - high / max(n, 1)) if queries else np.zeros(0)
    sums = min(2 * len(inside) ** 0.7, 3 * 2.0 ** inside.max(initial=0))
    reading = (size * 2e-10 * (4 + sums) + blocks * (np.exp2(inside) + 24).sum() * 2e-9) / cores
    return float(
        seconds + (filling + reading) * (1 + passes(expected_bits(formula)) if workload.exact else 1)
    )
