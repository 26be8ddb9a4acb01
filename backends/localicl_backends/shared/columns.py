"""A list of descriptions, stored by columns: bit i of column b is bit b of description i."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.probes import Probes
from localicl.model.functions import Functions
from localicl.runtime.kernels import Kernel
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import slices, spread
from localicl_backends.shared import planes
from localicl_backends.shared.planes import Scratch, Tests

WORD = planes.WORD
#: The descriptions that machine code takes at a time, which fit the fastest cache. NumPy prefers more.
COMPILED_CHUNK = 1 << 12
INTERPRETED_CHUNK = 1 << 16
#: Descriptions are unpacked in pieces of about so many bytes.
PIECE_BYTES = 1 << 22
#: The steps that one description takes for each probe, and for each plane that a literal is added to.
PROBE_STEPS = 0.5
PLANE_STEPS = 0.004
#: The interpreter's seconds for each probe and description, and for each such plane of a chunk.
PROBE_PACE = 6e-9
PLANE_PACE = 2e-6
#: So few numbers are quicker to turn into columns all at once than a bit at a time.
FEW_NUMBERS = 1000


class Listed(NamedTuple):
    #: (n, words) uint32. The last word may end in padding.
    columns: Array
    size: int


def blank(n: int, size: int) -> Array:
    """The columns of so many descriptions whose bits are all 0."""
    return np.zeros((n, -(-size // WORD)), np.uint32)


def packed(truths: Array) -> Array:
    """The columns for an (n, descriptions) array of bits."""
    columns = blank(*truths.shape)
    octets = np.packbits(truths, axis=1, bitorder="little")
    columns.view(np.uint8)[:, : octets.shape[1]] = octets
    return columns


def from_numbers(numbers: Array, n: int) -> Listed:
    """The descriptions whose bits are the binary digits of these int64 numbers, the first of them lowest."""
    if len(numbers) <= FEW_NUMBERS:
        digits = np.unpackbits(numbers.view(np.uint8).reshape(-1, 8), axis=1, count=n, bitorder="little")
        return Listed(packed(digits.T), len(numbers))
    columns = blank(n, len(numbers))
    for bit, column in enumerate(columns.view(np.uint8)):
        if bit % 8 == 0:
            octets = numbers.view(np.uint8)[bit // 8 :: 8].copy()
        column[: (len(numbers) + 7) // 8] = np.packbits(octets & 1 << bit % 8, bitorder="little")
    return Listed(columns, len(numbers))


def truths_at(listed: Listed, places: Array) -> Array:
    """The (n, places) bits of some of the descriptions."""
    truths: Array = listed.columns.view(np.uint8).take(places >> 3, axis=1)
    truths >>= (places & 7).astype(np.uint8)
    truths &= 1
    return truths


def taken(listed: Listed, places: Array) -> Listed:
    """The list of the descriptions at these places, which must increase."""
    n = len(listed.columns)
    if len(places) == listed.size:
        return listed
    reserve(len(places) * n / 8, "the list of descriptions")
    columns = blank(n, len(places))
    words = PIECE_BYTES // (WORD * n + 1) + 1
    for word in range(0, columns.shape[1], words):
        checkpoint()
        columns[:, word : word + words] = packed(
            truths_at(listed, places[word * WORD : (word + words) * WORD])
        )
    return Listed(columns, len(places))


def _planes(probes: Probes) -> float:
    """About how many planes the literals are added to, if the probes are much alike."""
    return len(probes.bits) * (1 + math.log2(int(probes.offsets[-1]) / max(len(probes.kinds), 1) or 1))


def reading_steps(probes: Probes) -> float:
    """What it takes to find all the tallies of one description."""
    return PROBE_STEPS * len(probes.kinds) + PLANE_STEPS * _planes(probes)


def interpreted_seconds(probes: Probes, size: float) -> float:
    """What it takes to find all the tallies of so many descriptions without machine code."""
    chunks = 1 + size / INTERPRETED_CHUNK
    return len(probes.kinds) * size * PROBE_PACE + chunks * _planes(probes) * PLANE_PACE


def _call(kernel: Kernel, arguments: tuple[Any, ...], size: int, seconds: float) -> None:
    """Calls a kernel on so many descriptions, with scratch that suits its tier."""
    chunk = min(size, COMPILED_CHUNK if size <= COMPILED_CHUNK or kernel.is_native else INTERPRETED_CHUNK)
    kernel(*arguments, Scratch.of(chunk), work=seconds, pace=1.0)


def read(kernel: Kernel, listed: Listed, values: Array, probes: Probes, out: Array) -> Array:
    """Runs a kernel that files a value for each description in `out`, with the probes shared among cores."""
    work = listed.size * reading_steps(probes)
    spans = slices(len(probes.kinds), work)
    seconds = interpreted_seconds(probes, listed.size) / len(spans)

    def piece(span: tuple[int, int]) -> None:
        _call(kernel, (listed.columns, values, probes, np.arange(*span), out), listed.size, seconds)

    spread("queries", piece, spans, work)
    return out


def codes_of(listed: Listed, tests: Tests, chosen: Array, strides: Array) -> Array:
    """For each description, the sum of the strides of those chosen functions that are 0 on it."""
    codes = np.zeros(listed.size, np.uint32)
    share = len(chosen) / max(len(strides), 1)
    work = share * listed.size * reading_steps(tests.probes)
    # Short rows would be slow, so the functions are cut up too if the list alone gives too few pieces.
    spans = slices(-(-listed.size // INTERPRETED_CHUNK), work)
    runs = slices(len(chosen), work / len(spans))
    seconds = share * interpreted_seconds(tests.probes, listed.size) / len(spans) / len(runs)

    def piece(span: tuple[int, int]) -> None:
        first = span[0] * INTERPRETED_CHUNK
        own = codes[first : span[1] * INTERPRETED_CHUNK]
        for run in runs:
            checkpoint()
            arguments = (listed.columns, first, tests, chosen[slice(*run)], strides, own)
            _call(planes.add_codes, arguments, len(own), seconds)

    spread("listing", piece, spans, work)
    return codes


def meeting(listed: Listed, hard: Functions) -> Array:
    """The places of the descriptions on which these functions are all 1."""
    failures = codes_of(listed, Tests.of(hard), np.arange(len(hard)), np.ones(len(hard), np.int64))
    return np.flatnonzero(failures == 0)
