"""The commands that put one question to one problem."""

from __future__ import annotations

import math
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from localicl.arrays import Array, unflatten
from localicl.cli.options import FRACTIONS, LEARNER, OUT, SOLVING, TOLERANCE, single
from localicl.cli.output import emit, footer, note, records, rounded_down, rounded_up, table
from localicl.cli.parser import Option, command
from localicl.cli.reading import PROBLEM, QUERIES, problem_of, reading_of
from localicl.engine.config import resolve
from localicl.errors import InputError, LimitExceeded
from localicl.formats.files import whole_file
from localicl.formats.load import load, save
from localicl.learners.answers import Probabilities
from localicl.learners.posterior import DEFAULT_TOLERANCE, Posterior
from localicl.model.noise import asks_for_fit, read_noise
from localicl.model.problem import Problem
from localicl.numbers import to_decimal, to_text

#: A query is spelt out up to so many literals.
SHOWN_LITERALS = 12
ASKING = (*SOLVING, TOLERANCE)

Columns = dict[str, Any]


def posterior_of(arguments: Namespace) -> Posterior:
    backend = resolve(single(arguments, "backend"), arguments.config)
    is_fitted = asks_for_fit(arguments.noise) and arguments.false_positive is arguments.false_negative is None
    problem = problem_of(Namespace(**vars(arguments) | {"noise": None}) if is_fitted else arguments)
    tolerance = getattr(arguments, "tolerance", DEFAULT_TOLERANCE)
    posterior = Posterior(problem, backend, arguments.seed, tolerance=tolerance)
    if is_fitted:
        from localicl.learners.fitting import with_fitted_noise

        posterior = with_fitted_noise(posterior)
        note(
            f"the noise rate with the greatest evidence is {to_decimal(read_noise(posterior.problem.noise))}"
        )
    return posterior


def heading_of(posterior: Posterior) -> dict[str, Any]:
    """What the last answer promises, and what gave it."""
    heading: dict[str, Any] = {"guarantee": posterior.guarantee, "backend": posterior.backend.name}
    if posterior.guarantee == "pac":
        heading |= {name: getattr(posterior.backend, name) for name in ("epsilon", "delta")}
    return heading | {"routes": posterior.routes}


def _emit_rows(arguments: Namespace, heading: dict[str, Any], key: str, columns: Columns) -> None:
    rows = list(zip(*columns.values()))
    emit(
        arguments,
        lambda: heading | {key: [dict(zip(columns, row)) for row in rows]},
        lambda: table(list(columns), rows) + footer(heading),
    )


def _report(
    arguments: Namespace, posterior: Posterior, ask: Callable[[], Probabilities], key: str, columns: Columns
) -> None:
    """`columns` say what each probability is of. If a limit ends the work, any bounds so far are printed."""

    def show(answer: Probabilities, **facts: Any) -> None:
        heading = heading_of(posterior) | facts
        if answer.guarantee == "pac":
            heading["confidence"] = answer.confidence
        if answer.diagnostics:
            heading["diagnostics"] = answer.diagnostics
        own = _columns(answer, posterior.problem, key == "predictions", arguments.json)
        _emit_rows(arguments, heading, key, columns | own)

    try:
        answer = ask()
    except LimitExceeded as error:
        if error.partial:
            show(error.partial, partial=True)
        raise
    show(answer)


def _columns(answer: Probabilities, problem: Problem, has_labels: bool, is_json: bool) -> Columns:
    columns: Columns = {"p": answer.p.tolist()}
    if answer.guarantee != "exact" or (is_json and has_labels):
        columns |= {"low": answer.low.tolist(), "high": answer.high.tolist()}
        if not is_json:
            columns |= {"low": map(rounded_down, columns["low"]), "high": map(rounded_up, columns["high"])}
    if answer.standard_error is not None:
        columns["standard_error"] = answer.standard_error.tolist()
    if has_labels:
        columns["label"] = np.array(problem.classes)[answer.labels].tolist()
    if has_labels and answer.guarantee in ("bounds", "pac"):
        columns["settled"] = answer.settled.tolist()
    if answer.fractions is not None:
        columns["fraction"] = list(map(to_text, answer.fractions))
    return columns


