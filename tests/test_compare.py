import csv
import json
import os
import shutil
import signal
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest

import localicl as li
from conftest import EXAMPLES, cli, need
from faulty import Faulty
from localicl.campaigns import instances
from localicl.campaigns.instances import digest
from localicl.formats.log import read_log
from localicl.numbers import Factored

FAMILY = "perceptron:n=10,k=3,m=3"
FEATURES = EXAMPLES / "features.cnf"
STORED = Path(__file__).parent / "stored"


def counter(folder, code, settings=""):
    """A configuration whose backend `mine` is an executable that runs this Python code."""
    program = folder / "counter"
    program.write_text(f"#!{sys.executable} -S\nimport sys\n{code}\n")
    program.chmod(0o755)
    config = folder / "counters.toml"
    config.write_text(
        f"[backends.mine]\ncommand = {json.dumps([str(program), '{cnf}', '{seed}'])}\n{settings}"
    )
    return config


def made(*arguments, **options):
    """The runs that a comparison really makes."""
    runs = []
    li.compare(*arguments, on_run=runs.append, **options)
    return runs


def test_statuses_and_par2():
    backends = [need("ganak"), "pysat", Faulty(), Faulty("SIGSEGV"), Faulty("hang"), "pysat:limit=1"]
    result = li.compare(FEATURES, backends, timeout=3)
    assert [row.outcome for row in result.rows] == ["solved"] * 2 + [
        "wrong",
        "crashed",
        "timeout",
        "unsuitable",
    ]
    assert [line.par2 for line in result.summary[2:]] == [6] * 4
    assert result.rows[4].run.values == []
    assert result.rows[0].run.values == ["6"]
    assert result.rows[0].run.peak_memory > 0


def test_a_row_says_where_when_and_how_it_was_made():
    [run] = made(FEATURES, ["pysat"])
    assert (run.host, run.routes, run.versions["localicl"]) == (
        os.uname().nodename,
        ["pysat"],
        li.__version__,
    )
    assert run.date.endswith("+00:00")
    assert repr(run).startswith("<Run of pysat on ")


def test_a_disagreement_is_printed_and_exits_with_6(tmp_path):
    config = counter(tmp_path, "print('s mc 5')")
    outcome = cli("compare", FEATURES, "--backend", "pysat", "--backend", "mine", "--config", config)
    assert outcome.code == 6
    assert (
        f"{FEATURES}: the counts first differ at digit 1\n  pysat  WRONG  6\n  mine   WRONG  5" in outcome.out
    )


def test_a_reference_judges_a_lone_backend_in_the_log_too(tmp_path):
    (tmp_path / "counts.csv").write_text("file,count\nfeatures.cnf,7\n")
    log = tmp_path / "log"
    outcome = cli(
        "compare", FEATURES, "--backend", "pysat", "--reference", tmp_path / "counts.csv", "--log", log
    )
    assert outcome.code == 6
    assert "  reference         7\n  pysat      WRONG  6" in outcome.out
    assert li.report(log).has_wrong
    (tmp_path / "counts.csv").write_text("file,count\nfeatures.cnf,6\n")
    assert not li.report(log, reference=tmp_path / "counts.csv").has_wrong


def test_weighted_counts_agree_within_their_rounding(tmp_path):
    (tmp_path / "w.cnf").write_text("p cnf 2 1\nc p weight 1 1/3 0\nc p weight -1 1/7 0\n1 2 0\n")
    (tmp_path / "counts.tsv").write_text("file\tcount\nw.cnf\t17/21\n")
    result = li.compare(tmp_path / "w.cnf", [need("ganak"), "pysat"], reference=tmp_path / "counts.tsv")
    assert [row.outcome for row in result.rows] == ["solved"] * 2
    for run in (row.run for row in result.rows):
        assert abs(Fraction(run.values[0]) * 21 / 17 - 1) <= run.rounding < 1e-9


def test_approximate_answers_are_judged():
    result = li.compare([FAMILY, FAMILY + ",queries=2"], [need("ganak"), need("approxmc")])
    line = result.summary[1]
    assert (line.intervals, line.missed, line.delta, line.epsilon) == (3, 0, 0.2, 0.8)
    assert line.worst_epsilon < 0.8
    assert result.rows[3].flipped is not None
    assert not result.has_wrong


