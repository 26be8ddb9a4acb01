"""The commands `evidence` and `profile`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from localicl.cli.options import FRACTIONS, PROBLEM, SOLVING
from localicl.cli.output import emit, footer, records, rounded_down, rounded_up, table
from localicl.cli.parser import command
from localicl.cli.questions import ASKING, heading_of, posterior_of
from localicl.errors import LimitExceeded
from localicl.numbers import to_decimal, to_text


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
