"""The labels of a table's rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from localicl.arrays import Array
from localicl.errors import InputError, brief, setting
from localicl.formats.files import note
from localicl.formats.options import Reading
from localicl.formats.tables import words
from localicl.formats.tables.grid import Grid
from localicl.formats.tables.roles import Roles
from localicl.formats.tables.words import BLANK, DASH, MINUS_ONE, MISSING, NO, TEXT, YES, ZERO, meaning
from localicl.model.functions import UNSET
from localicl.model.noise import Rate, read_noise
from localicl.numbers import to_fraction


@dataclass(frozen=True, eq=False)
class Labels:
    #: 0, 1 or UNSET for each row of the table.
    values: Array
    #: How the table writes 0: as 0 or as -1.
    negative: int
    rates: dict[int, Rate]


def read_labels(grid: Grid, roles: Roles, reading: Reading) -> Labels:
    column = roles.label
    assert column is not None
    cells = grid.column(column)
    known = _results_among(list(dict.fromkeys(cells)), reading)

    def refusal(cell: str, reason: str) -> InputError:
        return grid.refusal(cells.index(cell), column, reason)

    if reading.cutoff is not None:
        values = _by_cutoff(known, float(to_fraction(reading.cutoff, "cutoff")), refusal)
    elif reading.positive is not None:
        values = _by_word(known, str(reading.positive), refusal)
    else:
        values = _by_meaning(known, refusal)
    default = 0 if reading.blank_negative else UNSET
    negative = -1 if grid.contents[column] & MINUS_ONE and reading.positive is None else 0
    labels = np.array([values.get(cell, default) for cell in cells], np.int8)
    return Labels(labels, negative, {} if roles.noise is None else _rates(grid, roles.noise))


def _results_among(cells: list[str], reading: Reading) -> list[str]:
    """The spellings that give a label. A dash or `none` does so only if no other stands for that label."""
    unknown = BLANK | MISSING
    if reading.cutoff is None and "+" not in cells and any(meaning(cell) & (ZERO | NO) for cell in cells):
        unknown |= DASH
    known = [cell for cell in cells if not meaning(cell) & unknown]
    if reading.positive is not None and len(set(map(words.value, known))) < 2:
        known += [cell for cell in cells if words.plain(cell) == "none"]
    return known


Refusal = Callable[[str, str], InputError]


def _by_meaning(cells: list[str], refusal: Refusal) -> dict[str, int]:
    meanings = {cell: meaning(cell) for cell in cells}
    has_minus = MINUS_ONE in meanings.values()
    for cell, found in meanings.items():
        if found == ZERO and has_minus:
            raise refusal(cell, "is not a label beside -1: use all 0/1 or all ±1")
        if found != TEXT:
            continue
        if len(set(map(words.value, cells))) <= 2:
            advice = f"say which word is 1, as in {setting('positive', cell)}"
        elif (words.number(cell) or 0) > 2:
            advice = f"for cycle thresholds give the highest that is positive, as in {setting('cutoff', 40)}"
        else:
            advice = "leave it empty if the row has no result"
        if set(meanings.values()) == {TEXT}:
            advice += f", or pick another column, as in {setting('label', 1)}"
        raise refusal(cell, f"is not a label such as 0/1, ±1 or positive/negative; {advice}")
    return {cell: int(found == YES) for cell, found in meanings.items()}


def _by_word(cells: list[str], positive: str, refusal: Refusal) -> dict[str, int]:
    distinct = list({words.value(cell): cell for cell in cells}.values())
    others = [cell for cell in distinct if words.value(cell) != words.value(positive)]
    if len(others) > 1:
        reason = f"and {brief(others[0])} cannot both be the label 0, when {brief(positive)} is 1"
        raise refusal(others[1], reason)
    if others and others == distinct:
        note(f"no label is {brief(positive)}, so all are 0")
    return {cell: int(words.value(cell) == words.value(positive)) for cell in cells}


def _by_cutoff(cells: list[str], cutoff: float, refusal: Refusal) -> dict[str, int]:
    """A pool is positive if its signal rose by that cycle. Instruments write 0 or a word if it never did."""
    values = {}
    for cell in cells:
        if cell.startswith(">") and (words.number(cell[1:]) or 0) >= cutoff:
            values[cell] = 0
            continue
        cycles = words.number(cell)
        if cycles is None and not meaning(cell) & (NO | DASH) and words.plain(cell) not in words.NO_CYCLES:
            raise refusal(cell, "is not a cycle threshold such as 31.5, 0 or Undetermined")
        values[cell] = int(cycles is not None and 0 < cycles <= cutoff)
    return values


def _rates(grid: Grid, column: int) -> dict[int, Rate]:
    known: dict[str, Rate] = {}
    rates = {}
    for row, cell in enumerate(grid.column(column)):
        if cell not in known:
            if meaning(cell) & (BLANK | MISSING):
                continue
            text = cell.replace(",", ".")
            is_percent = text.endswith("%") and words.number(text[:-1]) is not None
            rate = Decimal(text[:-1]).scaleb(-2) if is_percent else text
            known[cell] = read_noise(rate, f"{grid.place(row, column)}: the noise")
        rates[row] = known[cell]
    return rates
