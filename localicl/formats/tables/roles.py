"""What each column is for: an input, the label, the rows' names, or nothing."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import takewhile

from localicl.errors import InputError, brief, setting
from localicl.formats.files import listed, note
from localicl.formats.options import Choice, Reading
from localicl.formats.tables import words
from localicl.formats.tables.asides import find_row_names, is_annotation
from localicl.formats.tables.grid import Grid
from localicl.formats.tables.rows import no_header
from localicl.formats.tables.words import BLANK, ENTRY, TEXT, plain, words_of


@dataclass
class Roles:
    #: The columns that have no other role.
    inputs: list[int]
    label: int | None = None
    row_names: int | None = None
    noise: int | None = None
    members: list[int] = field(default_factory=list)

    def take(self, column: int | None) -> int | None:
        if column is not None:
            self.inputs.remove(column)
        return column

    def names_in(self, grid: Grid) -> list[str]:
        return [] if self.row_names is None else grid.column(self.row_names)


def find(grid: Grid, choice: Choice) -> int | None:
    """The column of this name or, failing that, this number. An integer is never a name."""
    if isinstance(choice, str):
        for spell in (str.strip, plain):
            names = list(map(spell, grid.names))
            if choice and spell(choice) in names:
                return names.index(spell(choice))
    numbers = [str(place) for place in range(1, len(grid.names) + 1)]
    return numbers.index(str(choice)) if str(choice) in numbers else None


def _skipped(reading: Reading) -> list[Choice]:
    if reading.skip is None:
        return []
    return [reading.skip] if isinstance(reading.skip, str | int) else list(reading.skip)


def as_far_as_found(grid: Grid, reading: Reading, by_number: bool = False) -> Reading:
    """A second table need not have the columns that the options name, nor have them in the same places."""

    def is_there(choice: Choice | None) -> bool:
        if choice is None or (str(choice).isdigit() and not by_number):
            return False
        return find(grid, choice) is not None

    row_names = reading.row_names if is_there(reading.row_names) else None
    return replace(reading, skip=list(filter(is_there, _skipped(reading))), row_names=row_names)


def assign(grid: Grid, reading: Reading, has_label: bool) -> Roles:
    """Every role but the label's can stay empty. `has_label` is false for a design or queries alone."""
    used = [i for i, name in enumerate(grid.names) if name or grid.contents[i] & ~BLANK]
    roles = Roles(used if grid.has_header or not used else list(range(used[0], used[-1] + 1)))

    def chosen(choice: Choice | None) -> int | None:
        if choice is None:
            return None
        column = find(grid, choice)
        if column is None:
            known = listed(list(map(grid.title, used)))
            raise InputError(f"there is no column {brief(choice)}; it has {known}")
        if column not in roles.inputs:
            raise InputError(f"{grid.title(column)} is empty, or is given two roles")
        return roles.take(column)

    for choice in _skipped(reading):
        chosen(choice)
    roles.label = chosen(reading.label)
    roles.row_names = chosen(reading.row_names)
    roles.noise = chosen(reading.noise_column)
    if (first := chosen(reading.members)) is not None:
        roles.members = _member_columns(grid, roles, first)
    if roles.label is not None and str(reading.label).isdigit() and grid.names[roles.label] == reading.label:
        note(f"the label is {grid.title(roles.label)}, which has that name")
    if has_label and roles.label is None:
        roles.label = roles.take(_named_label(grid, roles.inputs, reading.cutoff is not None))
    if roles.row_names is None:
        roles.row_names = roles.take(find_row_names(grid, roles.inputs))
    if roles.row_names is None and roles.members:  # Before the members, a column names their pool.
        before = (column for column in roles.inputs if column < roles.members[0])
        roles.row_names = roles.take(next((i for i in before if not is_annotation(grid, i)), None))
    if not roles.members:
        check_names(grid, [column for column in roles.inputs if not grid.contents[column] & TEXT])
    if has_label and roles.label is None:
        roles.label = roles.take(_last_label(grid, roles))
    return roles


