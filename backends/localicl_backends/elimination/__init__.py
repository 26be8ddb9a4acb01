"""Variable elimination, with its messages reused across questions."""

from __future__ import annotations

from localicl.compile.formula import Formula
from localicl.engine.protocol import Capabilities, Engine
from localicl.engine.session import Session


class Elimination(Engine):
    """Sums out one bit at a time; linear in the problem's size while its width is small."""

    name = "elimination"
    capabilities = Capabilities(weights=True, general=False)

    def open(self, formula: Formula, seed: int) -> Session:
        from localicl_backends.elimination.session import EliminationSession

        return EliminationSession(self, formula, seed)
