"""Which backend to use: arguments beat LOCALICL_BACKEND, which beats the configuration file."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, fields, replace
from typing import Any

from localicl.engine.protocol import Backend, LpSolver
from localicl.engine.registry import backend_class, create, entries
from localicl.errors import BackendUnsuitable, InputError, UnknownBackend, brief, unknown
from localicl.formats.files import Path
from localicl.model.specs import parse_spec

BackendLike = str | Backend | None

KEYS = ("backend", "lp_backend", "backends")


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
                f"you name; if you trust it, pass --config {self.path}"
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


def read_config(path: Path | None = None) -> Config:
    if path is not None:
        return _parse(os.fspath(path), named=True)
    found = [name for name in ("localicl.toml", "pyproject.toml") if os.path.isfile(name)]
    return _parse(found[0], named=False) if found else Config()


def _parse(path: str, named: bool) -> Config:
    is_project = os.path.basename(path) == "pyproject.toml"
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
        # Someone else's pyproject.toml is none of our business, and parsing it costs start-up time.
        if is_project and not ("tool.localicl" in text or "[tool]" in text):
            return Config()
        import tomllib

        table = tomllib.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    table = table.get("tool", {}).get("localicl", {}) if is_project else table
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
        return backend, Config()
    if not isinstance(backend, str | None):
        raise InputError(f"backend must be a name or a Backend object, not {brief(backend)}")
    settings = read_config(config)
    spec = backend or os.environ.get("LOCALICL_BACKEND") or settings.backend or "auto"
    return settings.create(spec), settings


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
