"""How a sweep cuts up the bits, and what that asks of each function.

*Low* bits index the lanes of a row, *middle* bits the rows of a block, and *high* bits number the blocks.
"""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array, row_sums
from localicl.model.functions import TABLE, THRESHOLD, XOR, Functions

LOW_BITS = 8
#: A block's weights fit the second-level cache.
BLOCK_BITS = 16
#: Each XOR is visited for each block, so very many of them make larger blocks worth their cache misses.
LARGEST_BLOCK_BITS = 20
#: Making a row takes as long as adding it to so many blocks.
ROW_REUSE = 10


def masks_of(starts: Array, bits: Array) -> Array:
    """The bits that each function or probe reads, as a word."""
    return row_sums(starts, 1 << bits)


def count_of(masks: Array) -> Array:
    counts: Array = np.bitwise_count(masks).astype(np.int64)
    return counts


class Layout:
    """With its high bits fixed, a function takes one of a few *variants*, each with some *terms*."""

    def __init__(self, functions: Functions, n: int, low: int, bits: int) -> None:
        self.functions = functions
        self.n = n
        self.low = min(n, low)
        self.bits = min(n, bits)
        self.blocks = 1 << n - self.bits
        self.masks = masks_of(functions.starts, functions.bits)
        self.terms = 1 << count_of((self.masks & (1 << self.bits) - 1) >> self.low)
        high = count_of(self.masks >> self.bits)
        # A threshold is always 1 once enough of its high literals are true.
        enough = np.where(functions.kinds == THRESHOLD, functions.zeros, 1)
        self.variants = np.where(functions.kinds == TABLE, 1 << high, np.minimum(high, enough) + 1)
        #: Which functions are summed by a Walsh-Hadamard transform, which are summed once for all blocks,
        #: and which have rows of their own.
        self.is_spectral = np.zeros(len(functions), bool)
        self.is_constant = self.is_spectral
        self.has_rows = ~self.is_spectral

    @staticmethod
    def for_sums(functions: Functions, n: int, layers: int) -> Layout:
        """For the sum of the functions' errors, where no function is wanted by itself."""
        is_xor = functions.kinds == XOR
        xors = int(np.count_nonzero(is_xor))
        bits = BLOCK_BITS
        if xors == len(functions):
            bits = min(max(xors.bit_length(), BLOCK_BITS), LARGEST_BLOCK_BITS)
        layout = Layout(functions, n, LOW_BITS, bits)
        if xors:
            rows = layout.terms[is_xor].sum() * (1 + ROW_REUSE / layout.blocks)
            if rows > layers * layout.transform_rows:
                layout.is_spectral = is_xor
        layout.is_constant = (layout.variants == 1) & ~layout.is_spectral
        layout.has_rows = ~(layout.is_constant | layout.is_spectral)
        return layout

    @property
    def block_rows(self) -> int:
        return 1 << self.bits - self.low

    @property
    def transform_rows(self) -> int:
        """The rows that a Walsh-Hadamard transform of one block writes."""
        return self.bits * self.block_rows

    @property
    def sizes(self) -> Array:
        """The rows that each function keeps."""
        sizes: Array = self.variants * self.terms * self.has_rows
        return sizes
