"""One sheet of a workbook, as comma-separated text with a line for each row."""

from __future__ import annotations

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from localicl.errors import BackendFailed, InputError, brief, setting, unknown
from localicl.formats.files import Path, byte_pieces, check_length, gathered, listed
from localicl.runtime.worker import isolated

#: In an .xlsx sheet, a cell with a formula and no result. A result that is empty text has the type "str".
_UNCALCULATED = rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'


def read_sheet(path: Path, sheet: str | int | None, option: str) -> list[str]:
    """`option` is the setting that chooses the sheet."""
    data = b"".join(gathered(byte_pieces(path)))
    try:
        # calamine reads a whole sheet in one call, and aborts if that does not fit. A worker can be stopped.
        filled, lines = isolated("the workbook's reader", _lines, data, sheet)
    except BackendFailed as error:
        raise InputError(f"cannot read it; is there a stray cell far from the table? {error}") from None
    if len(filled) > 1:
        names = listed(list(map(brief, filled)))
        raise InputError(f"it has the sheets {names}; choose one, as in {setting(option, filled[0])}")
    check_length(sum(map(len, lines)))
    return lines


def _lines(data: bytes, sheet: str | int | None) -> tuple[list[str], list[str]]:
    """The sheets that may be meant and, if there is one, its lines."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is None:
            tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
            names = [tab.name for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
        else:
            names = [_named(sheet, book.sheet_names)]
        filled = [found for found in map(book.get_sheet_by_name, names) if found.height]
    except CalamineError as error:
        raise InputError(f"cannot read it as a workbook: {error}") from None
    if len(filled) == 1:
        _refuse_uncalculated(data, book.sheet_names.index(filled[0].name) + 1)
    return [found.name for found in filled], list(_as_text(filled[0])) if len(filled) == 1 else []


def _refuse_uncalculated(data: bytes, number: int) -> None:
    """Scripts save formulas without their results, which calamine would give as empty cells."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheet = archive.read(f"xl/worksheets/sheet{number}.xml")
        if b"</f>" in sheet and (cell := re.search(_UNCALCULATED, sheet)):
            raise InputError(
                f"the formula in cell {cell[1].decode()} has no saved result; "
                "open the workbook in a spreadsheet program and save it"
            )


def _named(sheet: str | int, names: list[str]) -> str:
    by_name = [name for name in names if name.strip().casefold() == str(sheet).strip().casefold()]
    by_number = [name for place, name in enumerate(names, 1) if str(place) == str(sheet)]
    found = by_name + by_number if isinstance(sheet, str) else by_number + by_name
    if not found:
        raise InputError(unknown("sheet", sheet, map(brief, names)))
    return found[0]


def _as_text(sheet: Any) -> Iterator[str]:
    for row in sheet.to_python(skip_empty_area=False, preserve_errors=True):
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow(map(_text, row))
        yield line.getvalue()


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # The digits that a spreadsheet shows.
    return " ".join(str(getattr(cell, "value", cell)).split())  # An error such as #N/A has a value.
