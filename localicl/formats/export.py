"""Compiled instances for other people's solvers."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

from localicl.arrays import owners
from localicl.compile.cnf import Cnf, by_literal
from localicl.compile.encode import to_cnf
from localicl.compile.formula import posterior_formula
from localicl.errors import InputError, unknown
from localicl.formats.files import printable
from localicl.linear.fourier import features_of
from localicl.linear.program import halfspace_program, l1_program
from localicl.model.families import functions_of
from localicl.model.problem import Problem
from localicl.numbers import to_decimal, to_text


def compiled(problem: Problem, query: Any = None) -> Cnf:
    """VS(S), or VS(S+) for one query, given as a row of a matrix. Their counts' ratio is p_S(x)."""
    formula = posterior_formula(problem)
    if query is not None:
        functions = functions_of(problem.family, query, "the query")
        if len(functions) != 1:
            raise InputError(f"give one query, not {len(functions)}")
        formula = formula.requiring(functions)
    return to_cnf(formula)


def to_dimacs(problem: Problem, query: Any = None) -> str:
    """In the competition's format: weighted under noise or a prior, and projected past auxiliary variables.

    Weights are probabilities, so the count is proportional to the evidence.
    """
    cnf = compiled(problem, query)
    shares = {pair: (_share(pair[0], pair), _share(pair[1], pair)) for pair in set(cnf.weights.values())}
    weights = by_literal({variable: shares[pair] for variable, pair in cnf.weights.items()})
    names = "".join(f"c {bit} {printable(name)}\n" for bit, name in problem.names.items())
    return cnf.dimacs(weights=weights) + names


def _share(weight: int, pair: tuple[int, int]) -> str:
    """A decimal where one is exact, since every counter reads those."""
    share = Fraction(weight, sum(pair))
    decimal = to_decimal(share, 40)
    return decimal if Fraction(decimal) == share else to_text(share)


def to_pysat(problem: Problem, query: Any = None) -> Any:
    """The same as a `pysat.formula.CNF`, with the directives in its `comments`."""
    cnf = compiled(problem, query).to_pysat()
    cnf.comments = [line for line in to_dimacs(problem, query).splitlines() if line.startswith("c ")]
    return cnf


def to_mps(problem: Problem, learner: str = "lp") -> str:
    """The program of the learner "lp" or "l1" in free MPS format, with columns V1... and rows R1..."""
    if learner not in ("lp", "l1"):
        raise InputError(unknown("learner with a linear program,", learner, ["lp", "l1"]))
    if learner == "lp":
        program = halfspace_program(problem.family, problem.examples, problem.labels)
    else:
        program = l1_program(features_of(problem.examples), problem.labels)
    low, high = program.row_low.tolist(), program.row_high.tolist()
    senses = ["E" if a == b else "G" if b == math.inf else "L" for a, b in zip(low, high)]
    cells = [[f"COST {cost!r}"] for cost in program.cost.tolist()]
    for row, column, entry in zip(
        owners(program.starts).tolist(), program.columns.tolist(), program.entries.tolist()
    ):
        cells[column].append(f"R{row + 1} {entry!r}")
    box = (
        ["FR BOX V{}"]
        if program.box == math.inf
        else [f"LO BOX V{{}} {-program.box}", f"UP BOX V{{}} {program.box}"]
    )
    sections = {
        "NAME localicl\nROWS": ["N COST", *(f"{sense} R{i}" for i, sense in enumerate(senses, 1))],
        "COLUMNS": [f"V{j} {cell}" for j, own in enumerate(cells, 1) for cell in own],
        "RHS": [f"RHS R{i + 1} {high[i] if sense == 'L' else low[i]!r}" for i, sense in enumerate(senses)],
        "BOUNDS": [bound.format(j + 1) for j in range(len(cells)) for bound in box],
    }
    return (
        "".join(f"{title}\n" + "".join(f" {line}\n" for line in lines) for title, lines in sections.items())
        + "ENDATA\n"
    )
