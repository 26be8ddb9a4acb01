"""Pictures of risk curves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from localicl.experiments.risk import RiskPoint
from localicl.formats.files import Path
from localicl.formats.pictures import check_plot, panels, save


def draw_risk(axes: Any, points: Sequence[RiskPoint]) -> None:
    for index, name in enumerate(dict.fromkeys(point.learner for point in points)):
        _, m, risk, low, high, bound, _ = zip(*(vars(p).values() for p in points if p.learner == name))
        axes.plot(m, risk, "o-", color=f"C{index}", label=name, markersize=3)
        axes.fill_between(m, low, high, color=f"C{index}", alpha=0.18, linewidth=0)
        if None not in bound and min(bound) < 0.6:
            axes.plot(m, bound, "--", color=f"C{index}", label=f"{name} bound")
    axes.set(xlabel="examples m", ylabel="risk", ylim=(0, max(0.6, *(point.high for point in points))))
    axes.legend()


def plot_risk(points: Sequence[RiskPoint], path: Path) -> None:
    check_plot(path)
    draw_risk(axes := panels(1)[0], points)
    save(axes, path)
