"""Every error that localicl raises, each with its exit code."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any

#: Whether advice in messages is to name command-line flags instead of Python's arguments.
on_command_line = ContextVar("on_command_line", default=False)


class LocalICLError(Exception):
    """The base of all our errors."""

    exit_code = 5


class InputError(LocalICLError, ValueError):
    """Bad input or usage."""

    exit_code = 2


class NotFitted(InputError, AttributeError):
    """A learner was asked before `fit`."""


class Inconsistent(LocalICLError):
    """No description fits the context. `examples` holds the 0-based rows of a minimal conflict."""

    exit_code = 3

    def __init__(self, message: str, examples: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.examples = list(examples)


class LimitExceeded(LocalICLError):
    """The work does not fit in the time or memory at hand."""

    exit_code = 4
    #: The answer within the certain bounds that were reached in time, if there are any.
    partial: Any = None


class OutOfTime(LimitExceeded, TimeoutError):
    """The time limit passed."""


class OutOfMemory(LimitExceeded, MemoryError):
    """The memory limit was passed, or would be."""


class OutOfReach(LimitExceeded):
    """No exact method is expected to finish."""


class BackendError(LocalICLError):
    """A backend gave no answer."""


class UnknownBackend(BackendError, InputError):
    """No backend has this name."""

    exit_code = 2


class BackendNotInstalled(BackendError):
    """The backend's solver is absent."""


class BackendBroken(BackendError):
    """The backend is installed but does not load."""


class BackendUnsuitable(BackendError):
    """The backend cannot answer this question on this problem."""


class BackendFailed(BackendError):
    """The backend crashed or gave something that is not an answer."""


class LocalICLWarning(UserWarning):
    """Something worth knowing about an answer that is nevertheless right."""


def brief(value: object) -> str:
    """A user's value as it is quoted in a message: escaped and short."""
    text = "a huge integer" if isinstance(value, int) and value.bit_length() > 200 else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """The message for a name that is not among the valid ones."""
    return f"unknown {what} {brief(name)}; valid: {', '.join(valid) or 'none'}"


def setting(name: str, value: object = True, flag: str | None = None) -> str:
    """How the user would give this setting: `noise=0.05` in Python, and `--noise 0.05` in a command."""
    if not on_command_line.get():
        return f"{name}={value!r}"
    flag = flag or "--" + name.replace("_", "-")
    return flag if value is True else f"{flag} {shlex.quote(str(value))}"
