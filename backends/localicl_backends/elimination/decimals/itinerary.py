"""Which messages some probes need in decimals, and what those take."""

from __future__ import annotations

from decimal import getcontext

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import Demand
from localicl_backends.elimination.kernels.tree import NONE, add_down
from localicl_backends.elimination.queries import Prober

#: The bytes of a short decimal in an array, and those that each digit of a long one adds.
DECIMAL_BYTES, DIGIT_BYTES = 112, 0.45
#: The tables that one bucket needs at once, besides two for each child and for each bin.
WORKING_TABLES = 8
#: The NumPy calls for one row take as long as so many products of short decimals.
CALL_PRODUCTS = 50
#: A product of decimals with so many digits takes about twice as long as one of short ones.
DOUBLING_DIGITS = 300


class Itinerary:
    """What some probes need of each bucket."""

    def __init__(self, prober: Prober) -> None:
        self.prober = prober
        parents = prober.layout.tree.parents
        visits, tops = prober.visits
        #: Whether a probe reads its outside, and whether that is needed at all.
        self.is_top = tops > 0
        self.is_descended = _with_ancestors(parents, self.is_top)
        descents = np.bincount(parents - NONE, self.is_descended, len(parents) + 1)[parents - NONE]
        #: Whether a probe or a sibling's outside reads its message, and whether that is needed at all.
        self.is_read = (parents != NONE) & (
            (visits[parents] > visits - tops) | (descents > self.is_descended)
        )
        readers = self.is_read.astype(float)
        add_down(parents, readers, work=2 * len(readers))
        self.is_sent = readers > 0

    @property
    def demand(self) -> Demand:
        """In products of short decimals, at the precision of the current context."""
        prober = self.prober
        layout = prober.layout
        digits = getcontext().prec
        sizes = np.exp2(layout.widths)
        rows = layout.factors * (prober.visits[0] + self.is_sent + self.is_descended) + prober.products
        work = rows @ (2 * sizes * (1 + digits / DOUBLING_DIGITS) + CALL_PRODUCTS)
        working = 2 * sizes * (WORKING_TABLES + 2 * layout.tree.child_counts + 2 * prober.bins)
        decimals = sizes @ self.is_read + sizes @ self.is_top + working.max()
        return Demand(float(work), float(decimals * (DECIMAL_BYTES + DIGIT_BYTES * digits)))


def _with_ancestors(parents: Array, is_member: Array) -> Array:
    members = is_member.tolist()
    for v, parent in enumerate(parents.tolist()):
        if members[v] and parent != NONE:
            members[parent] = True
    return np.array(members)
