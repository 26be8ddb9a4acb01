"""Results on standard output; notes and progress on standard error."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import partial
from typing import Any

from localicl.formats.files import printable, write_text
from localicl.numbers import DECIMALS
from localicl.runtime.limits import clear_progress

#: The significant digits of a printed bound.
BOUND_DIGITS = 13
#: Those of any other number in a table, and in the line under it.
CELL_DIGITS, FOOTER_DIGITS = 10, 4
#: A longer cell than this does not widen its column.
WIDEST_COLUMN = 60


def note(message: str) -> None:
    with suppress(OSError):
        print("localicl: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


@contextmanager
def explaining() -> Iterator[None]:
    """Shows the planner's log, with the time since it began."""
    import logging

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("localicl: %(relativeCreated)6.0f ms  %(message)s"))
    logger = logging.getLogger("localicl")
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def emit(arguments: Namespace, data: Callable[[], Any], text: Callable[[], str]) -> None:
    clear_progress()
    if arguments.json:
        import json

        result = json.dumps(data(), allow_nan=False)
    else:
        result = text()
    write_text(arguments.out, result + "\n")


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.{CELL_DIGITS}g}"
    return "-" if value is None else printable(str(value))


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [list(header), *([cell(value) for value in row] for row in rows)]
    widths = [min(max(map(len, column)), WIDEST_COLUMN) for column in zip(*lines)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def footer(heading: dict[str, Any]) -> str:
    """The line under a table that says what it guarantees. Routes are left to --json and --verbose."""
    facts = {key: value for key, value in heading.items() if key not in ("routes", "diagnostics")}
    facts |= heading.get("diagnostics", {})
    texts = (
        f"{key}: {value:.{FOOTER_DIGITS}g}" if isinstance(value, float) else f"{key}: {value}"
        for key, value in facts.items()
    )
    return "\n" + ", ".join(texts)


def _directed(rounding: str, value: float | Decimal) -> str:
    context = Context(BOUND_DIGITS, rounding, DECIMALS.Emin, DECIMALS.Emax)
    return f"{context.normalize(Decimal(value)):g}"


#: Bounds are rounded outwards, so that they hold as printed.
rounded_down = partial(_directed, ROUND_FLOOR)
rounded_up = partial(_directed, ROUND_CEILING)


def records(rows: Sequence[dict[str, Any]], digits: int = CELL_DIGITS) -> str:
    """A table whose header is the rows' keys."""
    rounded = ([f"{v:.{digits}g}" if isinstance(v, float) else v for v in row.values()] for row in rows)
    return table(list(rows[0]), rounded) if rows else "(none)"
