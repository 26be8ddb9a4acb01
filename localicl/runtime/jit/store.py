"""The kernel store: machine code in the user's cache folder, each file named by its fingerprint."""

from __future__ import annotations

import marshal
import os
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from localicl.runtime.jit.native import Code

#: Past this size, the files that have gone unused for longest are removed. All kernels take a megabyte or so.
MOST_BYTES = 64 << 20
#: How long a claim is respected, since its holder may have been stopped, and how often it is tried.
CLAIM_SECONDS, POLL_SECONDS = 60.0, 0.05


def _folders(to_write: bool = False) -> Iterator[str]:
    """Where code is stored, best first. None is relative, so none depends on the working directory."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    chosen = os.environ.get("LOCALICL_KERNELS") or os.path.join(cache, "localicl", "kernels")
    temporary = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
    for folder in filter(os.path.isabs, (chosen, os.path.join(temporary, f"localicl-kernels-{_user()}"))):
        with suppress(OSError):
            if to_write:
                os.makedirs(folder, 0o755, exist_ok=True)
            if _is_trusted(os.stat(folder)) and os.access(folder, os.W_OK if to_write else os.R_OK):
                yield folder


def read(key: str) -> Code | None:
    """None unless the code is there, whole, and nobody else could have written it."""
    for folder in _folders():
        path = os.path.join(folder, f"{key}.kernel")
        with suppress(OSError, zlib.error, ValueError, EOFError, TypeError), open(path, "rb") as file:
            if _is_trusted(os.fstat(file.fileno())):
                stored_key, symbol, images = marshal.loads(zlib.decompress(file.read()))
                if stored_key == key:
                    return Code(symbol, images)
    return None


def holds(prefix: str) -> bool:
    """Whether some key starts like this."""
    for folder in _folders():
        with suppress(OSError):
            if any(name.startswith(prefix) for name in os.listdir(folder)):
                return True
    return False


def discard(key: str) -> None:
    for folder in _folders():
        with suppress(OSError):
            os.remove(os.path.join(folder, f"{key}.kernel"))


def write(key: str, code: Code) -> None:
    """With nowhere to write, nothing is stored."""
    import tempfile

    for folder in _folders(to_write=True):
        with suppress(OSError):
            descriptor, draft = tempfile.mkstemp(".kernel", "draft-", folder)
            with open(descriptor, "wb") as file:
                file.write(zlib.compress(marshal.dumps((key, *code))))
            os.chmod(draft, 0o644)
            os.replace(draft, os.path.join(folder, f"{key}.kernel"))
            _trim(folder)
            return


@contextmanager
def claimed(key: str) -> Iterator[None]:
    """Waits while another process compiles the same code. It saves work, and nothing else rests on it."""
    with ExitStack() as stack:
        with suppress(OSError, ImportError, StopIteration):
            import fcntl

            claims = stack.enter_context(open(os.path.join(next(_folders(to_write=True)), "claims"), "ab"))
            byte = zlib.crc32(key.encode())
            deadline = time.monotonic() + CLAIM_SECONDS
            while time.monotonic() < deadline:
                with suppress(BlockingIOError, PermissionError):
                    fcntl.lockf(claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
                    break
                time.sleep(POLL_SECONDS)
        yield


def _user() -> int:
    return os.geteuid() if hasattr(os, "geteuid") else 0


def _is_trusted(status: os.stat_result) -> bool:
    is_open_to_all = os.name == "posix" and status.st_mode & stat.S_IWOTH
    return status.st_uid in (_user(), 0) and not is_open_to_all


def _trim(folder: str) -> None:
    with suppress(OSError):  # Another process may be trimming too.
        files = [(entry.stat(), entry.path) for entry in os.scandir(folder) if entry.name.endswith(".kernel")]
        files.sort(key=lambda file: max(file[0].st_atime, file[0].st_mtime), reverse=True)
        kept = 0
        for status, path in files:
            kept += status.st_size
            if kept > MOST_BYTES:
                os.remove(path)
