"""The plain record that counters receive. It needs no NumPy, so workers start quickly."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any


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

    def unweighted(self) -> Cnf:
        """A CNF whose number of models is this one's weighted count, exactly.

        A literal of weight k allows k values of a fresh binary number.
        """
        n, clauses, added = self.n, list(self.clauses), []
        for variable, pair in self.weights.items():
            digits = list(range(n + 1, n + 1 + (max(pair) - 1).bit_length()))
            n += len(digits)
            added += [variable, *digits]
            for literal, weight in zip((-variable, variable), pair):
                clauses += [[-literal, *clause] for clause in at_most(digits, weight - 1)]

        def widened(variables: list[int] | None) -> list[int] | None:
            return None if variables is None else sorted({*variables, *added})

        return replace(
            self, n=n, clauses=clauses, weights={}, shown=widened(self.shown), support=widened(self.support)
        )

    def dimacs(self, support: bool = True, weights: Mapping[int, str] | None = None) -> str:
        """In the Model Counting Competition's format. `weights` overrides the text of literals' weights."""
        shown = self.support if self.shown is None and support else self.shown
        if weights is None:
            weights = {s * v: str(w) for v, pair in self.weights.items() for s, w in zip((-1, 1), pair)}
        lines = [
            f"c t {'p' * (shown is not None)}{'w' * bool(weights)}mc",
            f"p cnf {self.n} {len(self.clauses)}",
        ]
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


def at_most(digits: list[int], bound: int) -> list[list[int]]:
    """Clauses that hold iff the number with these binary digits, least first, is at most `bound`."""
    return [
        [-digit, *(-digits[j] for j in range(i + 1, len(digits)) if bound >> j & 1)]
        for i, digit in enumerate(digits)
        if not bound >> i & 1
    ]
