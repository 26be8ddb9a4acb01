"""The judged runs of a campaign, summed up by backend and by family."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, get_args

from localicl.caching import cached_property
from localicl.campaigns.answers import log10
from localicl.campaigns.summary import Summary, Tally, summed
from localicl.campaigns.verdicts import Disagreement, Row, judge
from localicl.engine.backend import CERTAIN, Guarantee
from localicl.formats.files import Path
from localicl.formats.frames import data_frame
from localicl.formats.log import Run
from localicl.formats.reference import Published
from localicl.formats.spreadsheet import write_csv

VIRTUAL_BEST = "virtual best"


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` and `report` give: one row for each run."""

    rows: list[Row]
    disagreements: list[Disagreement] = field(default_factory=list)

    @staticmethod
    def of(instances: Iterable[tuple[list[Run], Published | None]]) -> Comparison:
        """From the runs of each instance, and its published count if there is one."""
        result = Comparison([])
        for runs, published in instances:
            rows, disagreement = judge(runs, published)
            result.rows.extend(rows)
            if disagreement:
                result.disagreements.append(disagreement)
        return result

    @property
    def has_wrong(self) -> bool:
        return any(row.wrong for row in self.rows)

    @property
    def guarantee(self) -> str | None:
        """The weakest that any answer has."""
        given = {row.run.guarantee for row in self.rows if row.run.status == "solved"}
        return next((each for each in reversed(get_args(Guarantee)) if each in given), None)

    @property
    def routes(self) -> list[str]:
        """The methods that did the work."""
        return list(dict.fromkeys(route for row in self.rows for route in row.run.routes))

    @property
    def unreadable(self) -> list[Run]:
        """One for each file that could not be read. They count against no backend."""
        return [row.run for row in self.rows if row.run.status == "unreadable"]

    @cached_property
    def _tried(self) -> list[Row]:
        return [row for row in self.rows if row.run.status != "unreadable"]

    @cached_property
    def by_backend(self) -> dict[str, list[Row]]:
        return _grouped(self._tried, lambda row: row.run.backend)

    @cached_property
    def by_instance(self) -> dict[str, list[Row]]:
        return _grouped(self._tried, lambda row: row.run.instance)

    @cached_property
    def best_rows(self) -> list[Row]:
        """For each instance, the fastest right answer, or else some run that gave none.

        Each backend enters with its first seed. Approximate ones enter only if no backend is certain.
        """
        certain = {row.run.backend for row in self._tried if row.run.guarantee in CERTAIN}
        entrants = certain or self.by_backend.keys()
        best = []
        for rows in self.by_instance.values():
            first = {row.run.backend: row for row in reversed(rows) if row.run.backend in entrants}
            if first:
                best.append(min(first.values(), key=_rank))
        return best

    @cached_property
    def timeout(self) -> float | None:
        """The highest time limit of any run."""
        return max((row.run.timeout for row in self.rows if row.run.timeout), default=None)

    @cached_property
    def _tallies(self) -> dict[str, dict[str, Tally]]:
        """By backend, the virtual best last, and then by family."""
        tallies: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
        for row in self._tried:
            tallies[row.run.backend][row.family].add(row)
        best = tallies[VIRTUAL_BEST]
        for row in self.best_rows:
            best[row.family].add(row)
        return tallies

    def _summary(self, backend: str) -> Summary:
        return summed(backend, list(self._tallies[backend].values()), self.timeout)

    @cached_property
    def summary(self) -> list[Summary]:
        """One line for each backend."""
        return [self._summary(backend) for backend in self._tallies if backend != VIRTUAL_BEST]

    @property
    def virtual_best(self) -> Summary:
        """The line of a solver that would always pick the best backend."""
        return self._summary(VIRTUAL_BEST)

    @cached_property
    def family_summary(self) -> dict[str, list[Summary]]:
        """For each family, one line for each backend, and then the virtual best."""
        lines = defaultdict(list)
        for backend, tallies in self._tallies.items():
            for family, tally in tallies.items():
                lines[family].append(summed(backend, [tally], self.timeout))
        return dict(sorted(lines.items()))

    def to_csv(self, path: Path) -> None:
        """Writes each run with its verdict."""
        write_csv(path, (row.record() for row in self.rows))

    def to_frame(self) -> Any:
        """The same as a pandas data frame, with each row's `outcome` and the `log10` of its count."""
        frame = data_frame([row.record() for row in self.rows])
        frame["outcome"] = [row.outcome for row in self.rows]
        frame["log10"] = [_log_count(row.run) for row in self.rows]
        return frame

    def __repr__(self) -> str:
        scores = []
        for line in self.summary:
            wrong = f" and got {line.wrong} WRONG" if line.wrong else ""
            scores.append(f"{line.backend} solved {line.solved} of {line.runs}{wrong}")
        return f"<Comparison: {', '.join(scores) or 'no runs'}>"


def _grouped(rows: Iterable[Row], name_of: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[name_of(row)].append(row)
    return dict(groups)


def _rank(row: Row) -> tuple[bool, bool, float]:
    if row.outcome == "solved":
        return False, False, row.run.wall
    return True, row.wrong, -row.run.wall


def _log_count(run: Run) -> float:
    """NaN where there is no count, or a negative one."""
    if run.question != "count" or not run.values:
        return math.nan
    return log10(run.values[0])
