"""The plain record that counters receive. It needs no NumPy, so workers start quickly."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from localicl.runtime.limits import checkpoint, reserve

T = TypeVar("T")

#: A literal in a list, and its copy on the way to a solver.
LITERAL_BYTES = 50


@dataclass(frozen=True)
class Cnf:
    """Clauses over variables 1..n, none of them with a repeated variable.

    `weights[v]` holds the positive integer weights of v false and v true. If `shown` is given, models
    that agree on it count once. `support`, if given, determines all other variables: a counter may
    project on it, which changes no count but can save time.
    """

    n: int
    clauses: list[list[int]]
    weights: dict[int, tuple[int, int]] = field(default_factory=dict)
    shown: list[int] | None = None
    support: list[int] | None = None

    @property
    def counted(self) -> list[int]:
        """The fewest variables known to tell apart the models that count."""
        known = self.support if self.shown is None else self.shown
        return list(range(1, self.n + 1)) if known is None else known

    @property
    def is_plainly_false(self) -> bool:
        """Whether a clause is empty or two units clash. Several counters get these cases wrong."""
        units = {clause[0] for clause in self.clauses if len(clause) == 1}
        return not all(self.clauses) or any(-unit in units for unit in units)

    def widened(self, n: int, clauses: list[list[int]], counted: Iterable[int] = ()) -> Cnf:
        """With more clauses, over n variables. Those in `counted` join any projection or support."""
        added = set(counted)
        shown = None if self.shown is None else sorted(added.union(self.shown))
        support = None if self.support is None else sorted(added.union(self.support))
        return Cnf(n, self.clauses + clauses, self.weights, shown, support)

    def showing_something(self) -> Cnf:
        """Some counters take an empty projection for none. Showing a forced variable changes no count."""
        forced = self.n + 1
        return self.widened(forced, [[forced]], [forced]) if self.shown == [] else self

    def unweighted(self) -> Cnf:
        """A CNF whose number of models is this one's weighted count, exactly.

        A literal of weight k allows k values of a fresh binary number.
        """
        if not self.weights:
            return self
        literals = sum(max(pair).bit_length() ** 2 / 8 for pair in self.weights.values())
        reserve(LITERAL_BYTES * literals, "writing these weights as clauses")
        n = self.n
        clauses = []
        for variable, pair in self.weights.items():
            digits = list(range(n + 1, n + 1 + (max(pair) - 1).bit_length()))
            n += len(digits)
            for literal, weight in zip((-variable, variable), pair):
                clauses += [[-literal, *clause] for clause in at_most(digits, weight - 1)]
        return replace(self.widened(n, clauses, [*self.weights, *range(self.n + 1, n + 1)]), weights={})

    def dimacs(self, support: bool = True, weights: Mapping[int, str] | None = None) -> str:
        """In the Model Counting Competition's format. `weights` overrides the text of literals' weights."""
        shown = self.support if self.shown is None and support else self.shown
        if weights is None:
            weights = {literal: str(weight) for literal, weight in by_literal(self.weights).items()}
        lines = [f"c t {count_type(shown is not None, bool(weights))}", f"p cnf {self.n} {len(self.clauses)}"]
        if shown is not None:
            lines.append(" ".join(["c p show", *map(str, shown), "0"]))
        lines += [f"c p weight {literal} {weight} 0" for literal, weight in weights.items()]
        lines += [" ".join([*map(str, clause), "0"]) for clause in self.clauses]
        return "\n".join(lines) + "\n"

    def to_pysat(self) -> Any:
        """The clauses as a `pysat.formula.CNF` that knows all n variables."""
        from pysat.formula import CNF

        cnf = CNF(from_clauses=self.clauses)
        cnf.nv = self.n
        return cnf


def count_type(is_projected: bool, is_weighted: bool) -> str:
    """The competition's name for a kind of count."""
    if is_projected:
        return "pwmc" if is_weighted else "pmc"
    return "wmc" if is_weighted else "mc"


def by_literal(pairs: Mapping[int, tuple[T, T]]) -> dict[int, T]:
    """Each literal's weight, from each variable's weights when false and true."""
    return {sign * variable: pair[sign > 0] for variable, pair in pairs.items() for sign in (1, -1)}


def at_most(digits: list[int], bound: int) -> list[list[int]]:
    """Clauses that hold iff the number with these binary digits, least first, is at most `bound`."""
    clauses = []
    higher_ones: list[int] = []
    for place, digit in reversed(list(enumerate(digits))):
        checkpoint()
        if bound >> place & 1:
            higher_ones.append(-digit)
        else:
            clauses.append([-digit, *reversed(higher_ones)])
    return clauses[::-1]
