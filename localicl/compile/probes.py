"""Queries as tallies, so that engines need not know thresholds from XORs or tables.

An engine gives the weight of each value of a probe's tally. Tallies of independent parts add, so
their distributions combine by convolution, which never subtracts and so keeps relative accuracy.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, owners, row_reductions, select, sizes_of, starts_of
from localicl.model.functions import TABLE, THRESHOLD, XOR, Functions
from localicl.runtime.blocks import BLOCK_ENTRIES, make_room, row_blocks
from localicl.runtime.kernels import helper
from localicl.runtime.words import ones

_LABELS = np.array([[0], [1]], np.uint8)
#: What a refusal for lack of memory names.
_WHAT = "tallying the queries"


class Probes(NamedTuple):
    """Probe i adds `steps[j]` where bit `bits[j]` equals `signs[j]`, for its j in `starts`.

    Its tally falls in one of the bins `offsets[i]` to `offsets[i + 1]`; see `merged`.
    """

    kinds: Array
    starts: Array
    bits: Array
    signs: Array
    steps: Array
    offsets: Array

    def on(self, rows: Array, renumbered: Array) -> Probes:
        """These probes, cut down to the bits b with `renumbered[b] >= 0`."""
        make_room(48 * int((self.starts[rows + 1] - self.starts[rows]).sum()), _WHAT)
        starts, entries = select(self.starts, rows)
        keep = renumbered[self.bits[entries]] >= 0
        entries = entries[keep]
        return Probes(
            kinds=self.kinds[rows],
            starts=starts_of(keep)[starts],
            bits=renumbered[self.bits[entries]],
            signs=self.signs[entries],
            steps=self.steps[entries],
            offsets=starts_of(self.offsets[rows + 1] - self.offsets[rows]),
        )


def probes_of(queries: Functions) -> Probes:
    """They are kept with a small batch, as the routes that are weighed each ask for them."""
    if len(queries.literals) > BLOCK_ENTRIES:
        return _probes_of(queries)
    kept: dict[str, Probes] = vars(queries)
    if "probes" not in kept:
        kept["probes"] = _probes_of(queries)
    return kept["probes"]


def _probes_of(queries: Functions) -> Probes:
    bins = sizes_of(queries.offsets)
    np.minimum(bins, queries.zeros + 1, out=bins, where=queries.kinds == THRESHOLD)
    np.minimum(bins, 2, out=bins, where=queries.kinds == XOR)
    offsets = starts_of(bins)
    make_room(9 * len(queries.literals), _WHAT)
    signs = (queries.literals > 0).astype(np.int64)
    return Probes(queries.kinds, queries.starts, queries.bits, signs, queries.steps, offsets)


def odds_of(queries: Functions, probes: Probes, tallies: Array) -> Array:
    """The (queries, 2) weights of label 0 and label 1. Any further axis of the tallies stays last."""
    make_room(24 * tallies.size + 16 * len(queries), _WHAT)
    labels = queries.values
    firsts = probes.offsets[:-1]
    if len(labels) > len(tallies):  # Some tallies share a bin, which has the label of the least of them.
        shifts = (queries.offsets[:-1] - firsts).repeat(sizes_of(probes.offsets))
        labels = labels[np.arange(len(tallies)) + shifts]
    return np.add.reduceat(tallies.T[..., None, :] * (labels == _LABELS), firsts, axis=-1).T


def normalised(probes: Probes, tallies: Array) -> Array:
    make_room(16 * len(tallies), _WHAT)
    shares: Array = tallies / row_reductions(np.add, probes.offsets, tallies).repeat(sizes_of(probes.offsets))
    return shares


def bins_of(tallies: Array, kinds: Array | int, lasts: Array | int) -> Array:
    """`merged`, for arrays."""
    return np.where(kinds == XOR, tallies & 1, np.minimum(tallies, lasts))


@helper
def merged(tally: int, kind: int, last: int) -> int:
    """The bin of a tally: a parity wraps, and a threshold stops counting once it is met."""
    return tally & 1 if kind == XOR else min(tally, last)


@helper
def widened(reach: int, more: int, kind: int, last: int) -> int:
    """The highest bin that two parts can reach together."""
    return reach | more if kind == XOR else min(reach + more, last)


@helper
def bins_within(reach: int, kind: int) -> int:
    """How many bins can be hit."""
    return 1 << ones(reach) if kind == TABLE else reach + 1


@helper
def previous(tally: int, reach: int, kind: int) -> int:
    """The next lower bin that can be hit, or -1. A table hits only the subsets of its reach."""
    return (tally - 1) & reach if kind == TABLE and tally else tally - 1


def convolved(probes: Probes, whole: Array, rows: Array, part: Array) -> Array:
    """The tallies `whole`, with those of another part added to the probes in `rows`."""
    make_room(64 * len(part) + whole.nbytes, _WHAT)
    starts, cells = select(probes.offsets, rows)
    combined = whole.copy()
    if np.count_nonzero(whole) == len(probes.kinds) and (whole[probes.offsets[:-1]] == 1).all():
        combined[cells] = part  # There is nothing to add it to.
        return combined
    combined[cells] = 0
    # Each of the part's bins that has weight is paired with each such bin of its probe's so far.
    is_weighty = whole[cells] != 0
    weighty_cells = cells[is_weighty]
    weighty_starts = starts_of(is_weighty)[starts]
    part_cells = np.flatnonzero(part)
    part_rows = owners(starts)[part_cells]
    for block in row_blocks(starts_of(sizes_of(weighty_starts)[part_rows]), _WHAT):
        pair_starts, partners = select(weighty_starts, part_rows[block])
        left = weighty_cells[partners]
        right = part_cells[block].repeat(sizes_of(pair_starts))
        row = part_rows[block].repeat(sizes_of(pair_starts))
        first = probes.offsets[rows[row]]
        tallies = (left - first) + (right - starts[row])
        bins = bins_of(tallies, probes.kinds[rows[row]], starts[row + 1] - starts[row] - 1)
        np.add.at(combined, first + bins, whole[left] * part[right])
    return combined
