"""Backends by name, through the `localicl.backends` entry points, with their options checked."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass, fields
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

from localicl.engine.backend import Backend, Capabilities, installed_version
from localicl.errors import (
    BackendBroken,
    BackendError,
    BackendNotInstalled,
    InputError,
    UnknownBackend,
    brief,
    unknown,
)

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "localicl.backends"
#: The solvers that come with one of our extras, by distribution.
EXTRAS = {"pyganak": "ganak", "d4solver": "d4"}
#: Where the usual backends are registered. Importing `importlib.metadata` to learn that is slow.
_SHORTCUTS = {"auto": "localicl_backends.auto:Auto", "ganak": "localicl_backends.external.ganak:Ganak"}


@cache
def _own_entries() -> dict[str, EntryPoint]:
    """Reading every distribution's entry points is slow, and ours are the ones usually asked for."""
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError):
        return {
            entry.name: entry for entry in metadata.distribution("localicl").entry_points.select(group=GROUP)
        }
    return {}


def entries() -> dict[str, EntryPoint]:
    from importlib import metadata

    found = {entry.name: entry for entry in metadata.entry_points(group=GROUP)} | _own_entries()
    return dict(sorted(found.items()))


@cache
def backend_class(name: str) -> type[Backend]:
    if name in _SHORTCUTS:
        module, _, attribute = _SHORTCUTS[name].partition(":")
        return cast(type[Backend], getattr(import_module(module), attribute))
    entry = _own_entries().get(name) or entries().get(name)
    if entry is None:
        raise UnknownBackend(unknown("backend", name, entries()))
    try:
        loaded = entry.load()
    except Exception as error:
        raise BackendBroken(f"{name} is installed but does not load: {error!r}") from error
    if not (isinstance(loaded, type) and issubclass(loaded, Backend)):
        raise BackendBroken(f"{name} is registered as {entry.value}, which is not a Backend class")
    return loaded


def missing(kind: type[Backend]) -> list[str]:
    """The distributions that it needs and lacks, found without loading any."""
    return [package for module, package in kind.requires.items() if not find_spec(module)]


def install_advice(packages: list[str]) -> str:
    direct = f"pip install {' '.join(packages)}"
    if not all(package in EXTRAS for package in packages):
        return direct
    return f"pip install 'localicl[{','.join(EXTRAS[package] for package in packages)}]' (or {direct})"


def create(name: str, options: Mapping[str, Any] | None = None) -> Backend:
    """A backend, with options given as text or as values."""
    kind = backend_class(name)
    defaults = {field.name: field.default for field in fields(kind)}
    values = {}
    for key, value in (options or {}).items():
        if key not in defaults:
            raise InputError(unknown(f"option of {name},", key, defaults))
        values[key] = _converted(value, defaults[key], f"{name}: {key}")
    try:
        backend = kind(**values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: {error}") from None
    if absent := missing(kind):
        raise BackendNotInstalled(f"{name} is not installed; run: {install_advice(absent)}")
    return backend


def _converted(value: Any, default: Any, what: str) -> Any:
    kind = type(default)
    with suppress(ValueError, KeyError):
        if default is MISSING or default is None or type(value) is kind:
            return value
        if isinstance(value, str) and kind is not tuple:
            return {"true": True, "false": False}[value.lower()] if kind is bool else kind(value)
        if (kind, type(value)) in ((float, int), (tuple, list)):
            return kind(value)
    raise InputError(
        f"{what} must be of type {'list' if kind is tuple else kind.__name__}, not {brief(value)}"
    )


@dataclass(frozen=True)
class Status:
    name: str
    #: "ready", "not installed" or "broken".
    state: str
    detail: str = ""
    version: str = ""
    capabilities: Capabilities | None = None
    options: Mapping[str, Any] | None = None


def backends() -> list[Status]:
    """Every registered backend. Solvers are loaded in a worker, to see whether they load."""
    return [_status(name) for name in entries()]


def _status(name: str) -> Status:
    from localicl.runtime.worker import isolated

    try:
        kind = backend_class(name)
        options = {field.name: field.default for field in fields(kind) if field.default is not MISSING}
        if absent := missing(kind):
            return Status(name, "not installed", install_advice(absent), "", kind.capabilities, options)
        if kind.requires:
            isolated(name, _load, list(kind.requires))
    except BackendError as error:
        return Status(name, "broken", str(error))
    summary = (kind.__doc__ or "").partition("\n")[0]
    return Status(name, "ready", summary, installed_version(kind), kind.capabilities, options)


def _load(modules: list[str]) -> None:
    for module in modules:
        __import__(module)
