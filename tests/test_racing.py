"""The command `count` on a small CNF, where a counter starts before our own engines have loaded."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from argparse import Namespace
from contextlib import suppress
from decimal import Decimal
from threading import Event

import psutil
import pytest

import localicl as li
from conftest import cli, need
from localicl.cli.counts import racing
from localicl.formats.dimacs.problems import parse_dimacs
from localicl.formats.dimacs.text import DimacsText
from localicl.runtime.limits import Limits, budget, checkpoint
from localicl.runtime.racing import first_of

COUNT = [sys.executable, "-m", "localicl", "count", "--json", "--jobs", "2"]


def random_text(rng):
    """With repeated literals, tautologies, empty clauses and unused variables."""
    n = rng.randint(1, 9)
    widths = rng.choices(range(5), (1, 8, 40, 60, 20), k=rng.randint(1, 2 * n))
    lines = [f"p cnf {n} {len(widths)}"]
    lines += [
        " ".join([*(str(rng.choice((-1, 1)) * rng.randint(1, n)) for _ in range(k)), "0"]) for k in widths
    ]
    shown = range(1, n + 1)
    if rng.random() < 0.5:
        shown = rng.sample(shown, rng.randint(0, n))
        lines.append(" ".join(["c p show", *map(str, shown), "0"]))
    for variable in shown if rng.random() < 0.5 else ():
        lines += [
            f"c p weight {sign * variable} {rng.choice(('1', '0.3', '2/7', '5e-200'))} 0" for sign in (1, -1)
        ]
    if rng.random() < 0.2:
        lines.append(f"c must multiply by {rng.choice(('2**70', '3/4'))}")
    return "\n".join(lines)


def test_both_sides_give_the_same_answer():
    ganak = need("ganak")
    arguments = Namespace(file="f.cnf", seed=0, assume=None, fractions=False, cubes=None, scheduler=None)
    for seed in range(150):
        text = DimacsText([random_text(random.Random(seed))])
        theirs = racing._by_counter(ganak, text.small_cnf(), text.task, 0, "search").facts()
        ours = racing._by_engine(need("search"), text, arguments).facts()
        assert list(theirs) == list(ours)
        assert (theirs["status"], theirs["type"]) == (ours["status"], ours["type"]), seed
        if "w" in ours["type"]:
            assert (
                abs(Decimal(theirs["count"]) - Decimal(ours["count"])) <= Decimal(ours["count"]) / 10**13
            ), seed
        else:
            assert theirs["count"] == ours["count"], seed


@pytest.mark.parametrize(
    "clauses", ["1 2", "1 4 0", "1 - 2 0", "1 2-3 0", "1 0_2 0", "1 2.0 0", "1 \x0c2 0", "1 \u0662 0", ""]
)
def test_a_counter_gets_no_file_that_has_a_fault(clauses):
    text = f"p cnf 3 1\n{clauses}\n"
    assert DimacsText([text]).small_cnf() is None
    with pytest.raises(li.InputError):
        parse_dimacs(text)


@pytest.mark.parametrize(
    "more", ["3 0", "x 1 2 0", "c p weight 1 0 0", "c p weight 1 -1 0\nc p weight -1 1 0"]
)
@pytest.mark.filterwarnings("ignore::localicl.LocalICLWarning")
def test_nor_one_that_needs_more_than_a_count(more):
    assert DimacsText([f"p cnf 3 1\n1 2 0\n{more}\n"]).small_cnf() is None


def test_a_note_is_given_once(tmp_path):
    (path := tmp_path / "f.cnf").write_text("p cnf 2 1\n1 2 0\nc p weight 1 0.25 0\n")
    outcome = cli("count", path, "--jobs", 2)
    assert "prec-sci 1.25" in outcome.out and outcome.err.count(f"{path}: 1 literal has no weight") == 1


def shadowing(tmp_path, module, code):
    need("ganak")
    (tmp_path / f"{module}.py").write_text(code)
    (tmp_path / "f.cnf").write_text("p cnf 40 2\n1 2 0\n-1 3 0\n")
    return {"args": [*COUNT, tmp_path / "f.cnf"], "env": os.environ | {"PYTHONPATH": str(tmp_path)}}


def test_the_answer_does_not_wait_for_numpy(tmp_path):
    command = shadowing(tmp_path, "numpy", "import time; time.sleep(600)")
    answer = json.loads(subprocess.check_output(**command, timeout=60))
    assert (answer["count"], answer["routes"]) == (str(2**39), ["ganak"])


@pytest.mark.parametrize("code", ["import os; os.abort()", "import time; time.sleep(600)"])
def test_nor_for_a_counter_that_crashes_or_hangs(tmp_path, code):
    answer = json.loads(subprocess.check_output(**shadowing(tmp_path, "pyganak", code), timeout=60))
    assert answer["count"] == str(2**39) and "ganak" not in answer["routes"]


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_the_counter_ends_with_the_command(tmp_path, number, code):
    started = tmp_path / "started"
    shadowing(tmp_path, "numpy", "import time; time.sleep(600)")
    command = shadowing(tmp_path, "pyganak", f"import time; open({str(started)!r}, 'w'); time.sleep(600)")
    with subprocess.Popen(**command, stderr=subprocess.DEVNULL) as run:
        while not started.exists() and run.poll() is None:
            time.sleep(0.01)
        workers = psutil.Process(run.pid).children()
        run.send_signal(number)
    assert run.returncode == code and workers
    deadline = time.monotonic() + 10
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.01)


def failing(error):
    def side():
        raise error

    return side


def test_a_side_that_gives_up_leaves_the_answer_to_the_other():
    assert first_of(failing(li.OutOfReach("ours")), lambda: time.sleep(0.05) or 1) == 1
    with pytest.raises(li.BackendFailed):
        first_of(failing(li.OutOfReach("ours")), failing(li.BackendFailed("theirs")))
    with pytest.raises(li.OutOfMemory):
        first_of(failing(li.OutOfMemory("ours")), failing(li.BackendFailed("theirs")))


def test_the_time_limit_ends_both_sides():
    has_ended = Event()

    def endless():
        try:
            while True:
                checkpoint()
        finally:
            has_ended.set()

    with pytest.raises(li.OutOfTime):
        first_of(endless, failing(li.OutOfTime("late")))
    assert has_ended.wait(10)


def test_our_side_leaves_the_other_a_core():
    with Limits(jobs=3).applied():
        assert first_of(lambda: budget().jobs, failing(li.BackendFailed("theirs"))) == 2
