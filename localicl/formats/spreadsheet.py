"""CSV that a spreadsheet opens without rounding long numbers or running names as formulas."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from localicl.formats.files import Path, printable, write_text

#: Rows are turned into text a column at a time, in batches that stay in the processor's cache.
BATCH_ROWS = 200

#: What a spreadsheet would change: a long integer, a fraction, or an exponent past a double's.
_FRAGILE_NUMBER = re.compile(r"-?\d{16,}|-?\d+/.*|[-.\d]+[eE][+-]?\d{3,}")
_FORMULA_SIGNS = ("=", "+", "-", "@")


def write_csv(path: Path, records: Iterable[dict[str, Any]]) -> None:
    """The records all have the same keys. A cell that must stay as it is starts with an apostrophe."""
    records = iter(records)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    while batch := list(islice(records, BATCH_ROWS)):
        if not text.tell():
            writer.writerow(batch[0])
        columns = zip(*(record.values() for record in batch))
        writer.writerows(zip(*map(_column, columns)))
    write_text(path, text.getvalue())


def _column(values: Sequence[Any]) -> Sequence[Any]:
    """All are of one type, or None. A list is written with spaces between its items."""
    kinds = set(map(type, values))
    if list in kinds:
        values = [" ".join(map(str, value)) if value else None for value in values]
    elif dict in kinds:
        values = list(map(str, values))
    elif str not in kinds:
        return values
    cells = {text: text and _guarded(text) for text in set(values)}
    return list(map(cells.get, values))


def _guarded(text: str) -> str:
    text = printable(text)
    is_fragile = text.lstrip().startswith(_FORMULA_SIGNS) or _FRAGILE_NUMBER.fullmatch(text)
    return f"'{text}" if is_fragile else text
