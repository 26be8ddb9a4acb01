"""Text in, and whole files out."""

from __future__ import annotations

import codecs
import io
import os
import sys
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from importlib import import_module
from itertools import chain
from typing import IO, AnyStr

from localicl.errors import InputError, LocalICLError, LocalICLWarning, brief, setting
from localicl.runtime.limits import checkpoint, reserve

Path = str | os.PathLike[str]

MAX_BYTES = 1 << 28
COMPRESSIONS = {".gz": "gzip", ".xz": "lzma", ".bz2": "bz2"}
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
#: How much is read between two looks at the limits.
PIECE_BYTES = 1 << 18
#: How many items of a list a message shows.
_LISTED = 6

_place = ContextVar("place", default="")


def shown_name(path: Path) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def suffix(path: Path) -> str:
    """The extension that tells the format, in lower case and under any that tells the compression."""
    stem, extension = os.path.splitext(os.fspath(path).lower())
    return os.path.splitext(stem)[1] if extension in COMPRESSIONS else extension


def byte_pieces(path: Path) -> Iterator[bytes]:
    """A file's bytes, decompressed if its name says so. `-` is standard input."""
    module = COMPRESSIONS.get(os.path.splitext(os.fspath(path).lower())[1])
    codec = import_module(module or "io")
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else codec.open(path, "rb") as file:
            while piece := file.read(PIECE_BYTES):
                checkpoint("reading")
                yield piece
    except LocalICLError:  # A time-out is an OSError too.
        raise
    except (OSError, EOFError, zlib.error, getattr(codec, "LZMAError", OSError)) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from None


def text_pieces(path: Path, encoding: str | None = None, errors: str = "strict") -> Iterator[str]:
    """A file's text, in pieces that are whole lines."""
    try:
        "".encode(encoding or "utf-8")  # Unlike a look-up, this refuses codecs that are not for text.
    except (LookupError, UnicodeError):
        raise InputError(f"unknown encoding {brief(encoding)}; try utf-8, cp1252 or utf-16") from None
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding or "utf-8")(errors), True)
    line = 1
    unfinished: list[str] = []
    for data in chain(byte_pieces(path), [b""]):
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            raise _wrong_encoding(line + data.count(b"\n", 0, getattr(error, "start", 0)), encoding) from None
        if "\0" in text:
            raise _wrong_encoding(line + text.count("\n", 0, text.index("\0")), encoding)
        if not unfinished:
            text = text.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
        line += text.count("\n")
        end = text.rfind("\n") + 1
        if end or not data:
            yield "".join(gathered([*unfinished, text[:end] if data else text]))
            unfinished.clear()
        unfinished.append(text[end:])
        check_length(PIECE_BYTES * (len(unfinished) - 1))


def _wrong_encoding(line: int, encoding: str | None) -> InputError:
    return InputError(
        f"line {line} is not {encoding or 'UTF-8'} text; give the file's encoding, "
        f"as in {setting('encoding', 'cp1252')} or {setting('encoding', 'utf-16')}"
    )


def check_length(length: int) -> None:
    """For text that is held in memory whole."""
    if length > MAX_BYTES:
        raise InputError(f"its text is longer than the limit of {MAX_BYTES >> 20} MiB")


def gathered(pieces: Iterable[AnyStr]) -> list[AnyStr]:
    """All the pieces, if there is room to join them."""
    kept = []
    length = 0
    for piece in pieces:
        length += len(piece)
        check_length(length)
        kept.append(piece)
    reserve(length, "the file's text")
    return kept


def read_text(path: Path, encoding: str | None = None) -> str:
    return "".join(gathered(text_pieces(path, encoding)))


@contextmanager
def located(place: str) -> Iterator[None]:
    """Puts the place in front of any note, and of the message of any input error."""
    token = _place.set(f"{_place.get()}{place}: ")
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    finally:
        _place.reset(token)


def note(message: str) -> None:
    """Reports a decision that the user could doubt."""
    warnings.warn(_place.get() + message, LocalICLWarning, stacklevel=2)


def listed(items: Sequence[object]) -> str:
    """The first few, for a message."""
    rest = len(items) - _LISTED
    return ", ".join(map(str, items[:_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears, or replaces the old one, only once all of it is written."""
    if path == "-":
        try:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(f"cannot write to standard output: {error.strerror}") from None
        return
    is_special = os.path.exists(path) and not os.path.isfile(path)  # Devices and pipes cannot be replaced.
    target = os.path.realpath(path)
    draft = os.fspath(path) if is_special else f"{target}.{os.urandom(4).hex()}.part"
    try:
        with open(draft, "wb") as file:
            if os.path.isfile(target):
                os.chmod(draft, os.stat(target).st_mode)
            yield file
        if not is_special:
            os.replace(draft, target)
    except OSError as error:
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            if not is_special:
                os.unlink(draft)


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as file:
        rest = memoryview(text.encode(errors="backslashreplace"))
        while rest:  # An unbuffered pipe may take only a part.
            rest = rest[file.write(rest) :]


def printable(text: str) -> str:
    """With line breaks and terminal control codes escaped, so that a name stays text."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
