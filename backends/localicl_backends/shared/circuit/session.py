"""A session that answers from a circuit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.probes import Probes, probes_of
from localicl.engine.arithmetic import (
    FLOATS,
    IN_MAXIMA,
    Arithmetic,
    Demand,
    ScaledTotal,
    pairs_in,
    passes,
    reduce,
)
from localicl.engine.session import UNIT_ROUNDOFF
from localicl.engine.workload import Cost, Workload
from localicl.model.prior import Weights
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import SLICE_WORK, slices
from localicl_backends.shared.circuit import kernels
from localicl_backends.shared.circuit.gates import ITEM_STEPS, Circuit, leaf_weights
from localicl_backends.shared.circuit.kernels import EXPONENT, EXPONENT_STEP, MANTISSA, ROUNDINGS, Values
from localicl_backends.shared.circuit.probes import passes_of, probe, tallies, thread_bytes
from localicl_backends.shared.conditioned import ReusableSession
from localicl_backends.shared.ranking import heaviest
from localicl_backends.shared.tallies import convolution_roundings
from localicl_backends.shared.timings import SECONDS

#: The loop steps of a walk from the root, for each variable and soft function.
WALK_STEPS = 20
#: The roundings that a term of a tally can meet at each variable: in an edge's share, a product and a sum.
SHARE_ROUNDINGS = 8
#: Draws are made in slices with at most so many random numbers.
MAX_CHANCES = 1 << 19
#: The plain passes that the total and the marginals take together.
PLAIN_PASSES = 2


class _Weighed(NamedTuple):
    total: ScaledTotal
    shares: Array


class CircuitSession(ReusableSession):
    """Implement `compile`."""

    #: The most sums that a term has gone through in any question so far, besides those at its own nodes.
    _sums = 0.0

    def compile(self) -> Circuit:
        raise NotImplementedError

    @cached_property
    def circuit(self) -> Circuit:
        return self.compile()

    @property
    def variables(self) -> int:
        """How many the compiler may have branched on."""
        return self.formula.n

    def asking_seconds(self, workload: Workload, items: float, bits: float) -> float:
        """What the workload takes on a circuit of so many items, whose total has so many bits."""
        queries = workload.queries
        repeats = items * (1 + workload.exact * passes(bits))
        seconds = PLAIN_PASSES * repeats * SECONDS["circuit.item"] + workload.best * SECONDS["ranking"]
        if workload.draws:
            return seconds
        seconds += kernels.weigh.delay(PLAIN_PASSES * ITEM_STEPS * repeats)
        if queries and (queries.widths > 1).any():
            repeats *= passes_of(probes_of(queries), self.formula.n).sum()
            seconds += repeats * SECONDS["circuit.probe"] / min(workload.cores, len(queries))
            seconds += probe.delay(ITEM_STEPS * repeats)
        return float(seconds)

    def compiled_cost(self, workload: Workload, note: str) -> Cost:
        """The `cost` once the circuit is there."""
        circuit = self.circuit
        seconds = self.asking_seconds(workload, len(circuit.items), self.log_total() if workload.exact else 0)
        return Cost(seconds, _weighing_bytes(circuit) + thread_bytes(circuit) * bool(workload.queries), note)

    def pass_demand(self, is_total: bool) -> Demand:
        circuit = self.circuit
        memory = 8 * circuit.size + (0 if is_total else thread_bytes(circuit))
        return Demand(ITEM_STEPS * len(circuit.items), memory)

    def tally_seconds(self, probes: Probes) -> float:
        return float(
            SECONDS["circuit.probe"] * len(self.circuit.items) * passes_of(probes, self.formula.n).sum()
        )

    @cached_property
    def _weighed(self) -> _Weighed:
        circuit = self.circuit
        reserve(_weighing_bytes(circuit), "weighing the circuit")
        weights = np.empty((circuit.size, 3))
        weights[: circuit.leaves] = _scaled_leaves(leaf_weights(self.formula))
        shares = np.empty(len(circuit.starts) - 1)
        for span in circuit.spans():
            checkpoint("weighing")
            kernels.weigh(circuit, *span, weights, shares, work=circuit.work(*span))
        root = weights[-1].tolist()
        return _Weighed(
            ScaledTotal(root[MANTISSA], int(root[EXPONENT]), root[ROUNDINGS] * UNIT_ROUNDOFF), shares
        )

    def scaled_total(self) -> ScaledTotal:
        return self._weighed.total

    @property
    def rounding(self) -> float:
        """Along a term, the nodes' own errors cancel between one share and the next."""
        if "_weighed" not in vars(self):  # No float has been given.
            return 0.0
        return (
            self._weighed.total.error + (SHARE_ROUNDINGS * (self.variables + 1) + self._sums) * UNIT_ROUNDOFF
        )

    def _values(self, arithmetic: Arithmetic) -> Values:
        circuit = self.circuit
        if arithmetic.kind == FLOATS:
            return Values(arithmetic, np.empty(0), self._weighed.shares)
        reserve(8 * circuit.size, "evaluating the circuit")
        nodes = np.empty(circuit.size)
        nodes[: circuit.leaves] = pairs_in(leaf_weights(self.formula), arithmetic).ravel()
        for span in circuit.spans():
            checkpoint()
            kernels.evaluate(circuit, *span, nodes, arithmetic, work=circuit.work(*span))
        return Values(arithmetic, nodes, np.empty(0))

    def factors(self, arithmetic: Arithmetic) -> Array:
        return self._values(arithmetic).nodes[-1:]

    def marginal_pass(self, arithmetic: Arithmetic) -> Array:
        circuit = self.circuit
        n = self.formula.n
        values = self._values(arithmetic)
        self._sums = max(self._sums, len(circuit.items))
        reserve(8 * circuit.size, "the circuit's derivatives")
        slopes = np.zeros(circuit.size)
        slopes[-1] = 1
        prefixes = np.empty(self.variables + len(self.formula.soft) + 1)
        for span in reversed(circuit.spans()):
            checkpoint()
            kernels.differentiate(circuit, *span, values, slopes, prefixes, work=circuit.work(*span))
        weights: Array = slopes[: 2 * n]
        if arithmetic.kind != FLOATS:
            weights = reduce(reduce(weights, arithmetic) * values.nodes[: 2 * n], arithmetic)
        weights = weights.reshape(n, 2)
        if self.formula.shown is not None:
            weights[~self.formula.shown] = 1
        return weights

    def tally_pass(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        self._sums = max(self._sums, convolution_roundings(probes))
        return tallies(self.circuit, self._values(arithmetic), probes, self.formula.n)

    @property
    def walk_work(self) -> float:
        return WALK_STEPS * float(self.variables + len(self.formula.soft))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        shares = self._weighed.shares
        reserve(count * self.formula.n, "this many draws")
        draws = np.zeros((count, self.formula.n), np.uint8)
        stack = np.empty(self.variables + 2, np.int64)
        each = max(self.walk_work, SLICE_WORK * self.variables / MAX_CHANCES)
        for first, last in slices(count, count * each):
            checkpoint("sampling", first, count)
            chances = rng.random((last - first, self.variables))
            kernels.draw(
                self.circuit, shares, chances, draws[first:last], stack, work=(last - first) * self.walk_work
            )
        return draws

    def most_probable(self, count: int) -> Array:
        maxima = self._values(IN_MAXIMA)
        stack = np.empty(self.variables + 2, np.int64)

        def descent(is_detour: Array) -> tuple[Array, Array]:
            description = np.zeros(self.formula.n, np.uint8)
            regrets = np.full(self.variables, np.inf)
            kernels.descend(self.circuit, maxima, is_detour, description, regrets, stack, work=self.walk_work)
            return description, regrets

        return heaviest(count, self.formula.n, self.variables, descent)


def _weighing_bytes(circuit: Circuit) -> float:
    return 8 * (3 * circuit.size + len(circuit.starts))


def _scaled_leaves(weights: Weights) -> Array:
    """A (leaves, 3) array of each weight as a share of the larger in its pair, however small that is."""
    table = []
    for pair in weights.pairs:
        largest = max(pair)
        for weight in pair:
            steps = (largest.bit_length() - weight.bit_length() + EXPONENT_STEP // 2) // EXPONENT_STEP
            shift = steps * EXPONENT_STEP
            # `weigh` counts a rounding for each factor, which a factor of 1 does not have.
            table.append(((weight << shift) / largest, -shift, -1 if weight == largest else 1))
    leaves: Array = np.array(table, float).reshape(-1, 2, 3)[weights.index].reshape(-1, 3)
    return leaves
