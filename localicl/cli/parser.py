"""The commands by name. Each one's options are declared beside its function, with `@command`."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from localicl import __version__

#: Each command's module, which is imported only if it is asked for, and what it gives.
COMMANDS = {
    "predict": ("probabilities", "the label and p_S(x) of each query"),
    "count": ("counts", "the size of the version space, or a CNF's projected or weighted count"),
    "marginals": ("probabilities", "the posterior probability that each bit is 1"),
    "sample": ("descriptions", "draws from the posterior"),
    "most-probable": ("descriptions", "the likeliest descriptions, and their probabilities"),
    "entropy": ("descriptions", "the posterior's entropy, in bits"),
    "information": ("probabilities", "what each query's label would tell, in bits"),
    "evidence": ("totals", "the probability of the labels, given the inputs"),
    "update": ("update", "a problem with more examples added, as JSON"),
    "profile": ("totals", "how many descriptions make each number of errors"),
    "plan": ("plan", "the route that would be taken and its cost, without solving"),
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


class Command:
    """`run` returns an exit code, or None for 0. `prepare` comes before it, and before the limits apply."""

    def __init__(self, run: Action, example: str, options: tuple[Option, ...], prepare: Action) -> None:
        self.prepare = prepare
        self.run = run
        self.example = example
        self.options = options


def command(example: str, *options: Option, prepare: Action = lambda _: None) -> Callable[[Action], Command]:
    return lambda run: Command(run, example, options, prepare)


def command_named(name: str) -> Command:
    module = import_module(f"localicl.cli.{COMMANDS[name][0]}")
    found: Command = getattr(module, name.replace("-", "_"))
    return found


def parse(argv: list[str]) -> argparse.Namespace:
    """Only the parser of the command that is asked for is built."""
    name = argv[0] if argv else ""
    parser = _command_parser(name) if name in COMMANDS else _main_parser()
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    return parser.parse_args(_with_literals_attached(argv[1:]) if name in COMMANDS else argv)


def _parser(program: str, description: str, example: str) -> argparse.ArgumentParser:
    # Each option is checked by a formatter, which would import `shutil` if it were not told a width.
    formatter = partial(argparse.HelpFormatter, width=80)
    epilog = f"example:\n  {program} {example}"
    return argparse.ArgumentParser(
        program, description=description, epilog=epilog, formatter_class=formatter, allow_abbrev=False
    )


def _main_parser() -> argparse.ArgumentParser:
    description = "Exact Bayes-optimal in-context learning of local Boolean classes."
    parser = _parser("localicl", description, "predict examples/perceptron.json")
    parser.add_argument("--version", action="version", version=f"localicl {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _command_parser(name: str) -> argparse.ArgumentParser:
    chosen = command_named(name)
    parser = _parser(f"localicl {name}", f"Gives {COMMANDS[name][1]}.", chosen.example)
    parser.set_defaults(command=name)
    for option in chosen.options:
        parser.add_argument(*option.flags, **option.settings)
    return parser


def _with_literals_attached(argv: list[str]) -> list[str]:
    """argparse would take literals such as -3,7 for an option."""
    for i in reversed(range(len(argv) - 1)):
        if argv[i] in ("--query", "--assume"):
            argv = [*argv[:i], f"{argv[i]}={argv[i + 1]}", *argv[i + 2 :]]
    return argv
