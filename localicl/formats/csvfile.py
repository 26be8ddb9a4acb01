"""Tables with a header, a column for each coordinate and one for the label."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

import numpy as np

from localicl.arrays import Array
from localicl.errors import InputError, brief
from localicl.model.families import family_named
from localicl.model.problem import Problem

SEPARATORS = ",;\t|"
LABEL_NAMES = ("y", "label")
EMPTY, WRONG, TRUE, FALSE = 2, 3, 4, 5
_WORDS = {"": EMPTY} | dict.fromkeys(["true", "yes"], TRUE) | dict.fromkeys(["false", "no"], FALSE)
_ENTRY = re.compile(r"([+-]?[01])(?:[.,]0*)?(?:e[+-]?0+)?")
_INDEX_NAME = re.compile(r"|unnamed: \d+")

Row = tuple[int, list[str]]


@lru_cache(maxsize=1024)
def _code(cell: str) -> int:
    text = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
    return int(match[1]) if (match := _ENTRY.fullmatch(text)) else _WORDS.get(text, WRONG)


def _rows(text: str, separator: str, limit: int | None = None) -> list[Row]:
    """The rows that hold anything, each with its line."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return list(islice(((reader.line_num, row) for row in reader if any(map(str.strip, row))), limit))
    except csv.Error as error:
        if limit:
            return []
        raise InputError(f"line {reader.line_num}: {error}") from None


def _separator(text: str) -> str:
    """The one that yields the most cells that look like entries, and then the most cells."""

    def merit(separator: str) -> tuple[int, int]:
        cells = [cell for _, row in _rows(text, separator, 20) for cell in row]
        return sum(_code(cell) != WRONG for cell in cells), len(cells)

    return max(SEPARATORS, key=merit)


def _is_data(row: list[str]) -> bool:
    codes = [code for code in map(_code, row) if code != EMPTY]
    return 2 * codes.count(WRONG) < len(codes) or all(re.fullmatch(r"[-+\d.,\s]*", cell) for cell in row)


def _is_counting(row: list[str]) -> bool:
    """Whether it is a header such as pandas writes for unnamed columns: 0, 1, 2, ..., y."""
    cells = [cell.strip() for cell in row if cell.strip() and cell.strip().lower() not in LABEL_NAMES]
    counts = any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1))
    return counts and (_has_label(row) or len(cells) > 2)


@dataclass(frozen=True)
class Sheet:
    names: list[str]
    #: The 1-based place of each column in the file.
    places: list[int]
    rows: list[Row]
    codes: Array

    @staticmethod
    def parse(text: str) -> Sheet:
        rows = _rows(text, _separator(text))
        if not rows:
            raise InputError("the file is empty")
        first = next(
            (i for i, (_, row) in enumerate(rows) if _is_data(row) and not _is_counting(row)), len(rows)
        )
        if not first:
            raise InputError(
                f"line {rows[0][0]} holds data, but a header that names the columns must come first"
            )
        # The header is the fullest row above the data. What is above it is a title.
        top = max(range(first), key=lambda i: (sum(map(bool, rows[i][1])), _has_label(rows[i][1]), i))
        line, header = rows[top]
        rows, width = rows[top + 1 :], len(header)
        for number, row in rows:
            if len(row) < width - 1 or any(map(str.strip, row[width:])):
                raise InputError(
                    f"line {number} has {len(row)} cells, but the header on line {line} has {width}"
                )
            if len(row) < width and header[-1].strip():
                raise InputError(
                    f"line {number} has {len(row)} cells, not {width}; end a query with an empty label"
                )
            row[:] = [*row, ""][:width]
        cells = (_code(cell) for _, row in rows for cell in row)
        codes = np.fromiter(cells, np.int8, len(rows) * width).reshape(len(rows), width)
        names = [name.strip() for name in header]
        keep = [i for i in range(width) if names[i] or (codes[:, i] != EMPTY).any()]
        while len(keep) > 1 and _INDEX_NAME.fullmatch(names[keep[0]].lower()) and names[keep[-1]]:
            if len({row[keep[0]] for _, row in rows}) < len(rows):
                break
            del keep[0]
        for i in keep:
            if not names[i]:
                raise InputError(
                    f"line {line}, column {i + 1}: the column has no name; is the header missing?"
                )
        for name, times in Counter(names[i] for i in keep).most_common(1):
            if times > 1:
                raise InputError(f"line {line}: {times} columns are named {brief(name)}")
        return Sheet([names[i] for i in keep], [i + 1 for i in keep], rows, codes[:, keep])

    def refuse(self, wrong: Array, columns: list[int], expected: str) -> None:
        for row, at in np.argwhere(wrong)[:1].tolist():
            (line, cells), place, name = self.rows[row], self.places[columns[at]], self.names[columns[at]]
            raise InputError(
                f"line {line}, column {place} ({brief(name)}): {brief(cells[place - 1])} is not {expected}"
            )

    def inputs(self, columns: list[int]) -> Array:
        matrix = self.codes[:, columns]
        self.refuse(matrix > 1, columns, "-1, 0 or 1")
        return matrix


