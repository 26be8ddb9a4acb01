import gc
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import localicl as li
from conftest import EXAMPLES, ROOT, need, script
from faulty import Faulty
from localicl.runtime.process import Process
from localicl.runtime.worker import shutdown
from localicl_backends.external.command import Command

PROBLEM = li.generate("perceptron", 6, 3, 3)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(witness):
    try:
        return psutil.Process(int(witness.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("fault", "limits", "error", "message"),
    [
        ("SIGSEGV", {}, li.BackendFailed, "(?s)Segmentation.*last words"),
        ("exit", {}, li.BackendFailed, "exited with 255"),
        ("SIGKILL", {}, li.OutOfMemory, "out of memory"),
        ("hang", {"timeout": 2}, li.OutOfTime, "2 s"),
        ("hoard", {"memory": "250M"}, li.OutOfMemory, "memory limit"),
    ],
)
def test_a_failing_solver_ends_alone(tmp_path, capfd, fault, limits, error, message):
    shutdown()
    with pytest.raises(error, match=message):
        li.Posterior(PROBLEM, Faulty(fault, str(tmp_path / "pid")), **limits).count()
    assert is_gone(tmp_path / "pid")
    assert li.Posterior(PROBLEM, Faulty()).count() == 7
    assert capfd.readouterr() == ("", "")


def test_workers_are_reused(tmp_path):
    for name in "ab":
        li.Posterior(PROBLEM, Faulty("", str(tmp_path / name))).count()
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
@pytest.mark.parametrize(
    ("before", "is_forked"),
    [("pass", True), ("import numpy", False), ("threading.Timer(60, print).start()", False)],
)
def test_a_worker_is_forked_ahead_only_from_a_small_process_with_one_thread(before, is_forked):
    code = f"import os, threading, psutil; from localicl.runtime.worker import *; {before}; start_ahead(2); "
    code += "ahead = [child.pid for child in psutil.Process().children()]; "
    code += "print(isolated('a job', os.getpid) in ahead, flush=True); os._exit(0)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str(is_forked)


@pytest.mark.parametrize("fault", ["float", "raise"])
def test_what_is_not_a_count_is_an_error(fault):
    with pytest.raises(li.BackendFailed):
        li.Posterior(PROBLEM, Faulty(fault)).count()


@pytest.mark.parametrize(
    ("output", "count"),
    [
        ("s mc 24\n", 24),
        ("s SATISFIABLE\nc s exact arb int 24\r\n", 24),
        ("s UNSATISFIABLE\n", 0),
        ("c s exact double prec-sci 2.40e+01\n", 24),
    ],
)
def test_both_generations_of_result_line(output, count):
    assert li.Posterior(PROBLEM, Command(script(f"print({output!r}, end='')"))).count() == count


@pytest.mark.parametrize(
    "code",
    [
        "print('garbage')",
        "print('s mc 12', end='')",
        "print('s mc 1\\ns mc 2')",
        "print('s SATISFIABLE')",
        "print('c s exact double prec-sci 1.2e30')",
        "print('c s approx arb int 12')",
        "print('s mc 12'); raise SystemExit(1)",
    ],
)
def test_an_executable_that_gives_no_whole_count(code):
    with pytest.raises(li.BackendError, match="my reason"):
        li.Posterior(PROBLEM, Command(script(f"import os; os.write(2, b'my reason'); {code}"))).count()


def test_an_executable_gets_no_shell(tmp_path):
    with pytest.raises(li.BackendNotInstalled):
        li.Posterior(PROBLEM, Command((f"touch {tmp_path}/x",))).count()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("size", "limits"), [(0, {"timeout": 2}), (300 << 20, {"memory": "200M"})])
