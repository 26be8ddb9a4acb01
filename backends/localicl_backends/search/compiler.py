"""One run of the search, whose arrays grow as it goes."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from localicl.arrays import Array, longer
from localicl.compile.formula import Formula
from localicl.compile.propagate import network_of, settle, unflagged
from localicl.errors import OutOfMemory
from localicl.runtime.blocks import BLOCK_ENTRIES, make_room
from localicl.runtime.limits import available, checkpoint, reserve
from localicl.runtime.threads import slices
from localicl_backends.search.kernels import state
from localicl_backends.search.kernels.branch import FINISHED, FULL, refute, search
from localicl_backends.search.kernels.cache import rehash
from localicl_backends.search.kernels.clauses import MAX_CELLS, room_for_one
from localicl_backends.search.kernels.split import MOST_URGENT
from localicl_backends.search.kernels.state import SearchState
from localicl_backends.shared.circuit.gates import MAX_ITEMS, Circuit, preamble

#: Far below any score, so that hidden bits are branched on last.
HIDDEN = -1e12
#: The cache begins with so many rows. It grows fourfold while that takes under this share of the free memory.
FIRST_CACHE = 1024
QUICK_GROWTH_SHARE = 0.02
#: The least room that is added to the circuit's arrays.
SPARE = 4000
#: The loop steps of the interpreter in one of the search's, and in moving one row of the cache.
LOOP_STEPS = 4
REHASH_STEPS = 20


@cache
def _urgency() -> Array:
    """By a threshold's need and slack: the share of its solutions in which one given literal is decisive."""
    table = np.zeros((MOST_URGENT + 1, MOST_URGENT + 1))
    for need in range(1, MOST_URGENT + 1):
        for slack in range(MOST_URGENT + 1):
            solutions = sum(math.comb(need + slack, false) for false in range(slack + 1))
            table[need, slack] = 2 * math.comb(need + slack - 1, slack) / solutions
    return table


def _codes(count: int) -> Array:
    """Pairs of random words, by SplitMix64. Importing NumPy's generators would take longer."""
    make_room(16 * count, "the search")
    words = np.empty(2 * count, np.uint64)
    for first in range(0, len(words), BLOCK_ENTRIES):
        checkpoint()
        block = words[first : first + BLOCK_ENTRIES]
        block[:] = np.arange(first + 1, first + len(block) + 1)
        block *= np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            block ^= block >> np.uint64(shift)
            block *= np.uint64(factor)
    return words.view(np.int64).reshape(-1, 2)


def _longer(array: Array, size: int) -> Array:
    """Only what is copied takes memory at once."""
    if len(array) <= size:
        reserve(array.nbytes, "the circuit")
    return longer(array, size)


class Compiler:
    """`bonus` is each bit's score for being branched on, before its functions add to that."""

    def __init__(self, formula: Formula, bonus: Array) -> None:
        n = formula.n
        self._net = net = network_of(formula)
        circuit = preamble(formula)
        end = settle(net)
        self.is_finished = end < 0
        registers = np.zeros(state.REGISTERS, np.int64)
        registers[state.IS_DUE] = True
        registers[state.FREE] = registers[state.KEPT] = 2 * n
        registers[state.TOP] = 1
        registers[state.END] = unflagged(end)
        registers[state.NODES] = circuit.size
        components = np.zeros((2 * n + 2, state.COLUMNS), np.int64)
        components[0, [state.LAST, state.CEILING]] = n
        components[0, state.SECOND_EDGE] = state.NO_EDGE
        is_shown = np.ones(n, bool) if formula.shown is None else np.ascontiguousarray(formula.shown)
        self._state = SearchState(
            registers,
            components,
            members=longer(np.arange(n), 2 * n + 1),
            pending=np.empty(2 * len(net.trail) + 8, np.int64),
            codes=_codes(n + len(net.values)),
            cache=np.zeros((FIRST_CACHE, 2), np.uint32),
            hashes=np.empty(0, np.int64),
            clauses=np.zeros(2 * n, np.int32),
            places=np.zeros(n, np.int64),
            phases=np.zeros(n, np.int8),
            activities=np.append(np.zeros(n), 1.0),
            is_marked=np.zeros(n, bool),
            marked=np.empty(n, np.int64),
            causes=np.empty(n + 1, np.int64),
            stamps=np.zeros(n, np.int64),
            scores=np.zeros(n),
            trials=np.zeros(n, np.int64),
            is_shown=is_shown,
            bonus=np.where(is_shown, bonus, bonus + HIDDEN),
            urgency=_urgency(),
            pairs=n + formula.penalties.index,
            circuit=circuit,
        )
        self._grow()
        if self.is_finished:
            refute(self._state)

    @property
    def steps(self) -> int:
        return int(self._state.registers[state.STEPS])

    @property
    def circuit(self) -> Circuit:
        """As far as it has got."""
        return self._state.circuit.trimmed(self._state.registers[state.NODES])

    @property
    def progress(self) -> float:
        """The share of the search that is done, if the branches that are left are like those before."""
        components = self._state.components
        done = 0.0
        row = self._state.registers[state.CURRENT]
        while row:
            done = (components[row, state.PHASE] + done) / 2
            row = components[row, state.PARENT]
        return done

    def run(self, quota: int) -> None:
        """For about so many more steps, or fewer if it needs more room."""
        if self.is_finished:
            return
        status = search(self._net, self._state, quota, work=LOOP_STEPS * quota)
        self.is_finished = status == FINISHED
        if status == FULL:
            self._grow()

    def _grow(self) -> None:
        s = self._state
        registers = s.registers.tolist()
        stored = len(self.circuit.items)
        if stored > MAX_ITEMS:
            raise OutOfMemory("the circuit has outgrown a billion items")
        if registers[state.FREE] > MAX_CELLS:
            raise OutOfMemory("the search's learned clauses have outgrown a gigabyte")
        if 2 * registers[state.CACHED] >= len(s.cache):
            s = self._state = _with_fresh_cache(s)
        edges = _longer(s.circuit.edges, registers[state.NODES] + SPARE)
        starts = _longer(s.circuit.starts, 2 * len(edges))
        items = _longer(s.circuit.items, stored + registers[state.PENDING] + SPARE)
        members = s.components[registers[state.TOP] - 1, state.CEILING] + 2 * len(s.stamps)
        self._state = s._replace(
            circuit=Circuit(s.circuit.leaves, edges, starts, items),
            hashes=_longer(s.hashes, 2 * len(edges) - 1),
            clauses=_longer(s.clauses, registers[state.FREE] + room_for_one(s)),
            members=_longer(s.members, members),
            pending=_longer(s.pending, registers[state.PENDING] + 2 * len(self._net.trail) + 4),
        )


def _with_fresh_cache(s: SearchState) -> SearchState:
    """It has only the nodes that are still in the circuit, and is larger if they need that."""
    first = s.circuit.leaves + len(s.stamps)
    count = s.registers[state.CACHED] = int(s.registers[state.NODES]) - first
    growth = 4 if 4 * s.cache.nbytes < QUICK_GROWTH_SHARE * available() else 2
    rows = len(s.cache) * (growth if 4 * count > len(s.cache) else 1)
    reserve(8 * rows, "the search's cache")
    cache = np.zeros((rows, 2), np.uint32)
    for start, end in slices(count, REHASH_STEPS * count):
        checkpoint("searching")
        rehash(s.hashes, first + start, first + end, cache, work=4 * count)
    return s._replace(cache=cache)
