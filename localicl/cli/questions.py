"""The commands that put one question to one problem."""

from __future__ import annotations

import math
from argparse import Namespace
from dataclasses import asdict
from fractions import Fraction
from typing import Any

import numpy as np

from localicl.arrays import unflatten
from localicl.cli.options import problem_of, single
from localicl.cli.output import emit, records, table
from localicl.engine.config import resolve
from localicl.errors import InputError
from localicl.learners.posterior import Posterior, Probabilities
from localicl.model.problem import Problem
from localicl.numbers import log2, to_decimal, to_text


def _posterior(arguments: Namespace) -> Posterior:
    backend = resolve(single(arguments, "backend"), arguments.config)
    return Posterior(problem_of(arguments), backend, arguments.seed)


def _heading(posterior: Posterior) -> dict[str, Any]:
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
    heading = _heading(posterior) | ({"confidence": answer.confidence} if answer.guarantee == "pac" else {})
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


def predict(arguments: Namespace) -> None:
    name = single(arguments, "learner") or "bayes"
    if name == "bayes":
        posterior = _posterior(arguments)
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


def marginals(arguments: Namespace) -> None:
    posterior = _posterior(arguments)
    bits = posterior.problem.visible_bits.tolist()
    columns = {"bit": bits, "name": list(map(posterior.problem.name, bits))}
    _report(arguments, posterior, posterior.marginals(arguments.fractions), "marginals", columns)


def count(arguments: Namespace) -> None:
    posterior = _posterior(arguments)
    problem, heading = posterior.problem, _heading(posterior)
    if arguments.cubes is None and arguments.scheduler is None:
        value = posterior.weighted_count()
    else:
        from localicl.experiments.cubes import count_by_cubes
        from localicl.runtime.executors import dask_executor

        with dask_executor(arguments.scheduler) as executor:
            bits = 6 if arguments.cubes is None else arguments.cubes
            value = count_by_cubes(problem, bits, posterior.backend, executor, seed=arguments.seed)
    kind = "p" * (problem.shown is not None) + "w" * (problem.unit is not None) + "mc"
    quality = "exact" if posterior.guarantee == "exact" else "approx"
    lines = [
        f"s {'SATISFIABLE' if value else 'UNSATISFIABLE'}",
        f"c s type {kind}",
        f"c s log10-estimate {log2(value) * math.log10(2):.15g}",
        f"c s {quality} arb {'frac' if 'w' in kind else 'int'} {to_text(value)}",
    ]
    if posterior.guarantee == "pac":
        slack = 1 + Fraction(str(heading["epsilon"]))
        heading |= {"low": to_decimal(value / slack), "high": to_decimal(value * slack)}
        lines.append(f"c s pac guarantees epsilon: {heading['epsilon']} delta: {heading['delta']}")
    emit(arguments, lambda: heading | {"type": kind, "count": to_text(value)}, lambda: "\n".join(lines))


def sample(arguments: Namespace) -> None:
    posterior = _posterior(arguments)
    draws, bits = posterior.sample(arguments.draws), posterior.problem.visible_bits.tolist()
    emit(
        arguments,
        lambda: _heading(posterior) | {"bits": bits, "samples": draws.tolist()},
        lambda: (
            "\n".join((row + ord("0")).tobytes().decode() for row in draws) + _footer(_heading(posterior))
        ),
    )


def profile(arguments: Namespace) -> None:
    posterior = _posterior(arguments)
    counts = list(map(to_text, posterior.error_profile()))
    emit(
        arguments,
        lambda: _heading(posterior) | {"profile": counts},
        lambda: table(["errors", "descriptions"], enumerate(counts)) + _footer(_heading(posterior)),
    )


def plan(arguments: Namespace) -> None:
    posterior = _posterior(arguments)
    steps = [asdict(step) for step in posterior.plan(fractions=arguments.fractions)]
    steps = [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in s.items()} for s in steps
    ]
    emit(
        arguments,
        lambda: _heading(posterior) | {"steps": steps},
        lambda: records(steps, 2) + _footer(_heading(posterior)),
    )
