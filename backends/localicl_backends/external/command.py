"""Any executable that prints a model count."""

from __future__ import annotations

import copy
import math
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Self

from localicl.caching import cached_property
from localicl.compile.cnf import Cnf, by_literal
from localicl.engine.calls import Count, OnlyRounded
from localicl.engine.protocol import Capabilities, Counter
from localicl.errors import BackendFailed, BackendUnsuitable, OutOfTime, brief, unknown
from localicl.numbers import Rounded, to_text
from localicl.runtime.process import named_scratch
from localicl_backends.external.executable import content_hash, execute
from localicl_backends.external.printed import Output, Printed
from localicl_backends.external.scaling import UNDERFLOWING, FloatWeights, rescaled_count

if TYPE_CHECKING:
    from localicl.model.problem import Problem

GUARANTEES = ("exact", "pac")
#: The weights of a clause whose count has 32 digits.
PROBE_WEIGHTS = {1: (0.8183928374652918, 0.1816071625347082), 2: (0.7291837465928374, 0.2708162534071626)}


class _Projecting(Exception):
    """The counter projected a file that names no projection, and may have taken that for an empty one."""


@dataclass(frozen=True)
class Command(Counter):
    """Any executable counter. It runs with no shell, and `{cnf}` stands for the file."""

    name = "command"
    command: tuple[str, ...] = ()
    #: Whether it honours `c p show`.
    projection: bool = False
    #: Whether it honours `c p weight`.
    weights: bool = False
    guarantee: str = "exact"
    epsilon: float | None = None
    delta: float | None = None
    #: A regular expression whose first group is the count, for output in no known form.
    result: str = ""

    def __post_init__(self) -> None:
        words = self.command
        if not words or isinstance(words, str) or not all(isinstance(word, str) for word in words):
            raise ValueError('command must be a list of strings in a config, such as ["sharpSAT", "{cnf}"]')
        try:
            re.compile(self.result)
        except re.error as error:
            raise ValueError(f"result is not a regular expression: {error}") from None
        self._check_promise()
        is_exact = self.guarantee == "exact"
        can = Capabilities("exact" if is_exact else "pac", self.weights, self.projection, samples=is_exact)
        object.__setattr__(self, "capabilities", can)

    def _check_promise(self) -> None:
        if self.guarantee not in GUARANTEES:
            raise ValueError(unknown("guarantee", self.guarantee, GUARANTEES))
        if self.guarantee == "exact":
            if self.epsilon is not None or self.delta is not None:
                raise ValueError('epsilon and delta go with guarantee = "pac"')
            return
        if self.epsilon is None or self.delta is None:
            raise ValueError('guarantee = "pac" needs the epsilon and delta with which the counter runs')
        vars(self).update(epsilon=float(self.epsilon), delta=float(self.delta))
        if not (0 < self.epsilon < math.inf and 0 < self.delta < 1):
            raise ValueError(f"need epsilon > 0 and 0 < delta < 1, not {self.epsilon} and {self.delta}")

    def _mentions(self, placeholder: str) -> bool:
        return any(placeholder in word for word in self.command)

    @property
    def uses_seed(self) -> bool:
        return self._mentions("{seed}")

    def version(self) -> str:
        return content_hash(self.command)

    def tightened(self, epsilon: float, delta: float) -> Self:
        """With as much of this promise as the command has placeholders for."""
        tighter = copy.copy(self)
        for key, value in {"epsilon": epsilon, "delta": delta}.items():
            if self._mentions(f"{{{key}}}"):
                vars(tighter)[key] = value
        return tighter

    def run(self, cnf: Cnf, seed: int) -> int:
        if cnf.weights and self._probe.fraction is not None:
            return self._rational_count(cnf, seed)
        printed = self._count(cnf.unweighted(), {}, seed)
        count = self._unweighted(printed)
        if isinstance(count, Rounded):
            message = f"{self.name} rounds its count to {printed.text}, but all digits are needed"
            raise OnlyRounded(f"{message}; {printed.ending}", self, count)
        return count

    def run_rounded(self, cnf: Cnf, seed: int) -> Count:
        if not cnf.weights:
            return self._unweighted(self._count(cnf, {}, seed))
        digits = self._probe.digits

        def count(scaled: Cnf, weights: FloatWeights) -> Rounded:
            return _weighted(self._count(scaled, weights, seed), digits, scaled.n, len(weights))

        # Most counters take decimals that sum to 1 for each variable, and some take nothing else.
        result = rescaled_count(cnf, count, sum)
        return self.run(cnf, seed) if result is None else result

    def run_file(self, path: str, problem: Problem, seed: int) -> Count | None:
        from localicl_backends.external.ownfile import plain_file

        with plain_file(path, problem, self.capabilities) as plain:
            if plain is None:
                return None
            is_weighted = problem.unit is not None
            try:
                printed = self._printed(
                    plain, seed, problem.is_projected, problem.shown is not None, is_weighted
                )
            except _Projecting:
                return None
        if not is_weighted:
            return self._unweighted(printed)
        is_in_range = printed.value.is_finite() and printed.value > UNDERFLOWING[1]
        return _weighted(printed, self._probe.digits, problem.n, problem.n) if is_in_range else None

    def _rational_count(self, cnf: Cnf, seed: int) -> int:
        """A counter that works in fractions is exact on decimals, so pairs go over a power of ten."""
        places = {variable: Decimal(sum(pair) - 1).adjusted() + 1 for variable, pair in cnf.weights.items()}
        weights = {
            variable: tuple(f"0.{to_text(weight).zfill(places[variable])}" for weight in pair)
            for variable, pair in cnf.weights.items()
        }
        printed = self._count(cnf, weights, seed)
        share = printed.whole if printed.fraction is None else printed.fraction
        if share is None or (count := Fraction(share) * 10 ** sum(places.values())).denominator != 1:
            raise BackendFailed(f"{self.name} printed {brief(printed.text)}, which is not the exact count")
        return int(count)

    def _unweighted(self, printed: Printed) -> Count:
        if printed.whole is not None:
            return printed.whole
        is_possible = printed.value.is_finite() and printed.value >= 1
        if not is_possible or printed.value * Decimal(printed.rounded().error + sys.float_info.epsilon) < 0.5:
            raise BackendFailed(f"{self.name} printed {brief(printed.text)}, which is not a number of models")
        return printed.rounded()

    @cached_property
    def _probe(self) -> Printed:
        """A tiny count that shows how many digits it prints, which dropped zeros can hide in others."""
        printed = self._count(Cnf(2, [[1, 2]]), PROBE_WEIGHTS, 0)
        if printed.value == 3:
            raise BackendUnsuitable(f"{self.name} ignores weights; define it without weights = true")
        return printed

    def _count(self, cnf: Cnf, weights: Mapping[int, Any], seed: int) -> Printed:
        texts = {literal: str(weight) for literal, weight in by_literal(weights).items()}
        hides = cnf.shown is not None and len(cnf.shown) < cnf.n

        def count(shown: list[int] | None) -> Printed:
            with named_scratch(replace(cnf, shown=shown).dimacs(support=False, weights=texts)) as path:
                return self._printed(path, seed, shown is not None, hides, bool(weights))

        try:
            return count(cnf.counted if self.projection else None)
        except _Projecting:
            return count(cnf.counted)

    def _printed(self, path: str, seed: int, shows: bool, hides: bool, is_weighted: bool) -> Printed:
        """The count of a file that `shows` variables, and perhaps thereby `hides` some that matter."""
        values = {"cnf": path, "seed": seed, "epsilon": self.epsilon, "delta": self.delta}
        placeholder = re.compile(r"\{(" + "|".join(values) + r")\}")
        argv = [placeholder.sub(lambda match: str(values[match[1]]), word) for word in self.command]
        data, ending = execute(argv, path)
        output = Output.of(data)
        if "p" in (output.count_type or "") and not shows:
            raise _Projecting
        if objection := self._objection(output, hides, is_weighted):
            raise BackendUnsuitable(f"{self.name}: {objection}; {ending}")
        try:
            printed = output.count(self.result)
        except (BackendFailed, OutOfTime) as error:
            raise type(error)(f"{self.name}: {error}; {ending}") from None
        if output.is_satisfiable and not printed.value and not is_weighted:
            raise BackendFailed(f"{self.name}: it printed the count 0, and that there is a model; {ending}")
        return replace(printed, ending=ending)

    def _objection(self, output: Output, hides: bool, is_weighted: bool) -> str | None:
        """How the output shows that the counter does less than its definition says."""
        if self.epsilon is None or self.delta is None:
            if output.is_approximate:
                return 'its count is approximate; define it with guarantee = "pac", epsilon and delta'
        else:
            epsilon, delta = output.promise
            # It may have rounded the values that it was given.
            if epsilon > 1.01 * self.epsilon or delta > 1.01 * self.delta:
                return f"it promises only epsilon = {epsilon} and delta = {delta}"
        kind = output.count_type
        if kind and hides and "p" not in kind:
            return f"its count is of type {kind}, so it ignored the projection"
        if kind and is_weighted and "w" not in kind:
            return f"its count is of type {kind}, so it ignored the weights"
        return None


def _weighted(printed: Printed, digits: float, variables: int, weighted: int) -> Rounded:
    """Each weight is rounded as it is written and as it is multiplied, and each variable adds a sum."""
    roundings = variables + 2 * weighted
    error = min(printed.error, 5 * 10.0**-digits) + printed.type_error
    return Rounded(printed.value, error + roundings * sys.float_info.epsilon / 2)