def _query_column(arguments: Namespace, problem: Problem) -> Columns:
    """Their names if they have any. A table otherwise spells them out."""
    if not len(problem.queries):
        raise InputError(
            "there are no queries; put some in the file, or pass --query '3 -7 12' or --queries FILE"
        )
    if problem.query_names:
        return {"name": problem.query_names}
    if arguments.json:
        return {}
    return {"query": list(map(_spelt, unflatten(problem.queries.starts, problem.queries.literals)))}


def _spelt(literals: list[int]) -> str:
    text = " ".join(map(str, literals[:SHOWN_LITERALS]))
    return f"{text} ..." if len(literals) > SHOWN_LITERALS else text or "(empty)"


def _digits(description: Array) -> str:
    return str((description + ord("0")).tobytes().decode())


@command("examples/perceptron.json --fractions", *PROBLEM, *QUERIES, LEARNER, FRACTIONS, *ASKING)
def predict(arguments: Namespace) -> None:
    name = single(arguments, "learner") or "bayes"
    if name != "bayes":
        _predict_labels(arguments, name)
        return
    posterior = posterior_of(arguments)
    columns = _query_column(arguments, posterior.problem)
    _report(
        arguments, posterior, lambda: posterior.predict(None, arguments.fractions), "predictions", columns
    )


def _predict_labels(arguments: Namespace, name: str) -> None:
    from localicl.learners.catalogue import learner_named, settings_of

    if arguments.fractions:
        raise InputError(f"--fractions is for the learner bayes; {name} gives only labels")
    own = settings_of(name)
    options = {
        "noise": ("noise", "false_positive", "false_negative"),
        "prior": ("prior", "size"),
        "backend": ("backend",),
    }
    for option in (option for key, flags in options.items() if key not in own for option in flags):
        if getattr(arguments, option) is not None:
            note(f"the learner {name} has no use for --{option.replace('_', '-')}")
    problem = posterior_of(arguments).problem if asks_for_fit(arguments.noise) else problem_of(arguments)
    settings = {key: getattr(arguments, key) for key in ("config", "seed", "tolerance")}
    learner = learner_named(name, problem.family, backend=single(arguments, "backend"), **settings)
    columns = _query_column(arguments, problem)
    labels = learner.fit_problem(problem).predict(problem.queries).tolist()
    if arguments.json:
        columns |= dict.fromkeys(("p", "low", "high"), [None] * len(labels))
    heading = {"guarantee": learner.guarantee, "backend": learner.backend_name, "routes": learner.routes}
    facts = {"learner": name, "feasible": learner.feasible_}
    _emit_rows(arguments, heading | facts, "predictions", columns | {"label": labels})


