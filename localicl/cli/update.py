"""The command `update`."""

from __future__ import annotations

from argparse import Namespace

from localicl.cli.options import OUT, PROBLEM
from localicl.cli.parser import Option, command
from localicl.cli.reading import problem_of, reading_of
from localicl.errors import InputError
from localicl.formats.load import load, save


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
