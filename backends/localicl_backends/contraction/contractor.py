"""The tensors of one case, and the three ways in which they are contracted and read."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array, sizes_of
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, bins_of
from localicl.engine.arithmetic import log_numbers
from localicl.model.functions import UNSET
from localicl.runtime.limits import checkpoint, reserve
from localicl_backends.contraction import tensors
from localicl_backends.contraction.slices import Case
from localicl_backends.contraction.tensors import MAX_RANK, TILE_BITS, Scratch, Tensors
from localicl_backends.shared.old_semiring import LOGS, numbers_in


class Contractor:
    """Contracts one case after another in the same memory, as touching fresh memory is slow.

    Its answers are residues or, in place of floats, natural logarithms. Each pair of weights counts as
    shares of the larger.
    """

    def __init__(self, formula: Formula) -> None:
        self.formula, self.pool = formula, np.empty(0)

    def _leaves(self, modulus: float) -> tuple[Array, Array]:
        """What the pool begins with, and the leaves' spreads."""
        formula, f = self.formula, self.formula.functions
        (weights, penalty), (logs, log_penalty, _) = numbers_in(formula, modulus), log_numbers(formula)
        outcomes = np.array([-np.inf, 0, *penalty] if modulus == LOGS else [0, 1, *penalty])
        is_soft = np.arange(len(f)) >= len(formula.hard)
        cells = outcomes[f.values + 2 * is_soft.repeat(sizes_of(f.offsets))]
        spreads = np.append(is_soft * log_penalty.sum(), logs.sum(axis=1)) * -math.log(2)
        return np.concatenate([weights.ravel(), outcomes, cells]), spreads

    def _run(
        self, case: Case, pairs: Array, keeps: Array, largest: int, modulus: float
    ) -> tuple[Tensors, float]:
        """Returns the modulus that was used too, which is LOGS if floats could have underflowed."""
        checkpoint()
        n, leaves, (head, spreads) = self.formula.n, len(case.pairs) + 1, self._leaves(modulus)
        ranks = np.append(np.bitwise_count(keeps.view(np.uint64)).sum(axis=1, dtype=int), [largest] * 2)
        ends, count = len(head) + np.append(0, 1 << ranks).cumsum(), leaves + len(ranks)
        if len(self.pool) < ends[-1]:
            reserve(8.0 * ends[-1], "contraction")
            self.pool = np.empty(2 * ends[-1])
        self.pool[: len(head)] = head
        t = Tensors(
            ranks=np.zeros(count, int),
            bits=np.empty((count, MAX_RANK), np.int32),
            steps=np.empty((count, MAX_RANK), int),
            bases=np.append(np.full(leaves, 2 * n + 1), ends[:-1]),
            scales=np.zeros(count),
            spreads=np.append(spreads, np.zeros(count - len(spreads))),
            pool=self.pool,
        )
        scratch = Scratch(
            np.zeros(n, int),
            np.zeros(n, int),
            np.empty((3, MAX_RANK), int),
            np.empty((3, 1 << TILE_BITS), int),
        )
        tensors.lay_leaves(case.net, t, work=5 * len(case.net.bits))
        if tensors.contract(
            t, leaves, pairs, keeps, modulus, scratch, work=300 * len(pairs) + 1e9 * case.seconds
        ):
            return t, modulus
        return self._run(case, pairs, keeps, largest, LOGS)

    def _read(self, t: Tensors, which: Array | int, places: Array, modulus: float) -> Array:
        entries: Array = t.pool[t.bases[which] + places]
        with np.errstate(divide="ignore"):
            return entries if modulus > 0 else t.scales[which] + (entries if modulus else np.log(entries))

    def _root(self, case: Case, modulus: float) -> tuple[Array, Array]:
        """Its bits, the lowest first, and its entries."""
        tree, root = case.tree(), 2 * len(case.pairs)
        t, modulus = self._run(case, tree.pairs, tree.legs[len(case.pairs) + 1 :], tree.ranks.max(), modulus)
        return t.bits[root, : t.ranks[root]], self._read(t, root, np.arange(1 << t.ranks[root]), modulus)

    def total(self, case: Case, modulus: float) -> Array:
        return self._root(case, modulus)[1]

    def tally(self, case: Case, modulus: float, probes: Probes, row: int) -> Array:
        """For a case that keeps this probe's bits."""
        own, size = slice(*probes.starts[row : row + 2]), probes.offsets[row + 1] - probes.offsets[row]
        (bits, entries), steps = self._root(case, modulus), np.zeros(self.formula.n, int)
        steps[probes.bits[own]] = probes.steps[own] * (2 * probes.signs[own] - 1)
        tallies = np.array(
            [probes.steps[own] @ ((case.net.assignment[probes.bits[own]] == 1) == probes.signs[own])]
        )
        for bit in bits:
            tallies = np.append(tallies, tallies + steps[bit])
        bins = np.full(size, 0.0 if modulus else -np.inf)
        (np.add if modulus else np.logaddexp).at(bins, bins_of(tallies, probes.kinds[row], size - 1), entries)
        return bins

    def marginals(self, case: Case, modulus: float) -> Array:
        """Going back, each node gets the product of all else. Times a bit's weights, that is its odds."""
        tree, n, steps = case.tree(), self.formula.n, len(case.pairs)
        children, siblings = tree.pairs[::-1].ravel(), tree.pairs[::-1, ::-1].ravel()
        # The root has nothing else, so it gets the last leaf, which is 1.
        others = np.full(2 * steps + 1, steps)
        others[children] = 2 * steps + 1 + np.arange(2 * steps)
        bits, units = np.arange(n), np.zeros((n, len(case.outputs)), int)
        weights, is_open = steps - n + bits, case.net.assignment == UNSET
        units[bits, bits >> 6] = 1 << (bits & 63)
        down = np.column_stack([others[:steps:-1].repeat(2), siblings])
        pairs = np.concatenate([tree.pairs, down, np.column_stack([others[weights], weights])])
        keeps = np.concatenate([tree.legs[steps + 1 :], tree.legs[children], units])
        t, used = self._run(case, pairs, keeps, max(tree.ranks.max(), 1), modulus)
        odds = self._read(t, 4 * steps + 1 + bits[:, None], np.outer(is_open, [0, 1]), used)
        return np.where(case.net.assignment[:, None] == [1, 0], 0.0 if modulus else -np.inf, odds).ravel()
