"""Sums in logarithms, and what independent islands of particles say together.

An array of *masses* holds logs, and its last two axes are the label, 0 or 1, and the island.
"""

from __future__ import annotations

import warnings

import numpy as np

from localicl.arrays import Array
from localicl.errors import LocalICLWarning, setting


def log(values: Array) -> Array:
    """The natural logarithm, in doubles whatever the type. 0 is no cause for a warning."""
    with np.errstate(divide="ignore"):
        logs: Array = np.log(values, dtype=float)
    return logs


def log_sum(logs: Array, axis: int) -> Array:
    """The log of the sum of the numbers with these logs."""
    if logs.shape[axis] <= 2:  # NumPy is slow to reduce along so short an axis.
        first, *others = np.moveaxis(logs, axis, 0)
        return np.logaddexp(first, *others) if others else np.array(first)
    top = logs.max(axis, keepdims=True)
    top[np.isneginf(top)] = 0
    total: Array = log(np.exp(logs - top).sum(axis)) + top.squeeze(axis)
    return total


def sigmoid(logits: Array) -> Array:
    small = np.exp(-np.abs(logits))
    chances: Array = np.where(logits >= 0, 1, small) / (1 + small)
    return chances


def pooled_logits(masses: Array) -> Array:
    """The log odds of the label 1. They are 0 where no island has any mass."""
    pooled = log_sum(masses, axis=-1)
    pooled[np.isneginf(pooled).all(axis=-1)] = 0
    logits: Array = pooled[..., 1] - pooled[..., 0]
    return logits


def standard_errors(masses: Array) -> Array:
    """Of the probability of 1, by the jackknife: from how that changes as each island is left out."""
    islands = masses.shape[-1]
    if islands == 1:
        return np.zeros(masses.shape[:-2])
    partial = [sigmoid(pooled_logits(np.delete(masses, island, axis=-1))) for island in range(islands)]
    errors: Array = np.sqrt((islands - 1) * np.var(partial, axis=0))
    errors[is_lost(masses)] = 0.5
    return errors


def is_lost(masses: Array) -> Array:
    """Where nothing was found that fits the examples so far."""
    lost: Array = np.isneginf(masses.max(axis=(-2, -1)))
    return lost


def warn_if_lost(masses: Array) -> None:
    """For the (episodes, steps, 2, islands) masses of an estimate."""
    places = np.argwhere(is_lost(masses)).tolist()
    if places:
        episode, step = places[0]
        warnings.warn(
            f"no particle fits the first {step} examples of episode {episode} (counting from 0). At such "
            f"steps, {len(places)} in all, the estimate is 1/2 with a standard error of 1/2. If labels may "
            f"be wrong, set noise, as in {setting('noise', 0.05)}; otherwise use more particles",
            LocalICLWarning,
            stacklevel=2,
        )
