"""Comparison runs judged against the exact answer, and summed up."""

from __future__ import annotations

import csv
import io
import math
from collections import Counter
from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Any

from localicl.formats.files import Path, printable, write_text
from localicl.formats.log import Run
from localicl.numbers import to_fraction

#: Bounds on p are floats, so they are given this much room.
ROUNDING = Fraction(1, 10**12)


@dataclass(frozen=True)
class Row:
    """A run and its verdict. Without an agreed exact answer, the last four are None."""

    run: Run
    #: An exact answer that is not the majority's. If exact backends tie, all are marked.
    wrong: bool = False
    exact: list[str] | None = None
    #: The largest relative error.
    error: float | None = None
    #: How many answers lay outside their interval, and how many Bayes labels were flipped.
    missed: int | None = None
    flipped: int | None = None

    def record(self) -> dict[str, Any]:
        verdict = {key: value for key, value in vars(self).items() if key != "run"}
        return asdict(self.run) | verdict | {"covered": None if self.missed is None else not self.missed}


@dataclass(frozen=True)
class Summary:
    backend: str
    solved: int
    wrong: int
    timed_out: int
    out_of_memory: int
    crashed: int
    unsuitable: int
    #: The mean time, with twice the limit for each run that is not solved rightly.
    par2: float | None
    #: Of the intervals that could be checked, how many missed; `delta` is the share that may.
    intervals: int
    missed: int
    delta: float | None


def numbers(texts: list[str]) -> list[Fraction]:
    return [to_fraction(text, "a logged value") for text in texts]


def judge(runs: list[Run]) -> list[Row]:
    """The verdicts on all runs of one instance."""
    votes = Counter(tuple(run.values) for run in runs if run.status == "solved" and run.guarantee == "exact")
    ranked = votes.most_common(2)
    is_agreed = bool(ranked) and (len(ranked) == 1 or ranked[0][1] > ranked[1][1])
    return [_verdict(run, list(ranked[0][0]) if is_agreed else None) for run in runs]


def _verdict(run: Run, agreed: list[str] | None) -> Row:
    if run.status != "solved":
        return Row(run)
    wrong = run.guarantee == "exact" and run.values != agreed
    if agreed is None or len(agreed) != len(run.values):
        return Row(run, wrong)
    truth, values = numbers(agreed), numbers(run.values)
    errors = (
        float(min(abs(v / t - 1), Fraction(10**300))) if t else float(v != 0) for v, t in zip(values, truth)
    )
    bounds = zip(numbers(run.low), truth, numbers(run.high))
    missed = sum(not low * (1 - ROUNDING) <= t <= high * (1 + ROUNDING) for low, t, high in bounds)
    flipped = (
        sum((2 * v >= 1) != (2 * t >= 1) for v, t in zip(values, truth)) if run.question == "p" else None
    )
    return Row(run, wrong, agreed, max(errors, default=0.0), missed if run.low else None, flipped)


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]

    @property
    def has_wrong(self) -> bool:
        return any(row.wrong for row in self.rows)

    @property
    def by_backend(self) -> dict[str, list[Row]]:
        names = dict.fromkeys(row.run.backend for row in self.rows)
        return {name: [row for row in self.rows if row.run.backend == name] for name in names}

    @property
    def summary(self) -> list[Summary]:
        return [_summary(name, rows) for name, rows in self.by_backend.items()]

    def to_csv(self, path: Path) -> None:
        """Spreadsheets round long numbers and run formulas, so such cells start with an apostrophe."""
        text, records = io.StringIO(), [row.record() for row in self.rows]
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows(
            [list(records[0]) if records else [], *(map(_cell, record.values()) for record in records)]
        )
        write_text(path, text.getvalue())


def _summary(name: str, rows: list[Row]) -> Summary:
    statuses = Counter("wrong" if row.wrong else row.run.status for row in rows)
    times = [
        r.run.wall if r.run.status == "solved" and not r.wrong else 2 * (r.run.timeout or math.inf)
        for r in rows
    ]
    return Summary(
        name,
        solved=statuses["solved"],
        wrong=statuses["wrong"],
        timed_out=statuses["timeout"],
        out_of_memory=statuses["memory"],
        crashed=statuses["crashed"],
        unsuitable=statuses["unsuitable"],
        par2=sum(times) / len(times) if math.isfinite(sum(times)) else None,
        intervals=sum(len(row.run.low) for row in rows if row.missed is not None),
        missed=sum(row.missed or 0 for row in rows),
        delta=rows[0].run.options.get("delta"),
    )


def _cell(value: object) -> object:
    if isinstance(value, list):
        text = " ".join(value)
        return f"'{text}" if len(text) > 15 and text.isdecimal() or "/" in text else text
    if isinstance(value, str | dict):
        text = printable(str(value))
        return f"'{text}" if text.lstrip()[:1] in ("=", "+", "-", "@") else text
    return value
