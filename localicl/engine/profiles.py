"""Error profiles: entry j is the number of descriptions that make exactly j errors."""

from __future__ import annotations

from functools import cache
from typing import Any

from localicl.compile.formula import Formula
from localicl.errors import BackendUnsuitable
from localicl.runtime.limits import checkpoint

#: Past this many bits in the total, FLINT's multiplication repays the time that importing it takes.
FLINT_BITS = 300_000
#: A run of entries this short is summed by Horner's rule.
HORNER_ENTRIES = 32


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
    integer: Any = int
    if len(profile) * max(penalty).bit_length() > FLINT_BITS:
        from flint import fmpz

        integer = fmpz
    wrong, right = map(integer, penalty)
    power = cache(pow)

    def part(entries: list[int]) -> Any:
        """Halving keeps the factors of each product alike in length, which fast multiplication needs."""
        if len(entries) <= HORNER_ENTRIES:
            total = integer(0)
            for place, count in enumerate(reversed(entries)):
                total = total * wrong + count * power(right, place)
            return total
        checkpoint()
        half = len(entries) // 2
        fewer = part(entries[:half]) * power(right, len(entries) - half)
        return fewer + part(entries[half:]) * power(wrong, half)

    return int(part(profile))
