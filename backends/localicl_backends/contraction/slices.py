"""Planning a contraction: a tree for the whole, and fixing bits until each slice fits in memory.

A fixed bit satisfies some functions and forces other bits, so the work can fall faster than the number of
slices grows.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from localicl.arrays import Array, unflatten
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.order import decomposition
from localicl.compile.propagate import Network, network_of, settle
from localicl.runtime.blocks import make_room
from localicl.runtime.limits import available, checkpoint
from localicl.runtime.threads import SLICE_WORK, slices, spread
from localicl_backends.contraction.kernels.annealing import anneal
from localicl_backends.contraction.kernels.trees import POWERS, ContractionTree, choose_bit, fix
from localicl_backends.shared.timings import SECONDS

#: The bits that a split chooses from, and about how many shares the work is dealt out in.
CANDIDATES = 16
SHARES = 32
#: Slices are kept between passes in at most so many bytes, and this share of the free memory.
KEPT_BYTES, KEPT_SHARE = 1 << 27, 0.02
#: A slice that fits in memory stays whole if its halves would take over this many times its work.
WASTEFUL = 1.2
#: The temperatures at which annealing begins: to explore, and to mend a tree after a small change.
HOT = 0.8
WARM = 0.3
#: This share of an annealing is at a temperature of 0.
QUENCH = 0.02
#: Mending takes this share of the time that the slice is expected to take, and at most so many seconds.
MENDING_SHARE = 1 / 40
LONGEST_MENDING = 0.2
#: The work of all slices goes as their number to this power. It was fitted on random formulas, where
#: propagation through hard functions makes slicing a gain.
HARD_SLICING = -0.3
SOFT_SLICING = 0.05
#: A rotation takes as long as so many more words in each set would, and so many loop steps for each word.
TRY_WORDS = 2
WORD_STEPS = 4
#: The bytes that a literal takes in Python's lists, and the bits that a byte of a Python integer holds.
LISTED_BYTES, BITS_A_BYTE = 56, 7.5


@dataclass(frozen=True)
class Slice:
    """A partial assignment, and a tree for what it leaves."""

    net: Network
    pairs: Array
    outputs: Array
    #: It is split until its tensors hold at most so many entries in all. The first is kept to where that
    #: adds little work, and the second always.
    best_entries: float
    max_entries: float
    #: The tree's loop steps, and the entries of its tensors.
    work: float = 0.0
    entries: float = 0.0
    #: Whether it keeps its halves, and they theirs, for later passes.
    remembers: bool = False

    @staticmethod
    def whole(formula: Formula, best_entries: float, max_entries: float) -> Slice | None:
        """With the tree of an elimination order. None if propagation finds a conflict."""
        net = network_of(formula)
        if settle(net) < 0:
            return None
        outputs = np.zeros(formula.n // 64 + 1, np.int64)
        return Slice(net, _bucket_pairs(formula), outputs, best_entries, max_entries).measured()

    @property
    def count(self) -> float:
        """Roughly into how many slices it will be split."""
        return max(self.entries / self.best_entries, 1)

    @property
    def seconds(self) -> float:
        """What all of those are expected to take on one core."""
        is_hard = self.net.hard > len(self.net.state) / 2
        growth = self.count ** (HARD_SLICING if is_hard else SOFT_SLICING)
        return float(self.work * growth * SECONDS["contraction.step"])

    @property
    def _sweep_words(self) -> int:
        """The words that a try at every step goes through."""
        return (len(self.pairs) + 1) * (len(self.outputs) + TRY_WORDS)

    def tree(self, temperatures: Array = np.zeros(0)) -> ContractionTree:  # noqa: B008 (it is empty)
        nodes = 2 * len(self.pairs) + 1
        legs, under = np.empty((2, nodes, len(self.outputs)), np.int64)
        tree = ContractionTree(
            self.pairs.copy(), self.outputs, legs, under, np.empty(nodes, np.int64), np.zeros(nodes)
        )
        for first, last in slices(len(temperatures), len(temperatures) * self._sweep_words):
            checkpoint("planning")
            work = WORD_STEPS * (last - first + 1) * self._sweep_words
            anneal(self.net, tree, temperatures[first:last], first, np.empty_like(tree.pairs), work=work)
        return tree

    def _with(self, tree: ContractionTree) -> Slice:
        entries = (POWERS.take(tree.ranks, mode="clip") - 1).sum()
        return replace(self, pairs=tree.pairs, work=float(tree.costs.sum()), entries=float(entries))

    def measured(self) -> Slice:
        return self._with(self.tree())

    def annealed(self, temperature: float, seconds: float) -> Slice:
        """With a tree that took about this long to find, if that is better than the one measured."""
        sweeps = int(seconds / (SECONDS["contraction.try"] * self._sweep_words))
        if not sweeps:
            return self
        found = self._with(self.tree(np.linspace(temperature, -QUENCH * temperature, sweeps).clip(0)))
        return found if found.work < self.work else self

    def _mended(self, seconds: float) -> Slice:
        return self.annealed(WARM, min(MENDING_SHARE * seconds, LONGEST_MENDING))

    def keeping(self, bits: Array) -> Slice:
        """With a root that is a table over these bits."""
        outputs = np.zeros_like(self.outputs)
        np.bitwise_or.at(outputs, bits // 64, 1 << bits % 64)
        kept = replace(self, outputs=outputs, remembers=False).measured()
        return kept._mended(2 * kept.seconds)

    def for_passes(self) -> Slice:
        """Slicing can take as long as a pass, so its results are kept if they are small."""
        each = self.net.state.nbytes + 2 * self.net.trail.nbytes + self.pairs.nbytes
        return replace(self, remembers=2 * self.count * each < min(KEPT_BYTES, KEPT_SHARE * available()))

    def _halves(self) -> list[Slice] | None:
        """None if it is better contracted as it is."""
        return self._kept_halves if self.remembers else self._new_halves()

    @cached_property
    def _kept_halves(self) -> list[Slice] | None:
        return self._new_halves()

    def _new_halves(self) -> list[Slice] | None:
        if self.entries <= self.best_entries:
            return None
        loads = np.empty(len(self.net.assignment))
        work = 2 * WORD_STEPS * CANDIDATES * self._sweep_words
        bit = choose_bit(self.net.copy(), self.tree(), loads, CANDIDATES, work=work)
        halves = []
        for value in range(2):
            net = self.net.copy()
            if fix(net, bit, value, work=len(net.bits)) >= 0:
                halves.append(replace(self, net=net).measured()._mended(self.seconds))
        is_wasteful = sum(half.work for half in halves) > WASTEFUL * self.work
        return None if is_wasteful and self.entries <= self.max_entries else halves

    def shares(self) -> list[Slice]:
        """Enough slices to keep the cores busy, the longest first. They sum to this one."""
        done: list[Slice] = []
        todo = [self]
        while todo:
            done += [share for share in todo if share.work < self.work / SHARES]
            large = [share for share in todo if share.work >= self.work / SHARES]
            work = SLICE_WORK * any(share.entries > self.best_entries for share in large)
            splits = spread("slicing", Slice._halves, large, work)
            done += [share for share, halves in zip(large, splits) if halves is None]
            todo = [half for halves in splits for half in halves or ()]
        return sorted(done, key=lambda share: -share.work)

    def small_ones(self) -> Iterator[Slice]:
        """The slices to contract, which sum to this one."""
        halves = self._halves()
        if halves is None:
            yield self
        for half in halves or ():
            yield from half.small_ones()


def _bucket_pairs(formula: Formula) -> Array:
    """The steps of bucket elimination. Each node waits in the bucket of the earliest bit that it reads."""
    functions = formula.functions
    n = formula.n
    leg_bytes = (len(functions) + n) * n / BITS_A_BYTE
    make_room(LISTED_BYTES * len(functions.bits) + leg_bytes, "planning a contraction")
    ranks = decomposition(functions, n).ranks
    read = [*unflatten(functions.starts, ranks[functions.bits]), *ranks[:, None].tolist(), []]
    # Each node's legs, as a set of ranks in an integer. All have the last bucket, which sums out no bit.
    legs = []
    for own in read:
        checkpoint()
        legs.append(sum(1 << rank for rank in own) | 1 << n)
    buckets: list[list[int]] = [[] for _ in range(n + 1)]
    for node in sorted(range(len(legs)), key=lambda node: node < len(functions)):
        buckets[min(read[node], default=n)].append(node)
    pairs = []
    for rank, nodes in enumerate(buckets):
        checkpoint()
        node = nodes[0]
        for other in nodes[1:]:
            pairs.append((node, other))
            node = len(legs)
            legs.append(0)
        if rank < n:
            later = reduce(or_, (legs[member] for member in nodes)) >> rank + 1
            legs[node] = later << rank + 1
            buckets[rank + (later & -later).bit_length()].append(node)
    return np.array(pairs, np.int64).reshape(-1, 2)
