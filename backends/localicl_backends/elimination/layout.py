"""A formula's functions, laid out in the buckets of one elimination order."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, owners, row_sums, sizes_of, stable_order, starts_of, unflatten
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.model.functions import TABLE, UNSET, Functions
from localicl.model.prior import Weights
from localicl.runtime.blocks import make_room
from localicl.runtime.threads import SLICE_WORK
from localicl_backends.elimination.kernels.rows import SPARE_ROWS, OpenBucket
from localicl_backends.elimination.kernels.tree import (
    HARD,
    NONE,
    BucketTree,
    Piece,
    add_down,
)
from localicl_backends.shared.underflow import TABLE_SPREAD, spreads_of

#: Rows of 2^8 lanes stay in the processor's first cache. NumPy needs longer ones to pay for each call.
ROW_BITS = 8
INTERPRETED_ROW_BITS = 15
#: Rows are shortened until those of all of a bucket's inputs have at most so many lanes.
MAX_CELLS = 1 << 19
#: The steps that each entry takes for a threshold or XOR, and for a table. A child or a run takes one.
FUNCTION_STEPS = 0.25
TABLE_STEPS = 1.0
#: The steps of readying one input.
INPUT_STEPS = 100
#: The seconds of an interpreted step, along a row and in readying an input.
ROW_PACE = 1e-9
INPUT_PACE = 2e-7
#: A segment's messages have about so many entries, where each bucket counts for the second number more.
SEGMENT_ENTRIES = 1 << 17
BUCKET_ENTRIES = 64


class Terms(NamedTuple):
    """What the buckets multiply."""

    functions: Functions
    #: Those that are not constant, sorted by their `pairs`, which are rows of `Messages.penalties`.
    rows: Array
    pairs: Array
    weights: Weights
    #: The rows after the first, which is for hard functions.
    penalties: Weights

    @staticmethod
    def of(formula: Formula) -> Terms:
        functions = formula.functions
        penalties = formula.penalties
        make_room(32 * len(functions), "laying out the buckets")
        pairs = np.concatenate([np.full(len(formula.hard), HARD), penalties.index + 1]).astype(np.int32)
        rows = np.flatnonzero(functions.constants == UNSET)
        if len(penalties.counts) > 1:
            rows = rows[stable_order(pairs[rows])]
        each_pair = Weights(penalties.pairs, np.arange(len(penalties.pairs)))
        return Terms(functions, rows, pairs[rows], formula.weights, each_pair)


class Addresses(NamedTuple):
    """Where each message stands in a pool of `size` entries."""

    starts: Array
    size: int
    #: The entries from here on are used by one segment after another.
    kept: int


@dataclass(frozen=True, eq=False)
class Layout:
    terms: Terms
    #: (n,) Each bit's bucket, and each bucket's root.
    ranks: Array
    roots: Array
    tree: BucketTree

    @cached_property
    def order(self) -> Array:
        """Each bucket's bit."""
        order = np.empty_like(self.ranks)
        order[self.ranks] = np.arange(len(order))
        return order

    @cached_property
    def widths(self) -> Array:
        return sizes_of(self.tree.scope_starts)

    @cached_property
    def width(self) -> int:
        return int(self.widths.max(initial=0))

    @cached_property
    def places(self) -> list[dict[int, int]]:
        """For each bucket, the place of each bit of its scope."""
        tree = self.tree
        scopes = unflatten(tree.scope_starts, tree.scopes[: tree.scope_starts[-1]])
        return [{bit: place for place, bit in enumerate(scope)} for scope in scopes]

    def places_in(self, buckets: Array, bits: Array) -> Array:
        """The place of each bit in a bucket that reads it. The bucket's own bit has the highest."""
        tree = self.tree
        n = np.int64(len(self.ranks))
        ascending = n * owners(tree.scope_starts) - tree.scopes[: tree.scope_starts[-1]]
        places: Array = ascending.searchsorted(n * buckets - bits) - tree.scope_starts[buckets]
        return places

    @cached_property
    def inputs(self) -> Array:
        inputs: Array = self.tree.child_counts + sizes_of(self.tree.first_function)
        return inputs

    @cached_property
    def most_inputs(self) -> int:
        return int(self.inputs.max(initial=0))

    @cached_property
    def runs(self) -> Array:
        """The starts of the runs: the functions of one bucket that have the same penalty."""
        tree = self.tree
        is_first = np.ones(len(tree.pairs) + 1, bool)
        is_first[1:-1] = tree.pairs[1:] != tree.pairs[:-1]
        is_first[tree.first_function] = True
        return is_first.nonzero()[0]

    @cached_property
    def factors(self) -> Array:
        """The rows that are multiplied in each bucket: its bit's weight, its children and its runs."""
        tree = self.tree
        factors: Array = 1 + tree.child_counts + sizes_of(self.runs.searchsorted(tree.first_function))
        return factors

    @cached_property
    def row_costs(self) -> Array:
        """The loop steps that each bucket takes along its rows."""
        tree = self.tree
        tables = row_sums(tree.first_function, tree.kinds == TABLE)
        functions = FUNCTION_STEPS * sizes_of(tree.first_function) + (TABLE_STEPS - FUNCTION_STEPS) * tables
        costs: Array = (self.factors + functions) * (2 << self.widths)
        return costs

    @cached_property
    def costs(self) -> Array:
        costs: Array = self.row_costs + INPUT_STEPS * (self.inputs + 1)
        return costs

    @cached_property
    def work(self) -> float:
        """The loop steps of a pass up the tree."""
        return float(self.costs.sum())

    @cached_property
    def pace(self) -> float:
        """The seconds that each of those takes if it is interpreted."""
        return pace_of(self.work - float(self.row_costs.sum()), self.work)

    @cached_property
    def pieces(self) -> list[Piece]:
        return pieces_of(self.costs, self.work)

    def pieces_within(self, first: int, last: int) -> list[Piece]:
        costs = self.costs[first:last]
        pieces = pieces_of(costs, costs.sum())
        return [piece._replace(first=first + piece.first, last=first + piece.last) for piece in pieces]

    @cached_property
    def soft_count(self) -> int:
        return int(np.count_nonzero(self.tree.pairs != HARD))

    @cached_property
    def longest_sum(self) -> float:
        """The most additions on the way down from a root to a bucket, and over that bucket's table."""
        widths = self.widths
        parents = self.tree.parents
        additions = np.where(parents == NONE, 0.0, np.exp2(widths[parents] + 1 - widths))
        add_down(parents, additions, work=2 * len(additions))
        return float((additions + np.exp2(widths + 1)).max(initial=0))

    @cached_property
    def widest_spread(self) -> float:
        """A bound on the spreads of one bucket's inputs and outside together, as no term is in two."""
        terms = self.terms
        weights = sum(count * max(pair).bit_length() for pair, count in terms.weights.counts)
        penalties = self.soft_count * max(
            (max(pair).bit_length() for pair in terms.penalties.pairs), default=0
        )
        return weights + penalties + len(self.ranks) + TABLE_SPREAD * (self.most_inputs + 1)

    @cached_property
    def own_spreads(self) -> Array:
        """The sum of the spreads of each bucket's bit and functions."""
        return self.by_bucket(spreads_of(self.terms.weights), spreads_of(self.terms.penalties))

    def by_bucket(self, of_bits: Array, of_pairs: Array) -> Array:
        """Each bucket's sum of a number for its bit, and one for each of its soft functions' pairs."""
        sums: Array = of_bits[self.order]
        if len(of_pairs):
            homes = np.arange(len(sums)).repeat(sizes_of(self.tree.first_function))
            sums += np.bincount(homes, np.append(0.0, of_pairs)[self.tree.pairs], len(sums))
        return sums

    @cached_property
    def apart(self) -> Addresses:
        """Room for every message."""
        starts = starts_of(1 << self.widths)
        return Addresses(starts[:-1], int(starts[-1]), int(starts[-1]))

    @cached_property
    def segments(self) -> Array:
        """The starts of some runs of buckets, whose messages fit in the processor's second cache."""
        n = len(self.ranks)
        if n and self.apart.size + BUCKET_ENTRIES * n <= SEGMENT_ENTRIES:
            return np.array([0, n])
        numbers = (self.apart.starts + BUCKET_ENTRIES * np.arange(n)) // SEGMENT_ENTRIES
        return np.append(np.flatnonzero(np.diff(numbers, prepend=-1)), n)

    @cached_property
    def overlaid(self) -> Addresses:
        """Room for the messages that leave a segment, and for the others of just one segment at a time."""
        return self.keeping(np.zeros(len(self.ranks), bool))

    def keeping(self, is_wanted: Array) -> Addresses:
        """The same, with room of their own for the messages of some more buckets."""
        if len(self.segments) <= 2:
            return self.apart
        lengths = sizes_of(self.segments)
        sizes = 1 << self.widths
        is_kept = (self.tree.parents == NONE) | (self.tree.parents >= self.segments[1:].repeat(lengths))
        is_kept |= is_wanted
        kept = starts_of(sizes * is_kept)
        passing = starts_of(sizes * ~is_kept)
        within = passing[:-1] - passing[self.segments[:-1]].repeat(lengths)
        room = sizes_of(passing[self.segments]).max()
        starts = np.where(is_kept, kept[:-1], kept[-1] + within)
        return Addresses(starts, int(kept[-1] + room), int(kept[-1]))

    def scratch(self, row_bits: int, lanes: int = 0) -> OpenBucket:
        """For rows of at most 2^row_bits lanes, or of exactly so many `lanes`."""
        rows = self.most_inputs + SPARE_ROWS
        cells = rows * lanes or max(min(rows << min(row_bits, self.width), MAX_CELLS), rows)
        return OpenBucket(
            row_bits=row_bits,
            places=np.empty(self.bits, np.int32),
            steps=np.empty((rows, self.width + 1), np.int64),
            bases=np.empty(rows, np.int64),
            spans=np.empty(rows, np.int64),
            shapes=np.empty(rows, np.int64),
            indices=np.empty(cells, np.int32),
            by_errors=np.empty(2 * rows),
            errors=np.empty(lanes or 1 << min(row_bits, self.width), np.int32),
            rows=np.empty(cells),
        )

    @cached_property
    def bits(self) -> int:
        """The buckets, and any bits after them that are never summed out."""
        return max(len(self.ranks), int(self.tree.bits.max(initial=0)) + 1)


def pace_of(readying: float, work: float) -> float:
    """The seconds of an interpreted step, if so many of the steps are for readying inputs."""
    return ROW_PACE + INPUT_PACE * readying / max(work, 1)


def pieces_of(costs: Array, work: float) -> list[Piece]:
    """Runs of items, or parts of a long one, with a checkpoint's worth of their `work` in each."""
    if work < SLICE_WORK:
        return [Piece(0, len(costs), float(work))]
    is_long = costs > SLICE_WORK
    is_start = np.diff(costs.cumsum() // SLICE_WORK, prepend=-1) > 0
    is_start[1:] |= is_long[:-1]
    pieces = []
    for first, last in pairwise([*np.flatnonzero(is_start).tolist(), len(costs)]):
        parts = math.ceil(costs[first] / SLICE_WORK) if is_long[first] else 1
        each = float(costs[first:last].sum()) / parts
        pieces += [Piece(first, last, each, part, parts) for part in range(parts)]
    return pieces
