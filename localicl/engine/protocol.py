"""The kinds of backend.

Subclass `Counter` to count the models of a CNF, `Engine` to take over the whole sum, or `LpSolver`.
This module imports no NumPy, because workers import it to run a counter.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from localicl.engine.backend import Backend, Capabilities
from localicl.errors import BackendUnsuitable

if TYPE_CHECKING:
    from localicl.arrays import Array
    from localicl.compile.cnf import Cnf
    from localicl.compile.formula import Formula
    from localicl.engine.session import Session
    from localicl.linear.program import LinearProgram
    from localicl.model.problem import Problem
    from localicl.numbers import Rounded

__all__ = ["ApproximateCounter", "Backend", "Capabilities", "Counter", "Engine", "LpSolver", "SatSolver"]


class Engine(Backend):
    """Answers questions about a formula."""

    def open(self, formula: Formula, seed: int) -> Session:
        """Prepare to answer. Work should wait until a question needs it."""
        raise NotImplementedError

    def rivals(self) -> tuple[Counter, Engine] | None:
        """A counter that may start on a whole CNF at once, and what is left of this engine to race it."""
        return None


class Counter(Backend):
    """Counts models. We reduce every question to `count`, and run it in a killable worker."""

    def count(self, cnf: Cnf, seed: int) -> int:
        """The weighted, projected count. There are weights or a projection only if declared.

        The CNF has at least one clause, and no empty one.
        """
        raise NotImplementedError

    def run(self, cnf: Cnf, seed: int) -> int:
        """Calls `count` under the current limits."""
        from localicl.runtime.stopwatch import solver_running
        from localicl.runtime.worker import isolated

        with solver_running():
            return isolated(self.name, self.count, cnf, seed)

    def run_rounded(self, cnf: Cnf, seed: int) -> int | Rounded:
        """Like `run`, where a rounded count will do. Override it if the solver has a faster way to one."""
        return self.run(cnf, seed)

    def run_signed(self, cnf: Cnf, negative: list[int], seed: int) -> Rounded | None:
        """The count with these literals' weights negated, or None if the solver takes no such weights."""
        return None

    def run_file(self, path: str, problem: Problem, seed: int) -> int | Rounded | None:
        """The count of the DIMACS file that `problem` was read from, or None if it cannot read that file."""
        return None


@dataclass(frozen=True)
class ApproximateCounter(Counter):
    """With probability 1 - `delta`, `count` is within a factor 1 + `epsilon` of the truth."""

    capabilities = Capabilities("pac", samples=False)
    epsilon: float = 0.8
    delta: float = 0.2

    def __post_init__(self) -> None:
        # Chained comparisons also reject NaN. From 5 on, ApproxMC no longer counts small sets exactly.
        if not (0 < self.epsilon < 5 and 0 < self.delta < 1):
            raise ValueError(f"need 0 < epsilon < 5 and 0 < delta < 1, not {self.epsilon} and {self.delta}")

    def tightened(self, epsilon: float, delta: float) -> Self:
        """The counter that keeps this promise, or itself if its promise is fixed."""
        return replace(self, epsilon=epsilon, delta=delta)


class SatSolver(Backend):
    """Does the SAT work that other stages need. We run each method in a killable worker."""

    def models(self, cnf: Cnf, bits: list[int], limit: int) -> list[list[int]]:
        """Up to `limit` models that differ on these variables, as their 0/1 values."""
        raise NotImplementedError

    def backbone(self, cnf: Cnf, bits: list[int], conflicts: int) -> list[int] | None:
        """Literals true in every model (all, unless the conflicts run out), or None if there is no model."""
        raise NotImplementedError

    def core(self, cnf: Cnf, switches: list[int]) -> list[int]:
        """A minimal set of the switches that cannot all be true."""
        raise NotImplementedError

    def closest(self, cnf: Cnf, switches: list[int], bits: list[int]) -> list[int] | None:
        """The bits of a model that turns on as many switches as can be."""
        raise NotImplementedError


class LpSolver(Backend):
    """Solves linear programs. We run each method in a killable worker."""

    capabilities = Capabilities(totals=False, samples=False)

    def solve(self, program: LinearProgram) -> tuple[Array, Array] | None:
        """An optimal point and the rows' dual values, or None if the program is infeasible."""
        raise NotImplementedError

    def mps(self, program: LinearProgram) -> str:
        """The program in MPS format, with the columns V1, V2... and the rows R1, R2..."""
        raise BackendUnsuitable(f"{self.name} does not write MPS; use highs")
