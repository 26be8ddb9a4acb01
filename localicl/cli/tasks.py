"""The commands for the harness's tasks."""

from __future__ import annotations

import math
from argparse import Namespace
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.cli.options import FALSE_NEGATIVE, FALSE_POSITIVE, NOISE, PLOT, SCHEDULER, SEED, SOLVING, single
from localicl.cli.output import emit, footer, note, records
from localicl.cli.parser import Option, command
from localicl.cli.reading import noise_of
from localicl.engine.config import resolve
from localicl.errors import InputError
from localicl.experiments.bands import CONFIDENCE
from localicl.experiments.smc.driver import PARTICLES
from localicl.formats.files import suffix
from localicl.formats.npz import load_episodes, save_array, save_arrays
from localicl.formats.pictures import check_plot
from localicl.runtime.executors import dask_executor
from localicl.tasks import sampling, scoring
from localicl.tasks.baseline import BayesBaseline
from localicl.tasks.definitions import ESTIMATED, TASKS
from localicl.tasks.optimum import Optimum

TASK = Option(
    "--task",
    f"{', '.join(TASKS)}; or a mixture, such as dnf,cnf or dnf=3,cnf=1. "
    f"To name one of {', '.join(ESTIMATED)} is to accept an estimate",
    metavar="NAME",
)
K = Option("-k --k", "the coordinates that sparse_parity (2) or sparse_disjunction (4) chooses", type=int)
METHOD = Option(
    "--method", "auto (the default), exact, or estimate, which works past exact reach", default="auto"
)
PARTICLE_COUNT = Option(
    "--particles", f"the size of an estimate (default {PARTICLES})", type=int, default=PARTICLES
)
NOISES = (NOISE, FALSE_POSITIVE, FALSE_NEGATIVE)
TASK_OPTIONS = (TASK, K, METHOD, PARTICLE_COUNT)


def task_of(arguments: Namespace) -> dict[str, str]:
    """The weight of each task."""
    if arguments.task is None:
        raise InputError(f"{arguments.command} needs a task, as in --task conjunction")
    items = [item.partition("=") for item in arguments.task.lower().replace(" ", "").split(",")]
    weights = {name: weight or "1" for name, _, weight in items}
    if len(weights) < len(items):
        raise InputError("--task names a task twice")
    return weights


def _optimum(arguments: Namespace, arrays: dict[str, Array]) -> Optimum:
    backend = resolve(single(arguments, "backend"), arguments.config)
    with dask_executor(arguments.scheduler) as executor:
        baseline = BayesBaseline(
            task_of(arguments),
            arguments.k,
            noise_of(arguments) or 0,
            executor,
            pool=arrays.get("pool"),
            method=arguments.method,
            particles=arguments.particles,
            seed=arguments.seed,
            backend=backend,
        )
        return baseline.optimum(arrays["xs"], arrays["ys"])


def _heading(optimum: Optimum) -> dict[str, Any]:
    routes = list(dict.fromkeys(optimum.routes.values()))
    heading: dict[str, Any] = {"guarantee": optimum.guarantee, "name": optimum.name, "routes": routes}
    if optimum.guarantee == "estimate":
        heading["mean_standard_error"] = float(optimum.standard_error.mean())
    return heading


def emit_curves(
    arguments: Namespace, heading: dict[str, Any], arrays: dict[str, Array], rows: list[dict[str, Any]]
) -> None:
    """The arrays in the form that the suffix of --out asks for, or else a table of the rows."""
    kind = suffix(arguments.out)
    if kind == ".npz":
        save_arrays(arguments.out, arrays | {"guarantee": np.array(heading["guarantee"])})
    elif kind == ".npy":
        save_array(arguments.out, arrays["p"])
        if heading["guarantee"] != "exact":
            note(footer(heading).strip())
    else:
        arguments.json = arguments.json or kind == ".json"
        emit(
            arguments,
            lambda: heading | {name: array.tolist() for name, array in arrays.items()},
            lambda: records(rows, 4) + footer(heading),
        )


def task_curves(arguments: Namespace) -> None:
    """What `localicl curves` does with --task."""
    optimum = _optimum(arguments, load_episodes(arguments.archive, ["pool"]))
    arrays = {"p": optimum.p}
    if optimum.guarantee != "exact":
        arrays["standard_error"] = optimum.standard_error
    if len(optimum.task_posterior) > 1:
        arrays |= optimum.task_posterior
    emit_curves(arguments, _heading(optimum), arrays, optimum.rows())
    if arguments.plot:
        optimum.plot(arguments.plot)


@command(
    "run.npz --task conjunction --plot score.png",
    Option("archive", "arrays xs, ys, and your model's logits or probabilities (B, T)", metavar="FILE.npz"),
    *TASK_OPTIONS,
    *NOISES,
    PLOT,
    SCHEDULER,
    *SOLVING,
)
def score(arguments: Namespace) -> None:
    if arguments.plot:
        check_plot(arguments.plot)
    arguments.json = arguments.json or suffix(arguments.out) == ".json"
    arrays = load_episodes(arguments.archive, ["logits", "probabilities", "pool"])
    if ("logits" in arrays) == ("probabilities" in arrays):
        raise InputError(
            "the file must have your model's predictions in one array, named logits or probabilities, "
            "as from numpy.savez(path, xs=xs, ys=ys, logits=logits)"
        )
    # Bad predictions are refused before the optimum is worked out.
    logits = scoring.read_logits(arrays.get("logits"), arrays.get("probabilities"), arrays["xs"].shape[:2])
    optimum = _optimum(arguments, arrays)
    result = scoring.score(optimum, logits=logits)
    heading = _heading(optimum) | {"episodes": result.episodes}

    def data() -> dict[str, Any]:
        # JSON has no infinity, which is the loss of a model that is certain and wrong.
        steps = [{name: x if math.isfinite(x) else None for name, x in row.items()} for row in result.rows()]
        return heading | {"confidence": CONFIDENCE, "steps": steps}

    def text() -> str:
        means = [
            {name: x for name, x in row.items() if not name.endswith(("_low", "_high"))}
            for row in result.rows()
        ]
        return records(means, 4) + footer(heading)

    emit(arguments, data, text)
    if arguments.plot:
        result.plot(arguments.plot)


@command(
    "--task conjunction --out episodes.npz",
    TASK,
    Option("-n --n", "the coordinates of an input (default 28)", type=int, default=28),
    Option("--count", "the number of episodes (default 1280)", type=int, default=1280),
    Option("--length", "the examples in each (default 40)", type=int, default=40),
    K,
    *NOISES,
    SEED,
    Option("--out", "the file for the arrays xs, ys and targets", metavar="FILE.npz", required=True),
)
def episodes(arguments: Namespace) -> None:
    weights = task_of(arguments)
    sizes = (arguments.n, arguments.count, arguments.length)
    drawn = sampling.episodes(weights, *sizes, arguments.seed, noise=noise_of(arguments) or 0, k=arguments.k)
    arrays = drawn._asdict()
    if len(weights) > 1:
        # A mixture's targets differ in shape, so only their tasks are kept.
        arrays["tasks"] = np.array([task for task, _ in arrays.pop("targets")], str)
    save_arrays(arguments.out, arrays)