def _member_columns(grid: Grid, roles: Roles, first: int) -> list[int]:
    """The members run on through the columns that have no name, or the same one."""
    names = ("", words.stem(grid.names[first]))
    after = (column for column in range(first + 1, len(grid.names)) if column in roles.inputs)
    more = list(takewhile(lambda column: words.stem(grid.names[column]) in names, after))
    roles.inputs = [column for column in roles.inputs if column not in more]
    return [first, *more]


def _doubt(grid: Grid, columns: list[int], likeliest: int) -> InputError:
    *others, last = (grid.title(column) for column in sorted(columns))
    return InputError(
        f"{', '.join(others)} or {last} could be the label; "
        f"pick it, as in {setting('label', grid.choice(likeliest))}"
    )


def _named_label(grid: Grid, columns: list[int], wants_cycles: bool) -> int | None:
    named = [column for column in columns if plain(grid.names[column]) in words.LABELS]
    if wants_cycles:
        named = [column for column in columns if words_of(grid.names[column]) & words.CYCLES] or named
    kept = [column for column in columns if column in named or not is_annotation(grid, column)]
    if [plain(grid.names[column]) for column in named] == ["y"] and named[0] != kept[-1]:
        # A y may be a bit like any other, when it follows x or when the last column sounds like a result.
        follows_x = plain(grid.names[max(named[0] - 1, 0)]) == "x"
        if follows_x or _hints_at_label(grid.names[kept[-1]]):
            named.append(kept[-1])
    if len(named) > 1:
        raise _doubt(grid, named, named[-1])
    if named and named[0] != kept[-1] and grid.contents[kept[-1]] & ENTRY:
        note(f"the label is {grid.title(named[0])}")
    return named[0] if named else None


def _hints_at_label(name: str) -> bool:
    """As `PCR result` and `Result (0/1)` do, and `class_a` and `target 2` do not."""
    last = re.split(r"[\s_.-]", plain(name).partition("(")[0].strip(" ?:*"))[-1]
    return last in words.SURE_LABELS


def _last_label(grid: Grid, roles: Roles) -> int:
    """With no usual name to go by, the label is the last column, unless another looks more like one."""
    for row, name in enumerate(roles.names_in(grid)):
        if plain(name) in words.SURE_LABELS:
            advice = setting("transpose")
            raise InputError(f"{grid.row_title(row)} seems to hold the labels; if so, give {advice}")
    kept = [column for column in roles.inputs if not is_annotation(grid, column)]
    stems = [words.stem(grid.names[column]) for column in kept]
    is_alike = len(kept) > 2 and len(set(stems)) == 1 and stems[0] != ""
    has_pools = roles.row_names is not None and grid.names[roles.row_names] != ""
    if not kept or (is_alike and has_pools):  # As in `pool,s1,s2,s3`.
        raise InputError(
            f"no column looks like the label; pick one, as in {setting('label', len(grid.names))}, "
            f"or give a file of labels, as in {setting('results', 'results.csv')}"
        )
    *others, last = kept
    rivals = [i for i in others if _hints_at_label(grid.names[i]) or _has_two_words(grid, i)]
    if len(stems) > 3 and stems.count(stems[-1]) == len(others):  # As in `ill,s1,s2,s3`.
        rivals += [column for column, stem in zip(kept, stems) if stem != stems[-1]]
    if rivals and not _hints_at_label(grid.names[last]):
        raise _doubt(grid, [rivals[0], last], rivals[0])
    if others:
        advice = setting("label", grid.choice(others[0]))
        note(f"the label is taken to be the last, {grid.title(last)}; pick another as in {advice}")
    return last


def _has_two_words(grid: Grid, column: int) -> bool:
    return not grid.contents[column] & ENTRY and len(set(map(plain, grid.column(column))) - {""}) == 2


def check_names(grid: Grid, columns: list[int]) -> None:
    if not grid.has_header:
        return
    for column in columns:
        if not grid.names[column]:
            raise InputError(f"{grid.title(column)} has no name; if there is no header, give {no_header()}")
    for name, times in Counter(grid.names[column] for column in columns).items():
        if times > 1:
            raise InputError(f"{times} columns are named {brief(name)}")
