"""The tables of a report, as the terminal and the page both show them."""

from __future__ import annotations

from collections import Counter
from typing import Any

from localicl.campaigns.comparison import VIRTUAL_BEST, Comparison
from localicl.campaigns.summary import Summary

Records = list[dict[str, Any]]


def backend_table(comparison: Comparison) -> Records:
    lines = list(comparison.summary)
    if len(lines) > 1:
        lines.append(comparison.virtual_best)
    return [_outcomes(line) | {"encoding": line.encoding_time} for line in lines]


def family_table(comparison: Comparison) -> Records:
    """Empty if there is only one family."""
    if len(comparison.family_summary) < 2:
        return []
    return [
        {"family": family} | _outcomes(line)
        for family, lines in comparison.family_summary.items()
        for line in lines
        if line.backend != VIRTUAL_BEST or len(comparison.summary) > 1
    ]


def _outcomes(line: Summary) -> dict[str, Any]:
    return {
        "backend": line.backend,
        "runs": line.runs,
        "solved": line.solved,
        "wrong": line.wrong,
        "timeout": line.timed_out,
        "memory": line.out_of_memory,
        "crashed": line.crashed,
        "unsuitable": line.unsuitable,
        "PAR-2": line.par2,
    }


def accuracy_table(comparison: Comparison) -> Records:
    """What each backend that gives intervals promised, beside what it did."""
    return [
        {
            "backend": line.backend,
            "epsilon": line.epsilon,
            "mean observed": line.mean_epsilon,
            "worst observed": line.worst_epsilon,
            "intervals": line.intervals,
            "missed": line.missed,
            "share missed": line.missed / line.intervals,
            "delta": line.delta,
        }
        for line in comparison.summary
        if line.intervals
    ]


def cautions(comparison: Comparison) -> list[str]:
    """What makes the backends' lines less than comparable."""
    notes = []
    instances = len(comparison.by_instance)
    entered = Counter(
        name for rows in comparison.by_instance.values() for name in {row.run.backend for row in rows}
    )
    for name, own in sorted(entered.items()):
        if own < instances:
            notes.append(f"{name} ran on only {own} of the {instances} instances")
    limits = {row.run.timeout for row in comparison.rows if row.run.status == "timeout"}
    if lower := sorted(limit for limit in limits if limit and limit != comparison.timeout):
        listed = ", ".join(f"{limit:g}" for limit in lower)
        notes.append(f"some runs timed out at {listed} s, while others had {comparison.timeout:g} s")
    return notes
