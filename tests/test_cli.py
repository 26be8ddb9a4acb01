import json
import shlex
import subprocess
import sys

import numpy as np
import pytest

from conftest import EXAMPLES, ROOT, cli, need
from localicl.cli.parser import COMMANDS

PROBLEM = EXAMPLES / "perceptron.json"


def test_predict_as_json():
    data = json.loads(cli("predict", PROBLEM, "--json", "--fractions").out)
    assert (data["guarantee"], data["backend"]) == ("exact", "auto")
    assert data["predictions"][0] == {
        "p": 3 / 17,
        "low": 3 / 17,
        "high": 3 / 17,
        "label": 0,
        "fraction": "3/17",
    }


def test_queries_on_the_command_line_may_start_with_a_minus():
    data = json.loads(
        cli("predict", EXAMPLES / "features.cnf", "--query", "-3", "--query", "-3,4", "--json").out
    )
    assert [row["p"] for row in data["predictions"]] == pytest.approx([1 / 3, 2 / 3])


def test_count_prints_the_competitions_lines():
    lines = cli("count", EXAMPLES / "features.cnf").out.splitlines()
    assert [lines[0], lines[1], lines[3]] == ["s SATISFIABLE", "c s type mc", "c s exact arb int 6"]


def test_counts_past_the_digit_limit(tmp_path):
    (tmp_path / "f.cnf").write_text("p cnf 20000 0\n")
    digits = cli("count", tmp_path / "f.cnf").out.split()[-1]
    assert len(digits) == 6021 and int(digits[-9:]) == pow(2, 20000, 10**9)


def test_marginals_carry_names():
    assert json.loads(cli("marginals", EXAMPLES / "features.cnf", "--json").out)["marginals"][0] == {
        "bit": 1,
        "name": "engine",
        "p": 1,
    }


@pytest.mark.parametrize("learner", ["gibbs", "lp", "solve", "l1", "maxsat"])
def test_other_learners(learner):
    data = json.loads(cli("predict", PROBLEM, "--learner", learner, "--query", "10 1 7 8 -11", "--json").out)
    assert data["feasible"] and data["predictions"][0]["label"] == 0


def test_exit_codes(tmp_path):
    (tmp_path / "no.cnf").write_text("p cnf 1 2\n1 0\n-1 0\n")
    cli("generate", "--class", "perceptron", "-n", 400, "-k", 9, "-m", 300, "--out", tmp_path / "hard.json")
    cases = {
        0: ["count", tmp_path / "no.cnf"],
        2: ["count", tmp_path / "absent.cnf"],
        3: ["marginals", tmp_path / "no.cnf"],
        4: ["count", tmp_path / "hard.json", "--timeout", 0.2],
        5: ["count", PROBLEM, "--backend", "highs"],
    }
    for code, words in cases.items():
        outcome = cli(*words)
        assert (outcome.code, bool(outcome.out), bool(outcome.err)) == (code, code in (0, 4), code != 0)
    outcome = cli("predict", tmp_path / "no.cnf", "--learner", "lp", "--query", "1", "--json")
    assert not json.loads(outcome.out)["feasible"] and "nothing fits" in outcome.err


def test_a_pipe_of_commands_loads_nothing_heavy():
    made = cli("generate", "--class", "table", "-n", 8, "-k", 3, "-m", 6, "-q", 2, "--noise", 0.1).out
    command = [sys.executable, "-X", "importtime", "-m", "localicl", "predict", "-"]
    done = subprocess.run(command, input=made, capture_output=True, text=True, check=True)
    assert "guarantee: exact" in done.stdout and not any(
        f" {name}\n" in done.stderr for name in ("numba", "networkx", "tqdm")
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_the_example_in_each_help_runs(command, tmp_path, monkeypatch):
    need("ganak"), need("approxmc")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    np.savez("episodes.npz", xs=np.ones((1, 2, 3)), ys=np.ones((1, 2)))
    np.savez("run.npz", xs=np.ones((2, 2, 3)), ys=np.ones((2, 2)), logits=np.ones((2, 2)))
    outcome = cli(*shlex.split(cli(command, "--help").out.splitlines()[-1])[1:])
    assert (outcome.code, outcome.err) == (0, "")
