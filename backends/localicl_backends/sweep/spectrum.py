"""The errors of any number of XORs on a whole block, by one Walsh-Hadamard transform."""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.runtime.kernels import helper, vector
from localicl.runtime.words import lowest, ones


def _spectrum_whole(out: Array, masks: Array, strides: Array, high_ones: int) -> None:
    signed = np.where(np.bitwise_count(masks & high_ones) & 1, -strides, strides)
    sums = np.bincount(masks & len(out) - 1, signed, len(out)).astype(np.int64)
    sums[0] += np.abs(strides).sum()
    out[:] = sums.astype(out.dtype)


@vector(_spectrum_whole)
def _spectrum(out: Array, masks: Array, strides: Array, high_ones: int) -> None:
    """Twice an XOR's error is 1 plus or minus the Walsh function of its mask."""
    out[:] = 0
    constant = 0
    for i in range(len(masks)):
        sign = 1 - 2 * (ones(masks[i] & high_ones) & 1)
        out[np.uint32(masks[i] & len(out) - 1)] += sign * strides[i]
        constant += abs(strides[i])
    out[0] += constant


def _butterflies_whole(sums: Array, differences: Array, row: Array) -> None:
    np.add(row[::2], row[1::2], out=sums)
    np.subtract(row[::2], row[1::2], out=differences)


@vector(_butterflies_whole)
def _butterflies(sums: Array, differences: Array, row: Array) -> None:
    """One bit of a Walsh-Hadamard transform, in the form whose passes are all alike (Pease, 1968)."""
    for i in range(len(sums)):
        even = row[2 * i]
        odd = row[2 * i + 1]
        sums[i] = even + odd
        differences[i] = even - odd


@vector(lambda out, row: np.add(out, row >> 1, out=out))
def _add_halves(out: Array, row: Array) -> None:
    for i in range(len(out)):
        out[i] += row[i] >> 1


@helper
def add_xors(codes: Array, masks: Array, strides: Array, high_ones: int, spectra: Array) -> None:
    """Adds each XOR's stride to the codes of the descriptions on which it is 0.

    codes      (2^bits,)    in and out
    masks      (XORs,)      in          The bits that each reads.
    strides    (XORs,)      in          Negative for one that is 1 on the all-zero description.
    high_ones               in          The high bits that are 1 in this block.
    spectra    (2, 2^bits)  scratch
    """
    bits = lowest(len(codes))
    half = len(codes) // 2
    _spectrum(spectra[0], masks, strides, high_ones)
    for done in range(bits):
        target = spectra[1 - done % 2]
        _butterflies(target[:half], target[half:], spectra[done % 2])
    _add_halves(codes, spectra[bits % 2])
