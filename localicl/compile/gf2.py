"""Gaussian elimination over GF(2), in time linear in the size of a banded system."""

from __future__ import annotations

import random
from collections.abc import Callable

import numpy as np

from localicl.arrays import flatten, row_sums, unflatten
from localicl.model.functions import XOR, Functions
from localicl.runtime.limits import checkpoint

#: A solution space with more dimensions than this is stood for by so many random solutions.
#: They mistake an XOR that varies for a constant one with probability 2^-256.
SIGNATURE_BITS = 256


def equations(xors: Functions) -> list[tuple[list[int], int]]:
    """For each XOR, its bits and the parity that they must have for it to be 1."""
    parities = (row_sums(xors.starts, xors.literals < 0) + xors.values[xors.offsets[:-1]] + 1) & 1
    return list(zip(unflatten(xors.starts, xors.bits), parities.tolist()))


class System:
    """Equations in echelon form. `rows[b]` is the parity, and the mask of bits b, b + 1 and so on."""

    def __init__(self, n: int) -> None:
        self.n = n
        self.rows: dict[int, tuple[int, int]] = {}
        self.is_consistent = True

    @staticmethod
    def of(xors: Functions, n: int) -> System:
        system = System(n)
        # In order of their first bit, the rows of a banded system never leave the band.
        for done, (bits, parity) in enumerate(
            sorted(equations(xors), key=lambda row: min(row[0], default=0))
        ):
            if not done & 255:
                checkpoint("Gaussian elimination", done, len(xors))
            system.is_consistent &= system.add(bits, parity) is not False
        return system

    def add(self, bits: list[int], parity: int) -> bool | None:
        """Whether the equations so far imply or deny this one. If neither, it joins them."""
        low, mask, rows = min(bits, default=0), 0, self.rows
        for bit in bits:
            mask |= 1 << bit - low
        while mask:
            gap = (mask & -mask).bit_length() - 1
            low += gap
            mask >>= gap
            if low not in rows:
                rows[low] = mask, parity
                return None
            mask ^= rows[low][0]
            parity ^= rows[low][1]
        return not parity

    @property
    def free(self) -> list[int]:
        return [bit for bit in range(self.n) if bit not in self.rows]

    def solve(self, choose: Callable[[], int], ones: int) -> list[int]:
        """Many solutions at once, one in each binary place. `ones` has the places that take the parities."""
        words = [0] * self.n
        for bit in reversed(range(self.n)):
            if bit not in self.rows:
                words[bit] = choose()
                continue
            mask, word = self.rows[bit][0] - 1, ones * self.rows[bit][1]
            while mask:
                top = mask.bit_length() - 1
                word ^= words[bit + top]
                mask ^= 1 << top
            words[bit] = word
        return words

    def signatures(self) -> list[int]:
        """Each bit as an affine form: place 0 is its constant, and place j + 1 the j-th last free bit."""
        dimension = self.n - len(self.rows)
        if dimension <= SIGNATURE_BITS:
            return self.solve((2 << place for place in range(dimension)).__next__, 1)
        source = random.Random(0)
        return self.solve(lambda: source.getrandbits(SIGNATURE_BITS) << 1, 1)

    def reduced(self) -> Functions:
        """The same constraints as XORs of one pivot and some free bits. The dimension must be small."""
        free, forms = self.free[::-1], self.signatures()
        rows = [
            [bit + 1, *(u + 1 for j, u in enumerate(free) if forms[bit] >> j + 1 & 1)] for bit in self.rows
        ]
        return Functions.build(XOR, *flatten(rows), np.array([forms[bit] & 1 for bit in self.rows], int))
