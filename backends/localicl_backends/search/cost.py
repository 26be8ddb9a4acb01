"""What a search takes. It is counted in steps, so as to be the same on every run."""

from __future__ import annotations

import numpy as np

from localicl.compile.formula import Formula
from localicl.model.functions import TABLE
from localicl_backends.shared.timings import SECONDS

#: A table takes longer to examine, up to twice as long from this width on.
SLOWEST_TABLE = 12
#: Setting up takes as long for so many of the functions' values as for one literal.
VALUES_PER_LITERAL = 5


def step_seconds(formula: Formula) -> float:
    functions = formula.functions
    widths = np.minimum(functions.widths[functions.kinds == TABLE], SLOWEST_TABLE)
    return SECONDS["search.step"] * (1 + float(widths.sum()) / (SLOWEST_TABLE * len(functions) + 1))


def setup_seconds(formula: Formula) -> float:
    functions = formula.functions
    literals = len(functions.literals) + len(functions.values) / VALUES_PER_LITERAL
    return SECONDS["search"] + SECONDS["search.bit"] * formula.n + SECONDS["search.literal"] * literals
