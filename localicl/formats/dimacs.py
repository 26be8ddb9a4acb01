"""DIMACS CNF, as a disjunction context in which every label is 1."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from localicl.arrays import Array, distinct, flatten, owners, starts_of
from localicl.errors import InputError, LocalICLWarning, brief
from localicl.formats.files import located
from localicl.model.families import LiteralDisjunction
from localicl.model.functions import THRESHOLD, XOR, Functions
from localicl.model.inputs import MAX_BITS, bit_count, literals
from localicl.model.prior import Weights, integer_pair
from localicl.model.problem import Problem
from localicl.numbers import Factored, to_fraction

#: Any line that does not start as a clause does.
_SPECIAL = re.compile(r"^[ \t]*([^\s0-9+-][^\n]*)", re.MULTILINE)
_NOT_INTEGER = re.compile(r"[^0-9 \t\n+-]|[+-](?![0-9])|[0-9][+-]")
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_TYPES = ("mc", "wmc", "pmc", "pwmc", "wpmc")


@dataclass
class _Directives:
    """All that a file says outside its clauses. Each entry keeps its line."""

    header: tuple[int, int] | None = None
    xors: list[tuple[int, list[int]]] = field(default_factory=list)
    shown: list[tuple[int, list[int]]] = field(default_factory=list)
    weights: dict[int, tuple[int, Fraction]] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    unit: Fraction | None = None

    def read(self, number: int, line: str) -> None:
        words = line.lower().split() or ["c"]
        if words[0] == "p":
            if words[1:2] != ["cnf"] or len(words) != 4:
                raise InputError(f"expected the header `p cnf VARIABLES CLAUSES`, not {brief(line)}")
            variables, clauses = _integers(words[2:])
            if self.header not in (None, (variables, clauses)):
                raise InputError("a second header disagrees with the first")
            self.header = bit_count(variables), clauses
        elif words[0] == "w":
            raise InputError(
                "`w` lines are Cachet's dialect of weights; write `c p weight LITERAL W 0` instead"
            )
        elif words[0][0] == "x":
            self.xors.append((number, _terminated(line[1:].split())))
        elif words[0][0] != "c":
            raise InputError(f"{brief(line)} is not a clause, a comment or the header")
        elif words[:3] == ["c", "p", "show"]:
            self.shown.append((number, _terminated(words[3:])))
        elif words[:2] == ["c", "ind"] and _INTEGER.fullmatch("".join(words[2:3])):
            self.shown.append((number, _terminated(words[2:])))
        elif words[:3] == ["c", "p", "weight"]:
            if len(words) < 5 or words[5:] not in ([], ["0"]):
                raise InputError(f"expected `c p weight LITERAL WEIGHT 0`, not {brief(line)}")
            literal, weight = _integers(words[3:4])[0], _weight(words[4])
            if self.weights.setdefault(literal, (number, weight))[1] != weight:
                raise InputError(f"literal {literal} has another weight on line {self.weights[literal][0]}")
        elif words[:4] == ["c", "must", "multiply", "by"] and len(words) > 4:
            self.unit = _weight(words[4])
        elif (
            words[:2] == ["c", "t"] and len(words) == 3 and words[2].endswith("mc") and words[2] not in _TYPES
        ):
            raise InputError(f"counts of type {words[2]} are not supported; valid: {', '.join(_TYPES)}")
        elif len(words) > 2 and re.fullmatch(r"[0-9]{1,9}\$?", words[1]):
            self.names[int(words[1].rstrip("$"))] = line.split(None, 2)[2].strip()


def _integers(words: list[str]) -> list[int]:
    for word in words:
        if not _INTEGER.fullmatch(word):
            raise InputError(
                f"{brief(word)} is not an integer" + " within the limits" * word.lstrip("-").isdigit()
            )
    return list(map(int, words))


def _terminated(words: list[str]) -> list[int]:
    values = _integers(words)
    if values[-1:] != [0] or 0 in values[:-1]:
        raise InputError("the list must end with its only 0; the file may be cut off")
    return values[:-1]


def _weight(word: str) -> Fraction:
    if (weight := to_fraction(word, "a weight")) < 0:
        raise InputError(
            f"the weight {brief(word)} is negative, and weights here are unnormalised probabilities"
        )
    return weight


def _check_range(number: int, values: list[int], n: int, least: int | None = None) -> None:
    for value in values:
        if not (-n if least is None else least) <= value <= n or (least and not value):
            raise InputError(f"line {number}: variable {abs(value)} is outside the header's 1..{n}")


def parse_dimacs(text: str) -> Problem:
    directives, pieces, at, number = _Directives(), [], 0, 1
    for match in _SPECIAL.finditer(text):
        pieces.append(text[at : match.start()])
        at, number = match.end(), number + pieces[-1].count("\n")
        if match[1].strip() == "%":  # SATLIB's trailer, whose lone 0 is not a clause.
            if text[at:].split() not in ([], ["0"]):
                raise InputError(f"line {number}: more follows the closing %")
            at = len(text)
            break
        with located(f"line {number}"):
            directives.read(number, match[1])
    if directives.header is None:
        raise InputError("the header `p cnf VARIABLES CLAUSES` is missing")
    (n, declared), body = directives.header, "".join(pieces) + text[at:]
    clauses = _clauses(_tokens(body, n), n)
    for number, values in directives.xors:
        _check_range(number, values, n)
    examples = Functions.join([clauses, _xors([values for _, values in directives.xors])])
    if len(examples) < declared:
        raise InputError(
            f"the header promises {declared} clauses but {len(examples)} follow; the file seems cut off"
        )
    if len(examples) > declared and len(clauses) != declared:
        _note(f"the header says {declared} clauses but there are {len(examples)}; all of them are used")
    names = {bit: name for bit, name in directives.names.items() if 1 <= bit <= n}
    return _weighted(replace(_context(n, examples), names=names), directives)


def _note(message: str) -> None:
    warnings.warn(message, LocalICLWarning, stacklevel=3)


def _tokens(body: str, n: int) -> Array:
    """Read in bulk; line by line only to say where a fault is."""
    if not _NOT_INTEGER.search(body):
        tokens = np.fromstring(body, np.int64, sep=" ") if body.strip() else np.zeros(0, np.int64)
        if len(tokens) and tokens[-1]:
            last = body.rstrip().count("\n") + 1
            raise InputError(f"line {last}: the last clause has no closing 0; the file seems cut off")
        if -n <= tokens.min(initial=0) and tokens.max(initial=0) <= n:
            return tokens
    for number, line in enumerate(body.split("\n"), 1):
        words = re.findall(r"[^ \t]+", line)
        with located(f"line {number}" + "; the file seems cut off" * (words[-1:] == ["-"])):
            values = _integers(words)
        _check_range(number, values, n)
    raise InputError("the clauses cannot be read")


def _clauses(tokens: Array, n: int) -> Functions:
    ends = np.flatnonzero(tokens == 0)
    return _disjunctions(np.concatenate([[0], ends - np.arange(len(ends))]), tokens[tokens != 0], n)


def _disjunctions(starts: Array, values: Array, n: int) -> Functions:
    """Repeated literals are dropped, and a clause with a literal and its negation is the constant 1."""
    keys = distinct((owners(starts) * (n + 1) + np.abs(values)) * 2 + (values < 0))
    rows, bits = np.divmod(keys >> 1, n + 1)
    goals = np.ones(len(starts) - 1, int)
    goals[rows[1:][keys[1:] >> 1 == keys[:-1] >> 1]] = 0
    keep = goals[rows] == 1
    starts = starts_of(np.bincount(rows[keep], minlength=len(goals)))
    return Functions.build(THRESHOLD, starts, (bits * (1 - 2 * (keys & 1)))[keep], goals)


def _xors(rows: list[list[int]]) -> Functions:
    """A variable that occurs twice cancels."""
    kept = [[bit for bit, times in Counter(map(abs, row)).items() if times & 1] for row in rows]
    return Functions.build(XOR, *flatten(kept), np.array([1 + sum(x < 0 for x in row) for row in rows], int))


def _context(n: int, examples: Functions) -> Problem:
    return Problem(LiteralDisjunction(n), examples, np.ones(len(examples), np.uint8), Weights.uniform(n))


def _weighted(problem: Problem, directives: _Directives) -> Problem:
    n, shown = problem.n, np.full(problem.n, not directives.shown)
    for number, values in directives.shown:
        _check_range(number, values, n, 1)
        shown[np.array(values, int) - 1] = True
    unit = None if directives.unit is None else Factored(((directives.unit, 1),))
    problem = replace(problem, shown=None if shown.all() else shown, unit=unit)
    if not directives.weights:
        return problem
    pairs, index, units, guessed = (
        {(1, 1): 0},
        np.zeros(n, np.int64),
        [directives.unit or Fraction(directives.unit is None)],
        [],
    )
    for literal, (number, weight) in directives.weights.items():
        _check_range(number, [literal], n, -n or 1)
        if -literal not in directives.weights:
            if weight > 1:
                raise InputError(f"line {number}: literal {literal} has a weight but {-literal} has none")
            guessed.append(-literal)
        elif literal < 0:
            continue
        if shown[abs(literal) - 1]:
            other = directives.weights.get(-literal, (0, 1 - weight))[1]
            pair, factor = integer_pair(other, weight) if literal > 0 else integer_pair(weight, other)
            index[abs(literal) - 1] = pairs.setdefault(pair, len(pairs))
            units.append(factor)
    if guessed:
        _note(
            f"{len(guessed)} literals, such as {guessed[0]}, have no weight; each gets 1 minus its negation's"
        )
    unit = Factored(tuple(Counter(units).items()))
    return replace(problem, weights=Weights(tuple(pairs), index), unit=unit)


def from_pysat(cnf: Any, n: int | None = None) -> Problem:
    """From a `pysat.formula.CNF` or a list of clauses. PySAT forgets unused variables; `n` restores them."""
    if getattr(cnf, "atmosts", None) or hasattr(cnf, "soft"):
        raise InputError(
            "only a plain CNF can be counted, not one with cardinality constraints or soft clauses"
        )
    rows = literals(getattr(cnf, "clauses", cnf), "clause")
    highest = int(np.abs(rows.literals).max(initial=getattr(cnf, "nv", 0)))
    if not rows.literals.all() or highest > (MAX_BITS if n is None else bit_count(n)):
        raise InputError(
            f"the clauses must hold non-zero literals over at most {MAX_BITS if n is None else n} variables"
        )
    problem = _context(n or highest, _disjunctions(rows.starts, rows.literals, n or highest))
    directives = _Directives()
    for number, comment in enumerate(getattr(cnf, "comments", ()), 1):
        with located(f"comment {number}"):
            directives.read(number, comment)
    return _weighted(problem, directives)
