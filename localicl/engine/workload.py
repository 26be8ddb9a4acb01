"""What will be asked of a formula, and what answering it would cost."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum

from localicl.compile.formula import Episodes
from localicl.model.functions import NO_FUNCTIONS, Functions
from localicl.runtime.limits import budget


@dataclass(frozen=True, eq=False)
class Workload:
    """With no other field set, it asks for the total."""

    queries: Functions | None = None
    #: The answers are wanted as integers, which can take several passes.
    exact: bool = False
    #: Draws are wanted. Their route must not depend on the clock or the cores, as they would change with it.
    draws: bool = False
    #: So many of the most probable descriptions are wanted.
    best: int = 0
    #: Curves are wanted for these episodes, whose prior is the formula.
    episodes: Episodes | None = None
    #: The share of the total that an answer may leave out. Zero insists on an exact route.
    tolerance: float = 0.0
    #: The first outside counter already has the whole formula, and so need not take a part of it.
    is_raced: bool = False

    @property
    def is_total(self) -> bool:
        return self.queries is None and not (self.draws or self.best or self.episodes)

    @property
    def cores(self) -> int:
        """The number to plan for."""
        return 1 if self.draws else budget().jobs


#: With no query to answer, all that is asked is whether the formula has a solution.
CONSISTENCY = Workload(NO_FUNCTIONS)


class Effort(Enum):
    """The kinds of work that a route can do before it is chosen. The policy gives each its time share."""

    #: Preparing, as by finding a better elimination order, which lowers a firm estimate.
    PLANNING = "planning"
    #: The same by local search, whose gains come more slowly.
    ANNEALING = "annealing"
    #: Solving by a search whose length cannot be known until it ends.
    SEARCHING = "searching"
    #: The same, by a search that leaves out a bounded share of the total.
    BOUNDING = "bounding"
    #: Solving by an outside counter.
    COUNTING = "counting"
    #: Solving by an outside solver that lists the solutions, and soon gives up if they are many.
    LISTING = "listing"

    __hash__ = object.__hash__  # That of `Enum` runs in Python, and the planner looks these up at every turn.


@dataclass(frozen=True)
class Cost:
    """What a route would take from here on to answer a workload."""

    #: Infinite if the route cannot answer, or cannot tell yet.
    seconds: float = math.inf
    #: The peak, in bytes.
    memory: float = 0.0
    note: str = ""
    #: Whether `seconds` follows from the size of the work. If not, it is a forecast from progress so far.
    is_firm: bool = True
    #: The seconds of the next call of `advance`, which are infinite if that would not help.
    next_step: float = math.inf
    effort: Effort = Effort.PLANNING
    #: The seconds put into an unfinished search. Count them in steps, so that every run chooses alike.
    spent: float = 0.0
    #: Whether the route goes on by itself on another core, so that `advance` only waits for it.
    is_running: bool = False
    #: Whether a forecast may be off by orders of magnitude, so that no plan should quote it.
    is_rough: bool = False
    #: No step will bring `seconds` under this, so none is taken beside a route that is as quick.
    floor: float = 0.0


@dataclass(frozen=True)
class Step:
    """One line of a plan. `seconds` is rough, and NaN where nothing can be said beforehand."""

    backend: str
    bits: int
    functions: int
    seconds: float = math.nan
    memory: float = math.nan
    note: str = ""
