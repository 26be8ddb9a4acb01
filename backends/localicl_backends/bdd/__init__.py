"""Binary decision diagrams, from which a projection's hidden bits are quantified away."""

from __future__ import annotations

from localicl.compile.formula import Formula
from localicl.engine.protocol import Capabilities, Engine
from localicl.engine.session import Session
from localicl.errors import BackendUnsuitable


class Bdd(Engine):
    """Builds a binary decision diagram of the shown bits; for projected CNFs that come from circuits."""

    name = "bdd"
    capabilities = Capabilities(weights=True, projection=True, general=False)

    def open(self, formula: Formula, seed: int) -> Session:
        if len(formula.soft):
            raise BackendUnsuitable("bdd cannot take noise, or inputs that are soft evidence; try auto")
        from localicl_backends.bdd.session import BddSession

        return BddSession(self, formula, seed)
