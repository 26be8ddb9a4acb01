"""The append-only JSON Lines log of comparison runs."""

from __future__ import annotations

import inspect
import io
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

from localicl.errors import InputError, brief
from localicl.formats.files import Path, located

#: The format that is written. Format 1 has the fields of `Run` up to `message`.
FORMAT = 2
#: "unavailable" is for a backend that is absent or does not start, and is never logged.
STATUSES = ("solved", "timeout", "memory", "unsuitable", "crashed", "unreadable", "unavailable")

_OPENING = b'{"format": '
_NUMBER = re.compile(r"-?\d+(/0*[1-9]\d*|(\.\d*)?([eE][+-]?\d{1,15})?)", re.ASCII)
_JSON_TYPES: dict[str, set[type]] = {
    "str": {str},
    "int": {int},
    "float": {int, float},
    "bool": {bool},
    "list[str]": {list},
    "dict[str, Any]": {dict},
    "None": {type(None)},
}


@dataclass(frozen=True, repr=False)
class Run:
    """One backend on one instance. Exact numbers are text, so that every reader keeps them whole."""

    #: A hash of all that the answer depends on; see `campaigns.resuming`.
    key: str
    instance: str
    backend: str
    status: str
    guarantee: str
    #: The solver's version, or a hash of an executable.
    version: str
    seed: int
    options: dict[str, Any] = field(default_factory=dict)
    timeout: float | None = None
    memory: int | None = None
    #: The count, or p for each query; and bounds on them, for an answer that is not exact.
    question: str = "count"
    values: list[str] = field(default_factory=list)
    low: list[str] = field(default_factory=list)
    high: list[str] = field(default_factory=list)
    #: In seconds. For an external counter it leaves out `encoding_time`.
    wall: float = 0.0
    cpu: float | None = None
    peak_memory: int | None = None
    message: str = ""
    #: The relative error that a rounded count may have.
    rounding: float = 0.0
    #: The seconds in which we prepared an external counter's input and read its output.
    encoding_time: float | None = None
    #: Whether an executable read the user's own file.
    own_file: bool = False
    #: The methods that did the work.
    routes: list[str] = field(default_factory=list)
    #: A hash of the instance's content, by which it is known under any name.
    content: str = ""
    #: The published count, and the relative error that its digits allow.
    reference: str | None = None
    reference_rounding: float = 0.0
    host: str = ""
    #: When the run began, in UTC.
    date: str = ""
    #: Those of localicl and of Python.
    versions: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT

    def __repr__(self) -> str:
        return f"<Run of {self.backend} on {self.instance}: {self.status} after {self.wall:.3g} s>"


_DEFAULTS = vars(Run("", "", "", "", "", "", 0))


def _parse(lines: Iterable[bytes]) -> tuple[list[Run], int]:
    """The runs, and the number of bytes that hold them. Only a torn last line is passed over."""
    runs = []
    size = 0
    for number, line in enumerate(lines, 1):
        try:
            if not line.isspace():
                runs.append(_run_of(json.loads(line.decode("utf-8-sig" if number == 1 else "utf-8"))))
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
        except (ValueError, KeyError, TypeError, RecursionError):
            if _is_torn(line):
                break
            raise InputError(f"line {number} is not a row of a comparison log") from None
        size += len(line)
    return runs, size


def _is_torn(line: bytes) -> bool:
    """Whether it is the start of a row. A power cut may leave zeros in place of the rest."""
    return not line.endswith(b"\n") and _OPENING.startswith(line[: len(_OPENING)].rstrip(b"\0"))


def _run_of(row: Any) -> Run:
    if row["format"] not in (1, FORMAT):
        raise InputError(f"its format is {brief(row['format'])}; this release reads 1 and {FORMAT}")
    _check_shape(",".join(row), tuple(map(type, row.values())))
    # This is `Run(**row)`, which would take as long as all the rest of reading a log.
    run = object.__new__(Run)
    object.__setattr__(run, "__dict__", _DEFAULTS | row)
    if run.status not in STATUSES:
        raise InputError(f"{brief(run.status)} is not a status")
    if not 0 <= run.wall + (run.timeout or 0) < math.inf:
        raise InputError("its times must be finite and not negative")
    for text in run.values + run.low + run.high + ([run.reference] if run.reference else []):
        if not _NUMBER.fullmatch(text):
            raise InputError(f"{brief(text)} is not a number")
    return run


@cache
def _check_shape(names: str, types: tuple[type, ...]) -> None:
    """From a row's keys, with commas between, and its values' types. A long log has only a few shapes."""
    shape = dict(zip(names.split(","), types, strict=True))
    inspect.signature(Run).bind(**shape)  # This raises a TypeError if a key is unknown or missing.
    for each in fields(Run):
        allowed = [_JSON_TYPES[kind] for kind in str(each.type).split(" | ")]
        if each.name in shape and not any(shape[each.name] in kinds for kinds in allowed):
            raise InputError(f"{each.name} must be of type {each.type}, not {shape[each.name].__name__}")


def read_log(path: Path) -> list[Run]:
    """The runs so far. The log may still be being written."""
    try:
        with open(path, "rb") as file, located(os.fspath(path)):
            return _parse(file)[0]
    except OSError as error:
        raise InputError(f"cannot read {os.fspath(path)}: {error.strerror}") from None


@contextmanager
def open_log(path: Path | None) -> Iterator[tuple[list[Run], Callable[[Run], None]]]:
    """The runs so far, and a function that appends one durably."""
    if path is None:
        yield [], lambda run: None
        return
    import fcntl

    def append(run: Run) -> None:
        rest = json.dumps({"format": FORMAT} | vars(run)).encode() + b"\n"
        with _writing(path):
            while rest:
                rest = rest[file.write(rest) :]
            os.fsync(file.fileno())

    with _writing(path):
        file = open(path, "a+b", 0)  # noqa: SIM115 (errors in the caller's block are not the log's)
    with file:
        with _writing(path):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            data = os.pread(file.fileno(), file.seek(0, os.SEEK_END), 0)
            with located(os.fspath(path)):
                runs, size = _parse(io.BytesIO(data))
            file.truncate(size)
            if size and data[size - 1 : size] != b"\n":
                file.write(b"\n")
        yield runs, append


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BlockingIOError:
        raise InputError(f"another comparison is writing to {os.fspath(path)}") from None
    except OSError as error:
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror}") from None
