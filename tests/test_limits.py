"""Quotas, the account of a call's memory, work in threads, and executors that break."""

import io
import os
import sys
import threading
import weakref
from concurrent.futures import Executor, Future

import numpy as np
import pytest

import localicl as li
from localicl.runtime import machine, memory, progress
from localicl.runtime.executors import run_tasks
from localicl.runtime.limits import Limits, available, budget, checkpoint, reserve
from localicl.runtime.process import named_scratch
from localicl.runtime.threads import SLICE_WORK, spread, summed
from localicl.runtime.worker import Job

MB = 1 << 20
V2 = "1 0 0:1 {} /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
V1 = (
    "1 0 0:1 {0} /sys/fs/cgroup/memory rw shared:1 - cgroup cgroup rw,memory\n"
    "2 0 0:2 {0} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
)
#: Our groups, the mounts, the files under /sys/fs/cgroup, and the megabytes and cores that follow.
QUOTAS = {
    "a container": ("0::/", V2.format("/"), {"memory.max": 100 * MB, "cpu.max": "150000 100000"}, 100, 2),
    "a step of a batch job": (
        "0::/job/step",
        V2.format("/"),
        {"job/memory.max": 70 * MB, "job/cpu.max": "3 1", "job/step/memory.max": "max"}
        | {"job/step/cpu.max": "max 1", "other/memory.max": MB},
        70,
        3,
    ),
    "a container that sees only its own group": (
        "4:memory:/docker/a/inner\n2:cpu,cpuacct:/docker/a\n1:cpuset:/",
        V1.format("/docker/a"),
        {"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/inner/memory.limit_in_bytes": 50 * MB}
        | {"cpu,cpuacct/cpu.cfs_quota_us": 50000, "cpu,cpuacct/cpu.cfs_period_us": 100000},
        50,
        1,
    ),
    "no quota": (
        "2:cpu,cpuacct:/",
        V1.format("/"),
        {"cpu,cpuacct/cpu.cfs_quota_us": -1, "cpu,cpuacct/cpu.cfs_period_us": 100000},
        None,
        64,
    ),
    "no groups": ("", "", {}, None, 64),
}


@pytest.mark.parametrize("case", QUOTAS)
def test_quotas(tmp_path, monkeypatch, case):
    groups, mounts, files, megabytes, cores = QUOTAS[case]
    files = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert machine.total_memory(str(tmp_path)) == (megabytes * MB if megabytes else whole)
    assert machine.core_count(str(tmp_path)) == cores


@pytest.fixture
def lean():
    """The limit is on growth, so what earlier tests left to be freed would add to the room."""
    memory._release()


def test_what_a_call_holds_counts_against_what_it_reserves(lean):
    with Limits(memory="100M").applied():
        reserve(60 * MB, "a table")
        table = np.ones(60 * MB, np.uint8)
        assert available() < 50 * MB
        with pytest.raises(li.OutOfMemory, match="a second needs .* in use"), Limits(memory="1G").applied():
            reserve(60 * MB, "a second")
        del table
        reserve(60 * MB, "a second")


def test_a_checkpoint_notices_memory_that_was_never_reserved(lean):
    held = []
    with pytest.raises(li.OutOfMemory, match="hoarding passed"), Limits(memory="100M").applied():
        while len(held) < 4:
            held.append(np.ones(40 * MB, np.uint8))
            threading.Event().wait(0.002)
            checkpoint("hoarding")
    assert len(held) == 3


def test_workers_share_the_limit(lean):
    hoard = f"globals().update(hoard=b'x' * {70 * MB})"
    with Limits(memory="100M").applied(), Job("first", exec, hoard) as first:
        first.result()
        first.worker.police("first")
        with Job("second", exec, hoard) as second, pytest.raises(li.OutOfMemory):
            second.result()
            threading.Event().wait(0.002)
            second.worker.police("second")
        assert 20 * MB < available() < 60 * MB
    with Limits(memory="50M").applied(), Job("third", abs, -1) as third:
        assert third.worker is not first.worker and third.result() == 1


@pytest.mark.parametrize("jobs", [1, 3])
def test_sums_are_in_order_and_keep_few_terms(jobs):
    terms = []

    def term(piece):
        array = np.array([str(piece)], object)
        terms.append(weakref.ref(array))
        return array

    def add(total, term):
        assert not any(earlier() is not None and int(earlier()[0]) < int(term[0]) - 1 for earlier in terms)
        return total + term

    with Limits(jobs=jobs).applied():
        assert summed("", term, range(50), SLICE_WORK, add=add)[0] == "".join(map(str, range(50)))


@pytest.mark.parametrize("work", [SLICE_WORK, 100 * SLICE_WORK], ids=["short", "long"])
@pytest.mark.parametrize("failing", [0, 1, 7])
def test_a_failing_piece_stops_the_others(work, failing):
    def piece(number):
        if number == failing:
            raise KeyError(number)
        while number > failing:
            checkpoint()

    with Limits(jobs=3, timeout=60).applied():
        with pytest.raises(KeyError):
            spread("", piece, range(9), work)
        assert spread("", abs, range(-9, 0), work) == list(range(9, 0, -1))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_copy_does_not_wait_for_its_parents_threads():
    with Limits(jobs=2, timeout=20).applied():
        spread("", abs, range(9), 100 * SLICE_WORK)
        if not (child := os.fork()):
            try:
                os._exit(spread("", abs, range(9), 100 * SLICE_WORK) != list(range(9)))
            finally:
                os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_only_as_many_pieces_run_at_once_as_fit():
    with Limits(memory="100M", jobs=4).applied():
        threads = spread("", lambda _: threading.get_ident(), range(9), SLICE_WORK, memory=60 * MB)
        assert set(threads) == {threading.get_ident()}
        assert spread("", lambda _: budget().jobs, range(9), SLICE_WORK, memory=40 * MB) == [2] * 9


def test_scratch_files_need_no_memfd(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with named_scratch("p cnf 0 0") as path, open(path) as file:
        assert file.read() == "p cnf 0 0"


class Dying(Executor):
    """Runs two tasks, and cancels the rest as Dask does when its scheduler dies."""

    def submit(self, function, task, item, limits):
        future = Future()
        if item < 2:
            future.set_result(function(task, item, limits))
        else:
            future.cancel()
        return future


def test_a_dying_executor_is_an_error_and_loses_no_result():
    finished = []
    with pytest.raises(li.BackendFailed, match="scheduler"):
        run_tasks("", str, range(9), Dying(), finished.append)
    assert sorted(finished) == ["0", "1"]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "quiet", "setting", "is_shown"),
    [
        (Terminal, 0, "", True),
        (Terminal, 100, "", False),
        (Terminal, 0, "0", False),
        (io.StringIO, 0, "", False),
    ],
)
def test_a_long_call_shows_its_progress_on_a_terminal(monkeypatch, stream, quiet, setting, is_shown):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    monkeypatch.setenv("LOCALICL_PROGRESS", setting)
    with Limits().applied():
        report = budget().progress
        with Limits(timeout=100).applied():
            checkpoint("adding", 1, 4)
    report("too late", 1, 4)
    text = sys.stderr.getvalue()
    assert ("adding:  25%" in text and text.endswith("\r")) if is_shown else text == ""
    assert "too late" not in text
