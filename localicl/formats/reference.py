"""Tables of published counts, with the columns `file` and `count` or `log10`."""

from __future__ import annotations

import io
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal, DecimalException
from typing import NamedTuple

from localicl.errors import InputError, brief
from localicl.formats.files import COMPRESSIONS, Path, byte_pieces, gathered, located, note, shown_name
from localicl.formats.tables.rows import Row, split_rows
from localicl.numbers import DECIMALS, to_decimal, to_fraction, to_text

#: Published decimals mostly come from sums of doubles, so they are trusted this far and no further.
LEAST_ROUNDING = 1e-9

_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,15})?", re.ASCII)
_UNKNOWN = ("", "-", "?", "na", "n/a", "nan", "none", "null", "unknown")


class Published(NamedTuple):
    value: str
    #: The relative error that its digits allow.
    rounding: float


#: By file name, and then by the folders that the table gives for it.
_Table = dict[str, dict[tuple[str, ...], Published]]


def find_published(path: Path | None, instances: Iterable[str]) -> dict[str, Published]:
    """The count of each instance that the table at `path` has under its file name."""
    if path is None:
        return {}
    table = _read(path)
    found = {instance: count for instance in instances if (count := _find(table, instance))}
    if not found:
        note(f"{shown_name(path)} has a count for none of the instances, by file name")
    return found


def _find(table: _Table, instance: str) -> Published | None:
    """Of several counts under one file name, that whose folders match the furthest, if only one does."""
    name, folders = _parts(instance)
    by_fit = defaultdict(set)
    for listed, count in table.get(name, {}).items():
        depth = len(os.path.commonprefix([listed, folders]))
        by_fit[depth, depth == len(listed)].add(count)
    best = by_fit[max(by_fit)] if by_fit else set()
    return best.pop() if len(best) == 1 else None


def _parts(path: str) -> tuple[str, tuple[str, ...]]:
    """A file's name without any suffix for compression, and its folders, innermost first."""
    name, *folders = reversed(re.split(r"[/\\]", path.removeprefix("./")))
    stem, extension = os.path.splitext(name)
    return stem if extension.lower() in COMPRESSIONS else name, tuple(folders)


def _read(path: Path) -> _Table:
    """A file whose count is left empty, or is called unknown, has none."""
    counts: _Table = defaultdict(dict)
    with located(shown_name(path)):
        for line, row in _rows(_text(path)):
            with located(f"line {line}"):
                if published := _published(row):
                    name, folders = _parts(row["file"])
                    if counts[name].setdefault(folders, published) != published:
                        raise InputError(f"an earlier line has another count for {brief(row['file'])}")
    return counts


def _text(path: Path) -> str:
    """Not by `read_text`, whose message offers a setting for the encoding that does not apply here."""
    data = io.BytesIO(b"".join(gathered(byte_pieces(path))))
    try:
        return io.TextIOWrapper(data, "utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as a UTF-8 CSV file") from None


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row below the header, with its line. The separator is the one that gives such a header."""
    for separator in "\t,;|":
        rows = split_rows([text], is_listing=False, separator=separator)
        if header := _header(rows):
            for row in rows:
                cells = [cell.strip() for cell in row.cells]
                if any(cells[len(header) :]):
                    raise InputError(f"line {row.line} has more cells than the header")
                yield row.line, dict(zip(header, cells))
            return
    raise InputError("no line names the columns `file` and `count`, or `file` and `log10`")


def _header(rows: Iterator[Row]) -> list[str] | None:
    """Takes the rows up to and including the header."""
    with suppress(InputError):  # Under the wrong separator, quotation marks may not pair up.
        for row in rows:
            names = [cell.strip().lower() for cell in row.cells]
            if "file" in names and ("count" in names or "log10" in names):
                return names
    return None


def _published(row: dict[str, str]) -> Published | None:
    for column, read in (("count", _of_count), ("log10", _of_log10)):
        # An apostrophe is how a spreadsheet is kept from rounding a long number.
        text = row.get(column, "").lower().removeprefix("'")
        if text not in _UNKNOWN:
            if not row.get("file"):
                raise InputError("the file's name is missing")
            return read(text)
    return None


def _of_count(text: str) -> Published:
    if "/" in text:
        return Published(to_text(to_fraction(text, "count")), 0.0)
    value = _decimal(text, "count")
    if not value:
        return Published("0", 0.0)
    if text.lstrip("+-").isdecimal():
        return Published(str(value), 0.0)
    last_place = DECIMALS.scaleb(1, int(value.as_tuple().exponent))
    return Published(str(value), max(abs(float(DECIMALS.divide(last_place, value))), LEAST_ROUNDING))


def _of_log10(text: str) -> Published:
    if text in ("-inf", "-infinity"):
        return Published("0", 0.0)
    exponent = _decimal(text, "log10")
    try:
        count = DECIMALS.power(10, exponent)
    except DecimalException:
        raise InputError(f"log10 cannot be {brief(text)}; is it the count itself?") from None
    places = -int(exponent.as_tuple().exponent)
    last_place = 10.0**-places if places > 0 else 0.0
    return Published(to_decimal(count), max(math.expm1(last_place * math.log(10)), LEAST_ROUNDING))


def _decimal(text: str, column: str) -> Decimal:
    if not _DECIMAL.fullmatch(text):
        raise InputError(
            f"{column} must be a number such as 1234 or 1.5e-3, with no commas or spaces, not {brief(text)}"
        )
    return Decimal(text)
