"""One call of a counter, with degenerate CNFs kept away from it and its answer checked."""

from __future__ import annotations

import collections
import os
from decimal import Decimal, localcontext
from typing import TYPE_CHECKING

from localicl.compile.cnf import Cnf
from localicl.engine.protocol import Backend, Counter
from localicl.errors import BackendFailed, brief
from localicl.numbers import DECIMALS, Factored, Rounded, rounded

if TYPE_CHECKING:
    from localicl.model.problem import Problem

#: Exact, or with a known error.
Count = int | Rounded


class OnlyRounded(BackendFailed):
    """Every digit of a count was needed, and the counter printed only the first few."""

    def __init__(self, message: str, counter: Counter | None = None, count: Rounded | None = None) -> None:
        super().__init__(message)
        self.counter = counter
        self.count = count


def as_rounded(count: Count) -> Rounded:
    return count if isinstance(count, Rounded) else Rounded(rounded(count))


def shares(zeros: Count, ones: Count) -> tuple[float, float]:
    """Each as a share of their sum."""
    if isinstance(zeros, int) and isinstance(ones, int):
        return zeros / (zeros + ones), ones / (zeros + ones)
    zero, one = as_rounded(zeros).value, as_rounded(ones).value
    total = DECIMALS.add(zero, one)
    return float(DECIMALS.divide(zero, total)), float(DECIMALS.divide(one, total))


def count_interval(count: Decimal, epsilon: float = 0.0, error: float = 0.0) -> tuple[Decimal, Decimal]:
    """Where the truth lies, if the count is within a factor 1 + epsilon and rounded by a share `error`."""
    with localcontext(DECIMALS):
        slack = 1 + Decimal(str(epsilon))
        ends = count * (1 - Decimal(min(error, 1))) / slack, count * (1 + Decimal(error)) * slack
    return min(ends), max(ends)


def checked_count(counter: Counter, cnf: Cnf, seed: int) -> int:
    """The count, with all its digits."""
    if cnf.is_plainly_false:
        return 0
    if not cnf.clauses:
        return int(_free_total(cnf).exact())
    return _checked(counter, counter.run(_acceptable(counter, cnf), seed))


def quick_count(counter: Counter, cnf: Cnf, seed: int) -> Count:
    """The count by the counter's fastest way, which may round it."""
    if cnf.is_plainly_false:
        return 0
    if not cnf.clauses:
        return Rounded(_free_total(cnf).rounded()) if cnf.weights else checked_count(counter, cnf, seed)
    count = counter.run_rounded(_acceptable(counter, cnf), seed)
    return count if isinstance(count, Rounded) else _checked(counter, count)


def count_file(backend: Backend, path: str | os.PathLike[str], problem: Problem, seed: int) -> Count | None:
    """The count that an executable gives for the user's own file, or None if there is none to trust."""
    return backend.run_file(os.fspath(path), problem, seed) if isinstance(backend, Counter) else None


def _free_total(cnf: Cnf) -> Factored:
    pairs = collections.Counter(cnf.weights.get(variable, (1, 1)) for variable in cnf.counted)
    return Factored(tuple((sum(pair), times) for pair, times in pairs.items()))


def _acceptable(counter: Counter, cnf: Cnf) -> Cnf:
    cnf = cnf.showing_something()
    return cnf if counter.capabilities.weights else cnf.unweighted()


def _checked(counter: Counter, count: object) -> int:
    if type(count) is not int or count < 0:
        raise BackendFailed(f"{counter.name} gave {brief(count)}, which is not a count")
    return count
