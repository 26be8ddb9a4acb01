"""Pictures of comparisons and risk curves. They need the `plot` extra."""

from __future__ import annotations

import math
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from localicl.errors import BackendNotInstalled, InputError, unknown
from localicl.experiments.verdicts import Comparison, numbers
from localicl.formats.files import Path, printable, suffix, whole_file
from localicl.numbers import log2

if TYPE_CHECKING:
    from localicl.experiments.risk import RiskPoint

KINDS = (".png", ".svg", ".pdf")


def check_plot(path: Path) -> None:
    """So that a long run is not made for a picture that cannot be drawn."""
    if not find_spec("matplotlib"):
        raise BackendNotInstalled("pictures need the plot extra; run: pip install matplotlib")
    if suffix(path) not in KINDS:
        raise InputError(unknown("picture type", suffix(path), KINDS))


def panels(count: int, rows: int = 1) -> list[Any]:
    """The axes of a new figure, made without pyplot, whose state belongs to the host program."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.8 * count, 3.8 * rows), layout="constrained")
    axes = list(figure.subplots(rows, count, squeeze=False).ravel())
    for each in axes:
        each.grid(alpha=0.25)
        each.spines[["top", "right"]].set_visible(False)
    return axes


def save(axes: Any, path: Path) -> None:
    with whole_file(path) as file:
        axes.figure.savefig(file, format=suffix(path)[1:], dpi=110)


def _text(name: str) -> str:
    """A name that matplotlib neither typesets as mathematics nor hides for its leading underscore."""
    return " " + printable(name).replace("$", r"\$")


def plot_comparison(comparison: Comparison, path: Path) -> None:
    """A cactus plot and, where there are any, approximate answers against exact ones."""
    check_plot(path)
    checked = [row for row in comparison.rows if row.missed is not None]
    questions = sorted({row.run.question for row in checked})
    cactus, *others = panels(1 + len(questions))
    for index, (name, rows) in enumerate(comparison.by_backend.items()):
        style = {"color": f"C{index}", "label": _text(name), "markersize": 4}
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
