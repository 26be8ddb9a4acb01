"""Taking out the bits that every solution agrees on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.model.functions import UNSET, XOR, Functions
from localicl.numbers import Factored

#: With at most this many free bits, XORs may be rewritten in terms of them.
FEW_FREE_BITS = 32


@dataclass(frozen=True, eq=False)
class Simplified:
    """The original sum is that of `rest` times `factor`.

    `assignment` has the original bits' values. Those that are UNSET are the bits of `rest`, in order.
    """

    rest: Formula
    assignment: Array
    factor: Factored

    @staticmethod
    def of(formula: Formula) -> Simplified:
        return Simplified(formula, np.full(formula.n, UNSET, np.int8), Factored())

    @property
    def bits(self) -> Array:
        return np.flatnonzero(self.assignment == UNSET)

    def propagated(self, more: Functions | None = None) -> Simplified | None:
        """After unit propagation, with `more` known to hold. None if there is no solution."""
        from localicl.compile.propagate import DECIDED, is_loose, network_of, settle

        rest = self.rest
        values = np.full(rest.n, UNSET, np.int8)
        if more is not None or not is_loose(rest.hard):
            hard = rest.hard if more is None else Functions.join([more, rest.hard])
            net = network_of(Formula(rest.weights, hard))
            if settle(net) < 0:
                return None
            values = net.assignment
            is_met = net.state[len(hard) - len(rest.hard) :, DECIDED] != 0
            rest = replace(rest, hard=rest.hard.take(~is_met))
        reduced = rest.given(values)
        if reduced is None:
            return None
        rest, decided = reduced
        is_any_decided = len(rest.hard) + len(rest.soft) < len(self.rest.hard) + len(self.rest.soft)
        if not is_any_decided and (values == UNSET).all():
            return self
        factor = self.factor * rest.weights.at(values) * decided
        assignment = self.assignment.copy()
        assignment[self.bits] = values
        return Simplified(rest.on(np.flatnonzero(values == UNSET)), assignment, factor)

    def solved(self, is_few: Callable[[int], bool]) -> Simplified | None:
        """After Gaussian elimination on the hard XORs.

        Rewriting them bounds the width by the number of free bits that they read, but makes sparse ones
        dense. So it is done only if that number `is_few`.
        """
        from localicl.compile.gf2 import System

        hard = self.rest.hard
        xors = hard.take(hard.kinds == XOR)
        system = System(xors, self.rest.n)
        if not system.is_consistent:
            return None
        is_read = xors.reads(self.rest.n)
        if len(system.free) <= FEW_FREE_BITS and is_few(int(is_read[system.free].sum())):
            hard = Functions.join([hard.take(hard.kinds != XOR), system.reduced()])
            return replace(self, rest=replace(self.rest, hard=hard)).propagated()
        fixed = np.flatnonzero(system.is_fixed)
        return self.propagated(Functions.units((fixed + 1) * (2 * system.forms[fixed, 0] - 1)))
