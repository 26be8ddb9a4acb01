"""What model counters print, read as a number with as much precision as its digits give."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from localicl.errors import BackendFailed, OutOfTime, brief
from localicl.numbers import DECIMALS, Rounded, rounded

#: The known result lines, the most telling first. A line with no end may have been cut short.
FORMS = (
    r"^c s (?:exact|approx) +(?P<precision>\S+) +(?P<notation>\S+) +(?P<count>\S+) *\n",  # The competition.
    r"^s +(?:p?w?|wp)mc +(?P<count>\S+) *\n",  # The competition of 2020, ApproxMC and ADDMC.
    r"^s +(?P<count>[0-9]\S*) *\n",  # d4.
    r"^# solutions *\n(?P<count>\S+) *\n# END",  # sharpSAT.
    r"^#SAT \(full\): *(?P<count>\S+) *\n",  # dsharp.
    r"\A\s*(?P<count>[0-9]\S*) *\n\s*\Z",  # A number and nothing else.
)
_SATISFIABLE = re.compile(r"^s +SAT(?:ISFIABLE)? *$", re.MULTILINE)
_UNSATISFIABLE = re.compile(r"^(?:s +UNSAT(?:ISFIABLE)? *\n|Theory is unsat\.)", re.MULTILINE)
#: sharpSAT goes on to print the count so far.
_TIMED_OUT = re.compile(r"^(?:s| ?) ?TIMEOUT\b", re.MULTILINE)
_UNKNOWN = re.compile(r"^(?:s +UNKNOWN|UNKNOWN RESULT)", re.MULTILINE)
_APPROXIMATE = re.compile(r"^c s approx|\[appmc\] Number of solutions", re.MULTILINE)
_APPROXMC = re.compile(r"ApproxMC|\[appmc\]")
_UNSIGNED = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,9})?"
_PROMISE = re.compile(rf"^c s pac guarantees +epsilon: +({_UNSIGNED}) +delta: +({_UNSIGNED})", re.MULTILINE)
_TYPE = re.compile(r"^c s type +(\w+)", re.MULTILINE)
#: One fork of GPMC counts in complex numbers.
_NO_IMAGINARY_PART = re.compile(r"[+-]0i$")

#: The bits of precision in the competition's kinds of float.
MANTISSA_BITS = {"half": 11, "single": 24, "float": 24, "double": 53, "quadruple": 113}
#: C and C++ print this many digits by default, less any trailing zeros.
DEFAULT_DIGITS = 6


@dataclass(frozen=True)
class Printed:
    """A count as it was printed."""

    text: str
    value: Decimal
    #: The share of the value by which the digits alone leave it open.
    error: float = 0.0
    #: The same for the type in which it was worked out.
    type_error: float = 0.0
    #: The one whole number that it can stand for, if there is just one.
    whole: int | None = None
    #: Its value, if it was printed as a fraction.
    fraction: Fraction | None = None
    #: How the counter's process ended, for messages.
    ending: str = ""

    @property
    def digits(self) -> float:
        """The significant digits that it was printed with."""
        return len(self.value.as_tuple().digits) if self.error else math.inf

    def rounded(self) -> Rounded:
        return Rounded(self.value, self.error + self.type_error)


@dataclass(frozen=True)
class Output:
    """All that a counter printed."""

    text: str

    @staticmethod
    def of(data: bytes) -> Output:
        return Output(data.decode(errors="replace").replace("\r", "").replace("\t", " "))

    @property
    def count_type(self) -> str | None:
        """Which of mc, wmc, pmc and pwmc it says that it counted."""
        match = _TYPE.search(self.text)
        return match[1] if match else None

    @property
    def is_satisfiable(self) -> bool:
        """Whether it says that there is a model."""
        return bool(_SATISFIABLE.search(self.text))

    @property
    def promise(self) -> tuple[float, float]:
        """The epsilon and delta that it states, or zeros."""
        match = _PROMISE.search(self.text)
        return (float(match[1]), float(match[2])) if match else (0, 0)

    @property
    def is_approximate(self) -> bool:
        # ApproxMC's result line does not say so. Ganak, whose line does, names ApproxMC in its banner.
        has_banner = bool(_APPROXMC.search(self.text)) and "\nc s exact " not in self.text
        return has_banner or bool(_APPROXIMATE.search(self.text)) or self.promise[0] > 0

    def count(self, pattern: str = "") -> Printed:
        """The count in the pattern's first group or, with no pattern, in any known form."""
        if _TIMED_OUT.search(self.text):
            raise OutOfTime("it stopped at its own time limit")
        if _UNKNOWN.search(self.text):
            raise BackendFailed("it says that the count is unknown")
        for form in [pattern] if pattern else FORMS:
            counts = [_printed(match) for match in re.finditer(form, self.text, re.MULTILINE)]
            if len({count.value for count in counts}) > 1:
                raise BackendFailed("it printed more than one count")
            if counts and counts[0].value and _UNSATISFIABLE.search(self.text):
                raise BackendFailed(
                    f"it printed the count {brief(counts[0].text)}, and that there is no model"
                )
            if counts:
                return counts[0]
        if _UNSATISFIABLE.search(self.text):
            return _number("0")
        wanted = "nothing that `result` matches" if pattern else "no count in a known form (see `result`)"
        if not pattern and self.text[-1:].isdigit():
            wanted += ", and its last line has no line break, so may be cut short"
        raise BackendFailed(f"it printed {wanted}; its output ends {brief(self.text[-50:])}")


