"""Which backend to use: arguments beat LOCALICL_BACKEND, which beats the configuration file."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, fields, replace
from functools import cache, lru_cache
from typing import Any

from localicl.engine.protocol import Backend, LpSolver
from localicl.engine.registry import backend_class, create, entries
from localicl.errors import BackendUnsuitable, InputError, UnknownBackend, brief, setting, unknown
from localicl.formats.files import Path
from localicl.model.specs import parse_spec

BackendLike = str | Backend | None

KEYS = ("backend", "lp_backend", "backends")
#: Unless a file is named, the first of these in the working directory is read.
FILES = ("localicl.toml", "pyproject.toml")
#: What was parsed of so many texts is remembered.
_KEPT_TEXTS = 8


@dataclass(frozen=True)
class Config:
    path: str = ""
    #: Whether the user named the file, rather than its lying in the working directory.
    named: bool = False
    backend: str | None = None
    lp_backend: str | None = None
    backends: dict[str, dict[str, Any]] = field(default_factory=dict)

    def create(self, spec: str) -> Backend:
        """From `NAME` or `NAME:key=value,...`, where the name may be one that the file defines."""
        name, given = parse_spec(spec, "backend")
        options = dict(self.backends.get(name, {}))
        if "command" in options and not self.named:
            raise InputError(
                f"{self.path}: backend {brief(name)} runs a command, which is taken only from a file that "
                f"you name; if you trust it, pass {setting('config', self.path)}"
            )
        use = str(options.pop("use", "command" if "command" in options else name))
        options |= given
        try:
            kind = backend_class(use.lower())
        except UnknownBackend:
            raise UnknownBackend(unknown("backend", use, sorted({*entries(), *self.backends}))) from None
        for option in fields(kind):
            if option.metadata.get("names") == "backends" and option.name in options:
                options[option.name] = self._members(name, options[option.name])
        backend = create(use.lower(), options)
        if "command" in options:  # An executable has no other name than the user's.
            object.__setattr__(backend, "name", name)
        return backend

    def _members(self, owner: str, names: object) -> tuple[Backend, ...]:
        """The backends that an option lists. In a `key=value` pair their names are joined by +."""
        if isinstance(names, str):
            names = [name for name in names.split("+") if name.strip()]
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise InputError(f'{owner}: expected names of backends, such as ["ganak"], not {brief(names)}')
        others = replace(self, backends={name: own for name, own in self.backends.items() if name != owner})
        return tuple(map(others.create, names))


NO_CONFIG = Config()


def read_config(path: Path | None = None) -> Config:
    if path is not None:
        return _read(os.fspath(path), named=True)
    for name in FILES:
        if os.access(name, os.F_OK) and os.path.isfile(name):  # The first test is the quicker to fail.
            return _read(name, named=False)
    return NO_CONFIG


def _read(path: str, named: bool) -> Config:
    """The file is read on every call, since its size and time may not show a change, but parsed once."""
    try:
        with open(path, "rb", buffering=0) as file:
            data = file.read()
        return _parse(data, path, named)
    except InputError:
        raise
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


@lru_cache(_KEPT_TEXTS)
def _parse(data: bytes, path: str, named: bool) -> Config:
    is_project = os.path.basename(path) == "pyproject.toml"
    # Someone else's pyproject.toml is none of our business, and parsing it costs start-up time.
    if is_project and not (b"tool.localicl" in data or b"[tool]" in data):
        return NO_CONFIG
    import tomllib

    table = tomllib.loads(data.decode("utf-8-sig"))
    if is_project:
        table = table.get("tool", {}).get("localicl", {})
    if not isinstance(table, dict):
        raise InputError(f"{path}: tool.localicl must be a table")
    for key, value in table.items():
        if key not in KEYS:
            raise InputError(f"{path}: {unknown('key', key, KEYS)}")
        if key != "backends" and not isinstance(value, str):
            raise InputError(f'{path}: {key} must be a string such as "ganak", not {brief(value)}')
        if key == "backends" and not (
            isinstance(value, dict) and all(isinstance(x, dict) for x in value.values())
        ):
            raise InputError(f"{path}: define each backend as a table, [backends.NAME]")
    return Config(path, named, **table)


def _chosen(backend: BackendLike, config: Path | None) -> tuple[Backend, Config]:
    if isinstance(backend, Backend):
        return backend, NO_CONFIG
    if not isinstance(backend, str | None):
        raise InputError(f"backend must be a name or a Backend object, not {brief(backend)}")
    settings = read_config(config)
    spec = backend or os.environ.get("LOCALICL_BACKEND") or settings.backend or "auto"
    is_default = spec == "auto" and "auto" not in settings.backends
    return _default_backend() if is_default else settings.create(spec), settings


@cache
def _default_backend() -> Backend:
    return create("auto")


def resolve(backend: BackendLike = None, config: Path | None = None) -> Backend:
    """The backend for a name or an object; for None, the configured one, or else `auto`."""
    return _chosen(backend, config)[0]


def resolve_lp(backend: BackendLike = None, config: Path | None = None) -> LpSolver:
    """The same for linear programs. A configured counter gives way to `lp_backend`, or else `highs`."""
    chosen, settings = _chosen(backend, config)
    if not isinstance(chosen, LpSolver) and backend in (None, "auto"):
        chosen = settings.create(settings.lp_backend or "highs")
    if not isinstance(chosen, LpSolver):
        raise BackendUnsuitable(f"{chosen.name} does not solve linear programs; use highs")
    return chosen
