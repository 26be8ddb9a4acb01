"""What each column is for: an input, the label, the rows' names, or nothing."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from localicl.errors import InputError, brief, setting
from localicl.formats.files import listed, note
from localicl.formats.options import Choice, Reading
from localicl.formats.tables import words
from localicl.formats.tables.grid import Grid
from localicl.formats.tables.rows import no_header
from localicl.formats.tables.words import BLANK, DASH, ENTRY, NO, TEXT, YES, ZERO, number, plain, words_of

#: A column of totals is told by this many rows.
_SUMMED_ROWS = 100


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


def find(grid: Grid, choice: Choice) -> int | None:
    """The column of this name or, failing that, this number. An integer is never a name."""
    if isinstance(choice, str):
        for spell in (str.strip, plain):
            names = list(map(spell, grid.names))
            if choice and spell(choice) in names:
                return names.index(spell(choice))
    numbers = [str(place) for place in range(1, len(grid.names) + 1)]
    return numbers.index(str(choice)) if str(choice) in numbers else None


def skipped_by(reading: Reading) -> list[Choice]:
    if reading.skip is None:
        return []
    return [reading.skip] if isinstance(reading.skip, str | int) else list(reading.skip)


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

    for choice in skipped_by(reading):
        chosen(choice)
    roles.label = chosen(reading.label)
    roles.row_names = chosen(reading.row_names)
    roles.noise = chosen(reading.noise_column)
    if (first := chosen(reading.members)) is not None:
        roles.members = _member_columns(grid, roles, first)
    if (
        roles.label is not None
        and str(reading.label).isdigit()
        and str(roles.label + 1) != str(reading.label)
    ):
        note(f"the label is {grid.title(roles.label)}, which has that name")
    if has_label and roles.label is None:
        roles.label = roles.take(_named_label(grid, roles.inputs, reading.cutoff is not None))
    if roles.row_names is None:
        roles.row_names = roles.take(_row_names(grid, roles.inputs))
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
    kept = [column for column in columns if column in named or not _is_annotation(grid, column)]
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
    return bool(words_of(name) & words.LABELS - {"y"})


def _last_label(grid: Grid, roles: Roles) -> int:
    """With no usual name to go by, the label is the last column, unless another looks more like one."""
    kept = [column for column in roles.inputs if not _is_annotation(grid, column)]
    stems = [words.stem(grid.names[column]) for column in kept]
    names = [] if roles.row_names is None else grid.column(roles.row_names)
    for row, name in enumerate(names):
        if plain(name) in words.LABELS - {"y"}:
            raise InputError(
                f"{grid.row_title(row)} seems to hold the labels; if so, give {setting('transpose')}"
            )
    is_design = (
        len(kept) > 2 and len(set(stems)) == 1 and stems[0] and names and grid.names[roles.row_names or 0]
    )
    if not kept or is_design:  # As in `pool,s1,s2,s3`.
        raise InputError(
            f"no column looks like the label; pick one, as in {setting('label', len(grid.names))}, "
            f"or give a file of labels, as in {setting('results', 'results.csv')}"
        )
    rivals = [
        column
        for column in kept[:-1]
        if _hints_at_label(grid.names[column])
        or (not grid.contents[column] & ENTRY and len(set(map(plain, grid.column(column))) - {""}) == 2)
    ]
    if len(stems) > 3 and stems.count(stems[-1]) == len(stems) - 1:  # As in `ill,s1,s2,s3`.
        rivals += [column for column, stem in zip(kept, stems) if stem != stems[-1]]
    if rivals and not _hints_at_label(grid.names[kept[-1]]):
        raise _doubt(grid, [rivals[0], kept[-1]], rivals[0])
    if len(kept) > 1:
        advice = setting("label", grid.choice(kept[0]))
        note(f"the label is taken to be the last, {grid.title(kept[-1])}; pick another as in {advice}")
    return kept[-1]


def _row_names(grid: Grid, columns: list[int]) -> int | None:
    """Of several, such as pandas' index and the pools' names, the first that has a name."""
    candidates = [column for column in columns if column == columns[0] or grid.contents[column] & TEXT]
    found = (column for column in candidates if _names_rows(grid, column, column == columns[0]))
    first = next(found, None)
    if first is None or _is_usual_for_names(grid.names[first]):
        is_index = first is not None and _is_index(grid.names[first])
        second = next(found, None) if is_index and grid.has_header else None
        return second if second is not None and _is_usual_for_names(grid.names[second]) else first
    note(f"{grid.title(first)} is taken to name the rows")
    return first


def _is_index(name: str) -> bool:
    """Whether it is what pandas, or a spreadsheet, puts above the rows' numbers."""
    return words.stem(name) in ("", "unnamed:") and number(name) is None


def _is_usual_for_names(name: str) -> bool:
    return words_of(name) <= words.ROW_NAMES or "id" in words_of(name)


