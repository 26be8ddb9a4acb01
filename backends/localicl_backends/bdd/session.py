"""The diagram of the shown bits, read as a circuit."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from localicl.arrays import positions, starts_of
from localicl.compile.encode import to_cnf
from localicl.compile.formula import Formula
from localicl.engine.backend import Backend
from localicl.engine.policy import POLICY
from localicl.engine.workload import Cost, Effort, Workload
from localicl.runtime.limits import checkpoint, reserve
from localicl_backends.bdd.builder import LOOP_STEPS, Builder
from localicl_backends.bdd.kernels import run
from localicl_backends.bdd.nodes import BIT, FALSE, HIGH, LOW, TRUE
from localicl_backends.shared.circuit.gates import Circuit, leaf_of, preamble
from localicl_backends.shared.circuit.session import CircuitSession
from localicl_backends.shared.timings import SECONDS

#: The steps between checkpoints, as machine code and interpreted.
NATIVE_QUOTA, INTERPRETED_QUOTA = 1_000_000, 10_000
#: Each turn makes the work so far longer by this share.
TURN_GROWTH = 0.3
#: So many nodes outgrow the processor's caches enough to double a step's time. It rises up to a limit.
CACHED_NODES, SLOWEST_STEP = 110_000, 5
#: No turn is taken to have done less than this share of one instruction.
LEAST_PROGRESS = 0.2
#: What an item takes while the circuit is being written.
ITEM_BYTES = 32
_NOTE = "builds a decision diagram"


class BddSession(CircuitSession):
    _builder: Builder | None = None
    _spent = 0.0
    _forecast = math.inf

    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        """A diagram over a circuit's inputs can be far smaller than one that has its gates too."""
        if formula.defined is not None:
            formula = replace(formula, shown=~formula.defined, defined=None)
        super().__init__(backend, formula, seed)

    @property
    def _setup_seconds(self) -> float:
        return SECONDS["bdd"] + SECONDS["bdd.literal"] * len(self.formula.hard.literals)

    @property
    def _step_seconds(self) -> float:
        nodes = self._builder.live if self._builder else 0
        return SECONDS["bdd.step"] * min(1 + nodes / CACHED_NODES, SLOWEST_STEP)

    def opening_seconds(self) -> float:
        return self._spent

    def cost(self, workload: Workload) -> Cost:
        """With no bits to quantify, a search compiles to a smaller circuit than this can."""
        if self.formula.shown is None or workload.episodes:
            return Cost()
        if "circuit" in vars(self):
            return self.compiled_cost(workload, _NOTE)
        spent = self._spent
        turn = min(TURN_GROWTH * spent, POLICY.turn) if self._builder else self._setup_seconds
        delay = 0.0 if workload.draws else run.delay(LOOP_STEPS * turn / SECONDS["bdd.step"])
        return Cost(
            self._forecast,
            note=_NOTE,
            is_firm=False,
            next_step=turn + delay,
            effort=Effort.SEARCHING,
            spent=spent,
            is_rough=True,
        )

    def advance(self, workload: Workload, seconds: float) -> None:
        """Diagrams grow as they go, so the forecast is by the last turn alone."""
        before = self._builder.instructions_left if self._builder else None
        turn = min(seconds, POLICY.turn)
        builder = self._build(turn / self._step_seconds)
        if builder.is_finished:
            _ = self.circuit
        elif before is not None:
            left = builder.instructions_left
            self._forecast = turn * left / (before - left + LEAST_PROGRESS)

    def _build(self, steps: float) -> Builder:
        if self._builder is None:
            cnf = to_cnf(self.formula)
            self._builder = Builder(
                cnf, list(range(1, self.formula.n + 1)) if cnf.shown is None else cnf.shown
            )
            self._spent = self._setup_seconds
        builder = self._builder
        goal = builder.steps + steps
        while not builder.is_finished and builder.steps < goal:
            checkpoint("building a decision diagram")
            quota = NATIVE_QUOTA if run.is_native else INTERPRETED_QUOTA
            before = builder.steps
            builder.take_turn(math.ceil(min(quota, goal - before)))
            self._spent += (builder.steps - before) * self._step_seconds
        return builder

    def compile(self) -> Circuit:
        circuit = _circuit_of(self._build(math.inf), self.formula)
        self._builder = None
        return circuit


def _circuit_of(builder: Builder, formula: Formula) -> Circuit:
    """A node has an edge for each child but FALSE, holding its bit's leaf, the child, and the bits between.

    One more node, above the root, holds the bits before the root's.
    """
    diagrams = builder.diagrams
    start = preamble(formula)
    is_shown = np.zeros(len(diagrams.order), bool)
    is_shown[: formula.n] = True if formula.shown is None else formula.shown
    shown = diagrams.order[is_shown[diagrams.order]]
    places = np.full(len(is_shown), len(shown))
    places[shown] = np.arange(len(shown))

    nodes = builder.kept_nodes()
    nodes = nodes[(-places[diagrams.nodes[nodes, BIT]]).argsort(kind="stable")]
    numbers = np.zeros(len(diagrams.nodes), int)
    numbers[nodes] = start.size + np.arange(len(nodes))

    bits = diagrams.nodes[nodes, BIT].repeat(2)
    children = np.append(diagrams.nodes[nodes][:, [LOW, HIGH]], builder.root)
    is_edge = children != FALSE
    parents = (np.arange(len(children)) // 2)[is_edge]
    leaves = np.append(leaf_of(bits, np.arange(len(bits)) % 2), -1)[is_edge]  # type: ignore[arg-type]
    first_free = np.append(places[bits] + 1, 0)[is_edge]
    children = children[is_edge]

    free_counts = places[diagrams.nodes[children, BIT]] - first_free
    has_leaf, has_child = leaves >= 0, children != TRUE
    sizes = free_counts + has_leaf + has_child
    starts = starts_of(sizes)
    reserve(ITEM_BYTES * starts[-1], "the decision diagram's circuit")
    # Free bits come first in each edge. The places after them are overwritten.
    items = start.leaves + np.append(shown, 0).take(first_free.repeat(sizes) + positions(starts), mode="clip")
    items[(starts[:-1] + free_counts)[has_leaf]] = leaves[has_leaf]
    items[(starts[1:] - 1)[has_child]] = numbers[children[has_child]]
    edges = np.bincount(parents, minlength=len(nodes) + 1).cumsum()
    return Circuit(
        start.leaves,
        np.append(start.edges, start.edges[-1] + edges).astype(np.uint32),
        np.append(start.starts, start.starts[-1] + starts[1:]).astype(np.uint32),
        np.append(start.items, items).astype(np.uint32),
    )
