"""From rows of text to a byte for each cell, a batch at a time."""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.errors import InputError, brief
from localicl.formats.tables.rows import JOINT, Row
from localicl.formats.tables.words import TEXT, meaning

#: A cell's key is its first eight bytes as one integer. These masks keep so many of them.
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
#: Fibonacci hashing: a key's slot is the top bits of its product with 2^64 over the golden ratio.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SLOT_BITS = 14


class Coder:
    """Gives a code to each spelling of an entry. Code 0 is for any other text, which is kept apart."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.spellings = ["(text)", ""]
        #: The cells whose code is 0, by column and row.
        self.texts: dict[int, dict[int, str]] = {}
        self._rows = 0
        self._known = {b"": 1}
        # A hash table of the spellings that are short enough to be told by their keys. The key 0 is "".
        self._keys = np.zeros(1 << _SLOT_BITS, np.uint64)
        self._codes = np.ones(1 << _SLOT_BITS, np.uint8)

    def coded(self, rows: list[Row]) -> Array:
        """The codes of the next rows, flat. Each row must have `width` cells."""
        data = JOINT.join(["", *(row.joined for row in rows), " " * 8]).encode(errors="replace")
        joints = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(JOINT))
        before = joints[:-1]
        lengths = joints[1:] - before - 1
        windows = np.ndarray(len(data) - 8, "<u8", data, offset=1, strides=1)
        keys = windows[before] & _MASKS.take(lengths, mode="clip")
        slots = (keys * _MULTIPLIER >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
        codes: Array = self._codes.take(slots)
        misses = np.flatnonzero(self._keys.take(slots) != keys)
        spans = zip(misses.tolist(), (before[misses] + 1).tolist(), joints[misses + 1].tolist())
        codes[misses] = [self._known.get(data[a:b]) or self._new(data[a:b], at) for at, a, b in spans]
        short = misses[(lengths[misses] < 8) & (codes[misses] != 0)]
        self._keys[slots[short]] = keys[short]
        self._codes[slots[short]] = codes[short]
        self._rows += len(rows)
        return codes

    def _new(self, cell: bytes, at: int) -> int:
        text = cell.decode().strip()
        if meaning(text) == TEXT:
            row, column = divmod(at, self.width)
            self.texts.setdefault(column, {})[self._rows + row] = text
            return 0
        if text not in self.spellings:
            if len(self.spellings) > np.iinfo(np.uint8).max:
                raise InputError(f"the entries are spelt in too many ways, such as {brief(text)}")
            self.spellings.append(text)
        return self._known.setdefault(cell, self.spellings.index(text))
