"""The kinds of backend.

Subclass `Counter` to count the models of a CNF, `Engine` to take over the whole sum, or `LpSolver`.
This module imports no NumPy, because workers import it to run a counter.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from localicl.engine.backend import Backend, Capabilities
from localicl.runtime.worker import isolated

if TYPE_CHECKING:
    from localicl.arrays import Array
    from localicl.compile.cnf import Cnf
    from localicl.compile.formula import Formula
    from localicl.engine.session import Session
    from localicl.linear.program import LinearProgram

__all__ = ["ApproximateCounter", "Backend", "Capabilities", "Counter", "Engine", "LpSolver"]


@dataclass(frozen=True)
class Engine(Backend):
    """Answers questions about a formula."""

    def open(self, formula: Formula, seed: int) -> Session:
        """Prepare to answer. Work should wait until a question needs it."""
        raise NotImplementedError


@dataclass(frozen=True)
class Counter(Backend):
    """Counts models. We reduce every question to `count`, and run it in a killable worker."""

    def count(self, cnf: Cnf, seed: int) -> int:
        """The weighted, projected count. There are weights or a projection only if declared.

        The CNF has at least one clause, and no empty one.
        """
        raise NotImplementedError

    def run(self, cnf: Cnf, seed: int) -> int:
        """Calls `count` under the current limits."""
        return isolated(self.name, self.count, cnf, seed)


@dataclass(frozen=True)
class ApproximateCounter(Counter):
    """With probability 1 - `delta`, `count` is within a factor 1 + `epsilon` of the truth."""

    capabilities = Capabilities("pac", samples=False)
    epsilon: float = 0.8
    delta: float = 0.2

    def __post_init__(self) -> None:
        # Chained comparisons also reject NaN. From 5 on, ApproxMC gives up its guarantee.
        if not (0 < self.epsilon < 5 and 0 < self.delta < 1):
            raise ValueError(f"need 0 < epsilon < 5 and 0 < delta < 1, not {self.epsilon} and {self.delta}")


@dataclass(frozen=True)
class LpSolver(Backend):
    """Solves linear programs. We run `solve` in a killable worker."""

    capabilities = Capabilities(totals=False, samples=False)

    def solve(self, program: LinearProgram) -> tuple[Array, Array] | None:
        """An optimal point and the rows' dual values, or None if the program is infeasible."""
        raise NotImplementedError
