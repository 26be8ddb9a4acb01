"""Label noise: one rate for both labels, or one for each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from localicl.errors import InputError, brief, unknown
from localicl.numbers import Number, to_fraction, to_text

_KEYS = ("false_positive", "false_negative")


@dataclass(frozen=True, init=False)
class Noise:
    """The chance that a true 0 is labelled 1, and the chance that a true 1 is labelled 0.

    For a test, these are 1 - specificity and 1 - sensitivity.
    """

    false_positive: Fraction
    false_negative: Fraction

    def __init__(self, false_positive: Number = 0, false_negative: Number = 0) -> None:
        for name, given in zip(_KEYS, (false_positive, false_negative)):
            rate = to_fraction(given, name)
            if not 0 <= rate < 1:
                raise InputError(f"{name} must lie in [0, 1), not {brief(given)}")
            object.__setattr__(self, name, rate)
        if self.false_positive + self.false_negative >= 1:
            raise InputError(
                f"false_positive and false_negative must sum to less than 1, not {brief(false_positive)} "
                f"and {brief(false_negative)}; such labels would say nothing, or the opposite"
            )

    def __bool__(self) -> bool:
        return bool(self.false_positive or self.false_negative)

    def __repr__(self) -> str:
        rates = (f"{name}={to_text(getattr(self, name))!r}" for name in _KEYS)
        return f"Noise({', '.join(rates)})"


#: A single number is the chance of a flip either way.
Rate = Fraction | Noise


def read_noise(noise: object, what: str = "noise") -> Fraction:
    """A single rate."""
    rate = to_fraction(noise, what)
    if not 0 <= 2 * rate < 1:
        raise InputError(f"{what} must lie in [0, 1/2), not {brief(noise)}")
    return rate


def read_rate(noise: object, what: str = "noise") -> Rate:
    """From a number, a `Noise`, or a mapping of its fields. Two equal rates are one."""
    if isinstance(noise, Mapping):
        if strangers := [key for key in noise if key not in _KEYS]:
            raise InputError(f"{what}: {unknown('key', strangers[0], _KEYS)}")
        try:
            noise = Noise(**noise)
        except InputError as error:
            raise InputError(f"{what}: {error}") from None
    if not isinstance(noise, Noise):
        return read_noise(noise, what)
    return noise.false_positive if noise.false_positive == noise.false_negative else noise


def is_per_example(noise: object) -> bool:
    return np.iterable(noise) and not isinstance(noise, str | Mapping)


def read_rates(rates: Any, count: int) -> dict[int, Rate]:
    """One rate for each example, by row. An entry of None leaves that example the common rate."""
    rates = list(rates)
    if len(rates) != count:
        raise InputError(f"noise must be one rate or {count}, one an example, not {len(rates)}")
    known: dict[str, Rate] = {}
    found = {}
    for row, rate in enumerate(rates):
        if rate is not None:
            if (text := repr(rate)) not in known:
                known[text] = read_rate(rate, f"the noise of example {row + 1} (counting from 1)")
            found[row] = known[text]
    return found


def flip_rates(rate: Rate) -> tuple[Fraction, Fraction]:
    """The chance of a wrong label when the true one is 0, and when it is 1."""
    return (rate.false_positive, rate.false_negative) if isinstance(rate, Noise) else (rate, rate)


def label_chances(rate: Rate, label: int) -> tuple[Fraction, Fraction]:
    """The chance of seeing this label under a description that gets it wrong, and one that gets it right."""
    flips = flip_rates(rate)
    return flips[1 - label], 1 - flips[label]


def asks_for_fit(noise: object) -> bool:
    return isinstance(noise, str) and noise.strip().lower() == "fit"