def _names_rows(grid: Grid, column: int, is_first: bool) -> bool:
    name = grid.names[column]
    texts = grid.texts.get(column, {})
    if _is_annotation(grid, column) or words_of(name) & (words.CYCLES | words.MEMBERS):
        return False
    if not texts and len(grid) > 2:
        return False
    cells = grid.column(column)
    is_distinct = len(set(cells)) == len(cells)
    is_text = 2 * len(texts) > len(cells)
    if grid.has_header and is_first and _is_index(name):
        return is_distinct or is_text
    is_rising = all(map(str.isdigit, cells)) and is_distinct and cells == sorted(cells, key=words.natural)
    if words_of(name) and _is_usual_for_names(name) and words.stem(name) == plain(name).rstrip("."):
        return is_text or (is_distinct and bool(texts)) or (is_rising and len(cells) != 1)
    if is_rising:
        return len(cells) > 2 and (is_first or int(cells[-1][:18]) <= len(cells))
    is_wordy = all(number(text) is None for text in texts.values())
    return is_distinct and is_text and is_wordy and (is_first or not grid.has_header)


def _is_annotation(grid: Grid, column: int) -> bool:
    """Whether it holds remarks, dates or totals. A bit may have such a name, but then it holds entries."""
    name = words_of(grid.names[column])
    is_named = bool(name) and name <= words.ASIDES and not any(map(str.isdigit, grid.names[column]))
    texts = grid.texts.get(column)
    if texts:
        is_wordy = 2 * len(texts) >= len(grid) or not grid.contents[column] & YES
        if is_named or (is_wordy and name & words.ASIDES):
            return True
        return all(map(words.DATE.fullmatch, texts.values())) or _sums_the_rows(grid, column)
    if not is_named or not len(grid):
        return False
    if name & words.REMARKS:
        return any(number(cell) is None for cell in set(grid.column(column)))
    return not grid.contents[column] & ENTRY or bool(name & words.TOTALS and _sums_the_rows(grid, column))


def _sums_the_rows(grid: Grid, column: int) -> bool:
    """Whether it has the sum of each of the first rows' entries, with or without the label."""
    rows = range(min(len(grid), _SUMMED_ROWS))
    claims = [number(grid.cell(row, column)) for row in rows]
    if None in claims or len(rows) < 2 or claims == [row + 1 for row in rows]:
        return False
    others = [other for other, flags in enumerate(grid.contents) if other != column and not flags & TEXT]
    values = grid.values[grid.codes[: len(rows)]].astype(np.int64)
    totals = values[:, others].sum(axis=1)
    labels = [other for other in others if plain(grid.names[other]) in words.LABELS] or others[-1:]
    choices = [totals, *(totals - values[:, label] for label in labels)]
    return len(others) > 2 and any(choice.tolist() == claims for choice in choices)


def drop_asides(grid: Grid, columns: list[int], one_hot: bool) -> list[int]:
    """The columns that can be inputs. One that has entries stays, so that a slip in it is refused."""
    has_zeros = any(grid.contents[column] & (ZERO | NO) for column in columns)

    def is_aside(column: int) -> bool:
        contents = grid.contents[column]
        name = words_of(grid.names[column])
        if _is_annotation(grid, column) or (contents & TEXT and name & words.CYCLES):
            return True
        if not contents & TEXT:
            return contents == BLANK and has_zeros and not grid.names[column][-1:].isdigit()
        if name & words.MEMBERS and not any(map(number, grid.texts[column].values())):
            return False
        if _names_rows(grid, column, column == columns[0]):
            return True
        # A lone character or a fraction is more likely an entry that we do not know than a remark.
        texts = set(grid.texts[column].values())
        is_remark = any(len(text) > 1 and abs(number(text) or 1) >= 1 for text in texts)
        return is_remark and not one_hot and not contents & ENTRY & ~DASH

    asides = [column for column in columns if is_aside(column)]
    kept = sorted(set(columns) - set(asides))
    if not kept and any(grid.contents[column] & TEXT for column in asides):
        return [column for column in asides if not _is_annotation(grid, column)]
    note_skipped(grid, asides)
    for column in kept:
        name = plain(grid.names[column])
        if name in words.ASIDES | words.ROW_NAMES and not grid.contents[column] & TEXT:
            note(
                f"{grid.title(column)} is read as a bit; {setting('skip', grid.choice(column))} leaves it out"
            )
    return kept


def note_skipped(grid: Grid, columns: list[int]) -> None:
    if columns:
        note(f"skipped {listed(list(map(grid.title, columns)))}, as no input")


def check_names(grid: Grid, columns: list[int]) -> None:
    if not grid.has_header:
        return
    for column in columns:
        if not grid.names[column]:
            raise InputError(
                f"{grid.title(column)} has no name; is the header missing? {no_header()} says so"
            )
    for name, times in Counter(grid.names[column] for column in columns).items():
        if times > 1:
            raise InputError(f"{times} columns are named {brief(name)}")
