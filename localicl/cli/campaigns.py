"""The commands that compare backends: `compare`, `report` and `shrink`."""

from __future__ import annotations

import os
from argparse import Namespace
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from localicl.campaigns.answers import abridged
from localicl.campaigns.comparison import Comparison
from localicl.campaigns.page import write_page
from localicl.campaigns.plots import plot_comparison
from localicl.campaigns.tables import accuracy_table, backend_table, cautions, family_table
from localicl.campaigns.verdicts import Row
from localicl.cli.options import (
    BACKEND,
    CONFIG,
    JSON,
    MEMORY,
    MODEL,
    OUT,
    PLOT,
    READING,
    SCHEDULER,
    SEED,
    SOLVING,
    TOLERANCE,
)
from localicl.cli.output import emit, note, records
from localicl.cli.parser import Option, command
from localicl.cli.reading import noise_of, prior_of, reading_of
from localicl.errors import InputError
from localicl.formats.files import write_text
from localicl.formats.log import Run
from localicl.formats.pictures import check_plot
from localicl.runtime.executors import dask_executor

if TYPE_CHECKING:
    from localicl.campaigns.shrink import Shrunk

WRONG_ANSWER = 6
#: The significant digits of times and errors.
DIGITS = 3

REFERENCE = Option(
    "--reference", "check against this table, with columns file and count or log10", metavar="FILE"
)
WRITING = (
    Option("--csv", "write every run and its verdict to this CSV file", metavar="FILE"),
    Option("--html", "write the report as one self-contained page", metavar="FILE"),
    PLOT,
)


@command(
    "examples/features.cnf --backend ganak --backend approxmc --timeout 10",
    Option(
        "instances", "files, folders, or families such as perceptron:n=30,k=5,m=20", nargs="+", metavar="FILE"
    ),
    *MODEL,
    *READING,
    Option(
        "--repeats", "the draws from each family, and the seeds on each file (default 1)", type=int, default=1
    ),
    Option("--log", "append each run to this JSON Lines file, and skip the runs that it has", metavar="FILE"),
    REFERENCE,
    *WRITING,
    TOLERANCE,
    SCHEDULER,
    *SOLVING,
)
def compare(arguments: Namespace) -> int:
    from localicl.campaigns.compare import compare

    if not arguments.backend:
        raise InputError("name the backends to compare, as in --backend ganak --backend approxmc")
    _check_outputs(arguments, [arguments.log, arguments.reference, *arguments.instances])
    names = ("log", "reference", "timeout", "memory", "seed", "jobs", "config", "repeats", "tolerance")
    settings = {name: getattr(arguments, name) for name in names} | _reading(arguments)
    on_run = _announce if arguments.verbose else None
    with dask_executor(arguments.scheduler) as executor:
        result = compare(arguments.instances, arguments.backend, executor=executor, on_run=on_run, **settings)
    emit(
        arguments,
        lambda: {"rows": [row.record() for row in result.rows]} | _summary_data(result),
        lambda: records([_line(row) for row in result.rows], DIGITS) + "\n\n" + _summary_text(result),
    )
    failures = {"crashed": "{0.instance}: {0.message}", "unavailable": "{0.backend}: {0.message}"}
    runs = (row.run for row in result.rows if row.run.status in failures)
    for message in dict.fromkeys(failures[run.status].format(run) for run in runs):
        note(message)
    return _conclude(arguments, result)


@command(
    "examples/campaign/runs.jsonl --html report.html",
    Option("logs", "logs that compare wrote, on one machine or several", nargs="+", metavar="LOG"),
    REFERENCE,
    *WRITING,
    JSON,
    OUT,
)
def report(arguments: Namespace) -> int:
    from localicl.campaigns.report import report

    _check_outputs(arguments, [arguments.reference, *arguments.logs])
    result = report(arguments.logs, reference=arguments.reference)
    emit(arguments, lambda: _summary_data(result), lambda: _summary_text(result))
    return _conclude(arguments, result)


