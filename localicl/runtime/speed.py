"""How slow this machine is, beside the one on which the cost models were fitted."""

from __future__ import annotations

import time
from functools import cache

#: The trial sorts so many scrambled numbers, which takes this long where the models hold.
TRIAL_SIZE, TRIAL_SECONDS = 4000, 3.3e-4
TRIALS = 3
#: A trial is short and may be disturbed, so it is believed only within these factors.
LEAST_SLOWNESS, GREATEST_SLOWNESS = 0.7, 4.0
_PRIME = 1_000_003


@cache
def slowness() -> float:
    """It turns the models' seconds into real ones. Our own routes do without it, so every run picks alike."""
    median = sorted(map(_trial, range(TRIALS)))[TRIALS // 2]
    return min(max(median / TRIAL_SECONDS, LEAST_SLOWNESS), GREATEST_SLOWNESS)


def _trial(turn: int) -> float:
    """Each has other numbers, as a processor would learn the comparisons by heart."""
    numbers = [(number * number + turn) ** 2 % _PRIME for number in range(TRIAL_SIZE)]
    start = time.perf_counter()
    numbers.sort()
    return time.perf_counter() - start
