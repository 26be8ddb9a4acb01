"""Kernels on a list of descriptions that is stored by *columns*, 32 descriptions to a word.

Each takes the (n, words) `columns` of a `Listed`. A probe's tallies are added up a word at a time, with each
of their binary digits in a *plane* of its own (bit slicing; Knuth, TAOCP 7.1.3).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.probes import Probes, probes_of
from localicl.model.functions import THRESHOLD, XOR, Functions
from localicl.runtime.kernels import Kernel, helper, vector
from localicl.runtime.words import lowest
from localicl_backends.shared.carrying import Curve, carry
from localicl_backends.shared.rows import add_errors, count_codes, file

WORD = 32
#: The words that have a single 1. A shift in their place would be compiled for 64 bits, at half the speed.
_SINGLES = 1 << np.arange(WORD, dtype=np.uint32)


class Scratch(NamedTuple):
    #: (WORD + 1, chunk / WORD) words. The last row holds carries.
    planes: Array
    #: (chunk,) int32.
    tallies: Array

    @staticmethod
    def of(chunk: int) -> Scratch:
        words = -(-max(chunk, 1) // WORD)
        return Scratch(np.empty((WORD + 1, words), np.uint32), np.empty(words * WORD, np.int32))


class Tests(NamedTuple):
    """Some functions: their tallies as probes, and their `zeros`, `offsets` and `values`."""

    probes: Probes
    zeros: Array
    offsets: Array
    values: Array

    @staticmethod
    def of(functions: Functions) -> Tests:
        return Tests(probes_of(functions), functions.zeros, functions.offsets, functions.values)


@vector(lambda out, row, mask: np.bitwise_xor(row, np.uint32(mask), out=out))
def _load(out: Array, row: Array, mask: int) -> None:
    for i in range(len(out)):
        out[i] = row[i] ^ np.uint32(mask)


@vector(lambda plane, carries: np.bitwise_xor(plane, carries, out=plane))
def _flip(plane: Array, carries: Array) -> None:
    for i in range(len(plane)):
        plane[i] ^= carries[i]


@vector(lambda plane, carries: np.bitwise_or(plane, carries, out=plane))
def _saturate(plane: Array, carries: Array) -> None:
    for i in range(len(plane)):
        plane[i] |= carries[i]


def _half_add_whole(plane: Array, carries: Array) -> None:
    plane ^= carries
    carries &= ~plane


@vector(_half_add_whole)
def _half_add(plane: Array, carries: Array) -> None:
    for i in range(len(plane)):
        before = plane[i]
        plane[i] = before ^ carries[i]
        carries[i] &= before


def _add_digit_whole(tallies: Array, plane: Array, step: int) -> None:
    tallies += np.unpackbits(plane.view(np.uint8), bitorder="little") * np.int32(step)


@vector(_add_digit_whole)
def _add_digit(tallies: Array, plane: Array, step: int) -> None:
    for at in range(len(plane)):
        word = plane[at]
        own = tallies[at * WORD : (at + 1) * WORD]
        for i in range(len(own)):
            own[i] += np.int32(step) if np.uint32(word & _SINGLES[i]) else np.int32(0)


@helper
def _find_tallies(
    columns: Array, first: int, last: int, probes: Probes, probe: int, scratch: Scratch
) -> None:
    """Sets `scratch.tallies` to a probe's, on the descriptions from `first`, which starts a word, to `last`.

    An XOR's are 0 or 1. A threshold's may be too low once they have reached its last bin.
    """
    start = first // WORD
    words = (last - first + WORD - 1) // WORD
    kind = probes.kinds[probe]
    highest = probes.offsets[probe + 1] - probes.offsets[probe] - 1
    top = 0
    while 1 << top < highest:
        top += 1
    for digit in range(top + 1):
        scratch.planes[digit, :words] = 0
    carries = scratch.planes[WORD, :words]
    for j in range(probes.starts[probe], probes.starts[probe + 1]):
        column = columns[probes.bits[j], start : start + words]
        _load(carries, column, 0 if probes.signs[j] else (1 << WORD) - 1)
        if kind == THRESHOLD:
            for digit in range(top):
                _half_add(scratch.planes[digit, :words], carries)
            _saturate(scratch.planes[top, :words], carries)
        else:
            _flip(scratch.planes[0 if kind == XOR else lowest(probes.steps[j]), :words], carries)
    tallies = scratch.tallies[: words * WORD]
    tallies[:] = 0
    for digit in range(top + 1):
        _add_digit(tallies, scratch.planes[digit, :words], 1 << digit)


@helper
def _add_failures(
    out: Array, columns: Array, first: int, tests: Tests, f: int, stride: int, scratch: Scratch
) -> None:
    """Adds `stride` to `out[i]` if function f is 0 on description `first` + i."""
    _find_tallies(columns, first, first + len(out), tests.probes, f, scratch)
    values = tests.values[tests.offsets[f] :]
    add_errors(out, scratch.tallies[: len(out)], 0, tests.probes.kinds[f], tests.zeros[f], values, stride)


@Kernel
def add_codes(
    columns: Array, first: int, tests: Tests, chosen: Array, strides: Array, codes: Array, scratch: Scratch
) -> None:
    """Adds `strides[f]` to the code of each description on which a chosen function f is 0.

    codes  (any,) uint32  in and out  Those of the descriptions from `first`, which starts a word.
    """
    for at in range(0, len(codes), len(scratch.tallies)):
        own = codes[at : at + len(scratch.tallies)]
        for f in chosen:
            _add_failures(own, columns, first + at, tests, f, strides[f], scratch)


@Kernel
def weigh_bins(
    columns: Array, weights: Array, probes: Probes, chosen: Array, bins: Array, scratch: Scratch
) -> None:
    """Adds each description's weight to the bin that it falls in, for each chosen probe.

    weights  (descriptions,)  in
    bins     (all bins,)      in and out
    """
    for first in range(0, len(weights), len(scratch.tallies)):
        own = weights[first : first + len(scratch.tallies)]
        for probe in chosen:
            _find_tallies(columns, first, first + len(own), probes, probe, scratch)
            its_bins = bins[probes.offsets[probe] : probes.offsets[probe + 1]]
            file(its_bins, scratch.tallies[: len(own)], 0, own, probes.kinds[probe])


@Kernel
def take_census(
    columns: Array, codes: Array, probes: Probes, chosen: Array, census: Array, scratch: Scratch
) -> None:
    """Counts the descriptions that have each code in each bin of each chosen probe.

    codes   (descriptions,)    in
    census  (all bins, codes)  in and out
    """
    for first in range(0, len(codes), len(scratch.tallies)):
        own = codes[first : first + len(scratch.tallies)]
        for probe in chosen:
            _find_tallies(columns, first, first + len(own), probes, probe, scratch)
            its_bins = census[probes.offsets[probe] : probes.offsets[probe + 1]]
            count_codes(its_bins, scratch.tallies[: len(own)], own, probes.kinds[probe])


@Kernel
def carry_chunk(
    columns: Array,
    first: int,
    logs: Array,
    tests: Tests,
    start: int,
    curve: Curve,
    rows: Array,
    order: Array,
    scratch: Scratch,
) -> None:
    """Adds the descriptions from `first`, which starts a word, to the curve of an episode.

    logs   (2, size)            scratch  At first, row 0 has their priors as base-2 logarithms.
    tests                       in       The episode's agreements are those from `start`.
    rows   (steps, size) uint8  scratch
    order  (steps,)             in       0, 1, 2 and so on.
    """
    for step in order:
        rows[step, :] = 0
        _add_failures(rows[step, : logs.shape[1]], columns, first, tests, start + step, 1, scratch)
    carry(curve, rows, order, logs[0], logs[1])