def _has_label(row: list[str]) -> bool:
    return any(cell.strip().lower() in LABEL_NAMES for cell in row)


def parse_csv(text: str, class_name: str | None) -> Problem:
    if class_name is None:
        raise InputError("a table does not say its class; give one, as in --class perceptron")
    sheet = Sheet.parse(text)
    named = [i for i, name in enumerate(sheet.names) if name.lower() in LABEL_NAMES]
    if len(named) > 1:
        raise InputError(f"both {' and '.join(sheet.names[i] for i in named)} could be the label; rename one")
    label = named[0] if named else len(sheet.names) - 1
    columns = [i for i in range(len(sheet.names)) if i != label]
    X, y = sheet.inputs(columns), sheet.codes[:, label]
    negative = -1 if (y == -1).any() else 0
    sheet.refuse(
        ((y == WRONG) | (y == -1 - negative))[:, None], [label], "a label: use all 0/1, all ±1, or true/false"
    )
    y, known = np.where(y == TRUE, 1, np.where(y == FALSE, negative, y)), y != EMPTY
    problem = Problem.of(family_named(class_name, len(columns)), X[known], y[known], queries=X[~known])
    return replace(problem, names={bit: sheet.names[i] for bit, i in enumerate(columns, 1)})


def parse_csv_queries(text: str, problem: Problem) -> Array:
    """Columns are matched to the problem's by name or, if it has none, by their numbers or order."""
    sheet = Sheet.parse(text)
    if not problem.names:
        columns = [i for i, name in enumerate(sheet.names) if name.lower() not in LABEL_NAMES]
        if len(columns) != problem.n:
            raise InputError(f"there are {len(columns)} columns, but the problem has {problem.n} bits")
        numbers = [re.search(r"[0-9]{1,9}$", sheet.names[i]) for i in columns]
        if all(numbers):
            columns = [i for _, i in sorted(zip((int(number[0]) for number in numbers if number), columns))]
        return sheet.inputs(columns)
    wanted = [problem.name(bit + 1) for bit in range(problem.n)]
    spell = (
        str
        if set(wanted) <= set(sheet.names) or len({w.lower() for w in wanted}) < len(wanted)
        else str.lower
    )
    places = {spell(name): i for i, name in enumerate(sheet.names)}
    for name in wanted:
        if spell(name) not in places:
            raise InputError(f"the column {brief(name)} of the context is missing")
    if len(sheet.names) > problem.n + 1:
        extra = sorted(places.keys() - set(map(spell, wanted)))
        raise InputError(f"the context has no columns {brief(extra)}")
    return sheet.inputs([places[spell(name)] for name in wanted])
