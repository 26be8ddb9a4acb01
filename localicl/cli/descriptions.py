"""The commands about whole descriptions: draws, the likeliest, and their entropy."""

from __future__ import annotations

from argparse import Namespace

from localicl.arrays import Array
from localicl.cli.options import PROBLEM
from localicl.cli.output import emit, footer
from localicl.cli.parser import Option, command
from localicl.cli.questions import ASKING, emit_rows, heading_of, posterior_of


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
    emit_rows(arguments, heading, "descriptions", columns)


@command("examples/perceptron.json", *PROBLEM, *ASKING)
def entropy(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    bits = posterior.entropy()
    heading = heading_of(posterior)
    emit(arguments, lambda: heading | {"entropy": bits}, lambda: f"{bits:.10g} bits" + footer(heading))


def _digits(description: Array) -> str:
    return str((description + ord("0")).tobytes().decode())
