"""Compiled instances for other people's solvers."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from localicl.compile.cnf import Cnf, by_literal
from localicl.compile.encode import to_cnf
from localicl.compile.formula import posterior_formula
from localicl.errors import InputError
from localicl.formats.files import printable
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
        if functions.likelihoods:
            raise InputError(
                "this class's inputs are evidence, so p_S(x) is not the ratio of two such counts"
            )
        formula = formula.requiring(functions)
    return to_cnf(formula)


def to_dimacs(problem: Problem, query: Any = None) -> str:
    """In the competition's format: weighted under noise or a prior, and projected past auxiliary variables.

    Weights are probabilities, so the count is proportional to the evidence.
    """
    cnf = compiled(problem, query)
    shares = {pair: (_share(pair[0], pair), _share(pair[1], pair)) for pair in set(cnf.weights.values())}
    weights = by_literal({variable: shares[pair] for variable, pair in cnf.weights.items()})
    for literal in problem.negative:
        weights.setdefault(-literal, "0.5")
        weights[literal] = "-" + weights.get(literal, "0.5")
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
