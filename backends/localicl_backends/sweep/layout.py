"""How a sweep cuts up the bits, and what that asks of each function.

*Low* bits index the lanes of a row, *middle* bits the rows of a block, and *high* bits number the blocks.
"""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array, row_sums
from localicl.caching import cached_property
from localicl.model.functions import TABLE, THRESHOLD, XOR, Functions
from localicl.runtime.limits import budget, checkpoint

LOW_BITS = 8
#: A block's weights fit the second-level cache.
BLOCK_BITS = 16
#: Each XOR is visited for each block, so very many of them make larger blocks worth their cache misses.
LARGEST_BLOCK_BITS = 20
#: Making a row takes as long as adding it to so many blocks.
ROW_REUSE = 10
#: Smaller blocks have fewer terms. They are taken if the rows would pass this share of the memory limit,
#: at so many bytes an entry, for as long as that leaves at most so many high bits.
TABLE_SHARE = 0.4
USUAL_CODE_BYTES = 2
MOST_HIGH_BITS = 26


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
        #: Which functions are summed by a Walsh-Hadamard transform, and which have rows of their own. The
        #: others are the same in every block, and are summed once for all.
        self.is_spectral = np.zeros(len(functions), bool)
        self.has_rows = ~self.is_spectral

    @staticmethod
    def for_sums(functions: Functions, n: int, layers: int) -> Layout:
        """For the sum of the functions' errors, where no function is wanted by itself."""
        is_xor = functions.kinds == XOR
        xors = int(np.count_nonzero(is_xor))
        bits = BLOCK_BITS
        if xors == len(functions):
            bits = min(max(xors.bit_length(), BLOCK_BITS), LARGEST_BLOCK_BITS)
        room = TABLE_SHARE * budget().memory / USUAL_CODE_BYTES
        layouts = []
        for size in range(bits, max(LOW_BITS, min(n - MOST_HIGH_BITS, bits) - 1), -1):
            layouts.append(Layout(functions, n, LOW_BITS, size))
            layouts[-1]._sort_functions(is_xor, layers)
            if layouts[-1].cells(layers) <= room:
                return layouts[-1]
            checkpoint()
        return min(layouts, key=lambda layout: layout.cells(layers))

    def _sort_functions(self, is_xor: Array, layers: int) -> None:
        if (self.terms @ is_xor) * (1 + ROW_REUSE / self.blocks) > layers * max(self.transform_rows, 1):
            self.is_spectral = is_xor
        self.has_rows = (self.variants > 1) & ~self.is_spectral

    def cells(self, layers: int) -> int:
        """The entries of the functions' rows and of the layers' constant parts."""
        return (int(self.sizes.sum()) << self.low) + (layers << self.bits)

    @property
    def block_rows(self) -> int:
        return 1 << self.bits - self.low

    @property
    def transform_rows(self) -> int:
        """The rows that a Walsh-Hadamard transform of one block writes."""
        return self.bits * self.block_rows

    @cached_property
    def sizes(self) -> Array:
        """The rows that each function keeps."""
        sizes: Array = self.variants * self.terms * self.has_rows
        return sizes
