"""What a user can say about how to read a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from localicl.errors import InputError, unknown
from localicl.formats.files import Path
from localicl.numbers import Number

#: A column or a sheet: its name, or its number counting from 1.
Choice = str | int


@dataclass(frozen=True)
class Reading:
    """The keywords of `load`, which docs/files.md explains. All but the first two are for tables."""

    encoding: str | None = None
    default_weight: Number | None = None
    # From bytes to cells.
    sheet: Choice | None = None
    header: bool = True
    transpose: bool = False
    # The roles of the columns.
    label: Choice | None = None
    row_names: Choice | None = None
    noise_column: Choice | None = None
    members: Choice | None = None
    skip: Choice | Sequence[Choice] | None = None
    # The inputs.
    signed: bool = False
    missing: str | None = None
    one_hot: bool = False
    # The labels.
    positive: str | int | None = None
    cutoff: Number | None = None
    blank_negative: bool = False
    results: Path | None = None
    results_sheet: Choice | None = None

    @staticmethod
    def of(options: dict[str, Any]) -> Reading:
        valid = [field.name for field in fields(Reading)]
        for name in options:
            if name not in valid:
                raise InputError(unknown("option", name, valid))
        if options.get("missing") not in (None, "absent"):
            raise InputError(unknown("meaning for missing cells", options["missing"], ["absent"]))
        return Reading(**options)

    def given(self) -> list[str]:
        """The options that are not at their defaults."""
        return [field.name for field in fields(self) if getattr(self, field.name) != field.default]
