"""The commands that give a row for each query or bit."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Container
from typing import Any

from localicl.arrays import unflatten
from localicl.cli.options import FRACTIONS, LEARNER, PROBLEM, QUERIES, single
from localicl.cli.output import note, rounded_down, rounded_up
from localicl.cli.parser import command
from localicl.cli.questions import ASKING, Columns, emit_rows, heading_of, posterior_of
from localicl.cli.reading import problem_of
from localicl.errors import InputError, LimitExceeded
from localicl.learners.answers import Probabilities
from localicl.learners.posterior import Posterior
from localicl.model.inputs import decode_labels
from localicl.model.noise import asks_for_fit
from localicl.model.problem import Problem
from localicl.numbers import to_text

#: A query is spelt out up to so many literals.
SHOWN_LITERALS = 12
#: The options that mean nothing to a learner that lacks the setting.
OPTIONS_OF_SETTING = {
    "noise": ("noise", "false_positive", "false_negative"),
    "prior": ("prior", "size"),
    "backend": ("backend",),
}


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
    _note_unused_options(arguments, name, settings_of(name))
    problem = posterior_of(arguments).problem if asks_for_fit(arguments.noise) else problem_of(arguments)
    settings = {key: getattr(arguments, key) for key in ("config", "seed", "tolerance")}
    learner = learner_named(name, problem.family, backend=single(arguments, "backend"), **settings)
    columns = _query_column(arguments, problem)
    labels = learner.fit_problem(problem).predict(problem.queries).tolist()
    if arguments.json:
        columns |= dict.fromkeys(("p", "low", "high"), [None] * len(labels))
    heading = {"guarantee": learner.guarantee, "backend": learner.backend_name, "routes": learner.routes}
    facts = {"learner": name, "feasible": learner.feasible_}
    emit_rows(arguments, heading | facts, "predictions", columns | {"label": labels})


def _note_unused_options(arguments: Namespace, learner: str, settings: Container[str]) -> None:
    for setting, options in OPTIONS_OF_SETTING.items():
        for option in options:
            if setting not in settings and getattr(arguments, option) is not None:
                note(f"the learner {learner} has no use for --{option.replace('_', '-')}")


@command("examples/pools.csv --class disjunction --noise 0.05 --prior 0.1", *PROBLEM, FRACTIONS, *ASKING)
def marginals(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    bits = posterior.problem.visible_bits.tolist()
    columns = {"bit": bits, "name": list(map(posterior.problem.name, bits))}
    _report(arguments, posterior, lambda: posterior.marginals(arguments.fractions), "marginals", columns)


@command("examples/perceptron.json", *PROBLEM, *QUERIES, *ASKING)
def information(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    columns = _query_column(arguments, posterior.problem)
    columns["information"] = posterior.information().tolist()
    emit_rows(arguments, heading_of(posterior), "queries", columns)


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
        emit_rows(arguments, heading, key, columns | own)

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
        columns["label"] = decode_labels(answer.labels, problem.classes).tolist()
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
