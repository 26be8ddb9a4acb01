"""Work on a whole row of tallies: a function's errors at them, and the bins that they fall in."""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.compile.probes import bins_of, merged
from localicl.model.functions import THRESHOLD, XOR
from localicl.runtime.kernels import vector


def _add_whole(
    errors: Array, tallies: Array, shift: int, kind: int, zeros: int, values: Array, cost: int
) -> None:
    errors += (values.take(tallies + shift) == 0) * errors.dtype.type(cost)


@vector(_add_whole)
def add_errors(
    errors: Array, tallies: Array, shift: int, kind: int, zeros: int, values: Array, cost: int
) -> None:
    """Adds `cost` where a function is 0 at `tallies[i] + shift`. Only a table needs slow look-ups."""
    each, nothing = errors.dtype.type(cost), errors.dtype.type(0)
    if kind == THRESHOLD:
        need = np.int32(zeros - shift)
        for i in range(len(errors)):
            errors[i] += each if tallies[i] < need else nothing
    elif kind == XOR:
        odd = np.int32(values[0] ^ shift & 1)
        for i in range(len(errors)):
            errors[i] += each if np.int32(tallies[i] & 1) == odd else nothing
    else:
        for i in range(len(errors)):
            errors[i] += each * (1 - values[np.uint32(tallies[i] + shift)])


@vector(lambda row: row.min())
def least(row: Array) -> int:
    found: int = row[0]
    for i in range(len(row)):
        found = min(found, row[i])
    return found


@vector(lambda out, row, step: np.add(row, step, out=out))
def shifted(out: Array, row: Array, step: int) -> None:
    for i in range(len(out)):
        out[i] = row[i] + step


def _file_whole(bins: Array, tallies: Array, shift: int, weights: Array, kind: int) -> None:
    bins += np.bincount(bins_of(tallies + shift, kind, len(bins) - 1), weights, len(bins))


@vector(_file_whole, sums=True)
def file(bins: Array, tallies: Array, shift: int, weights: Array, kind: int) -> None:
    """Weight i goes to the bin of `tallies[i] + shift`.

    Additions to one bin wait for each other, so a few bins are quicker filled by one vector pass each.
    """
    last = len(bins) - 1
    if last > 7 or len(tallies) < 32:
        for i in range(len(tallies)):
            bins[np.uint32(merged(tallies[i] + shift, kind, last))] += weights[i]
        return
    mask, highest = np.int32(1 if kind == XOR else -1), np.int32(last)
    for at in range(len(bins)):
        total = 0.0
        for i in range(len(tallies)):
            weight, tally = weights[i], np.int32(np.int32(tallies[i] + shift) & mask)
            total += weight if min(tally, highest) == np.int32(at) else 0.0
        bins[at] += total
