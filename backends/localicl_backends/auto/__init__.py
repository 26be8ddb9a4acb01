"""The default backend: presolve, split into parts, and give each part to the best route of a portfolio."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar, cast

from localicl.engine.backend import CERTAIN
from localicl.engine.protocol import Backend, Capabilities, Counter, Engine
from localicl.engine.registry import create
from localicl.errors import BackendNotInstalled

if TYPE_CHECKING:
    from localicl.compile.formula import Formula
    from localicl.engine.portfolio import Route
    from localicl.engine.session import Session
    from localicl_backends.auto.routes import Outside

#: Those that are quickest to estimate come first. Each is imported only if its turn comes.
_ENGINE_NAMES = (
    "affine",
    "sieve",
    "sweep",
    "listing",
    "elimination",
    "contraction",
    "search",
    "bdd",
    "prune",
)
#: Unless counters are named, the first of these that is installed joins them.
COUNTERS = ("ganak", "d4")


@dataclass(frozen=True)
class Auto(Engine):
    """Picks the quickest method for each part of the problem: exact, or within certain bounds."""

    name = "auto"
    capabilities = Capabilities(weights=True, projection=True)
    #: Whether the first counter already has the whole formula.
    is_raced: ClassVar[bool] = False
    #: Either list replaces the default one. In a configuration its entries are names of backends.
    engines: tuple[Engine, ...] | None = field(default=None, metadata={"names": "backends"})
    counters: tuple[Counter, ...] | None = field(default=None, metadata={"names": "backends"})

    def __post_init__(self) -> None:
        for option, kind in (("engines", Engine), ("counters", Counter)):
            for backend in getattr(self, option) or ():
                if not isinstance(backend, kind) or isinstance(backend, Auto):
                    raise ValueError(f"{getattr(backend, 'name', backend)} cannot be one of its {option}")
                if backend.capabilities.guarantee not in CERTAIN:
                    raise ValueError(f"its answers are certain, and those of {backend.name} are not")

    def open(self, formula: Formula, seed: int) -> Session:
        from localicl_backends.auto.session import AutoSession

        return AutoSession(self, formula, seed)

    def rivals(self) -> tuple[Counter, Engine] | None:
        """Only the first of the default counters is found without a slow look at all that is installed."""
        if self.counters is None:
            with suppress(BackendNotInstalled):
                return cast(Counter, create(COUNTERS[0])), _Raced(self.engines)
        return None

    def routes(self, formula: Formula, seed: int) -> Iterator[Route]:
        from localicl_backends.auto.routes import engine_routes

        engines = map(_engine, _ENGINE_NAMES) if self.engines is None else self.engines
        yield from engine_routes(engines, formula, seed)
        yield from self.outside_routes(formula, seed)

    def outside_routes(self, formula: Formula, seed: int) -> Iterator[Route]:
        from localicl_backends.auto.routes import OutsideRoute

        for rank, solver in enumerate(self._solvers(formula), 1):
            yield OutsideRoute(solver, formula, seed, rank)

    def _solvers(self, formula: Formula) -> Iterator[Outside]:
        from localicl.engine.workload import Effort
        from localicl_backends.auto.routes import Outside

        if self.counters is not None:
            yield from (Outside(counter.name, partial(copy, counter)) for counter in self.counters)
        elif not len(formula.soft):
            # Counters take noise as extra variables, and never beat our engines at it.
            yield Outside("counter", _installed_counter)
            if formula.shown is not None:
                yield Outside("pysat", _lister, Effort.LISTING)


class _Raced(Auto):
    is_raced = True


def __getattr__(name: str) -> tuple[Engine, ...]:
    """`ENGINES` holds the default engines, and so imports them all."""
    if name != "ENGINES":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return tuple(map(_engine, _ENGINE_NAMES))


@cache
def _engine(name: str) -> Engine:
    engine: Engine = getattr(import_module(f"localicl_backends.{name}"), name.title())()
    return engine


def _lister() -> Backend:
    from localicl.engine.policy import POLICY
    from localicl_backends.external.pysat import HastyPySat

    return HastyPySat("cadical195", POLICY.few_models)


def _installed_counter() -> Backend:
    for name in COUNTERS:
        with suppress(BackendNotInstalled):
            return create(name)
    raise BackendNotInstalled("no outside counter is installed")
