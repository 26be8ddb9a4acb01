"""Formula to CNF. Every auxiliary variable is a function of the bits, so counts are kept."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, product
from math import comb

import numpy as np

from localicl.arrays import unflatten
from localicl.compile.cnf import Cnf, at_most
from localicl.compile.formula import Formula
from localicl.model.functions import Functions, LocalFunction, Table, Threshold, Xor
from localicl.runtime.limits import checkpoint, reserve

Clauses = list[list[int]]

#: A clause as a list, and its copy on the way to a solver.
CLAUSE_BYTES = 400

#: A threshold or XOR that needs at most this many clauses on its own bits gets no auxiliary variable.
DIRECT_CLAUSES = 512
#: A longer XOR is cut into gates with this many inputs.
XOR_GATE_INPUTS = 3
#: Past this many cells a unary counter gives way to a binary adder, which propagates less.
COUNTER_CELLS = 20_000


class Encoder:
    """Collects clauses over n bits, adding auxiliary variables after them."""

    def __init__(self, n: int) -> None:
        self.n = n
        self.clauses: Clauses = []

    def fresh(self) -> int:
        self.n += 1
        return self.n

    def require_all(self, functions: Functions) -> None:
        is_clause = functions.are_clauses
        clauses = functions.take(is_clause)
        self.clauses += unflatten(clauses.starts, clauses.literals)
        for function in functions.take(~is_clause):
            self.require(function)

    def require(self, function: LocalFunction, unless: Sequence[int] = ()) -> None:
        """The function is 1, or one of the literals in `unless` is true."""
        checkpoint()
        reserve(CLAUSE_BYTES * len(self.clauses), "the CNF")
        clauses = self._clauses(function)
        self.clauses += [[*clause, *unless] for clause in clauses] if unless else clauses

    def define_all(self, functions: Functions) -> list[int]:
        """A new variable for each function, equal to its value."""
        outputs = []
        for function, opposite in zip(functions, functions.agreeing(0)):
            outputs.append(self.fresh())
            self.require(function, [-outputs[-1]])
            self.require(opposite, [outputs[-1]])
        return outputs

    def binary_sum(self, literals: Sequence[int]) -> list[int]:
        """The binary digits, least first, of the number of true literals."""
        digits = []
        column = deque(literals)
        while column:
            carries: deque[int] = deque()
            while len(column) > 1:
                inputs = [column.popleft() for _ in range(min(len(column), 3))]
                column.append(self._xor_gate(inputs))
                carries.append(self.fresh())
                self.require(Threshold(inputs, 2), [-carries[-1]])
                self.require(Threshold([-x for x in inputs], len(inputs) - 1), [carries[-1]])
            digits.append(column[0])
            column = carries
        return digits

    def _xor_gate(self, inputs: list[int]) -> int:
        output = self.fresh()
        self.clauses += _xor_clauses([*inputs, output], odd=False)
        return output

    def _clauses(self, function: LocalFunction) -> Clauses:
        literals = list(function.literals)
        if isinstance(function, Table):
            cubes = _zero_cubes(str(function.table))
            return [[literals[j] * sign for j, sign in cube] for cube in cubes]
        if isinstance(function, Xor):
            if 1 << len(literals) > 2 * DIRECT_CLAUSES:
                queue = deque(literals)
                while len(queue) > XOR_GATE_INPUTS + 1:
                    queue.append(self._xor_gate([queue.popleft() for _ in range(XOR_GATE_INPUTS)]))
                literals = list(queue)
            return _xor_clauses(literals, function.odd)
        k = len(literals)
        least = function.at_least
        if not 1 <= least <= k:
            return [] if least < 1 else [[]]
        shorter = min(least - 1, k - least + 1)
        if least == k or (shorter < DIRECT_CLAUSES.bit_length() and comb(k, shorter) <= DIRECT_CLAUSES):
            return [list(clause) for clause in combinations(literals, k - least + 1)]
        if least * (k - least + 1) <= COUNTER_CELLS:
            return [[self._counter(literals, least)]]
        return at_most(self.binary_sum([-literal for literal in literals]), k - least)

    def _counter(self, literals: list[int], least: int) -> int:
        """A variable equal to the threshold. Cell j of a row says that j literals so far are true."""
        row: dict[int, int] = {}
        for i, literal in enumerate(literals, 1):
            above = row
            row = {}
            for j in range(max(1, least - len(literals) + i), min(i, least) + 1):
                cell = row[j] = self.fresh()
                already = [above[j]] if j in above else []
                needs = [literal, above[j - 1]] if j > 1 else [literal]
                self.clauses += [[cell, -x] for x in already] + [[cell, *(-x for x in needs)]]
                self.clauses += [[-cell, *already, x] for x in needs]
        return row[least]


def _xor_clauses(literals: list[int], odd: bool) -> Clauses:
    signs = (signs for signs in product((1, -1), repeat=len(literals)) if signs.count(-1) % 2 != odd)
    return [[literal * sign for literal, sign in zip(literals, row)] for row in signs]


@lru_cache(maxsize=256)
def _zero_cubes(table: str) -> list[tuple[tuple[int, int], ...]]:
    """An irredundant set of prime implicates (Minato-Morreale), as (literal index, sign) pairs."""

    def cover(must: int, may: int, width: int) -> tuple[list[tuple[tuple[int, int], ...]], int]:
        """Cubes that cover the rows in the mask `must` and none outside `may`, and the rows they cover."""
        full = (1 << (1 << width)) - 1
        if not must or may == full:
            return ([()], full) if must else ([], 0)
        half = 1 << (width - 1)
        must1, must0 = divmod(must, 1 << half)
        may1, may0 = divmod(may, 1 << half)
        cubes0, done0 = cover(must0 & ~may1, may0, width - 1)
        cubes1, done1 = cover(must1 & ~may0, may1, width - 1)
        cubes, done = cover((must0 & ~done0) | (must1 & ~done1), may0 & may1, width - 1)
        cubes += [(*cube, (width - 1, 1)) for cube in cubes0] + [(*cube, (width - 1, -1)) for cube in cubes1]
        return cubes, done | done0 | ((done | done1) << half)

    zeros = int(table[::-1], 2) ^ ((1 << len(table)) - 1)
    return cover(zeros, zeros, len(table).bit_length() - 1)[0]


def to_cnf(formula: Formula) -> Cnf:
    """A CNF whose weighted count is the formula's sum. Bit b is variable b + 1."""
    encoder = Encoder(formula.n)
    encoder.require_all(formula.hard)
    pairs = (formula.penalties.pairs[kind] for kind in formula.penalties.index.tolist())
    return _finish(encoder, formula, dict(zip(encoder.define_all(formula.soft), pairs)))


