"""A description's weight, as a few small integers.

Functions with the same pair of weights are of one *kind*, and only the number of them that are 0 matters.
The numbers for several kinds are the digits of one *code*, in mixed radix. If there would be too many
codes, the kinds are dealt into *layers*, each with its own code, and a description weighs the product of
an entry from each layer's table.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import accumulate, repeat
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, starts_of
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.engine.arithmetic import Arithmetic, reduce
from localicl.engine.profiles import terms_of, weighed_columns
from localicl.model.functions import Functions
from localicl.numbers import log2_ratio
from localicl.runtime.limits import checkpoint, reserve

#: A layer may have as many codes as there are descriptions, within these limits. One kind is never split.
FEWEST_CODES = 255
MOST_CODES = (1 << 15) - 1
#: Where several layers are needed anyway, their tables stay small enough for the fastest cache.
CACHED_CODES = 1 << 12


class Kind(NamedTuple):
    """So many functions weigh `zero` where they are 0, and `one` where they are 1."""

    zero: int
    one: int
    size: int

    def logs(self) -> Array:
        """For each number of them that are 0, the base-2 logarithm of their share of the largest weight."""
        zeros = np.arange(self.size + 1)
        if not self.zero:
            return np.where(zeros, -np.inf, 0.0)
        if self.zero < self.one:
            return zeros * log2_ratio(self.zero, self.one)
        return zeros[::-1] * log2_ratio(self.one, self.zero)

    def residues(self, arithmetic: Arithmetic) -> Array:
        prime = int(arithmetic.modulus)

        def powers(base: int) -> Array:
            running = accumulate(repeat(base % prime, self.size), lambda a, b: a * b % prime, initial=1)
            return np.fromiter(running, float)

        return reduce(powers(self.zero) * powers(self.one)[::-1], arithmetic)


class Layers:
    """Function f of `functions` adds `strides[f]` to the code of its layer where it is 0.

    Layer i has the functions from `starts[i]` to `starts[i + 1]`. The formula's hard functions, if it has
    any, are layer 0, in which only the code 0 has weight. The bits' weights are left out.
    """

    def __init__(self, formula: Formula, descriptions: float) -> None:
        numbers: dict[tuple[int, int], int] = {}
        renumbered = [numbers.setdefault(pair, len(numbers)) for pair in formula.penalties.pairs]
        kind_of = np.array(renumbered, np.int64)[formula.penalties.index]
        sizes = np.bincount(kind_of, minlength=len(numbers)).tolist()
        soft = [Kind(*pair, size) for pair, size in zip(numbers, sizes) if size]
        self.has_hard = bool(len(formula.hard))
        self.kinds = [[Kind(0, 1, len(formula.hard))]] if self.has_hard else []
        self.kinds += _dealt(soft, descriptions)
        self.kinds = self.kinds or [[]]
        #: The number of codes in each layer.
        self.sizes = [math.prod(kind.size + 1 for kind in layer) for layer in self.kinds]
        self.starts = starts_of([sum(kind.size for kind in layer) for layer in self.kinds])
        #: The soft functions, in the order that they have here.
        self.order = kind_of.argsort(kind="stable")
        self.functions = formula.functions
        if len(soft) > 1:
            self.functions = Functions.join([formula.hard, formula.soft.take(self.order)])

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def is_single(self) -> bool:
        """Whether one code gives the weight of any description that meets the hard functions."""
        return len(self) - self.has_hard == 1

    @cached_property
    def strides(self) -> Array:
        strides: list[int] = []
        for layer in self.kinds:
            strides += [math.prod(kind.size + 1 for kind in layer[:place]) for place in range(len(layer))]
        return np.array(strides, np.int64).repeat([kind.size for layer in self.kinds for kind in layer])

    @cached_property
    def logs(self) -> list[Array]:
        """Each layer's table, as base-2 logarithms of shares of its largest entry."""
        return self._tables(Kind.logs, np.add.outer, np.zeros(1))

    @cached_property
    def spreads(self) -> list[float]:
        """The binary places between the largest entry of each table and the smallest that is not 0."""
        return [
            sum(kind.size * abs(log2_ratio(kind.zero, kind.one)) for kind in layer if kind.zero)
            for layer in self.kinds
        ]

    def residues(self, arithmetic: Arithmetic) -> list[Array]:
        return self._tables(
            lambda kind: kind.residues(arithmetic),
            lambda a, b: reduce(np.outer(a, b), arithmetic),
            np.ones(1),
        )

    @cached_property
    def integers(self) -> list[Array]:
        return self._tables(
            lambda kind: terms_of(np.arange(kind.size + 1), kind.size, kind.zero, kind.one),
            np.outer,
            np.ones(1, object),
        )

    def _tables(
        self, own: Callable[[Kind], Array], outer: Callable[[Array, Array], Array], one: Array
    ) -> list[Array]:
        """Each layer's table is the `outer` product of its kinds' `own`."""
        reserve(16.0 * sum(self.sizes), "the tables of weights")
        tables = []
        for layer in self.kinds:
            checkpoint()
            table = one
            for kind in layer:
                table = outer(own(kind), table).ravel()
            tables.append(table)
        return tables

    def weigh(self, census: Array) -> Array:
        """The exact weight of each bin, from the (bins, codes) numbers of descriptions in a single layer."""
        sums = census.T
        for kind in reversed(self.kinds[-1]):
            sums = weighed_columns(sums.reshape(kind.size + 1, -1), kind.zero, kind.one)
        return sums.ravel().astype(object)


def _dealt(kinds: list[Kind], descriptions: float) -> list[list[Kind]]:
    room = min(max(descriptions, FEWEST_CODES), MOST_CODES)
    if sum(math.log2(kind.size + 1) for kind in kinds) > math.log2(room):
        room = min(room, CACHED_CODES)
    layers: list[list[Kind]] = []
    codes = math.inf
    for kind in kinds:
        codes *= kind.size + 1
        if codes > room:
            layers.append([])
            codes = kind.size + 1
        layers[-1].append(kind)
    return layers
