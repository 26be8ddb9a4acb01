"""Every question from one compiled circuit, whoever compiled it."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array, sizes_of
from localicl.caching import cached_property
from localicl.compile.probes import Probes, probes_of
from localicl.engine.arithmetic import (
    REAL,
    Arithmetic,
    KernelSession,
    log_numbers,
    numbers,
    passes,
    reduced,
)
from localicl.engine.workload import Workload
from localicl.runtime.limits import checkpoint
from localicl.runtime.threads import slices, spread
from localicl_backends.shared import gates
from localicl_backends.shared.gates import Circuit, Values


class CircuitSession(KernelSession):
    def compile(self) -> Circuit:
        raise NotImplementedError

    @cached_property
    def circuit(self) -> Circuit:
        circuit = self.compile()
        self.work = 4.0 * len(circuit.items)
        return circuit

    @property
    def variables(self) -> int:
        """How many the compiler may have branched on."""
        return self.formula.n

    @property
    def _size(self) -> int:
        return len(self.circuit.edges) - 1

    def item_seconds(self, workload: Workload, bits: float) -> float:
        """What the workload takes for each item of a circuit whose total has so many bits."""
        lanes, queries = 0.0, workload.queries
        if queries and (queries.widths > 1).any():
            bins = sizes_of(probes_of(queries).offsets)
            lanes = float((0.2 + np.minimum(bins * queries.widths / (self.formula.n + 1), bins) * 2).sum())
        return 4e-9 * (2 + lanes / workload.cores) * (1 + workload.exact * passes(bits))

    @cached_property
    def _weighed(self) -> tuple[float, Array]:
        weights, penalty, scale = log_numbers(self.formula)
        c, leaves = self.circuit, np.append(weights, penalty)
        logs, shares = np.empty((self._size, 2)), np.empty(len(c.starts) - 1)
        logs[: c.leaves, 0] = np.ceil(leaves)
        logs[: c.leaves, 1] = np.exp2(leaves - np.ceil(leaves))
        for first, last in slices(self._size - c.leaves, 4 * self.work):
            checkpoint()
            gates.weigh(c, c.leaves + first, c.leaves + last, logs, shares, work=4 * self.work)
        return logs[-1, 0] + math.log2(logs[-1, 1]) + scale if logs[-1, 1] else -math.inf, shares

    def log_total(self) -> float:
        return self._weighed[0]

    def _values(self, modulus: float) -> Values:
        nodes = np.ones(self._size)
        if modulus == REAL:
            return Values(modulus, nodes, self._weighed[1])
        nodes[: self.circuit.leaves] = np.append(*numbers(self.formula, modulus))
        gates.evaluate(self.circuit, nodes, modulus, work=self.work)
        return Values(modulus, nodes, np.ones(len(self.circuit.starts) - 1))

    def factors(self, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus
        return self._values(modulus).nodes[-1:]

    def marginal_pass(self, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus
        values, slopes, n = self._values(modulus), np.zeros(self._size), self.formula.n
        before = np.empty(n + len(self.formula.soft) + 1)
        gates.differentiate(self.circuit, values, slopes, before, work=self.work)
        weights: Array = reduced(reduced(slopes[: 2 * n], modulus) * values.nodes[: 2 * n], modulus).reshape(
            n, 2
        )
        if self.formula.shown is not None:
            weights[~self.formula.shown] = 1
        return weights

    def tally_pass(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus
        c, values, out = self.circuit, self._values(modulus), np.zeros(probes.offsets[-1])
        bins, work = int(sizes_of(probes.offsets).max(initial=1)), 2 * self.work * len(probes.kinds)

        def piece(span: tuple[int, int]) -> None:
            marks, found = np.empty(self._size, np.uint32), np.empty((self._size, 2), np.int32)
            (first, last), room = span, 4 * self._size + 4 * c.leaves + bins
            while first < last:
                scratch = (marks, found, np.empty(room), np.empty((3, bins)))
                first, room = gates.probe(c, values, probes, first, last, *scratch, out, work=work), 4 * room

        spread("queries", piece, slices(len(probes.kinds), work / 2), work)
        return out

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        n, shares = self.formula.n, self._weighed[1]
        draws, work = np.zeros((count, n), np.uint8), 20.0 * count * (self.variables + len(self.formula.soft))
        for first, last in slices(count, work):
            checkpoint("sampling", first, count)
            chances, stack = rng.random((last - first, self.variables)), np.empty(self.variables + 2, int)
            gates.draw(self.circuit, shares, chances, draws[first:last], stack, work=work)
        return draws