def error_counter(formula: Formula) -> tuple[Cnf, list[int]]:
    """The CNF with no penalty, and the binary digits of the number of soft functions that are 0."""
    encoder = Encoder(formula.n)
    encoder.require_all(formula.hard)
    digits = encoder.binary_sum([-output for output in encoder.define_all(formula.soft)])
    return _finish(encoder, formula, {}), digits


def with_errors(cnf: Cnf, digits: list[int], errors: int) -> Cnf:
    """An `error_counter`, held to exactly this many errors."""
    units = [[digit if errors >> place & 1 else -digit] for place, digit in enumerate(digits)]
    return cnf.widened(cnf.n, units)


def extended(cnf: Cnf, functions: Functions) -> Cnf:
    """The CNF with these functions required too."""
    encoder = Encoder(cnf.n)
    encoder.require_all(functions)
    return cnf.widened(encoder.n, encoder.clauses)


def _finish(encoder: Encoder, formula: Formula, penalties: dict[int, tuple[int, int]]) -> Cnf:
    weights = {}
    if not formula.weights.is_uniform:
        pairs = enumerate(map(tuple, formula.weights.exact().tolist()), 1)
        weights = {variable: pair for variable, pair in pairs if pair != (1, 1)}
    shown = None if formula.shown is None else (np.flatnonzero(formula.shown) + 1).tolist()
    support = [*range(1, formula.n + 1), *penalties] if encoder.n > formula.n else None
    return Cnf(encoder.n, encoder.clauses, weights | penalties, shown, support)
