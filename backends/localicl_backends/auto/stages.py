"""The stages of presolving. Each asks if it is worth its time, and gives None if there is no solution."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from localicl.arrays import Array, flatten, unflatten
from localicl.compile.formula import Formula
from localicl.compile.order import decomposition, quick_seconds
from localicl.compile.simplify import Simplified
from localicl.engine.workload import Workload
from localicl.model.functions import THRESHOLD, XOR, Functions
from localicl_backends.auto.routes import encoding_seconds
from localicl_backends.shared.timings import SECONDS

#: The conflicts that the SAT solver may spend on the backbone.
BACKBONE_CONFLICTS = 5000
#: The seconds for which other routes are sought before XORs are made dense, and before hidden bits go.
DENSE_XOR_HORIZON, HIDDEN_HORIZON = 0.04, 0.005
#: Solving the XORs and rewriting the formula take about this many eliminations.
GAUSS_PASSES = 3


class Worth(Protocol):
    """Whether a stage of so many seconds may pay. Routes get up to `horizon` to show that it would not."""

    def __call__(self, seconds: float, horizon: float = ...) -> bool: ...


Stage = Callable[[Simplified, Worth], Simplified | None]


def propagation(state: Simplified, is_worth: Worth) -> Simplified | None:
    """It always pays."""
    return state.propagated()


def gates(state: Simplified, is_worth: Worth) -> Simplified | None:
    """Resolves away bits that the others decide. They get arbitrary values, so only the total is kept."""
    rest = state.rest
    is_spare = _may_be_outputs(rest)
    if not is_spare.any():
        return state
    solving = SECONDS["worker"] + SECONDS["gates.literal"] * len(rest.hard.bits)
    if not is_worth(solving + 2 * quick_seconds(rest.functions, rest.n, SECONDS)):
        return state
    from localicl.runtime.worker import isolated
    from localicl_backends.external.cadical import without_gates

    found = isolated("cadical", without_gates, _clauses(rest), _variables(is_spare))
    if found is None:
        return state
    clauses, gone = found
    fewer = _with_clauses(rest, clauses)
    # Resolvents are longer than their parents, and can tie together what was apart.
    if decomposition(fewer.functions, rest.n).width > decomposition(rest.functions, rest.n).width:
        return state
    return replace(state, rest=fewer).propagated(Functions.units(np.array(gone)))


def _may_be_outputs(formula: Formula) -> Array:
    """The unweighted bits that only clauses read, and enough of those to rule out one value always."""
    hard = formula.hard
    if not hard.are_clauses.any():
        return np.zeros(formula.n, bool)
    is_even = np.array([zero == one for zero, one in formula.weights.pairs], bool)[formula.weights.index]
    # A clause rules out a value of its bit under this share of the assignments of its other bits.
    shares = np.exp2(1.0 - hard.widths).repeat(hard.widths)
    is_covered = np.bincount(hard.bits, shares, formula.n) >= 1
    is_spare: Array = is_even & is_covered & ~_read_beside_clauses(formula)
    return is_spare


def hidden(state: Simplified, is_worth: Worth) -> Simplified | None:
    """Resolves hidden bits away, and shows those that the shown ones decide. Often none is left."""
    rest = state.rest
    if rest.shown is None or not is_worth(SECONDS["worker"] + encoding_seconds(rest.hard), HIDDEN_HORIZON):
        return state
    from localicl.runtime.worker import isolated
    from localicl_backends.external.cadical import simplified

    is_frozen = rest.shown | _read_beside_clauses(rest)
    clauses, are_defined = isolated("cadical", simplified, _clauses(rest), _variables(is_frozen))
    fewer = _with_clauses(rest, clauses)
    if are_defined and rest.shown[is_frozen].all():
        fewer = replace(fewer, shown=None, defined=~rest.shown)
    # A bit that nothing reads any more may take either value, and is given one.
    is_gone = ~is_frozen & ~fewer.hard.reads(rest.n)
    return replace(state, rest=fewer).propagated(Functions.units(np.flatnonzero(is_gone) + 1))


def _clauses(formula: Formula) -> list[list[int]]:
    clauses = formula.hard.take(formula.hard.are_clauses)
    return unflatten(clauses.starts, clauses.literals)


def _variables(is_among: Array) -> list[int]:
    variables: list[int] = (np.flatnonzero(is_among) + 1).tolist()
    return variables


def _read_beside_clauses(formula: Formula) -> Array:
    others = Functions.join([formula.hard.take(~formula.hard.are_clauses), formula.soft])
    return others.reads(formula.n)


def _with_clauses(formula: Formula, clauses: list[list[int]]) -> Formula:
    """In place of its own."""
    others = formula.hard.take(~formula.hard.are_clauses)
    return replace(formula, hard=Functions.join([Functions.build(THRESHOLD, *flatten(clauses)), others]))


def gauss(state: Simplified, is_worth: Worth) -> Simplified | None:
    xors = state.rest.hard.take(state.rest.hard.kinds == XOR)
    if not len(xors):
        return state
    from localicl.compile.gf2 import gauss_steps

    elimination = SECONDS["gauss"] + SECONDS["gauss.step"] * gauss_steps(xors)
    if not is_worth(SECONDS["stage"] + GAUSS_PASSES * elimination):
        return state
    return state.solved(lambda free: is_worth(SECONDS["stage.dense_xor"] * 2**free, DENSE_XOR_HORIZON))


def backbone(state: Simplified, is_worth: Worth) -> Simplified | None:
    """A SAT solver finds the fixed bits that propagation misses, which can cut the width a great deal."""
    rest = state.rest
    if not len(rest.hard):
        return state
    solving = SECONDS["backbone"] + SECONDS["backbone.pair"] * rest.n**2
    if not is_worth(solving + 2 * encoding_seconds(rest.hard)):
        return state
    from localicl.compile.encode import to_cnf
    from localicl.engine.sat import sat_solver
    from localicl.runtime.worker import isolated

    solver = sat_solver()
    cnf = to_cnf(Formula(rest.weights, rest.hard))
    fixed = isolated(solver.name, solver.backbone, cnf, list(range(1, rest.n + 1)), BACKBONE_CONFLICTS)
    if fixed is None:
        return None
    return state.propagated(Functions.units(np.array(fixed))) if fixed else state


def stages_for(formula: Formula, workload: Workload) -> tuple[Stage, ...]:
    if formula.shown is not None:
        return propagation, hidden, gauss, backbone
    return (propagation, gauss, gates, backbone) if workload.is_total else (propagation, gauss, backbone)
