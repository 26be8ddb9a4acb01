"""How far a probability lies from a threshold, when floats are too near it to tell."""

from __future__ import annotations

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.engine.arithmetic import fingerprint_modulus
from localicl.engine.session import Precision, Session
from localicl.model.functions import XOR, Functions
from localicl.numbers import DECIMALS, rounded

HALF = Fraction(1, 2)
#: The digits of the first try, and how many times as many each further try has.
FIRST_DIGITS, DIGITS_GROWTH = 57, 6
#: Nothing is subtracted on the way to a weight, and no run makes 1e17 roundings. So all of its digits but
#: this many are right.
LOST_DIGITS = 19


def signs(session: Session, queries: Functions, threshold: Fraction = HALF) -> Array:
    """Of p - threshold. Most near ties are ties, which a fingerprint shows more cheaply than a margin."""
    found = np.zeros(len(queries), int)
    is_open = ~_are_symmetric_ties(session.formula, queries, threshold)
    rows = np.flatnonzero(is_open)
    if len(rows):
        odds = session.odds(queries.take(is_open), Precision.FINGERPRINT)
        rows = rows[_excess(odds, threshold) % fingerprint_modulus() != 0]
    if len(rows):
        found[rows] = np.where(margins(session, queries.take(rows), threshold) > 0, 1, -1)
    return found


def _are_symmetric_ties(formula: Formula, queries: Functions, threshold: Fraction) -> Array:
    """Noisy parities often tie by symmetry. Without noise their engine tells that as quickly."""
    if threshold != HALF or not len(formula.soft) or not (queries.kinds == XOR).any():
        return np.zeros(len(queries), bool)
    from localicl.compile.symmetry import are_balanced

    return are_balanced(formula, queries)


def margins(session: Session, queries: Functions, threshold: Fraction = HALF, digits: int = 1) -> Array:
    """Decimals of p - threshold, each off by at most a share 10^-digits of itself."""
    found = np.zeros(len(queries), object)
    rows = np.arange(len(queries))
    precision = FIRST_DIGITS
    while len(rows):
        with localcontext(DECIMALS, prec=precision):
            odds = session.odds(queries.take(rows), Precision.DECIMAL)
            totals = odds.sum(axis=1) * threshold.denominator
            found[rows] = [rounded(x) / rounded(total) for x, total in zip(_excess(odds, threshold), totals)]
            least = Decimal(10) ** (LOST_DIGITS + digits - precision)
            is_rounded = np.array([isinstance(total, Decimal) for total in totals])
            is_too_near = np.array([abs(margin) < least for margin in found[rows]])
        rows = rows[is_rounded & is_too_near]
        precision *= DIGITS_GROWTH
    return found


def _excess(odds: Array, threshold: Fraction) -> Array:
    """p - threshold, times the sum of the odds and the threshold's denominator."""
    excess: Array = odds[:, 1] * threshold.denominator - odds.sum(axis=1) * threshold.numerator
    return excess
