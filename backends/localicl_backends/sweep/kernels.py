"""Passes over some blocks. Each takes their numbers as `chosen`, and room for one of them as `scratch`.

A description's *number* has its bits as binary digits, the first of them lowest.
"""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.compile.probes import Probes
from localicl.runtime.kernels import Kernel, helper, vector
from localicl_backends.shared.rows import add, count_codes, file
from localicl_backends.sweep.blocks import Blocks, fill, find_rises, list_tallies, rise
from localicl_backends.sweep.weighing import Scratch, Weighing, leave_logarithms, weigh

#: Zeros are sought first among runs of so many descriptions.
RUN = 64
#: Starting a loop takes longer than adding fewer numbers than this.
SHORTEST_RUN = 8


@vector(lambda row: len(row) - np.count_nonzero(row))
def _count_zeros(row: Array) -> int:
    count = np.int32(0)
    for i in range(len(row)):
        count = np.int32(count + (row[i] == 0))
    return int(count)


@vector(lambda row: row.min())
def _least(row: Array) -> int:
    found: int = row[0]
    for i in range(len(row)):
        found = min(found, row[i])
    return found


@vector(lambda out, row, start: np.add(np.flatnonzero(row == 0), start, out=out))
def _find_zeros(out: Array, row: Array, start: int) -> None:
    found = 0
    for at in range(0, len(row), RUN):
        run = row[at : at + RUN]
        if not _least(run):
            for i in range(len(run)):
                if found < len(out):
                    out[found] = start + at + i  # It is kept only if it is a zero, which saves a branch.
                found += run[i] == 0


@Kernel
def find_models(blocks: Blocks, chosen: Array, counts: Array, numbers: Array, scratch: Scratch) -> None:
    """Finds the descriptions that meet the hard functions, which must be layer 0.

    counts   (chosen,)        out  How many each block has.
    numbers  (all,) or (0,)   out  Their numbers, if there is room.
    """
    found = 0
    for i in range(len(chosen)):
        fill(blocks, 0, chosen[i], scratch.codes, scratch.spectra)
        counts[i] = 0 if _least(scratch.codes) else _count_zeros(scratch.codes)
        if len(numbers):
            _find_zeros(numbers[found : found + counts[i]], scratch.codes, chosen[i] << blocks.bits)
            found += counts[i]


def _sum_out_whole(out: Array, table: Array, half: int) -> None:
    pairs = table.reshape(-1, 2, half)
    np.add(pairs[:, 0], pairs[:, 1], out=out.reshape(-1, half))


@vector(_sum_out_whole)
def _sum_out(out: Array, table: Array, half: int) -> None:
    """Sums a table over the bit whose place value is `half`."""
    if half == 1:
        for i in range(len(out)):
            out[i] = table[2 * i] + table[2 * i + 1]
        return
    if half < SHORTEST_RUN:
        for i in range(len(out)):
            place = 2 * i - (i & half - 1)
            out[i] = table[np.uint32(place)] + table[np.uint32(place + half)]
        return
    for at in range(0, len(out), half):
        into = out[at : at + half]
        zero = table[2 * at : 2 * at + half]
        one = table[2 * at + half : 2 * (at + half)]
        for i in range(half):
            into[i] = zero[i] + one[i]


@helper
def _marginalise(scratch: Scratch, mask: int, before: int) -> None:
    """Sums the block's weights over the bits outside `mask`, into a table of `scratch.sums`.

    Bits are summed out from the top, so the work is shared with the mask `before` down to where they differ.
    `scratch.sizes[b]` is the table's size once bit b is passed.
    """
    for bit in range(len(scratch.sizes) - 2, -1, -1):
        if (mask ^ before) >> bit:
            size = scratch.sizes[bit + 1]
            if not mask >> bit & 1:
                _sum_out(scratch.sums[size // 2 : size], scratch.sums[size : 2 * size], 1 << bit)
                size //= 2
            scratch.sizes[bit] = size


@vector(lambda row, root: np.multiply(row * root, root, out=row))
def _shrink(row: Array, root: float) -> None:
    for i in range(len(row)):
        row[i] = row[i] * root * root


@Kernel
def weigh_bins(
    blocks: Blocks,
    chosen: Array,
    weighing: Weighing,
    probes: Probes,
    masks: Array,
    order: Array,
    bins: Array,
    scale: Array,
    scratch: Scratch,
) -> None:
    """Adds each description's weight to the bin that it falls in, for some probes. Residues are not reduced.

    masks  (probes,)    in          The bits that each probe reads.
    order  (any,)       in          The probes to read, sorted by those of their bits that lie within a block.
    bins   (all bins,)  in and out  In units of 2^`scale[0]`.
    scale  (1,)         in and out
    """
    scratch.sizes[blocks.bits] = len(scratch.codes)
    for block in chosen:
        weigh(blocks, weighing, block, scratch)
        unit = leave_logarithms(weighing, scratch.weights, scale[0])
        if unit > scale[0]:
            root = 2.0 ** ((scale[0] - unit) / 2)
            _shrink(bins, root)
            scale[0] = unit
        before = -1
        for probe in order:
            inside = masks[probe] & len(scratch.codes) - 1
            _marginalise(scratch, inside, before)
            before = inside
            start = find_rises(scratch.rises, probes, probe) + rise(
                scratch.rises, masks[probe] & block << blocks.bits
            )
            size = list_tallies(scratch.tallies, start, scratch.rises, inside)
            own = bins[probes.offsets[probe] : probes.offsets[probe + 1]]
            # A block's small terms are added up first, so that a large sum does not swallow them.
            is_long = size > len(own)
            target = scratch.bins[: len(own)] if is_long else own
            if is_long:
                target[:] = 0
            file(target, scratch.tallies[:size], 0, scratch.sums[size : 2 * size], probes.kinds[probe])
            if is_long:
                add(own, target)


@vector(lambda codes, failures, spare: np.putmask(codes, failures != 0, spare))
def _set_aside(codes: Array, failures: Array, spare: int) -> None:
    for i in range(len(codes)):
        codes[i] = codes.dtype.type(spare) if failures[i] else codes[i]


@vector(lambda counts, codes: np.add(counts, np.bincount(codes, minlength=len(counts)), out=counts))
def _count(counts: Array, codes: Array) -> None:
    for i in range(len(codes)):
        counts[codes[i]] += 1


@Kernel
def take_census(
    blocks: Blocks, chosen: Array, probes: Probes, order: Array, census: Array, codes: Array, scratch: Scratch
) -> None:
    """Counts the descriptions that have each code of the last layer, in each bin of the probes in `order`.

    census  (all bins, codes + 1)  in and out  The last column takes those that fail a hard function.
    codes   (2^bits,)              scratch
    """
    layers = len(blocks.constants)
    for block in chosen:
        for layer in range(layers):
            fill(blocks, layer, block, codes if layer == layers - 1 else scratch.codes, scratch.spectra)
        if layers > 1:
            _set_aside(codes, scratch.codes, census.shape[1] - 1)
        for probe in order:
            own = census[probes.offsets[probe] : probes.offsets[probe + 1]]
            if len(own) == 1:
                _count(own[0], codes)
                continue
            start = find_rises(scratch.rises, probes, probe) + rise(scratch.rises, block << blocks.bits)
            list_tallies(scratch.tallies, start, scratch.rises, len(codes) - 1)
            count_codes(own, scratch.tallies, codes, probes.kinds[probe])
