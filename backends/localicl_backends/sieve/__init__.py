"""The descriptions that fit, grown one bit at a time and sifted as they grow."""

from __future__ import annotations

from dataclasses import dataclass

from localicl.compile.formula import Formula
from localicl.engine.protocol import Capabilities, Engine
from localicl.engine.session import Session
from localicl.errors import BackendUnsuitable

#: Two words. On more bits, `search` does better, as it propagates and chooses each branch's own order.
MAX_BITS = 126


@dataclass(frozen=True)
class Sieve(Engine):
    """Lists up to `limit` descriptions of at most 126 bits, where many certain examples rule out the rest."""

    name = "sieve"
    capabilities = Capabilities(weights=True, general=False)
    limit: int = 4_000_000

    def open(self, formula: Formula, seed: int) -> Session:
        if formula.n > MAX_BITS:
            raise BackendUnsuitable(f"sieve cannot take {formula.n} bits; its limit is {MAX_BITS}")
        if not len(formula.hard):
            raise BackendUnsuitable(
                "sieve cannot rule anything out without a certain example or a constraint"
            )
        from localicl_backends.sieve.session import SieveSession

        return SieveSession(self, formula, seed)
