"""Gaussian elimination over GF(2), in time linear in the size of a banded system."""

from __future__ import annotations

import math
import random

import numpy as np

from localicl.arrays import Array, row_sums, stable_order, starts_of
from localicl.caching import cached_property
from localicl.model.functions import XOR, Functions
from localicl.runtime.kernels import Kernel, vector
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import SLICE_WORK, slices
from localicl.runtime.words import lowest, single

#: A solution space with more dimensions than this is represented by so many random solutions.
#: They mistake an XOR that varies for a constant one with probability 2^-256.
SIGNATURE_BITS = 256
#: What the equations before it say of an equation.
NEW, IMPLIED, DENIED = range(3)
#: The columns of `System.rows`.
START, SIZE, PARITY = range(3)
#: Adding one row to another takes so many steps, and one more for so many bits of its length.
REDUCTION_STEPS = 4
BITS_A_STEP = 500
#: The interpreter's steps for one of those.
CALLS_A_STEP = 4
#: A slice of the elimination writes at most so many words.
SLICE_WORDS = 1e6
#: About so many of the bits in a row's word are 1.
ONES_A_WORD = 8
#: Solutions are unpacked about so many bytes at a time.
UNPACKED_BYTES = 1 << 22


@vector(lambda out, row: np.bitwise_xor(out, row, out=out))
def add_row(out: Array, row: Array) -> None:
    for i in range(len(out)):
        out[i] ^= row[i]


@Kernel
def _eliminate(
    starts: Array,
    bits: Array,
    parities: Array,
    order: Array,
    rows: Array,
    pool: Array,
    counters: Array,
    own: Array,
    outcomes: Array,
) -> None:
    """Reduces the equations in `order` by those before them, and keeps each that is new.

    starts, bits, parities  in          Equation f says that its bits sum to `parities[f]`.
    rows      (n, 3)        in and out  See `System`.
    pool      (any,)        in and out  The rows' words.
    counters  (2,)          in and out  The words of the pool that are taken, and the steps so far.
    own       (words,)      scratch     All 0 before and after.
    outcomes  (equations,)  out         NEW, IMPLIED or DENIED.
    """
    used = counters[0]
    steps = counters[1]
    for f in order:
        parity = parities[f]
        low = len(own)
        high = 0
        for bit in bits[starts[f] : starts[f + 1]]:
            own[bit >> 6] ^= single(bit)
            low = min(low, bit >> 6)
            high = max(high, (bit >> 6) + 1)
        while low < high:
            if not own[low]:
                low += 1
                continue
            pivot = 64 * low + lowest(own[low])
            start = rows[pivot, START]
            size = rows[pivot, SIZE]
            if not size:
                rows[pivot, START] = used
                rows[pivot, SIZE] = high - low
                rows[pivot, PARITY] = parity
                add_row(pool[used : used + high - low], own[low:high])
                own[low:high] = 0
                used += high - low
                break
            add_row(own[low : low + size], pool[start : start + size])
            high = max(high, low + size)
            parity ^= rows[pivot, PARITY]
            steps += REDUCTION_STEPS + 64 * size // BITS_A_STEP
        if low < high:
            outcomes[f] = NEW
        else:
            outcomes[f] = DENIED if parity else IMPLIED
    counters[0] = used
    counters[1] = steps


@Kernel
def _substitute(rows: Array, pool: Array, first: int, last: int, constant: Array, words: Array) -> None:
    """Back substitution for the pivots from `last` - 1 down to `first`, in many solutions at once.

    constant  (size,)    in          The places that take the equations' parities.
    words     (n, size)  in and out  Each bit's value in each solution. A pivot's row is 0 at first.
    """
    for pivot in range(last - 1, first - 1, -1):
        if rows[pivot, PARITY]:
            add_row(words[pivot], constant)
        for at in range(rows[pivot, SIZE]):
            word = pool[rows[pivot, START] + at]
            while word:
                bit = 64 * ((pivot >> 6) + at) + lowest(word)
                word &= word - 1
                if bit != pivot:
                    add_row(words[pivot], words[bit])


def gauss_steps(xors: Functions) -> float:
    """Roughly the loop steps that elimination takes."""
    low, high = xors.ends
    span = int((high - low).max(initial=0))
    reductions = 1 + min(span, len(xors)) / 2
    return len(xors.bits) + len(xors) * reductions * (REDUCTION_STEPS + span / BITS_A_STEP)


def gauss_delay(steps: float) -> float:
    """The seconds that so many steps would lose for lack of machine code."""
    return _eliminate.delay(CALLS_A_STEP * steps)


def parities_of(xors: Functions) -> Array:
    """What the bits of each XOR must sum to, for it to be 1."""
    negated = row_sums(xors.starts, xors.literals < 0)
    parities: Array = (negated + xors.values[xors.offsets[:-1]] + 1) & 1
    return parities


