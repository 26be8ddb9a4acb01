"""Figures, and their files. They need the `plot` extra."""

from __future__ import annotations

import io
from functools import partial
from importlib.util import find_spec
from typing import Any

from localicl.errors import BackendNotInstalled, InputError, unknown
from localicl.formats.files import Path, printable, suffix, whole_file

KINDS = (".png", ".svg", ".pdf")
PANEL_INCHES = (4.8, 3.8)
DOTS_PER_INCH = 110


def check_plot(path: Path | None = None) -> None:
    """So that a long run is not made for a picture that cannot be drawn."""
    if not find_spec("matplotlib"):
        raise BackendNotInstalled("pictures need the plot extra; run: pip install matplotlib")
    if path is not None and suffix(path) not in KINDS:
        raise InputError(unknown("picture type", suffix(path), KINDS))


def panels(columns: int, rows: int = 1, size: tuple[float, float] = PANEL_INCHES) -> list[Any]:
    """The axes of a new figure, made without pyplot, whose state belongs to the host program."""
    check_plot()
    from matplotlib.figure import Figure

    width, height = size
    figure: Any = Figure(figsize=(width * columns, height * rows), layout="constrained")
    # A notebook knows how to show a figure only once pyplot has been used.
    figure._repr_png_ = partial(_png, figure)
    axes = list(figure.subplots(rows, columns, squeeze=False).ravel())
    for each in axes:
        each.grid(alpha=0.25)
        each.spines[["top", "right"]].set_visible(False)
    return axes


def _png(figure: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=DOTS_PER_INCH)
    return buffer.getvalue()


def save(axes: Any, path: Path | None) -> Any:
    """The figure of these axes, after writing it to `path` if there is one."""
    if path is not None:
        check_plot(path)
        with whole_file(path) as file:
            axes.figure.savefig(file, format=suffix(path)[1:], dpi=DOTS_PER_INCH)
    return axes.figure


def plain_text(name: str) -> str:
    """A name that matplotlib neither typesets as mathematics nor hides for its leading underscore."""
    return " " + printable(name).replace("$", r"\$")
