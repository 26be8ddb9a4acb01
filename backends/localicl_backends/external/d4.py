"""d4, through d4solver. Its weighted answers are wrong, so it only ever counts or compiles."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from localicl.compile.cnf import Cnf
from localicl.engine.protocol import Capabilities, Counter, Engine
from localicl.runtime.process import named_scratch

if TYPE_CHECKING:
    from localicl.compile.formula import Formula
    from localicl.engine.session import Session

#: By default it reserves gigabytes of address space for each run.
SMALL_PAGES = {"cache": {"bucket": {"sizeFirstPage": "16777216", "sizeAdditionalPage": "16777216"}}}


@dataclass(frozen=True)
class D4(Counter, Engine):
    """The d4 compiler: one circuit answers every query."""

    name = "d4"
    capabilities = Capabilities(weights=True, projection=True)
    requires = {"py_d4": "d4solver"}

    def open(self, formula: Formula, seed: int) -> Session:
        from localicl_backends.external.nnf import NnfSession

        return NnfSession(self, formula, seed)

    def count(self, cnf: Cnf, seed: int) -> int:
        with _solver(cnf.unweighted()) as solver:
            return int(solver.count().getResult())

    def compile(self, cnf: Cnf) -> str:
        """The circuit in d4's edge-list format."""
        with _solver(cnf) as solver:
            return str(solver.compile().getNNFString())


@contextmanager
def _solver(cnf: Cnf) -> Iterator[Any]:
    import py_d4

    options = py_d4.load_options_from_dict(SMALL_PAGES)
    if cnf.shown is None:
        yield py_d4.Solver(cnf.clauses, cnf.n, options)
        return
    # It reads a projection only from a file.
    with named_scratch(cnf.showing_something().dimacs()) as path:
        yield py_d4.Solver(path, options)
