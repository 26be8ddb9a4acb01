"""The runs of one instance, judged against its exact answer."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

from localicl.campaigns.answers import HUGE, Answer, first_different_digit, number, relative_error
from localicl.engine.backend import CERTAIN
from localicl.formats.files import printable
from localicl.formats.log import Run
from localicl.formats.reference import Published
from localicl.numbers import DECIMALS

#: Bounds are written as floats, so they are given this much relative room.
BOUND_ROUNDING = 1e-12

_HALF = Decimal("0.5")
_DRAWN = re.compile(r"([\w-]+:n=.*),seed=\d+")


@dataclass(frozen=True, repr=False)
class Row:
    """A run and its verdict. Without an agreed exact answer, all after `wrong` is None."""

    run: Run
    #: A certain answer that the reference or most exact backends contradict. In a tie, both sides are.
    wrong: bool = False
    exact: list[str] | None = None
    #: The largest relative error.
    error: float | None = None
    #: How many exact values lay outside their interval, and how many Bayes labels were flipped.
    missed: int | None = None
    flipped: int | None = None
    #: For a `pac` answer, the least epsilon with which all its intervals would have held.
    observed_epsilon: float | None = None

    @property
    def outcome(self) -> str:
        """The run's status, or "wrong"."""
        return "wrong" if self.wrong else self.run.status

    @property
    def covered(self) -> bool | None:
        """Whether every interval held its exact value."""
        return None if self.missed is None else not self.missed

    @property
    def family(self) -> str:
        return family_of(self.run.instance)

    def record(self) -> dict[str, Any]:
        """The run and the verdict as one flat mapping."""
        record = vars(self.run) | vars(self)
        del record["run"]
        record["covered"] = self.covered
        record["family"] = self.family
        return record

    def __repr__(self) -> str:
        run = self.run
        return f"<Row of {run.backend} on {run.instance}: {self.outcome} after {run.wall:.3g} s>"


@lru_cache(maxsize=1024)
def family_of(instance: str) -> str:
    """What a drawn instance was drawn from, or the folder that a file lies in."""
    if drawn := _DRAWN.fullmatch(instance):
        return drawn[1]
    folder = instance.rpartition("/")[0].rstrip("/")
    return folder.rpartition("/")[2] or "."


@dataclass(frozen=True)
class Claim:
    """What one backend, or the reference, says at the place of a disagreement."""

    source: str
    value: str
    wrong: bool


@dataclass(frozen=True)
class Disagreement:
    instance: str
    claims: list[Claim]
    #: The first query, from 1, whose answers differ. None for a count.
    query: int | None
    #: The first significant digit, from 1, that differs. None if one side finds no description at all.
    digit: int | None

    def __str__(self) -> str:
        if self.digit is None:
            heading = "the backends differ on whether any description fits"
        elif self.query is None:
            heading = f"the counts first differ at digit {self.digit}"
        else:
            heading = f"the answers first differ at query {self.query}, digit {self.digit}"
        width = max(len(claim.source) for claim in self.claims)
        lines = [f"{self.instance}: {heading}"]
        for claim in self.claims:
            lines.append(f"  {claim.source:{width}}  {'WRONG' if claim.wrong else '':5}  {claim.value}")
        return "\n".join(map(printable, lines))


def judge(runs: list[Run], published: Published | None = None) -> tuple[list[Row], Disagreement | None]:
    """The verdict on each run of one instance, and what they disagree on."""
    reference = None
    if published and runs[0].question == "count":
        reference = Answer((published.value,), published.rounding)
    leaders = _leaders(runs, reference)
    is_agreed = bool(leaders) and all(leaders[0].agrees(other) for other in leaders[1:])
    rows = [_verdict(run, leaders, is_agreed) for run in runs]
    if not any(row.wrong for row in rows):
        return rows, None
    return rows, _disagreement(rows, leaders, reference)


def _leaders(runs: list[Run], reference: Answer | None) -> list[Answer]:
    """The answers that the reference allows and the most exact backends give, the most precise first.

    A backend has one vote however many seeds it ran with. A rounded answer supports each that it fits.
    """
    voters: dict[Answer, set[str]] = defaultdict(set)
    if reference:
        voters[reference] = set()
    for run in runs:
        if run.status == "solved" and run.guarantee == "exact":
            answer = Answer.of(run)
            if reference is None or answer.agrees(reference):
                voters[answer].add(run.backend)
    if len(voters) < 2:
        return list(voters)
    support = {}
    for answer in voters:
        allies = [other for other in voters if answer.agrees(other)]
        if all(ally.rounding >= answer.rounding for ally in allies):
            support[answer] = len(set().union(*(voters[ally] for ally in allies)))
    most = max(support.values())
    return sorted((answer for answer in support if support[answer] == most), key=lambda each: each.rounding)