def test_repeats_are_draws_of_a_family_and_seeds_on_a_file():
    need("approxmc")
    result = li.compare([FEATURES, FAMILY], ["pysat", "approxmc"], repeats=2, seed=5)
    assert [row.run.seed for row in result.by_backend["approxmc"]] == [5, 6, 5, 5]
    assert len(result.by_backend["pysat"]) == 3


def test_a_bad_file_is_one_row(tmp_path):
    shutil.copy(FEATURES, tmp_path / "good.cnf")
    (tmp_path / "bad.cnf").write_text("p cnf 2 5\n1 0\n")
    log = tmp_path / "runs.jsonl"
    for _ in range(2):
        result = li.compare(tmp_path, ["pysat", "pysat:limit=99"], log=log)
        assert [row.outcome for row in result.rows] == ["unreadable", "solved", "solved"]
        assert len(read_log(log)) == 3
    assert "cut off" in li.report(log).unreadable[0].message
    (tmp_path / "bad.cnf").write_text("p cnf 2 1\n1 0\n")
    li.compare(tmp_path, ["pysat"], log=log)
    assert li.report(log).unreadable == []


def test_with_nothing_readable_the_cause_is_an_error():
    with pytest.raises(li.InputError, match="noise must lie"):
        li.compare(FEATURES, ["pysat"], noise=2)
    with pytest.raises(li.InputError, match="no such file"):
        li.compare([FEATURES, "absent.cnf"], ["pysat"])


def test_problems_that_are_not_kept_are_read_again(monkeypatch):
    monkeypatch.setattr(instances, "KEPT_LITERALS", 0)
    assert made(FEATURES, ["pysat"])[0].values == ["6"]


def test_an_executable_reads_the_users_own_file(tmp_path):
    (tmp_path / "own.cnf").write_text("c as I wrote it\np cnf 3 1\n1 2 0\n")
    config = counter(tmp_path, "print('s mc', 6 if 'as I wrote it' in open(sys.argv[1]).read() else 1)")
    own, drawn = sorted(
        made([tmp_path / "own.cnf", FAMILY], ["mine"], config=config), key=lambda run: run.instance
    )
    assert (own.own_file, own.values, drawn.own_file) == (True, ["6"], False)
    assert drawn.encoding_time > 0


def test_a_changed_executable_runs_again_and_an_absent_one_is_not_logged(tmp_path):
    options = {"config": counter(tmp_path, ""), "log": tmp_path / "log"}
    (tmp_path / "counter").unlink()
    assert [run.status for run in made(FEATURES, ["mine"], **options)] == ["unavailable"]
    assert read_log(tmp_path / "log") == []
    for count in ("5", "6"):
        counter(tmp_path, f"print('s mc {count}')")
        assert [run.values for run in made(FEATURES, ["mine"], **options)] == [[count]]
        assert made(FEATURES, ["mine"], **options) == []
    assert len(li.report(tmp_path / "log").summary) == 2


def test_a_count_that_is_printed_rounded_is_judged_by_its_digits(tmp_path):
    """The repeated literal keeps the second file from being passed as it is."""
    (tmp_path / "own.cnf").write_text("p cnf 80 1\n1 0\n")
    (tmp_path / "rewritten.cnf").write_text("p cnf 80 1\n2 2 0\n")
    config = counter(tmp_path, "print('s mc 6.04463e+23')")
    result = li.compare(tmp_path, [need("ganak"), "mine"], config=config)
    assert [(row.outcome, row.run.own_file) for row in result.by_backend["mine"]] == [
        ("solved", True),
        ("solved", False),
    ]


def test_bounds_are_checked_against_the_exact_answer():
    result = li.compare(FAMILY + ",queries=2,noise=0.1", ["prune"], tolerance=1e-3)
    bounded, exact = result.rows
    assert (bounded.run.guarantee, bounded.covered, exact.run.backend) == ("bounds", True, "auto")
    assert exact.run.routes != ["auto"]


def test_cpu_time_is_kept_on_a_time_out(tmp_path):
    """The work is done by a grandchild, for which nobody waits."""
    config = counter(tmp_path, "import os\nif os.fork(): os.wait()\nwhile True: pass")
    [run] = made(FEATURES, ["mine"], config=config, timeout=1)
    assert run.status == "timeout"
    assert run.cpu > 0.05


