"""Logged numbers, which are text of any length: when two agree, and where they first differ."""

from __future__ import annotations

import math
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, ROUND_DOWN, Context, Decimal
from itertools import zip_longest
from typing import NamedTuple

from localicl.formats.log import Run
from localicl.numbers import DECIMALS, to_decimal

#: Stands for any larger ratio, since JSON has no infinity.
HUGE = 1e300

_UNROUNDED = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)


class Answer(NamedTuple):
    """A count or one p for each query, each right to within the relative error `rounding`."""

    values: tuple[str, ...]
    rounding: float = 0.0

    @staticmethod
    def of(run: Run) -> Answer:
        return Answer(tuple(run.values), run.rounding)

    def agrees(self, other: Answer) -> bool:
        if len(self.values) != len(other.values):
            return False
        return self.values == other.values or self.first_mismatch(other) is None

    def first_mismatch(self, other: Answer) -> int | None:
        """The index of the first value that the roundings do not explain."""
        rounding = self.rounding + other.rounding
        pairs = enumerate(zip(self.values, other.values))
        return next((index for index, pair in pairs if not _same(*pair, rounding)), None)


def number(text: str, context: Context = DECIMALS) -> Decimal:
    """An integer, decimal or fraction, rounded to the context's precision."""
    return context.divide(*_ratio(text)) if "/" in text else context.create_decimal(text)


def _ratio(text: str) -> tuple[Decimal, Decimal]:
    top, _, bottom = text.partition("/")
    return Decimal(top), Decimal(bottom or 1)


def _same(first: str, second: str, rounding: float) -> bool:
    if rounding:
        return min(relative_error(first, second), relative_error(second, first)) <= rounding
    first_top, first_bottom = _ratio(first)
    second_top, second_bottom = _ratio(second)
    return _UNROUNDED.multiply(first_top, second_bottom) == _UNROUNDED.multiply(second_top, first_bottom)


def relative_error(value: str, truth: str) -> float:
    """|value / truth - 1|. Against a truth of 0, any other value is off by 1."""
    if value == truth:
        return 0.0
    exact = number(truth)
    if not exact:
        return float(number(value) != 0)
    return min(abs(float(DECIMALS.subtract(DECIMALS.divide(number(value), exact), 1))), HUGE)


def log10(text: str) -> float:
    """NaN for a negative number."""
    value = number(text)
    if value <= 0:
        return math.nan if value else -math.inf
    return value.adjusted() + math.log10(float(DECIMALS.scaleb(value, -value.adjusted())))


def first_different_digit(first: str, second: str) -> int:
    """The position, from 1, of the first significant digit in which two unequal numbers differ."""
    # Unequal fractions differ within as many digits as it takes to write them both.
    context = Context(2 * len(first + second), ROUND_DOWN, MIN_EMIN, MAX_EMAX)
    one, other = (number(text, context) for text in (first, second))
    if (one.is_signed(), one.adjusted()) != (other.is_signed(), other.adjusted()):
        return 1
    digits = zip_longest(one.as_tuple().digits, other.as_tuple().digits, fillvalue=0)
    return next((position for position, (a, b) in enumerate(digits, 1) if a != b), 1)


def abridged(values: list[str]) -> str:
    """A few digits of a count, or of the first two probabilities."""
    digits = 12 if len(values) == 1 else 4
    shown = [to_decimal(number(text), digits) for text in values[:2]]
    return " ".join([*shown, "..."] if values[2:] else shown)
