"""Keeping NumPy's work on large arrays within the limits, which it cannot check while a call runs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from localicl.arrays import Array
from localicl.runtime.limits import checkpoint, reserve

#: Work on up to so many entries is done in one go. Anything larger is cut into blocks of about this size.
BLOCK_ENTRIES = 1 << 16
#: The most bytes of temporaries that work on a block takes for each entry.
ENTRY_BYTES = 64
#: Fewer bytes than this are allocated with no look at the limits.
_UNCHECKED_BYTES = 1 << 20


def make_room(size: float, what: str) -> None:
    """Stands before a NumPy call that allocates so many bytes, and takes time in step with them.

    Callers count the arrays that are alive at once, so 24 bytes an entry means three arrays of int64.
    """
    if size > _UNCHECKED_BYTES:
        checkpoint()
        reserve(size, what)


def row_blocks(starts: Array, what: str) -> Iterator[slice]:
    """Runs of the rows of a ragged array, with room made for the work on each. A long row stands alone."""
    if starts[-1] <= BLOCK_ENTRIES:
        yield slice(0, len(starts) - 1)
        return
    cuts = starts.searchsorted(np.arange(BLOCK_ENTRIES, starts[-1], BLOCK_ENTRIES))
    for first, last in pairwise(sorted({0, *cuts.tolist(), len(starts) - 1})):
        checkpoint()
        reserve(ENTRY_BYTES * int(starts[last] - starts[first]), what)
        yield slice(first, last)
