"""The search for an elimination order that is cheap to pass over."""

from __future__ import annotations

import math

from localicl.compile.formula import Formula
from localicl.compile.order import Order, orders
from localicl.model.functions import UNSET
from localicl.runtime.limits import checkpoint
from localicl_backends.elimination.building import homes_of, lay_out
from localicl_backends.elimination.kernels.tree import MAX_WIDTH
from localicl_backends.elimination.layout import Layout, Terms
from localicl_backends.shared.timings import SECONDS

#: A formula of more bits than this is taken to be banded, so that more time will not help, if the quick
#: heuristics beat the bits' own order by less than the second number.
BANDED_BITS = 200
BANDED_GAIN = 1.5
#: Only this share counts as planning of what the engine needs anyway: the first layout, looking into it, and
#: a quick order where there is no good one yet.
PLANNING_SHARE = 0.25

_EXHAUSTED = Order(None, math.inf)


class OrderSearch:
    """The bits' own order is tried first, as soon as this is made.

    If it is too wide the next follows at once, as that takes no longer than a search takes to start.
    """

    def __init__(self, formula: Formula) -> None:
        self.terms = Terms.of(formula)
        self.best: Layout | None = None
        self._n = formula.n
        self._orders = orders(
            formula.functions.take(formula.functions.constants == UNSET), formula.n, MAX_WIDTH, SECONDS
        )
        self._last = _EXHAUSTED
        self._try_next()
        self._own_work = self.best.work if self.best else math.inf
        if not self.best:
            self._try_next()

    def next_seconds(self, is_repeatable: bool) -> float:
        """What it takes to try one more order, or the share of that which counts as planning."""
        seconds = self._last.next_seconds
        if not self._last.is_next_repeatable:
            return math.inf if is_repeatable else seconds
        passing = self.best.work * SECONDS["elimination.step"] if self.best else math.inf
        return PLANNING_SHARE * seconds if seconds < PLANNING_SHARE * passing else seconds

    def improve(self) -> None:
        self._try_next()
        is_own_good = self.best and self._own_work < BANDED_GAIN * self.best.work
        if is_own_good and self._n > BANDED_BITS and not self._last.is_next_repeatable:
            self._last = _EXHAUSTED

    def _try_next(self) -> None:
        checkpoint("ordering")
        self._last = next(self._orders, _EXHAUSTED)
        ranks = self._last.ranks
        if ranks is None:
            return
        layout = lay_out(self.terms, ranks, homes_of(self.terms, ranks))
        if layout and (not self.best or layout.work < self.best.work):
            self.best = layout
