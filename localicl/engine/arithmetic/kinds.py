"""The kinds of arithmetic that a kernel can be asked to work in."""

from __future__ import annotations

import math
from typing import NamedTuple, TypeVar

import numpy as np

from localicl.arrays import Array
from localicl.model.prior import Weights
from localicl.runtime.kernels import helper

Values = TypeVar("Values", float, Array)

#: Sums of products of floats, of their natural logarithms or of residues, or the largest sum of logarithms.
FLOATS, LOGARITHMS, RESIDUES, MAXIMA = range(4)


class Arithmetic(NamedTuple):
    kind: int
    #: The prime that residues are taken by.
    modulus: float = 0.0


IN_FLOATS = Arithmetic(FLOATS)
IN_LOGARITHMS = Arithmetic(LOGARITHMS)
IN_MAXIMA = Arithmetic(MAXIMA)


@helper
def reduce(x: Values, arithmetic: Arithmetic) -> Values:
    """The residue nearest to 0, so that the product of two is exact. Other numbers stay as they are."""
    if arithmetic.kind != RESIDUES:
        return x
    residue: Values = x - np.rint(x * (1 / arithmetic.modulus)) * arithmetic.modulus
    return residue


def inverses(residues: Array, arithmetic: Arithmetic) -> Array:
    """By Fermat's little theorem. None of the residues may be 0."""
    powers = np.ones_like(residues)
    for digit in f"{int(arithmetic.modulus) - 2:b}":
        powers = reduce(powers * powers, arithmetic)
        if digit == "1":
            powers = reduce(powers * residues, arithmetic)
    return powers


def pairs_in(weights: Weights, arithmetic: Arithmetic) -> Array:
    """The (items, 2) weights as residues, as shares of the larger in each pair, or as their natural logs."""
    if arithmetic.kind in (LOGARITHMS, MAXIMA):
        return weights.logs() * math.log(2)
    table: list[list[float]]
    if arithmetic.kind == RESIDUES:
        prime = int(arithmetic.modulus)
        table = [[(x + prime // 2) % prime - prime // 2 for x in pair] for pair in weights.pairs]
    else:
        table = [[x / max(pair) for x in pair] for pair in weights.pairs]
    return np.array(table, float).reshape(-1, 2).take(weights.index, axis=0)
