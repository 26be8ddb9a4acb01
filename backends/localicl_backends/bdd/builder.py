"""Building one diagram: when to collect garbage, grow the tables and sift."""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.compile.cnf import Cnf
from localicl.errors import OutOfMemory
from localicl.runtime.limits import reserve
from localicl_backends.bdd import kernels, sifting
from localicl_backends.bdd.kernels import DEPTH, FINISHED, FIRST, FULL, LEFT, PLACE, RESULT, Machine
from localicl_backends.bdd.nodes import BIT, FALSE, LIVE, REFERENCES, STEPS, TRUE, Diagrams, collect
from localicl_backends.bdd.schedule import first_order, program_of

#: Garbage is collected at so many nodes, and later whenever their number has doubled.
FIRST_COLLECTION = 8000
#: Bits are sifted once so many nodes are live, and the mark then rises by at least the factor.
FIRST_SIFTING, SIFTING_GROWTH = 3000, 1.5
#: Sifting may take so many steps, and beyond that so many times the program's.
FREE_SIFTING_STEPS, SIFTING_SHARE = 5e6, 2.0
#: One bit is not moved on after so many steps, which keeps the time limit.
LONGEST_SIFT = 1e7
#: Nodes are 32-bit numbers.
MAX_NODES = 1 << 30
#: Each takes a row of the table, a bucket, and half a row of the cache.
NODE_BYTES = 36
#: The loop steps in one step of a program or of sifting.
LOOP_STEPS = 12


class Builder:
    """It works in short turns, each of which is a slice of the program or the sifting of one bit."""

    def __init__(self, cnf: Cnf, shown: list[int]) -> None:
        n = cnf.n
        order = np.append(first_order(cnf.clauses, n), n)
        levels = order.argsort()
        terminals = np.zeros((2, 6), np.int32)
        terminals[:, BIT] = n
        empty = np.zeros(0, np.int32)
        self.diagrams = Diagrams(terminals, empty, np.zeros(n + 1, np.int32), levels, order, np.zeros(3, int))
        program = program_of(cnf.clauses, set(range(1, n + 1)) - set(shown), levels.tolist())
        slots = np.append(np.full(len(cnf.clauses), FALSE), TRUE)
        self._machine = Machine(program, slots, np.zeros((n + 3, 5), int), empty, np.zeros(3, int))
        self.is_finished = False
        self._most_nodes = FIRST_COLLECTION
        self._next_sifting = float(FIRST_SIFTING)
        self._unsifted: list[int] = []
        self._sifting_steps = 0
        self._make_room(self._most_nodes)

    @property
    def steps(self) -> int:
        return int(self.diagrams.registers[STEPS])

    @property
    def live(self) -> int:
        return int(self.diagrams.registers[LIVE])

    @property
    def instructions_left(self) -> int:
        return len(self._machine.program) - int(self._machine.registers[PLACE])

    @property
    def root(self) -> int:
        return int(self._machine.slots[-1])

    def kept_nodes(self) -> Array:
        """Those that the last collection found in use, without the terminals."""
        return np.flatnonzero(self.diagrams.nodes[TRUE + 1 :, REFERENCES]) + TRUE + 1

    def take_turn(self, steps: int) -> None:
        if self._unsifted:
            self._sift_one()
            return
        work = LOOP_STEPS * steps
        status = kernels.run(self.diagrams, self._machine, self.steps + steps, self._most_nodes, work=work)
        if status == FINISHED:
            self.is_finished = True
            self._collect()
        elif status == FULL:
            self._tidy()

    def _collect(self) -> None:
        machine, diagrams = self._machine, self.diagrams
        operands = machine.calls[: machine.registers[DEPTH], LEFT : FIRST + 1]
        roots = np.concatenate([machine.slots, operands.ravel(), machine.registers[RESULT : RESULT + 1]])
        collect(diagrams, roots, np.empty(len(diagrams.order) + 1, int), work=2 * len(diagrams.nodes))
        machine.cache[:] = 0

    def _make_room(self, count: int) -> None:
        old = self.diagrams.nodes
        capacity = 1 << (count + len(self.diagrams.order)).bit_length()
        if capacity <= len(old):
            return
        if capacity > MAX_NODES:
            raise OutOfMemory("the decision diagram has outgrown a billion nodes")
        reserve(NODE_BYTES * capacity, "the decision diagram")
        nodes = np.zeros((capacity, 6), np.int32)
        nodes[: len(old)] = old
        self.diagrams = self.diagrams._replace(nodes=nodes, buckets=np.empty(capacity, np.int32))
        self._machine = self._machine._replace(cache=np.empty((capacity // 2, 4), np.int32))
        self._collect()

    @property
    def _may_sift(self) -> bool:
        allowance = FREE_SIFTING_STEPS + SIFTING_SHARE * (self.steps - self._sifting_steps)
        return self._sifting_steps < allowance

    def _tidy(self) -> None:
        self._collect()
        if self.live < self._next_sifting or not self._may_sift:
            self._most_nodes = max(self._most_nodes, 2 * self.live)
            self._make_room(self._most_nodes)
            return
        self._make_room(sifting.ROOM * self.live)
        sizes = np.bincount(self.diagrams.nodes[self.kept_nodes(), BIT])
        self._unsifted = [bit for bit in sizes.argsort(kind="stable").tolist() if sizes[bit]]
        # The open calls belong to the old order, so their instruction starts again.
        self._machine.registers[DEPTH] = 0

    def _sift_one(self) -> None:
        """The bit with the most nodes comes first."""
        before = self.steps
        work = LOOP_STEPS * self.live * len(self._unsifted)
        sifting.sift(self.diagrams, self._unsifted.pop(), before + int(LONGEST_SIFT), work=work)
        self._sifting_steps += self.steps - before
        if not self._may_sift:
            self._unsifted.clear()
        if not self._unsifted:
            self._next_sifting = max(2 * self.live, SIFTING_GROWTH * self._next_sifting)
            self._most_nodes = max(self._most_nodes, 2 * self.live)
            self._make_room(self._most_nodes)
