"""The commands and their options."""

from __future__ import annotations

import argparse
from typing import Any

from localicl import __version__

#: Each option once: its help, and what else argparse needs.
OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "file": ("a JSON, CSV or DIMACS file, or - for standard input", {"metavar": "FILE"}),
    "archive": ("arrays xs (B, T, n) and ys (B, T)", {"metavar": "FILE.npz"}),
    "instances": (
        "files, folders, or families such as perceptron:n=30,k=5,m=20",
        {"nargs": "+", "metavar": "FILE"},
    ),
    "--class": (
        "perceptron, disjunction, parity, table, subset-parity or subset-majority",
        {"dest": "family", "metavar": "CLASS"},
    ),
    "--noise": ("the chance that a label is flipped, such as 0.1 or 1/10", {}),
    "--prior": ("P(w_i = 1): one value, or one a bit with commas between", {}),
    "--size": ("the prior allows only this many ones: 2, or a range such as 1-3", {}),
    "--queries": ("take the queries from this file", {"metavar": "FILE"}),
    "--query": ("a query as literals, such as '3 -7 12'; may be repeated", {"action": "append"}),
    "--learner": ("bayes (the default), gibbs, lp, solve, l1 or maxsat", {"action": "append"}),
    "--fractions": ("also give exact fractions", {"action": "store_true"}),
    "--backend": (
        "auto by default; see `localicl backends`",
        {"action": "append", "metavar": "NAME[:key=value,...]"},
    ),
    "--config": ("a TOML file that names or defines backends", {"metavar": "FILE"}),
    "--timeout": ("give up after this long", {"type": float, "metavar": "SECONDS"}),
    "--memory": ("give up past this much memory, such as 4G", {"metavar": "SIZE"}),
    "--seed": ("for anything random (default 0)", {"type": int, "default": 0}),
    "--jobs": ("the number of cores to use (default: all)", {"type": int}),
    "--scheduler": ("send the work to this Dask scheduler", {"metavar": "ADDRESS"}),
    "--json": ("print JSON, for programs", {"action": "store_true"}),
    "--out": ("write to this file instead of standard output", {"default": "-", "metavar": "FILE"}),
    "--plot": ("draw a picture: .png, .svg or .pdf", {"metavar": "FILE"}),
    "--cubes": (
        "split the count on this many bits, and share out the pieces",
        {"type": int, "metavar": "BITS"},
    ),
    "-n --count --samples": ("the number of draws (default 1)", {"type": int, "default": 1, "dest": "draws"}),
    "-n --n": ("the number of bits", {"type": int, "required": True}),
    "-k --k": ("the literals in each input", {"type": int, "required": True}),
    "-m --m": ("the number of examples", {"type": int, "required": True}),
    "-q --queries": ("the number of queries", {"type": int, "default": 0}),
    "--band": ("draw each input from a window of this many neighbouring bits", {"type": int}),
    "--episodes": ("the number of episodes (default 200)", {"type": int, "default": 200}),
    "--sizes": ("the values of m to test, with commas between (default: eleven from 0 to m)", {}),
    "--log": ("append each run to this JSON Lines file, and skip the runs that it has", {"metavar": "FILE"}),
    "--csv": ("write every row to this CSV file", {"metavar": "FILE"}),
    "--repeats": ("the instances to draw from each family (default 1)", {"type": int, "default": 1}),
    "--compile": ("compile our kernels now, which otherwise happens at first use", {"action": "store_true"}),
}

_MODEL = ["--class", "--noise", "--prior"]
_SOLVING = ["--backend", "--config", "--timeout", "--memory", "--seed", "--jobs", "--json", "--out"]
_PROBLEM = ["file", *_MODEL, "--size"]
_RECIPE = [*_MODEL, "-n --n", "-k --k", "-m --m", "-q --queries", "--band"]
_QUERIES = ["--queries", "--query"]

#: Each command's module, summary, example and options.
COMMANDS: dict[str, tuple[str, str, str, list[str]]] = {
    "predict": (
        "questions",
        "the label and p_S(x) of each query",
        "examples/perceptron.json --fractions",
        [*_PROBLEM, *_QUERIES, "--learner", "--fractions", *_SOLVING],
    ),
    "count": (
        "questions",
        "the size of the version space, or a CNF's projected or weighted count",
        "examples/features.cnf",
        [*_PROBLEM, "--cubes", "--scheduler", *_SOLVING],
    ),
    "marginals": (
        "questions",
        "the posterior probability that each bit is 1",
        "examples/pools.csv --class disjunction --noise 0.05 --prior 0.1",
        [*_PROBLEM, "--fractions", *_SOLVING],
    ),
    "sample": (
        "questions",
        "exact draws from the posterior",
        "examples/perceptron.json -n 5",
        [*_PROBLEM, "-n --count --samples", *_SOLVING],
    ),
    "profile": (
        "questions",
        "how many descriptions make each number of errors",
        "examples/perceptron.json",
        [*_PROBLEM, *_SOLVING],
    ),
    "plan": (
        "questions",
        "the route that would be taken and its cost, without solving",
        "examples/perceptron.json",
        [*_PROBLEM, *_QUERIES, "--fractions", *_SOLVING],
    ),
    "export": (
        "tools",
        "the version space as DIMACS (with a query, VS(S+)), or a learner's program as MPS",
        "examples/perceptron.json --query '3 -7 12'",
        [*_PROBLEM, "--query", "--learner", "--out"],
    ),
    "generate": (
        "tools",
        "a seeded random problem",
        "--class perceptron -n 20 -k 5 -m 30 -q 3",
        [*_RECIPE, "--seed", "--out"],
    ),
    "backends": (
        "tools",
        "what is installed, and what each backend can do",
        "--json",
        ["--compile", "--config", "--json", "--out"],
    ),
    "compare": (
        "batches",
        "backends side by side",
        "examples/features.cnf --backend ganak --backend approxmc --timeout 10",
        ["instances", *_MODEL, "--repeats", "--log", "--csv", "--plot", "--scheduler", *_SOLVING],
    ),
    "risk": (
        "batches",
        "each learner's risk against the number of examples",
        "--class perceptron -n 12 -k 3 -m 40 --learner bayes,lp --episodes 20",
        [*_RECIPE, "--learner", "--episodes", "--sizes", "--plot", "--scheduler", *_SOLVING],
    ),
    "curves": (
        "batches",
        "the predictive after every prefix of every episode",
        "episodes.npz --class perceptron --out p.npy",
        ["archive", *_MODEL, "--size", "--scheduler", *_SOLVING],
    ),
}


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
    for name, (_, summary, example, options) in COMMANDS.items():
        epilog = f"example:\n  localicl {name} {example}"
        command = commands.add_parser(
            name, help=summary, description=f"Gives {summary}.", epilog=epilog, **style
        )
        for option in options if name in argv else ():
            command.add_argument(*option.split(), help=OPTIONS[option][0], **OPTIONS[option][1])
    # argparse would take a query such as -3,7 for an option.
    for i in reversed(range(len(argv) - 1)):
        if argv[i] == "--query":
            argv = [*argv[:i], f"--query={argv[i + 1]}", *argv[i + 2 :]]
    return parser.parse_args(argv)
