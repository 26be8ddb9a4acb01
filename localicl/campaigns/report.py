"""A comparison from logs alone, perhaps those of several machines."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter

from localicl.campaigns.answers import Answer
from localicl.campaigns.comparison import Comparison
from localicl.campaigns.resuming import format_1_key, old_settings
from localicl.engine.registry import entries
from localicl.errors import InputError
from localicl.formats.files import Path
from localicl.formats.log import Run, read_log
from localicl.formats.reference import Published, find_published

#: Versions are cut to this length in a backend's name, as an executable's is a long hash.
VERSION_LENGTH = 16


def report(logs: Path | Iterable[Path], *, reference: Path | None = None) -> Comparison:
    """Judges and sums up the runs in some logs, without running anything.

    An instance is known by its content, and a run that was made twice counts once. Counts are checked
    against `reference` or, where that has none, against those that `compare` was given.
    """
    paths = [logs] if isinstance(logs, str | os.PathLike) else list(logs)
    runs = [run for path in paths for run in read_log(path)]
    if not runs:
        raise InputError(f"there is no run in {', '.join(map(str, paths)) or 'an empty list of logs'}")
    runs.sort(key=attrgetter("date"))
    groups = _by_instance(runs)
    labels = _labels(groups)
    published = find_published(reference, (group[0].instance for group in groups))
    namesakes: Counter[str] = Counter()
    instances = []
    for group in sorted(groups, key=lambda group: group[0].instance):
        name = group[0].instance
        count = published.get(name) or _logged_count(group)
        namesakes[name] += 1
        if namesakes[name] > 1:
            name += f" ({namesakes[name]})"
        instances.append((_last_words([_named(run, name, labels) for run in group]), count))
    return Comparison.of(instances)


def _by_instance(runs: list[Run]) -> list[list[Run]]:
    """A file that could not be read is left out if it was read another time."""
    groups = defaultdict(list)
    old = []
    unreadable = {}
    for run in runs:
        if run.status == "unreadable":
            unreadable[run.instance] = [run]
        elif run.content:
            groups[run.content].append(run)
        else:
            old.append(run)
    for content, run in zip(_format_1_contents(old, groups), old):
        groups[content].append(run)
    if unreadable:
        for group in groups.values():
            for run in group:
                unreadable.pop(run.instance, None)
    return [*(sorted(group, key=attrgetter("date")) for group in groups.values()), *unreadable.values()]


def _format_1_contents(runs: list[Run], known: dict[str, list[Run]]) -> list[str]:
    """Format 1 has no digest, so this finds one for each run, or else something to stand for it.

    A key shows whether its run was of a known instance. Others go by name, but a new key for the same
    backend, settings and name means that the file had changed.
    """
    if not runs:
        return []
    by_file_name = defaultdict(set)
    for content, group in known.items():
        for run in group:
            by_file_name[os.path.basename(run.instance)].add(content)
    registered = list(entries())

    def recognised(run: Run) -> str | None:
        for content in by_file_name.get(os.path.basename(run.instance), ()):
            for solver in (run.backend.partition(":")[0], *registered):
                if format_1_key(run, content, solver) == run.key:
                    return content
        return None

    by_key: dict[str, str] = {}
    editions: Counter[tuple[object, ...]] = Counter()
    for run in runs:
        if run.key not in by_key:
            settings = (run.instance, run.backend, old_settings(run))
            editions[settings] += 1
            by_key[run.key] = recognised(run) or f"{run.instance}\n{editions[settings]}"
    return [by_key[run.key] for run in runs]


def _variant(run: Run) -> tuple[str, str, str]:
    return run.backend, run.version, repr(run.options)


def _labels(groups: list[list[Run]]) -> dict[tuple[str, str, str], str]:
    """Names for the versions of each backend that met itself, in another version, on some instance.

    Builds on several machines that shared out the instances stay one backend.
    """
    variants: dict[tuple[str, str, str], None] = {}
    split = set()
    for group in groups:
        own = dict.fromkeys(map(_variant, group))
        variants |= own
        names = [name for name, _, _ in own]
        if len(set(names)) < len(names):
            split |= {name for name in names if names.count(name) > 1}
    labels = {}
    taken: Counter[str] = Counter()
    for name, version, options in variants:
        if name in split:
            label = f"{name} {version[:VERSION_LENGTH]}"
            taken[label] += 1
            labels[name, version, options] = label if taken[label] == 1 else f"{label} ({taken[label]})"
    return labels


def _named(run: Run, instance: str, labels: dict[tuple[str, str, str], str]) -> Run:
    backend = labels.get(_variant(run), run.backend) if labels else run.backend
    if (run.instance, run.backend) == (instance, backend):
        return run
    return replace(run, instance=instance, backend=backend)


def _last_words(runs: list[Run]) -> list[Run]:
    """For each backend and seed, the last run with each answer; or if it has none, that with the most time.

    So a time-out gives way to a later success, but no answer ever hides a different one.
    """
    attempts = defaultdict(list)
    for run in runs:
        attempts[run.backend, run.seed].append(run)
    kept = []
    for _, own in sorted(attempts.items()):
        if len(own) == 1:
            kept += own
        elif solved := [run for run in own if run.status == "solved"]:
            kept += _distinct_answers(solved)
        else:
            kept.append(max(reversed(own), key=lambda run: run.timeout or float("inf")))
    return kept


def _distinct_answers(runs: list[Run]) -> list[Run]:
    kept: list[Run] = []
    for run in runs:
        kept = [other for other in kept if not Answer.of(run).agrees(Answer.of(other))] + [run]
    return kept


def _logged_count(runs: list[Run]) -> Published | None:
    given = (Published(run.reference, run.reference_rounding) for run in reversed(runs) if run.reference)
    return next(given, None)
