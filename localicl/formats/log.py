"""The append-only JSON Lines log of comparison runs."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from localicl.errors import InputError
from localicl.formats.files import Path

VERSION = 1
_OPENING = b'{"format": '


@dataclass(frozen=True)
class Run:
    """One backend on one instance. Exact numbers are text, so that every reader keeps them whole."""

    #: A hash of the instance's content, the backend, its options, the limits and the seed.
    key: str
    instance: str
    backend: str
    #: "solved", "timeout", "memory", "unsuitable" or "crashed".
    status: str
    guarantee: str
    version: str
    seed: int
    options: dict[str, Any] = field(default_factory=dict)
    timeout: float | None = None
    memory: int | None = None
    #: The count, or p for each query; and bounds on them, for a backend that is not exact.
    question: str = "count"
    values: list[str] = field(default_factory=list)
    low: list[str] = field(default_factory=list)
    high: list[str] = field(default_factory=list)
    wall: float = 0.0
    cpu: float | None = None
    peak_memory: int | None = None
    message: str = ""


def parse_log(data: bytes, name: str) -> tuple[list[Run], int]:
    """The runs, and the number of bytes that hold them. Only a torn last line is passed over."""
    runs, size = [], 0
    for number, line in enumerate(data.splitlines(keepends=True), 1):
        try:
            if line.strip():
                row = json.loads(line)
                if (version := row.pop("format")) != VERSION:
                    raise InputError(
                        f"{name}: line {number} has format {version}; this release reads {VERSION}"
                    )
                runs.append(Run(**row))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            if line.endswith(b"\n") or not _OPENING.startswith(line[: len(_OPENING)].rstrip(b"\0")):
                raise InputError(f"{name}: line {number} is not a row of a comparison log") from None
            break
        size += len(line)
    return runs, size


@contextmanager
def open_log(path: Path | None) -> Iterator[tuple[list[Run], Callable[[Run], None]]]:
    """The runs so far, and a function that appends one durably."""
    if path is None:
        yield [], lambda run: None
        return
    import fcntl

    def append(run: Run) -> None:
        rest = json.dumps({"format": VERSION, **asdict(run)}).encode() + b"\n"
        while rest:
            rest = rest[file.write(rest) :]
        os.fsync(file.fileno())

    try:
        with open(path, "a+b", 0) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            size = file.seek(0, os.SEEK_END)
            runs, size = parse_log(data := os.pread(file.fileno(), size, 0), os.fspath(path))
            file.truncate(size)
            if size and not data[:size].endswith(b"\n"):
                file.write(b"\n")
            yield runs, append
    except BlockingIOError:
        raise InputError(f"another comparison is writing to {os.fspath(path)}") from None
    except OSError as error:
        if error.errno is None:
            raise
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror}") from None
