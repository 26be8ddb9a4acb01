"""Our own compiler, which searches on local functions directly instead of on their clauses."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from localicl.arrays import Array, longer
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.order import centrality, quick_seconds
from localicl.compile.propagate import Network, network_of, settle
from localicl.engine.arithmetic import expected_bits
from localicl.engine.protocol import Capabilities, Engine, Step, Workload
from localicl.engine.session import Session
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


@dataclass(frozen=True)
class Search(Engine):
    """Compiles to a circuit by search with component caching; for wide, loose or wide-input problems."""

    name = "search"
    capabilities = Capabilities(weights=True, projection=True)

    def open(self, formula: Formula, seed: int) -> Session:
        return SearchSession(self, formula, seed)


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

    def plan(self, workload: Workload) -> list[Step]:
        seconds = (
            len(self.circuit.items) * self.item_seconds(workload, self.log_total())
            if self.is_finished
            else math.nan
        )
        return [self.step(seconds, note="compiles a circuit")]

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

    def is_promising(self, workload: Workload, rival: float) -> bool:
        """Whether to go on, when another route is known that takes `rival` seconds.

        It gets a small stake, which is less with noise. Then it must be on course to beat that route,
        if the branches that are left are like those done.
        """
        if self.is_finished or rival < 10 * self.setup_seconds:
            return False
        if self.spent < rival * (0.03 if len(self.formula.soft) else 0.1):
            return True
        s, done = self._state, 0.0
        row = s.registers[decisions.CURRENT]
        while row:
            done, row = (s.components[row, decisions.PHASE] + done) / 2, s.components[row, decisions.PARENT]
        asking = s.registers[STORED] * self.item_seconds(workload, expected_bits(self.formula))
        # A forecast leaps when a large branch follows a small one, so it may rise only slowly.
        self._forecast = min((self.spent + asking) / (done + 1e-9), 1.3 * self._forecast)
        return bool(self.spent < rival and self._forecast - self.spent < 0.8 * rival)

    def pursue(self, workload: Workload, rival: float, most: float = math.inf) -> bool:
        """Searches while that is promising, until `most` seconds are spent in all. True if done."""
        while max(self.spent, self.setup_seconds) < most and self.is_promising(workload, rival):
            self.advance(min(1.3 * self.spent + self.setup_seconds, most + 1e-6))
        return self.is_finished

    def advance(self, seconds: float) -> bool:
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
        self.advance(math.inf)
        s, r = self._state, self._state.registers
        del self._state
        sizes = (r[NODES] + 1, r[decisions.EDGES] + 1, r[STORED])
        return Circuit(
            2 * self.formula.n + 2, *(a[:size] for a, size in zip((s.edges, s.starts, s.items), sizes))
        )
