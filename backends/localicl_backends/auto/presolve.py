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
from localicl.engine.portfolio import OWN_EFFORTS, PREPARING, explain
from localicl.engine.workload import Workload
from localicl.errors import BackendError, OutOfMemory
from localicl.model.functions import UNSET, Functions
from localicl_backends.auto.parts import Part
from localicl_backends.auto.stages import STAGES
from localicl_backends.shared.timings import SECONDS

#: Components of at most so many bits stay together, as opening routes for each would cost more than it saves.
TINY_BITS = 14
#: Unread bits get a part of their own, unless the read ones are the most and at least so many.
MANY_READ_BITS = 126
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
            is_tiny = whole.formula.n <= TINY_BITS
            if is_tiny or not self._is_worth(whole.portfolio.quick / POLICY.presolve_gain):
                return
        self._spent += SECONDS["stage.literal"] * len(whole.formula.functions.bits)
        for stage in STAGES:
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
            if self.simplified is not before or stage is STAGES[0]:
                self._set_unread_apart(self.simplified.rest)
        self._split()

    def _is_worth(self, seconds: float, horizon: float = math.inf) -> bool:
        """Whether a stage that takes so long may pay. Routes get as long to show that it would not."""
        if self._seconds > POLICY.presolve_gain * seconds:
            horizon = min(seconds, horizon)
            efforts = OWN_EFFORTS if horizon > SEARCH_FIRST * SECONDS["stage"] else PREPARING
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
        self._group([np.flatnonzero(is_kept), np.flatnonzero(~is_kept)])

    def _group(self, groups: list[Array]) -> None:
        assert self.simplified
        rest, originals = self.simplified.rest, self.simplified.bits
        self._spent += sum(part.portfolio.spent for part in self.parts)
        self.parts = [self._part(rest.on(bits), originals[bits]) for bits in groups if len(bits)]

    def _split(self) -> None:
        assert self.simplified
        rest = self.simplified.rest
        each = SECONDS["stage"] + SECONDS["stage.literal"] * len(rest.functions.bits)
        each += SECONDS["stage.query"] * len(self.workload.queries or ())
        if not self._is_worth(each):
            return
        leaders = components(rest.functions, rest.n)
        sizes = np.bincount(leaders)
        large = np.flatnonzero(sizes > TINY_BITS)
        is_divisible = len(large) and sizes.max() < len(self.parts[0].bits)
        if is_divisible and self._is_worth(each * (len(large) + 1)):
            tiny = np.flatnonzero(sizes[leaders] <= TINY_BITS)
            self._group([*(np.flatnonzero(leaders == leader) for leader in large), tiny])
            explain("the formula falls into %d parts", len(self.parts))
