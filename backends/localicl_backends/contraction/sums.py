"""The answers of slices, in a form that can be added up whatever their sizes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic import RESIDUES, Arithmetic, reduce
from localicl_backends.shared.semiring import is_logarithmic
from localicl_backends.shared.underflow import LN2

#: The exponent of 0, which is below any other.
_LEAST = -(2.0**60)


class Sums(NamedTuple):
    """Residues, or the weights `mantissas * 2**exponents` to within so many unit roundoffs."""

    arithmetic: Arithmetic
    mantissas: Array
    exponents: Array
    roundings: float = 0.0

    @staticmethod
    def of(entries: Array, exponents: Array, roundings: float, arithmetic: Arithmetic) -> Sums:
        """From entries of tensors, and the exponents that were taken out of those."""
        if arithmetic.kind == RESIDUES:
            return Sums(arithmetic, reduce(entries, arithmetic), np.zeros(entries.shape))
        if is_logarithmic(arithmetic):
            own = np.floor(entries / LN2).clip(_LEAST)
            mantissas = np.exp(entries - own * LN2)
        else:
            mantissas, own = np.frexp(entries)
        return Sums(arithmetic, mantissas, np.where(mantissas, own + exponents, _LEAST), roundings)

    @staticmethod
    def zero(arithmetic: Arithmetic) -> Sums:
        return Sums(arithmetic, np.zeros(1), np.full(1, 0.0 if arithmetic.kind == RESIDUES else _LEAST))

    def plus(self, other: Sums) -> Sums:
        exponents = np.maximum(self.exponents, other.exponents)
        mantissas = reduce(self._over(exponents) + other._over(exponents), self.arithmetic)
        return Sums(self.arithmetic, mantissas, exponents, max(self.roundings, other.roundings) + 1)

    def relative(self) -> Array:
        """The weights of each row, up to a factor."""
        return self._over(self.exponents.max(axis=-1, keepdims=True, initial=_LEAST))

    def _over(self, exponents: Array) -> Array:
        weights: Array = self.mantissas * np.exp2(self.exponents - exponents)
        return weights