def test_limits_cover_an_executables_children(tmp_path, size, limits):
    child = f"open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); x = b'x' * {size}"
    code = f"import os, time\nif not os.fork(): os.setsid(); {child}\ntime.sleep(100)"
    with pytest.raises(li.LimitExceeded):
        li.Posterior(PROBLEM, Command(script(code)), **limits).count()
    eventually(lambda: is_gone(tmp_path / "pid"))


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_solver_outlives_a_script_with_no_main_guard(tmp_path, sent):
    witness = tmp_path / "pid"
    (tmp_path / "host.py").write_text(
        f"import signal, sys; sys.path.append({str(ROOT / 'tests')!r})\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "import localicl as li; from faulty import Faulty\n"
        "problem = li.generate('parity', 3, 2, 1)\n"
        f"try: li.Posterior(problem, Faulty('hang', {str(witness)!r})).count()\n"
        "except KeyboardInterrupt: print(li.Posterior(problem, Faulty()).count())\n"
    )
    with subprocess.Popen([sys.executable, tmp_path / "host.py"], stdout=subprocess.PIPE, text=True) as host:
        eventually(lambda: witness.exists() and witness.read_text().endswith("\n"))
        host.send_signal(sent)
        assert host.stdout.read() == ("7\n" if sent == signal.SIGINT else "")
    eventually(lambda: is_gone(witness))


def test_a_closed_pipe_and_a_full_disk():
    command = [sys.executable, "-m", "localicl", "count", EXAMPLES / "features.cnf"]
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
    if os.path.exists("/dev/full"):
        with open("/dev/full", "w") as full:
            done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
        assert done.returncode == 2 and "No space left" in done.stderr and "Traceback" not in done.stderr


def test_calls_from_several_threads():
    problem = li.generate("perceptron", 18, 3, 12, queries=3)
    posteriors = [li.Posterior(problem, need(name)) for name in ("auto", "ganak", "search", "pysat")]
    with ThreadPoolExecutor(6) as executor:
        assert len(set(map(tuple, executor.map(li.Posterior.fractions, posteriors * 3)))) == 1


def test_a_time_out_spoils_nothing():
    posterior = li.Posterior(li.generate("perceptron", 70, 5, 40), "search", timeout=1e-4)
    with pytest.raises(li.OutOfTime):
        posterior.count()
    posterior.limits = type(posterior.limits)()
    assert posterior.count() == li.Posterior(posterior.problem).count()


def test_our_own_engines_heed_the_memory_limit():
    with pytest.raises(li.OutOfMemory, match="past the limit"):
        li.Posterior(li.generate("perceptron", 24, 5, 60, noise=0.1), "elimination", memory="2M").marginals()


def test_memory_stays_flat():
    def calls(count):
        for seed in range(count):
            li.Posterior(
                li.generate("perceptron", 5, 3, 4, queries=1, seed=seed), "pysat" if seed % 9 else "auto"
            ).predict()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], psutil.Process().num_fds()

    calls(300)
    tracemalloc.start()
    before, after = calls(20), calls(200)
    tracemalloc.stop()
    assert after[0] - before[0] < 100_000 and after[1] <= before[1]


def test_the_host_programs_state_is_untouched():
    names = [backend.name for backend in map(need, ["auto", "ganak", "d4", "approxmc", "mcmc", "pysat"])]
    code = f"""
import logging, os, random, signal, sys, numpy
def state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    logs = logging.root.level, logging.root.handlers[:]
    seeds = random.getstate(), numpy.random.get_state()[1].tolist()
    return handlers, logs, seeds, sys.get_int_max_str_digits(), dict(os.environ)
before = state()
import localicl as li
for name in {names}:
    li.Posterior(li.generate("perceptron", 5, 3, 3, queries=1), name).predict()
assert state() == before
assert not {{"pyganak", "py_d4", "pyapproxmc", "pysat", "highspy"}} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == ""


def test_a_cnf_past_the_memory_limit_is_refused():
    with pytest.raises(li.OutOfMemory, match="the CNF needs"):
        li.Posterior(li.generate("parity", 100, 9, 100), need("ganak"), memory="1M").count()


def test_a_process_that_two_threads_kill_has_its_files_closed_by_one_at_a_time(monkeypatch):
    """Closing a buffered file in two threads at once can raise."""
    closing = threading.Lock()
    release = Process.release

    def slow_release(process):
        assert closing.acquire(blocking=False)
        time.sleep(0.05)
        release(process)
        closing.release()

    monkeypatch.setattr(Process, "release", slow_release)
    process = Process(["sleep", "60"])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(Process.kill, [process, process]))
    assert process.child.returncode == -signal.SIGKILL
