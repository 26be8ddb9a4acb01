"""Variable elimination, with its messages reused across queries, marginals and samples."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from localicl.arrays import Array, sizes_of
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, probes_of
from localicl.engine.arithmetic import (
    REAL,
    Arithmetic,
    KernelSession,
    expected_bits,
    log_numbers,
    passes,
)
from localicl.engine.backend import Backend
from localicl.engine.workload import Cost, Workload
from localicl.errors import OutOfReach
from localicl.model.functions import UNSET
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import SLICE_WORK, slices, spread
from localicl_backends.elimination import buckets, paths
from localicl_backends.elimination.buckets import ROW_BITS
from localicl_backends.elimination.layout import MAX_WIDTH, Layout, Layouts
from localicl_backends.shared.old_semiring import FLOAT_RANGE, LOGS, numbers_in
from localicl_backends.shared.timings import SECONDS


@dataclass
class Messages:
    """The state of one pass. Scales are natural logarithms."""

    modulus: float
    pool: Array
    scales: Array
    spreads: Array
    down: Array | None = None
    marginals: Array | None = None


class EliminationSession(KernelSession):
    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        self._real: Messages | None = None

    @cached_property
    def _layouts(self) -> Layouts:
        functions = self.formula.functions
        varies = functions.constants == UNSET
        return Layouts(
            functions.take(varies), np.flatnonzero(varies) >= len(self.formula.hard), self.formula.n
        )

    @property
    def layout(self) -> Layout:
        if not self._layouts.best:
            self.expect(Workload())
        if not self._layouts.best:
            raise OutOfReach(f"elimination found no order of width {MAX_WIDTH} or less; try auto")
        return self._layouts.best

    def _sizing_seconds(self, workload: Workload) -> float:
        """A pass in floats tells the number of primes, and is needed anyway if this engine is chosen."""
        layout = self._layouts.best
        is_due = workload.exact and not self._real and layout and layout.width < 20
        return layout.work * SECONDS["elimination.step"] / 4 if layout and is_due else math.inf

    def advance(self, workload: Workload, seconds: float) -> None:
        if self._sizing_seconds(workload) < self._layouts.next_seconds(workload.draws):
            self._messages(REAL, False)
            return
        before = self._layouts.best
        self._layouts.improve()
        if self._layouts.best is not before:  # Messages belong to their layout.
            self._real = None

    def cost(self, workload: Workload) -> Cost:
        if workload.best or workload.episodes:
            return Cost()
        if "_layouts" not in vars(self):
            return Cost(next_step=0)
        queries, cores, layout = workload.queries, workload.cores, self._layouts.best
        next_step = min(self._layouts.next_seconds(workload.draws), self._sizing_seconds(workload))
        if not layout:
            return Cost(note=f"width over {MAX_WIDTH}", next_step=next_step)
        probes = probes_of(queries) if queries and (queries.widths > 1).any() else None
        work = layout.work * (1 + 2 * bool(queries and not workload.draws))
        memory = 8.0 * layout.tree.messages[-1] * (1 + bool(queries))
        if probes:
            work += layout.probe_work(probes) / min(cores, len(probes.kinds))
            memory += 8.0 * cores * 3 * (int(sizes_of(probes.offsets).max()) << layout.width)
        if workload.exact:
            count = passes(self._tree_bits.max(initial=0) if self._real else expected_bits(self.formula))
            work = layout.work + work * count / (1 if probes else min(cores, count))
            memory *= 1 + cores
        seconds = (work - layout.work * bool(self._real)) * SECONDS["elimination.step"]
        seconds += memory * SECONDS["elimination.byte"] + SECONDS["elimination"]
        return Cost(seconds, memory, f"width {layout.width}", next_step=next_step)

    def _upward(self, modulus: float) -> Messages:
        layout, formula = self.layout, self.formula
        tree, n = layout.tree, formula.n
        self.work = layout.work
        reserve(8.0 * tree.messages[-1], f"elimination at width {layout.width}")
        weights, penalty = numbers_in(formula, modulus)
        pool = np.empty(tree.messages[-1])
        pool[: 2 * n].reshape(n, 2)[layout.ranks] = weights
        pool[2 * n : tree.messages[0]] = penalty
        state, scratch = Messages(modulus, pool, np.empty(n), np.empty(n)), layout.scratch()
        for done, span in enumerate(spans := layout.spans()):
            checkpoint("eliminating", done, len(spans))
            buckets.upward(tree, *span, pool, modulus, state.scales, state.spreads, scratch, work=layout.work)
        return state

    def _may_underflow(self, state: Messages, outside: Array | float = 0) -> bool:
        layout = self.layout
        tree, (weights, penalty, _) = layout.tree, log_numbers(self.formula)
        spans = np.zeros(self.formula.n)
        spans[layout.ranks] = -weights.sum(axis=1) * math.log(2)
        spans -= layout.soft_counts * penalty.sum() * math.log(2)
        children = tree.widths.nonzero()[0]
        np.add.at(spans, tree.scopes[children, tree.widths[children] - 1], state.spreads[children])
        return state.modulus == REAL and bool((spans + outside > FLOAT_RANGE).any())

    def _messages(self, modulus: float, calibrated: bool) -> Messages:
        if modulus != REAL:
            state = self._upward(modulus)
        elif not (state := self._real):  # type: ignore[assignment]
            state = self._upward(REAL)
            state = self._real = self._upward(LOGS) if self._may_underflow(state) else state
        if calibrated and state.down is None:
            layout, n = self.layout, self.formula.n
            reserve(2.0 * state.pool.nbytes, "elimination")
            down = np.full(len(state.pool), -np.inf) if state.modulus == LOGS else np.zeros(len(state.pool))
            marginals, spreads, scratch = np.empty((n, 2)), np.empty(n), layout.scratch()
            for done, span in enumerate(spans := layout.spans()[::-1]):
                checkpoint("distributing", done, len(spans))
                arguments = (state.pool, down, state.modulus, marginals, spreads, scratch)
                buckets.downward(layout.tree, *span, *arguments, work=2 * layout.work)
            if state.modulus == REAL and self._may_underflow(state, spreads):
                self._real = self._upward(LOGS)
                return self._messages(REAL, calibrated)
            state.down, state.marginals = down, marginals[layout.ranks]
        return state

    @cached_property
    def _constant(self) -> int:
        """The product of the functions that read nothing."""
        values, hard = self.formula.functions.constants, len(self.formula.hard)
        bad, good = (
            pow(weight, int((values[hard:] == y).sum())) for y, weight in enumerate(self.formula.penalty)
        )
        return int(bad * good) if (values[:hard] != 0).all() else 0

    @property
    def _tree_bits(self) -> Array:
        state, layout, formula = self._messages(REAL, False), self.layout, self.formula
        tree, roots = layout.tree, np.flatnonzero(layout.tree.widths == 0)
        logs = state.scales / math.log(2)
        logs[layout.ranks] += np.array([math.log2(max(pair)) for pair in formula.weights.pairs])[
            formula.weights.index
        ]
        logs += layout.soft_counts * math.log2(max(formula.penalty))
        last = state.pool[tree.messages[roots]]
        with np.errstate(divide="ignore"):
            bits: Array = np.bincount(tree.roots, logs)[roots] + (
                0 if state.modulus == LOGS else np.log2(last)
            )
        return bits

    def factor_bits(self) -> Array:
        return self._tree_bits

    def log_total(self) -> float:
        return float(self._tree_bits.sum() + math.log2(self._constant)) if self._constant else -np.inf

    def total(self) -> int:
        return self._constant and self._constant * super().total()

    def factors(self, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus
        tree = self.layout.tree
        totals: Array = self._messages(modulus, False).pool[tree.messages[:-1][tree.widths == 0]]
        return totals

    def marginal_pass(self, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus
        state = self._messages(modulus, True)
        assert state.marginals is not None
        if state.modulus != LOGS:
            return state.marginals
        shares: Array = np.exp(state.marginals - state.marginals.max(axis=1, keepdims=True))
        return shares

    def tally_pass(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus
        state, layout = self._messages(modulus, True), self.layout
        work, out = layout.probe_work(probes), np.empty(probes.offsets[-1])
        ranked = probes._replace(bits=layout.ranks[probes.bits])
        slots, bins = (int(sizes_of(starts).max(initial=0)) + 1 for starts in (probes.starts, probes.offsets))
        size = bins << layout.width
        reserve(2 * 8.0 * size, "a query this wide")

        def piece(span: tuple[int, int]) -> None:
            rooms = (np.empty((slots, size)), np.empty((2, bins, 1 << ROW_BITS)), np.empty((2, bins)))
            carry = paths.Carry._make((*np.zeros((4, slots), int), *rooms))
            arguments = (state.pool, state.down, state.modulus, state.scales, out, layout.scratch(), carry)
            paths.probe(layout.tree, ranked, *span, *arguments, work=work)

        spread("queries", piece, slices(len(probes.kinds), work), work)
        return np.exp(out) if state.modulus == LOGS else out

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        state, layout, n = self._messages(REAL, False), self.layout, self.formula.n
        steps = (1 + count / 100) * float(((layout.tree.inputs + 1) * (layout.tree.widths + 1)).sum()) * 20
        pieces = max(-(-count >> ROW_BITS), min(count // 32, int(steps / SLICE_WORK)), 1)

        def piece(task: tuple[Array, np.random.Generator]) -> Array:
            chances = task[1].random((n, len(task[0])))
            draws, scratch = np.empty(chances.shape, np.uint8), layout.scratch(len(task[0]))
            buckets.draw(
                layout.tree, state.pool, state.modulus, chances, draws, scratch, work=steps * count / 10
            )
            return draws[layout.ranks].T

        tasks = zip(np.array_split(np.arange(count), pieces), rng.spawn(pieces))
        return (
            np.concatenate(spread("sampling", piece, tasks, steps)) if count else np.zeros((0, n), np.uint8)
        )
