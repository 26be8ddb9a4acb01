"""The default backend: presolve, split into parts, and give each part to the best route of a portfolio."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from localicl.engine.protocol import Capabilities, Counter, Engine
from localicl.engine.registry import create
from localicl.errors import BackendError
from localicl_backends.affine import Affine
from localicl_backends.bdd import Bdd
from localicl_backends.contraction import Contraction
from localicl_backends.elimination import Elimination
from localicl_backends.prune import Prune
from localicl_backends.search import Search
from localicl_backends.sweep import Sweep

if TYPE_CHECKING:
    from localicl.compile.formula import Formula
    from localicl.engine.portfolio import Route
    from localicl.engine.session import Session

#: Those that are quickest to estimate come first.
ENGINES = (Affine(), Sweep(), Elimination(), Contraction(), Search(), Bdd(), Prune())
#: Unless counters are named, the first of these that is installed joins them.
COUNTERS = ("ganak", "d4")


@dataclass(frozen=True)
class Auto(Engine):
    """Picks the quickest method for each part of the problem: exact, or within certain bounds."""

    name = "auto"
    capabilities = Capabilities(weights=True, projection=True)
    #: Either list replaces the default one. In a configuration its entries are names of backends.
    engines: tuple[Engine, ...] | None = field(default=None, metadata={"names": "backends"})
    counters: tuple[Counter, ...] | None = field(default=None, metadata={"names": "backends"})

    def __post_init__(self) -> None:
        for option, kind in (("engines", Engine), ("counters", Counter)):
            for backend in getattr(self, option) or ():
                if not isinstance(backend, kind) or isinstance(backend, Auto):
                    raise ValueError(f"{getattr(backend, 'name', backend)} cannot be one of its {option}")
                if backend.capabilities.guarantee not in ("exact", "bounds"):
                    raise ValueError(f"its answers are certain, and those of {backend.name} are not")

    def open(self, formula: Formula, seed: int) -> Session:
        from localicl_backends.auto.session import AutoSession

        return AutoSession(self, formula, seed, lambda part: self.routes(part, seed))

    def routes(self, formula: Formula, seed: int) -> Iterator[Route]:
        """Counters take noise as weights on extra variables, and never beat our engines at that."""
        from localicl_backends.auto.routes import CounterRoute, engine_routes

        yield from engine_routes(ENGINES if self.engines is None else self.engines, formula, seed)
        if self.counters is not None:
            for counter in self.counters:
                yield CounterRoute(counter.name, lambda own=counter: own, formula, seed)  # type: ignore[misc]
        elif not len(formula.soft):
            yield CounterRoute("counter", _installed_counter, formula, seed)


def _installed_counter() -> Counter | None:
    for name in COUNTERS:
        with suppress(BackendError):
            counter = create(name)
            assert isinstance(counter, Counter)
            return counter
    return None
