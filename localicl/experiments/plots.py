"""Pictures of risk and accuracy against the number of examples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from localicl.arrays import Array
from localicl.errors import InputError
from localicl.experiments.bands import Band, share_band
from localicl.formats.files import Path
from localicl.formats.pictures import panels, save

if TYPE_CHECKING:
    from localicl.experiments.risk import RiskPoint

#: The risk axis reaches at least this far. A bound that never comes below it is not drawn.
TOP_RISK = 0.6


def draw_risk(axes: Any, points: Sequence[RiskPoint]) -> None:
    for index, learner in enumerate(dict.fromkeys(point.learner for point in points)):
        own = [point for point in points if point.learner == learner]
        sizes = [point.m for point in own]
        band = Band(*np.array([(point.risk, point.low, point.high) for point in own]).T)
        band.draw(axes, learner, f"C{index}", sizes)
        bounds = [point.bound for point in own if point.bound is not None]
        if bounds and min(bounds) < TOP_RISK:
            axes.plot(sizes, bounds, "--", color=f"C{index}", label=f"{learner} bound")
    axes.set(xlabel="examples m", ylabel="risk", ylim=(0, max([TOP_RISK, *(point.high for point in points)])))
    axes.legend()


def plot_risk(points: Sequence[RiskPoint], path: Path | None = None) -> Any:
    """The figure, which is also saved if there is a path."""
    [axes] = panels(1)
    draw_risk(axes, points)
    return save(axes, path)


def plot_accuracy(is_right: Array, name: str, path: Path | None = None, axes: Any = None) -> Any:
    """From (episodes, steps) outcomes, on new axes unless given some."""
    if not is_right.size:
        raise InputError("there are no steps to draw")
    axes = axes or panels(1)[0]
    share_band(is_right).draw(axes, name, "black")
    axes.set(xlabel="examples", ylabel="accuracy")
    axes.legend(loc="lower right")
    return save(axes, path)
