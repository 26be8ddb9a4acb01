"""The command `count`. Loading NumPy takes longer than an easy count, so this module imports none."""

from __future__ import annotations

from argparse import Namespace
from importlib import import_module

from localicl.cli.counts.answer import Answer
from localicl.cli.counts.racing import is_plain, raced
from localicl.cli.options import PROBLEM, SCHEDULER, SOLVING, switch
from localicl.cli.output import emit
from localicl.cli.parser import Option, command
from localicl.errors import LimitExceeded
from localicl.runtime.worker import start_ahead

#: Most counts call on an outside counter and, beside it, on a SAT solver.
SOLVERS = 2


def _prepare(arguments: Namespace) -> None:
    start_ahead(SOLVERS)
    # Loading our own code is not charged to the limits, unless a counter is to race it.
    if not is_plain(arguments):
        import_module("localicl.cli.counts.solving")


@command(
    "examples/features.cnf",
    *PROBLEM,
    Option("--assume", "count with these literals true, such as '3 -7'", action="append", metavar="LITERALS"),
    switch("--fractions", "give a weighted count as an exact fraction"),
    Option(
        "--cubes", "split the count on this many bits, and share out the pieces", type=int, metavar="BITS"
    ),
    SCHEDULER,
    *SOLVING,
    prepare=_prepare,
)
def count(arguments: Namespace) -> None:
    try:
        answer = (is_plain(arguments) and raced(arguments)) or _solved(arguments)
    except LimitExceeded:
        unknown = {"status": "UNKNOWN", "guarantee": None, "routes": (), "count": None}
        emit(arguments, lambda: unknown, lambda: "s UNKNOWN")
        raise
    emit(arguments, answer.facts, answer.text)


def _solved(arguments: Namespace) -> Answer:
    from localicl.cli.counts.solving import solved
    from localicl.cli.questions import posterior_of

    return solved(arguments, posterior_of(arguments))
