"""The heaviest descriptions in order, by Lawler's procedure for the K best solutions (1972).

An engine that knows the heaviest completion of any partial description makes one by a series of two-way
choices. Taking the lighter side of a choice is a *detour*, and what that loses, as a logarithm, is the
choice's *regret*. Each description has its own set of detours, and is lighter than the best by their regrets.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable
from itertools import count as serials
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.runtime.kernels import helper
from localicl.runtime.limits import checkpoint, reserve

#: Takes a mask of the detours, and gives the description and the regret of each choice that it made.
Descent = Callable[[Array], tuple[Array, Array]]


@helper
def choose(first: float, second: float, choice: int, is_detour: Array, regrets: Array) -> int:
    """Which of two sides to take, given their logarithms. It notes the regret."""
    regrets[choice] = abs(first - second)
    return int((second > first) != bool(is_detour[choice]))


class _Found(NamedTuple):
    """A description, and the detours that can follow its last one, least regret first."""

    loss: float
    detours: tuple[int, ...]
    choices: Array
    regrets: Array


def heaviest(count: int, n: int, choices: int, descend: Descent) -> Array:
    """The `count` heaviest descriptions of n bits, or all if there are fewer. None takes more `choices`."""
    rows: list[Array] = []
    queue: list[tuple[float, int, _Found, int]] = []
    serial = serials()

    def offer(found: _Found, rank: int) -> None:
        if rank < len(found.choices):
            heapq.heappush(queue, (found.loss + found.regrets[rank], next(serial), found, rank))

    loss = 0.0
    detours: tuple[int, ...] = ()
    while len(rows) < count:
        checkpoint("ranking", len(rows), count)
        is_detour = np.zeros(choices, np.uint8)
        is_detour[list(detours)] = 1
        description, regrets = descend(is_detour)
        rows.append(description)
        start = detours[-1] + 1 if detours else 0
        later = start + np.flatnonzero(regrets[start:] < np.inf)
        later = later[regrets[later].argsort(kind="stable")[: count - len(rows)]]
        offer(_Found(loss, detours, later, regrets[later]), 0)
        if not queue:
            break
        loss, _, parent, rank = heapq.heappop(queue)
        offer(parent, rank + 1)
        detours = (*parent.detours, int(parent.choices[rank]))
    reserve(len(rows) * n, "the most probable descriptions")
    return np.array(rows, np.uint8).reshape(len(rows), n)