def _printed(match: re.Match[str]) -> Printed:
    parts = match.groupdict()
    text = parts.get("count") or match[min(match.re.groups, 1)] or ""
    bits = MANTISSA_BITS.get(parts.get("precision", ""), math.inf)
    if parts.get("notation") == "log10":
        return _power_of_ten(text, bits)
    return _number(text.strip(), bits, is_exact=parts.get("notation") in ("int", "frac") and math.isinf(bits))


def _number(text: str, bits: float = math.inf, is_exact: bool = False) -> Printed:
    if match := re.fullmatch(r"([0-9]+)/(0*[1-9][0-9]*)", text):
        fraction = Fraction(int(Decimal(match[1])), int(Decimal(match[2])))
        whole = fraction.numerator if fraction.denominator == 1 else None
        return Printed(text, rounded(fraction), whole=whole, fraction=fraction)
    if re.match(r"[+-]?(inf|nan)", text, re.IGNORECASE):
        return Printed(text, Decimal("Infinity"))
    real = _NO_IMAGINARY_PART.sub("", text)
    if not re.fullmatch(_UNSIGNED, real):
        raise BackendFailed(f"it printed {brief(text)}, which is not a count")
    value = Decimal(real)
    if not value:
        return Printed(text, value, whole=0)
    last_place = int(value.as_tuple().exponent)
    is_whole = last_place <= 0 and value == value.to_integral_value() and int(value).bit_length() <= bits
    whole = int(value) if is_whole else None
    if is_exact and whole:
        return Printed(text, value, whole=whole)
    error = float(DECIMALS.divide(Decimal((0, (5,), last_place - 1)), value))
    return Printed(text, value, error, 2.0**-bits, whole)


def _power_of_ten(text: str, bits: float) -> Printed:
    if text.lower().startswith("-inf"):
        return _number("0")
    if not re.fullmatch(f"-?{_UNSIGNED}", text) or abs(float(text)) > 1e15:
        raise BackendFailed(f"it printed {brief(text)}, which is not the logarithm of a count")
    logarithm = Decimal(text)
    last_place = int(logarithm.as_tuple().exponent)
    if last_place == 0:
        last_place = logarithm.adjusted() + 1 - DEFAULT_DIGITS
    open_by = 10.0**last_place / 2 + abs(float(logarithm)) * 2.0 ** -min(bits, MANTISSA_BITS["double"])
    error = math.expm1(min(open_by * math.log(10), 1))
    value = DECIMALS.power(10, logarithm)
    room = DECIMALS.multiply(value, Decimal(error))
    is_whole = room < 0.5 and abs(value - value.to_integral_value()) <= room
    return Printed(f"10^{text}", value, type_error=error, whole=round(value) if is_whole else None)
