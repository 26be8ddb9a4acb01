"""The default backend: presolve, split into parts, and give each part to the best route of a portfolio."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from localicl.engine.policy import POLICY
from localicl.engine.protocol import Backend, Capabilities, Counter, Engine
from localicl.engine.registry import create
from localicl.errors import BackendNotInstalled
from localicl.runtime.limits import budget
from localicl_backends.affine import Affine
from localicl_backends.bdd import Bdd
from localicl_backends.contraction import Contraction
from localicl_backends.elimination import Elimination
from localicl_backends.listing import Listing
from localicl_backends.prune import Prune
from localicl_backends.search import Search
from localicl_backends.sweep import Sweep

if TYPE_CHECKING:
    from localicl.compile.formula import Formula
    from localicl.engine.portfolio import Route
    from localicl.engine.session import Session

#: Those that are quickest to estimate come first.
ENGINES = (Affine(), Sweep(), Listing(), Elimination(), Contraction(), Search(), Bdd(), Prune())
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
        """Outside solvers get a core each while there are any to spare, and otherwise take turns."""
        from localicl_backends.auto.routes import OutsideRoute, engine_routes

        yield from engine_routes(ENGINES if self.engines is None else self.engines, formula, seed)
        for number, (name, solver) in enumerate(self._solvers(formula), 1):
            yield OutsideRoute(name, solver, formula, seed, has_core=number < budget().jobs)

    def _solvers(self, formula: Formula) -> Iterator[tuple[str, Callable[[], Backend]]]:
        """Each is made only if its turn comes, as looking one up takes longer than a small job does."""
        if self.counters is not None:
            yield from ((counter.name, partial(copy, counter)) for counter in self.counters)
        elif not len(
            formula.soft
        ):  # Counters take noise as extra variables, and never beat our engines at it.
            yield "counter", _installed_counter
            if formula.shown is not None:
                yield "pysat", partial(create, "pysat", {"solver": "cadical195", "limit": POLICY.few_models})


def _installed_counter() -> Backend:
    for name in COUNTERS:
        with suppress(BackendNotInstalled):
            return create(name)
    raise BackendNotInstalled("no outside counter is installed")
