"""Exact solutions of sparse linear systems over the rationals."""

from __future__ import annotations

import math
from collections import defaultdict
from heapq import heapify, heappop, heappush
from typing import Any

Row = dict[int, int]

#: The column of a row that holds its right-hand side.
RIGHT = -1
#: Sparse elimination stops at the first pivot that would touch more entries than this.
MAX_FILL = 600


def solve_exactly(rows: list[Row], width: int) -> tuple[list[int], int] | None:
    """A solution as numerators over one denominator, or None if there is none.

    Rare columns are eliminated first, which costs little. FLINT takes the dense core that remains.
    """
    from flint import fmpq

    pivots, core = _eliminate(rows)
    known = _solve_core(core)
    if known is None:
        return None
    values = [known.get(column, fmpq()) for column in range(width)]
    for column, row in reversed(pivots):
        rest = sum(
            (values[other] * entry for other, entry in row.items() if other not in (column, RIGHT)), fmpq()
        )
        values[column] = (row.get(RIGHT, 0) - rest) / row[column]
    denominator = math.lcm(*(int(value.q) for value in values))
    return [int(value.p) * (denominator // int(value.q)) for value in values], denominator


def _eliminate(rows: list[Row]) -> tuple[list[tuple[int, Row]], list[Row]]:
    """The pivots as (column, row) in order, and the rows that are left. `rows` is used up."""
    holders: dict[int, set[int]] = defaultdict(set)
    for i, row in enumerate(rows):
        for column in row:
            holders[column].add(i)
    pivots = []
    queue = [(len(own), column) for column, own in holders.items() if column != RIGHT]
    heapify(queue)
    while queue:
        count, column = heappop(queue)
        if count < len(holders[column]):
            heappush(queue, (len(holders[column]), column))
        elif holders[column]:
            chosen = min(holders[column], key=lambda i: len(rows[i]))
            if (len(holders[column]) - 1) * len(rows[chosen]) > MAX_FILL:
                continue
            pivot = rows[chosen]
            rows[chosen] = {}
            pivots.append((column, pivot))
            for other in pivot:
                holders[other].discard(chosen)
            for i in list(holders[column]):
                rows[i] = _cancelled(rows[i], pivot, column)
                for other in pivot:
                    if other in rows[i]:
                        holders[other].add(i)
                    else:
                        holders[other].discard(i)
    return pivots, [row for row in rows if row]


def _cancelled(row: Row, pivot: Row, column: int) -> Row:
    """The combination of the row and the pivot that is 0 in the column, in lowest terms."""
    common = math.gcd(row[column], pivot[column])
    times, less = pivot[column] // common, row[column] // common
    result = {other: entry * times for other, entry in row.items()}
    for other, entry in pivot.items():
        result[other] = result.get(other, 0) - less * entry
    common = math.gcd(*result.values())
    return {other: entry // common for other, entry in result.items() if entry}


def _solve_core(rows: list[Row]) -> dict[int, Any] | None:
    from flint import fmpq, fmpz_mat

    columns = [*sorted({column for row in rows for column in row} - {RIGHT}), RIGHT]
    places = {column: j for j, column in enumerate(columns)}
    matrix = fmpz_mat(len(rows), len(columns))
    for i, row in enumerate(rows):
        for column, entry in row.items():
            matrix[i, places[column]] = entry
    # Over the rationals M^T M has the same row space as M, and far fewer rows.
    echelon, denominator, rank = (matrix.transpose() * matrix if len(rows) > len(columns) else matrix).rref()
    solution = {}
    j = 0
    for i in range(rank):
        while not echelon[i, j]:
            j += 1
        solution[columns[j]] = fmpq(echelon[i, len(columns) - 1], denominator)
    return None if RIGHT in solution else solution
