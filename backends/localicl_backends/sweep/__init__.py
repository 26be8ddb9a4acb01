"""All 2^N descriptions, in cache-sized blocks, on all cores."""

from __future__ import annotations

from localicl.compile.formula import Formula
from localicl.engine.protocol import Capabilities, Engine
from localicl.engine.session import Session


class Sweep(Engine):
    """Evaluates every description; for up to about 36 bits, whatever the noise, and dense parities too."""

    name = "sweep"
    capabilities = Capabilities(weights=True, general=False)

    def open(self, formula: Formula, seed: int) -> Session:
        from localicl_backends.sweep.session import SweepSession

        return SweepSession(self, formula, seed)
