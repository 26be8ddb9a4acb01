"""Which logged runs stand in for those that are asked for now."""

from __future__ import annotations

import hashlib
import json
import math
from collections import defaultdict
from dataclasses import fields
from typing import Any

from localicl.engine.protocol import Backend
from localicl.formats.log import Run


def options_of(backend: Backend) -> dict[str, Any]:
    """As they read back from a log."""
    return _as_logged({each.name: getattr(backend, each.name) for each in fields(backend)})


def _as_logged(options: dict[str, Any]) -> dict[str, Any]:
    """Those that are not set are left out."""
    given = {name: value for name, value in options.items() if value is not None}
    return dict(json.loads(json.dumps(given, default=repr)))


def key_of(run: Run, solver: str) -> str:
    """A hash of the instance's content, the backend's own name, its options and version, and the seed."""
    return _hash([run.content, solver, run.options, run.version, run.seed])


def format_1_key(run: Run, content: str, solver: str) -> str:
    """The key that this run has in format 1 if its instance has this content. It covers the limits too."""
    return _hash([content, solver, run.options, run.timeout and float(run.timeout), run.memory, run.seed])


def old_settings(run: Run) -> tuple[object, ...]:
    """What a key of format 1 covers, beside the instance and the backend."""
    return repr(run.options), run.timeout, run.memory, run.seed


def _hash(identity: list[Any]) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]


class History:
    """The runs of a log, to be looked up by what is asked for."""

    def __init__(self, runs: list[Run]) -> None:
        self._by_key: dict[str, list[Run]] = defaultdict(list)
        for run in runs:
            self._by_key[run.key].append(run)
        #: One run of format 1 for each of the settings that went into its keys.
        self._old = {old_settings(run): run for run in runs if run.format == 1}

    def holds(self, key: str) -> bool:
        return key in self._by_key

    def find(self, wanted: Run, backend: Backend) -> Run | None:
        """The last logged run that makes the wanted one needless."""
        logged = []
        for old in self._old.values():
            if (old.seed == wanted.seed or not backend.uses_seed) and _same_options(old, wanted, backend):
                logged += self._by_key.get(format_1_key(old, wanted.content, backend.name), [])
        logged += self._by_key.get(wanted.key, [])
        return next((run for run in reversed(logged) if _stands(run, wanted)), None)


def _same_options(old: Run, wanted: Run, backend: Backend) -> bool:
    """An option that the backend has gained since must be at its default."""
    defaults = _as_logged({each.name: each.default for each in fields(backend)})
    return defaults | old.options == wanted.options


def _stands(logged: Run, wanted: Run) -> bool:
    """Whether the logged run would have ended in the same way under the wanted limits."""
    if logged.version != wanted.version:
        return False
    seconds = logged.wall + (logged.encoding_time or 0)
    more_time = _limit(wanted.timeout) > _limit(logged.timeout)
    more_memory = _limit(wanted.memory) > _limit(logged.memory)
    if logged.status == "timeout":
        # A backend that gave up early judged the work out of reach, by both of its limits.
        gave_up = seconds < _limit(logged.timeout)
        return not more_time and not (gave_up and more_memory)
    if logged.status == "memory":
        return not more_memory
    less_time = _limit(wanted.timeout) < _limit(logged.timeout)
    less_memory = _limit(wanted.memory) < _limit(logged.memory)
    too_slow = less_time and seconds > _limit(wanted.timeout)
    too_large = less_memory and (logged.peak_memory or 0) > _limit(wanted.memory)
    return not (too_slow or too_large)


def _limit(value: float | None) -> float:
    return value or math.inf
