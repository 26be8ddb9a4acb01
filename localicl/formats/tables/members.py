"""A design that is given as the members of each pool."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count

import numpy as np

from localicl.arrays import flatten, owners
from localicl.caching import cached_property
from localicl.errors import InputError, brief, setting
from localicl.formats.files import note
from localicl.formats.tables import words
from localicl.formats.tables.asides import note_skipped
from localicl.formats.tables.design import Design
from localicl.formats.tables.grid import Grid, slices, watched
from localicl.formats.tables.names import check_members, distinct, expanded, may_be_single, names_in, unpadded
from localicl.formats.tables.roles import Roles
from localicl.numbers import bit_count
from localicl.runtime.limits import checkpoint


@dataclass(frozen=True)
class Pools:
    #: The name of each pool, if they have names, and the pool that each row of the table speaks of.
    names: list[str]
    of_row: list[int]
    members: list[list[str]]

    @cached_property
    def everyone(self) -> list[str]:
        found: dict[str, str] = {}
        for name in watched(distinct(self.members)):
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
    cells = list(map(unpadded, watched(zip(*map(grid.column, roles.members)))))
    if len(roles.members) > 1 and {row.index("0") > 0 for row in cells if "0" in row} == {True}:
        note("0 is read as a member; where it only fills a row, leave the cell empty")
    is_long = len(set(names)) < len(set(zip(names, cells))) and may_be_single(cells)
    lists = names_in(cells, are_single=is_long)
    check_members(grid, lists)
    if not is_long:
        return Pools(names, list(range(len(lists))), expanded(lists))
    pools: dict[str, list[str]] = {}
    for row, found in enumerate(lists):
        if row and not names[row]:  # A merged cell, or a name that is written only once.
            names[row] = names[row - 1]
        pools.setdefault(names[row], []).extend(found)
    places = {name: place for place, name in enumerate(pools)}
    return Pools(list(pools), [places[name] for name in names], expanded(list(pools.values())))
