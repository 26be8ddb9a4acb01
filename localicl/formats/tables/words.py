"""What people write in cells and above columns, and what they mean by it."""

from __future__ import annotations

import re
import unicodedata

# The meanings of a cell are flags, so that one byte says which occur in a column.
BLANK, MISSING, YES, NO, DASH, ZERO, MINUS_ONE, TEXT = (1 << shift for shift in range(8))
#: The cells that give a value.
ENTRY = YES | NO | DASH | ZERO | MINUS_ONE

_MEANINGS = {
    "": BLANK,
    **dict.fromkeys(["?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none"], MISSING),
    **dict.fromkeys(["+", "x", "×", "✓", "✔", "y", "yes", "t", "true"], YES),
    **dict.fromkeys(["pos", "pos.", "positive", "present", "detected"], YES),
    **dict.fromkeys(["n", "no", "f", "false", "neg", "neg.", "negative", "absent", "not detected"], NO),
    "-": DASH,
}
_UNITS = {1: YES, 0: ZERO, -1: MINUS_ONE}
_DASHES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}", "---")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[+-]?[0-9]{1,3})?")
_UNIT = re.compile(r"([+-]?[01])(?:[.,]0*)?(?:e[+-]?0+)?")
_WORD = re.compile(r"[^\W\d_]+")
DATE = re.compile(r"\d{1,4}([-/.])(?:\d{1,2}|[a-z]{3})\1\d{1,4}\b.*|\d{1,2}:\d\d\b.*", re.IGNORECASE)

#: The names of a label column. A y, unlike the others, can be a bit or an entry too.
SURE_LABELS = {"label", "labels", "result", "results", "class", "target", "outcome"}
LABELS = SURE_LABELS | {"y"}
ROW_NAMES = {"id", "name", "pool", "test", "tube", "well", "sample", "example", "case", "query", "row"}
ROW_NAMES |= {"index", "number", "no", "nr", "unnamed", "patient", "subject", "barcode"}
MEMBERS = {"members", "samples", "specimens"}
TOTALS = {"total", "totals", "subtotal", "sum", "sums", "count", "mean", "average"}
TOTALS |= {"gesamt", "summe", "somme", "suma", "totale", "totaal", "σ"}
#: Words that may stand beside those in the name of a row of totals.
QUALIFIERS = {"grand", "sub", "overall", "all", "column", "columns", "row", "rows", "of", "per", "positives"}
REMARKS = {"remark", "remarks", "comment", "comments", "note", "notes"}
#: Columns with these words in their names are no inputs, unless they hold nothing but entries.
ASIDES = REMARKS | TOTALS | {"date", "time", "timestamp", "size", "operator", "technician"}
ASIDES |= {"plate", "run", "batch", "replicate", "day"}
#: What laboratories call a PCR's cycle threshold, and what they write where there is none.
CYCLES = {"ct", "cq", "cp"}
NO_CYCLES = {"undetermined", "undet", "nd", "no ct", "no cq"}
#: What a PCR instrument calls the column that says which gene a result is for.
ASSAYS = {"target", "detector", "gene", "assay", "fluor", "reporter"}


def plain(cell: str) -> str:
    """Without the case, the spacing, and the apostrophe that keeps a spreadsheet's cell as text."""
    text = " ".join(cell.split()).casefold().removeprefix("'")
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_DASHES)


def meaning(cell: str) -> int:
    text = plain(cell)
    match = _UNIT.fullmatch(text)
    return _UNITS[int(match[1])] if match else _MEANINGS.get(text, TEXT)


def number(cell: str) -> float | None:
    text = plain(cell)
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def value(cell: str) -> str:
    """One spelling for cells that say the same, such as `2`, `2.0` and `02`."""
    return re.sub(r"^0*([0-9]+?)(?:[.,]0*)?$", r"\1", plain(cell))


def words_of(name: str) -> set[str]:
    return set(_WORD.findall(name.casefold().replace("(t)", "t")))


def stem(name: str) -> str:
    """A name without its closing number."""
    return plain(name).rstrip("0123456789").rstrip(" _.#-")


def natural(name: str) -> list[str | tuple[int, str]]:
    """A key that sorts S2 before S10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)]
