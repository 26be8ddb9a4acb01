"""Our own compiler, which searches on local functions instead of on their clauses."""

from __future__ import annotations

from localicl.compile.formula import Formula
from localicl.engine.protocol import Capabilities, Engine
from localicl.engine.session import Session


class Search(Engine):
    """Compiles to a circuit by search with component caching; for wide, loose or wide-input problems."""

    name = "search"
    capabilities = Capabilities(weights=True, projection=True)

    def open(self, formula: Formula, seed: int) -> Session:
        from localicl_backends.search.session import SearchSession

        return SearchSession(self, formula, seed)
