"""Telling the user how a call is going: a log, and a progress bar that LOCALICL_PROGRESS=0 turns off."""

from __future__ import annotations

import math
import os
import sys
import threading
import time
from importlib import import_module
from importlib.util import find_spec
from typing import Any

#: Work that ends sooner than this shows no progress.
QUIET_SECONDS = 1.0


def explain(message: str, *values: object) -> None:
    """Logs a step of the choice of a route. If nobody has imported `logging`, nobody is listening."""
    if logging := sys.modules.get("logging"):
        logging.getLogger("localicl").info(message, *values)


class ProgressBar:
    """Shows the stage that last reported, on a terminal or in a notebook. It does nothing until it is due."""

    __slots__ = ("_bar", "_due", "_lock")

    def __init__(self) -> None:
        self._due = time.monotonic() + QUIET_SECONDS
        self._lock = threading.Lock()
        self._bar: Any = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() < self._due:
            return
        with self._lock:
            if self._due == math.inf or not _is_watched():
                self._due = math.inf
                return
            if self._bar is None or self._bar.desc != stage or self._bar.total != (total or None):
                self._erase()
                self._bar = _new_bar(stage, done, total)
            self._bar.update(max(done - self._bar.n, 0))

    def clear(self) -> None:
        """Makes way for other output, until the next report."""
        with self._lock:
            self._erase()

    def close(self) -> None:
        """For good, though threads that a limit cut short may still report."""
        self._due = math.inf
        self.clear()

    def _erase(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _is_in_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def _is_watched() -> bool:
    if os.environ.get("LOCALICL_PROGRESS") == "0":
        return False
    return _is_in_notebook() or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def _new_bar(stage: str, done: int, total: int) -> Any:
    # Without the widgets `tqdm.auto` would warn, and plain text does well enough in a notebook.
    kind = import_module("tqdm.auto" if _is_in_notebook() and find_spec("ipywidgets") else "tqdm").tqdm
    shape = None if total else "{desc}: {elapsed}"
    return kind(desc=stage, total=total or None, initial=done, leave=False, bar_format=shape, miniters=0)
