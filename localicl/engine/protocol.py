"""What a backend is: a frozen dataclass whose fields are its options.

Subclass `Counter` to count the models of a CNF, `Engine` to take over the whole sum, or `LpSolver`.
This module imports no NumPy, because workers import it to run a counter.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from localicl.runtime.limits import budget
from localicl.runtime.worker import isolated

if TYPE_CHECKING:
    from localicl.arrays import Array
    from localicl.compile.cnf import Cnf
    from localicl.compile.formula import Episodes, Formula
    from localicl.engine.session import Session
    from localicl.linear.program import LinearProgram
    from localicl.model.functions import Functions

Guarantee = Literal["exact", "pac", "estimate"]


@dataclass(frozen=True)
class Capabilities:
    """What a backend can do. The planner, `localicl backends` and the contract suite all read this."""

    guarantee: Guarantee = "exact"
    #: It takes weights itself. A counter without them gets noise and priors as plain counts.
    weights: bool = False
    projection: bool = False
    #: It gives totals: counts, evidence and error profiles.
    totals: bool = True
    samples: bool = True
    #: It takes any problem, given the time. Otherwise it may refuse one as unsuitable.
    general: bool = True


@dataclass(frozen=True)
class Workload:
    """What will be asked: these queries, perhaps as exact numbers, which take several passes."""

    queries: Functions | None = None
    exact: bool = False
    #: The route must not depend on the clock or the cores, as seeded draws would then change with it.
    repeatable: bool = False

    @property
    def cores(self) -> int:
        """The number to plan for."""
        return 1 if self.repeatable else budget().jobs


@dataclass(frozen=True)
class Step:
    """One line of a plan. `seconds` is rough, and NaN where nothing can be said beforehand."""

    backend: str
    bits: int
    functions: int
    seconds: float = math.nan
    memory: float = math.nan
    note: str = ""


@dataclass(frozen=True)
class Backend:
    #: The name in answers and messages.
    name: ClassVar[str]
    capabilities: ClassVar[Capabilities] = Capabilities()
    #: The modules that must be installed, each with the distribution that provides it.
    requires: ClassVar[dict[str, str]] = {}


@dataclass(frozen=True)
class Engine(Backend):
    """Answers questions about a formula."""

    def open(self, formula: Formula, seed: int) -> Session:
        """Prepare to answer. Work should wait until a question needs it."""
        raise NotImplementedError

    def curves(self, episodes: Episodes) -> Array | None:
        """The (episodes, steps, 2) weights of each label being wrong and right, given the steps before it.

        None if the posterior cannot be carried from step to step; each prefix is then opened anew.
        """
        return None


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
