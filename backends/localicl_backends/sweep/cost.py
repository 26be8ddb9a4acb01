"""What a sweep will take. Times are in seconds on one core."""

from __future__ import annotations

import numpy as np

from localicl.caching import cached_property
from localicl.compile.probes import Probes
from localicl.model.prior import Weights
from localicl_backends.shared.layers import Layers
from localicl_backends.shared.timings import SECONDS
from localicl_backends.sweep.blocks import LITERAL_BYTES, code_type
from localicl_backends.sweep.layout import BLOCK_BITS, Layout, count_of, masks_of
from localicl_backends.sweep.weighing import fits_floats

#: The bytes of scratch that are touched for each description of a block.
SCRATCH_BYTES = 24
#: The bytes that describe a function, and that each block takes when descriptions are picked.
FUNCTION_BYTES = 100
PICKING_BYTES = 32
#: Probes share their partial sums. So q of them take about this power of q passes over a block.
SHARING = 0.7
#: A probe's fixed work on a block is that of so many cells of its table.
PROBE_CELLS = 60
#: Leaving logarithms takes as long as so many more layers.
LOGARITHM_LAYERS = 2
#: The interpreter's steps for a function's or probe's part in a block, for each row, and for a whole pass.
ITEM_CALLS = 10
ROW_CALLS = 1.5
PASS_CALLS = 80
#: It places so many XORs in a spectrum in one step.
XORS_A_CALL = 30


class Sizes:
    """The operations that the passes of a sweep take."""

    def __init__(self, layers: Layers, weights: Weights) -> None:
        self.layers = layers
        self.weights = weights
        self.layout = layout = Layout.for_sums(layers.functions, len(weights.index), len(layers))
        self.blocks = layout.blocks
        #: The descriptions in a block.
        self.size = 1 << layout.bits
        #: The most in a layer, with a spare one that marks the descriptions that fail a hard function.
        self.codes = max(layers.sizes) + (layers.has_hard and len(layers) > 1)
        self._code_bytes: int = code_type(layout, self.codes).itemsize
        self._tabled = int(np.count_nonzero(layout.has_rows))
        self._xors = int(np.count_nonzero(layout.is_spectral))
        self._rows = float(layout.terms @ layout.has_rows)
        self._butterfly_rows = len(layers) * layout.transform_rows if self._xors else 0

    @property
    def table_seconds(self) -> float:
        layout = self.layout
        rows = float((layout.variants * layout.terms) @ ~layout.is_spectral)
        return SECONDS["sweep.table"] * (rows + len(layout.terms))

    def memory(self, cores: int) -> float:
        layout = self.layout
        cells = layout.cells(len(self.layers))
        functions = (
            FUNCTION_BYTES * len(layout.terms)
            + LITERAL_BYTES * len(layout.functions.bits)
            + 16 * sum(self.layers.sizes)
        )
        return cells * self._code_bytes + functions + SCRATCH_BYTES * self.size * min(cores, self.blocks)

    @cached_property
    def fill_seconds(self) -> float:
        """For the codes of one block."""
        transforms = len(self.layers) * SECONDS["sweep.block"] * self.size / (1 << BLOCK_BITS)
        rows = (self._rows + self._butterfly_rows) * SECONDS["sweep.row"]
        return (transforms + rows) * self._code_bytes + (self._tabled + self._xors) * SECONDS[
            "sweep.function"
        ]

    @cached_property
    def weigh_seconds(self) -> float:
        """For the weights of one block."""
        passes = len(self.layers) + (not self.weights.is_uniform)
        if not fits_floats(self.layers, self.weights):
            passes += LOGARITHM_LAYERS
        return self.fill_seconds + passes * self.size * SECONDS["sweep.weigh"]

    @property
    def count_seconds(self) -> float:
        return self.blocks * (self.fill_seconds + self.size * SECONDS["sweep.count"])

    def sums_seconds(self, probes: Probes) -> float:
        cells = 1 << count_of(masks_of(probes.starts, probes.bits) & self.size - 1)
        partial_sums = min(len(cells) ** SHARING, cells.max(initial=1)) * self.size * SECONDS["sweep.weigh"]
        filing = (cells.sum() + PROBE_CELLS * len(cells)) * SECONDS["sweep.cell"]
        return float(self.blocks * (self.weigh_seconds + partial_sums + filing))

    def census_seconds(self, probes: Probes) -> float:
        return self.blocks * (self.fill_seconds + len(probes.kinds) * self.size * SECONDS["sweep.profile"])

    def calls(self, probes: int) -> float:
        """The interpreter's steps for one block, with so many probes."""
        passes = (len(self.layers) + probes**SHARING) * PASS_CALLS * self.size / (1 << BLOCK_BITS)
        items = ITEM_CALLS * (self._tabled + 2 * probes) + self._xors / XORS_A_CALL
        return float(passes + items + ROW_CALLS * self._rows + self._butterfly_rows / 2)
