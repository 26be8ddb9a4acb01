"""The session that fits a backend's kind."""

from __future__ import annotations

from localicl.compile.formula import Formula
from localicl.engine.protocol import Backend, Counter, Engine
from localicl.engine.session import Session
from localicl.errors import BackendUnsuitable


def open_session(backend: Backend, formula: Formula, seed: int) -> Session:
    if isinstance(backend, Engine):
        return backend.open(formula, seed)
    from localicl.engine.approximate import ApproximateSession
    from localicl.engine.counting import CountingSession

    if isinstance(backend, Counter):
        is_approximate = backend.capabilities.guarantee == "pac"
        return (ApproximateSession if is_approximate else CountingSession)(backend, formula, seed)
    raise BackendUnsuitable(f"{backend.name} solves linear programs; it does not count or predict as Bayes")
