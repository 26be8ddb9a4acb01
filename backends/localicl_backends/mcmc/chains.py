"""One chain: a ladder of replicas from the prior to the posterior, which tunes its own rungs."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from localicl.arrays import Array
from localicl.runtime.limits import checkpoint
from localicl.runtime.threads import slices
from localicl_backends.mcmc.kernels import HARD, SOFT, Ladder, Landscape, Moves, temper
from localicl_backends.mcmc.landscape import Terrain

FEWEST_RUNGS, MOST_RUNGS = 6, 48
#: A sweep of one replica, with all its moves, costs about this many turns of every single bit.
PASSES = 4
#: The coldest rung charges the hardness over this for breaking a hard function, which is to forbid it.
FORBIDDING = 1e-9
#: Neighbours count as refusing at least this share of their swaps, so that no stretch loses all its rungs.
LEAST_REFUSALS = 0.01


def rung_count(terrain: Terrain) -> int:
    """The energy's spread, and so the number of rungs that it takes, grows as the root of the size."""
    size = min(terrain.formula.n, len(terrain.formula.soft) + len(terrain.formula.hard.bits))
    return min(FEWEST_RUNGS + int(1.5 * math.sqrt(size)), MOST_RUNGS)


def sweep_work(terrain: Terrain) -> float:
    return rung_count(terrain) * PASSES * terrain.pass_work


class Chain:
    def __init__(
        self, terrain: Terrain, land: Landscape, rng: np.random.Generator, start: Array | None = None
    ) -> None:
        """Every replica begins at `start`, or else at a draw from the prior."""
        self._terrain = terrain
        self._land = land
        rungs = rung_count(terrain)
        n = terrain.formula.n
        states = np.empty((rungs, n), np.uint8)
        cells = np.empty((rungs, len(terrain.functions)), np.int32)
        for replica in range(rungs):
            checkpoint()
            states[replica] = rng.logistic(size=n) < terrain.pulls if start is None else start
            cells[replica] = terrain.functions.cells(states[replica])
        self._ladder = Ladder(
            betas=np.empty((rungs, 2)),
            holders=np.arange(rungs),
            states=states,
            cells=cells,
            energies=terrain.energies(land, cells),
            seed=rng.integers(1 << 64, size=1, dtype=np.uint64),
            block=np.empty(n + 1, np.int64),
            sources=np.zeros(n, np.int64),
            marks=np.zeros(n, np.uint8),
        )
        self._refusals = np.zeros(rungs - 1)
        self._sweeps = 0
        self._place_rungs(np.linspace(0, 1, rungs) ** 2)

    @property
    def state(self) -> Array:
        """The coldest replica's."""
        state: Array = self._ladder.states[self._ladder.holders[-1]]
        return state

    def run(self, moves: Moves, sweeps: int, reading: float = 0) -> Iterator[tuple[Array, Array]]:
        """The coldest replica's states and energies, in slices. The caller takes `reading` steps on each."""
        each = sweep_work(self._terrain)
        for first, last in slices(sweeps, sweeps * (each + reading)):
            checkpoint()
            draws = np.empty((last - first, self._terrain.formula.n), np.uint8)
            energies = np.empty((last - first, 2))
            arguments = (self._land, moves, self._ladder, self._sweeps, draws, energies, self._refusals)
            temper(*arguments, work=each * len(draws))
            self._sweeps += len(draws)
            yield draws, energies

    def tune(self) -> None:
        """Spaces the rungs so that the swaps since the last tuning would have been refused equally often."""
        barrier = np.append(0, np.cumsum(self._refusals / self._sweeps + LEAST_REFUSALS))
        even = np.linspace(0, barrier[-1], len(barrier))
        self._place_rungs(np.interp(even, barrier, self._ladder.betas[:, SOFT]))
        self._refusals[:] = 0
        self._sweeps = 0

    def _place_rungs(self, betas: Array) -> None:
        self._ladder.betas[:, SOFT] = betas
        self._ladder.betas[:, HARD] = self._terrain.hardness * betas / (1 - betas + FORBIDDING)
