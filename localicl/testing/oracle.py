"""Brute force in rationals, straight from the definitions. It shares no arithmetic with the engines."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import product

from localicl.model.functions import LocalFunction, Table, Threshold
from localicl.model.noise import flip_rates
from localicl.model.problem import Problem


def value(function: LocalFunction, w: Sequence[int]) -> int:
    true = [w[abs(literal) - 1] == (literal > 0) for literal in function.literals]
    if isinstance(function, Table):
        return int(function.table[sum(bit << j for j, bit in enumerate(true))])
    if isinstance(function, Threshold):
        return int(sum(true) >= function.at_least)
    return int(sum(true) % 2 == function.odd)


class Oracle:
    """Every answer for a problem of a few bits, with no projection."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        examples = list(problem.examples)
        labels = problem.labels.tolist()
        rules = list(problem.constraints)
        chances = problem.weights.probabilities()
        flips = [flip_rates(problem.own_noise.get(row, problem.noise)) for row in range(len(labels))]
        #: Entry j counts the descriptions that make j errors.
        self.profile = [0] * (len(labels) + 1)
        #: Prior times likelihood, for each description where that is not 0.
        self.weights: dict[tuple[int, ...], Fraction] = {}
        prior = Fraction()
        for w in product((0, 1), repeat=problem.n):
            if not all(value(rule, w) for rule in rules):
                continue
            truths = [value(function, w) for function in examples]
            errors = sum(truth != label for truth, label in zip(truths, labels))
            self.profile[errors] += 1
            weight = math.prod((p if bit else 1 - p for p, bit in zip(chances, w)), start=Fraction(1))
            prior += weight
            for truth, label, rates in zip(truths, labels, flips):
                weight *= 1 - rates[truth] if truth == label else rates[truth]
            if weight:
                self.weights[w] = weight
        self.total = sum(self.weights.values(), Fraction())
        #: None if the prior allows nothing.
        self.evidence = self.total / prior if prior else None

    def chance(self, function: LocalFunction) -> Fraction:
        return (
            sum((weight for w, weight in self.weights.items() if value(function, w)), Fraction()) / self.total
        )

    @property
    def predictives(self) -> list[Fraction]:
        return list(map(self.chance, self.problem.queries))

    @property
    def marginals(self) -> list[Fraction]:
        return [self.chance(Threshold([bit + 1])) for bit in range(self.problem.n)]
