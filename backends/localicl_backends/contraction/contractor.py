"""The tensors of one slice, and the three ways in which they are contracted and read."""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array, owners, starts_of
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, bins_of
from localicl.engine.arithmetic import IN_LOGARITHMS, Arithmetic, pairs_in
from localicl.model.functions import UNSET
from localicl.runtime.limits import reserve
from localicl.runtime.threads import spread
from localicl_backends.contraction.kernels.matrices import ALL
from localicl_backends.contraction.kernels.steps import contract
from localicl_backends.contraction.kernels.tensors import TILE_BITS, Loop, Tensors, lay_leaves
from localicl_backends.contraction.slices import Slice
from localicl_backends.contraction.sums import Sums
from localicl_backends.shared.semiring import ADD, is_logarithmic, one_of, zero_of
from localicl_backends.shared.underflow import spreads_of

#: The loop steps of setting up one step of the contraction.
SETUP_STEPS = 300
#: Logarithms can be this many times slower than floats, as they have no matrix product.
LOG_SLOWDOWN = 200
#: The seconds of a step that is interpreted.
PACE = 4e-8


class Contractor:
    """Contracts one slice after another in the same memory, as touching fresh memory is slow."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula
        self._pool = np.empty(0)
        hard = np.zeros(len(formula.hard))
        self._spreads = np.concatenate([hard, spreads_of(formula.penalties), spreads_of(formula.weights)])

    def _head(self, arithmetic: Arithmetic) -> Array:
        """What the pool begins with. See `lay_leaves`."""
        formula = self.formula
        functions = self.formula.functions
        hard = np.tile([zero_of(arithmetic), one_of(arithmetic)], (len(formula.hard), 1))
        pairs = np.concatenate(
            [hard, pairs_in(formula.penalties, arithmetic), pairs_in(formula.weights, arithmetic)]
        )
        cells = pairs[owners(functions.offsets), functions.values]
        return np.concatenate([pairs.ravel(), [one_of(arithmetic)], cells])

    def _tensors(self, leaves: int, keeps: Array, highest: int, arithmetic: Arithmetic) -> Tensors:
        """Room for the leaves, a tensor on each of these sets of bits, and two packed copies."""
        head = self._head(arithmetic)
        ranks = np.append(np.bitwise_count(keeps.view(np.uint64)).sum(axis=1, dtype=int), [highest] * 2)
        bases = len(head) + starts_of(1 << ranks)
        if len(self._pool) < bases[-1]:
            self._pool = np.empty(0)
            reserve(8.0 * bases[-1], "contraction")
            self._pool = np.empty(2 * bases[-1])  # What is never touched takes no memory.
        self._pool[: len(head)] = head
        count = leaves + len(ranks)
        reserve(12.0 * count * highest, "contraction")
        spreads = np.zeros(count)
        spreads[: len(self._spreads)] = self._spreads
        return Tensors(
            arithmetic,
            ranks=np.zeros(count, np.int64),
            bases=np.append(np.zeros(leaves, np.int64), bases[:-1]),
            bits=np.empty((count, highest), np.int32),
            steps=np.empty((count, highest), np.int64),
            exponents=np.zeros(count, np.int64),
            spreads=spreads,
            roundings=(spreads > 0).astype(float),
            pool=self._pool,
        )

    def _run(self, part: Slice, pairs: Array, keeps: Array, highest: int, arithmetic: Arithmetic) -> Tensors:
        """In logarithms, if floats could underflow."""
        n = self.formula.n
        leaves = len(part.pairs) + 1
        t = self._tensors(leaves, keeps, max(highest, 1), arithmetic)
        lay_leaves(part.net, t, work=5 * len(part.net.bits))
        roles, places = np.zeros((2, n), np.int64)
        loop = Loop(roles, places, np.empty((3, ALL), np.int64), np.empty((3, 1 << TILE_BITS), np.int64))
        work = SETUP_STEPS * len(pairs) + part.work * (LOG_SLOWDOWN if is_logarithmic(arithmetic) else 1)
        [is_done] = spread(
            "", lambda _: contract(t, leaves, pairs, keeps, loop, work=work, pace=PACE), [0], work
        )
        return t if is_done else self._run(part, pairs, keeps, highest, IN_LOGARITHMS)

    def _root(self, part: Slice, arithmetic: Arithmetic) -> tuple[Tensors, int]:
        tree = part.tree()
        keeps = tree.legs[len(part.pairs) + 1 :]
        return self._run(part, tree.pairs, keeps, int(tree.ranks.max()), arithmetic), 2 * len(part.pairs)

    def total(self, part: Slice, arithmetic: Arithmetic) -> Sums:
        t, root = self._root(part, arithmetic)
        return Sums.of(t.pool[t.bases[[root]]], t.exponents[root], t.roundings[root], t.arithmetic)

    def tally(self, part: Slice, arithmetic: Arithmetic, probes: Probes, q: int) -> Sums:
        """For a slice whose root keeps this probe's bits."""
        t, root = self._root(part, arithmetic)
        own = slice(probes.starts[q], probes.starts[q + 1])
        bits = probes.bits[own]
        signs = probes.signs[own]
        steps = probes.steps[own]
        gains = np.zeros(self.formula.n, np.int64)
        gains[bits] = np.where(signs, steps, -steps)
        # With every open bit at 0, and then with the root's legs doubling the table one by one.
        tallies = np.array([steps @ ((part.net.assignment[bits] == 1) == signs)])
        for bit in t.bits[root, : t.ranks[root]]:
            tallies = np.append(tallies, tallies + gains[bit])
        bins = np.full(probes.offsets[q + 1] - probes.offsets[q], zero_of(t.arithmetic))
        entries = t.pool[t.bases[root] : t.bases[root] + len(tallies)]
        ADD[t.arithmetic.kind].at(bins, bins_of(tallies, probes.kinds[q], len(bins) - 1), entries)
        each_sum = 1 + t.spreads[root] if is_logarithmic(t.arithmetic) else 1
        return Sums.of(bins, t.exponents[root], t.roundings[root] + each_sum * len(tallies), t.arithmetic)

    def marginals(self, part: Slice, arithmetic: Arithmetic) -> Sums:
        """Going back down, each node gets the product of all else. With a bit's weights, that is its odds."""
        tree = part.tree()
        n = self.formula.n
        steps = len(part.pairs)
        nodes = 2 * steps + 1
        children = tree.pairs[::-1].ravel()
        siblings = tree.pairs[::-1, ::-1].ravel()
        # The root has nothing else, so it gets the last leaf, which is 1.
        others = np.full(nodes, steps)
        others[children] = nodes + np.arange(len(children))
        down = np.column_stack([others[:steps:-1].repeat(2), siblings])
        bits = np.arange(n)
        weights = steps - n + bits
        units = np.zeros((n, len(part.outputs)), np.int64)
        units[bits, bits // 64] = 1 << bits % 64
        pairs = np.concatenate([tree.pairs, down, np.column_stack([others[weights], weights])])
        keeps = np.concatenate([tree.legs[steps + 1 :], tree.legs[children], units])
        t = self._run(part, pairs, keeps, int(tree.ranks.max()), arithmetic)

        last = nodes + len(children) + bits
        values = part.net.assignment[:, None]
        odds = t.pool[t.bases[last, None] + np.where(values == UNSET, [0, 1], 0)]
        odds[values == [1, 0]] = zero_of(t.arithmetic)
        return Sums.of(odds, t.exponents[last, None], t.roundings[last].max(initial=0), t.arithmetic)
