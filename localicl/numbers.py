"""Exact numbers to and from text, whatever the interpreter's limit on integer digits."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from decimal import Context, Decimal
from fractions import Fraction
from numbers import Integral

from localicl.errors import InputError, brief

Number = int | float | Fraction | str

# Exponents are bounded because 1e999999999 would take minutes to write out.
_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,5})?)(?:/(\d+))?", re.ASCII)


def to_fraction(value: object, what: str) -> Fraction:
    """A number as the user means it: the float 0.1 is 1/10."""
    if isinstance(value, Fraction):
        return value
    if isinstance(value, Integral) and not isinstance(value, bool):
        return Fraction(int(value))
    match = _NUMBER.fullmatch(str(value).replace(" ", ""))
    if not match or (match[2] and not match[2].strip("0")):
        raise InputError(f"{what} must be a number such as 0.1 or 1/10, not {brief(value)}")
    return Fraction(Decimal(match[1])) / int(Decimal(match[2] or 1))


def to_text(value: int | Fraction) -> str:
    """Every digit, as `24` or `5/4`."""
    return "/".join(map(_digits, value.as_integer_ratio()[: 1 + (value.denominator != 1)]))


def _digits(number: int) -> str:
    if number.bit_length() < 50_000:
        return str(Decimal(number))
    from flint import fmpz  # Python's own conversions take quadratic time.

    return str(fmpz(number))


def to_decimal(value: Fraction, digits: int = 17) -> str:
    """Rounded, with no overflow or underflow."""
    context = Context(prec=digits, Emax=10**15, Emin=-(10**15))
    return f"{context.divide(Decimal(value.numerator), Decimal(value.denominator)):g}"


def log2(value: int | Fraction) -> float:
    return math.log2(value.numerator) - math.log2(value.denominator) if value else -math.inf


def product(factors: Iterable[int]) -> int:
    """By a balanced tree, since a running product of big integers takes quadratic time."""
    level = list(factors)
    while len(level) > 8:
        level = [math.prod(level[i : i + 2]) for i in range(0, len(level), 2)]
    return math.prod(level)
