"""The commands that run many problems."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from localicl.cli.options import family_name, prior_of, single
from localicl.cli.output import emit, note, records
from localicl.cli.tools import recipe_of
from localicl.engine.config import resolve
from localicl.errors import InputError, brief
from localicl.experiments import compare as comparing
from localicl.experiments.curves import predictive_curves
from localicl.experiments.plots import check_plot, plot_comparison, plot_risk
from localicl.experiments.risk import risk_curves
from localicl.experiments.verdicts import Row, numbers
from localicl.formats.files import suffix
from localicl.formats.npz import load_episodes, save_array
from localicl.model.families import family_named
from localicl.numbers import to_decimal
from localicl.runtime.executors import dask_executor

WRONG_ANSWER = 6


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


def risk(arguments: Namespace) -> None:
    if arguments.plot:
        check_plot(arguments.plot)
    learners = ",".join(arguments.learner or ["bayes,gibbs"]).replace(" ", "").split(",")
    try:
        sizes = arguments.sizes and list(map(int, arguments.sizes.split(",")))
    except ValueError:
        raise InputError(f"--sizes must be numbers such as 10,20,40, not {brief(arguments.sizes)}") from None
    recipe, backend = recipe_of(arguments), resolve(single(arguments, "backend"), arguments.config)
    with dask_executor(arguments.scheduler) as executor:
        points = risk_curves(recipe, learners, sizes, arguments.episodes, backend, executor)
    heading = {
        "guarantee": "estimate",
        "confidence": 0.95,
        "family": str(recipe),
        "episodes": arguments.episodes,
    }
    rows = list(map(asdict, points))
    footer = f"\nestimates over {arguments.episodes} episodes, with 95% bands"
    emit(arguments, lambda: heading | {"points": rows}, lambda: records(rows, 3) + footer)
    if arguments.plot:
        plot_risk(points, arguments.plot)


def curves(arguments: Namespace) -> None:
    name, (xs, ys) = family_name(arguments), load_episodes(arguments.archive)
    family, backend = (
        family_named(name, xs.shape[-1] if xs.ndim else 0),
        resolve(single(arguments, "backend"), arguments.config),
    )
    with dask_executor(arguments.scheduler) as executor:
        p = predictive_curves(
            family, xs, ys, arguments.noise or 0, prior_of(arguments), backend, executor, seed=arguments.seed
        )
    if suffix(arguments.out) == ".npy":
        return save_array(arguments.out, p)
    arguments.json = arguments.json or suffix(arguments.out) == ".json"
    accuracy = ((p >= 0.5) == (ys.reshape(p.shape) == 1)).mean(axis=0).tolist() if len(p) else []
    return emit(
        arguments,
        lambda: {"guarantee": "exact", "backend": backend.name, "p": p.tolist()},
        lambda: (
            records([{"examples": t, "accuracy": a} for t, a in enumerate(accuracy)], 4)
            + "\nguarantee: exact"
        ),
    )
