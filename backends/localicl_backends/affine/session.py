"""Parities without noise, by Gaussian elimination."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Episodes, Formula
from localicl.compile.gf2 import SIGNATURE_BITS, System, counting_rows, parities_of, words_of
from localicl.compile.probes import Probes
from localicl.engine.session import Precision, Session, at_precision
from localicl.engine.workload import Cost, Workload
from localicl.model.functions import XOR
from localicl.runtime.limits import checkpoint
from localicl.runtime.threads import slices
from localicl.runtime.words import lowest
from localicl_backends.affine import kernels
from localicl_backends.affine.cost import (
    LITERAL_STEPS,
    POINT_STEPS,
    gauss_memory,
    gauss_seconds,
    query_seconds,
)
from localicl_backends.affine.curves import NoisyCurves, noiseless_curves
from localicl_backends.affine.decoding import MAX_DECODED_CHECKS
from localicl_backends.shared.carrying import is_noisy
from localicl_backends.shared.timings import SECONDS

#: A query that is not an XOR is answered by listing the values of its bits.
MAX_QUERY_WIDTH = 16
#: Each equation that is added to the forms uses up one of their random solutions. So many may go.
MOST_UPDATES = SIGNATURE_BITS // 2
#: Sparse equations can take far less than their estimate. So elimination is tried for this many seconds, and
#: then for so many times as long as all earlier trials.
FIRST_TRIAL = 0.01
TRIAL_GROWTH = 4


class Space(NamedTuple):
    """The solutions, as an affine form for each bit."""

    forms: Array
    #: Minus infinity if there are none.
    dimension: float
    #: The equations that were added since the forms were made.
    updates: int


class AffineSession(Session):
    _noisy: NoisyCurves | None = None
    _tried = 0.0

    @cached_property
    def _system(self) -> System:
        return System(self.formula.hard, self.formula.n)

    @cached_property
    def _space(self) -> Space:
        return Space(self._system.forms, self.log_total(), 0)

    @property
    def _is_solved(self) -> bool:
        return "_system" in vars(self) or "_space" in vars(self)

    def cost(self, workload: Workload) -> Cost:
        hard = self.formula.hard
        if workload.episodes:
            return self._curves_cost(workload.episodes)
        seconds = 0.0 if self._is_solved else gauss_seconds(hard, is_repeatable=workload.draws)
        if queries := workload.queries:
            if queries.widths[queries.kinds != XOR].max(initial=0) > MAX_QUERY_WIDTH:
                return Cost()
            seconds += query_seconds(queries)
        if "_space" in vars(self):
            return Cost(seconds, self._space.forms.nbytes, "Gaussian elimination")
        if self._is_solved:
            seconds += SECONDS["affine.step"] * self._system.solving_steps(SIGNATURE_BITS // 64)
        cost = Cost(seconds, gauss_memory(hard, self.formula.n), "Gaussian elimination")
        trial = max(TRIAL_GROWTH * self._tried, FIRST_TRIAL)
        if self._is_solved or TRIAL_GROWTH * trial > seconds:
            return cost
        return replace(cost, next_step=trial, spent=self._tried)

    def _curves_cost(self, episodes: Episodes) -> Cost:
        if (episodes.agreements.kinds != XOR).any():
            return Cost()
        solving = len(episodes) * gauss_seconds(episodes.cut(0, 1).agreements, is_repeatable=True)
        if not is_noisy(episodes):
            return Cost(solving, note="Gaussian elimination")
        if self._noisy and self._noisy.episodes is episodes:
            return self._noisy.cost()
        may_be_few = episodes.steps <= self.formula.n + MAX_DECODED_CHECKS
        return Cost(next_step=solving if may_be_few else math.inf)

    def advance(self, workload: Workload, seconds: float) -> None:
        if workload.episodes:
            self._noisy_curves(workload.episodes)
            return
        self._tried += seconds
        system = System(self.formula.hard, self.formula.n, allowance=seconds / SECONDS["gauss.step"])
        if system.is_complete:
            self._system = system

    def _noisy_curves(self, episodes: Episodes) -> NoisyCurves:
        if self._noisy is None or self._noisy.episodes is not episodes:
            self._noisy = NoisyCurves(episodes)
        return self._noisy

    def curves(self, episodes: Episodes) -> Array | None:
        if (episodes.agreements.kinds != XOR).any():
            return None
        return self._noisy_curves(episodes).odds() if is_noisy(episodes) else noiseless_curves(episodes)

    def certain_ties(self, odds: Array) -> Array:
        """An independent example gets the odds (1, 1). Those of any other sum to at most 1."""
        ties: Array = (odds == 1).all(axis=2)
        return ties

    def log_total(self) -> float:
        if "_space" in vars(self):
            return self._space.dimension
        return len(self._system.free) if self._system.is_consistent else -math.inf

    def total(self) -> int:
        return 0 if self.is_zero() else 1 << int(self.log_total())

    def updated(self, formula: Formula) -> Session | None:
        """Each new equation is solved for one coefficient, which is then taken out of every form."""
        new = formula.after(self.formula)
        if not self._is_solved or len(new.soft) or (new.hard.kinds != XOR).any():
            return None
        forms, dimension, updates = self._space
        if updates + len(new.hard) > MOST_UPDATES:
            return None
        forms = forms.copy()
        for row, parity in enumerate(parities_of(new.hard)):
            equation = np.bitwise_xor.reduce(forms[new.hard.bits[new.hard.owners == row]], axis=0)
            equation[0] ^= parity
            if equation[1:].any():
                word = 1 + equation[1:].nonzero()[0][0]
                has_coefficient = forms[:, word] >> lowest(int(equation[word])) & 1
                forms[has_coefficient == 1] ^= equation
                dimension -= 1
            elif equation[0]:
                dimension = -math.inf
        session = AffineSession(self.backend, formula, self.seed)
        session._space = Space(forms, dimension, updates + len(new.hard))
        return session

    def marginals(self, precision: Precision) -> Array:
        forms = self._space.forms
        zero_one_or_free = at_precision(np.array([(1, 0), (0, 1), (1, 1)], object), precision)
        return zero_one_or_free[np.where(forms[:, 1:].any(axis=1), 2, forms[:, 0])]

    def tally(self, probes: Probes, precision: Precision) -> Array:
        widths = np.diff(probes.starts)[probes.kinds != XOR]
        if widths.max(initial=0) > MAX_QUERY_WIDTH:
            raise self.unsuitable(f"answer a query of over {MAX_QUERY_WIDTH} literals that is not an XOR")
        forms = self._space.forms
        bins = np.zeros(probes.offsets[-1])
        basis = kernels.Basis.of(MAX_QUERY_WIDTH, forms.shape[1])
        work = float(LITERAL_STEPS * len(probes.bits) + POINT_STEPS * (widths << widths).sum())
        spans = slices(len(probes.kinds), work)
        for first, last in spans:
            checkpoint("queries", first, len(probes.kinds))
            kernels.share_bins(forms, probes, first, last, bins, basis, work=work / len(spans))
        if precision is Precision.FLOAT:
            return bins
        return np.array(bins * 2**MAX_QUERY_WIDTH, int).astype(object)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        size = (count + 63) // 64
        chosen = rng.integers(-(1 << 63), 1 << 63, (len(self._system.free), size))
        return self._system.solutions(chosen, count)

    def most_probable(self, count: int) -> Array:
        """All solutions weigh the same."""
        free = counting_rows(count, len(self._system.free))
        return self._system.solutions(words_of(free.T), len(free))
