"""The commands that draw learning curves."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from localicl.cli.options import (
    LEARNER,
    MODEL,
    PLOT,
    RECIPE,
    SCHEDULER,
    SIZE,
    SOLVING,
    family_name,
    prior_of,
    recipe_of,
    single,
)
from localicl.cli.output import emit, records
from localicl.cli.parser import Option, command
from localicl.engine.config import resolve
from localicl.errors import InputError, brief
from localicl.experiments.curves import predictive_curves
from localicl.experiments.plots import plot_risk
from localicl.experiments.risk import risk_curves
from localicl.formats.files import suffix
from localicl.formats.npz import load_episodes, save_array
from localicl.formats.pictures import check_plot
from localicl.model.families import family_named
from localicl.runtime.executors import dask_executor


@command(
    "--class perceptron -n 12 -k 3 -m 40 --learner bayes,lp --episodes 20",
    *RECIPE,
    LEARNER,
    Option("--episodes", "the number of episodes (default 200)", type=int, default=200),
    Option("--sizes", "the values of m to test, with commas between (default: eleven from 0 to m)"),
    PLOT,
    SCHEDULER,
    *SOLVING,
)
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


@command(
    "episodes.npz --class perceptron --out p.npy",
    Option("archive", "arrays xs (B, T, n) and ys (B, T)", metavar="FILE.npz"),
    *MODEL,
    SIZE,
    SCHEDULER,
    *SOLVING,
)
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
