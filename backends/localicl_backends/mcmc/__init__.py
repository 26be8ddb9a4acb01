"""The backend `mcmc`: estimates by parallel tempering, for problems past exact reach."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from localicl.engine.protocol import Capabilities, Engine

if TYPE_CHECKING:
    from localicl.compile.formula import Formula
    from localicl.engine.session import Session

#: The length of the first run that is measured. Shorter ones before it are only a warm-up.
FEWEST_SWEEPS = 512


@dataclass(frozen=True)
class Mcmc(Engine):
    """Tempered Markov chains: an estimate with a standard error, and no guarantee.

    Runs double in length until the chains agree and no standard error exceeds `tolerance`, or
    until `max_sweeps`. If the chains then disagree, it fails.
    """

    name = "mcmc"
    capabilities = Capabilities("estimate", weights=True, totals=False, samples=False)
    chains: int = 8
    tolerance: float = 0.01
    max_sweeps: int = 16384

    def __post_init__(self) -> None:
        if not (self.chains >= 4 and self.tolerance > 0 and self.max_sweeps >= FEWEST_SWEEPS):
            raise ValueError(f"need chains >= 4, tolerance > 0 and max_sweeps >= {FEWEST_SWEEPS}")

    def open(self, formula: Formula, seed: int) -> Session:
        from localicl_backends.mcmc.session import McmcSession

        return McmcSession(self, formula, seed)
