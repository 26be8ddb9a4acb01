"""Pictures of comparisons."""

from __future__ import annotations

import math
from typing import Any

from localicl.campaigns.verdicts import Comparison, numbers
from localicl.formats.files import Path
from localicl.formats.pictures import check_plot, panels, plain_text, save
from localicl.numbers import log2


def plot_comparison(comparison: Comparison, path: Path) -> None:
    """A cactus plot and, where there are any, approximate answers against exact ones."""
    check_plot(path)
    checked = [row for row in comparison.rows if row.missed is not None]
    questions = sorted({row.run.question for row in checked})
    cactus, *others = panels(1 + len(questions))
    for index, (name, rows) in enumerate(comparison.by_backend.items()):
        style = {"color": f"C{index}", "label": plain_text(name), "markersize": 4}
        times = sorted(row.run.wall for row in rows if row.run.status == "solved" and not row.wrong)
        cactus.semilogy(range(1, len(times) + 1), times, "o-", **style)
        for axes, question in zip(others, questions):
            own = [row for row in rows if row.missed is not None and row.run.question == question]
            pairs = [pair for row in own for pair in zip(numbers(row.exact or []), numbers(row.run.values))]
            if pairs:
                _against_exact(axes, question, pairs, own[0].run.options.get("epsilon"), style)
    cactus.set(xlabel="instances solved", ylabel="seconds", title="Time to solve")
    cactus.xaxis.get_major_locator().set_params(integer=True)
    for axes in (cactus, *others):
        axes.legend()
    save(cactus, path)


def _against_exact(
    axes: Any, question: str, pairs: list[Any], epsilon: float | None, style: dict[str, Any]
) -> None:
    slack, band = 1 + (epsilon or 0), {"color": style["color"], "alpha": 0.12, "label": "promised band"}
    if question == "p":
        grid = [i / 100 for i in range(101)]
        bounds = [[p * factor / (p * factor + 1 - p) for p in grid] for factor in (1 / slack, slack)]
        axes.plot(*zip(*((float(t), float(v)) for t, v in pairs)), "o", **style)
        axes.set(xlabel="exact p", ylabel="approximate p")
    else:
        points = [(log2(t) * math.log10(2), float(min(v / t, 10**9))) for t, v in pairs if t] or [(0, 1)]
        grid, bounds = [min(points)[0] - 1, max(points)[0] + 1], [[1 / slack] * 2, [slack] * 2]
        axes.plot(*zip(*points), "o", **style)
        axes.set(xlabel="log10 of the exact count", ylabel="approximate / exact")
    if epsilon:
        axes.fill_between(grid, *bounds, **band)
    axes.set_title("Approximate against exact")
