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
    TOLERANCE,
    family_name,
    recipe_of,
    single,
)
from localicl.cli.output import emit, records
from localicl.cli.parser import Option, command
from localicl.cli.reading import noise_of, prior_of
from localicl.cli.tasks import TASK_OPTIONS, emit_curves, task_curves
from localicl.engine.backend import DEFAULT_TOLERANCE
from localicl.engine.config import resolve
from localicl.errors import InputError, brief
from localicl.experiments.bands import CONFIDENCE
from localicl.experiments.curves import detailed_curves
from localicl.experiments.plots import plot_accuracy
from localicl.experiments.risk import risk_curves
from localicl.formats.npz import load_episodes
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
    recipe = recipe_of(arguments)
    backend = resolve(single(arguments, "backend"), arguments.config)
    with dask_executor(arguments.scheduler) as executor:
        points = risk_curves(recipe, learners, sizes, arguments.episodes, backend, executor)
    heading = {
        "guarantee": "estimate",
        "routes": points.routes,
        "confidence": CONFIDENCE,
        "family": str(recipe),
        "episodes": arguments.episodes,
    }
    rows = list(map(asdict, points))
    footer = f"\nestimates over {arguments.episodes} episodes, with {CONFIDENCE:.0%} bands"
    emit(arguments, lambda: heading | {"points": rows}, lambda: records(rows, 3) + footer)
    if arguments.plot:
        points.plot(arguments.plot)


@command(
    "episodes.npz --task conjunction --out p.npy",
    Option("archive", "arrays xs (B, T, n) and ys (B, T), and for a task perhaps a pool", metavar="FILE.npz"),
    *TASK_OPTIONS,
    *MODEL,
    SIZE,
    TOLERANCE,
    PLOT,
    SCHEDULER,
    *SOLVING,
)
def curves(arguments: Namespace) -> None:
    if arguments.plot:
        check_plot(arguments.plot)
    if arguments.task is not None:
        if any(value is not None for value in (arguments.family, arguments.prior, arguments.size)):
            raise InputError("a task has its own class and prior, so it takes no --class, --prior or --size")
        if arguments.tolerance != DEFAULT_TOLERANCE:
            raise InputError("a task takes no --tolerance; use --method exact or --method estimate")
        task_curves(arguments)
    elif arguments.family is None:
        raise InputError("curves needs a class or a task, as in --class perceptron or --task conjunction")
    elif arguments.k is not None:
        raise InputError("-k goes with --task; for a class, use --size")
    else:
        _class_curves(arguments)


def _class_curves(arguments: Namespace) -> None:
    xs, ys = load_episodes(arguments.archive).values()
    family = family_named(family_name(arguments), xs.shape[-1] if xs.ndim else 0)
    backend = resolve(single(arguments, "backend"), arguments.config)
    model = (noise_of(arguments) or 0, prior_of(arguments))
    settings = {name: getattr(arguments, name) for name in ("method", "particles", "seed", "tolerance")}
    with dask_executor(arguments.scheduler) as executor:
        result = detailed_curves(family, xs, ys, *model, backend, executor, **settings)

    heading = {"guarantee": result.guarantee, "backend": backend.name, "routes": list(result.routes)}
    arrays = {"p": result.p}
    if result.guarantee != "exact":
        arrays |= {"low": result.low, "high": result.high, "standard_error": result.standard_error}
    is_right = (result.p >= 0.5) == (ys.reshape(result.p.shape) == 1)
    accuracy = is_right.mean(axis=0).tolist() if len(is_right) else []
    rows = [{"examples": step, "accuracy": share} for step, share in enumerate(accuracy)]
    emit_curves(arguments, heading, arrays, rows)
    if arguments.plot:
        plot_accuracy(is_right, f"Bayes-optimal {family_name(arguments)}", arguments.plot)
