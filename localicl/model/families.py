"""Local classes: each turns an input into the function of the hidden bits that gives its label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from localicl.arrays import first_true, row_sums, starts_of, unflatten
from localicl.errors import InputError, brief, unknown
from localicl.model.functions import THRESHOLD, XOR, Functions, LocalFunction, Table, Threshold, Xor
from localicl.model.inputs import Inputs, read_functions, read_inputs, read_table
from localicl.numbers import bit_count
from localicl.runtime.blocks import make_room


class LocalClass(Protocol):
    """A user's own class. If inputs do not have n coordinates, also give it `dimension`.

    If inputs depend on the description, give it `input_factors`, as `localicl.model.factors` describes.
    """

    @property
    def n(self) -> int:
        """The number of hidden bits."""

    def local(self, x: Sequence[int]) -> LocalFunction:
        """The function f_x, for an input given as its signed 1-based literals."""


@dataclass(frozen=True)
class Family:
    """A built-in class, which translates a whole batch at once."""

    n: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", bit_count(self.n))

    def functions(self, inputs: Inputs) -> Functions:
        raise NotImplementedError

    def local(self, x: Sequence[int]) -> LocalFunction:
        return next(iter(self.functions(Inputs(np.array([0, len(x)]), np.array(x, np.int64)))))


class BinarizedPerceptron(Family):
    """1 iff at least half of the input's literals are true."""

    def functions(self, inputs: Inputs) -> Functions:
        return Functions.build(THRESHOLD, inputs.starts, inputs.literals, (inputs.widths + 1) // 2)


class LiteralDisjunction(Family):
    """1 iff some literal of the input is true."""

    def functions(self, inputs: Inputs) -> Functions:
        return Functions.build(THRESHOLD, inputs.starts, inputs.literals)


class Parity(Family):
    """1 iff an odd number of the input's literals are true."""

    def functions(self, inputs: Inputs) -> Functions:
        return Functions.build(XOR, inputs.starts, inputs.literals)


class SubsetParity(Family):
    """The bits choose coordinates; 1 iff an odd number of the chosen x_i are +1."""

    def functions(self, inputs: Inputs) -> Functions:
        make_room(17 * len(inputs.literals), "translating the inputs")
        positive = inputs.literals > 0
        starts = starts_of(positive)[inputs.starts]
        return Functions.build(XOR, starts, inputs.literals[positive])


class SubsetMajority(Family):
    """The bits choose coordinates; 1 iff the chosen x_i sum to 1 or more."""

    def functions(self, inputs: Inputs) -> Functions:
        # An unchosen -1 makes its literal true without adding to the sum.
        make_room(17 * len(inputs.literals), "translating the inputs")
        negatives = row_sums(inputs.starts, inputs.literals < 0)
        return Functions.build(THRESHOLD, inputs.starts, inputs.literals, negatives + 1)


@dataclass(frozen=True)
class TruthTable(Family):
    """One `table` over each input's literals, in order. Without it, pass a `Table` for each input."""

    table: Sequence[int] | str | None = None

    def functions(self, inputs: Inputs) -> Functions:
        if not len(inputs):
            return Functions.join([])
        if self.table is None:
            raise InputError(
                "this class has no common table: give TruthTable one, or give each input its own"
            )
        width = max(len(self.table).bit_length() - 1, 0)
        digits = np.frombuffer(read_table(self.table, width, "TruthTable").encode(), np.uint8)
        if (row := first_true(inputs.widths != width)) is not None:
            raise InputError(f"row {row + 1} has {inputs.widths[row]} literals, but the table reads {width}")
        return Functions.tables(inputs.starts, inputs.literals, np.tile(digits & 1, len(inputs)))


FAMILIES: dict[str, type[Family]] = {
    "perceptron": BinarizedPerceptron,
    "disjunction": LiteralDisjunction,
    "parity": Parity,
    "table": TruthTable,
    "subset-parity": SubsetParity,
    "subset-majority": SubsetMajority,
}


def family_named(name: object, n: int) -> Family:
    key = str(name).strip().lower()
    if key not in FAMILIES:
        raise InputError(unknown("class", name, FAMILIES))
    return FAMILIES[key](n)


def checked_family(family: LocalClass) -> LocalClass:
    if isinstance(family, type) or not hasattr(family, "n") or not hasattr(family, "local"):
        raise InputError(f"expected a class such as BinarizedPerceptron(40), not {brief(family)}")
    bit_count(family.n)
    return family


def functions_of(family: LocalClass, data: Any, what: str) -> Functions:
    """The local functions of a matrix of inputs, of `Inputs`, or of functions that are given outright."""
    if isinstance(data, Functions):
        Inputs(data.starts, data.literals).checked(family.n, f"{what}, row")
        return data
    if isinstance(data, list | tuple) and data and isinstance(data[0], Threshold | Xor | Table):
        return read_functions(data, family.n, f"{what}, row")
    inputs = read_inputs(data, getattr(family, "dimension", family.n), what)
    functions = _translated(family, inputs, what)
    if not hasattr(family, "input_factors"):
        return functions
    from localicl.model.factors import read_likelihood

    rows = enumerate(unflatten(inputs.starts, inputs.literals), 1)
    likelihoods = tuple(read_likelihood(family, x, f"{what}, row {number}") for number, x in rows)
    return replace(functions, likelihoods=likelihoods)


def _translated(family: LocalClass, inputs: Inputs, what: str) -> Functions:
    if isinstance(family, Family):
        return family.functions(inputs)
    rows = unflatten(inputs.starts, inputs.literals)
    return read_functions(map(family.local, rows), family.n, f"{what}, the function of row")
