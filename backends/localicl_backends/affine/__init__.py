"""Parities, by linear algebra over GF(2)."""

from __future__ import annotations

from localicl.compile.formula import Formula
from localicl.engine.protocol import Capabilities, Engine
from localicl.engine.session import Session
from localicl.errors import BackendUnsuitable
from localicl.model.functions import XOR


class Affine(Engine):
    """Linear algebra over GF(2), for parities under a uniform prior; with noise, if m is not far past N."""

    name = "affine"
    capabilities = Capabilities(general=False)

    def open(self, formula: Formula, seed: int) -> Session:
        if not (formula.weights.is_uniform and (formula.functions.kinds == XOR).all()):
            raise BackendUnsuitable("affine cannot take anything but XORs under a uniform prior")
        from localicl_backends.affine.session import AffineSession
        from localicl_backends.affine.syndromes import SyndromeSession

        return (SyndromeSession if len(formula.soft) else AffineSession)(self, formula, seed)
