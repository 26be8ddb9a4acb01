"""Which format a file is in."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import chain

from localicl.errors import InputError
from localicl.formats.files import WORKBOOKS, Path, gathered, suffix, text_pieces

#: The format for each extension. Every table counts as "csv".
FORMATS = {
    ".json": "json",
    **dict.fromkeys([".csv", ".tsv", *WORKBOOKS], "csv"),
    **dict.fromkeys([".cnf", ".dimacs", ".wcnf", ".pcnf", ".wpcnf", ".pwcnf", ".xcnf"], "dimacs"),
}
#: A CNF's header, or so many comments that it may be yet to come.
_DIMACS = re.compile(r"^[ \t]*p[ \t]+[pw]*cnf\b|\A(?:c .*\n){1000}", re.IGNORECASE | re.MULTILINE)


def opened(path: Path, encoding: str | None) -> tuple[str, str, Iterable[str]]:
    """The format, by the file's name or else by its text; the start of the text; and all of it."""
    kind = FORMATS.get(suffix(path))
    if suffix(path) in WORKBOOKS:
        return "csv", "", ()
    # Old DIMACS files have comments in all sorts of encodings, and only comments may have such bytes.
    pieces = text_pieces(path, encoding, "replace" if kind == "dimacs" else "strict")
    head = gathered(_until_filled(pieces))
    if not head[-1].strip():
        raise InputError("the file is empty")
    if kind is None:
        kind = "json" if head[-1].lstrip()[0] in "{[" else "dimacs" if _DIMACS.search(head[-1]) else "csv"
    return kind, head[-1], chain(head, pieces)


def _until_filled(pieces: Iterable[str]) -> Iterable[str]:
    for piece in pieces:
        yield piece
        if piece.strip():
            return
