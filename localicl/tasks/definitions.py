"""The ten tasks of the harness satwik77/incontext-bool: how each draws targets, inputs and labels.

Inputs and labels are ±1. A *target* is a matrix of weights, with a row for each of its *units* and a
column for each coordinate. A unit holds when its *margin* is at least 0, and the label is +1 when some
unit holds. Only dnf and cnf have more than one unit.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from localicl.arrays import Array
from localicl.errors import InputError, unknown
from localicl.numbers import whole_number

#: The values that one weight can take, which are consecutive, and the chance of each.
Chances = Mapping[float, Fraction]

#: Past this many coordinates, the number of terms overflows a float.
MAX_COORDINATES = 600


@dataclass(frozen=True, kw_only=True)
class Task:
    """The weights are independent, with these `chances`, unless exactly `size` of them must be 1."""

    chances: Chances
    size: int | None = None
    units: int = 1
    #: The chance that an input is overwritten so that the target's first unit holds.
    planting: Fraction = Fraction(0)
    #: Whether all of the above describes the negated inputs and labels, as with De Morgan's laws.
    is_mirrored: bool = False

    def columns(self, n: int) -> list[Chances]:
        """The prior of each column of a target."""
        return [self.chances] * n

    def margins(self, targets: Array, xs: Array) -> Array:
        """From (..., units, columns) targets and (..., steps, n) inputs, the (..., units, steps) margins."""
        raise NotImplementedError

    def check(self, n: int) -> None:
        if self.size is not None and self.size > n:
            raise InputError(f"the task chooses {self.size} coordinates, but the inputs have only {n}")

    def draw_targets(self, rng: np.random.Generator, count: int, n: int) -> Array:
        if self.size is not None:
            chosen = np.tile(np.arange(n) < self.size, (count, self.units, 1))
            return rng.permuted(chosen, axis=2).astype(np.float32)
        columns = [
            rng.choice(list(chances), (count, self.units), p=list(map(float, chances.values())))
            for chances in self.columns(n)
        ]
        return np.stack(columns, axis=2).astype(np.float32)

    def log_boosts(self, n: int) -> Array:
        """By a term's size, the log of how much likelier planting makes an input that satisfies it."""
        return np.log1p(float(self.planting / (1 - self.planting)) * 2.0 ** np.arange(n + 1))


@dataclass(frozen=True, kw_only=True)
class Terms(Task):
    """Each unit is a term, which holds when x_i = w_i wherever w_i is not 0."""

    def margins(self, targets: Array, xs: Array) -> Array:
        margins: Array = _products(targets, xs) - np.abs(targets).sum(axis=-1, keepdims=True)
        return margins

    def check(self, n: int) -> None:
        super().check(n)
        whole_number(n, "the number of coordinates", most=MAX_COORDINATES)


@dataclass(frozen=True, kw_only=True)
class Halfspace(Task):
    """The label is +1 when w·x > b. If b is not fixed, it is the target's last column."""

    biases: Chances | None = None

    def columns(self, n: int) -> list[Chances]:
        return super().columns(n) + ([self.biases] if self.biases else [])

    def margins(self, targets: Array, xs: Array) -> Array:
        n = xs.shape[-1]
        margins: Array = _products(targets[..., :n], xs) - (np.ceil(targets[..., n:]) if self.biases else 1)
        return margins


@dataclass(frozen=True, kw_only=True)
class Parity(Task):
    """The label is +1 when an odd number of the chosen x_i are +1."""

    def margins(self, targets: Array, xs: Array) -> Array:
        return (_products(targets, np.maximum(xs, 0)).astype(np.int32) & 1) - 1


def _products(targets: Array, xs: Array) -> Array:
    """w·x for each unit and step. Many targets on the same inputs make one matrix product."""
    if xs.ndim == 2:
        rows = targets.reshape(math.prod(targets.shape[:-1]), xs.shape[1])
        return (rows @ xs.T).reshape(*targets.shape[:-1], len(xs))
    products: Array = targets @ xs.swapaxes(-1, -2)
    return products


def _uniform(*values: float) -> Chances:
    return dict.fromkeys(values, Fraction(1, len(values)))


def _signed(each: str) -> Chances:
    """-1 and +1 with this chance each, and otherwise 0."""
    return {-1: Fraction(each), 0: 1 - 2 * Fraction(each), 1: Fraction(each)}


TASKS: dict[str, Task] = {
    "conjunction": Terms(chances=_signed("0.15"), planting=Fraction("0.3")),
    "disjunction": Terms(chances=_signed("0.15"), planting=Fraction("0.3"), is_mirrored=True),
    "sparse_disjunction": Terms(chances=_uniform(0, 1), size=4, planting=Fraction("0.3"), is_mirrored=True),
    "dnf": Terms(chances=_signed("0.1"), units=3, planting=Fraction("0.35")),
    "cnf": Terms(chances=_signed("0.1"), units=3, planting=Fraction("0.3"), is_mirrored=True),
    "sparse_thres": Halfspace(chances=_signed("0.15"), biases=_uniform(-2.5, -1.5, -0.5, 0.5, 1.5, 2.5)),
    "int_halfspace": Halfspace(chances=_uniform(-3, -2, -1, 0, 1, 2, 3)),
    "majority": Halfspace(chances={0: Fraction("0.7"), 1: Fraction("0.3")}),
    "parity": Parity(chances=_uniform(0, 1)),
    "sparse_parity": Parity(chances=_uniform(0, 1), size=2),
}
#: To name one of these is to accept an estimate, as no exact method is known at the harness's size.
ESTIMATED = ("sparse_thres", "int_halfspace", "dnf", "cnf")


def task_named(name: object, k: int | None = None) -> Task:
    """`k` is the number of coordinates that a sparse task chooses."""
    if not isinstance(name, str) or name not in TASKS:
        raise InputError(unknown("task", name, TASKS))
    task = TASKS[name]
    return task if k is None or task.size is None else replace(task, size=whole_number(k, "k"))
