"""PySAT's incremental solvers: models, backbones, cores and MaxSAT."""

from __future__ import annotations

import random
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from localicl.compile.cnf import Cnf
from localicl.engine.protocol import Capabilities, Engine, SatSolver
from localicl.errors import BackendUnsuitable, InputError, unknown

if TYPE_CHECKING:
    from localicl.compile.formula import Formula
    from localicl.engine.session import Session

#: Kissat ignores assumptions and aborts when it is used twice.
NOT_INCREMENTAL = ("kissat",)
#: CaDiCaL 1.0.3, CryptoMiniSat and Lingeling lack the propagation and budgets that RC2's heuristics use.
SOLVE_ONLY = ("cd", "cms", "lgl")
#: A hasty listing looks ahead after so many models, and gives up if it expects this many times its limit.
#: By Markov's inequality, at most one path in as many overrates a list by that much.
LOOK_AHEAD_AFTER, HOPELESS = 256, 200
#: The conflicts that the look ahead may spend on one variable.
LOOK_AHEAD_CONFLICTS = 100


@dataclass(frozen=True)
class PySat(Engine, SatSolver):
    """Lists a version space of up to `limit` descriptions with a SAT solver."""

    name = "pysat"
    capabilities = Capabilities(weights=True, projection=True, general=False)
    requires = {"pysat": "python-sat"}
    #: Whether it gives up as soon as the limit is very likely to be passed.
    is_hasty: ClassVar[bool] = False
    solver: str = "glucose4"
    limit: int = 100_000

    def open(self, formula: Formula, seed: int) -> Session:
        from localicl_backends.shared.listing import ListSession

        return ListSession(self, formula, seed)

    def _alias(self) -> str:
        """PySAT's own name for the solver."""
        from pysat.solvers import SolverNames

        names = {name: aliases for name, aliases in vars(SolverNames).items() if isinstance(aliases, tuple)}
        chosen = [name for name, aliases in names.items() if self.solver.lower() in (name, *aliases)]
        if not chosen:
            valid = (name for name in names if not name.startswith(NOT_INCREMENTAL))
            raise InputError(unknown("PySAT solver", self.solver, valid))
        if chosen[0].startswith(NOT_INCREMENTAL):
            raise BackendUnsuitable(f"{self.solver} is not incremental; choose another PySAT solver")
        return str(names[chosen[0]][0])

    def _solver(self, cnf: Cnf) -> Any:
        from pysat.solvers import Solver

        solver = Solver(self._alias())
        # The unit makes models reach every variable, and spares MapleSAT the empty formula, which kills it.
        solver.append_formula([[cnf.n + 1], *cnf.clauses])
        return solver

    def models(self, cnf: Cnf, bits: list[int], limit: int) -> list[list[int]]:
        found: list[list[int]] = []
        with self._solver(cnf) as solver:
            while len(found) < limit and solver.solve():
                found.append(_values(solver.get_model(), bits))
                is_due = self.is_hasty and len(found) == LOOK_AHEAD_AFTER
                if is_due and _looks_longer(solver, bits, HOPELESS * limit):
                    raise BackendUnsuitable(f"{self.name} expects far more descriptions than it may list")
                solver.add_clause([-bit if value else bit for bit, value in zip(bits, found[-1])])
        return found

    def backbone(self, cnf: Cnf, bits: list[int], conflicts: int) -> list[int] | None:
        fixed: list[int] = []
        with self._solver(cnf) as solver:

            def solve(assumptions: list[int]) -> bool | None:
                """None once the conflicts have run out."""
                left = conflicts - solver.accum_stats()["conflicts"]
                solver.conf_budget(max(left, 1))
                return solver.solve_limited(assumptions) if left > 0 else None

            if not (answer := solve([])):
                return None if answer is False else []
            candidates = set(solver.get_model()) & {*bits, *(-bit for bit in bits)}
            while candidates and answer is not None:
                literal = candidates.pop()
                solver.set_phases([-other for other in candidates])
                if answer := solve([-literal]):
                    candidates.intersection_update(solver.get_model())
                elif answer is False:
                    fixed.append(literal)
                    solver.add_clause([literal])
        return fixed

    def core(self, cnf: Cnf, switches: list[int]) -> list[int]:
        with self._solver(cnf) as solver:
            if solver.solve(switches) or not solver.solve():
                return []
            solver.solve(switches)
            needed: list[int] = []
            doubtful = sorted(set(solver.get_core()))
            while doubtful:
                switch = doubtful.pop()
                if solver.solve(needed + doubtful):
                    needed.append(switch)
                else:
                    doubtful = sorted(set(doubtful) & set(solver.get_core()))
            return needed

    def closest(self, cnf: Cnf, switches: list[int], bits: list[int]) -> list[int] | None:
        from pysat.examples.rc2 import RC2
        from pysat.formula import WCNF

        formula = WCNF()
        formula.extend([[cnf.n + 1], *(clause or [-cnf.n - 1] for clause in cnf.clauses)])
        formula.extend([[switch] for switch in switches], weights=[1] * len(switches))
        alias = self._alias()
        is_tunable = alias not in SOLVE_ONLY
        with RC2(formula, solver=alias, adapt=is_tunable, exhaust=True, minz=is_tunable) as maxsat:
            if not is_tunable:
                maxsat.oracle.solve_limited = lambda assumptions, **_: maxsat.oracle.solve(assumptions)
            model = maxsat.compute()
        return None if model is None else _values(model, bits)


class HastyPySat(PySat):
    """For a race, in which another route will answer if it gives up."""

    is_hasty = True


def _looks_longer(solver: Any, bits: list[int], length: int) -> bool:
    """By Knuth's estimate (1975), which is 2 to the number of choices on a random path to a model.

    The solver must just have found a model.
    """
    rng = random.Random(0)
    model = set(solver.get_model())
    path: list[int] = []
    estimate = 1
    for bit in bits:
        literal = bit if bit in model else -bit
        solver.conf_budget(LOOK_AHEAD_CONFLICTS)
        if solver.solve_limited([*path, -literal]):
            estimate *= 2
            if estimate > length:
                return True
            if rng.getrandbits(1):
                model, literal = set(solver.get_model()), -literal
        path.append(literal)
    return False


def _values(model: list[int], bits: list[int]) -> list[int]:
    true = set(model)
    return [int(bit in true) for bit in bits]
