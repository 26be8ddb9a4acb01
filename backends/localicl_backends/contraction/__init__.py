"""The formula as a tensor network, contracted in pairs."""

from __future__ import annotations

from localicl.compile.formula import Formula
from localicl.engine.protocol import Capabilities, Engine
from localicl.engine.session import Session


class Contraction(Engine):
    """Contracts tensors by matrix products; for a few questions at widths just past elimination's."""

    name = "contraction"
    capabilities = Capabilities(weights=True, samples=False, general=False)

    def open(self, formula: Formula, seed: int) -> Session:
        from localicl_backends.contraction.session import ContractionSession

        return ContractionSession(self, formula, seed)
