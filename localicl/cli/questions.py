"""What the commands that put a question to a problem share: its posterior, and the heading of the answer."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from localicl.cli.options import SOLVING, TOLERANCE, single
from localicl.cli.output import emit, footer, note, table
from localicl.cli.reading import problem_of
from localicl.engine.backend import DEFAULT_TOLERANCE
from localicl.engine.config import resolve
from localicl.learners.posterior import Posterior
from localicl.model.noise import asks_for_fit, read_noise
from localicl.numbers import to_decimal

ASKING = (*SOLVING, TOLERANCE)

Columns = dict[str, Any]


def posterior_of(arguments: Namespace) -> Posterior:
    backend = resolve(single(arguments, "backend"), arguments.config)
    is_fitted = asks_for_fit(arguments.noise) and arguments.false_positive is arguments.false_negative is None
    problem = problem_of(Namespace(**vars(arguments) | {"noise": None}) if is_fitted else arguments)
    tolerance = getattr(arguments, "tolerance", DEFAULT_TOLERANCE)
    posterior = Posterior(problem, backend, arguments.seed, tolerance=tolerance)
    if is_fitted:
        from localicl.learners.fitting import with_fitted_noise

        posterior = with_fitted_noise(posterior)
        note(
            f"the noise rate with the greatest evidence is {to_decimal(read_noise(posterior.problem.noise))}"
        )
    return posterior


def heading_of(posterior: Posterior) -> dict[str, Any]:
    """What the last answer promises, and what gave it."""
    heading: dict[str, Any] = {"guarantee": posterior.guarantee, "backend": posterior.backend.name}
    if posterior.guarantee == "pac":
        heading |= {name: getattr(posterior.backend, name) for name in ("epsilon", "delta")}
    return heading | {"routes": posterior.routes}


def emit_rows(arguments: Namespace, heading: dict[str, Any], key: str, columns: Columns) -> None:
    rows = list(zip(*columns.values()))
    emit(
        arguments,
        lambda: heading | {key: [dict(zip(columns, row)) for row in rows]},
        lambda: table(list(columns), rows) + footer(heading),
    )
