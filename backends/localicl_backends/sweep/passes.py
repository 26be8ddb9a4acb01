"""Passes over all the blocks of a formula, on all cores."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes
from localicl.engine.arithmetic import Arithmetic, reduce
from localicl.runtime.limits import checkpoint
from localicl.runtime.threads import SLICE_WORK, summed
from localicl_backends.shared.enumeration import STEPS_A_SECOND, Sums, piece_length
from localicl_backends.shared.layers import Layers
from localicl_backends.sweep import kernels
from localicl_backends.sweep.blocks import Blocks, tabulated
from localicl_backends.sweep.cost import SCRATCH_BYTES, Sizes
from localicl_backends.sweep.layout import masks_of
from localicl_backends.sweep.weighing import Scratch, Weighing, weighing_of

T = TypeVar("T")

#: A piece of a pass has at most so many descriptions, so that a double holds the sum of their residues.
LONGEST_PIECE = 1 << 27
#: So few probes on a single block take too little time to be worth estimating.
FEW_PROBES = 100


class Passes:
    def __init__(self, formula: Formula) -> None:
        self.formula = formula
        self.layers = Layers(formula, 2**formula.n)
        self.sizes = Sizes(self.layers, formula.weights)
        #: Whether each block has a model, once they have been counted.
        self._is_live: Array | None = None
        #: If there is only one block, its codes from that count. They are 0 at the models.
        self._only_codes: Array | None = None

    @cached_property
    def blocks(self) -> Blocks:
        return tabulated(self.sizes.layout, self.layers.starts, self.layers.strides, self.sizes.codes)

    @property
    def is_tabulated(self) -> bool:
        return "blocks" in vars(self)

    @property
    def is_counted(self) -> bool:
        return "models" in vars(self)

    def scratch(self) -> Scratch:
        return Scratch.of(self.blocks, self.formula.n)

    def weighing(self, arithmetic: Arithmetic) -> Weighing:
        return weighing_of(self.layers, self.formula.weights, self.blocks.bits, arithmetic)

    def over_runs(
        self,
        task: Callable[[Array], T],
        count: int,
        seconds: float,
        add: Callable[[T, T], T],
        memory: float = 0,
    ) -> T:
        """The sum of `task` over runs of the numbers below `count`, each of which stands for a block."""
        _ = self.blocks  # Threads must not each make them.
        work = STEPS_A_SECOND * seconds
        length = min(piece_length(count, work), LONGEST_PIECE // self.sizes.size)

        def piece(first: int) -> T:
            return task(np.arange(first, min(first + length, count)))

        memory += SCRATCH_BYTES * self.sizes.size
        return summed("sweeping", piece, range(0, count, length), work, memory, add)

    def over_blocks(
        self, task: Callable[[Array], T], seconds: float, add: Callable[[T, T], T], memory: float = 0
    ) -> T:
        """The same over the blocks that may have a model."""

        def piece(run: Array) -> T:
            return task(run if self._is_live is None else run[self._is_live[run]])

        return self.over_runs(piece, self.sizes.blocks, seconds, add, memory)

    def _find_models(self, chosen: Array, numbers: Array) -> Array:
        counts = np.empty(len(chosen), np.int64)
        work = len(chosen) * self.sizes.calls(0)
        scratch = self.scratch()
        kernels.find_models(self.blocks, chosen, counts, numbers, scratch, work=work)
        if self.sizes.blocks == 1 and len(chosen):
            self._only_codes = scratch.codes
        return counts

    @cached_property
    def models(self) -> int:
        """The number of descriptions that meet the hard functions."""
        if not self.layers.has_hard:
            return 1 << self.formula.n
        is_live = np.zeros(self.sizes.blocks, bool)

        def count(chosen: Array) -> int:
            counts = self._find_models(chosen, np.zeros(0, np.int64))
            is_live[chosen[counts > 0]] = True
            return int(counts.sum())

        models = self.over_blocks(count, self.sizes.count_seconds, int.__add__)
        self._is_live = is_live
        return models

    def model_numbers(self) -> Array:
        """Those descriptions, with their bits as binary digits. There must be hard functions."""
        numbers = np.empty(self.models, np.int64)
        if self._only_codes is not None:
            return np.flatnonzero(self._only_codes == 0)
        assert self._is_live is not None
        live = np.flatnonzero(self._is_live)
        length = piece_length(len(live), STEPS_A_SECOND * len(live) * self.sizes.fill_seconds)
        found = 0
        for first in range(0, len(live), length):
            checkpoint("listing", first, len(live))
            found += self._find_models(live[first : first + length], numbers[found:]).sum()
        return numbers

    def _batches(self, probes: Array, seconds: float) -> Iterator[Array]:
        """The probes of a pass that takes so long: all at once, unless one block takes over a slice."""
        length = math.ceil(len(probes) / (1 + STEPS_A_SECOND * seconds / self.sizes.blocks // SLICE_WORK))
        for first in range(0, len(probes), max(length, 1)):
            checkpoint()
            yield probes[first : first + length]

    def sums(self, probes: Probes, arithmetic: Arithmetic) -> Sums:
        masks = masks_of(probes.starts, probes.bits)
        order = (masks & self.sizes.size - 1).argsort()
        seconds = self.sizes.sums_seconds(probes) if self.sizes.blocks > 1 or len(masks) > FEW_PROBES else 0
        weighing = self.weighing(arithmetic)
        calls = self.sizes.calls(len(masks))

        def read(chosen: Array) -> Sums:
            bins = np.zeros(probes.offsets[-1])
            scale = np.full(1, -np.inf)
            scratch = self.scratch()
            for some in self._batches(order, seconds):
                arguments = (self.blocks, chosen, weighing, probes, masks, some, bins, scale, scratch)
                kernels.weigh_bins(*arguments, work=len(chosen) * calls)
            return Sums(reduce(bins, arithmetic), float(scale[0]))

        add: Callable[[Sums, Sums], Sums] = partial(_added, arithmetic)
        with kernels.weigh_bins.on_useful_cores(self.sizes.blocks * calls):
            return self.over_blocks(read, seconds, add, memory=16 * probes.offsets[-1])

    def census(self, probes: Probes) -> Array:
        shape = (probes.offsets[-1], self.layers.sizes[-1] + 1)
        seconds = self.sizes.census_seconds(probes)
        calls = self.sizes.calls(len(probes.kinds))

        def count(chosen: Array) -> Array:
            census = np.zeros(shape, np.int64)
            scratch = self.scratch()
            codes = np.empty_like(scratch.codes)
            for some in self._batches(np.arange(len(probes.kinds)), seconds):
                kernels.take_census(
                    self.blocks, chosen, probes, some, census, codes, scratch, work=len(chosen) * calls
                )
            return census

        with kernels.take_census.on_useful_cores(self.sizes.blocks * calls):
            return self.over_blocks(count, seconds, lambda a, b: a + b, memory=16 * math.prod(shape))[:, :-1]


def _added(arithmetic: Arithmetic, first: Sums, second: Sums) -> Sums:
    heavy, light = (first, second) if first.scale >= second.scale else (second, first)
    if light.scale == -math.inf:
        return heavy
    root = 2.0 ** ((light.scale - heavy.scale) / 2)
    return Sums(reduce(heavy.bins + light.bins * root * root, arithmetic), heavy.scale)
