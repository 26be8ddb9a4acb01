"""The kernel store: machine code in the user's cache folder, each file named by its fingerprint."""

from __future__ import annotations

import marshal
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import suppress

from localicl.runtime.native import Code

#: Past this size, the files that have gone unused for longest are removed. All kernels take about 1 MB.
MOST_BYTES = 64 << 20


def folders() -> Iterator[str]:
    """Where code may be stored, best first. None is relative, so none depends on the working directory."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    chosen = os.environ.get("LOCALICL_KERNELS") or os.path.join(cache, "localicl", "kernels")
    if os.path.isabs(chosen):
        yield chosen
    import tempfile

    with suppress(OSError):
        yield os.path.join(tempfile.gettempdir(), f"localicl-kernels-{_user()}")


def read(key: str) -> Code | None:
    """None unless the code is there, whole, and nobody else could have written it."""
    for folder in folders():
        path = os.path.join(folder, f"{key}.kernel")
        with suppress(OSError, zlib.error, ValueError, EOFError, TypeError), open(path, "rb") as file:
            if _is_trusted(os.fstat(file.fileno())):
                stored_key, symbol, images = marshal.loads(zlib.decompress(file.read()))
                if stored_key == key:
                    return Code(symbol, images)
    return None


def write(key: str, code: Code) -> None:
    """With nowhere to write, nothing is stored."""
    import tempfile

    for folder in folders():
        with suppress(OSError):
            os.makedirs(folder, 0o755, exist_ok=True)
            if not _is_trusted(os.stat(folder)):
                continue
            descriptor, draft = tempfile.mkstemp(".kernel", "draft-", folder)
            with open(descriptor, "wb") as file:
                file.write(zlib.compress(marshal.dumps((key, *code))))
            os.chmod(draft, 0o644)
            os.replace(draft, os.path.join(folder, f"{key}.kernel"))
            _trim(folder)
            return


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
