"""The few descriptions that a prior allows, listed once."""

from __future__ import annotations

from dataclasses import dataclass

from localicl.compile.formula import Formula
from localicl.engine.protocol import Capabilities, Engine
from localicl.engine.session import Session


@dataclass(frozen=True)
class Listing(Engine):
    """Lists the descriptions that a size prior allows, or up to `limit` that a SAT solver finds."""

    name = "listing"
    capabilities = Capabilities(weights=True, general=False)
    limit: int = 100_000

    def open(self, formula: Formula, seed: int) -> Session:
        from localicl_backends.listing.session import ListingSession

        return ListingSession(self, formula, seed)
