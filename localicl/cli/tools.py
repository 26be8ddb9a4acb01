"""The commands that make or describe things, and solve nothing."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from localicl.cli.options import (
    CONFIG,
    JSON,
    LEARNER,
    OUT,
    PROBLEM,
    QUERY,
    RECIPE,
    SEED,
    recipe_of,
    single,
)
from localicl.cli.output import emit, records, table
from localicl.cli.parser import Option, command
from localicl.cli.reading import problem_of
from localicl.engine import registry
from localicl.engine.config import read_config, resolve
from localicl.errors import InputError
from localicl.formats.export import to_dimacs
from localicl.formats.files import suffix, write_text
from localicl.formats.load import save
from localicl.formats.opening import FORMATS
from localicl.learners.mps import to_mps


@command("examples/perceptron.json --query '3 -7 12'", *PROBLEM, QUERY, LEARNER, OUT)
def export(arguments: Namespace) -> None:
    problem = problem_of(arguments)
    learner = single(arguments, "learner")
    if learner not in (None, "bayes", "gibbs") or suffix(arguments.out) == ".mps":
        write_text(arguments.out, to_mps(problem, learner or "lp"))
    else:
        write_text(arguments.out, to_dimacs(problem, problem.queries if arguments.query else None))


@command("--class perceptron -n 20 -k 5 -m 30 -q 3", *RECIPE, SEED, OUT)
def generate(arguments: Namespace) -> None:
    problem = recipe_of(arguments).draw()[0]
    kind = FORMATS.get(suffix(arguments.out))
    if kind == "csv":
        raise InputError("generate writes JSON, or DIMACS to a file that ends in .cnf")
    if kind == "dimacs":
        write_text(arguments.out, to_dimacs(problem))
    else:
        save(problem, arguments.out)


@command(
    "--json",
    Option("--compile", "compile our kernels now, which otherwise happens at first use", action="store_true"),
    Option("--check", "run this counter on tiny formulas with known counts", metavar="NAME"),
    CONFIG,
    JSON,
    OUT,
)
def backends(arguments: Namespace) -> int:
    if arguments.compile:
        from localicl.warmup import warm_up

        warm_up()
    if arguments.check is not None:
        return _check(arguments)
    statuses = registry.backends()
    defined = read_config(arguments.config).backends
    rows = []
    for status in statuses:
        can = asdict(status.capabilities) if status.capabilities else {"guarantee": None}
        abilities = " ".join(name for name in ("weights", "projection", "totals", "samples") if can.get(name))
        rows.append([status.name, status.state, status.version, can["guarantee"], abilities, status.detail])
    rows += [[name, "configured", "", None, "", options] for name, options in defined.items()]
    emit(
        arguments,
        lambda: {"backends": list(map(asdict, statuses)), "configured": list(defined)},
        lambda: table(["backend", "state", "version", "guarantee", "can do", "about"], rows),
    )
    return 0


def _check(arguments: Namespace) -> int:
    """The exit code is 1 if the counter got any case wrong."""
    from localicl.testing.known import check_counter

    backend = resolve(arguments.check, arguments.config)
    findings = check_counter(backend)
    faults = [finding.case for finding in findings if finding.is_fault]
    summary = f"{backend.name} fails on: {'; '.join(faults)}" if faults else f"{backend.name} passes"
    heading = {"backend": backend.name, "guarantee": backend.capabilities.guarantee, "routes": [backend.name]}
    emit(
        arguments,
        lambda: heading | {"passed": not faults, "cases": list(map(asdict, findings))},
        lambda: f"{records(list(map(asdict, findings)))}\n{summary}",
    )
    return 1 if faults else 0
