"""Text in, and whole files out."""

from __future__ import annotations

import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from typing import IO

from localicl.errors import InputError

Path = str | os.PathLike[str]

MAX_BYTES = 1 << 28
COMPRESSIONS = {".gz": "gzip", ".xz": "lzma", ".bz2": "bz2"}


def shown_name(path: Path) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def suffix(path: Path) -> str:
    """The extension that tells the format, in lower case and under any that tells the compression."""
    stem, extension = os.path.splitext(os.fspath(path).lower())
    return os.path.splitext(stem)[1] if extension in COMPRESSIONS else extension


def read_text(path: Path, errors: str = "strict", encoding: str = "utf-8-sig") -> str:
    """A UTF-8 file, decompressed if its name says so. `-` is standard input."""
    module = COMPRESSIONS.get(os.path.splitext(os.fspath(path).lower())[1])
    codec, data = import_module(module or "io"), io.BytesIO()
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else codec.open(path, "rb") as file:
            while piece := file.read(1 << 22):
                if data.write(piece) and data.tell() > MAX_BYTES:
                    raise InputError(f"its text is longer than the limit of {MAX_BYTES >> 20} MiB")
        data.seek(0)
        return io.TextIOWrapper(data, encoding, errors).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
    except (OSError, EOFError, zlib.error, getattr(codec, "LZMAError", OSError)) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def located(place: str) -> Iterator[None]:
    """Puts the place in front of the message of any input error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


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
