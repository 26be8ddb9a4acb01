"""Our own compiler, which searches on local functions directly instead of on their clauses."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from localicl.arrays import Array, longer
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.order import centrality, quick_seconds
from localicl.compile.propagate import Network, network_of, settle
from localicl.engine.arithmetic import expected_bits
from localicl.engine.policy import POLICY
from localicl.engine.workload import Cost, Effort, Workload
from localicl.errors import OutOfMemory
from localicl.model.functions import TABLE
from localicl.runtime.limits import checkpoint, reserve
from localicl_backends.search import kernels as decisions
from localicl_backends.search.kernels import CACHED, FINISHED, FULL, NODES, PENDING, STORED
from localicl_backends.shared.circuit import CircuitSession
from localicl_backends.shared.gates import Circuit, preamble

STEP_SECONDS = 4e-9
#: Far below any score, so that hidden bits are branched on last.
HIDDEN = -1e12


@cache
def _urgency() -> Array:
    """By a threshold's need and slack: the share of its solutions in which one given literal is decisive."""
    table = np.zeros((16, 16))
    for need, slack in np.ndindex(15, 16):
        solutions = sum(math.comb(need + 1 + slack, false) for false in range(slack + 1))
        table[need + 1, slack] = 2 * math.comb(need + slack, slack) / solutions
    return table


def _codes(count: int) -> Array:
    """Pairs of random words, by SplitMix64. Importing NumPy's generators would take longer."""
    x = np.arange(1, 2 * count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        x ^= x >> np.uint64(shift)
        x *= np.uint64(factor)
    return x.view(np.int64).reshape(-1, 2)


def _bonus(formula: Formula, is_guided: bool) -> Array:
    scores = 1.5 * centrality(formula.functions, formula.n) if is_guided else np.zeros(formula.n)
    return scores if formula.shown is None else scores + HIDDEN * ~formula.shown


class SearchSession(CircuitSession):
    steps = 0
    is_finished = False
    _forecast = math.inf

    def cost(self, workload: Workload) -> Cost:
        if workload.best or workload.episodes:
            return Cost()
        if self.is_finished:
            seconds = len(self.circuit.items) * self.item_seconds(workload, self.log_total())
            return Cost(seconds, note="compiles a circuit")
        return Cost(
            self._forecast - self.spent,
            note="compiles a circuit",
            is_firm=False,
            next_step=self.setup_seconds + min(0.3 * self.spent, POLICY.turn),
            effort=Effort.SEARCHING,
            spent=self.spent,
        )

    @cached_property
    def _step_seconds(self) -> float:
        """A table takes longer to examine."""
        f = self.formula.functions
        return STEP_SECONDS * (
            1 + float(np.minimum(f.widths[f.kinds == TABLE], 12).sum()) / (12 * len(f) + 1)
        )

    @property
    def spent(self) -> float:
        """The seconds so far. They are counted in steps, so as to be the same on every run."""
        return self.steps * self._step_seconds

    @cached_property
    def _net(self) -> Network:
        return network_of(self.formula)

    @cached_property
    def _state(self) -> decisions.Search:
        n, net, start = self.formula.n, self._net, preamble(self.formula.n)
        end, registers, components = settle(net), np.zeros(11, int), np.zeros((2 * n + 2, 10), int)
        registers[[decisions.TOP, decisions.END, decisions.IS_DEAD]] = 1, max(end, -1 - end), end < 0
        registers[[NODES, decisions.EDGES, STORED]] = len(start.edges) - 1, 2 * n, 2 * n
        components[0, [decisions.LAST, decisions.SPLIT]] = n, -1
        registers[decisions.STEPS] = self.steps
        stacks = (longer(np.arange(n), 2 * n + 1), np.empty(2 * len(net.trail) + 8, int))
        tables = (
            _codes(n + len(net.values)),
            np.zeros((1024, 3), int),
            np.zeros(n, int),
            _bonus(self.formula, self.steps > 0),
            _urgency(),
        )
        return decisions.Search(registers, components, *stacks, *tables, *start[1:])

    def _grow(self) -> None:
        s, r = self._state, self._state.registers.tolist()
        reserve(4 * sum(array.nbytes for array in s), "the circuit")
        if r[STORED] > 1 << 30:
            raise OutOfMemory("the circuit has outgrown a billion items")
        cache = s.cache
        if 2 * r[CACHED] >= len(cache):
            cache = np.zeros((len(cache) * (4 if len(cache) < 1 << 24 else 2), 3), int)
            decisions.rehash(s.cache, cache, work=4 * len(s.cache))
        edges = longer(s.edges, r[NODES] + 1000)
        self._state = s._replace(
            cache=cache,
            edges=edges,
            starts=longer(s.starts, 2 * len(edges)),
            items=longer(s.items, r[STORED] + r[PENDING] + 1000),
            members=longer(
                s.members, s.components[r[decisions.TOP] - 1, decisions.LAST] + 2 * self.formula.n
            ),
            pending=longer(s.pending, r[PENDING] + 2 * len(self._net.trail) + 4),
        )

    @property
    def setup_seconds(self) -> float:
        f = self.formula.functions
        return 4e-4 + 1e-6 * self.formula.n + 1e-7 * len(f.bits) + 2e-8 * len(f.values)

    @cached_property
    def _guide_seconds(self) -> float:
        return quick_seconds(self.formula.functions, self.formula.n)

    def advance(self, workload: Workload, seconds: float) -> None:
        """Searches on, and forecasts the end as if the branches that are left were like those done."""
        before = self.spent
        if self._search_until(before + seconds):
            return
        s, done = self._state, 0.0
        row = s.registers[decisions.CURRENT]
        while row:
            done, row = (s.components[row, decisions.PHASE] + done) / 2, s.components[row, decisions.PARENT]
        asking = s.registers[STORED] * self.item_seconds(workload, expected_bits(self.formula))
        # A forecast leaps when a large branch follows a small one, so it may rise only in step with time.
        ceiling = self._forecast * self.spent / before if before else math.inf
        self._forecast = min((self.spent + asking) / (done + 1e-9), ceiling)

    def _search_until(self, seconds: float) -> bool:
        """Searches until about this much time has been spent in all, by count of steps. True if done."""
        # A search that ends before a decomposition would be found needs none. Others then start anew.
        goal, unguided = seconds / self._step_seconds, int(self._guide_seconds / self._step_seconds)
        while not self.is_finished and self.steps < goal:
            checkpoint("searching")
            is_unguided, most = self.steps < unguided, 5e6 if decisions.search.is_native else 5e3
            quota = (
                math.ceil(min(self.steps + most, goal, unguided if is_unguided else math.inf)) - self.steps
            )
            status = decisions.search(self._net, self._state, quota, work=12 * quota)
            self.steps, self.is_finished = int(self._state.registers[decisions.STEPS]), status == FINISHED
            if status == FULL:
                self._grow()
            elif is_unguided and self.steps >= unguided and not self.is_finished:
                del self._net, self._state
        return self.is_finished

    def compile(self) -> Circuit:
        self._search_until(math.inf)
        s, r = self._state, self._state.registers
        del self._state
        sizes = (r[NODES] + 1, r[decisions.EDGES] + 1, r[STORED])
        return Circuit(
            2 * self.formula.n + 2, *(a[:size] for a, size in zip((s.edges, s.starts, s.items), sizes))
        )
