"""Figures, and their files. They need the `plot` extra."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

from localicl.errors import BackendNotInstalled, InputError, unknown
from localicl.formats.files import Path, printable, suffix, whole_file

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


def plain_text(name: str) -> str:
    """A name that matplotlib neither typesets as mathematics nor hides for its leading underscore."""
    return " " + printable(name).replace("$", r"\$")
