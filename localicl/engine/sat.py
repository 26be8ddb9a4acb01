"""The SAT work that other stages need, done by the backend that is registered as `pysat`."""

from __future__ import annotations

from typing import Protocol, cast

from localicl.compile.cnf import Cnf
from localicl.compile.encode import Encoder, to_cnf
from localicl.compile.formula import Formula, prior_formula
from localicl.engine.protocol import Backend
from localicl.engine.registry import create
from localicl.model.problem import Problem
from localicl.runtime.worker import isolated


class SatSolver(Protocol):
    """Each method is run in a worker."""

    name: str

    def models(self, cnf: Cnf, bits: list[int], limit: int) -> list[list[int]]:
        """Up to `limit` models that differ on these variables, as their 0/1 values."""

    def backbone(self, cnf: Cnf, bits: list[int], conflicts: int) -> list[int] | None:
        """Literals true in every model (all, unless the conflicts run out), or None if there is no model."""

    def core(self, cnf: Cnf, switches: list[int]) -> list[int]:
        """A minimal set of the switches that cannot all be true."""

    def closest(self, cnf: Cnf, switches: list[int], bits: list[int]) -> list[int] | None:
        """The bits of a model that turns on as many switches as can be."""


def sat_solver(backend: Backend | None = None) -> SatSolver:
    """The given backend if it does SAT work, so that its options hold, and otherwise `pysat`."""
    return cast(SatSolver, backend if hasattr(backend, "core") else create("pysat"))


def list_models(formula: Formula, limit: int, backend: Backend | None = None) -> list[list[int]]:
    solver = sat_solver(backend)
    cnf = to_cnf(Formula(formula.weights, formula.hard, shown=formula.shown))
    bits = list(range(1, formula.n + 1)) if cnf.shown is None else cnf.shown
    return isolated(solver.name, solver.models, cnf, bits, limit)


def is_satisfiable(formula: Formula) -> bool:
    return not len(formula.hard) or bool(list_models(formula, 1))


def switched(problem: Problem) -> tuple[Cnf, list[int]]:
    """The prior's constraints, and each example behind a variable that switches it on."""
    encoder = Encoder(problem.n)
    encoder.require_all(prior_formula(problem).hard)
    switches = [encoder.fresh() for _ in range(len(problem.examples))]
    for switch, function in zip(switches, problem.examples.agreeing(problem.labels)):
        encoder.require(function, [-switch])
    return Cnf(encoder.n, encoder.clauses), switches


def conflict(problem: Problem, backend: Backend | None = None) -> list[int]:
    """The 0-based rows of examples that no description fits, though one fits any fewer of them."""
    solver, (cnf, switches) = sat_solver(backend), switched(problem)
    return sorted(switch - switches[0] for switch in isolated(solver.name, solver.core, cnf, switches))
