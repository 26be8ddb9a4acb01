"""The commands that compare backends."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from localicl.campaigns import compare as comparing
from localicl.campaigns.plots import plot_comparison
from localicl.campaigns.verdicts import Row, numbers
from localicl.cli.options import (
    MODEL,
    PLOT,
    SCHEDULER,
    SOLVING,
    prior_of,
)
from localicl.cli.output import emit, note, records
from localicl.cli.parser import Option, command
from localicl.errors import InputError
from localicl.formats.pictures import check_plot
from localicl.numbers import to_decimal
from localicl.runtime.executors import dask_executor

WRONG_ANSWER = 6


@command(
    "examples/features.cnf --backend ganak --backend approxmc --timeout 10",
    Option(
        "instances", "files, folders, or families such as perceptron:n=30,k=5,m=20", nargs="+", metavar="FILE"
    ),
    *MODEL,
    Option("--repeats", "the instances to draw from each family (default 1)", type=int, default=1),
    Option("--log", "append each run to this JSON Lines file, and skip the runs that it has", metavar="FILE"),
    Option("--csv", "write every row to this CSV file", metavar="FILE"),
    PLOT,
    SCHEDULER,
    *SOLVING,
)
def compare(arguments: Namespace) -> int:
    if not arguments.backend:
        raise InputError("name the backends to compare, as in --backend ganak --backend approxmc")
    if arguments.plot:
        check_plot(arguments.plot)
    names = ("log", "timeout", "memory", "seed", "jobs", "config", "repeats", "family", "noise")
    settings = {name: getattr(arguments, name) for name in names}
    with dask_executor(arguments.scheduler) as executor:
        result = comparing.compare(
            arguments.instances, arguments.backend, executor=executor, prior=prior_of(arguments), **settings
        )
    summary = list(map(asdict, result.summary))
    emit(
        arguments,
        lambda: {"rows": [row.record() for row in result.rows], "summary": summary},
        lambda: records(list(map(_line, result.rows)), 3) + "\n\n" + records(summary, 3),
    )
    for run in (row.run for row in result.rows if row.run.status == "crashed"):
        note(f"{run.instance}: {run.message}")
    if arguments.csv:
        result.to_csv(arguments.csv)
    if arguments.plot:
        plot_comparison(result, arguments.plot)
    if result.has_wrong:
        note("error: exact backends disagree")
    return WRONG_ANSWER * result.has_wrong


def _line(row: Row) -> dict[str, Any]:
    run = row.run
    answer = " ".join(
        to_decimal(value, 12 if run.question == "count" else 4) for value in numbers(run.values[:2])
    )
    return {
        "instance": run.instance,
        "backend": run.backend,
        "status": "WRONG" if row.wrong else run.status,
        "answer": answer + " ..." * (len(run.values) > 2) or None,
        "guarantee": run.guarantee,
        "error": row.error,
        "covered": row.record()["covered"],
        "flipped": row.flipped,
        "wall": run.wall,
        "cpu": run.cpu,
        "MB": run.peak_memory and run.peak_memory >> 20,
    }
