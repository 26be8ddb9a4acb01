"""A design that is given as the members of each pool."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, count, pairwise

import numpy as np

from localicl.arrays import flatten, owners
from localicl.caching import cached_property
from localicl.errors import InputError, brief, setting
from localicl.formats.files import note
from localicl.formats.tables import words
from localicl.formats.tables.asides import note_skipped
from localicl.formats.tables.design import Design
from localicl.formats.tables.grid import Grid, slices, watched
from localicl.formats.tables.roles import Roles
from localicl.model.inputs import bit_count
from localicl.runtime.limits import checkpoint, reserve

#: Such as 1-8, S1-S8 or S1-8; and the other ways to write the dash.
_RANGE = re.compile(r"(\D*?)([0-9]{1,9})\s*[-\N{EN DASH}]\s*\1?([0-9]{1,9})")
_THROUGH = re.compile(r"(?<=[0-9])(?: *\.{2,3} *| +(?:to|[-\N{EN DASH}]) +)(?=\D*[0-9])")
_MARKS = r"[,;|+&\n]|\sand\s"
#: Several names whatever parts the others: `S1 S2`, `S1/S2` or `1 2`. A sample's number may be 17/24.
_SERIES = re.compile(r"([^\W\d]+)[0-9]+(?:[\s/]+\1[0-9]+)+|[0-9]+(?:\s+[0-9]+)+")
_WORDS_WITH_NUMBERS = re.compile(r"([^\W\d]+) [0-9]+(?:\s+\1 [0-9]+)*")
#: As a workbook's date is read.
_DATE = re.compile(r"[0-9]{4}-[01][0-9]-[0-3][0-9]")
#: What a member costs while it is in a list.
_MEMBER_BYTES = 70


@dataclass(frozen=True)
class Pools:
    #: The name of each pool, if they have names, and the pool that each row of the table speaks of.
    names: list[str]
    of_row: list[int]
    members: list[list[str]]

    @cached_property
    def everyone(self) -> list[str]:
        found: dict[str, str] = {}
        for name in watched(_distinct(self.members)):
            other = found.setdefault(words.value(name), name)
            if other != name:
                raise InputError(f"the members {brief(other)} and {brief(name)} may be one; spell them alike")
        checkpoint()
        return sorted(found.values(), key=words.natural)

    def transposed(self) -> Pools:
        """From a list of the pools that each sample went into."""
        pools: dict[str, list[str]] = {name: [] for name in self.everyone}
        for sample, names in watched(zip(self.names or map(str, count(1)), self.members)):
            for name in names:
                pools[name].append(sample)
        return Pools(list(pools), [], list(pools.values()))

    def design(self, names: list[str], is_signed: bool) -> Design:
        bits = {words.value(name): bit for bit, name in enumerate(watched(names))}
        for name in watched(self.everyone):
            if words.value(name) not in bits:
                raise InputError(f"the context has no member {brief(name)}")
            bits[name] = bits[words.value(name)]
        design = Design.zeros(len(self.members), bit_count(len(names)), is_signed)
        for rows in slices(len(design), design.width):
            starts, columns = flatten([[bits[name] for name in pool] for pool in self.members[rows]])
            matrix = np.zeros((len(starts) - 1, design.width), bool)
            matrix[owners(starts), columns] = True
            design.plus[rows] = np.packbits(matrix, axis=1)
            if is_signed:
                design.minus[rows] = np.packbits(~matrix, axis=1)
        return design


def read_pools(grid: Grid, roles: Roles, is_transposed: bool) -> Pools:
    pools = _listed_pools(grid, roles)
    note_skipped(grid, roles.inputs)
    return pools.transposed() if is_transposed else pools


def _listed_pools(grid: Grid, roles: Roles) -> Pools:
    """A row lists members in one cell or in several, or adds one member to the pool that it names."""
    for column in roles.inputs:
        if not grid.names[column]:
            raise InputError(
                f"{grid.title(column)} has no name, so a list of members may have spilt over; "
                f"put each list in quotes, or give {setting('skip', column + 1)}"
            )
    names = [name.rstrip(":") for name in roles.names_in(grid)]
    cells = list(map(_unpadded, watched(zip(*map(grid.column, roles.members)))))
    if len(roles.members) > 1 and {row.index("0") > 0 for row in cells if "0" in row} == {True}:
        note("0 is read as a member; where it only fills a row, leave the cell empty")
    is_parted = any(len(row) > 1 or re.search(_MARKS, "".join(row)) for row in watched(cells))
    is_long = len(set(names)) < len(set(zip(names, cells))) and not is_parted and not _has_lists(cells)
    # A space may be within a name, unless nothing else can be parting them.
    parting = re.compile(_MARKS if is_parted or is_long else _spaces_between(cells))
    lists = [_parted(row, parting) for row in watched(cells)]
    _check_members(grid, lists)
    if not is_long:
        return Pools(names, list(range(len(lists))), _expanded(lists))
    pools: dict[str, list[str]] = {}
    for row, found in enumerate(lists):
        if row and not names[row]:  # A merged cell, or a name that is written only once.
            names[row] = names[row - 1]
        pools.setdefault(names[row], []).extend(found)
    places = {name: place for place, name in enumerate(pools)}
    return Pools(list(pools), [places[name] for name in names], _expanded(list(pools.values())))


def _check_members(grid: Grid, lists: list[list[str]]) -> None:
    names = _distinct(lists)
    are_all_dates = all(map(_DATE.fullmatch, names))
    for name in names:
        if name.startswith("-") or words.meaning(name) == words.MISSING:
            reason = "is not a member's name"
        elif _DATE.fullmatch(name) and not are_all_dates:
            reason = "is a date; if a spreadsheet made it of a range such as 1-4, type that again as text"
        else:
            continue
        row = next(row for row, found in enumerate(lists) if name in found)
        raise InputError(f"{grid.row_title(row)}: {brief(name)} {reason}")


def _unpadded(row: tuple[str, ...]) -> tuple[str, ...]:
    """Without the NA or the dashes that fill up a short row."""
    cells = list(filter(None, row))
    while len(cells) > 1 and cells[-1] != "?" and words.meaning(cells[-1]) & (words.MISSING | words.DASH):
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
        for part in parting.split(_THROUGH.sub("-", cell.strip("[]{}"))):
            name = part.strip(" '\"")
            names += re.split(r"[\s/]+", name) if _SERIES.fullmatch(name) else [name]
    return list(filter(None, names))


def _distinct(lists: list[list[str]]) -> dict[str, None]:
    return dict.fromkeys(chain.from_iterable(watched(lists)))


def _has_lists(cells: list[tuple[str, ...]]) -> bool:
    """Whether spaces part numbered members, as in `S1 S2` but not in `Sample 1` or `Ann Lee`."""
    return any(re.search(r"[0-9]\s.*[0-9]$", cell) for row in watched(cells) for cell in row)


def _expanded(lists: list[list[str]]) -> list[list[str]]:
    """With ranges written out, if all that look like one make sense as one."""
    ranges = {name: match for name in watched(_distinct(lists)) if (match := _RANGE.fullmatch(name))}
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
