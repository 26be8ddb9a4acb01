"""All that a DIMACS file says outside its clauses, in the dialects of the counters that read it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from localicl.errors import InputError, brief, setting
from localicl.formats.dimacs.weights import (
    ONE,
    Weight,
    complement,
    integers,
    read_multiplier,
    read_weight,
    scaled,
)
from localicl.formats.files import counted, note
from localicl.numbers import Factored, Number, bit_count
from localicl.runtime.limits import checkpoint

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_HEADERS = ("cnf", "wcnf", "pcnf", "pwcnf", "wpcnf")
_TYPES = ("mc", "wmc", "pmc", "pwmc", "wpmc")
_NUMBERS = r"(?:[\s:=,\[({]++[-+.vx]*[0-9][-+./0-9e]*+)++[\s\])};]*"
#: A comment that is no dialect of ours, but is a keyword and numbers. `c p optshow` only helps a solver.
_KEYWORDS = [r"p\s+(?!\w*cnf|optshow)[a-z]\S*", r"p?show\w*", "p?weights?", "w", "vp", "ind"]
_KEYWORDS += [r"proj\w*(?: vars| variables| set)?", "independent support", "sampling (?:set|vars|variables)"]
_SUSPECT = re.compile(rf"c\s*(?:{'|'.join(_KEYWORDS)}){_NUMBERS}", re.IGNORECASE)
_MULTIPLIER = re.compile(r"c (?:o )?must multiply by:? (.+)")
_NAME = re.compile(r"c\s+([0-9]{1,9})\$?\s+(\S.*?)\s*", re.IGNORECASE)
#: What follows the number in a comment that counts something.
_COUNTED = re.compile(r"(?:var|variable|clause|literal)s?\b")
_MAXSAT = "this is a MaxSAT file, whose clauses have weights; it has no count"


def read_integers(words: list[str]) -> list[int]:
    for word in words:
        if not _INTEGER.fullmatch(word):
            limits = " within the limits" if word.lstrip("-").isdigit() else ""
            raise InputError(f"{brief(word)} is not an integer{limits}")
    return list(map(int, words))


def _list(words: list[str], must_close: bool = False) -> list[int]:
    values = read_integers(words)
    is_closed = values[-1:] == [0]
    if 0 in values[:-1] or (must_close and not is_closed):
        raise InputError("the list must end with its only 0; the file may be cut off")
    return values[:-1] if is_closed else values


def check_range(line: int, literals: list[int], n: int) -> None:
    for literal in literals:
        if not 1 <= abs(literal) <= n:
            raise InputError(f"line {line}: variable {abs(literal)} is outside the header's 1..{n}")


class Task(NamedTuple):
    """What is to be counted. The fields mean what those of a `Problem` do, but bits count from 1."""

    shown: list[int] | None
    is_projected: bool
    weights: dict[int, tuple[int, int]]
    unit: Factored | None
    negative: tuple[int, ...] = ()
    is_multiplied: bool = False

    @property
    def may_vanish(self) -> bool:
        return may_vanish(self.unit, self.weights.values(), self.negative)


def may_vanish(unit: Factored | None, pairs: Iterable[tuple[int, int]], negative: Collection[int]) -> bool:
    """Whether weights of 0, or ones that cancel, could make a count 0 although there are models."""
    return unit is not None and (not unit.rounded() or bool(negative) or any(0 in pair for pair in pairs))


@dataclass
class Directives:
    """Each entry keeps its line."""

    #: The header's line, its word such as `wcnf`, and its numbers.
    header: tuple[int, str, list[int]] | None = None
    count_type: tuple[int, str] | None = None
    xors: list[tuple[int, list[int]]] = field(default_factory=list)
    shown: list[tuple[int, list[int]]] = field(default_factory=list)
    weights: dict[int, tuple[int, Weight]] = field(default_factory=dict)
    #: How many weights came from `w` lines, and the line that lists all of them with how many it has.
    w_lines: int = 0
    weight_list: tuple[int, int] | None = None
    multiplier: tuple[int, Factored] | None = None
    comments: list[tuple[int, str]] = field(default_factory=list)

    def read(self, line: int, text: str) -> None:
        try:
            self._read(line, text)
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None

    def _read(self, line: int, text: str) -> None:
        words = text.lower().split()
        match words:
            case ["c", "p", "weight", literal, weight, "0"] | ["c", "p", "weight", literal, weight]:
                self._weigh(line, literal, weight)
            case ["w", literal, weight, "0"] | ["w", literal, weight]:
                self._weigh(line, literal, weight)
                self.w_lines += 1
            case ["c", "p", "weight", *_] | ["w", *_]:
                raise InputError(f"expected a literal and its weight, not {brief(text)}")
            case ["c", "weights", *weights] if weights and re.match(r"[-+.]*[0-9]", weights[0]):
                self.weight_list = line, len(weights)
                for i, weight in enumerate(weights):
                    self._weigh(line, str(-(i // 2 + 1) if i % 2 else i // 2 + 1), weight)
            case ["c", "p", "show", *values] | ["vp", *values]:
                self.shown.append((line, _list(values)))
            case ["c", "ind", *values] | ["cr", *values] if values and _INTEGER.fullmatch(values[0]):
                self.shown.append((line, _list(values)))
            case ["c", *_] if match := _MULTIPLIER.fullmatch(" ".join(words)):
                if self.multiplier:
                    raise InputError(f"line {self.multiplier[0]} has a multiplier too")
                self.multiplier = line, read_multiplier(match[1].removesuffix(" 0"))
            case ["c", "t", kind] if kind.endswith("mc"):
                if kind not in _TYPES:
                    raise InputError(f"counts of type {kind} are not supported; valid: {', '.join(_TYPES)}")
                self.count_type = line, kind
            case ["p", kind, *numbers] if kind in _HEADERS and len(numbers) in (2, 3):
                if kind == "wcnf" and len(numbers) == 3:
                    raise InputError(_MAXSAT)
                if self.header and self.header[1:] != (kind, read_integers(numbers)):
                    raise InputError("a second header disagrees with the first")
                self.header = line, kind, read_integers(numbers)
                bit_count(self.header[2][0])
            case ["p", *_]:
                raise InputError(f"expected the header `p cnf VARIABLES CLAUSES`, not {brief(text)}")
            case ["h", *_]:
                raise InputError(_MAXSAT)
            case [first, *_] if first[0] == "x":
                self.xors.append((line, _list(text[1:].split(), must_close=True)))
            case [first, *_] if first[0] != "c":
                raise InputError(f"{brief(text)} is not a clause, a comment or the header")
            case _ if match := _NAME.fullmatch(text):
                self.comments.append((int(match[1]), match[2]))
            case _ if _SUSPECT.fullmatch(text):
                raise InputError(
                    f"{brief(text)} looks like weights or a projection, in no known dialect; "
                    "write `c p weight LITERAL WEIGHT 0` or `c p show VARIABLES 0`, or reword the comment"
                )

    def _weigh(self, line: int, word: str, text: str) -> None:
        literal = read_integers([word])[0]
        weight = read_weight(text)
        first, other = self.weights.setdefault(literal, (line, weight))
        if other is not weight and len(set(integers(weight, other))) > 1:
            raise InputError(f"literal {literal} has another weight on line {first}")

    def sizes(self) -> tuple[int, int]:
        """The variables and the clauses that the header promises."""
        if self.header is None:
            raise InputError("the header `p cnf VARIABLES CLAUSES` is missing")
        line, kind, numbers = self.header
        if kind == "wcnf" and not self.weights:
            raise InputError(f"line {line}: with `p wcnf` and no `w` lines, {_MAXSAT}")
        return numbers[0], numbers[1]

    def task(self, n: int, default_weight: Number | None = None) -> Task:
        for line, values in self.shown:
            check_range(line, values, n)
            if min(values, default=1) < 0:
                raise InputError(f"line {line}: a projection lists variables, not the literal {min(values)}")
        shown = {bit for _, values in self.shown for bit in values} if self.shown else range(1, n + 1)
        self._check_claims(len(shown))
        multiplier = self.multiplier[1] if self.multiplier else None
        task = Task(sorted(shown) if len(shown) < n else None, bool(self.shown), {}, multiplier)
        if not self.weights and default_weight is None:
            return task._replace(is_multiplied=bool(self.multiplier))
        pairs = self._pairs(n, shown, default_weight)
        weights, unit = scaled(pairs)
        negative = [-bit for bit, pair in pairs.items() if pair[0][0] < 0]
        negative += [bit for bit, pair in pairs.items() if pair[1][0] < 0]
        unit *= multiplier or Factored()
        return task._replace(weights=weights, unit=unit, negative=tuple(sorted(negative, key=abs)))

    def _check_claims(self, shown: int) -> None:
        """The header and the type line say what the file has, but it is what the file has that counts."""
        found = {
            "p": ("a projection", self.shown[0][0] if self.shown else 0),
            "w": ("weights", next(iter(self.weights.values()))[0] if self.weights else 0),
        }
        claims = [self.count_type] if self.count_type else []
        if self.header:
            line, kind, numbers = self.header
            claims += [(line, kind)] if kind != "cnf" else []
            if numbers[2:] and not self.shown and numbers[2] != shown:
                raise InputError(
                    f"line {line}: the header shows {numbers[2]} variables, but no line lists them"
                )
            if numbers[2:] not in ([], [shown]):
                note(f"line {line} promises {numbers[2]} shown variables, but {shown} are listed and used")
        for line, kind in claims:
            for letter, (what, at) in found.items():
                if at and letter not in kind:
                    note(f"line {line} says `{kind}`, but line {at} has {what}; the count follows line {at}")
                elif letter in kind and not at:
                    note(f"line {line} says `{kind}`, but no line has {what}; the count is without")

    def _pairs(
        self, n: int, shown: Collection[int], default_weight: Number | None
    ) -> dict[int, tuple[Weight, Weight]]:
        """The weights of 0 and 1, for each shown variable that has any."""
        if self.weight_list and self.weight_list[1] != 2 * n:
            line, count = self.weight_list
            raise InputError(f"line {line}: {n} variables need {2 * n} weights, two each, not {count}")
        is_plain = self.header is None or self.header[1] == "cnf"
        is_cachet = is_plain and 0 < len(self.weights) <= self.w_lines and min(self.weights) > 0
        pairs = {}
        guessed = []
        for literal, (line, weight) in self.weights.items():
            if not 1 <= abs(literal) <= n:
                check_range(line, [literal], n)
            if -literal in self.weights:
                other = self.weights[-literal][1]
            elif is_cachet and sum(integers(weight, ONE)) == 0:
                weight = other = ONE  # Cachet's -1 is for a variable with no weight.
            else:
                other = complement(weight)
                checkpoint()
                if other[0] < 0 or (is_cachet and weight[0] < 0):
                    raise InputError(f"line {line}: literal {literal} has a weight but {-literal} has none")
                guessed.append(-literal)
            pairs[abs(literal)] = (other, weight) if literal > 0 else (weight, other)
        if guessed and not is_cachet:
            some = counted(len(guessed), "literal has", "literals have")
            note(f"{some} no weight, such as {guessed[0]}; each gets 1 minus its negation's")
        hidden = [bit for bit in pairs if bit not in shown]
        if unused := [bit for bit in hidden if not _is_one(pairs.pop(bit))]:
            note(f"the weights of variables that are not shown, such as {unused[0]}, are not used")
        if len(pairs) < len(shown) and (is_cachet or default_weight is not None):
            bare = [bit for bit in sorted(shown) if bit not in pairs]
            if default_weight is None:
                raise InputError(
                    f"line {next(iter(self.weights.values()))[0]}: the weights are in Cachet's dialect, but "
                    f"variable {bare[0]} has none; Cachet gives its literals 1/2 each and other counters 1, "
                    f"so choose {setting('default_weight', '1/2')} or {setting('default_weight', 1)}"
                )
            weight = read_weight(str(default_weight))
            pairs |= dict.fromkeys(bare, (weight, weight))
        return pairs

    def names(self, n: int) -> dict[int, str]:
        """`c 7 radio` names a bit. `c 7 layers` or `c 7 car radio` does so only in a list of such names."""
        comments = {(bit, text) for bit, text in self.comments if 1 <= bit <= n and not _COUNTED.match(text)}
        sure = {(bit, text) for bit, text in comments if not re.fullmatch(r".*\s.*|[a-z]+s|[\W\d]+", text)}
        is_list = len({bit for bit, _ in comments}) == n or 2 * len(sure) > len(comments)
        named = {bit for bit, _ in sure}
        names = sorted(sure | {(bit, text) for bit, text in comments if is_list and bit not in named})
        times = Counter(bit for bit, _ in names)
        return {bit: text for bit, text in names if times[bit] == 1}


def _is_one(pair: tuple[Weight, Weight]) -> bool:
    return all(len(set(integers(weight, ONE))) == 1 for weight in pair)
