"""Results on standard output; notes and progress on standard error."""

from __future__ import annotations

import json
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from localicl.formats.files import printable, write_text

#: Work that ends sooner than this shows no progress.
QUIET_SECONDS = 1.0


def note(message: str) -> None:
    with suppress(OSError):
        print("localicl: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def emit(arguments: Namespace, data: Callable[[], Any], text: Callable[[], str]) -> None:
    ProgressBar.clear()
    write_text(arguments.out, (json.dumps(data(), allow_nan=False) if arguments.json else text()) + "\n")


def cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else f"{value:.10g}" if isinstance(value, float) else printable(str(value))


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [list(header), *([cell(value) for value in row] for row in rows)]
    widths = [min(max(map(len, column)), 60) for column in zip(*lines)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def records(rows: Sequence[dict[str, Any]], digits: int = 10) -> str:
    """A table whose header is the rows' keys."""
    rounded = ([f"{v:.{digits}g}" if isinstance(v, float) else v for v in row.values()] for row in rows)
    return table(list(rows[0]), rounded) if rows else "(none)"


class ProgressBar:
    """Shows the stage that last reported, on a terminal only."""

    _bar: Any = None

    def __init__(self) -> None:
        self._start, self._lock = time.monotonic(), threading.Lock()
        self._is_shown = bool(sys.stderr) and sys.stderr.isatty()

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_shown = False
        self.clear()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if not self._is_shown or time.monotonic() < self._start + QUIET_SECONDS:
            return
        from tqdm import tqdm

        with self._lock:
            bar = ProgressBar._bar
            if bar is None or bar.desc != stage or bar.total != (total or None):
                self.clear()
                shape = None if total else "{desc}: {elapsed}"
                bar = ProgressBar._bar = tqdm(
                    desc=stage, total=total or None, initial=done, leave=False, bar_format=shape, miniters=0
                )
            bar.update(max(done - bar.n, 0))

    @staticmethod
    def clear() -> None:
        if ProgressBar._bar is not None:
            ProgressBar._bar.close()
            ProgressBar._bar = None
