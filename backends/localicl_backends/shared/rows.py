"""Work on a whole row of tallies: a function's errors at them, and the bins that they fall in."""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.compile.probes import bins_of, merged
from localicl.model.functions import THRESHOLD, XOR
from localicl.runtime.kernels import vector

#: Additions to one bin wait for each other. So up to this many bins are filled by one vector pass each,
#: unless the row is shorter than SHORT_ROW.
FEW_BINS = 8
SHORT_ROW = 32


def _add_errors_whole(
    errors: Array, tallies: Array, shift: int, kind: int, zeros: int, values: Array, cost: int
) -> None:
    errors += (values.take(tallies + shift) == 0) * errors.dtype.type(cost)


@vector(_add_errors_whole)
def add_errors(
    errors: Array, tallies: Array, shift: int, kind: int, zeros: int, values: Array, cost: int
) -> None:
    """Adds `cost` to `errors[i]` if a function is 0 at `tallies[i] + shift`.

    `kind`, `zeros` and `values` are the function's, as in `Functions`. Only a table needs slow look-ups.
    """
    each = errors.dtype.type(cost)
    nothing = errors.dtype.type(0)
    if kind == THRESHOLD:
        need = np.int32(zeros - shift)
        for i in range(len(errors)):
            errors[i] += each if tallies[i] < need else nothing
    elif kind == XOR:
        wrong_parity = np.int32(values[0] ^ shift & 1)
        for i in range(len(errors)):
            errors[i] += each if np.int32(tallies[i] & 1) == wrong_parity else nothing
    else:
        for i in range(len(errors)):
            errors[i] += each * (1 - values[np.uint32(tallies[i] + shift)])


@vector(lambda out, row: np.add(out, row, out=out))
def add(out: Array, row: Array) -> None:
    for i in range(len(out)):
        out[i] += row[i]


@vector(lambda out, row, step: np.add(row, step, out=out))
def shifted(out: Array, row: Array, step: float) -> None:
    for i in range(len(out)):
        out[i] = row[i] + step


def _file_whole(bins: Array, tallies: Array, shift: int, weights: Array, kind: int) -> None:
    bins += np.bincount(bins_of(tallies + shift, kind, len(bins) - 1), weights, len(bins))


@vector(_file_whole, sums=True)
def file(bins: Array, tallies: Array, shift: int, weights: Array, kind: int) -> None:
    """Adds `weights[i]` to the bin of `tallies[i] + shift`."""
    last = len(bins) - 1
    if len(bins) > FEW_BINS or len(tallies) < SHORT_ROW:
        for i in range(len(tallies)):
            bins[np.uint32(merged(tallies[i] + shift, kind, last))] += weights[i]
        return
    mask = np.int32(1 if kind == XOR else -1)
    highest = np.int32(last)
    for at in range(len(bins)):
        total = 0.0
        for i in range(len(tallies)):
            weight = weights[i]
            tally = np.int32(np.int32(tallies[i] + shift) & mask)
            total += weight if min(tally, highest) == np.int32(at) else 0.0
        bins[at] += total


def _count_codes_whole(census: Array, tallies: Array, codes: Array, kind: int) -> None:
    cells = bins_of(tallies, kind, len(census) - 1).astype(np.int64) * census.shape[1] + codes
    census += np.bincount(cells, minlength=census.size).reshape(census.shape)


@vector(_count_codes_whole)
def count_codes(census: Array, tallies: Array, codes: Array, kind: int) -> None:
    """Adds 1 to the (bins, codes) `census` at the bin of `tallies[i]` and at `codes[i]`."""
    mask = np.int32(1 if kind == XOR else -1)
    last = np.int32(len(census) - 1)
    for i in range(len(tallies)):
        census[np.uint32(min(np.int32(tallies[i] & mask), last)), codes[i]] += 1
