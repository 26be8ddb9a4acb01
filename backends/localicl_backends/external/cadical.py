"""CaDiCaL, through PySAT, for taking hidden or defined variables out of a CNF. It runs in a worker."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

#: CaDiCaL's rounds of probing, subsumption, and the elimination of variables and blocked clauses.
ROUNDS = 3
#: The conflicts that may be spent on showing that the hidden variables are defined.
DEFINITION_CONFLICTS = 1000
#: A gate is sought among at most so many clauses, and for so many conflicts.
GATE_CLAUSES, GATE_CONFLICTS = 200, 100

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


def without_gates(clauses: Clauses, spare: list[int]) -> tuple[Clauses, list[int]] | None:
    """Clauses with as many models, and those of the `spare` variables that they no longer have.

    This is Lagniez, Lonca and Marquis' B+E (2016), with each definition sought in a variable's own clauses.
    """
    uses = defaultdict(list)
    for clause in clauses:
        for literal in clause:
            uses[abs(literal)].append(clause)
    # An output must come before its inputs. It tends to be numbered after them, or to be read less.
    backwards = sorted(spare, reverse=True)
    orders = backwards, sorted(backwards, key=lambda variable: len(uses[variable]))
    outputs = max((_outputs(order, uses) for order in orders), key=len)
    if not outputs:
        return None
    inputs = _variables(clauses) - outputs
    fewer = _processed(clauses, inputs, block=False)
    gone = outputs - _variables(fewer)
    return (fewer, sorted(gone)) if gone and _are_defined(fewer, inputs) else None


def _outputs(candidates: Iterable[int], uses: dict[int, Clauses]) -> set[int]:
    """Each is defined without those before it, so the variables that are left define them all."""
    outputs: set[int] = set()
    for variable in candidates:
        gate = [clause for clause in uses[variable] if outputs.isdisjoint(map(abs, clause))]
        if len(gate) <= GATE_CLAUSES and _is_output(variable, gate):
            outputs.add(variable)
    return outputs


def _is_output(variable: int, gate: Clauses) -> bool:
    """Whether the other variables cannot satisfy these clauses without it."""
    from pysat.solvers import Solver

    # The solver makes room for every variable up to the highest, so they are numbered afresh.
    numbers = {other: number for number, other in enumerate(_variables(gate) - {variable}, 1)}
    numbers |= {-other: -number for other, number in numbers.items()}
    rest = [[numbers[literal] for literal in clause if literal in numbers] for clause in gate]
    with Solver("minisat22", bootstrap_with=rest) as solver:
        solver.conf_budget(GATE_CONFLICTS)
        return solver.solve_limited() is False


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
