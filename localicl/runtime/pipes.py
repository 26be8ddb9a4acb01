"""Another Python process that imports what we do, and messages to and from it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from localicl.runtime.limits import reserve

_HEADER_BYTES = 8
_READ_BYTES = 1 << 20
# Thread pools cost start-up time and would oversubscribe the cores that other processes use.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def server_command(module: str) -> list[str]:
    """The command that calls this module's `serve`."""
    boot = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import serve; serve()"
    return [sys.executable, "-c", boot, *map(os.path.abspath, sys.path)]


def server_environment() -> dict[str, str]:
    return os.environ | _ONE_THREAD


@contextmanager
def server_streams() -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """A server's requests and replies, moved to where nothing that it runs can read or print into them."""
    with open(os.dup(0), "rb", 0) as requests, open(os.dup(1), "wb", 0) as replies:
        silence = os.open(os.devnull, os.O_RDWR)
        os.dup2(silence, 0)
        os.dup2(silence, 1)
        yield requests, replies


def send(stream: IO[bytes], message: bytes) -> None:
    for part in (len(message).to_bytes(_HEADER_BYTES), message):
        rest = memoryview(part)
        while rest:
            rest = rest[stream.write(rest) :]


def receive(stream: IO[bytes]) -> bytearray | None:
    """The next message, or None if the stream ends before all of it has come."""
    header = _exactly(stream, _HEADER_BYTES)
    if header is None:
        return None
    size = int.from_bytes(header)
    reserve(2 * size, "a message from another process")  # Unpickling makes a second copy.
    return _exactly(stream, size)


def _exactly(stream: IO[bytes], size: int) -> bytearray | None:
    data = bytearray()
    while len(data) < size:
        piece = stream.read(min(size - len(data), _READ_BYTES))
        if not piece:
            return None
        data += piece
    return data