@pytest.mark.parametrize(
    ("logged", "limits", "is_repeated"),
    [
        ({}, {"timeout": 99, "memory": "4G"}, False),
        ({}, {"timeout": 20}, False),
        ({"wall": 25}, {"timeout": 20}, True),
        ({"version": "0.0"}, {}, True),
        ({"status": "timeout", "wall": 30}, {}, False),
        ({"status": "timeout", "wall": 30}, {"timeout": 20, "memory": "4G"}, False),
        ({"status": "timeout", "wall": 30}, {"timeout": 31}, True),
        ({"status": "timeout", "wall": 30}, {"timeout": None}, True),
        ({"status": "memory"}, {"timeout": 99}, False),
        ({"status": "memory"}, {"memory": "4G"}, True),
        ({"status": "crashed"}, {"timeout": 99}, False),
    ],
)
def test_other_limits_repeat_only_what_they_would_change(tmp_path, logged, limits, is_repeated):
    log = tmp_path / "log"
    first = {"timeout": 30, "memory": "2G"}
    li.compare(FEATURES, ["pysat"], log=log, **first)
    log.write_text(json.dumps(json.loads(log.read_text()) | logged))
    assert len(made(FEATURES, ["pysat"], log=log, **first | limits)) == is_repeated


@pytest.mark.parametrize("cut", [1, 30])
def test_a_torn_log_resumes_with_nothing_lost_or_repeated(tmp_path, cut):
    log = tmp_path / "runs.jsonl"
    li.compare(FAMILY, ["pysat"], repeats=2, log=log)
    first = log.read_bytes().splitlines()[0]
    log.write_bytes(log.read_bytes()[:-cut])
    result = li.compare(FAMILY, ["pysat"], repeats=3, log=log)
    assert log.read_bytes().startswith(first)
    assert sorted(run.key for run in read_log(log)) == sorted({row.run.key for row in result.rows})


def test_another_file_is_never_taken_for_a_log(tmp_path):
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(li.InputError, match="line 1"):
        li.compare(FAMILY, ["pysat"], log=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my notes"


@pytest.mark.parametrize("number", [1, 2])
def test_a_stored_log_resumes_and_takes_new_rows(tmp_path, monkeypatch, number):
    stored = (STORED / f"log-{number}.jsonl").read_bytes()
    old = read_log(STORED / f"log-{number}.jsonl")[0]
    monkeypatch.setattr(type(need("pysat")), "version", lambda self: old.version)
    log = tmp_path / "log"
    log.write_bytes(stored)
    new = made(STORED / "problem-1.json", ["pysat", "pysat:limit=9999"], log=log, timeout=50)
    assert [run.backend for run in new] == ["pysat:limit=9999"]
    assert log.read_bytes().startswith(stored)
    rows = li.report(log).by_instance[old.instance]
    assert [(row.run.format, row.exact) for row in rows] == [(number, old.values), (2, old.values)]


def test_the_digest_covers_all_that_an_answer_depends_on():
    problem = li.generate("perceptron", 6, 3, 3)
    changes = [
        {},
        {"noise": Fraction(1, 10)},
        {"noise": li.Noise(0.1, 0.2)},
        {"noise": li.Noise(0.1, 0.3)},
        {"own_noise": {0: Fraction(1, 10)}},
        {"own_noise": {1: Fraction(1, 10)}},
        {"unit": Factored()},
        {"unit": Factored(), "negative": (1,)},
        {"unit": Factored(((3, 10**9),))},
        {"unit": Factored(((3, 10**9 + 1),))},
    ]
    assert len({digest(replace(problem, **change)) for change in changes}) == len(changes)


def test_csv_keeps_counts_whole_and_names_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("=1+1.cnf").write_text("p cnf 100 1\n1 0\n")
    li.compare("=1+1.cnf", [need("ganak")]).to_csv("rows.csv")
    [row] = csv.DictReader(Path("rows.csv").read_text().splitlines())
    assert (row["instance"], row["values"]) == ("'=1+1.cnf", f"'{2**99}")


def test_dask_loses_nothing_when_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    need("ganak")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(run):
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)

        log = tmp_path / "log"
        executor = client.get_executor(pure=False)
        result = li.compare(
            FAMILY, ["ganak", "pysat"], repeats=8, log=log, executor=executor, on_run=kill_one
        )
        assert not victims
        assert [line.solved for line in result.summary] == [8, 8]
        assert len(read_log(log)) == 16

        remote = ["--scheduler", cluster.scheduler_address, "--backend", "ganak"]
        assert cli("count", FEATURES, "--cubes", 2, *remote).out.endswith("int 6\n")
        [row] = json.loads(cli("compare", FEATURES, "--json", *remote).out)["rows"]
        assert row["values"] == ["6"]
