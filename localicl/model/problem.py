"""A whole problem: a class, a context, a noise rate, a prior and perhaps some queries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from localicl.arrays import Array
from localicl.errors import brief
from localicl.model.families import LocalClass, functions_of
from localicl.model.functions import NO_FUNCTIONS, Functions
from localicl.model.inputs import read_labels
from localicl.model.noise import Rate, is_per_example, read_rate, read_rates
from localicl.model.prior import Weights, read_prior
from localicl.numbers import Factored

if TYPE_CHECKING:
    from localicl.model.factors import InputLikelihood


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Build one with `Problem.of`, `localicl.load`, `localicl.generate` or `localicl.from_pysat`."""

    family: LocalClass
    examples: Functions
    labels: Array
    weights: Weights
    #: The noise of the next label, and of every example that has none of its own.
    noise: Rate = Fraction(0)
    constraints: Functions = NO_FUNCTIONS
    queries: Functions = NO_FUNCTIONS
    names: Mapping[int, str] = field(default_factory=dict)
    #: The two values that stand for labels 0 and 1 in the source.
    classes: tuple[int, int] = (0, 1)
    #: For a projected CNF, a mask of the bits that tell descriptions apart.
    shown: Array | None = None
    #: For a weighted CNF, the factor that turns the sum over `weights` into the file's count.
    unit: Factored | None = None
    #: The literals whose weight in the file is negative. `weights` has the magnitudes.
    negative: tuple[int, ...] = ()
    #: Whether the file has a projection, even one that hides nothing.
    is_projected: bool = False
    #: Whether `unit` is only a multiplier that a preprocessor left in a file with no weights.
    is_multiplied: bool = False
    #: The rates of the examples that have their own, by row.
    own_noise: Mapping[int, Rate] = field(default_factory=dict)
    #: What the source calls its rows: nothing, or a name for each.
    example_names: Sequence[str] = ()
    query_names: Sequence[str] = ()
    #: The likelihood of an input that has been seen without its label, as a query's is while it is asked.
    unlabelled: InputLikelihood | None = None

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

    def __repr__(self) -> str:
        sizes = {"examples": self.examples, "constraints": self.constraints, "queries": self.queries}
        facts = [f"{name}={len(functions)}" for name, functions in sizes.items() if len(functions)]
        if self.noise:
            facts.append(f"noise={self.noise}")
        return f"Problem({', '.join([brief(self.family), *facts])})"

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

    @property
    def is_noisy(self) -> bool:
        """Whether some label may be wrong."""
        has_common = len(self.own_noise) < len(self.labels)
        return (has_common and bool(self.noise)) or any(self.own_noise.values())

    @property
    def input_likelihoods(self) -> list[InputLikelihood]:
        """Of all the inputs seen, if the class makes inputs evidence."""
        return list(filter(None, (*self.examples.likelihoods, self.unlabelled)))

    def take(self, rows: Array) -> Problem:
        """With only these examples."""
        chosen = rows.tolist() if self.own_noise or self.example_names else []
        return replace(
            self,
            examples=self.examples.take(rows),
            labels=self.labels[rows],
            own_noise={new: self.own_noise[old] for new, old in enumerate(chosen) if old in self.own_noise},
            example_names=[self.example_names[row] for row in chosen if self.example_names],
        )

    def extended(self, more: Problem) -> Problem:
        """With the examples of another after its own. They keep their own rates, and nothing else."""
        count = len(self.labels)
        names: list[str] = []
        if self.example_names or more.example_names:
            numbers = list(map(str, range(1, count + len(more.labels) + 1)))
            names = [*(self.example_names or numbers[:count]), *(more.example_names or numbers[count:])]
        return replace(
            self,
            examples=Functions.join([self.examples, more.examples]),
            labels=np.append(self.labels, more.labels),
            own_noise={**self.own_noise, **{count + row: rate for row, rate in more.own_noise.items()}},
            example_names=names,
        )

    def assuming(self, noise: Any = None, prior: Any = None) -> Problem:
        """With another noise rate, or one for each example, or another prior.

        Constraints are added to those that it has, and examples keep their own rates unless given others.
        """
        problem = self
        if is_per_example(noise):
            problem = replace(self, own_noise=read_rates(noise, len(self.labels)))
        elif noise is not None:
            problem = replace(self, noise=read_rate(noise))
        if prior is None:
            return problem
        belief = read_prior(prior)
        if belief.p is not None:
            problem = replace(problem, weights=belief.weights(self.n), unit=None, negative=())
        return replace(problem, constraints=Functions.join([self.constraints, belief.functions(self.n)]))
