"""The time that external solvers run, told apart from the time that we take to prepare their input."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: When a solver started and when it ended, by `time.perf_counter`.
Span = tuple[float, float]

_spans: ContextVar[list[Span] | None] = ContextVar("solver spans", default=None)


@contextmanager
def solver_running() -> Iterator[None]:
    """Marks the time in which an external solver works, however that ends."""
    start = time.perf_counter()
    try:
        yield
    finally:
        if (spans := _spans.get()) is not None:
            spans.append((start, time.perf_counter()))


@contextmanager
def solver_spans() -> Iterator[list[Span]]:
    """A list that collects the spans marked within."""
    spans: list[Span] = []
    token = _spans.set(spans)
    try:
        yield spans
    finally:
        _spans.reset(token)


def covered_seconds(spans: list[Span]) -> float:
    """The time in which at least one solver ran."""
    seconds = 0.0
    reached = -float("inf")
    for start, end in sorted(spans):
        seconds += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return seconds
