"""The weights of a CNF's literals, as coprime integers and a unit that is never multiplied out."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

from localicl.errors import InputError, brief
from localicl.numbers import Factored, to_fraction
from localicl.runtime.limits import checkpoint

#: The number `numerator / denominator * 10^exponent`. As a Fraction, 1e-99999 would take 41 kB.
Weight = tuple[int, int, int]
ONE: Weight = (1, 1, 0)

_DECIMAL = re.compile(r"([+-]?(?=\.?[0-9])[0-9]{0,999})(?:\.([0-9]{0,999}))?(?:[eE]([+-]?[0-9]{1,5}))?")
_POWER = re.compile(r"([^*^]+)(?:\^([+-]?[0-9]{1,9}))?")


def read_weight(word: str) -> Weight:
    if match := _DECIMAL.fullmatch(word):
        whole, places, exponent = match.groups("")
        return int(whole + places), 1, int(exponent or 0) - len(places)
    return *to_fraction(word, "a weight").as_integer_ratio(), 0


@lru_cache(maxsize=64)
def _ten_to(exponent: int) -> int:
    return int(10**exponent)


def integers(first: Weight, second: Weight) -> tuple[int, int]:
    """Two integers in the same ratio."""
    shift = first[2] - second[2]
    return first[0] * second[1] * _ten_to(max(shift, 0)), second[0] * first[1] * _ten_to(max(-shift, 0))


@lru_cache(maxsize=64)
def complement(weight: Weight) -> Weight:
    """1 minus the weight."""
    one, given = integers(ONE, weight)
    return one - given, weight[1], min(weight[2], 0)


def read_multiplier(text: str) -> Factored:
    """From a product of powers, such as `8`, `2**3` or `3 * 2^-5`."""
    powers = []
    for factor in re.sub(r"\s*(\*\*|\^)\s*", "^", text).split("*"):
        match = _POWER.fullmatch(factor.strip())
        if not match or " " in match[1]:
            raise InputError(f"the multiplier {brief(text)} is not a number or a power such as 2**3")
        base = to_fraction(match[1], "the multiplier")
        exponent = int(match[2] or 1)
        if exponent < 0 and not base:
            raise InputError(f"the multiplier {brief(text)} divides by 0")
        # As in Python, -2**2 is -4.
        powers.append((abs(base) if exponent >= 0 else 1 / abs(base), abs(exponent)))
        if base < 0:
            powers.append((Fraction(-1), 1))
    return Factored(tuple(powers))


def scaled(given: Mapping[int, tuple[Weight, Weight]]) -> tuple[dict[int, tuple[int, int]], Factored]:
    """The magnitudes that are not both 1, and the factor taken out of them all. Bits count from 1."""
    magnitudes = {}
    powers: Counter[int | Fraction] = Counter()
    tens = 0
    for (zero, one), times in Counter(given.values()).items():
        low, high = integers(zero, one)
        divisor = math.gcd(low, high) or 1
        magnitudes[zero, one] = abs(low) // divisor, abs(high) // divisor
        denominator = zero[1] * one[1]
        powers[divisor if denominator == 1 else Fraction(divisor, denominator)] += times
        tens += times * min(zero[2], one[2])
        checkpoint()
    powers[10 if tens > 0 else Fraction(1, 10)] += abs(tens)
    unit = Factored(tuple((base, times) for base, times in powers.items() if times and base != 1))
    return {bit: magnitudes[pair] for bit, pair in given.items() if magnitudes[pair] != (1, 1)}, unit
