"""The tiers, the compiler's process and the store, on a small kernel in a module of its own."""

import os
import subprocess
import sys
import threading
import time
from types import ModuleType

import numpy as np
import pytest

import localicl as li
from localicl.runtime import kernels
from localicl.runtime.jit import fingerprint, store, supply
from localicl.runtime.jit.native import Code
from localicl.runtime.limits import Limits, budget
from localicl_backends.elimination import layout, messages
from localicl_backends.elimination.kernels import passes

pytestmark = pytest.mark.skipif(not kernels._has_llvm(), reason="numba is not installed")

CONSTANTS = """
import numpy as np
SCALE = 3
SHIFTS = np.array([1, 2])
UNREAD = 0
"""
SAMPLE = '''
from typing import NamedTuple
import constants
from localicl.runtime.kernels import Kernel, helper, vector

BIAS = 10

class Pair(NamedTuple):
    first: int
    second: int

@helper
def shifted(x, extra=0):
    return Pair(x + constants.SHIFTS[1], extra).first

@vector(lambda row: int(row.sum()))
def total(row):
    result = 0
    for x in row:
        result += x
    return result

@Kernel
def sample(row):
    """Not a constant that it reads."""
    return shifted(total(row)) * constants.SCALE + BIAS

def unused():
    return 1
'''
#: Prints the kernel's value for a call that claims to be long, and whether that came from machine code.
CALL = """
import sys, numpy as np
from sample import sample
print(sample(np.arange(4), work=1e9), bool(sample.codes), "numba" in sys.modules)
"""


@pytest.fixture
def source_digest(monkeypatch):
    """The digest of the sample kernel, after replacing some text in its two modules."""
    monkeypatch.setattr(kernels, "defined", [])
    monkeypatch.setattr(kernels, "helpers", {})

    def digest(old="", new="", path="here"):
        for name, text in (("constants", CONSTANTS), ("sample", SAMPLE)):
            module = ModuleType(name)
            monkeypatch.setitem(sys.modules, name, module)
            exec(compile(text.replace(old, new), f"{path}/{name}.py", "exec"), vars(module))
        return fingerprint.source_digest(module.sample.interpreted, kernels.helpers)

    return digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("BIAS = 10", "BIAS = 10.0"),
        ("SCALE = 3", "SCALE = 4"),
        ("[1, 2]", "[1, 3]"),
        ("[1, 2]", "[1, 2], np.int32"),
        ("result += x", "result -= x"),
        ("extra=0", "extra=1"),
        ("first: int\n    second: int", "second: int\n    first: int"),
        ("int(row.sum()))", "int(row.sum()), sums=True)"),
    ],
)
def test_the_key_follows_all_that_a_kernel_reads(source_digest, old, new):
    assert source_digest(old, new) != source_digest()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("UNREAD = 0", "UNREAD = 1"),
        ("return 1", "return 2"),
        ("@helper", "# A comment.\n\n@helper"),
        ("Not a constant that it reads", "Something else"),
    ],
)
def test_the_key_follows_nothing_else(source_digest, old, new):
    assert source_digest(old, new, path="elsewhere") == source_digest()