def _verdict(run: Run, leaders: list[Answer], is_agreed: bool) -> Row:
    if run.status != "solved":
        return Row(run)
    if not is_agreed:
        contradicted = [not _fits(run, leader) for leader in leaders]
        # Bounds are wrong only if they miss whichever side of a tie is right.
        is_wrong = any(contradicted) if run.guarantee == "exact" else bool(leaders) and all(contradicted)
        return Row(run, is_wrong and run.guarantee in CERTAIN)
    truth = leaders[0]
    if run.guarantee == "exact" and tuple(run.values) == truth.values:  # Most runs, so it is kept quick.
        return Row(run, False, run.values, 0.0, None, 0 if run.question == "p" else None)
    is_wrong = run.guarantee in CERTAIN and not _fits(run, truth)
    if len(run.values) != len(truth.values):
        return Row(run, is_wrong)
    pairs = list(zip(run.values, truth.values))
    return Row(
        run,
        is_wrong,
        exact=list(truth.values),
        error=max([relative_error(*pair) for pair in pairs], default=0.0),
        missed=len(_misses(run, truth)) if run.low else None,
        flipped=sum(_flips(*pair) for pair in pairs) if run.question == "p" else None,
        observed_epsilon=_observed_epsilon(pairs, run.question) if run.guarantee == "pac" else None,
    )


def _fits(run: Run, truth: Answer) -> bool:
    if not run.low:
        return Answer.of(run).agrees(truth)
    return len(run.values) == len(truth.values) and not _misses(run, truth)


def _misses(run: Run, truth: Answer) -> list[tuple[int, str]]:
    """The index of each interval that misses, with the bound that the exact value lies beyond."""
    room = BOUND_ROUNDING + truth.rounding
    misses = []
    for index, (low, exact, high) in enumerate(zip(run.low, truth.values, run.high)):
        value = number(exact)
        passed = low if value < number(low) else high if value > number(high) else None
        if passed and relative_error(passed, exact) > room:
            misses.append((index, passed))
    return misses


def _flips(value: str, truth: str) -> bool:
    return value != truth and (number(value) >= _HALF) != (number(truth) >= _HALF)


def _observed_epsilon(pairs: list[tuple[str, str]], question: str) -> float:
    """A count is promised to within a factor 1 + epsilon, and so are the odds p / (1 - p)."""
    worst = 1.0
    for pair in pairs:
        value, truth = map(number, pair)
        if question == "p":
            value, truth = value * (1 - truth), truth * (1 - value)
        small, large = sorted([value.copy_abs(), truth.copy_abs()])
        if large:
            worst = max(worst, float(DECIMALS.divide(large, small)) if small else HUGE)
    return min(worst, HUGE) - 1


def _disagreement(rows: list[Row], leaders: list[Answer], reference: Answer | None) -> Disagreement:
    certain = [row for row in rows if row.run.status == "solved" and row.run.guarantee in CERTAIN]
    places = [
        _first_difference(row.run, leader)
        for row in certain
        for leader in leaders
        if row.wrong and not _fits(row.run, leader)
    ]
    index, digit = min(places)
    claims = [Claim("reference", _shown(reference, 0), False)] if reference else []
    for row in certain:
        run = row.run
        value = f"{run.low[index]} to {run.high[index]}" if run.low[index:] else _shown(Answer.of(run), index)
        claims.append(Claim(run.backend, value, row.wrong))
    run = rows[0].run
    query = index + 1 if run.question == "p" else None
    return Disagreement(run.instance, list(dict.fromkeys(claims)), query, digit or None)


def _first_difference(run: Run, truth: Answer) -> tuple[int, int]:
    """The index of the value and the position of the digit; or 0 and 0 if their lengths differ."""
    if len(run.values) != len(truth.values):
        return 0, 0
    if not run.low:
        index = Answer.of(run).first_mismatch(truth) or 0
        value = run.values[index]
    else:
        index, value = _misses(run, truth)[0]
    return index, first_different_digit(value, truth.values[index])


def _shown(answer: Answer, index: int) -> str:
    if index >= len(answer.values):
        return "no description fits"
    value = answer.values[index]
    return f"{value} (to within {answer.rounding:.1g})" if answer.rounding else value
