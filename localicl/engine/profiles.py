"""Error profiles: entry j is the number of descriptions that make exactly j errors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Formula
from localicl.errors import BackendUnsuitable
from localicl.runtime.limits import checkpoint

#: Past this many bits in the total, FLINT's multiplication repays the time that importing it takes.
FLINT_BITS = 300_000
#: Polynomials of up to so many terms are summed term by term.
SHORT_POLYNOMIAL = 32
#: Between checkpoints, integers are multiplied by factors of about so many bits in all.
SLICE_BITS = 1 << 19


def shared_penalty(formula: Formula) -> tuple[int, int] | None:
    """The weights of being wrong and right that all soft functions have, or None if they differ."""
    pairs = {pair for pair, _ in formula.penalties.counts} or {(1, 1)}
    return pairs.pop() if len(pairs) == 1 else None


def has_one_rate(formula: Formula) -> bool:
    """Whether there is noise, of the kind that a profile serves."""
    return bool(len(formula.soft)) and shared_penalty(formula) is not None


def weighed(formula: Formula, profile: list[int]) -> int:
    """The total: the sum of profile[j] * wrong**j * right**(m - j), for a profile of m + 1 entries."""
    penalty = shared_penalty(formula)
    if penalty is None:
        raise BackendUnsuitable("an error profile gives the total only under one noise rate")
    return int(weighed_columns(np.array(profile, object)[:, None], *penalty)[0])


def weighed_columns(profiles: Array, wrong: int, right: int) -> Array:
    """The same sum for each column of an array of profiles."""
    if len(profiles) * max(abs(wrong), right).bit_length() <= FLINT_BITS:
        return _by_halves(profiles, wrong, right, int)
    from flint import fmpz

    return np.array([int(total) for total in _by_halves(profiles, wrong, right, fmpz)], object)


def terms_of(errors: Array, m: int, wrong: int, right: int) -> Array:
    """What a description weighs with each of these numbers of errors among m examples."""
    return np.array([wrong**j * right ** (m - j) for j in errors.tolist()], object)


def _by_halves(profiles: Array, wrong: int, right: int, integer: Callable[[int], Any]) -> Array:
    """Halving keeps the factors of each product alike in length, which fast multiplication needs."""
    if not profiles.any():
        return np.zeros(profiles.shape[1], object)
    if len(profiles) <= SHORT_POLYNOMIAL:
        used = np.flatnonzero(profiles.any(axis=1))
        sums: Array = terms_of(used, len(profiles) - 1, wrong, right) @ profiles[used].astype(object)
        return sums
    half = len(profiles) // 2
    few = _by_halves(profiles[:half], wrong, right, integer)
    many = _by_halves(profiles[half:], wrong, right, integer)
    sums = _times_power(few, right, len(profiles) - half, integer)
    sums += _times_power(many, wrong, half, integer)
    return sums


def _times_power(numbers: Array, base: int, exponent: int, integer: Callable[[int], Any]) -> Array:
    """In place. Factors of two are shifts, so a base that is a power of two takes nearly linear time."""
    twos = max((base & -base).bit_length() - 1, 0)
    power = np.array([integer(base >> twos) ** exponent], object)
    length = max(SLICE_BITS // (power[0].bit_length() + 1), 1)
    for first in range(0, len(numbers), length):
        checkpoint("exact arithmetic")
        numbers[first : first + length] *= power
    numbers <<= twos * exponent
    return numbers
