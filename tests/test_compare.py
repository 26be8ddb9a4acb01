import csv
import json
import os
import signal
from pathlib import Path

import pytest

import localicl as li
from conftest import EXAMPLES, cli, need, script
from faulty import Faulty
from localicl.formats.log import parse_log

FAMILY = "perceptron:n=10,k=3,m=3"


def test_statuses_and_par2():
    backends = [need("ganak"), "pysat", Faulty(), Faulty("SIGSEGV"), Faulty("hang"), "pysat:limit=1"]
    result = li.compare(EXAMPLES / "features.cnf", backends, timeout=1.5)
    assert [row.run.status for row in result.rows] == ["solved"] * 3 + ["crashed", "timeout", "unsuitable"]
    assert [row.wrong for row in result.rows] == [False, False, True, False, False, False]
    assert [line.par2 for line in result.summary[2:]] == [3] * 4 and result.rows[4].run.values == []
    assert result.rows[0].run.values == ["6"] and result.rows[0].run.peak_memory > 0


def test_disagreement_exits_with_6(tmp_path):
    liar = json.dumps(script("print('s mc 5')"))
    (tmp_path / "c.toml").write_text(f"[backends.liar]\ncommand = {liar}")
    outcome = cli(
        "compare",
        EXAMPLES / "features.cnf",
        "--backend",
        "pysat",
        "--backend",
        "liar",
        "--config",
        tmp_path / "c.toml",
    )
    assert outcome.code == 6 and "WRONG" in outcome.out


def test_approximate_answers_are_judged_and_drawn(tmp_path):
    result = li.compare([FAMILY, FAMILY + ",queries=2"], [need("ganak"), need("approxmc")])
    assert (result.summary[1].intervals, result.summary[1].missed, result.summary[1].delta) == (3, 0, 0.2)
    assert result.rows[3].flipped is not None and result.rows[3].error < 0.8 and not result.has_wrong
    li.plot_comparison(result, tmp_path / "p.png")
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("cut", [1, 30])
def test_a_torn_log_resumes_with_nothing_lost_or_repeated(tmp_path, cut):
    log = tmp_path / "runs.jsonl"
    li.compare(FAMILY, ["pysat"], repeats=2, log=log)
    first = log.read_bytes().splitlines()[0]
    log.write_bytes(log.read_bytes()[:-cut])
    result = li.compare(FAMILY, ["pysat"], repeats=3, log=log)
    keys = [json.loads(line)["key"] for line in log.read_text().splitlines()]
    assert log.read_bytes().startswith(first) and sorted(keys) == sorted({row.run.key for row in result.rows})
    li.compare(FAMILY, ["pysat"], log=log, timeout=50)
    assert len(log.read_text().splitlines()) == 4


def test_another_file_is_never_taken_for_a_log(tmp_path):
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(li.InputError, match="line 1"):
        li.compare(FAMILY, ["pysat"], log=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my notes"


def test_a_format_1_log_still_opens_and_resumes(tmp_path):
    stored = (Path(__file__).parent / "stored" / "log-1.jsonl").read_bytes()
    (tmp_path / "log").write_bytes(stored)
    result = li.compare(Path(__file__).parent / "stored" / "problem-1.json", ["pysat"], log=tmp_path / "log")
    assert (tmp_path / "log").read_bytes() == stored and result.rows[0].run.wall == parse_log(stored, "")[0][
        0
    ].wall


def test_csv_keeps_counts_whole_and_names_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("=1+1.cnf").write_text("p cnf 100 1\n1 0\n")
    li.compare("=1+1.cnf", [need("ganak")]).to_csv("rows.csv")
    [row] = csv.DictReader(Path("rows.csv").read_text().splitlines())
    assert (row["instance"], row["values"]) == ("'=1+1.cnf", f"'{2**99}")


def test_dask_loses_nothing_when_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    from localicl.experiments.cubes import _count
    from localicl.runtime.executors import run_tasks

    backend, problem = need("ganak"), li.generate("perceptron", 30, 5, 14)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(_):
            while victims:
                os.kill(victims.pop(), signal.SIGKILL)

        cubes = [[bit * (1 - 2 * (i >> bit - 1 & 1)) for bit in range(1, 6)] for i in range(32)]
        counts = run_tasks(
            "",
            lambda cube: _count(problem, backend, 0, cube),
            cubes,
            client.get_executor(pure=False),
            kill_one,
        )
        assert not victims and sum(counts) == li.Posterior(problem).count()
        remote = ["--scheduler", cluster.scheduler_address, "--backend", "ganak"]
        assert cli("count", EXAMPLES / "features.cnf", "--cubes", 2, *remote).out.endswith("int 6\n")
        assert json.loads(cli("compare", EXAMPLES / "features.cnf", "--json", *remote).out)["rows"][0][
            "values"
        ] == ["6"]
