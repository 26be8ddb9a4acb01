"""The numbers that have been worked out on one layout, which are kept from one question to the next."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array, distinct, owners, sizes_of
from localicl.caching import cached_property
from localicl.compile.probes import Probes, bins_of
from localicl.engine.arithmetic import IN_LOGARITHMS, RESIDUES, Arithmetic, passes
from localicl.runtime.limits import budget
from localicl_backends.elimination import cost, messages, rounding
from localicl_backends.elimination.kernels.tree import NONE, Messages
from localicl_backends.elimination.layout import Addresses, Layout
from localicl_backends.elimination.messages import Calibration
from localicl_backends.elimination.queries import Prober
from localicl_backends.elimination.support import Support, find_support
from localicl_backends.elimination.transfer import Blocks, best_blocks
from localicl_backends.shared.semiring import is_logarithmic, zero_of
from localicl_backends.shared.tallies import convolution_roundings

#: With fewer primes than this, cutting the tree into blocks is not considered.
MANY_PRIMES = 64


class Tables:
    """Floats are kept. Residues are not, as each prime has its own."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.roots = np.flatnonzero(layout.tree.parents == NONE)
        self.floats: Messages | None = None
        self.calibration: Calibration | None = None
        self.support: Support | None = None
        self.is_support_sought = False
        self._root_bits: Array | None = None
        self._prober: tuple[Probes, Prober] | None = None
        self._convolving = 0.0

    def sent_up(self, addresses: Addresses | None = None) -> Messages:
        """At these addresses, or else wherever they are."""
        if self.floats is None or (addresses and self.floats.addresses is not addresses.starts):
            self.floats = self.calibration = None
            self.floats = messages.sent_up_safely(self.layout, addresses or cost.addresses_for(self.layout))
        return self.floats

    @property
    def totals(self) -> Array:
        """Of the trees, in the arithmetic of `floats`."""
        floats = self.sent_up()
        totals: Array = floats.pool[floats.addresses[self.roots]]
        return totals

    @property
    def is_zero(self) -> bool:
        return bool((self.totals == zero_of(self.sent_up().arithmetic)).any())

    @property
    def root_bits(self) -> Array:
        """The base-2 logarithms of the trees' exact totals."""
        if self._root_bits is None:
            floats = self.sent_up()
            taken = messages.taken_bits(self.layout, floats)[self.roots]
            self._root_bits = taken + messages.entry_bits(floats, floats.addresses[self.roots])
        return self._root_bits

    @property
    def is_sized(self) -> bool:
        return self._root_bits is not None

    @cached_property
    def blocks(self) -> Blocks | None:
        """The best way to cut the trees for their exact total, if that is long enough to gain from it."""
        if passes(self.root_bits.max(initial=0)) < MANY_PRIMES:
            return None
        return best_blocks(self.layout, float(self.root_bits.clip(0).sum()))

    def tally_bits(self, probes: Probes) -> float:
        """A probe weighs the product of the trees that it touches."""
        layout = self.layout
        count = len(self.roots)
        trees = self.roots.searchsorted(layout.roots[layout.ranks[probes.bits]])
        rows, trees = np.divmod(distinct(owners(probes.starts) * count + trees), count)
        return float(np.bincount(rows, self.root_bits[trees]).max(initial=0))

    def seek_support(self) -> None:
        self.is_support_sought = True
        floats = self.sent_up(self.layout.apart)
        self.support = None if self.is_zero else find_support(self.layout, floats)

    def _calibrated(self, arithmetic: Arithmetic, prober: Prober | None = None) -> Calibration:
        """With all that these probes read, or else the marginals."""
        layout = self.layout
        is_first = arithmetic.kind == RESIDUES or not self.calibration
        # A question that follows another suggests that more will come, so it is given all that they may read.
        is_wanted = prober.above if prober and is_first else np.ones(len(layout.ranks), bool)
        if arithmetic.kind == RESIDUES:
            addresses = cost.addresses_for(layout, cost.MOST_KEPT_RESIDUES, prober)
            residues = messages.sent_up(layout, arithmetic, addresses)
            return messages.sent_down(layout, residues, addresses, is_wanted)
        if self.calibration and self.is_calibrated_for(prober):
            return self.calibration
        addresses = cost.addresses_for(layout, cost.MOST_KEPT_FLOATS if is_first else math.inf, prober)
        self.calibration = None
        calibration = messages.sent_down(layout, self.sent_up(addresses), addresses, is_wanted)
        if not messages.is_accurate(layout, calibration):
            del calibration
            self.floats = None
            self.floats = messages.sent_up(layout, IN_LOGARITHMS, addresses)
            calibration = messages.sent_down(layout, self.floats, addresses, is_wanted)
        self.calibration = calibration
        return calibration

    def is_calibrated_for(self, prober: Prober | None) -> bool:
        calibration = self.calibration
        if not calibration:
            return False
        if not prober:
            return bool(calibration.is_wanted.all())
        is_kept = calibration.messages.addresses is self.layout.apart.starts
        return is_kept and bool(calibration.is_wanted[prober.tops].all())

    def marginals(self, arithmetic: Arithmetic) -> Array:
        calibration = self._calibrated(arithmetic)
        weights: Array = calibration.marginals[self.layout.ranks]
        if is_logarithmic(calibration.messages.arithmetic):
            weights = np.exp(weights - weights.max(axis=1, keepdims=True))
        return weights

    def prober_of(self, probes: Probes) -> Prober:
        if self._prober is None or self._prober[0] is not probes:
            self._prober = probes, Prober(self.layout, probes)
        return self._prober[1]

    def tallies(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        self._convolving = max(self._convolving, convolution_roundings(probes))
        if (sizes_of(probes.starts) == 1).all():
            return _read_off(probes, self.marginals(arithmetic))
        prober = self.prober_of(probes)
        support = self._support_for(prober, arithmetic)
        if support:
            return support.tallies(prober.probes)
        return prober.tallies(self._calibrated(arithmetic, prober))

    def _support_for(self, prober: Prober, arithmetic: Arithmetic) -> Support | None:
        """In this arithmetic, if it is quicker than the whole tables."""
        is_exact = arithmetic.kind == RESIDUES
        if not self.support or (is_exact and not self.support.is_whole):
            return None
        whole_seconds = cost.probe_seconds(prober, budget().jobs)
        if cost.on_support(prober, self.support, is_exact).seconds > whole_seconds:
            return None
        if not is_exact:
            return self.support
        return self.support.in_residues(messages.sent_up(self.layout, arithmetic, self.layout.apart))

    @property
    def rounding(self) -> float:
        if self.floats is None:  # No float has been given.
            return 0.0
        errors = [0.0]
        if self.calibration or not self.support:
            spreads = self.calibration.spreads if self.calibration else 0
            errors.append(rounding.tally_error(self.layout, self.floats, spreads, self._convolving))
        if self.support:
            entries = int(self.support.sizes.sum())
            errors.append(rounding.support_error(self.layout, self.floats, entries, self._convolving))
        return max(errors)


def _read_off(probes: Probes, marginals: Array) -> Array:
    """The bins of probes that read one bit each."""
    tallies = probes.steps * (probes.signs == [[0], [1]])
    bins = probes.offsets[:-1] + bins_of(tallies, probes.kinds, sizes_of(probes.offsets) - 1)
    return np.bincount(bins.ravel(), marginals[probes.bits].T.ravel(), probes.offsets[-1])
