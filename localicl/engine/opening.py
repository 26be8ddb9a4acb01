"""The session that fits a backend's kind."""

from __future__ import annotations

from localicl.compile.formula import Formula
from localicl.engine.protocol import Backend, Counter, Engine
from localicl.engine.session import Session
from localicl.errors import BackendUnsuitable


def open_session(backend: Backend, formula: Formula, seed: int) -> Session:
    if isinstance(backend, Engine):
        return backend.open(formula, seed)
    if not isinstance(backend, Counter):
        raise BackendUnsuitable(
            f"{backend.name} solves linear programs; it does not count or predict as Bayes"
        )
    if backend.capabilities.guarantee == "pac":
        from localicl.engine.approximate import ApproximateSession

        return ApproximateSession(backend, formula, seed)
    from localicl.engine.counting import CountingSession

    return CountingSession(backend, formula, seed)
