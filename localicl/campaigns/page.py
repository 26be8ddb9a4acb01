"""A comparison as one HTML page that needs no other file."""

from __future__ import annotations

import base64
import html
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from importlib.resources import files
from string import Template

from localicl.campaigns.answers import abridged
from localicl.campaigns.comparison import Comparison
from localicl.campaigns.plots import plot_comparison
from localicl.campaigns.tables import Records, accuracy_table, backend_table, cautions, family_table
from localicl.campaigns.verdicts import Row
from localicl.errors import BackendNotInstalled
from localicl.formats.files import Path, printable, write_text

#: A table shows this many rows until more are asked for, since browsers lay out long ones slowly.
SHOWN_ROWS = 500
DOTS_PER_INCH = 120


def write_page(comparison: Comparison, path: Path) -> None:
    """Writes the summaries, the disagreements, the plots and every instance's times. Tables can be sorted."""
    disagreements = "\n\n".join(map(str, comparison.disagreements))
    failures = [
        row.run for row in comparison.rows if row.run.status in ("crashed", "unreadable", "unavailable")
    ]
    sections = {
        "Backends": _records(backend_table(comparison)) + _notes(cautions(comparison)),
        "Disagreements": disagreements and f"<pre>{html.escape(disagreements)}</pre>",
        "Plots": _picture(comparison),
        "Accuracy of intervals": _records(accuracy_table(comparison)),
        "Families": _records(family_table(comparison)),
        "Seconds by instance": _instances(comparison),
        "Failures": _table(
            ["instance", "backend", "status", "message"],
            [_cells([run.instance, run.backend, run.status, run.message]) for run in failures],
        ),
        "Setup": _records(_setup(comparison)),
    }
    body = "".join(f"<h2>{title}</h2>\n{content}\n" for title, content in sections.items() if content)
    limit = f"a limit of {comparison.timeout:g} s" if comparison.timeout else "no time limit"
    lead = f"{len(comparison.rows):,} runs on {len(comparison.by_instance):,} instances, with {limit}."
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    write_text(path, template.substitute(lead=lead, body=body, shown_rows=SHOWN_ROWS))


def _picture(comparison: Comparison) -> str:
    if not comparison.by_backend:
        return ""
    try:
        figure = plot_comparison(comparison)
    except BackendNotInstalled as error:
        return _notes([str(error)])
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=DOTS_PER_INCH)
    source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="A cactus plot, scatter plots of times, and observed errors" src="{source}">'


def _instances(comparison: Comparison) -> str:
    lines = []
    for instance, rows in comparison.by_instance.items():
        # Of a backend's seeds the first is shown, unless another is wrong.
        shown: dict[str, Row] = {}
        for row in rows:
            if row.wrong or row.run.backend not in shown:
                shown[row.run.backend] = row
        exact = next((row.exact for row in rows if row.exact), [])
        times = "".join(_time(shown.get(name)) for name in comparison.by_backend)
        lines.append(
            _cells([instance, rows[0].family]) + f'<td class="number">{abridged(exact)}</td>' + times
        )
    return _table(["instance", "family", "exact answer", *comparison.by_backend], lines)


def _time(row: Row | None) -> str:
    if row is None:
        return "<td></td>"
    if row.outcome == "solved":
        return _cell(float(row.run.wall))
    return f'<td class="number {row.outcome}">{row.outcome}</td>'


def _setup(comparison: Comparison) -> Records:
    dates = defaultdict(list)
    for name, rows in comparison.by_backend.items():
        for run in (row.run for row in rows):
            dates[name, run.version, run.host, str(run.versions.get("localicl", ""))].append(run.date)
    return [
        dict(zip(["backend", "version", "host", "localicl"], setup))
        | {"runs": len(own), "from": min(own)[:10], "to": max(own)[:10]}
        for setup, own in dates.items()
    ]


def _notes(notes: list[str]) -> str:
    return "".join(f'<p class="note">Note: {_text(note)}.</p>' for note in notes)


def _records(records: Records) -> str:
    return _table(list(records[0]), [_cells(record.values()) for record in records]) if records else ""


def _table(header: Sequence[str], rows: Sequence[str]) -> str:
    """From the names of the columns, and each row's cells as HTML."""
    if not rows:
        return ""
    head = "".join(f'<th scope="col"><button>{_text(name)}</button></th>' for name in header)
    shown = "".join(f"<tr>{row}</tr>\n" for row in rows[:SHOWN_ROWS])
    hidden = "".join(f"<tr hidden>{row}</tr>\n" for row in rows[SHOWN_ROWS:])
    table = f"<table><thead><tr>{head}</tr></thead><tbody>\n{shown}{hidden}</tbody></table>"
    return f'<div class="table">{table}</div>'


def _cells(values: Iterable[object]) -> str:
    return "".join(map(_cell, values))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f'<td class="number">{value:.3g}</td>' if value < 1000 else _cell(round(value))
    if isinstance(value, int):
        return f'<td class="number">{value}</td>'
    return "<td></td>" if value is None else f"<td>{_text(str(value))}</td>"


@lru_cache(maxsize=1024)
def _text(text: str) -> str:
    return html.escape(printable(text))
