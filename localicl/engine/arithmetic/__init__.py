"""Floats and exact integers from the same kernels.

A kernel takes an `Arithmetic`. In floats it gives weights to about 16 digits. In residues modulo a prime
below 2^26, the same doubles hold whole numbers whose products are exact, and the Chinese remainder
theorem recovers the integers from one pass for each prime.
"""

from localicl.engine.arithmetic.kinds import (
    FLOATS,
    IN_FLOATS,
    IN_LOGARITHMS,
    IN_MAXIMA,
    LOGARITHMS,
    MAXIMA,
    RESIDUES,
    Arithmetic,
    inverses,
    pairs_in,
    reduce,
)
from localicl.engine.arithmetic.remainders import (
    FINGERPRINT_PRIMES,
    fingerprint_modulus,
    integers,
    passes,
    primes,
)
from localicl.engine.arithmetic.session import BinSession, Demand, KernelSession, ScaledTotal
from localicl.engine.arithmetic.sizes import expected_bits, information, largest_bits

__all__ = [
    "FINGERPRINT_PRIMES",
    "FLOATS",
    "IN_FLOATS",
    "IN_LOGARITHMS",
    "IN_MAXIMA",
    "LOGARITHMS",
    "MAXIMA",
    "RESIDUES",
    "Arithmetic",
    "BinSession",
    "Demand",
    "KernelSession",
    "ScaledTotal",
    "expected_bits",
    "fingerprint_modulus",
    "information",
    "integers",
    "inverses",
    "largest_bits",
    "pairs_in",
    "passes",
    "primes",
    "reduce",
]
