"""Exact integers from their residues, by the Chinese remainder theorem."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

import numpy as np

from localicl.arrays import Array
from localicl.engine.arithmetic.kinds import RESIDUES, Arithmetic
from localicl.engine.session import Precision
from localicl.errors import OutOfReach
from localicl.numbers import MAX_EXACT_BITS
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import spread

#: Every prime that is used lies between 2 to this power and twice that.
PRIME_BITS = 25
#: Two sums that agree modulo this many primes, a number of 155 bits, are taken as equal.
FINGERPRINT_PRIMES = 6
#: The largest primes are 2^26 less these. They spare a short answer the 40 ms that importing FLINT takes.
_FIRST_GAPS = (
    *(5, 27, 45, 87, 101, 107, 111, 117, 125, 135, 143, 155, 171, 195, 197, 203, 215, 231, 267, 285),
    *(335, 353, 357, 371, 393, 401, 411, 425, 477, 491, 495, 513, 533, 551, 561, 575, 593, 645, 657, 663),
    *(665, 677, 681, 687, 737, 755, 783, 815, 825, 827, 831, 855, 857, 861, 881, 887, 897, 923, 945, 951),
)
#: Python's own division and inverse take quadratic time, so FLINT takes over from this many bits.
_LONG_BITS = 4000
#: So many residues of each number are combined at once, for a block of numbers at a time. A double holds
#: the sum of their products with 16-bit digits exactly.
_FEWEST_AT_ONCE, _MOST_AT_ONCE, _BLOCK = 8, 256, 1024
#: The bytes that one residue takes while it is combined, as a Python integer.
_RESIDUE_BYTES = 16


def primes() -> Iterator[int]:
    """From the largest down."""
    ceiling = 2 << PRIME_BITS
    for gap in _FIRST_GAPS:
        yield ceiling - gap
    from flint import fmpz

    for number in range(ceiling - _FIRST_GAPS[-1] - 2, ceiling // 2, -2):
        if fmpz(number).is_prime():
            yield number


@cache
def fingerprint_modulus() -> int:
    return math.prod(islice(primes(), FINGERPRINT_PRIMES))


def passes(bits: float) -> int:
    """The number of primes that determine an integer of this many bits."""
    return int(max(bits, 0) + 1) // PRIME_BITS + 1


def integers(
    residues: Callable[[Arithmetic], Array],
    bits: float | Array,
    precision: Precision,
    work: float,
    memory: float = 0,
) -> Array:
    """The integers below 2^bits that have the given residues. `bits` may have one bound for each.

    One call of `residues` takes `work` loop steps and `memory` bytes.
    """
    most = float(np.max(bits, initial=0))
    count = passes(most)
    if precision is Precision.FINGERPRINT:
        count = min(count, FINGERPRINT_PRIMES)
    elif most > MAX_EXACT_BITS:
        raise OutOfReach(f"the exact number has more than {MAX_EXACT_BITS:,} bits; ask for floats instead")
    moduli = []
    for prime in islice(primes(), count):
        checkpoint()
        moduli.append(prime)
    needed = None if np.isscalar(bits) else (np.maximum(bits, 0) + 1).astype(int) // PRIME_BITS + 1

    def one_pass(index: int) -> Array:
        prime = moduli[index]
        values = residues(Arithmetic(RESIDUES, float(prime))).astype(np.int64) % prime
        if needed is not None:
            values = values[needed > index]
        elif index == 0:
            reserve(_RESIDUE_BYTES * values.size * count, "the exact answer")
        return values.astype(np.int32)

    rows = spread("exact arithmetic", one_pass, range(count), work * count, memory)
    if needed is None:
        return _combine(rows, moduli)[0]
    values = np.zeros(len(needed), object)
    for size in np.flatnonzero(np.bincount(needed)).tolist():
        own = [row[needed[needed > index] == size] for index, row in enumerate(rows[:size])]
        values[needed == size] = _combine(own, moduli[:size])[0]
    return values


def nearest(
    estimate: int, residues: Callable[[Arithmetic], Array], bits: float, work: float, memory: float
) -> int:
    """The product of some numbers with the given residues, if it is within 2^bits of the estimate."""
    if bits < 0:
        return estimate
    modulus = math.prod(islice(primes(), passes(bits + 1)))
    low = math.prod(integers(residues, bits + 1, Precision.EXACT, work, memory).tolist())
    least = estimate - modulus // 2
    return least + (low - least) % modulus


def _combine(rows: list[Array], moduli: list[int]) -> tuple[Array, int]:
    """The numbers with these residues, and the product of the moduli. Halving keeps long products few."""
    if len(rows) == 1:
        return rows[0].astype(object), moduli[0]
    if _FEWEST_AT_ONCE <= len(rows) <= _MOST_AT_ONCE and rows[0].size >= len(rows):
        return _combine_at_once(rows, moduli)
    checkpoint()
    half = len(rows) // 2
    a, p = _combine(rows[:half], moduli[:half])
    b, q = _combine(rows[half:], moduli[half:])
    if q.bit_length() < _LONG_BITS:
        return a + p * ((b - a) * pow(p, -1, q) % q), p * q
    from flint import fmpz

    long_q = fmpz(q)
    inverse = pow(fmpz(p), -1, long_q)
    lifted = []
    for x, y in zip(a.ravel(), b.ravel()):
        checkpoint()
        lifted.append(x + int(p * (fmpz(y - x) * inverse % long_q)))
    return np.array(lifted, object).reshape(a.shape), int(p * long_q)


def _combine_at_once(rows: list[Array], moduli: list[int]) -> tuple[Array, int]:
    """All are sums of multiples of the same long integers, which is one matrix product on their digits."""
    whole = math.prod(moduli)
    units = [whole // prime * pow(whole // prime, -1, prime) for prime in moduli]
    size = 8 * (whole.bit_length() // 64 + 1)
    digits = np.array([np.frombuffer(unit.to_bytes(size, "little"), "<u2") for unit in units], float)
    residues = np.stack([row.ravel() for row in rows], axis=1)
    numbers = np.zeros(len(residues), object)
    for first in range(0, len(residues), _BLOCK):
        checkpoint()
        block = slice(first, first + _BLOCK)
        sums = (residues[block] @ digits).astype("<u8")
        # Every fourth sum of 16-bit digits is a 64-bit digit, with nothing to carry.
        for place in range(4):
            words = np.ascontiguousarray(sums[:, place::4]).view(f"V{size}").ravel().tolist()
            numbers[block] += np.array(
                [int.from_bytes(each, "little") << 16 * place for each in words], object
            )
        numbers[block] %= whole
    return numbers.reshape(rows[0].shape), whole
