"""Scores against the optimum, the results' tables and pictures, and the tasks' commands."""

import json
import runpy
import sys

import numpy as np
import pytest

import localicl as li
from conftest import EXAMPLES, cli

PNG = b"\x89PNG"


@pytest.fixture(scope="module")
def run():
    xs, ys, _ = li.episodes("conjunction", 6, 200, 6, 0, noise=0.1)
    return xs, ys, li.BayesBaseline("conjunction", noise=0.1).optimum(xs, ys)


def test_the_optimum_scores_perfectly_against_itself(run):
    optimum = run[2]
    score = li.score(optimum, probabilities=optimum.p)
    assert np.allclose([score.excess_log_loss, score.kl], 0)
    assert (score.agreement.mean == 1).all()
    assert (score.accuracy.mean == score.optimal_accuracy.mean).all()


def test_each_measure_against_its_formula(run):
    _, ys, optimum = run
    p = optimum.p
    q = 0.2 + 0.5 * p
    score = li.score(optimum, logits=np.log(q / (1 - q)))
    excess = np.log2(np.where(ys > 0, p / q, (1 - p) / (1 - q)))
    kl = p * np.log2(p / q) + (1 - p) * np.log2((1 - p) / (1 - q))
    assert np.allclose(score.excess_log_loss.mean, excess.mean(axis=0))
    assert np.allclose(
        score.excess_log_loss.high, excess.mean(axis=0) + 1.96 * excess.std(axis=0, ddof=1) / 200**0.5
    )
    assert np.allclose(score.kl.mean, kl.mean(axis=0))
    assert np.allclose(score.agreement.mean, ((p >= 0.5) == (q >= 0.5)).mean(axis=0))


def test_certainty_on_either_side():
    xs, ys, _ = li.episodes("conjunction", 4, 20, 30, 1)
    optimum = li.BayesBaseline("conjunction").optimum(xs, ys)
    assert np.isinf(optimum.logits).any()
    assert not li.score(optimum, logits=optimum.logits).kl.mean.any()
    assert np.isposinf(li.score(optimum, probabilities=ys < 0).excess_log_loss.mean).all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either logits or probabilities"),
        ({"logits": np.zeros((6, 200))}, r"shape \(200, 6\)"),
        ({"logits": np.full((200, 6), np.nan)}, r"logits\[0, 0\] is nan"),
        ({"probabilities": -np.ones((200, 6))}, "not a probability"),
    ],
)
def test_bad_predictions_are_named(run, given, message):
    with pytest.raises(li.InputError, match=message):
        li.score(run[2], **given)


def test_results_are_at_home_in_a_notebook(run, tmp_path):
    pytest.importorskip("matplotlib")
    optimum = run[2]
    risks = li.risk_curves(li.Recipe("parity", 4, 2, 5), ["bayes"], episodes=4)
    for result, column in (
        (optimum, "entropy"),
        (li.score(optimum, logits=-optimum.logits), "kl_high"),
        (risks, "risk"),
    ):
        assert len(result.to_frame()[column]) == 6
        assert len(repr(result)) < 200
    assert li.plot_risk(risks)._repr_png_().startswith(PNG)
    assert optimum.plot(tmp_path / "optimum.png").axes
    assert (tmp_path / "optimum.png").read_bytes().startswith(PNG)


def test_episodes_then_curves_on_the_command_line(tmp_path):
    path = tmp_path / "e.npz"
    assert (
        cli("episodes", "--task", "cnf=3,parity", "-n", 8, "--count", 3, "--length", 4, "--out", path).code
        == 0
    )
    weights = {"cnf": 3, "parity": 1}
    xs, ys, _ = li.episodes(weights, 8, 3, 4)
    optimum = li.BayesBaseline(weights, noise=0.1, particles=64).optimum(xs, ys)

    words = ("curves", path, "--task", "cnf=3,parity", "--noise", 0.1, "--particles", 64)
    answer = json.loads(cli(*words, "--json").out)
    assert answer["guarantee"] == "estimate"
    assert answer["p"] == optimum.p.tolist()
    assert answer["standard_error"] == optimum.standard_error.tolist()
    assert answer["cnf"] == optimum.task_posterior["cnf"].tolist()
    assert "guarantee: estimate" in cli(*words).out
    assert "guarantee: estimate" in cli(*words, "--out", tmp_path / "p.npy").err
    assert (np.load(tmp_path / "p.npy") == optimum.p).all()
    assert cli(*words, "--out", tmp_path / "p.npz").code == 0
    assert np.load(tmp_path / "p.npz")["guarantee"] == "estimate"


def test_a_pool_in_the_file_is_the_prior(tmp_path):
    xs, ys, targets = li.episodes("int_halfspace", 20, 3, 4)
    np.savez(tmp_path / "e.npz", xs=xs, ys=ys, pool=targets)
    answer = json.loads(cli("curves", tmp_path / "e.npz", "--task", "int_halfspace", "--json").out)
    assert (answer["guarantee"], answer["routes"]) == ("exact", ["pool"])


def test_estimated_curves_of_any_class_say_so(tmp_path):
    xs, ys, _ = li.episodes("majority", 6, 1, 3)
    np.savez(tmp_path / "e.npz", xs=xs, ys=ys)
    words = ("curves", tmp_path / "e.npz", "--class", "subset-majority", "--json")
    exact, estimate = (json.loads(cli(*words, "--method", method).out) for method in ("exact", "estimate"))
    assert (exact["guarantee"], estimate["guarantee"]) == ("exact", "estimate")
    assert np.allclose(estimate["p"], exact["p"], atol=0.05)


def test_scoring_from_a_file(run, tmp_path):
    pytest.importorskip("matplotlib")
    xs, ys, optimum = run
    logits = np.where(np.arange(6) == 5, np.inf, optimum.logits / 2)
    np.savez(tmp_path / "run.npz", xs=xs, ys=ys, logits=logits)
    words = ("score", tmp_path / "run.npz", "--task", "conjunction", "--noise", 0.1)
    steps = json.loads(cli(*words, "--json", "--plot", tmp_path / "score.png").out)["steps"]
    assert steps[:5] == li.score(optimum, logits=logits).rows()[:5]
    assert steps[5]["kl"] is None
    assert (tmp_path / "score.png").read_bytes().startswith(PNG)
    assert "guarantee: exact" in cli(*words).out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["curves"], "a class or a task"),
        (["curves", "--task", "parity", "--prior", "0.3"], "takes no --class, --prior"),
        (["curves", "--class", "parity", "-k", "2"], "goes with --task"),
        (["curves", "--task", "dnf", "--method", "exact"], "--method estimate"),
        (["score", "--task", "parity"], "logits or probabilities"),
    ],
)
def test_bad_commands_are_named(tmp_path, words, message):
    np.savez(tmp_path / "e.npz", xs=np.ones((2, 2, 20)), ys=np.ones((2, 2)))
    outcome = cli(*words, tmp_path / "e.npz")
    assert outcome.code
    assert message in outcome.err


def test_the_example_draws_all_ten_tasks(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(sys, "argv", ["ten_tasks.py", "1", str(tmp_path / "tasks.png")])
    runpy.run_path(str(EXAMPLES / "ten_tasks.py"))
    assert capsys.readouterr().out.count("Bayes-optimal") == 10
    assert (tmp_path / "tasks.png").read_bytes().startswith(PNG)
