"""How a backend's runs ended, and its score."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from localicl.campaigns.verdicts import Row

#: A run that is not solved rightly costs this many times the time limit, which makes the score PAR-2.
PENALTY = 2


@dataclass(frozen=True)
class Summary:
    """How some runs ended."""

    backend: str
    runs: int
    solved: int
    wrong: int
    timed_out: int
    out_of_memory: int
    crashed: int
    unsuitable: int
    #: The mean time, with twice the limit for each run that is not solved rightly. None with no limit.
    par2: float | None
    #: For an external counter, the mean time that we took to encode an instance. `par2` leaves it out.
    encoding_time: float | None
    #: Of the intervals that could be checked, how many missed; `delta` is the share that may.
    intervals: int
    missed: int
    delta: float | None
    #: The error that was promised, and the mean and the largest that were observed.
    epsilon: float | None
    mean_epsilon: float | None
    worst_epsilon: float | None


@dataclass
class Tally:
    """Running totals, so that one pass over a long log serves every table."""

    outcomes: Counter[str] = field(default_factory=Counter)
    #: The times of the solved runs, and the penalties of those that timed out.
    seconds: float = 0.0
    encoding_time: float = 0.0
    intervals: int = 0
    missed: int = 0
    epsilons: list[float] = field(default_factory=list)
    #: The options of a `pac` backend.
    promise: dict[str, Any] = field(default_factory=dict)

    def add(self, row: Row) -> None:
        run = row.run
        outcome = row.outcome
        self.outcomes[outcome] += 1
        if outcome == "solved":
            self.seconds += run.wall
        elif outcome == "timeout":
            self.seconds += PENALTY * (run.timeout or math.inf)
        self.encoding_time += run.encoding_time or 0
        if row.missed is not None:
            self.intervals += len(run.low)
            self.missed += row.missed
        if run.guarantee == "pac":
            self.promise = run.options
            if row.observed_epsilon is not None:
                self.epsilons.append(row.observed_epsilon)


def summed(backend: str, tallies: list[Tally], timeout: float | None) -> Summary:
    """Failures other than time-outs are not run again under a higher limit, so they pay for `timeout`."""
    outcomes = sum((tally.outcomes for tally in tallies), Counter[str]())
    runs = outcomes.total()
    seconds = sum(tally.seconds for tally in tallies)
    if failures := runs - outcomes["solved"] - outcomes["timeout"]:
        seconds += failures * PENALTY * (timeout or math.inf)
    encoding_time = sum(tally.encoding_time for tally in tallies)
    epsilons = [epsilon for tally in tallies for epsilon in tally.epsilons]
    promise = next((tally.promise for tally in tallies if tally.promise), {})
    return Summary(
        backend,
        runs=runs,
        solved=outcomes["solved"],
        wrong=outcomes["wrong"],
        timed_out=outcomes["timeout"],
        out_of_memory=outcomes["memory"],
        crashed=outcomes["crashed"] + outcomes["unavailable"],
        unsuitable=outcomes["unsuitable"],
        par2=seconds / runs if runs and math.isfinite(seconds) else None,
        encoding_time=encoding_time / runs if encoding_time else None,
        intervals=sum(tally.intervals for tally in tallies),
        missed=sum(tally.missed for tally in tallies),
        delta=promise.get("delta"),
        epsilon=promise.get("epsilon"),
        mean_epsilon=sum(epsilons) / len(epsilons) if epsilons else None,
        worst_epsilon=max(epsilons, default=None),
    )
