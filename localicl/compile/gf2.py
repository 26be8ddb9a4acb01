"""Gaussian elimination over GF(2), in time linear in the size of a banded system."""

from __future__ import annotations

import random

import numpy as np

from localicl.arrays import Array, longer, row_sums, stable_order, starts_of
from localicl.caching import cached_property
from localicl.model.functions import XOR, Functions
from localicl.runtime.kernels import Kernel, vector
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import SLICE_WORK, slices
from localicl.runtime.words import lowest, single

#: A solution space with more dimensions than this is stood for by so many random solutions.
#: They mistake an XOR that varies for a constant one with probability 2^-256.
SIGNATURE_BITS = 256
#: What the equations before it say of an equation.
NEW, IMPLIED, DENIED = range(3)
#: The columns of `System.rows`.
START, SIZE, PARITY = range(3)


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
    used: int,
    own: Array,
    outcomes: Array,
) -> int:
    """`own` is all 0 before and after. Returns how much of the pool is in use."""
    for f in order:
        low, high, parity = len(own), 0, parities[f]
        for bit in bits[starts[f] : starts[f + 1]]:
            own[bit >> 6] ^= single(bit)
            low, high = min(low, bit >> 6), max(high, (bit >> 6) + 1)
        while low < high:
            if not own[low]:
                low += 1
                continue
            pivot = 64 * low + lowest(own[low])
            start, size = rows[pivot, START], rows[pivot, SIZE]
            if not size:
                rows[pivot, START], rows[pivot, SIZE], rows[pivot, PARITY] = used, high - low, parity
                for word in range(low, high):
                    pool[used], own[word], used = own[word], 0, used + 1
                break
            add_row(own[low : low + size], pool[start : start + size])
            high, parity = max(high, low + size), parity ^ rows[pivot, PARITY]
        outcomes[f] = NEW if low < high else DENIED if parity else IMPLIED
    return used


@Kernel
def _substitute(rows: Array, pool: Array, first: int, last: int, constant: Array, words: Array) -> None:
    for pivot in range(last - 1, first - 1, -1):
        if rows[pivot, PARITY]:
            add_row(words[pivot], constant)
        for at in range(rows[pivot, SIZE]):
            word = pool[rows[pivot, START] + at]
            while word:
                bit, word = 64 * ((pivot >> 6) + at) + lowest(word), word & word - 1
                if bit != pivot:
                    add_row(words[pivot], words[bit])


def _ends(xors: Functions) -> tuple[Array, Array]:
    """Each XOR's lowest and highest bit, which are arbitrary if it has none."""
    bits = np.append(xors.bits, xors.bits[-1:] if len(xors.bits) else 0)
    return np.minimum.reduceat(bits, xors.starts[:-1]), np.maximum.reduceat(bits, xors.starts[:-1])


def gauss_steps(xors: Functions) -> float:
    """Roughly the loop steps that elimination takes."""
    low, high = _ends(xors)
    span = int((high - low).max(initial=0))
    return len(xors.bits) + len(xors) * (1 + min(span, len(xors)) / 2) * (4 + span / 500)


def sums(rows: Array, starts: Array) -> Array:
    """The sum of each run of rows."""
    running = np.zeros((len(rows) + 1, *rows.shape[1:]), int)
    np.bitwise_xor.accumulate(rows, out=running[1:])
    found: Array = running[starts[1:]] ^ running[starts[:-1]]
    return found


class System:
    """The equations that make some XORs 1, in echelon form.

    The equation whose lowest bit is b has `rows[b, SIZE]` words in the pool, from the word that holds b.
    """

    def __init__(self, xors: Functions, n: int, in_order: bool = False) -> None:
        self.n, self.rows, self.pool, self.used = n, np.zeros((n, 3), int), np.empty(0, int), 0
        self.outcomes, own = np.empty(len(xors), np.uint8), np.zeros(n // 64 + 1, int)
        parities = (row_sums(xors.starts, xors.literals < 0) + xors.values[xors.offsets[:-1]] + 1) & 1
        # In order of their first bit, the rows of a banded system never leave the band.
        low, high = _ends(xors)
        order = np.arange(len(xors)) if in_order else stable_order(low)
        size, work = int((high - low).max(initial=0)) // 64 + 2, gauss_steps(xors)
        for first, last in slices(len(xors), max(work, len(xors) * size * SLICE_WORK / 1e7)):
            checkpoint("Gaussian elimination", first, len(xors))
            reserve(24.0 * (room := self.used + (last - first) * size), "Gaussian elimination")
            self.pool = longer(self.pool, room)
            state = (self.rows, self.pool, self.used, own, self.outcomes)
            self.used = _eliminate(xors.starts, xors.bits, parities, order[first:last], *state, work=4 * work)
        self.free = np.flatnonzero(self.rows[:, SIZE] == 0)
        self.is_consistent = bool((self.outcomes != DENIED).all())

    def solve(self, chosen: Array, constant: Array) -> Array:
        """Many solutions at once, one in each binary place of a row of words for each bit.

        `chosen` has the free bits' rows, and `constant` the places that take the equations' parities.
        """
        words, work = np.zeros((self.n, len(constant)), int), self.n + 8.0 * self.used * (4 + len(constant))
        words[self.free] = chosen
        for first, last in slices(self.n, work)[::-1]:
            checkpoint()
            _substitute(self.rows, self.pool, first, last, constant, words, work=work)
        return words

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
        noise = random.Random(0).randbytes(len(self.free) * SIGNATURE_BITS // 8)
        return self._forms(np.frombuffer(noise, int).reshape(len(self.free), -1))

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


def truths(words: Array, count: int) -> Array:
    """The first places of each row of words, as 0 and 1."""
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=1, count=count, bitorder="little")
