"""The modulus as a bare number, for the kernels that do not take an `Arithmetic` yet."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.engine.arithmetic.kinds import Values
from localicl.runtime.kernels import helper

REAL = 0.0


@helper
def reduced(x: Values, modulus: float) -> Values:
    return x - np.rint(x * (1 / modulus)) * modulus if modulus > 0 else x


def log_numbers(formula: Formula) -> tuple[Array, Array, float]:
    """The bits' weights and the penalty as logarithms, each pair less its larger, and all that was taken."""
    logs = np.array([[math.log2(x) for x in pair] for pair in (*formula.weights.pairs, formula.penalty)])
    largest = logs.max(axis=1)
    logs -= largest[:, None]
    scale = largest[formula.weights.index].sum() + largest[-1] * len(formula.soft)
    return logs[formula.weights.index], logs[-1], float(scale)


def numbers(formula: Formula, modulus: float) -> tuple[Array, Array]:
    """The (n, 2) weights and the penalty, as residues or as shares of the larger in each pair."""
    pairs, p = (*formula.weights.pairs, formula.penalty), int(modulus)
    table = np.array(
        [[(x + p // 2) % p - p // 2 if p else x / max(pair) for x in pair] for pair in pairs], float
    )
    return table[formula.weights.index], table[-1]
