"""Means over episodes, with 95% bands."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from localicl.arrays import Array

CONFIDENCE = 0.95
#: The standard normal quantile that gives that confidence.
Z = 1.96


class Band(NamedTuple):
    """A mean and its limits, for each column of the values."""

    mean: Array
    low: Array
    high: Array

    def draw(self, axes: Any, label: str, colour: str, places: Any = None) -> None:
        """On matplotlib's axes, at these places or else at 0, 1, 2 and so on."""
        places = np.arange(len(self.mean)) if places is None else places
        axes.plot(places, self.mean, "o-", color=colour, label=label, markersize=3)
        axes.fill_between(places, self.low, self.high, color=colour, alpha=0.18, linewidth=0)


def mean_band(values: Array) -> Band:
    """The normal interval, for (episodes, columns) values. An infinite mean is its own limits."""
    with np.errstate(invalid="ignore"):
        mean = values.mean(axis=0)
        half = np.nan_to_num(Z * values.std(axis=0, ddof=1) / np.sqrt(len(values)))
    return Band(mean, mean - half, mean + half)


def share_band(values: Array) -> Band:
    """For values in [0, 1]: Wilson's interval with their own variance, which stays honest at the ends."""
    count = len(values)
    mean = values.mean(axis=0)
    shrinkage = 1 + Z**2 / count
    centre = (mean + Z**2 / (2 * count)) / shrinkage
    half = Z * np.sqrt(values.var(axis=0) / count + Z**2 / (4 * count**2)) / shrinkage
    return Band(mean, np.clip(centre - half, 0, mean), np.clip(centre + half, mean, 1))
