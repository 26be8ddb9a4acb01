"""The command `count`."""

from __future__ import annotations

import math
from argparse import Namespace
from fractions import Fraction

from localicl.cli.options import (
    SCHEDULER,
    SOLVING,
)
from localicl.cli.output import emit
from localicl.cli.parser import Option, command
from localicl.cli.questions import heading_of, posterior_of
from localicl.cli.reading import PROBLEM
from localicl.numbers import log2, to_decimal, to_text


@command(
    "examples/features.cnf",
    *PROBLEM,
    Option(
        "--cubes", "split the count on this many bits, and share out the pieces", type=int, metavar="BITS"
    ),
    SCHEDULER,
    *SOLVING,
)
def count(arguments: Namespace) -> None:
    posterior = posterior_of(arguments)
    problem, heading = posterior.problem, heading_of(posterior)
    if arguments.cubes is None and arguments.scheduler is None:
        value = posterior.weighted_count()
    else:
        from localicl.experiments.cubes import count_by_cubes
        from localicl.runtime.executors import dask_executor

        with dask_executor(arguments.scheduler) as executor:
            bits = 6 if arguments.cubes is None else arguments.cubes
            value = count_by_cubes(problem, bits, posterior.backend, executor, seed=arguments.seed)
    kind = "p" * (problem.shown is not None) + "w" * (problem.unit is not None) + "mc"
    quality = "exact" if posterior.guarantee == "exact" else "approx"
    lines = [
        f"s {'SATISFIABLE' if value else 'UNSATISFIABLE'}",
        f"c s type {kind}",
        f"c s log10-estimate {log2(value) * math.log10(2):.15g}",
        f"c s {quality} arb {'frac' if 'w' in kind else 'int'} {to_text(value)}",
    ]
    if posterior.guarantee == "pac":
        slack = 1 + Fraction(str(heading["epsilon"]))
        heading |= {"low": to_decimal(value / slack), "high": to_decimal(value * slack)}
        lines.append(f"c s pac guarantees epsilon: {heading['epsilon']} delta: {heading['delta']}")
    emit(arguments, lambda: heading | {"type": kind, "count": to_text(value)}, lambda: "\n".join(lines))
