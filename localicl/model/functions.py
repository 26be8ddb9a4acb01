"""Local functions: one at a time for users, and as a flat batch for everything else."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from localicl.arrays import (
    Array,
    distinct,
    owners,
    positions,
    row_reductions,
    row_sums,
    select,
    sizes_of,
    spans,
    stable_order,
    starts_of,
)
from localicl.caching import cached_property
from localicl.runtime.blocks import BLOCK_ENTRIES, make_room, row_blocks

if TYPE_CHECKING:
    from localicl.model.factors import InputLikelihood

THRESHOLD, XOR, TABLE = 0, 1, 2
UNSET = -1
#: It is past any table's width, and keeps the shift from overflowing for a wide threshold or XOR.
_WIDEST_SHIFT = 40
#: What a literal is multiplied by, if it is kept and if it is negated.
_SIGNS = np.array([1, -1], np.int8)
#: What a refusal for lack of memory names.
_WHAT = "a pass over the functions"


@dataclass(frozen=True)
class Threshold:
    """1 iff at least `at_least` of the literals are true. The default is their disjunction."""

    literals: Sequence[int]
    at_least: int = 1


@dataclass(frozen=True)
class Xor:
    """1 iff an odd number of the literals are true (an even number if `odd` is false)."""

    literals: Sequence[int]
    odd: bool = True


@dataclass(frozen=True)
class Table:
    """`table[i]`, where bit j of i says whether literal j is true. A string such as "0110" will do."""

    literals: Sequence[int]
    table: Sequence[int] | str


LocalFunction = Threshold | Xor | Table


@dataclass(frozen=True, eq=False)
class Functions:
    """A batch of local functions, all read the same way.

    Each true literal adds its *step* to a *tally*: 1 in a threshold or XOR, 2^j for literal j of a
    table. Function i is then `values[offsets[i] + tally]`. No bit occurs twice in one function.
    """

    kinds: Array
    starts: Array
    literals: Array
    offsets: Array
    values: Array
    #: If the class makes inputs evidence: for each function, the likelihood of the input that it came from.
    likelihoods: tuple[InputLikelihood | None, ...] = ()

    @staticmethod
    def build(kinds: Array | int, starts: Array, literals: Array, goals: Array | int = 1) -> Functions:
        """`goals` is a threshold's least count or an XOR's parity. Tables come out all zero."""
        make_room(64 * len(starts) + 4 * len(literals), _WHAT)
        widths = sizes_of(starts)
        kinds = np.full(len(widths), kinds, np.uint8)
        goals = np.full(len(widths), goals, np.int64)
        sizes = _tally_counts(kinds, widths)
        offsets = starts_of(sizes)
        zeros = np.where(kinds == THRESHOLD, np.minimum(np.maximum(goals, 0), sizes), sizes)
        values = _threshold_values(zeros, sizes)
        if (is_xor := kinds == XOR).any():
            # An XOR's values alternate, starting from 1 if it asks for an even count.
            firsts = ((offsets[:-1] + goals + 1) & 1).astype(np.uint8).repeat(sizes)
            values |= (firsts ^ np.arange(len(values), dtype=np.uint8)) & is_xor.repeat(sizes)
        return Functions(kinds, starts, literals, offsets, values)

    @staticmethod
    def tables(starts: Array, literals: Array, values: Array) -> Functions:
        batch = Functions.build(TABLE, starts, literals)
        batch.values[:] = values
        return batch

    @staticmethod
    def units(literals: Array) -> Functions:
        """The functions that are 1 where these literals are true."""
        starts = np.arange(len(literals) + 1)
        values = np.zeros(2 * len(literals), np.uint8)
        values[1::2] = 1
        kinds = np.full(len(literals), THRESHOLD, np.uint8)
        return Functions(kinds, starts, np.asarray(literals, np.int64), 2 * starts, values)

    @staticmethod
    def join(batches: Iterable[Functions]) -> Functions:
        parts = [batch for batch in batches if len(batch)]
        if len(parts) < 2:
            return parts[0] if parts else NO_FUNCTIONS
        make_room(sum(part.literals.nbytes + len(part.values) + 32 * len(part) for part in parts), _WHAT)
        likelihoods: tuple[InputLikelihood | None, ...] = ()
        if any(part.likelihoods for part in parts):
            likelihoods = tuple(each for part in parts for each in part.likelihoods or [None] * len(part))
        return Functions(
            np.concatenate([part.kinds for part in parts]),
            starts_of(np.concatenate([part.widths for part in parts])),
            np.concatenate([part.literals for part in parts]),
            starts_of(np.concatenate([sizes_of(part.offsets) for part in parts])),
            np.concatenate([part.values for part in parts]),
            likelihoods,
        )

    def __len__(self) -> int:
        return len(self.kinds)

    def __iter__(self) -> Iterator[LocalFunction]:
        literals = self.literals.tolist()
        starts = self.starts.tolist()
        offsets = self.offsets.tolist()
        digits = (self.values + ord("0")).tobytes().decode()
        for i, kind in enumerate(self.kinds.tolist()):
            own = tuple(literals[starts[i] : starts[i + 1]])
            values = digits[offsets[i] : offsets[i + 1]]
            if kind == THRESHOLD:
                yield Threshold(own, values.count("0"))
            elif kind == XOR:
                yield Xor(own, odd=values[0] == "0")
            else:
                yield Table(own, values)

    @cached_property
    def widths(self) -> Array:
        return sizes_of(self.starts)

    @cached_property
    def owners(self) -> Array:
        """The function that each literal belongs to."""
        make_room(self.literals.nbytes + 16 * len(self), _WHAT)
        return owners(self.starts)

    @cached_property
    def bits(self) -> Array:
        """The 0-based bit that each literal reads."""
        make_room(self.literals.nbytes, _WHAT)
        bits: Array = np.abs(self.literals)
        bits -= 1
        return bits

    @property
    def first_bits(self) -> Array:
        """The bit of each function's first literal. Every function must have one."""
        bits: Array = np.abs(self.literals[self.starts[:-1]]) - 1
        return bits

    @cached_property
    def steps(self) -> Array:
        is_table = self.kinds == TABLE
        make_room(self.literals.nbytes, _WHAT)
        steps = np.ones(len(self.literals), np.int64)
        if np.count_nonzero(is_table):
            for rows, block in self._blocks():
                shifts = positions(block.starts) * is_table[rows].repeat(block.widths)
                steps[self.starts[rows.start] : self.starts[rows.stop]] <<= shifts
        return steps

    @cached_property
    def zeros(self) -> Array:
        """How many tallies give 0. For a threshold this is its least count."""
        return self._counted_zeros()

    def _counted_zeros(self) -> Array:
        make_room(self.offsets.nbytes, _WHAT)
        zeros = np.empty(len(self), np.int64)
        for rows, block in self._blocks():
            zeros[rows] = row_reductions(np.add, block.offsets, block.values ^ 1, np.int64)
        return zeros

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """Each function's lowest and highest bit, which are arbitrary if it has none."""
        bits = np.concatenate([self.bits, self.bits[-1:] if len(self.bits) else [0]])
        return row_reductions(np.minimum, self.starts, bits), row_reductions(np.maximum, self.starts, bits)

    def _blocks(self) -> Iterable[tuple[slice, Functions]]:
        """Runs of rows and views of them, each so short that the temporaries of work on it stay small."""
        if len(self.values) <= BLOCK_ENTRIES:
            return [(slice(0, len(self)), self)]
        return ((rows, self.run(rows)) for rows in row_blocks(self.offsets, _WHAT))

    def run(self, rows: slice) -> Functions:
        """Some consecutive functions, which share their memory with these. They have no likelihoods."""
        starts = self.starts[rows.start : rows.stop + 1]
        offsets = self.offsets[rows.start : rows.stop + 1]
        literals = self.literals[starts[0] : starts[-1]]
        values = self.values[offsets[0] : offsets[-1]]
        return Functions(self.kinds[rows], starts - starts[0], literals, offsets - offsets[0], values)

    @cached_property
    def constants(self) -> Array:
        """The value of each function that has only one, and UNSET for the others."""
        constants = np.full(len(self), UNSET, np.int8)
        constants[self.zeros == sizes_of(self.offsets)] = 0
        constants[self.zeros == 0] = 1
        return constants

    @property
    def are_clauses(self) -> Array:
        """For each function, whether it is 1 just when some literal is true."""
        is_clause: Array = (self.kinds == THRESHOLD) & (self.zeros == 1)
        return is_clause

    @property
    def are_terms(self) -> Array:
        """For each function, whether it is 1 just when every literal is true."""
        is_term: Array = (self.kinds == THRESHOLD) & (self.zeros == self.widths)
        return is_term

    def reads(self, n: int) -> Array:
        """For each of n bits, whether some function reads it."""
        return np.bincount(self.bits, minlength=n) > 0

    def reading(self, bits: Array) -> Array:
        """The rows that read any of these bits, in order. After the first call it goes through just those."""
        read, rows = self._readers
        firsts = read.searchsorted(bits)
        return distinct(rows[spans(firsts, read.searchsorted(bits, "right") - firsts)[1]])

    @cached_property
    def _readers(self) -> tuple[Array, Array]:
        """Each literal's bit and row, sorted by bit."""
        make_room(4 * self.literals.nbytes, _WHAT)
        order = stable_order(self.bits)
        return self.bits[order], self.owners[order]

    def take(self, rows: Array | Sequence[int]) -> Functions:
        """The functions at these indices, or under this mask."""
        rows = np.asarray(rows)
        if rows.dtype == bool and rows.all():
            return self
        rows = rows.nonzero()[0] if rows.dtype == bool else rows.astype(np.int64)
        if len(self.values) <= BLOCK_ENTRIES and len(rows) <= len(self):
            return self._take(rows)
        make_room(32 * len(rows), _WHAT)
        offsets = starts_of(self.offsets[rows + 1] - self.offsets[rows])
        return Functions.join(self._take(rows[some]) for some in row_blocks(offsets, _WHAT))

    def _take(self, rows: Array) -> Functions:
        starts, entries = select(self.starts, rows)
        offsets, cells = select(self.offsets, rows)
        likelihoods = tuple(self.likelihoods[row] for row in rows.tolist()) if self.likelihoods else ()
        return Functions(
            self.kinds[rows], starts, self.literals[entries], offsets, self.values[cells], likelihoods
        )

    def agreeing(self, labels: Array | int) -> Functions:
        """The functions that are 1 where these equal their labels."""
        make_room(9 * len(self.literals) + 3 * len(self.values) + 48 * len(self), _WHAT)
        is_flipped = np.full(len(self), labels == 0)
        is_threshold = self.kinds == THRESHOLD
        thresholds = np.count_nonzero(is_threshold)
        sizes = sizes_of(self.offsets)
        values = self.values if thresholds == len(self) else self.values ^ is_flipped.repeat(sizes)
        if not thresholds:
            return Functions(self.kinds, self.starts, self.literals, self.offsets, values)
        # "Fewer than t are true" is "more than k - t are false", which is a threshold again.
        signs = _SIGNS.take(is_flipped & is_threshold).repeat(sizes_of(self.starts))
        zeros = self._counted_zeros()
        np.subtract(sizes, zeros, out=zeros, where=is_flipped)
        mirrored = _threshold_values(zeros, sizes)
        values = (
            mirrored if thresholds == len(self) else np.where(is_threshold.repeat(sizes), mirrored, values)
        )
        result = Functions(self.kinds, self.starts, self.literals * signs, self.offsets, values)
        vars(result)["zeros"] = zeros
        return result

    def renamed(self, bits: Array) -> Functions:
        """With each bit b read from `bits[b]`."""
        make_room(self.literals.nbytes, _WHAT)
        result = Functions(self.kinds, self.starts, self.literals.copy(), self.offsets, self.values)
        for _, block in result._blocks():
            block.literals[:] = np.sign(block.literals) * (bits[np.abs(block.literals) - 1] + 1)
        return result

    def given(self, assignment: Array) -> Functions:
        """What is left of each function when the bits that are not UNSET take their values."""
        if not len(self) or not np.count_nonzero(assignment != UNSET):
            return self
        if all((assignment[block.bits] == UNSET).all() for _, block in self._blocks()):
            return self
        return Functions.join(block._given(assignment) for _, block in self._blocks())

    def _given(self, assignment: Array) -> Functions:
        state = assignment[self.bits]
        free = state == UNSET
        reached = row_sums(self.starts, self.steps * (state == (self.literals > 0)))
        room = row_sums(self.starts, self.steps * free)
        sizes = sizes_of(self.offsets)
        # A value stays if the free literals can add just what its tally is still short of.
        short = positions(self.offsets) - reached.repeat(sizes)
        room = room.repeat(sizes)
        is_table = (self.kinds == TABLE).repeat(sizes)
        keep = (short >= 0) & np.where(is_table, (short & ~room) == 0, short <= room)
        widths = row_sums(self.starts, free)
        offsets = starts_of(_tally_counts(self.kinds, widths))
        return Functions(self.kinds, starts_of(widths), self.literals[free], offsets, self.values[keep])

    def evaluate(self, descriptions: Array) -> Array:
        """The (descriptions, functions) matrix of values, for rows of 0/1 bits."""
        make_room(24 * len(descriptions) * (len(self.literals) + len(self)), _WHAT)
        running = np.zeros((len(descriptions), len(self.literals) + 1), np.int64)
        np.cumsum((descriptions[:, self.bits] == (self.literals > 0)) * self.steps, 1, out=running[:, 1:])
        values: Array = self.values[self.offsets[:-1] + np.diff(running[:, self.starts])]
        return values

    def cells(self, descriptions: Array) -> Array:
        """Where each function's value stands in `values`, for one description or for one a function."""
        make_room(24 * len(self.values), _WHAT)
        bits = descriptions[self.bits] if descriptions.ndim == 1 else descriptions[self.owners, self.bits]
        cells: Array = self.offsets[:-1] + row_sums(self.starts, (bits == (self.literals > 0)) * self.steps)
        return cells


def _threshold_values(zeros: Array, sizes: Array) -> Array:
    """For each function, a run of so many zeros and then a run of ones."""
    runs = np.empty(2 * len(sizes), np.int64)
    runs[::2] = zeros
    np.subtract(sizes, zeros, out=runs[1::2])
    return (np.arange(len(runs), dtype=np.uint8) & 1).repeat(runs)


def _tally_counts(kinds: Array, widths: Array) -> Array:
    """How many values each function has."""
    return np.where(kinds == TABLE, 1 << np.minimum(widths, _WIDEST_SHIFT), widths + 1)


NO_FUNCTIONS = Functions.build(THRESHOLD, np.zeros(1, np.int64), np.zeros(0, np.int64))
