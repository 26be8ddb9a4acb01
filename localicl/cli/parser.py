"""The commands by name. Each one's options are declared beside its function, with `@command`."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from localicl import __version__

#: Each command's module, which is imported only if it is asked for, and what it gives.
COMMANDS = {
    "predict": ("questions", "the label and p_S(x) of each query"),
    "count": ("counts", "the size of the version space, or a CNF's projected or weighted count"),
    "marginals": ("questions", "the posterior probability that each bit is 1"),
    "sample": ("questions", "draws from the posterior"),
    "most-probable": ("questions", "the likeliest descriptions, and their probabilities"),
    "entropy": ("questions", "the posterior's entropy, in bits"),
    "information": ("questions", "what each query's label would tell, in bits"),
    "evidence": ("questions", "the probability of the labels, given the inputs"),
    "update": ("questions", "a problem with more examples added, as JSON"),
    "profile": ("questions", "how many descriptions make each number of errors"),
    "plan": ("questions", "the route that would be taken and its cost, without solving"),
    "export": ("tools", "the version space as DIMACS (with a query, VS(S+)), or a learner's program as MPS"),
    "generate": ("tools", "a seeded random problem"),
    "backends": ("tools", "what is installed, and what each backend can do"),
    "compare": ("campaigns", "backends side by side"),
    "report": ("campaigns", "the verdicts, scores and plots of the runs in some logs"),
    "shrink": ("campaigns", "a small CNF on which two backends still disagree"),
    "score": ("tasks", "your model's excess log loss, KL and agreement against a task's optimum"),
    "episodes": ("tasks", "seeded episodes of a task, as an NPZ file"),
    "risk": ("experiments", "each learner's risk against the number of examples"),
    "curves": ("experiments", "the predictive after every prefix of every episode"),
}

Action = Callable[[argparse.Namespace], int | None]


class Option:
    """Its flags with spaces between, its help, and what else argparse needs."""

    def __init__(self, flags: str, help: str, **settings: Any) -> None:
        self.flags = flags.split()
        self.settings = {"help": help, **settings}


@dataclass(frozen=True)
class Command:
    #: It returns an exit code, or None for 0.
    run: Action
    example: str
    options: tuple[Option, ...]


def command(example: str, *options: Option) -> Callable[[Action], Command]:
    return lambda run: Command(run, example, options)


def command_named(name: str) -> Command:
    module = import_module(f"localicl.cli.{COMMANDS[name][0]}")
    found: Command = getattr(module, name.replace("-", "_"))
    return found


def parse(argv: list[str]) -> argparse.Namespace:
    style: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
    parser = argparse.ArgumentParser(
        "localicl",
        description="Exact Bayes-optimal in-context learning of local Boolean classes.",
        epilog="example:\n  localicl predict examples/perceptron.json",
        **style,
    )
    parser.add_argument("--version", action="version", version=f"localicl {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=f"Gives {summary}.", **style)
        if argv[:1] == [name]:
            chosen = command_named(name)
            subparser.epilog = f"example:\n  localicl {name} {chosen.example}"
            for option in chosen.options:
                subparser.add_argument(*option.flags, **option.settings)
    # argparse would take literals such as -3,7 for an option.
    for i in reversed(range(len(argv) - 1)):
        if argv[i] in ("--query", "--assume"):
            argv = [*argv[:i], f"{argv[i]}={argv[i + 1]}", *argv[i + 2 :]]
    return parser.parse_args(argv)
