"""Runs one command, and turns whatever ends it into a message and an exit code."""

from __future__ import annotations

import gc
import os
import sys
import warnings
from contextlib import nullcontext
from contextvars import copy_context
from typing import NoReturn

from localicl.cli.output import explaining, note
from localicl.cli.parser import command_named, parse
from localicl.errors import LocalICLError, LocalICLWarning, on_command_line
from localicl.runtime.limits import Limits

#: The exit codes that a shell gives for SIGINT and SIGPIPE.
INTERRUPTED, BROKEN_PIPE = 130, 141
#: The allocations between collections of garbage. Imports make many objects, and no garbage.
COLLECTION_INTERVAL = 200_000
#: The longest that a thread which feeds a solver waits for its turn at the interpreter.
SWITCH_SECONDS = 5e-4


def main(argv: list[str] | None = None) -> int:
    return copy_context().run(_main, sys.argv[1:] if argv is None else argv)


def _main(argv: list[str]) -> int:
    on_command_line.set(True)
    arguments = parse(argv)
    command = command_named(arguments.command)
    command.prepare(arguments)
    try:
        # The limits of a comparison are for each of its runs, and a shrink outlives its own.
        names = ("timeout", "memory", "jobs") if arguments.command not in ("compare", "shrink") else ()
        limits = Limits(*(getattr(arguments, name, None) for name in names))
        with (
            warnings.catch_warnings(),
            limits.applied(),
            explaining() if getattr(arguments, "verbose", False) else nullcontext(),
        ):
            warnings.simplefilter("always", LocalICLWarning)
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            return command.run(arguments) or 0
    except LocalICLError as error:
        note(f"error: {error}")
        return error.exit_code
    except KeyboardInterrupt:
        note("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        return BROKEN_PIPE


def run() -> NoReturn:
    """The executable. It owns its process, so it may set what a library must not."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Starting a thread pool that we never use takes time.
    sys.set_int_max_str_digits(0)
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(COLLECTION_INTERVAL)
    code = main()
    if worker := sys.modules.get("localicl.runtime.worker"):
        worker.shutdown()
    # Output is flushed as it is written, and tearing down numba and NumPy would only add to the wait.
    os._exit(code)
