"""Running an executable under the limits, and telling one build of it from another."""

from __future__ import annotations

import hashlib
import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from localicl.errors import BackendBroken, BackendFailed, BackendNotInstalled, OutOfMemory, brief
from localicl.runtime.limits import budget
from localicl.runtime.process import POLL_SECONDS, Process, scratch_file
from localicl.runtime.stopwatch import solver_running

#: The competition's convention for SAT solvers, which some counters follow.
SUCCESS = (0, 10, 20)
#: What a wrapper script or the loader exits with when the program, or a library, cannot be run or found.
CANNOT_RUN = (126, 127)
#: The hexadecimal digits of a hash that stand for a version.
VERSION_DIGITS = 16


def execute(argv: Sequence[str], path: str) -> tuple[bytes, str]:
    """What it printed, with this file as its standard input, and how it ended."""
    with open(path) as given, scratch_file() as output, solver_running():
        try:
            process = Process(argv, stdin=given, stdout=output)
        except FileNotFoundError:
            raise _not_found(argv[0]) from None
        except OSError as error:
            raise BackendBroken(f"the executable {brief(argv[0])} does not start: {error}") from None
        try:
            assert isinstance(process.child, subprocess.Popen)
            while process.child.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    process.child.wait(min(POLL_SECONDS, budget().seconds))
                    break
                process.police(argv[0], output.tell())
            ending = f"{argv[0]} {process.ending()}"
        finally:
            process.kill(strays=True)
        if process.child.returncode == -signal.SIGKILL:
            raise OutOfMemory(ending)
        if process.child.returncode in CANNOT_RUN:
            raise BackendBroken(ending)
        if process.child.returncode not in SUCCESS:
            raise BackendFailed(ending)
        output.seek(0)
        return output.read(), ending


def content_hash(argv: Sequence[str]) -> str:
    """A hash of every file that the command names, so that it also follows a script behind a wrapper."""
    if not shutil.which(argv[0]) and not os.path.isfile(argv[0]):
        raise _not_found(argv[0])
    digest = hashlib.sha256()
    for word in argv:
        path = shutil.which(word) or word
        if os.path.isfile(path):
            with suppress(OSError), open(path, "rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return "sha256:" + digest.hexdigest()[:VERSION_DIGITS]


def _not_found(name: str) -> BackendNotInstalled:
    return BackendNotInstalled(f"the executable {brief(name)} was not found")
