"""The SAT work that other stages need, done by the backend that is registered as `pysat`."""

from __future__ import annotations

from typing import cast

from localicl.compile.cnf import Cnf
from localicl.compile.encode import Encoder, to_cnf
from localicl.compile.formula import Formula, prior_formula
from localicl.engine.protocol import Backend, SatSolver
from localicl.engine.registry import create
from localicl.model.problem import Problem
from localicl.runtime.worker import isolated


def sat_solver(backend: Backend | None = None) -> SatSolver:
    """The given backend if it does SAT work, so that its options hold, and otherwise `pysat`."""
    return backend if isinstance(backend, SatSolver) else cast(SatSolver, create("pysat"))


def models_of(cnf: Cnf, bits: list[int], limit: int, backend: Backend | None = None) -> list[list[int]]:
    """Up to `limit` models that differ on these variables, as their 0/1 values."""
    solver = sat_solver(backend)
    return isolated(solver.name, solver.models, cnf, bits, limit)


def list_models(formula: Formula, limit: int, backend: Backend | None = None) -> list[list[int]]:
    cnf = to_cnf(Formula(formula.weights, formula.hard, shown=formula.shown))
    bits = list(range(1, formula.n + 1)) if cnf.shown is None else cnf.shown
    return models_of(cnf, bits, limit, backend)


def is_satisfiable(formula: Formula) -> bool:
    return not len(formula.hard) or bool(list_models(formula, 1))


def switched(problem: Problem) -> tuple[Cnf, list[int]]:
    """The prior's constraints, and each example behind a variable that switches it on."""
    prior = prior_formula(problem)
    encoder = Encoder(prior.n)
    encoder.require_all(prior.hard)
    switches = [encoder.fresh() for _ in range(len(problem.examples))]
    for switch, function in zip(switches, problem.examples.agreeing(problem.labels)):
        encoder.require(function, [-switch])
    return Cnf(encoder.n, encoder.clauses), switches


def conflict(problem: Problem, backend: Backend | None = None) -> list[int]:
    """The 0-based rows of examples that no description fits, though one fits any fewer of them."""
    solver = sat_solver(backend)
    cnf, switches = switched(problem)
    return sorted(switch - switches[0] for switch in isolated(solver.name, solver.core, cnf, switches))