class System:
    """The equations that make some XORs 1, in echelon form.

    The equation whose lowest bit is b has `rows[b, SIZE]` words in the pool, from the word that holds b.
    """

    def __init__(self, xors: Functions, n: int, in_order: bool = False, allowance: float = math.inf) -> None:
        self.n = n
        self.rows = np.zeros((n, 3), int)
        self.pool = np.zeros(0, int)
        self._counters = np.zeros(2, int)
        #: False if it gave up, on passing its `allowance` of steps. Nothing else may then be read.
        self.is_complete = False
        self.outcomes = np.empty(len(xors), np.uint8)
        own = np.zeros(n // 64 + 1, int)
        equations = (xors.starts, xors.bits, parities_of(xors))
        # In order of their first bit, the rows of a banded system never leave the band.
        low, high = xors.ends
        order = np.arange(len(xors)) if in_order else stable_order(low)
        longest = int((high - low).max(initial=0)) // 64 + 2
        work = gauss_steps(xors)
        spans = slices(len(xors), max(work, len(xors) * longest * SLICE_WORK / SLICE_WORDS))
        for first, last in spans:
            checkpoint("Gaussian elimination", first, len(xors))
            if self._counters[1] > allowance:
                return
            self._make_room(min(last - first, n) * longest)
            state = (self.rows, self.pool, self._counters, own, self.outcomes)
            _eliminate(*equations, order[first:last], *state, work=CALLS_A_STEP * work / len(spans))
        self.is_complete = True
        self.free = np.flatnonzero(self.rows[:, SIZE] == 0)
        self.is_consistent = bool((self.outcomes != DENIED).all())

    @property
    def used(self) -> int:
        return int(self._counters[0])

    def _make_room(self, words: int) -> None:
        if self.used + words > len(self.pool):
            reserve(8.0 * (2 * self.used + words), "Gaussian elimination")
            pool = np.zeros(2 * self.used + words, int)
            pool[: self.used] = self.pool[: self.used]
            self.pool = pool

    def solving_steps(self, words: int) -> float:
        return self.n + ONES_A_WORD * self.used * (REDUCTION_STEPS + words)

    def solve(self, chosen: Array, constant: Array) -> Array:
        """Many solutions at once, one in each binary place of a row of words for each bit.

        `chosen` has the free bits' rows, and `constant` the places that take the equations' parities.
        """
        reserve(8.0 * self.n * len(constant), "the equations' solutions")
        words = np.zeros((self.n, len(constant)), int)
        words[self.free] = chosen
        work = self.solving_steps(len(constant))
        spans = slices(self.n, work)
        for first, last in reversed(spans):
            checkpoint()
            _substitute(self.rows, self.pool, first, last, constant, words, work=work / len(spans))
        return words

    def solutions(self, chosen: Array, count: int) -> Array:
        """As a (count, n) array of bits, the solutions whose free bits are the places of `chosen`."""
        words = self.solve(chosen, np.full(chosen.shape[1], -1))
        reserve(count * self.n, "the equations' solutions")
        solutions = np.empty((count, self.n), np.uint8)
        step = UNPACKED_BYTES // (count + 1) + 1
        for first in range(0, self.n, step):
            checkpoint()
            solutions[:, first : first + step] = truths(words[first : first + step], count).T
        return solutions

    def exact_forms(self) -> Array:
        """Each bit as an affine form: a word that is its constant, then a place for each free bit."""
        places = np.arange(len(self.free))
        chosen = np.zeros((len(places), (len(places) + 63) // 64), int)
        chosen[places, places // 64] = 1 << places % 64
        return self._forms(chosen)

    @cached_property
    def forms(self) -> Array:
        """The same, but with random solutions in place of too many free bits."""
        if len(self.free) <= SIGNATURE_BITS:
            return self.exact_forms()
        return self._forms(random_words(len(self.free), SIGNATURE_BITS // 64))

    def _forms(self, chosen: Array) -> Array:
        words = np.column_stack([np.zeros(len(chosen), int), chosen])
        return self.solve(words, (np.arange(words.shape[1]) == 0).astype(int))

    @property
    def is_fixed(self) -> Array:
        fixed: Array = np.count_nonzero(self.forms[:, 1:], axis=1) == 0
        return fixed

    def reduced(self) -> Functions:
        """The same constraints as XORs of one pivot and some free bits. The dimension must be small."""
        pivots = np.flatnonzero(self.rows[:, SIZE])
        reads = np.column_stack([np.ones(len(pivots), bool), truths(self.forms[pivots, 1:], len(self.free))])
        bits = np.column_stack([pivots, np.tile(self.free, (len(pivots), 1))])
        return Functions.build(XOR, starts_of(reads.sum(axis=1)), bits[reads == 1] + 1, self.forms[pivots, 0])


def random_words(rows: int, words: int) -> Array:
    """They are the same on every run."""
    return np.frombuffer(random.Random(0).randbytes(8 * rows * words), int).reshape(rows, words)


def truths(words: Array, count: int) -> Array:
    """The first places of each row of words, as 0 and 1."""
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=1, count=count, bitorder="little")


def words_of(bits: Array) -> Array:
    """Each row of 0 and 1 as a row of words."""
    words = np.zeros((len(bits), (bits.shape[1] + 63) // 64), int)
    octets = np.packbits(bits, axis=1, bitorder="little")
    words.view(np.uint8)[:, : octets.shape[1]] = octets
    return words


def counting_rows(count: int, width: int) -> Array:
    """The first `count` rows of so many bits, or all if there are fewer."""
    count = min(count, 1 << min(width, count.bit_length()))
    return truths(np.arange(count)[:, None], width)
