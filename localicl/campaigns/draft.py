"""A CNF as it is written, and the ways to make it smaller.

A `Problem` drops repeated literals and rescales weights, but those may be just what a counter trips on.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from localicl.errors import InputError


@dataclass(frozen=True)
class Draft:
    n: int
    clauses: list[list[int]]
    #: The text of each literal's weight.
    weights: dict[int, str]
    shown: list[int] | None

    @staticmethod
    def parse(text: str) -> Draft:
        """From DIMACS text that `load` has accepted."""
        n = 0
        clauses: list[list[int]] = [[]]
        weights = {}
        shown = None
        for line in text.lower().splitlines():
            match line.split():
                case ["p", "cnf", variables, *_]:
                    n = int(variables)
                case ["c", "p", "weight", literal, weight, *_]:
                    weights[int(literal)] = weight
                case ["c", "p", "show", *listed, "0"] | ["c", "ind", *listed, "0"]:
                    shown = [*(shown or []), *map(_integer, listed)]
                case ["%"]:
                    break
                case [first, *_] as words if not first.startswith("c"):
                    for value in map(_integer, words):
                        if value:
                            clauses[-1].append(value)
                        else:
                            clauses.append([])
        return Draft(n, clauses[:-1], weights, shown)

    def dimacs(self) -> str:
        kind = ("" if self.shown is None else "p") + ("wmc" if self.weights else "mc")
        lines = [f"c t {kind}", f"p cnf {self.n} {len(self.clauses)}"]
        if self.shown is not None:
            lines.append(" ".join(map(str, ["c p show", *self.shown, 0])))
        lines += [f"c p weight {literal} {weight} 0" for literal, weight in self.weights.items()]
        lines += [" ".join(map(str, [*clause, 0])) for clause in self.clauses]
        return "\n".join(lines) + "\n"


def _integer(word: str) -> int:
    try:
        return int(word)
    except ValueError:
        raise InputError("only plain clauses can be cut") from None


def _clauses(draft: Draft) -> list[int]:
    return list(range(len(draft.clauses)))


def _without_clauses(draft: Draft, indices: set[int]) -> Draft:
    return replace(draft, clauses=[clause for i, clause in enumerate(draft.clauses) if i not in indices])


def _variables(draft: Draft) -> list[int]:
    return list(range(1, draft.n + 1))


def _unused(draft: Draft) -> list[int]:
    used = {abs(literal) for clause in draft.clauses for literal in clause}
    return [variable for variable in _variables(draft) if variable not in used]


def _without_variables(draft: Draft, gone: set[int], sign: int = 1) -> Draft:
    """These variables are set true, or false if `sign` is -1, and the others are numbered anew."""
    kept = [variable for variable in _variables(draft) if variable not in gone]
    names = {side * old: side * new for new, old in enumerate(kept, 1) for side in (1, -1)}
    true = {sign * variable for variable in gone}
    open_clauses = (clause for clause in draft.clauses if true.isdisjoint(clause))
    clauses = [[names[literal] for literal in clause if literal in names] for clause in open_clauses]
    if not (kept and all(clauses)):
        return draft
    weights = {names[literal]: weight for literal, weight in draft.weights.items() if literal in names}
    shown = draft.shown and [names[variable] for variable in draft.shown if variable in names]
    return Draft(len(kept), clauses, weights, shown)


def _literals(draft: Draft) -> list[tuple[int, int]]:
    return [(i, j) for i, clause in enumerate(draft.clauses) for j in range(len(clause))]


def _without_literals(draft: Draft, places: set[tuple[int, int]]) -> Draft:
    clauses = [
        [literal for j, literal in enumerate(clause) if (i, j) not in places]
        for i, clause in enumerate(draft.clauses)
    ]
    return replace(draft, clauses=clauses) if all(clauses) else draft


def _weighted(draft: Draft) -> list[int]:
    return sorted(set(map(abs, draft.weights)))


def _without_weights(draft: Draft, variables: set[int]) -> Draft:
    weights = {literal: weight for literal, weight in draft.weights.items() if abs(literal) not in variables}
    return replace(draft, weights=weights)


def _projection(draft: Draft) -> list[None]:
    return [] if draft.shown is None else [None]


def _without_projection(draft: Draft, _: set[None]) -> Draft:
    return replace(draft, shown=None)


#: Each kind of cut: the pieces that a CNF has of that kind, and the CNF without some of them.
#: A cut that would leave an empty clause or no variable changes nothing, since many counters mishandle those.
CUTS: list[tuple[Callable[[Draft], list[Any]], Callable[[Draft, set[Any]], Draft]]] = [
    (_projection, _without_projection),
    (_clauses, _without_clauses),
    (_unused, _without_variables),
    (_weighted, _without_weights),
    (_variables, _without_variables),
    (_variables, partial(_without_variables, sign=-1)),
    (_literals, _without_literals),
]
