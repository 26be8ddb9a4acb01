"""Exact numbers to and from text, whatever the interpreter's limit on integer digits."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from numbers import Integral, Rational
from typing import Any, cast

from localicl.errors import InputError, OutOfReach, brief

Number = int | float | Fraction | str

#: The most bits that a problem may have.
MAX_BITS = 10_000_000
#: Arithmetic that neither overflows nor underflows, and whose own rounding is negligible beside a double's.
DECIMALS = Context(prec=40, Emax=10**17, Emin=-(10**17))
#: A decimal count that is off by at most this share is called exact.
FINE_ERROR = 1e-12
#: A number that would be longer than this is not written out in full.
MAX_EXACT_BITS = 40_000_000
#: From this length on, FLINT's arithmetic saves more time than importing it takes.
_FLINT_BITS = 100_000
#: The leading bits of an integer that `rounded` reads.
_LEADING_BITS = 200
#: So few factors are multiplied one after another.
_FEW_FACTORS = 8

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
    numerator = _digits(value.numerator)
    return numerator if value.denominator == 1 else f"{numerator}/{_digits(value.denominator)}"


def _digits(number: int) -> str:
    if number.bit_length() < _FLINT_BITS:
        return str(Decimal(number))
    from flint import fmpz  # Python's own conversions take quadratic time.

    return str(fmpz(number))


def rounded(value: int | Fraction | Decimal) -> Decimal:
    """To the precision of `DECIMALS`, in time that does not grow with the number's length."""
    if isinstance(value, Decimal):
        return DECIMALS.plus(value)
    top, bottom = value.as_integer_ratio()
    top_shift, bottom_shift = (max(part.bit_length() - _LEADING_BITS, 0) for part in (top, bottom))
    quotient = DECIMALS.divide(top >> top_shift, bottom >> bottom_shift)
    return DECIMALS.multiply(quotient, DECIMALS.power(2, top_shift - bottom_shift))


def to_decimal(value: int | Fraction | Decimal, digits: int = 17) -> str:
    """Rounded to at most 40 digits, with no overflow or underflow."""
    context = Context(prec=digits, Emax=DECIMALS.Emax, Emin=DECIMALS.Emin)
    return f"{context.plus(rounded(value)):g}"


def log2(value: int | Fraction) -> float:
    return math.log2(value.numerator) - math.log2(value.denominator) if value else -math.inf


def log2_ratio(part: int, whole: int) -> float:
    """Dividing first keeps the precision that two large logarithms would lose."""
    if not part:
        return -math.inf
    is_in_range = abs(part.bit_length() - whole.bit_length()) < sys.float_info.max_exp - 3
    return math.log2(part / whole) if is_in_range else math.log2(part) - math.log2(whole)


def product(factors: Iterable[int]) -> int:
    """By a balanced tree, since a running product of big integers takes quadratic time."""
    level = list(factors)
    while len(level) > _FEW_FACTORS:
        level = [math.prod(level[i : i + 2]) for i in range(0, len(level), 2)]
    return math.prod(level)


def _fraction(reduced: Any) -> Fraction:
    """From FLINT's rational. `Fraction` takes any `Rational`'s terms as they are, with no second gcd."""
    return Fraction(cast(Rational, _LowestTerms(int(reduced.p), int(reduced.q))))


@Rational.register
class _LowestTerms:
    def __init__(self, numerator: int, denominator: int) -> None:
        self.numerator = numerator
        self.denominator = denominator


@dataclass(frozen=True)
class Factored:
    """A product of (base, exponent) pairs, which stays short where the number itself would be huge."""

    powers: tuple[tuple[int | Fraction, int], ...] = ()

    def __mul__(self, other: Factored) -> Factored:
        return Factored(self.powers + other.powers)

    def inverse(self) -> Factored:
        return Factored(tuple((1 / Fraction(base), exponent) for base, exponent in self.powers))

    def exact(self) -> Fraction:
        ratios = [(*base.as_integer_ratio(), exponent) for base, exponent in self.powers]
        bits = sum(((top * bottom).bit_length() - 1) * exponent for top, bottom, exponent in ratios)
        if bits > MAX_EXACT_BITS:
            raise OutOfReach(f"the exact number has {bits:,} bits, past the limit of {MAX_EXACT_BITS:,}")
        if bits < _FLINT_BITS:
            numerator = product(top**exponent for top, _, exponent in ratios)
            return Fraction(numerator, product(bottom**exponent for _, bottom, exponent in ratios))
        from flint import fmpq

        return _fraction(product(fmpq(top, bottom) ** exponent for top, bottom, exponent in ratios))

    def rounded(self) -> Decimal:
        value = Decimal(1)
        for base, exponent in self.powers:
            if exponent:
                value = DECIMALS.multiply(value, DECIMALS.power(rounded(base), exponent))
        return value

    def log2(self) -> float:
        return math.fsum(log2(base) * exponent for base, exponent in self.powers if exponent)


@dataclass(frozen=True)
class Rounded:
    """A number that is within a share `error` of `value`."""

    value: Decimal
    error: float = 0.0

    def __mul__(self, other: Rounded) -> Rounded:
        error = self.error + other.error + self.error * other.error
        return Rounded(DECIMALS.multiply(self.value, other.value), error)


def whole_number(value: object, what: str, least: int = 0, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be a whole number of at least {least}, not {brief(value)}")
    if most is not None and int(value) > most:
        raise InputError(f"{what} is {brief(int(value))}, past the limit of {most:,}")
    return int(value)


def bit_count(n: object) -> int:
    return whole_number(n, "the number of bits", most=MAX_BITS)