@command(
    "examples/campaign/instances/sparse.cnf --config examples/campaign/counters.toml "
    "--backend ganak --backend sloppy --out small.cnf",
    Option("file", "an instance on which the two backends disagree", metavar="FILE"),
    *MODEL,
    *READING,
    BACKEND,
    CONFIG,
    Option("--timeout", "stop after this long, with the smallest CNF so far", type=float, metavar="SECONDS"),
    MEMORY,
    SEED,
    JSON,
    OUT,
)
def shrink(arguments: Namespace) -> None:
    from localicl.campaigns.shrink import shrink

    _check_outputs(arguments, [arguments.file])
    settings = {name: getattr(arguments, name) for name in ("timeout", "memory", "seed", "config")}
    latest: dict[str, Shrunk] = {}
    try:
        latest["result"] = shrink(
            arguments.file,
            arguments.backend or [],
            on_step=lambda step: latest.update(result=step),
            **settings,
            **_reading(arguments),
        )
    finally:  # After Ctrl-C too, so that the work so far is not lost.
        if result := latest.get("result"):
            _give(arguments, result)


def _give(arguments: Namespace, result: Shrunk) -> None:
    emit(arguments, lambda: {"guarantee": "exact"} | asdict(result), lambda: result.dimacs.rstrip())
    if arguments.out != "-":
        found = replace(result.disagreement, instance=arguments.out)
        write_text("-", f"{found}\nvariables: {result.variables}, clauses: {result.clauses}\n")
    if not result.is_minimal:
        note("it was stopped early, and may shrink further")


def _announce(run: Run) -> None:
    note(f"{run.instance}: {run.backend}: {run.status} after {run.wall:.{DIGITS}g} s")


def _reading(arguments: Namespace) -> dict[str, Any]:
    # A rate that is not given is each file's own.
    noise = None if noise_of(arguments) is None else partial(noise_of, arguments)
    return {"family": arguments.family, "noise": noise, "prior": prior_of(arguments)} | reading_of(arguments)


def _check_outputs(arguments: Namespace, inputs: list[str | None]) -> None:
    """Before the work: each output has a folder to go in, and replaces no input."""
    if plot := getattr(arguments, "plot", None):
        check_plot(plot)
    kept = {os.path.realpath(path) for path in inputs if path}
    for name in ("out", "csv", "html", "plot"):
        path = getattr(arguments, name, None)
        if path in (None, "-"):
            continue
        if os.path.realpath(path) in kept:
            raise InputError(f"--{name} would overwrite {path}, which is a log or an input")
        if not os.path.isdir(os.path.dirname(path) or "."):
            raise InputError(f"cannot write {path}: there is no such folder")


def _summary_data(result: Comparison) -> dict[str, Any]:
    return {
        "guarantee": result.guarantee,
        "routes": result.routes,
        "summary": [asdict(line) for line in result.summary],
        "virtual_best": asdict(result.virtual_best),
        "families": {name: [asdict(line) for line in lines] for name, lines in result.family_summary.items()},
        "disagreements": [asdict(each) for each in result.disagreements],
        "unreadable": [run.instance for run in result.unreadable],
    }


def _summary_text(result: Comparison) -> str:
    tables = (table(result) for table in (family_table, backend_table, accuracy_table))
    return "\n\n".join(
        [*(records(table, DIGITS) for table in tables if table), *map(str, result.disagreements)]
    )


def _conclude(arguments: Namespace, result: Comparison) -> int:
    """Gives the notes and the files, and returns the exit code."""
    for run in result.unreadable:
        note(f"passed over {run.message}")
    for caution in cautions(result):
        note(caution)
    if arguments.csv:
        result.to_csv(arguments.csv)
    if arguments.html:
        write_page(result, arguments.html)
    if arguments.plot:
        plot_comparison(result, arguments.plot)
    if result.has_wrong:
        note(f"error: wrong answers on {len(result.disagreements)} of {len(result.by_instance)} instances")
        return WRONG_ANSWER
    return 0


def _line(row: Row) -> dict[str, Any]:
    run = row.run
    return {
        "instance": run.instance,
        "backend": run.backend or None,
        "seed": run.seed,
        "status": "WRONG" if row.wrong else run.status,
        "answer": abridged(run.values) or None,
        "guarantee": run.guarantee or None,
        "route": "+".join(run.routes) or None,
        "error": row.error,
        "covered": row.covered,
        "flipped": row.flipped,
        "wall": run.wall,
        "encoding": run.encoding_time,
        "cpu": run.cpu,
        "MB": run.peak_memory and run.peak_memory >> 20,
    }
