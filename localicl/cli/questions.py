"""The commands that put one question to one problem."""

from __future__ import annotations

import math
from argparse import Namespace
from dataclasses import asdict
from typing import Any

import numpy as np

from localicl.arrays import unflatten
from localicl.cli.options import (
    FRACTIONS,
    LEARNER,
    SOLVING,
    single,
)
from localicl.cli.output import emit, records, table
from localicl.cli.parser import Option, command
from localicl.cli.reading import PROBLEM, QUERIES, problem_of
from localicl.engine.config import resolve
from localicl.errors import InputError
from localicl.learners.posterior import Posterior, Probabilities
from localicl.model.problem import Problem
from localicl.numbers import to_text


def posterior_of(arguments: Namespace) -> Posterior:
    backend = resolve(single(arguments, "backend"), arguments.config)
    return Posterior(problem_of(arguments), backend, arguments.seed)


def heading_of(posterior: Posterior) -> dict[str, Any]:
    promise = {key: value for key, value in asdict(posterior.backend).items() if key in ("epsilon", "delta")}
    return {"guarantee": posterior.guarantee, "backend": posterior.backend.name, **promise}


def _footer(heading: dict[str, Any]) -> str:
    return "\n" + ", ".join(
        f"{key}: {value:.4g}" if isinstance(value, float) else f"{key}: {value}"
        for key, value in heading.items()
    )


def _report(
    arguments: Namespace, posterior: Posterior, answer: Probabilities, key: str, columns: dict[str, Any]
) -> None:
    """`columns` say what each probability is of."""
    is_exact = answer.guarantee == "exact"
    columns["p"] = answer.p.tolist()
    if not is_exact or (arguments.json and key == "predictions"):
        columns |= {"low": answer.low.tolist(), "high": answer.high.tolist()}
    if answer.standard_error is not None:
        columns["standard_error"] = answer.standard_error.tolist()
    if key == "predictions":
        columns["label"] = np.array(posterior.problem.classes)[answer.labels].tolist()
        if answer.guarantee == "pac":
            columns["settled"] = answer.settled.tolist()
    if answer.fractions is not None:
        columns["fraction"] = list(map(to_text, answer.fractions))
    heading = heading_of(posterior) | ({"confidence": answer.confidence} if answer.guarantee == "pac" else {})
    extra = {"diagnostics": answer.diagnostics} if answer.diagnostics else {}
    emit(
        arguments,
        lambda: heading | extra | {key: [dict(zip(columns, row)) for row in zip(*columns.values())]},
        lambda: table(list(columns), zip(*columns.values())) + _footer(heading | answer.diagnostics),
    )


def _spelt(arguments: Namespace, problem: Problem) -> dict[str, Any]:
    """The queries as a table's first column."""
    if not len(problem.queries):
        raise InputError(
            "there are no queries; put some in the file, or pass --query '3 -7 12' or --queries FILE"
        )
    rows = () if arguments.json else unflatten(problem.queries.starts, problem.queries.literals)
    texts = [" ".join(map(str, row[:12])) + " ..." * (len(row) > 12) or "(empty)" for row in rows]
    return {"query": texts} if texts else {}


@command("examples/perceptron.json --fractions", *PROBLEM, *QUERIES, LEARNER, FRACTIONS, *SOLVING)
def predict(arguments: Namespace) -> None:
    name = single(arguments, "learner") or "bayes"
    if name == "bayes":
        posterior = posterior_of(arguments)
        columns = _spelt(arguments, posterior.problem)
        return _report(
            arguments, posterior, posterior.predict(fractions=arguments.fractions), "predictions", columns
        )
    from localicl.learners.catalogue import learner_named

    if arguments.fractions:
        raise InputError(f"--fractions is for the learner bayes; {name} gives only labels")
    problem, settings = problem_of(arguments), {"config": arguments.config, "seed": arguments.seed}
    learner = learner_named(name, problem.family, backend=single(arguments, "backend"), **settings)
    columns = _spelt(arguments, problem)
    labels = learner.fit_problem(problem).predict(problem.queries).tolist()
    heading = {
        "guarantee": learner.guarantee,
        "backend": learner.backend_name,
        "learner": name,
        "feasible": learner.feasible_,
    }
    return emit(
        arguments,
        lambda: (
            heading | {"predictions": [{"p": None, "low": None, "high": None, "label": y} for y in labels]}
        ),
        lambda: table(["query", "label"], zip(columns["query"], labels)) + _footer(heading),
    )


@command("examples/pools.csv --class disjunction --noise 0.05 --prior 0.1", *PROBLEM, FRACTIONS, *SOLVING)
def marginals(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    bits = posterior.problem.visible_bits.tolist()
    columns = {"bit": bits, "name": list(map(posterior.problem.name, bits))}
    _report(arguments, posterior, posterior.marginals(arguments.fractions), "marginals", columns)


@command(
    "examples/perceptron.json -n 5",
    *PROBLEM,
    Option("-n --count --samples", "the number of draws (default 1)", type=int, default=1, dest="draws"),
    *SOLVING,
)
def sample(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    draws, bits = posterior.sample(arguments.draws), posterior.problem.visible_bits.tolist()
    emit(
        arguments,
        lambda: heading_of(posterior) | {"bits": bits, "samples": draws.tolist()},
        lambda: (
            "\n".join((row + ord("0")).tobytes().decode() for row in draws) + _footer(heading_of(posterior))
        ),
    )


@command("examples/perceptron.json", *PROBLEM, *SOLVING)
def profile(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    counts = list(map(to_text, posterior.error_profile()))
    emit(
        arguments,
        lambda: heading_of(posterior) | {"profile": counts},
        lambda: table(["errors", "descriptions"], enumerate(counts)) + _footer(heading_of(posterior)),
    )


@command("examples/perceptron.json", *PROBLEM, *QUERIES, FRACTIONS, *SOLVING)
def plan(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    steps = [asdict(step) for step in posterior.plan(fractions=arguments.fractions)]
    steps = [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in s.items()} for s in steps
    ]
    emit(
        arguments,
        lambda: heading_of(posterior) | {"steps": steps},
        lambda: records(steps, 2) + _footer(heading_of(posterior)),
    )
