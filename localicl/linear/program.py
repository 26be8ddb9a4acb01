"""The linear programs of the improper learners."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from localicl.arrays import Array, owners, starts_of
from localicl.errors import BackendUnsuitable
from localicl.linear.fourier import Features
from localicl.model.families import BinarizedPerceptron, LiteralDisjunction, LocalClass
from localicl.model.functions import THRESHOLD, Functions


@dataclass(frozen=True, eq=False)
class LinearProgram:
    """Minimise `cost @ v` with `row_low <= A @ v <= row_high` and `-box <= v <= box`. A is in CSR form."""

    cost: Array
    box: float
    starts: Array
    columns: Array
    entries: Array
    row_low: Array
    row_high: Array
    #: Whether a point near the centre of the optimal ones is wanted.
    central: bool = False


def offsets(family: LocalClass, functions: Functions) -> Array:
    """c(x), such that the label is 1 iff <sigma, x> + c(x) >= 0."""
    if not isinstance(family, BinarizedPerceptron | LiteralDisjunction):
        raise BackendUnsuitable(
            f"the halfspace LP serves perceptrons and disjunctions, not {type(family).__name__}"
        )
    is_perceptron = isinstance(family, BinarizedPerceptron)
    least = (functions.widths + 1) // 2 if is_perceptron else 1
    foreign = np.flatnonzero((functions.kinds != THRESHOLD) | (functions.zeros != least))
    if len(foreign):
        raise BackendUnsuitable(
            f"row {foreign[0] + 1} is not an input of {type(family).__name__}, so it has no halfspace"
        )
    return np.zeros(len(functions)) if is_perceptron else functions.widths - 2.0


def halfspace_program(
    family: LocalClass, examples: Functions, labels: Array, box: float = np.inf
) -> LinearProgram:
    """The paper's program, optionally within a box."""
    c = offsets(family, examples)
    low = np.where(labels, -c, -np.inf)
    high = np.where(labels, np.inf, -1 - c)
    signs = np.sign(examples.literals).astype(float)
    return LinearProgram(
        np.zeros(family.n), box, examples.starts, examples.bits, signs, low, high, central=True
    )


def l1_program(features: Features, labels: Array) -> LinearProgram:
    """The dual of l1 regression: maximise y.u with Psi^T u = 0 and |u| <= 1.

    Its optimum is minus the least l1 loss, and its rows' dual values are minus the coefficients.
    """
    order = features.columns.argsort(kind="stable")
    zeros = np.zeros(len(features.keys))
    starts = starts_of(np.bincount(features.columns, minlength=len(zeros)))
    entries = features.numerators[order] / features.denominator
    return LinearProgram(
        -labels.astype(float), 1.0, starts, owners(features.starts)[order], entries, zeros, zeros
    )