def test_the_key_follows_the_toolchain(monkeypatch):
    digests = [fingerprint._toolchain.__wrapped__()]
    for change in (
        lambda: monkeypatch.setattr(sys, "abiflags", "t"),
        lambda: monkeypatch.setattr(sys, "version", "3.99"),
        lambda: monkeypatch.setattr(np, "__version__", "9"),
        lambda: monkeypatch.setattr(fingerprint, "_version_file", str.encode),
        lambda: monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1"),
    ):
        change()
        digests.append(fingerprint._toolchain.__wrapped__())
    assert len(set(digests)) == len(digests)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Holds the sample's modules, an empty store, and the fallback for it."""
    (tmp_path / "constants.py").write_text(CONSTANTS)
    (tmp_path / "sample.py").write_text(SAMPLE)
    monkeypatch.setenv("LOCALICL_KERNELS", str(tmp_path / "store"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def start(code=CALL, **settings):
    argv = [sys.executable, "-B", "-c", code]
    pipe = subprocess.PIPE
    return subprocess.Popen(argv, env=os.environ | settings, stdout=pipe, stderr=pipe, text=True)


def run(code=CALL, **settings):
    return start(code, **settings).communicate(timeout=100)


def test_a_short_job_leaves_code_for_the_next_and_a_damaged_file_is_not_run(folder):
    assert run(CALL.replace("1e9", "1e6")) == ("34 False False\n", "")
    deadline = time.monotonic() + 100
    while not (stored := list(folder.glob("store/" + "?" * 32 + "-*.kernel"))):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert run() == ("34 True False\n", "")
    stored[0].write_bytes(stored[0].read_bytes()[:-9])
    assert run(NUMBA_DISABLE_JIT="1") == ("34 False False\n", "")


def test_processes_that_start_at_once_with_no_cache_to_write_to(folder):
    """A file stands where the store would go, which stops even root."""
    (folder / "store").touch()
    outputs = [process.communicate(timeout=100) for process in [start(), start()]]
    assert [out for out, _ in outputs] == ["34 True False\n"] * 2
    assert any("compiling the kernels that this job needs" in err for _, err in outputs)
    assert len(list(folder.glob("localicl-kernels-*/*.kernel"))) == 1


def test_a_fork_during_a_compile_with_nowhere_to_store(folder):
    (folder / "blocked").touch()
    code = """if True:
        import os, numpy as np, localicl.errors, localicl.runtime.limits as limits
        from sample import sample
        try:
            with limits.Limits(timeout=0.01).applied():
                sample(np.arange(4), work=1e9)
        except localicl.errors.OutOfTime:
            if os.fork():
                os.wait()
            else:
                print(sample(np.arange(4), work=1e9), bool(sample.codes))
    """
    blocked = str(folder / "blocked")
    assert run(code, LOCALICL_KERNELS=blocked, TMPDIR=blocked)[0] == "34 True\n"


def test_a_kernel_that_differs_from_its_file_is_interpreted(folder):
    out, err = run("import constants; constants.SCALE = 1" + CALL)
    assert out == "18 False False\n"
    assert "are interpreted" in err


def test_a_long_job_ends_the_delays_that_keep_kernels_from_being_compiled(folder):
    code = """if True:
        from sample import sample
        from localicl.runtime.kernels import expect
        delayed, long = (lambda: 1 + 100 * sample.delay(1e9)), (lambda: 100)
        print(sample.delay(1e9), expect(1, long), expect(100, delayed), expect(100, long), end=" ")
        print(sample.delay(1e9), expect(100, long))
    """
    assert (
        run(code)[0] == f"{supply.START_SECONDS + 3 * supply.FUNCTION_SECONDS} False False True 0.0 False\n"
    )


def test_the_store_reads_only_its_own_and_stays_small(folder, monkeypatch):
    code = Code("entry", [os.urandom(1000)])
    monkeypatch.setattr(store, "MOST_BYTES", 2500)
    for age, key in enumerate("abc"):
        store.write(key, code)
        os.utime(folder / "store" / f"{key}.kernel", (age, age))
    assert [store.read(key) for key in "abc"] == [None, code, code]
    (folder / "store" / "b.kernel").rename(folder / "store" / "a.kernel")
    (folder / "store" / "c.kernel").chmod(0o666)
    assert [store.read(key) for key in "abc"] == [None, None, None]


def test_an_interpreted_kernel_stops_at_the_time_limit(monkeypatch):
    monkeypatch.setattr(kernels, "defined", [])
    threads = []

    @kernels.Kernel
    def endless():
        threads.append(threading.current_thread())
        while True:
            pass

    with kernels.tier("interpreted"), pytest.raises(li.OutOfTime), Limits(timeout=0.05).applied():
        endless(work=1e9)
    threads[0].join(30)
    assert not threads[0].is_alive()


def test_the_tier_is_as_chosen_whatever_ran_before(monkeypatch):
    interpreted = []
    interpret = kernels.Kernel._interpret
    monkeypatch.setattr(
        kernels.Kernel, "_interpret", lambda *given: interpreted.append(1) or interpret(*given)
    )
    problem = li.generate("parity", 6, 3, 2)
    for name in ("compiled", "interpreted", "compiled"):
        interpreted.clear()
        with kernels.tier(name):
            assert li.Posterior(problem, "search").count() == 16
        assert bool(interpreted) == (name == "interpreted")


def test_a_short_pass_that_is_interpreted_gets_long_rows(monkeypatch):
    """With short rows it would take a hundred times its estimate."""
    monkeypatch.setattr(passes.upward, "codes", {})
    assert messages.row_bits_for(passes.upward, kernels.LOAD_AFTER / 2, pace=1) == layout.INTERPRETED_ROW_BITS


def test_interpreted_work_keeps_to_one_thread():
    with Limits(jobs=2).applied(), kernels.tier("interpreted"), passes.upward.on_useful_cores(1e7):
        assert budget().jobs == 1
