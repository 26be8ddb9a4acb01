"""Simplifying a formula and splitting it into parts, as far as that is cheaper than solving it as it is."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.compile.order import components
from localicl.compile.simplify import Simplified
from localicl.engine.policy import POLICY
from localicl.engine.portfolio import OWN_EFFORTS, PREPARING
from localicl.engine.workload import Effort, Workload
from localicl.errors import BackendError, OutOfMemory
from localicl.model.functions import UNSET, Functions
from localicl.runtime.progress import explain
from localicl_backends.auto.parts import Part
from localicl_backends.auto.stages import gates, propagation, stages_for
from localicl_backends.shared.timings import SECONDS

#: Components of at most so many bits stay together, as opening routes for each would cost more than it saves.
TINY_BITS = 14
#: Unread bits get a part of their own, unless the read ones are the most and at least so many.
MANY_READ_BITS = 126
#: Splitting, and preparing the parts' routes afresh, go through the formula and queries about so many times.
SORTS = 8
#: A search is tried before a stage only if that stage takes this many times the least that any does.
SEARCH_FIRST = 2


@dataclass(frozen=True)
class Presolved:
    #: None if the formula is known to have no solution.
    simplified: Simplified | None
    parts: list[Part]
    #: The stages that changed the formula.
    stages: list[str]
    #: What it took, by the cost models.
    seconds: float = 0.0
    #: What `reduced` last gave, as choosing routes and answering both ask for it.
    _last: dict[Functions, tuple[Array, Functions]] = field(default_factory=dict, init=False)

    @property
    def keeps_only_the_total(self) -> bool:
        return gates.__name__ in self.stages

    def reduced(self, queries: Functions) -> tuple[Array, Functions]:
        """Each query's value if the fixed bits decide it, and what is left of the others."""
        assert self.simplified
        if queries not in self._last:
            left = queries.given(self.simplified.assignment)
            self._last.clear()
            self._last[queries] = left.constants, left.take(left.constants == UNSET)
        return self._last[queries]

    def unread(self, workload: Workload) -> set[Part]:
        """The parts on which the workload's queries do not depend."""
        queries = workload.queries
        if queries is None or workload.draws or not self.parts:
            return set()
        first = self.parts[0]
        if len(queries.literals) and len(first.bits) == first.whole:
            return set()
        is_read = self.reduced(queries)[1].reads(first.whole)
        return {part for part in self.parts if not is_read[part.bits].any()}


class Presolver:
    def __init__(self, formula: Formula, workload: Workload, part: Callable[[Formula, Array], Part]) -> None:
        self.workload = workload
        self.simplified: Simplified | None = Simplified.of(formula)
        self.parts = [part(formula, np.arange(formula.n))]
        self.stages: list[str] = []
        self._part = part
        self._spent = 0.0
        #: What the parts would take, when last asked. Estimates only fall.
        self._seconds = math.inf

    def run(self) -> Presolved:
        self._run_stages()
        return Presolved(self.simplified, self.parts, self.stages, self._spent)

    def _run_stages(self) -> None:
        whole = self.parts[0]
        unprepared = whole.portfolio.explore(self.workload, efforts=frozenset())
        if unprepared.route is not None:
            quick = whole.portfolio.quick
            is_tiny = whole.formula.n <= TINY_BITS
            is_quick = whole.portfolio.compared(unprepared.cost) < quick
            if is_tiny or is_quick or not self._is_worth(quick / POLICY.presolve_gain):
                return
        self._spent += SECONDS["stage.literal"] * len(whole.formula.functions.bits)
        for stage in stages_for(whole.formula, self.workload):
            before = self.simplified
            assert before
            try:
                self.simplified = stage(before, self._is_worth)
            except (BackendError, OutOfMemory) as error:  # The formula is as good without this stage.
                explain("%s gave up: %s", stage.__name__, error)
            if self.simplified is None:
                explain("%s finds a contradiction", stage.__name__)
                self.stages.append(stage.__name__)
                self.parts = []
                return
            if self.simplified is not before:
                self._note(stage.__name__, before.rest, self.simplified.rest)
            if self.simplified is not before or stage is propagation:
                self._set_unread_apart(self.simplified.rest)
        self._split()

    def _is_worth(
        self, seconds: float, horizon: float = math.inf, efforts: frozenset[Effort] = OWN_EFFORTS
    ) -> bool:
        """Whether a stage that takes so long may pay. Routes get as long to show that it would not."""
        if self._seconds > POLICY.presolve_gain * seconds:
            horizon = min(seconds, horizon)
            efforts = efforts if horizon > SEARCH_FIRST * SECONDS["stage"] else PREPARING
            choices = [
                part.portfolio.explore(part.share_of(self.workload), horizon, efforts) for part in self.parts
            ]
            self._seconds = sum(choice.cost.seconds for choice in choices)
        is_worth = self._seconds > POLICY.presolve_gain * seconds
        self._spent += seconds * is_worth
        return is_worth

    def _note(self, stage: str, before: Formula, after: Formula) -> None:
        if after.n < before.n or stage != "propagation":
            explain("%s leaves %d bits and %d functions", stage, after.n, len(after.functions))
            self.stages.append(stage)

    def _set_unread_apart(self, rest: Formula) -> None:
        """Each unread bit doubles the work of an enumeration, but is next to nothing in an elimination."""
        is_kept = rest.functions.reads(rest.n)
        if np.count_nonzero(is_kept) > max(MANY_READ_BITS, rest.n / 2):
            is_kept[:] = True
        if self.parts and self.parts[0].formula is rest and is_kept.all():
            return
        self._group((~is_kept).astype(np.int64))

    def _group(self, homes: Array) -> None:
        """Into one part for each number in `homes`."""
        assert self.simplified
        rest, originals = self.simplified.rest, self.simplified.bits
        self._spent += sum(part.portfolio.spent for part in self.parts)
        self.parts = [self._part(formula, originals[bits]) for bits, formula in rest.split(homes)]

    def _split(self) -> None:
        assert self.simplified
        rest = self.simplified.rest
        sorting = SECONDS["stage.literal"] * len(rest.functions.bits)
        sorting += SECONDS["stage.query"] * len(self.workload.queries or ())
        if not self._is_worth(SECONDS["stage"] + sorting):
            return
        leaders = components(rest.functions, rest.n)
        sizes = np.bincount(leaders)
        is_large = sizes > TINY_BITS
        large = np.count_nonzero(is_large)
        is_divisible = large and sizes.max() < len(self.parts[0].bits)
        splitting = SECONDS["stage"] * (large + 1) + SORTS * sorting
        # Bounds on the whole would take the product of what they take on the parts.
        if is_divisible and self._is_worth(splitting, efforts=OWN_EFFORTS - {Effort.BOUNDING}):
            self._group(np.where(is_large, is_large.cumsum() - 1, large)[leaders])
            explain("the formula falls into %d parts", len(self.parts))