@command("examples/pools.csv --class disjunction --noise 0.05 --prior 0.1", *PROBLEM, FRACTIONS, *ASKING)
def marginals(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    bits = posterior.problem.visible_bits.tolist()
    columns = {"bit": bits, "name": list(map(posterior.problem.name, bits))}
    _report(arguments, posterior, lambda: posterior.marginals(arguments.fractions), "marginals", columns)


@command(
    "examples/perceptron.json -n 5",
    *PROBLEM,
    Option("-n --count --samples", "the number of draws (default 1)", type=int, default=1, dest="draws"),
    *ASKING,
)
def sample(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    draws = posterior.sample(arguments.draws)
    heading = heading_of(posterior)
    if posterior.guarantee == "bounds":
        heading["distance"] = posterior.distance
    emit(
        arguments,
        lambda: heading | {"bits": posterior.problem.visible_bits.tolist(), "samples": draws.tolist()},
        lambda: "\n".join(map(_digits, draws)) + footer(heading),
    )


@command(
    "examples/pools.csv --class disjunction --noise 0.05 --prior 0.1 -k 3",
    *PROBLEM,
    Option("-k -n --count", "the number of descriptions (default 1)", type=int, default=1, dest="k"),
    *ASKING,
)
def most_probable(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    problem = posterior.problem
    descriptions, chances = posterior.most_probable(arguments.k)
    bits = problem.visible_bits
    ones = [list(map(problem.name, bits[row == 1].tolist())) for row in descriptions]
    heading = heading_of(posterior)
    if arguments.json:
        heading["bits"] = bits.tolist()
        columns = {"p": chances.tolist(), "description": descriptions.tolist(), "ones": ones}
    else:
        columns = {"p": chances.tolist(), "bits that are 1": [" ".join(names) or "(none)" for names in ones]}
    _emit_rows(arguments, heading, "descriptions", columns)


@command("examples/perceptron.json", *PROBLEM, *ASKING)
def entropy(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    bits = posterior.entropy()
    heading = heading_of(posterior)
    emit(arguments, lambda: heading | {"entropy": bits}, lambda: f"{bits:.10g} bits" + footer(heading))


@command("examples/perceptron.json", *PROBLEM, *QUERIES, *ASKING)
def information(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    columns = _query_column(arguments, posterior.problem)
    columns["information"] = posterior.information().tolist()
    _emit_rows(arguments, heading_of(posterior), "queries", columns)


@command("examples/perceptron.json --noise 0.1", *PROBLEM, FRACTIONS, *ASKING)
def evidence(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)

    def show(values: dict[str, Any], **facts: Any) -> None:
        heading = heading_of(posterior) | facts
        emit(arguments, lambda: heading | values, lambda: records([values]) + footer(heading))

    if arguments.fractions or posterior.backend.capabilities.guarantee == "pac":
        exact = posterior.evidence()
        show({"evidence": to_text(exact) if arguments.fractions else to_decimal(exact)})
        return
    try:
        low, high = posterior.evidence_bounds()
    except LimitExceeded as error:
        if error.partial:
            show({"low": rounded_down(error.partial[0]), "high": rounded_up(error.partial[1])}, partial=True)
        raise
    show({"log2": posterior.log_evidence(), "low": rounded_down(low), "high": rounded_up(high)})


@command(
    "examples/perceptron.json examples/perceptron.json --out twice.json",
    *PROBLEM,
    Option("more", "a file with more examples of the same class and bits", metavar="MORE"),
    OUT,
)
def update(arguments: Namespace) -> None:
    problem = problem_of(arguments)
    more = load(arguments.more, arguments.family, **reading_of(arguments))
    if type(more.family) is not type(problem.family) or more.n != problem.n:
        raise InputError(f"{arguments.more}: its class is {more.family!r}, not {problem.family!r}")
    if more.names and problem.names and more.names != problem.names:
        raise InputError(f"{arguments.more}: its bits have other names, or another order")
    if more.noise and more.noise != problem.noise:
        more = more.assuming([more.own_noise.get(row, more.noise) for row in range(len(more.labels))])
    save(problem.extended(more), arguments.out)


@command("examples/perceptron.json", *PROBLEM, *SOLVING)
def profile(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    counts = list(map(to_text, posterior.error_profile()))
    heading = heading_of(posterior)
    emit(
        arguments,
        lambda: heading | {"profile": counts},
        lambda: table(["errors", "descriptions"], enumerate(counts)) + footer(heading),
    )


@command(
    "examples/perceptron.json",
    *PROBLEM,
    *QUERIES,
    FRACTIONS,
    Option("--graph", "also write the interaction graph to this GraphML file", metavar="FILE"),
    *ASKING,
)
def plan(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    steps = posterior.plan(fractions=arguments.fractions)
    rows = [{name: _known(value) for name, value in asdict(step).items()} for step in steps]
    heading = heading_of(posterior) | {"routes": list(dict.fromkeys(step.backend for step in steps))}
    emit(arguments, lambda: heading | {"steps": rows}, lambda: records(rows, 2) + footer(heading))
    if arguments.graph:
        import networkx

        with whole_file(arguments.graph) as file:
            networkx.write_graphml(steps.graph(), file)


def _known(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
