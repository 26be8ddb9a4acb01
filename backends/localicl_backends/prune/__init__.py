"""Certain bounds under noise, by summing the heavy descriptions and bounding the rest."""

from __future__ import annotations

from localicl.compile.formula import Formula
from localicl.engine.protocol import Capabilities, Engine
from localicl.engine.session import Session


class Prune(Engine):
    """Sums the likely descriptions and bounds the rest; for noisy problems with plenty of examples."""

    name = "prune"
    capabilities = Capabilities("bounds", weights=True)

    def open(self, formula: Formula, seed: int) -> Session:
        from localicl_backends.prune.session import PruneSession

        return PruneSession(self, formula, seed)
