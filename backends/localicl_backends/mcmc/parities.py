"""The XORs of a formula as a linear code, for finding its good descriptions and moving between them.

Any single flip changes many XORs, so they leave no slope to follow. Given which of an *information set*
of them fail, though, the description follows by elimination, and few of them do fail. The search is Lee
and Brickell's information-set decoding (1988).
"""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array, starts_of
from localicl.compile.gf2 import System, gauss_steps, truths
from localicl.model.functions import XOR, Functions
from localicl.runtime.limits import checkpoint
from localicl_backends.mcmc.landscape import Terrain

#: A code is left alone if its bits times its bits and XORs come to more than this.
MOST_ENTRIES = 4e6
#: Decoding tries at most this many information sets, and takes about this many steps at most.
MOST_TRIES, DECODING_WORK = 300, 3e9
#: Beside its basis, this many random sums of solutions of the hard XORs are offered as moves.
RANDOM_SUMS = 32


class Code:
    """Its words are the bits that XORs read, then a bit for each soft XOR that says whether it fails."""

    def __init__(self, terrain: Terrain) -> None:
        self._terrain = terrain
        is_xor = terrain.functions.kinds == XOR
        xors = terrain.functions.take(is_xor)
        self._bits = np.unique(xors.bits)
        self._xors = xors.renamed(np.cumsum(np.bincount(xors.bits, minlength=1) > 0) - 1)
        self._hard_count = int(is_xor[: len(terrain.formula.hard)].sum())
        self._costs = terrain.costs[is_xor][self._hard_count :]
        self._entries = len(self._bits) * (len(self._bits) + len(xors))
        self.is_usable = 0 < self._entries <= MOST_ENTRIES
        #: The bytes that decoding takes: a few matrices of floats.
        self.memory = 32 * self._entries if self.is_usable else 0

    def _basis(self, rng: np.random.Generator) -> tuple[Array, Array, Array] | None:
        """The code as seen from a random information set, or None if the hard XORs contradict each other.

        Returns the word in which none of the set fails, a basis of the changes to it, and the cost of a 1
        in each place.
        """
        xors = self._xors
        n = len(self._bits)
        soft_count = len(self._costs)
        # Elimination leaves the last places free, so the reliable XORs should tend to come last.
        places = (self._costs * rng.random(soft_count)).argsort().argsort()
        literals = np.insert(xors.literals, xors.starts[self._hard_count + 1 :], n + 1 + places)
        widths = xors.widths + (np.arange(len(xors)) >= self._hard_count)
        goals = 1 - xors.values[xors.offsets[:-1]]
        system = System(Functions.build(XOR, starts_of(widths), literals, goals), n + soft_count)
        if not system.is_consistent:
            return None
        forms = system.exact_forms()
        costs = np.append(-self._terrain.pulls[self._bits], self._costs[places.argsort()])
        return forms[:, 0] & 1, truths(forms[:, 1:], len(system.free)).T, costs

    def decode(self, state: Array, count: int, rng: np.random.Generator) -> list[Array]:
        """Up to `count` copies of the state, with the best values found for the XORs' bits, best first."""
        found: dict[bytes, float] = {}
        work = self._entries * len(self._bits) + 10 * gauss_steps(self._xors)
        for _ in range(max(min(MOST_TRIES if len(self._costs) else 1, int(DECODING_WORK / work)), 1)):
            checkpoint("decoding the XORs")
            if not (basis := self._basis(rng)):
                break
            word, changes, costs = basis
            changes = np.vstack([changes, np.zeros_like(word)])
            # With 0 and 1 as 1 and -1, one product weighs the word under every two of the changes.
            signs = 1.0 - 2 * changes
            gains = (signs * (costs * (1 - 2 * word))) @ signs.T
            first, second = np.unravel_index(gains.argmax(), gains.shape)
            best = (word ^ changes[first] ^ changes[second]).astype(np.uint8)
            found[best[: len(self._bits)].tobytes()] = gains[first, second]
        states = []
        for values in sorted(found, key=found.__getitem__, reverse=True)[:count]:
            states.append(state.copy())
            states[-1][self._bits] = np.frombuffer(values, np.uint8)
        return states

    def sets(self, rng: np.random.Generator) -> Array:
        """A 0/1 matrix of sets of bits whose flips change no hard XOR, and few of an information set."""
        basis = self._basis(rng) if self.is_usable else None
        if not basis:
            return np.zeros((0, self._terrain.formula.n), np.uint8)
        changes = basis[1]
        harmless = changes[~changes[:, len(self._bits) :].any(axis=1)]
        sums = rng.integers(2, size=(min(RANDOM_SUMS, len(harmless)), len(harmless))) @ harmless.astype(float)
        changes = np.vstack([changes, sums % 2])[:, : len(self._bits)]
        changes = changes[changes.sum(axis=1) > 1]
        sets = np.zeros((len(changes), self._terrain.formula.n), np.uint8)
        sets[:, self._bits] = changes
        return sets
