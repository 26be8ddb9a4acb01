"""CaDiCaL, through PySAT, for taking a projection's hidden variables out of a CNF. It runs in a worker."""

from __future__ import annotations

#: CaDiCaL's rounds of probing, subsumption, and the elimination of variables and blocked clauses.
ROUNDS = 3
#: The conflicts that may be spent on showing that the hidden variables are defined.
DEFINITION_CONFLICTS = 1000

Clauses = list[list[int]]


def simplified(clauses: Clauses, shown: list[int]) -> tuple[Clauses, bool]:
    """Clauses with the same models on the shown variables, and whether those decide every other variable."""
    frozen = _variables(clauses).intersection(shown)
    smallest = _processed(clauses, frozen, block=True)
    if _are_defined(smallest, frozen):
        return smallest, True
    # Dropping a blocked clause can take away half of a gate's definition.
    unblocked = _processed(clauses, frozen, block=False)
    return (unblocked, True) if _are_defined(unblocked, frozen) else (smallest, False)


def _processed(clauses: Clauses, frozen: set[int], block: bool) -> Clauses:
    from pysat.process import Processor

    with Processor(bootstrap_with=clauses) as processor:
        result = processor.process(rounds=ROUNDS, block=block, freeze=sorted(frozen))
    return result.clauses if result.status else [[]]


def _variables(clauses: Clauses) -> set[int]:
    return {abs(literal) for clause in clauses for literal in clause}


def _are_defined(clauses: Clauses, shown: set[int]) -> bool:
    """Padoa's test: two copies of the CNF that share the shown variables cannot differ on a hidden one."""
    from pysat.solvers import Solver

    hidden = _variables(clauses) - shown
    if not hidden:
        return True
    offset = max(_variables(clauses))
    twins = {sign * variable: sign * (variable + offset) for variable in hidden for sign in (1, -1)}
    with Solver("cadical195", bootstrap_with=clauses) as solver:
        solver.append_formula([[twins.get(literal, literal) for literal in clause] for clause in clauses])
        for variable in sorted(hidden):
            left = DEFINITION_CONFLICTS - solver.accum_stats()["conflicts"]
            solver.conf_budget(max(left, 1))
            if left <= 0 or solver.solve_limited([variable, twins[-variable]]) is not False:
                return False
            solver.append_formula([[-variable, twins[variable]], [variable, twins[-variable]]])
    return True
