"""Pictures of comparisons."""

from __future__ import annotations

import math
from typing import Any

from localicl.campaigns.comparison import VIRTUAL_BEST, Comparison
from localicl.campaigns.summary import Summary
from localicl.campaigns.verdicts import Row
from localicl.errors import InputError, unknown
from localicl.formats.files import Path
from localicl.formats.pictures import check_plot, panels, plain_text, save

MOST_COLUMNS = 3
#: Longer names are cut, so that they leave room for the plots.
NAME_LENGTH = 36
#: Logarithmic axes show any shorter time as this.
LEAST_SECONDS = 1e-4
#: A line with more points than this is drawn without markers.
MOST_MARKERS = 200
#: Unsolved runs are drawn this many times beyond the slowest run or the limit.
UNSOLVED_FACTOR = 2
#: An observed error is drawn as at most this many times epsilon.
ERROR_CAP = 4

#: Seconds by instance. None where it is not solved rightly.
Times = dict[str, float | None]

_MARKERS = "osD^v<>PX*"


def plot_comparison(comparison: Comparison, path: Path | None = None, *, against: str | None = None) -> Any:
    """A matplotlib figure: a cactus plot, scatter plots of times, and each approximate counter's errors.

    Each backend's times are set against those of `against`, by default the one that solved the most.
    """
    check_plot(path)
    names = list(comparison.by_backend)
    if not names:
        raise InputError("there is no run to draw")
    if against is None:
        against = _strongest(comparison)
    elif against not in names:
        raise InputError(unknown("backend", against, names))
    styles = {
        name: {"color": f"C{i}", "marker": _MARKERS[(i + i // 10) % 10]} for i, name in enumerate(names)
    }
    rivals = [name for name in names if name != against]
    approximate = [line for line in comparison.summary if line.epsilon and line.worst_epsilon is not None]

    count = 1 + len(rivals) + len(approximate)
    columns = 2 if count == 4 else min(count, MOST_COLUMNS)
    cactus, *others = panels(columns, math.ceil(count / columns))
    times = {name: _times(rows) for name, rows in comparison.by_backend.items()}
    if rivals:
        times[VIRTUAL_BEST] = _times(comparison.best_rows)
        styles[VIRTUAL_BEST] = {"color": "black", "linestyle": "--"}
    _cactus(cactus, times, styles)
    for name in rivals:
        _scatter(others.pop(0), times, (against, name), comparison.timeout, styles[name])
    for line in approximate:
        _errors(others.pop(0), comparison.by_backend[line.backend], line, styles[line.backend])
    for unused in others:
        unused.remove()
    cactus.figure.legend(loc="outside upper center", ncols=2 * columns, frameon=False)
    return save(cactus, path)


def _strongest(comparison: Comparison) -> str:
    """An approximate backend is chosen only if there is no other."""
    return min(
        comparison.summary,
        key=lambda line: (line.epsilon is not None, -line.solved / line.runs, line.par2 or math.inf),
    ).backend


def _label(name: str) -> str:
    return plain_text(name if len(name) <= NAME_LENGTH else name[: NAME_LENGTH - 3] + "...")


def _times(rows: list[Row]) -> Times:
    """Those of the first seed."""
    return {
        row.run.instance: max(row.run.wall, LEAST_SECONDS) if row.outcome == "solved" else None
        for row in reversed(rows)
    }


def _cactus(axes: Any, times: dict[str, Times], styles: dict[str, dict[str, str]]) -> None:
    for name, own in times.items():
        seconds = sorted(filter(None, own.values()))
        size = 4 if len(seconds) <= MOST_MARKERS else 0
        ranks = range(1, len(seconds) + 1)
        axes.plot(ranks, seconds, label=_label(name), markersize=size, linewidth=1.2, **styles[name])
    if not any(any(own.values()) for own in times.values()):
        axes.set_ylim(LEAST_SECONDS, 1)
    axes.set(xlabel="instances solved", ylabel="seconds", yscale="log", title="Time to solve")
    axes.set_xlim(left=0)
    axes.xaxis.get_major_locator().set_params(integer=True, nbins=6)
    _plain_ticks(axes.yaxis)


def _scatter(
    axes: Any, times: dict[str, Times], names: tuple[str, str], timeout: float | None, style: dict[str, str]
) -> None:
    base, rival = names
    pairs = [
        (time, times[rival][instance]) for instance, time in times[base].items() if instance in times[rival]
    ]
    solved = [time for pair in pairs for time in pair if time] or [1]
    edge = UNSOLVED_FACTOR * max(*solved, timeout or 0)
    span = (min(solved) / 2, edge * 1.5)
    axes.plot(span, span, color="gray", linewidth=0.8)
    for line in (axes.axhline, axes.axvline):
        line(edge, color="gray", linewidth=0.8, linestyle=":")
    xs = [x or edge for x, _ in pairs]
    ys = [y or edge for _, y in pairs]
    size = 6 if len(pairs) <= MOST_MARKERS else 1.5
    axes.plot(xs, ys, linestyle="", markersize=size, markeredgewidth=0, alpha=0.75, **style)
    axes.set(xscale="log", yscale="log", xlim=span, ylim=span, title="Seconds (dotted: not solved)")
    axes.set(xlabel=_label(base), ylabel=_label(rival))
    _plain_ticks(axes.xaxis)
    _plain_ticks(axes.yaxis)


def _plain_ticks(axis: Any) -> None:
    """Seconds read best as decimals, which are also far quicker to draw than powers and minor ticks."""
    from matplotlib.ticker import LogLocator, NullLocator

    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=[1] if high > 100 * low else [1, 2, 5]))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def _errors(axes: Any, rows: list[Row], line: Summary, style: dict[str, str]) -> None:
    """The promise is kept if the errors stay below epsilon as far as the share 1 - delta of the runs."""
    assert line.epsilon
    cap = ERROR_CAP * line.epsilon
    errors = sorted(min(row.observed_epsilon, cap) for row in rows if row.observed_epsilon is not None)
    shares = [rank / len(errors) for rank in range(1, len(errors) + 1)]
    size = 4 if len(errors) <= MOST_MARKERS else 0
    axes.plot(shares, errors, markersize=size, linewidth=1.2, clip_on=False, **style)
    axes.axhline(line.epsilon, color="gray", linewidth=0.8, linestyle="--")
    axes.secondary_yaxis("right").set_yticks([line.epsilon], ["ε"])
    if line.delta:
        axes.axvline(1 - line.delta, color="gray", linewidth=0.8, linestyle="--")
        axes.secondary_xaxis("top").set_xticks([1 - line.delta], ["1 − δ"])
    axes.set(xlim=(0, 1), ylim=(0, 1.1 * max(errors[-1], line.epsilon)))
    axes.set(xlabel="share of runs, best first", ylabel="observed error", title=_label(line.backend))
