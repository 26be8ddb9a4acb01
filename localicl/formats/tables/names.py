"""From cells that list members to their names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import chain, pairwise

from localicl.errors import InputError, brief
from localicl.formats.files import note
from localicl.formats.tables.grid import Grid, watched
from localicl.numbers import bit_count
from localicl.runtime.limits import checkpoint, reserve

#: Such as 1-8, S1-S8 or S1-8; and the other ways to write the dash.
_RANGE = re.compile(r"(\D*?)([0-9]{1,9})\s*[-\N{EN DASH}]\s*\1?([0-9]{1,9})")
_THROUGH = re.compile(r"(?<=[0-9])(?: *\.{2,3} *| +(?:to|[-\N{EN DASH}]) +)(?=\D*[0-9])")
_MARKS = r"[,;|+&\n]|\sand\s"
#: Several names whatever parts the others: `S1 S2` or `S1/S2`. One name may be 17/24 or 24 0101.
_SERIES = re.compile(r"([^\W\d]+)[0-9]+(?:[\s/]+\1[0-9]+)+")
_WORDS_WITH_NUMBERS = re.compile(r"([^\W\d]+) [-0-9]+(?:\s+\1 [-0-9]+)*")
_NUMBERED_WORDS = re.compile(r"\S*[0-9](?:\s+\S*[0-9])+")
#: What fills up a short row. The case matters, as Na and Nan are people's names.
_FILLERS = {"-", "\N{EN DASH}", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"}
_FILLERS |= {"None", "none", "NULL", "null"}
#: As a workbook's date is read.
_DATE = re.compile(r"[0-9]{4}-[01][0-9]-[0-3][0-9]")
#: What a member costs while it is in a list.
_MEMBER_BYTES = 70


def may_be_single(cells: list[tuple[str, ...]]) -> bool:
    """Whether each row may name just one member."""
    return not _is_parted(cells) and not _has_lists(cells)


def names_in(cells: list[tuple[str, ...]], are_single: bool) -> list[list[str]]:
    """A space may be within a name, unless nothing else can be parting them."""
    parting = re.compile(_MARKS if are_single or _is_parted(cells) else _spaces_between(cells))
    return _unspaced([_parted(row, parting) for row in watched(cells)])


def _is_parted(cells: list[tuple[str, ...]]) -> bool:
    return any(len(row) > 1 or re.search(_MARKS, "".join(row)) for row in watched(cells))


def check_members(grid: Grid, lists: list[list[str]]) -> None:
    names = distinct(lists)
    are_all_dates = all(map(_DATE.fullmatch, names))
    for name in names:
        if name.startswith("-") or name == "?" or name in _FILLERS:
            reason = "is not a member's name"
        elif _DATE.fullmatch(name) and not are_all_dates:
            reason = "is a date; if a spreadsheet made it of a range such as 1-4, type that again as text"
        else:
            continue
        row = next(row for row, found in enumerate(lists) if name in found)
        raise InputError(f"{grid.row_title(row)}: {brief(name)} {reason}")


def unpadded(row: tuple[str, ...]) -> tuple[str, ...]:
    """Without the NA or the dashes that fill up a short row."""
    cells = list(filter(None, row))
    while len(cells) > 1 and cells[-1] in _FILLERS:
        cells.pop()
    return tuple(cells)


def _spaces_between(cells: list[tuple[str, ...]]) -> str:
    """The spaces that part names: in `Sample 1 Sample 2`, only those after a number."""
    if all(_WORDS_WITH_NUMBERS.fullmatch(cell) for row in watched(cells) for cell in row):
        return r"(?<=[0-9])\s+"
    return r"\s+"


def _parted(cells: tuple[str, ...], parting: re.Pattern[str]) -> list[str]:
    """Brackets and quotes are dropped, as Python writes them around a list."""
    names = []
    for cell in cells:
        inside = cell.strip("()" if cell.startswith("(") else "[]{}")
        for part in parting.split(_THROUGH.sub("-", inside)):
            name = part.strip(" '\"")
            names += re.split(r"[\s/]+", name) if _SERIES.fullmatch(name) else [name]
    return list(filter(None, names))


def _unspaced(lists: list[list[str]]) -> list[list[str]]:
    """Parts `Ann Bo` if both are members elsewhere, and `A1 B2` if either is one, or is a range."""
    names = distinct(lists)
    parts = {}
    doubtful = []
    for name in watched(name for name in names if " " in name):
        is_known = [word in names or bool(_RANGE.fullmatch(word)) for word in name.split()]
        is_numbered = bool(_NUMBERED_WORDS.fullmatch(name))
        if all(is_known) or (is_numbered and any(is_known)):
            parts[name] = name.split()
        elif is_numbered:
            doubtful.append(name)
    if parts:
        note(f"{brief(next(iter(parts)))} is read as several members")
    if doubtful:
        note(f"{brief(doubtful[0])} is read as one member; if it is several, put commas between them")
    return [[part for name in row for part in parts.get(name, [name])] for row in watched(lists)]


def distinct(lists: list[list[str]]) -> dict[str, None]:
    return dict.fromkeys(chain.from_iterable(watched(lists)))


def _has_lists(cells: list[tuple[str, ...]]) -> bool:
    """Whether spaces part numbered members, as in `S1 S2` but not in `Sample 1` or `Ann Lee`."""
    return any(re.search(r"[0-9]\s.*[0-9]$", cell) for row in watched(cells) for cell in row)


def expanded(lists: list[list[str]]) -> list[list[str]]:
    """With ranges written out, if all that look like one make sense as one."""
    ranges = {name: match for name in watched(distinct(lists)) if (match := _RANGE.fullmatch(name))}
    if not ranges:
        return lists
    if not all(_are_ranges(map(ranges.get, set(row))) for row in watched(lists)):
        note(f"members such as {brief(next(iter(ranges)))} are read as names, and not as ranges")
        return lists
    sizes = {name: int(match[3]) - int(match[2]) + 1 for name, match in ranges.items()}
    bit_count(max(sizes.values()))
    reserve(_MEMBER_BYTES * sum(sizes.get(name, 1) for row in lists for name in row), "the table")
    note(f"members such as {brief(next(iter(ranges)))} are read as ranges")

    def written(name: str) -> list[str]:
        checkpoint()
        if name not in ranges:
            return [name]
        prefix, first, last = ranges[name].groups()
        return [prefix + str(number).zfill(len(first)) for number in range(int(first), int(last) + 1)]

    return [[member for name in row for member in written(name)] for row in lists]


def _are_ranges(matches: Iterable[re.Match[str] | None]) -> bool:
    """Whether those of one pool run upwards and do not overlap, as the names 24-101 and 24-102 would."""
    spans = sorted((match[1], int(match[2]), int(match[3])) for match in matches if match)
    ends = [(prefix, end) for prefix, first, last in spans for end in (first, last)]
    return all(a < b for a, b in pairwise(ends))
