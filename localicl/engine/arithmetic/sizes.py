"""How long a formula's total is, judged without working it out."""

from __future__ import annotations

import numpy as np

from localicl.compile.formula import Formula
from localicl.model.functions import Functions

#: A clause of k literals takes about this many bits off a count, times 2^-k.
CLAUSE_BITS = 1.5
#: Any other function takes nearly a whole bit.
FUNCTION_BITS = 0.7
#: However many functions there are, they are taken to settle at most this share of the bits.
MOST_SETTLED = 0.95


def largest_bits(formula: Formula) -> float:
    """An upper bound on the size of the total."""
    return formula.weights.total.log2() + formula.penalties.largest.log2()


def information(hard: Functions) -> float:
    """Roughly the bits that these take off a count."""
    clauses = hard.widths[hard.are_clauses]
    return float(CLAUSE_BITS * np.exp2(-clauses).sum() + FUNCTION_BITS * (len(hard) - len(clauses)))


def expected_bits(formula: Formula) -> float:
    """A guess at the size of the total, for planning."""
    return largest_bits(formula) - min(information(formula.hard), MOST_SETTLED * formula.n)
