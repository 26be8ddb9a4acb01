"""Helpers for kernels that keep 64 truth values in a word."""

from __future__ import annotations

from typing import Any

import numpy as np

from localicl.runtime.kernels import helper, vector


@vector(lambda word: (int(word) % 2**64).bit_count())
def ones(word: int) -> int:
    """The number of 1s. The compiler knows this idiom, and emits one instruction for it."""
    x: Any = np.uint64(word)
    x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)
    x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((x * np.uint64(0x0101010101010101)) >> np.uint64(56)))


@vector(lambda word: (int(word) & -int(word)).bit_length() - 1 if word else 64)
def lowest(word: int) -> int:
    """The place of the lowest 1, or 64 if there is none."""
    return ones(~word & (word - 1))


@helper
def single(bit: int) -> int:
    """The word in which only this bit of a set is 1. That word is number `bit >> 6`."""
    return int(np.int64(1) << (bit & 63))


@vector(lambda index: index)
def unsigned(index: int) -> int:
    """An index below 2^32 that compiled code need not test for being negative."""
    return int(np.uint32(index))
