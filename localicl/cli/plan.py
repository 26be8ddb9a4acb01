"""The command `plan`."""

from __future__ import annotations

import math
from argparse import Namespace
from dataclasses import asdict

from localicl.cli.options import FRACTIONS, PROBLEM, QUERIES
from localicl.cli.output import emit, footer, records
from localicl.cli.parser import Option, command
from localicl.cli.questions import ASKING, heading_of, posterior_of
from localicl.formats.files import whole_file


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
