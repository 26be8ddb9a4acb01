"""The cores and the memory that this process may use, within any container's or batch job's quotas."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

#: What is assumed where the system does not tell.
_USUAL_MEMORY = 8 << 30


def core_count(root: str = "") -> int:
    """A quota of a core and a half counts as two cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _groups("cpu", root):
        quota = _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if quota:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
    return cores


def total_memory(root: str = "") -> int:
    """In bytes."""
    sizes = [_USUAL_MEMORY]
    if hasattr(os, "sysconf"):
        sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _groups("memory", root):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            sizes += _numbers(group, name)
    return min(sizes)


def _groups(controller: str, root: str) -> Iterator[str]:
    """The folders of our control groups, version 1 or 2, and of those above them, whose quotas hold too."""
    for line in _text(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        for top, folder in _mounts(controller if controllers else None, root):
            below = os.path.relpath(path, top).split("/")
            # A container may be shown only its own group, and under another name.
            for depth in range(1 if ".." in below else len(below) + 1):
                yield os.path.join(root + folder, *below[:depth])


def _mounts(controller: str | None, root: str) -> Iterator[tuple[str, str]]:
    """The topmost group that each mount shows, and its folder. Version 2 has one tree for all controllers."""
    for line in _mount_lines(root):
        mount, _, system = line.partition(" - ")
        kind, *_, options = system.split()
        if controller in options.split(",") or (controller is None and kind == "cgroup2"):
            top, folder = mount.split()[3:5]
            yield top, folder


@cache
def _mount_lines(root: str) -> list[str]:
    return [line for line in _text(f"{root}/proc/self/mountinfo").splitlines() if " - cgroup" in line]


def _numbers(group: str, *names: str) -> list[int]:
    """Those in the files, or none if there is no quota, which is written as `max` or -1."""
    words = [word for name in names for word in _text(f"{group}/{name}").split()]
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []


def _text(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""
