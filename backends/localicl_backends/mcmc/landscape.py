"""A formula as energies, and the product distributions that guide jumps across them."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array, positions, sizes_of, stable_order, starts_of
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.model.functions import THRESHOLD, XOR
from localicl.model.prior import Weights
from localicl.runtime.limits import checkpoint
from localicl_backends.mcmc.kernels import HARD, SOFT, Landscape, Moves

#: A guide gives a bit log odds of at most this much more than the prior does, so that jumps can be undone.
SHARPNESS = 12.0
#: How many halvings find a tilt.
TILT_STEPS = 20
#: For each bit, a sweep's jumps start from blocks of about this many bits, and its sets have so many.
JUMP_SHARE, SET_SHARE = 0.25, 2.0
#: For each bit of the hard functions other than XORs, a sweep tries this many pairs.
PAIR_SHARE = 0.5


def log_odds(weights: Weights) -> Array:
    """Of 1 against 0, in nats."""
    logs = weights.logs()
    odds: Array = (logs[:, 1] - logs[:, 0]) * math.log(2)
    return odds


def chance_of(odds: Array) -> Array:
    chances: Array = np.exp(-np.logaddexp(0, -odds))
    return chances


class Terrain:
    """What all chains on one formula share."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula
        self.functions = functions = formula.functions
        self.pulls = log_odds(formula.weights)
        #: What each function's failure adds to its part of the energy.
        self.costs = np.append(np.ones(len(formula.hard)), log_odds(formula.penalties))
        self.steps = functions.steps * np.sign(functions.literals)
        #: The steps of one turn of every single bit.
        self.pass_work = 20.0 * formula.n + 4 * len(functions.bits)

    def landscape(self, slope: float = 0) -> Landscape:
        """A soft threshold that lacks d true literals costs d^slope times its due. The truth is slope 0.

        A hard one always costs d, since only where it holds matters, and that shows the way there.
        """
        functions = self.functions
        hard_count = len(self.formula.hard)
        sizes = sizes_of(functions.offsets)
        is_soft = np.arange(len(functions)) >= hard_count
        lacking = np.where(functions.kinds == THRESHOLD, functions.zeros, 0).repeat(sizes)
        distances = np.maximum(lacking - positions(functions.offsets), 1)
        graded = distances ** np.where(is_soft, float(slope), 1.0).repeat(sizes)
        energies = self.costs.repeat(sizes) * graded * (functions.values == 0)
        rows = 2 * functions.bits + is_soft[functions.owners]
        uses = np.column_stack([functions.owners, self.steps]).astype(np.int32)[stable_order(rows)]
        use_starts = starts_of(np.bincount(rows, minlength=2 * self.formula.n))
        return Landscape(
            self.pulls,
            functions.starts,
            functions.bits,
            functions.owners,
            use_starts,
            uses,
            energies,
            hard_count,
        )

    @cached_property
    def true_landscape(self) -> Landscape:
        return self.landscape()

    @cached_property
    def hardness(self) -> float:
        """About what a step away from the hard functions must cost, to outweigh what one bit can gain."""
        squares = np.bincount(self.functions.bits, self.costs[self.functions.owners] ** 2, self.formula.n)
        gains = np.abs(self.pulls) + np.sqrt(squares)
        return math.log(len(self.formula.hard) + 1) + float(gains.max(initial=0))

    def energies(self, land: Landscape, cells: Array) -> Array:
        """The (replicas, 2) energies for (replicas, functions) cells."""
        energies = np.empty((len(cells), 2))
        energies[:, HARD] = land.energies[cells[:, : land.hard_count]].sum(axis=1)
        energies[:, SOFT] = land.energies[cells[:, land.hard_count :]].sum(axis=1)
        return energies

    def rank(self, state: Array) -> tuple[float, float]:
        """Orders descriptions from the best: by their distance from the hard functions, then by weight."""
        checkpoint()
        [energies] = self.energies(self.true_landscape, self.functions.cells(state)[None])
        return energies[HARD], energies[SOFT] - self.pulls @ state

    def conditionals(self, state: Array) -> Array:
        """Each bit's log odds given the others. As a guide, it redraws just the bits that are free."""
        checkpoint()
        functions = self.functions
        land = self.true_landscape
        signs = 1 - 2 * state[functions.bits].astype(int)
        cells = functions.cells(state)[functions.owners]
        changes = land.energies[cells + signs * self.steps] - land.energies[cells]
        changes[: functions.starts[land.hard_count]] *= 2 * self.hardness + SHARPNESS
        odds: Array = self.pulls - np.bincount(functions.bits, signs * changes, len(state))
        return odds

    @cached_property
    def _tilted(self) -> Array:
        """For each literal, its bit's log odds under the least tilt of the prior that suits its function.

        A threshold is suited when it is expected to have about as many true literals as it needs.
        """
        functions = self.functions
        signs = np.sign(functions.literals)
        odds = signs * self.pulls[functions.bits]
        needed = np.where(functions.kinds == THRESHOLD, functions.zeros, 0)
        needed = np.minimum(needed, functions.widths - 0.25)
        low = np.zeros(len(functions))
        width = np.abs(self.pulls).max(initial=0) + SHARPNESS
        for _ in range(TILT_STEPS):
            checkpoint()
            width /= 2
            chances = chance_of(odds + (low + width)[functions.owners])
            low += width * (np.bincount(functions.owners, chances, len(low)) < needed)
        tilted: Array = signs * (odds + low[functions.owners])
        return tilted

    def guide_table(self, guides: list[Array]) -> Array:
        """`Moves.guides`, from each guide's log odds for each bit."""
        bound = np.abs(self.pulls) + SHARPNESS
        odds = np.concatenate([self.pulls, *(guide.clip(-bound, bound) for guide in guides), self._tilted])
        return np.column_stack([-np.logaddexp(0, odds), -np.logaddexp(0, -odds), chance_of(odds)])

    def moves(self, guide_table: Array, sets: Array) -> Moves:
        """`sets` is a 0/1 matrix with a row for each set of bits."""
        n = self.formula.n
        jumps = math.ceil(JUMP_SHARE * n / self._block_size) if len(self.functions.bits) else 0
        hard = self.formula.hard
        pairs = int(PAIR_SHARE * min(n, hard.widths[hard.kinds != XOR].sum()))
        sizes = sets.sum(axis=1, dtype=np.int64)
        count = min(math.ceil(SET_SHARE * n / sizes.mean()), len(sets)) if len(sets) else 0
        # An empty set keeps moves that are always accepted from cancelling each other in every sweep.
        set_starts = starts_of(np.append(sizes, 0))
        return Moves(guide_table, jumps, pairs, set_starts, np.flatnonzero(sets) % n, count)

    @cached_property
    def _block_size(self) -> float:
        """The mean width of the function that a random literal is in."""
        return float(self.functions.widths[self.functions.owners].mean())
