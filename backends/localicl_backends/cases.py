"""Conditioning on a few bits until elimination is cheap, and summing the cases on all cores.

A fixed bit satisfies some functions and forces other bits, so the width falls faster than the
number of cases grows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import TypeVar

import numpy as np

from localicl.arrays import Array, sizes_of
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.order import Decomposition, decompose, measured
from localicl.compile.probes import Probes, probes_of
from localicl.compile.propagate import network_of, settle
from localicl.engine.arithmetic import expected_bits, passes
from localicl.engine.protocol import Step, Workload
from localicl.engine.session import Precision, Session
from localicl.model.functions import UNSET, Functions
from localicl.runtime.kernels import SLICE_WORK, spread
from localicl_backends.elimination import EliminationSession

T = TypeVar("T")

#: A case is split until its tables hold at most 2 to this power entries in all.
CASE_BITS = 23.5
CANDIDATES = 16
#: Measured on sparse clauses: the work is about this power of what it would be without splitting.
SPLIT_EXPONENT = 0.75
CASE_SECONDS = 0.1
#: Splitting looks at the whole formula again and again, so it is for small ones.
MAX_PAIRS = 50_000

Case = tuple[Formula, Decomposition]


class CaseSession(Session):
    """Messages are dropped after each question, since those of all the cases would not fit in memory."""

    @cached_property
    def _whole(self) -> Decomposition:
        return decompose(self.formula.functions, self.formula.n, 30)

    def plan(self, workload: Workload) -> list[Step]:
        # goatd's best orders depend on the clock, so seeded draws cannot come this way.
        if (
            workload.repeatable
            or (self.formula.functions.widths**2).sum() > MAX_PAIRS
            or not find_spec("goatd")
        ):
            return [self.step(math.inf)]
        excess, queries = max(self._whole.log_size - CASE_BITS, 0), workload.queries
        cases = 2.0 ** min(excess * (1 if len(self.formula.soft) else SPLIT_EXPONENT), 100)
        bins = probes_of(queries.take(queries.widths > 1)).offsets[-1] if queries else 0
        each = (
            CASE_SECONDS
            * (1 + bool(queries) + bins / 5)
            * (1 + workload.exact * passes(expected_bits(self.formula)) / 3)
        )
        return [self.step(cases * each / workload.cores, 3e8 * workload.cores, f"about {cases:.0f} cases")]

    def _halves(self, case: Case) -> list[Case]:
        """Of the bits that weigh most, splits on the one that leaves least under the present order."""
        formula, tree = case
        joint = formula.functions.take(formula.functions.widths > 1)
        uses, options = np.bincount(joint.bits, minlength=formula.n), []
        for bit in (-tree.loads * uses).argsort()[: min(CANDIDATES, np.count_nonzero(uses))].tolist():
            units = (Functions.units(np.array([literal])) for literal in (-bit - 1, bit + 1))
            halves = filter(None, (_settled(formula.requiring(unit)) for unit in units))
            options.append([(half, measured(half.functions, tree.ranks)) for half in halves])
        best = min(options, key=lambda halves: sum(2**known.log_size for _, known in halves))
        return [
            (half, known if known.log_size <= CASE_BITS else decompose(half.functions, half.n, 5, known))
            for half, known in best
        ]

    @cached_property
    def _cases(self) -> list[Case]:
        done, todo = [], [(self.formula, self._whole)]
        while todo:
            large = [case for case in todo if _is_large(case)]
            done += [case for case in todo if not _is_large(case)]
            todo = [
                half for halves in spread("splitting", self._halves, large, SLICE_WORK) for half in halves
            ]
        return done

    def _each(self, ask: Callable[[Session], T]) -> list[tuple[float, T]]:
        """The logarithm of the total, and the answer, of each case that has a solution."""

        def one(case: Case) -> tuple[float, T] | None:
            session = EliminationSession(self.backend, case[0], self.seed, case[1].ranks)
            return None if session.is_zero() else (session.log_total(), ask(session))

        return [answer for answer in spread("cases", one, self._cases, SLICE_WORK) if answer]

    def is_zero(self) -> bool:
        sessions = (
            EliminationSession(self.backend, formula, self.seed, tree.ranks) for formula, tree in self._cases
        )
        return all(session.is_zero() for session in sessions)

    def total(self) -> int:
        return sum(total for _, total in self._each(lambda session: session.total()))

    def log_total(self) -> float:
        return float(np.logaddexp2.reduce([-math.inf, *(log for log, _ in self._each(lambda _: None))]))

    def _mixed(
        self, ask: Callable[[Session, Precision], Array], offsets: Array, precision: Precision
    ) -> Array:
        """Each case's bins, scaled to sum to its total."""
        if precision is Precision.FLOAT:
            logs, shares = map(np.array, zip(*self._each(lambda session: ask(session, precision))))
            mixed: Array = np.average(shares, axis=0, weights=np.exp2(logs - logs.max()))
            return mixed

        def scaled(session: Session) -> Array:
            bins = ask(session, Precision.EXACT)
            weights: Array = (
                bins * session.total() // np.add.reduceat(bins, offsets[:-1]).repeat(sizes_of(offsets))
            )
            return weights

        summed: Array = np.sum([bins for _, bins in self._each(scaled)], axis=0)
        return summed

    def tally(self, probes: Probes, precision: Precision) -> Array:
        return self._mixed(
            lambda session, precision: session.tally(probes, precision), probes.offsets, precision
        )

    def marginals(self, precision: Precision) -> Array:
        offsets = 2 * np.arange(self.formula.n + 1)
        return self._mixed(
            lambda session, precision: session.marginals(precision).ravel(), offsets, precision
        ).reshape(-1, 2)


def _is_large(case: Case) -> bool:
    return case[1].log_size > CASE_BITS and case[0].functions.widths.max(initial=0) > 1


def _settled(formula: Formula) -> Formula | None:
    """After propagation, with the fixed bits kept as units so that every case has the same bits."""
    net = network_of(Formula(formula.weights, formula.hard))
    if settle(net) < 0:
        return None
    fixed, hard = np.flatnonzero(net.assignment != UNSET), formula.hard.given(net.assignment)
    units = Functions.units((fixed + 1) * (2 * net.assignment[fixed] - 1))
    return replace(
        formula,
        hard=Functions.join([units, hard.take(hard.constants == UNSET)]),
        soft=formula.soft.given(net.assignment),
    )
