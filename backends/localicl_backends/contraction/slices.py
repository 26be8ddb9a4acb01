"""Planning a contraction: a tree for the whole, and conditioning on bits until each case is small.

A fixed bit satisfies some functions and forces other bits, so the work can fall faster than the
number of cases grows.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from localicl.arrays import Array, unflatten
from localicl.compile.formula import Formula
from localicl.compile.order import good_order
from localicl.compile.propagate import Network, network_of, settle
from localicl.runtime.limits import checkpoint
from localicl.runtime.threads import SLICE_WORK, slices, spread
from localicl_backends.contraction import trees
from localicl_backends.contraction.trees import POWERS, Tree

#: A case is split until its tensors hold at most so many entries in all.
CASE_SIZE = 2.0**22.5
#: The bits that a split chooses from, and about how many pieces the work is dealt out in.
CANDIDATES, SHARES = 16, 32
#: The heats at which annealing begins: to explore, and to mend a tree after a small change.
HOT, WARM = 0.8, 0.3
#: One try at one step, for each word of a set of bits and for two more.
TRY_SECONDS = 3e-9


@dataclass(frozen=True)
class Case:
    """A partial assignment, a tree for what it leaves, that tree's seconds on one core, and its entries."""

    net: Network
    pairs: Array
    outputs: Array
    seconds: float
    size: float

    @staticmethod
    def whole(formula: Formula) -> Case | None:
        """With the tree of an elimination order. None if propagation finds a conflict."""
        net = network_of(formula)
        if settle(net) < 0:
            return None
        m, uses = len(net.state), unflatten(net.use_starts, net.uses[:, 0])
        # One more leaf is the number 1, so that every tree has a root.
        tops, pairs = list(range(m + formula.n + 1)), []

        def join(leaves: list[int]) -> None:
            found = []
            for node in leaves:
                while tops[node] != node:
                    tops[node] = node = tops[tops[node]]
                found.append(node)
            node, *others = dict.fromkeys(found)
            for other in others:
                pairs.append((node, other))
                tops[node] = tops[other] = node = len(tops)
                tops.append(node)

        for bit in good_order(formula.functions, formula.n).argsort().tolist():
            join([m + bit, *uses[bit]])
        join(list(range(m + formula.n + 1)))
        return Case(
            net, np.array(pairs, int).reshape(-1, 2), np.zeros(formula.n // 64 + 1, int), 0, 0
        ).annealed(0, 0)

    @property
    def count(self) -> float:
        """Roughly into how many cases it will be split."""
        return max(self.size / CASE_SIZE, 1)

    @property
    def expected(self) -> float:
        """The seconds of all those. Fitted on random formulas, where propagation makes splitting a gain."""
        is_hard = self.net.hard > len(self.net.state) / 2
        return float(self.seconds * self.count ** (-0.3 if is_hard else 0.05))

    def tree(self, heats: Array | None = None) -> Tree:
        nodes, words = 2 * len(self.pairs) + 1, len(self.outputs)
        sets = np.empty((2, nodes, words), int)
        tree = Tree(self.pairs.copy(), self.outputs, sets[0], sets[1], np.empty(nodes, int), np.zeros(nodes))
        heats = np.zeros(0) if heats is None else heats
        work = 4.0 * (len(heats) + 2) * len(self.pairs) * (words + 2)
        for first, last in slices(len(heats), work / 4):
            checkpoint("planning")
            trees.anneal(self.net, tree, heats[first:last], first, np.empty_like(tree.pairs), work=work)
        return tree

    def annealed(self, heat: float, seconds: float) -> Case:
        """With a tree that took about this long to find, and that is no worse than the present one."""
        sweeps = int(seconds / (TRY_SECONDS * (len(self.pairs) + 1) * (len(self.outputs) + 2)))
        found = self.tree(), self.tree(np.linspace(heat, -0.02 * heat, sweeps).clip(0))
        tree = min(found, key=lambda tree: tree.costs.sum())
        size = (POWERS.take(tree.ranks, mode="clip") - 1).sum()
        return Case(self.net, tree.pairs, self.outputs, 1e-9 * tree.costs.sum(), size)

    def keeping(self, bits: Array) -> Case:
        """The root is to be a table over these bits."""
        outputs = np.zeros_like(self.outputs)
        np.bitwise_or.at(outputs, bits >> 6, 1 << (bits & 63))
        return Case(self.net, self.pairs, outputs, 0, 0).annealed(0, 0)

    def _fork(self) -> Network:
        net = self.net
        return net._replace(state=net.state.copy(), assignment=net.assignment.copy(), trail=net.trail.copy())

    def _halves(self) -> list[Case]:
        work, halves = 20.0 * CANDIDATES * len(self.pairs) * len(self.outputs), []
        bit = trees.choose(
            self._fork(), self.tree(), np.empty(len(self.net.assignment)), CANDIDATES, work=work
        )
        for value in range(2):
            if trees.fix(net := self._fork(), bit, value, work=len(net.bits)) >= 0:
                half = Case(net, self.pairs, self.outputs, 0, 0)
                halves.append(half.annealed(WARM, min(self.expected / 70, 0.2)))
        return halves

    def shares(self) -> list[Case]:
        """Enough cases to keep the cores busy. They sum to this one."""
        done: list[Case] = []
        todo = [self]
        while todo:
            is_done = [case.size <= CASE_SIZE or case.seconds < self.seconds / SHARES for case in todo]
            done += compress(todo, is_done)
            large = [case for case, is_small in zip(todo, is_done) if not is_small]
            todo = [
                half for halves in spread("splitting", Case._halves, large, SLICE_WORK) for half in halves
            ]
        return sorted(done, key=lambda case: -case.seconds)

    def small_ones(self) -> Iterator[Case]:
        """Cases of at most `CASE_SIZE` that sum to this one."""
        if self.size <= CASE_SIZE:
            yield self
        else:
            for half in self._halves():
                yield from half.small_ones()
