"""Our own compiler, which searches on local functions directly instead of on their clauses."""

from __future__ import annotations

import math

import numpy as np

from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.order import decomposition, quick_seconds
from localicl.engine.arithmetic import expected_bits
from localicl.engine.backend import Backend
from localicl.engine.policy import POLICY
from localicl.engine.workload import Cost, Effort, Workload
from localicl.runtime.limits import checkpoint
from localicl_backends.search import cost
from localicl_backends.search.cliques import with_cliques_merged
from localicl_backends.search.compiler import LOOP_STEPS, Compiler
from localicl_backends.search.kernels.branch import search
from localicl_backends.shared.circuit.gates import Circuit
from localicl_backends.shared.circuit.session import CircuitSession
from localicl_backends.shared.timings import SECONDS

#: The weight of a bit's centrality in a tree decomposition, beside the urgency of its functions.
CENTRALITY_WEIGHT = 3.5
#: A projection's hidden bits must wait, so the decomposition cannot be followed and counts for less.
PROJECTED_CENTRALITY_WEIGHT = 0.6
#: The steps between checkpoints, as machine code and interpreted.
NATIVE_QUOTA = 5e6
INTERPRETED_QUOTA = 2e4
#: So many come first, as a search that ends within them is over before machine code could be loaded.
FIRST_QUOTA = 4e3
#: Each turn makes the search longer by this share.
TURN_GROWTH = 0.3
#: No less than this share of a search is taken to be done.
LEAST_PROGRESS = 1e-9
_NOTE = "compiles a circuit"


class SearchSession(CircuitSession):
    """A search that ends before a decomposition would be found needs none. Others begin again with one."""

    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        self._compiler: Compiler | None = None
        self._is_guided = False
        self._is_finished = False
        self._steps = 0
        self._forecast = math.inf

    @cached_property
    def _step_seconds(self) -> float:
        return cost.step_seconds(self.formula)

    @cached_property
    def _unguided_steps(self) -> float:
        return quick_seconds(self.formula.functions, self.formula.n, SECONDS) / self._step_seconds

    @property
    def _spent(self) -> float:
        return self._steps * self._step_seconds if self._steps else 0.0

    @property
    def _turn(self) -> float:
        return cost.setup_seconds(self.formula) + min(TURN_GROWTH * self._spent, POLICY.turn)

    def opening_seconds(self) -> float:
        return cost.setup_seconds(self.formula) + self._spent if self._is_finished else 0.0

    def cost(self, workload: Workload) -> Cost:
        if workload.episodes:
            return Cost()
        if self._is_finished:
            return self.compiled_cost(workload, _NOTE)
        turn = self._turn
        delay = 0.0 if workload.draws else search.delay(LOOP_STEPS * turn / SECONDS["search.step"])
        return Cost(
            self._forecast - self._spent,
            note=_NOTE,
            is_firm=False,
            next_step=turn + delay,
            effort=Effort.SEARCHING,
            spent=self._spent,
            is_rough=True,
        )

    def advance(self, workload: Workload, seconds: float) -> None:
        before = self._spent
        compiler = self._search_until(before + min(seconds, self._turn))
        if self._is_finished:
            return
        done = compiler.progress + LEAST_PROGRESS
        items = len(compiler.circuit.items) / done
        asking = self.asking_seconds(workload, items, expected_bits(self.formula))
        delay = 0.0 if workload.draws else search.delay(LOOP_STEPS * self._steps / done)
        # A forecast leaps when a large branch follows a small one, so it may rise only in step with time.
        ceiling = self._forecast * self._spent / before if before else math.inf
        self._forecast = min(self._spent / done + delay + asking, ceiling)

    def _search_until(self, seconds: float) -> Compiler:
        """Until it is finished, or about so much time has been spent in all."""
        formula = self.formula
        goal = seconds / self._step_seconds
        if self._compiler is None:
            self._compiler = Compiler(formula, np.zeros(formula.n))
        while not self._is_finished and self._steps < goal:
            checkpoint("searching")
            if not self._is_guided and self._steps >= self._unguided_steps:
                weight = CENTRALITY_WEIGHT if formula.shown is None else PROJECTED_CENTRALITY_WEIGHT
                centrality = decomposition(formula.functions, formula.n).centrality
                self._compiler = Compiler(with_cliques_merged(formula), weight * centrality)
                self._is_guided = True
            end = goal if self._is_guided else min(goal, self._unguided_steps)
            quota = min(end - self._steps, self._quota())
            before = self._compiler.steps
            self._compiler.run(math.ceil(quota))
            self._steps += self._compiler.steps - before
            self._is_finished = self._compiler.is_finished
        return self._compiler

    def _quota(self) -> float:
        if self._steps < FIRST_QUOTA:
            return FIRST_QUOTA
        return NATIVE_QUOTA if search.is_native else INTERPRETED_QUOTA

    def compile(self) -> Circuit:
        circuit = self._search_until(math.inf).circuit
        self._compiler = None
        return circuit
