"""Answers for a whole formula, combined from those of its independent parts."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Episodes, Formula
from localicl.compile.probes import convolved, odds_of, probes_of
from localicl.compile.simplify import Simplified
from localicl.engine.backend import Guarantee
from localicl.engine.policy import POLICY
from localicl.engine.session import Precision, Session
from localicl.engine.workload import Step, Workload
from localicl.model.functions import UNSET, Functions
from localicl.numbers import Factored, Rounded, product
from localicl.runtime.limits import reserve
from localicl_backends.auto.parts import Part
from localicl_backends.auto.presolve import Presolved, Presolver
from localicl_backends.auto.race import Overtaken, is_worth_racing, racing
from localicl_backends.auto.routes import EngineRoute

if TYPE_CHECKING:
    from localicl_backends.auto import Auto

T = TypeVar("T")


class AutoSession(Session):
    def __init__(self, backend: Auto, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        self._auto = backend
        self._presolved: Presolved | None = None
        #: Whether a counter found the total before presolving was of any use.
        self._is_overtaken = False

    def _part(self, formula: Formula, bits: Array) -> Part:
        return Part(formula, bits, self.formula.n, self._auto.routes(formula, self.seed))

    def _presolve(self, workload: Workload) -> Presolved:
        if self._presolved is None or (self._presolved.keeps_only_the_total and not workload.is_total):
            self._presolved = Presolver(self.formula, workload, self._part).run()
        return self._presolved

    def plan(self, workload: Workload) -> list[Step]:
        from localicl_backends.auto.plans import steps_of

        earlier = self._presolved
        presolved = self._presolve(workload)
        steps = steps_of(self.formula, presolved, workload)
        presolving = presolved.seconds * (presolved is not earlier)
        return [replace(step, seconds=step.seconds + presolving) for step in steps[:1]] + steps[1:]

    def answer(self, workload: Workload, question: Callable[[Session], T]) -> T:
        """A counter does its own presolving, so it races all of ours for the total of a CNF."""
        if self._auto.is_raced:
            return super().answer(replace(workload, is_raced=True), question)
        if self._is_overtaken and not workload.is_total:
            self._presolved, self._is_overtaken = None, False
        is_raced = self._presolved is None and is_worth_racing(self.formula, workload)
        route = next(self._auto.outside_routes(self.formula, self.seed), None) if is_raced else None
        if route is None:
            return super().answer(workload, question)
        with suppress(Overtaken), racing(route, workload):
            return super().answer(replace(workload, is_raced=True), question)
        whole = Part(self.formula, np.arange(self.formula.n), self.formula.n, [route])
        self._presolved, self._is_overtaken = Presolved(Simplified.of(self.formula), [whole], []), True
        return super().answer(workload, question)

    def expect(self, workload: Workload) -> None:
        """Small parts go first. They share the tolerance, as what they leave out adds up."""
        if workload.episodes:
            return self._choose_carrier(workload)
        presolved = self._presolve(workload)
        asides = presolved.unread(workload)
        parts = []
        for part in presolved.parts:
            if part in asides:
                part.set_aside()
            else:
                parts.append(part)
        noisy = sum(part.portfolio.is_noisy for part in parts)
        if noisy > 1:
            workload = replace(workload, tolerance=workload.tolerance / noisy)
        for part in sorted(parts, key=lambda part: len(part.bits)):
            part.choose(workload)
        return None

    def _choose_carrier(self, workload: Workload) -> None:
        """Episodes may read any bit, so their prior is neither presolved nor split."""
        whole = self._part(self.formula, np.arange(self.formula.n))
        route = whole.portfolio.explore(workload).route
        whole.session = route.session(workload) if route else None
        self._presolved = Presolved(Simplified.of(self.formula), [whole], [])

    def salvage(self, workload: Workload) -> bool:
        if self._presolved is None:
            return False
        return all(part.salvage(workload) for part in self._presolved.parts) and self.missing > 0

    @property
    def _parts(self) -> list[Part]:
        if self._presolved is None:
            self.expect(Workload(exact=True))
        assert self._presolved
        return self._presolved.parts

    def _keep_every_bit(self) -> None:
        """For a question about the bits that follows a total, with no `expect` between them."""
        if self._presolved is None or self._presolved.keeps_only_the_total:
            self.expect(Workload(Functions.units(np.arange(self.formula.n) + 1), exact=True))

    @property
    def _sessions(self) -> list[Session]:
        """Of the parts that are being solved."""
        return [part.session for part in self._parts if part.session and not part.is_aside]

    @property
    def _checks(self) -> list[Session]:
        """Of the others, where they could be inconsistent."""
        return [part.check for part in self._parts if part.check and part.is_aside]

    @property
    def _whole(self) -> Part | None:
        """The part that has every bit, if one has."""
        parts = self._parts
        return parts[0] if len(parts) == 1 and len(parts[0].bits) == self.formula.n else None

    @property
    def _simplified(self) -> Simplified:
        assert self._presolved and self._presolved.simplified
        return self._presolved.simplified

    @property
    def _factor(self) -> Factored:
        """What presolving took out of the sum."""
        assert self._presolved
        simplified = self._presolved.simplified
        return simplified.factor if simplified else Factored(((0, 1),))

    @property
    def guarantee(self) -> Guarantee:
        return "exact" if all(session.guarantee == "exact" for session in self._sessions) else "bounds"

    @property
    def routes(self) -> list[str]:
        names = [name for session in self._checks + self._sessions for name in session.routes]
        assert self._presolved
        return list(dict.fromkeys([*self._presolved.stages, *names]))

    @property
    def missing(self) -> float:
        return min(sum(session.missing for session in self._sessions), 1.0)

    @property
    def rounding(self) -> float:
        return sum(session.rounding for session in self._sessions)

    @property
    def floats_decide(self) -> bool:
        whole = self._whole
        return bool(whole and whole.session and whole.session.floats_decide)

    def is_zero(self) -> bool:
        sessions = self._checks + self._sessions
        return any(session.is_zero() for session in sessions) or self._factor.log2() == -math.inf

    def total(self) -> int:
        return product(part.solved().total() for part in self._parts) * int(self._factor.exact())

    def log_total(self) -> float:
        return sum(part.solved().log_total() for part in self._parts) + self._factor.log2()

    def rounded_total(self) -> Rounded:
        totals = [part.solved().rounded_total() for part in self._parts]
        return math.prod(totals, start=Rounded(self._factor.rounded()))

    def odds(self, queries: Functions, precision: Precision) -> Array:
        self._keep_every_bit()
        if len(queries.literals) and (whole := self._whole):
            return whole.solved().odds(queries, precision)
        parts = self._parts
        assert self._presolved
        constants, queries = self._presolved.reduced(queries)
        odds = _certain(constants, precision)
        probes = probes_of(queries)
        tallies = np.zeros(probes.offsets[-1], precision.dtype)
        tallies[probes.offsets[:-1]] = 1
        for part in parts:
            rows = queries.reading(part.bits)
            if len(rows):
                own = probes.on(rows, part.places)
                session = part.solved()
                more = session.checked(session.tally(own, precision), own.offsets, precision)
                tallies = convolved(probes, tallies, rows, more)
        odds[constants == UNSET] = odds_of(queries, probes, tallies)
        return odds

    def marginals(self, precision: Precision) -> Array:
        self._keep_every_bit()
        if whole := self._whole:
            return whole.solved().marginals(precision)
        parts = self._parts
        odds = _certain(self._simplified.assignment, precision)
        for part in parts:
            odds[part.bits] = part.solved().marginals(precision)
        return odds

    def _completed(self, count: int) -> Array:
        """Room for so many descriptions, with the bits that presolving fixed."""
        reserve(2.0 * count * self.formula.n, "this many descriptions")
        return np.tile((self._simplified.assignment == 1).astype(np.uint8), (count, 1))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        self._keep_every_bit()
        if whole := self._whole:
            return whole.solved().sample(count, rng)
        parts = self._parts
        draws = self._completed(count)
        for part in parts:
            draws[:, part.bits] = part.solved().sample(count, rng)
        return draws

    def most_probable(self, count: int) -> Array:
        """The best of the whole pair the best of each part. The i-th goes only with the first count / i."""
        self._keep_every_bit()
        parts = self._parts
        best = self._completed(1)
        logs = np.zeros(1)
        for part in parts:
            own = part.solved().most_probable(count)
            partners = np.minimum(count // np.arange(1, len(best) + 1), len(own))
            left = np.arange(len(best)).repeat(partners)
            right = np.concatenate([np.arange(size) for size in partners])
            sums = logs[left] + part.formula.log_weights(own)[right]
            order = (-sums).argsort(kind="stable")[:count]
            best, logs = best[left[order]], sums[order]
            best[:, part.bits] = own[right[order]]
        return best

    def curves(self, episodes: Episodes) -> Array | None:
        sessions = self._sessions
        return sessions[0].curves(episodes) if sessions else None

    def certain_ties(self, odds: Array) -> Array:
        return self._sessions[0].certain_ties(odds)

    def updated(self, formula: Formula) -> Session | None:
        """Each new function joins the part whose bits it reads. None if one reads bits of two parts."""
        if self._presolved is None or self._presolved.simplified is None or self._is_overtaken:
            return None
        if self._presolved.keeps_only_the_total:
            return None
        more = formula.after(self.formula).given(self._simplified.assignment)
        if more is None:
            return None
        added, factor = more
        functions = added.functions
        homes = np.zeros(formula.n, int)
        for number, part in enumerate(self._presolved.parts):
            homes[part.bits] = number
        first_homes = homes[functions.first_bits]
        if (homes[functions.bits] != first_homes[functions.owners]).any():
            return None
        parts = [
            self._updated_part(part, added.on(part.bits)) if number in first_homes else part
            for number, part in enumerate(self._presolved.parts)
        ]
        if not all(parts):
            return None
        simplified = replace(self._simplified, factor=self._simplified.factor * factor)
        later = AutoSession(self._auto, formula, self.seed)
        later._presolved = replace(self._presolved, simplified=simplified, parts=list(filter(None, parts)))
        return later

    def _updated_part(self, part: Part, added: Formula) -> Part | None:
        """If its session has nothing to pass on, presolving anew may gain from the new functions."""
        formula = part.formula.joined(added)
        session = part.session and part.session.updated(formula)
        if session is None:
            return None
        is_bounded = session.guarantee == "bounds"
        # A bounding session goes on by itself, and a fresh one would only race it.
        twin = session.backend.name if is_bounded else None
        others = (route for route in self._auto.routes(formula, self.seed) if route.name != twin)
        later = Part(formula, part.bits, part.whole, chain([EngineRoute(session)], others))
        if is_bounded:  # The exact routes have lost to it already.
            later.portfolio.quick += POLICY.prefer_exact
        return later


def _certain(values: Array, precision: Precision) -> Array:
    """The odds of things whose value is known. Rows that are UNSET are left to be filled."""
    return np.stack([values == 0, values == 1], axis=1).astype(int).astype(precision.dtype)
