"""A whole problem: a class, a context, a noise rate, a prior and perhaps some queries."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.model.families import LocalClass, functions_of
from localicl.model.functions import NO_FUNCTIONS, Functions
from localicl.model.inputs import read_labels
from localicl.model.prior import Weights, read_noise, read_prior


@dataclass(frozen=True, eq=False)
class Problem:
    """Build one with `Problem.of`, `localicl.load`, `localicl.generate` or `localicl.from_pysat`."""

    family: LocalClass
    examples: Functions
    labels: Array
    weights: Weights
    noise: Fraction = Fraction(0)
    constraints: Functions = NO_FUNCTIONS
    queries: Functions = NO_FUNCTIONS
    names: Mapping[int, str] = field(default_factory=dict)
    #: The two values that stand for labels 0 and 1 in the source.
    classes: tuple[int, int] = (0, 1)
    #: For a projected CNF, a mask of the bits that tell descriptions apart.
    shown: Array | None = None
    #: For a weighted CNF, the factor that turns the sum over `weights` into the file's count.
    unit: Fraction | None = None

    @staticmethod
    def of(
        family: LocalClass, X: Any, y: Any, noise: Any = 0, prior: Any = None, queries: Any = None
    ) -> Problem:
        examples = functions_of(family, X, "X")
        labels, classes = read_labels(y, (len(examples),))
        problem = Problem(
            family,
            examples,
            labels,
            Weights.uniform(family.n),
            queries=NO_FUNCTIONS if queries is None else functions_of(family, queries, "Q"),
            classes=(int(classes[0]), 1),
        )
        return problem.assuming(noise, prior)

    @property
    def n(self) -> int:
        return self.family.n

    @property
    def visible_bits(self) -> Array:
        """The 1-based bits that answers speak of: all but those that a projection hides."""
        return np.arange(1, self.n + 1) if self.shown is None else np.flatnonzero(self.shown) + 1

    def name(self, bit: int) -> str:
        """The name of a 1-based bit."""
        return self.names.get(bit, f"w{bit}")

    def assuming(self, noise: Any = None, prior: Any = None) -> Problem:
        """With another noise rate or prior. Constraints are added to those that it has."""
        problem = self if noise is None else replace(self, noise=read_noise(noise))
        if prior is None:
            return problem
        belief = read_prior(prior)
        if belief.p is not None:
            problem = replace(problem, weights=belief.weights(self.n), unit=None)
        return replace(problem, constraints=Functions.join([self.constraints, belief.functions(self.n)]))
