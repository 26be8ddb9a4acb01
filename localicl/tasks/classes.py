"""Each task as a local class and a prior, which `Bayes`, `Posterior` and every backend take.

A weight with v values is v - 1 bits in unary: its least value, plus the number of those bits that are 1.
The bits run through the units, then the columns, then the values.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from localicl.errors import InputError
from localicl.model.factors import Factor
from localicl.model.families import LocalClass, SubsetMajority, SubsetParity
from localicl.model.functions import LocalFunction, Table, Threshold
from localicl.model.inputs import MAX_TABLE_WIDTH
from localicl.model.prior import Prior
from localicl.numbers import whole_number
from localicl.tasks.definitions import TASKS, Halfspace, Parity, Task, task_named


@dataclass(frozen=True)
class _Unary:
    task: Task
    #: The number of coordinates of an input.
    dimension: int

    @property
    def n(self) -> int:
        return self.task.units * sum(len(chances) - 1 for chances in self.task.columns(self.dimension))

    def bits(self, unit: int, column: int) -> range:
        """The 1-based bits of one weight. Only a bias, which comes last, has another number of them."""
        width = len(self.task.chances) - 1
        first = (unit * self.dimension + column) * width + 1
        return range(first, first + width if column < self.dimension else self.n + 1)

    def prior(self) -> Prior:
        chances = []
        clauses = []
        for unit in range(self.task.units):
            for column, own in enumerate(self.task.columns(self.dimension)):
                chances += [higher / (lower + higher) for lower, higher in pairwise(own.values())]
                clauses += [[lower, -higher] for lower, higher in pairwise(self.bits(unit, column))]
        return Prior(chances, clauses, self.task.size)


@dataclass(frozen=True)
class HalfspaceClass(_Unary):
    """The class of a `Halfspace` task."""

    task: Halfspace

    def local(self, x: Sequence[int]) -> LocalFunction:
        entries = [(abs(literal) - 1, 1 if literal > 0 else -1, self.task.chances) for literal in x]
        goal = 1
        if self.task.biases:
            entries.append((self.dimension, -1, self.task.biases))
            goal = 0
        literals = []
        for column, sign, values in entries:
            # With none of these literals true, the weight is at the end of its range that adds least.
            literals += [sign * bit for bit in self.bits(0, column)]
            goal -= min(sign * math.ceil(value) for value in values)
        return Threshold(literals, goal)


@dataclass(frozen=True)
class TermsClass(_Unary):
    """The class of a `Terms` task. An input's latent bit says whether it was planted."""

    latent_bits = 1

    def local(self, x: Sequence[int]) -> LocalFunction:
        terms = [self._conditions(unit, x) for unit in range(self.task.units)]
        if len(terms) == 1 and self.task.is_mirrored:
            return Threshold([-literal for literal in terms[0]])
        if len(terms) == 1:
            return Threshold(terms[0], len(terms[0]))
        width = len(terms[0])
        rows = np.arange(1 << width * len(terms))
        whole = (1 << width) - 1
        holds = np.any([((rows >> unit * width) & whole) == whole for unit in range(len(terms))], axis=0)
        return Table([literal for term in terms for literal in term], holds != self.task.is_mirrored)

    def input_factors(self, x: Sequence[int]) -> list[Factor]:
        """A planted input cannot contradict the first term, and each literal of that doubles its chance."""
        is_planted = self.n + 1
        return [
            Factor(Threshold([is_planted]), 1 - self.task.planting, self.task.planting),
            *(Factor(Threshold([-is_planted, condition]), 0, 1) for condition in self._conditions(0, x)),
            *(Factor(Threshold([is_planted, match], 2), 1, 2) for match in self._matches(0, x)),
        ]

    def _conditions(self, unit: int, x: Sequence[int]) -> list[int]:
        """For each coordinate, the literal that says that the term does not contradict the input there."""
        return [-literal for literal in self._matches(unit, [-literal for literal in x])]

    def _matches(self, unit: int, x: Sequence[int]) -> list[int]:
        """For each coordinate where it can, the literal that says that the term has the input's sign."""
        if len(x) != self.dimension:
            raise InputError("the inputs of this task must be ±1, with no 0")
        literals = []
        for literal in x:
            bits = self.bits(unit, abs(literal) - 1)
            if (literal > 0) != self.task.is_mirrored:
                literals.append(bits[-1])
            elif -1 in self.task.chances:
                literals.append(-bits[0])
        return literals


def task_model(task: str, n: int, k: int | None = None) -> tuple[LocalClass, Prior]:
    """The class and the prior of a task whose inputs have n coordinates."""
    return model_of(task_named(task, k), whole_number(n, "n", 1))


def model_of(task: Task, n: int) -> tuple[LocalClass, Prior]:
    if isinstance(task, Parity):
        return SubsetParity(n), Prior(size=task.size)
    if task == TASKS["majority"]:
        return SubsetMajority(n), Prior(task.chances[1])
    if task.units > 1 and task.units * n > MAX_TABLE_WIDTH:
        raise InputError(f"dnf and cnf are local classes only up to n = {MAX_TABLE_WIDTH // task.units}")
    family = HalfspaceClass(task, n) if isinstance(task, Halfspace) else TermsClass(task, n)
    return family, family.prior()
