"""Noise as real data has it, bounds, signed counts, and the questions that follow a posterior."""

import json
import math
import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import localicl as li
from conftest import EXAMPLES, cli, need
from localicl.engine.arithmetic import BinSession
from localicl.formats.dimacs.problems import parse_dimacs
from localicl.testing import Oracle, random_problem

POOLS = [EXAMPLES / "pools.csv", "--class", "disjunction", "--prior", 0.1]
PLENTIFUL = li.generate("perceptron", 50, 5, 500, queries=4, noise=0.02, seed=1)


def entropy(chances):
    return -sum(p * math.log2(p) for p in chances if p)


@pytest.mark.parametrize("backend", ["auto", "affine", "sweep", "elimination", "contraction", "search"])
def test_a_query_that_spans_a_noisy_parity(backend):
    rows = [li.Xor(range(1, i + 1)) for i in range(1, 21)]
    posterior = li.Bayes(li.Parity(22), 0.1, backend=backend).fit(rows, [1] * 20).posterior_
    queries = [li.Threshold([1, 21, 22], 2)] * 3 if backend != "affine" else [li.Threshold([1], 1)]
    wanted = Fraction(7, 10) if backend != "affine" else Fraction(9, 10)
    assert set(posterior.fractions(queries)) == {wanted} and np.allclose(
        posterior.predict(queries).p, float(wanted)
    )


def test_weights_that_are_no_distribution_are_an_error(monkeypatch):
    posterior = li.Posterior(li.generate("perceptron", 6, 3, 4, queries=2), "search")
    for wrong in ([[0.25, 0.5]] * 2, [[math.nan, 1]] * 2, [[-1.0, 2]] * 2):
        monkeypatch.setattr(BinSession, "odds", lambda *_, wrong=wrong: np.array(wrong))
        with pytest.raises(li.BackendFailed, match="not a distribution"):
            posterior.predict()


def test_two_rates_and_rates_of_their_own():
    noise = li.Noise(false_positive=0.01, false_negative=0.15)
    model = li.Bayes(li.Parity(1), noise, 0.1)
    assert model.fit([[1]], [1]).posterior_.fractions([[1]]) == [Fraction(85, 94)]
    assert model.posterior_.evidence() == Fraction(94, 1000) and model.noise_ == noise
    assert model.fit([[1]], [0]).posterior_.fractions([[1]]) == [Fraction(15, 906)]
    assert model.fit([[1], [1]], [0, 1], noise=[0.2, 0]).posterior_.fractions([[1]]) == [1]
    with pytest.raises(li.Inconsistent, match="examples 1, 3 .*cannot be wrong"):
        model.fit([[1]] * 3, [0, 1, 1], noise=[0, 0.1, 0]).predict([[1]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: li.Bayes(li.Parity(1)).fit([[1]] * 3, [1] * 3, noise=[0.1, 0.5, 0]), "example 2"),
        (lambda: li.Bayes(li.Parity(1)).fit([[1]] * 2, [1] * 2, noise=[0.1, "x"]), "example 2"),
        (lambda: li.Bayes(li.Parity(1)).fit([[1]] * 3, [1] * 3, noise=[0.1]), "one rate or 3"),
        (lambda: li.Bayes(li.Parity(1), noise=[0.1]), "fit"),
        (lambda: li.Noise(0.6, 0.4), "sum to less than 1"),
        (lambda: li.Noise(false_negative=-1), "false_negative"),
        (lambda: li.Bayes(li.Parity(1), tolerance=-1), "tolerance"),
        (lambda: li.Posterior(PLENTIFUL).most_probable(0), "k must be"),
        (lambda: li.Posterior(PLENTIFUL).count([51]), "51 names no bit"),
    ],
)
def test_bad_settings_name_their_place(call, message):
    with pytest.raises(li.InputError, match=message):
        call()


def test_rates_on_the_command_line():
    def first(*options):
        return json.loads(cli("marginals", *POOLS, "--json", *options).out)["marginals"][0]["p"]

    problem = li.load(POOLS[0], "disjunction").assuming(li.Noise(0.01, 0.15), 0.1)
    wanted = li.Posterior(problem, "search").marginals().p[0]
    assert first("--false-positive", 0.01, "--false-negative", 0.15) == pytest.approx(wanted)
    assert first("--noise", 0.15, "--false-positive", 0.01) == pytest.approx(wanted)


@pytest.mark.parametrize(("prior", "noise"), [(None, 0.15), (0.3, 0.15), (None, 0), (0.3, 0.45)])
def test_the_fitted_rate_has_the_greatest_evidence(prior, noise):
    problem = li.generate("perceptron", 7, 3, 60, noise=noise, prior=prior, seed=2)
    model = li.Bayes(problem.family, noise="fit").fit_problem(problem)
    rates = [*np.linspace(0, 0.49, 50).round(2), *np.clip(model.noise_ + np.array([-1e-4, 1e-4]), 0, 0.4999)]
    best = max(li.Posterior(problem.assuming(rate)).evidence() for rate in rates)
    assert model.posterior_.evidence() >= best and (model.noise_ == 0) == (noise == 0)


def test_the_rate_is_fitted_past_exact_reach(tmp_path):
    problem, planted = li.Recipe("perceptron", 50, 5, 500, noise=0.02, seed=1).draw()
    flipped = (problem.examples.evaluate(planted[None])[0] != problem.labels).mean()
    assert li.Bayes(problem.family, noise="fit").fit_problem(problem).noise_ == pytest.approx(
        flipped, abs=1e-4
    )
    assert "greatest evidence is 0" in cli("marginals", *POOLS, "--noise", "fit").err


@pytest.mark.parametrize("seed", range(40))
def test_entropy_and_information(seed):
    problem = random_problem(seed, extreme=False)
    if not (oracle := Oracle(problem)).total:
        return
    posterior = li.Posterior(problem)
    before = entropy(weight / oracle.total for weight in oracle.weights.values())
    assert posterior.entropy() == pytest.approx(before, abs=1e-9)
    for row, information in enumerate(posterior.information()):
        query = problem.queries.take([row])
        after = [Oracle(problem.extended(li.Problem.of(problem.family, query, [y]))) for y in (0, 1)]
        left = sum(o.total / oracle.total * entropy(w / o.total for w in o.weights.values()) for o in after)
        assert information == pytest.approx(before - left, abs=1e-9)


def test_the_commands_of_those_questions():
    def answer(command, *options):
        return json.loads(cli(command, *POOLS, "--noise", 0.05, "--json", *options).out)

    posterior = li.Posterior(li.load(POOLS[0], "disjunction").assuming(0.05, 0.1))
    assert answer("entropy")["entropy"] == posterior.entropy()
    told = answer("information", "--query", "1 2")["queries"][0]["information"]
    assert told == posterior.information(li.literals([[1, 2]]))[0]
    assert Fraction(answer("evidence", "--fractions")["evidence"]) == posterior.evidence()
    assert Fraction(answer("evidence")["low"]) <= posterior.evidence() <= Fraction(answer("evidence")["high"])


def test_update_adds_examples(tmp_path):
    problem = li.generate("perceptron", 6, 3, 9, queries=2, noise=0.1)
    li.save(problem.take(np.arange(5)), tmp_path / "a.json")
    li.save(problem.take(np.arange(5, 9)), tmp_path / "b.json")
    assert cli("update", tmp_path / "a.json", tmp_path / "b.json", "--out", tmp_path / "c.json").code == 0
    assert li.Posterior(li.load(tmp_path / "c.json")).fractions() == li.Posterior(problem).fractions()


def test_bounds_are_taken_only_past_quick_exact_routes_and_say_so():
    posterior = li.Posterior(PLENTIFUL)
    answer = posterior.predict()
    assert answer.guarantee == posterior.guarantee == "bounds" and answer.routes == ["prune"]
    assert (answer.high - answer.low <= 1e-9).all() and answer.settled.all()
    assert posterior.sample(3).shape == (3, 50) and 0 < posterior.distance <= 1e-9
    assert pickle.loads(pickle.dumps(posterior)).tolerance == 1e-9
    assert li.Posterior(li.generate("perceptron", 22, 5, 220, noise=0.02)).marginals().guarantee == "exact"


@pytest.mark.parametrize("tolerance", [0, 1e-9])
def test_no_tolerance_and_fractions_insist_on_an_exact_route(tolerance):
    with pytest.raises(li.LimitExceeded) as caught:
        li.Posterior(PLENTIFUL, tolerance=tolerance, timeout=0.3).predict(fractions=bool(tolerance))
    assert caught.value.partial is None


def test_a_tie_under_bounds_is_1_and_is_not_settled():
    problem = replace(PLENTIFUL, family=li.BinarizedPerceptron(51), weights=PLENTIFUL.weights.uniform(51))
    answer = li.Posterior(problem).predict(li.literals([[51], [-51], [], [1]]))
    assert answer.guarantee == "bounds" and answer.labels[:3].tolist() == [1, 1, 1]
    assert answer.settled.tolist() == [False, False, True, True]


@pytest.mark.parametrize("backend", ["auto", "prune"])
def test_a_time_out_carries_the_best_bounds_so_far(tmp_path, monkeypatch, backend):
    """Time runs out after so many turns of the search, whatever the clock says."""
    turns = iter(range(12))

    def clock(stage, *_):
        if stage == "bounding" and next(turns, None) is None:
            raise li.OutOfTime("no time is left")

    li.save(li.generate("perceptron", 50, 5, 170, noise=0.1, seed=1), path := tmp_path / "p.json")
    monkeypatch.setattr("localicl_backends.prune.deepening.checkpoint", clock)
    outcome = cli("marginals", path, "--backend", backend, "--json")
    data = json.loads(outcome.out)
    assert (outcome.code, data["guarantee"], data["partial"]) == (4, "bounds", True)
    assert all(row["low"] <= row["p"] <= row["high"] for row in data["marginals"])
    assert 1e-9 < max(row["high"] - row["low"] for row in data["marginals"]) <= 1


@pytest.mark.parametrize("backend", ["auto", "search", "d4", "ganak"])
def test_counts_under_assumptions(backend):
    posterior = li.Posterior(parse_dimacs("p cnf 4 2\n1 2 0\n-1 3 0\n"), need(backend))
    counts = [posterior.count(given) for given in ([], [1], [1, -3], [-1, 4, 4], [2, -2])]
    assert counts == [8, 4, 0, 2, 0]
    projected = li.Posterior(parse_dimacs("p cnf 3 2\nc p show 1 2 0\n1 2 0\n-1 3 0\n"), need(backend))
    assert [projected.count(given) for given in ([], [1], [-3])] == [3, 2, 1]


@pytest.mark.parametrize("backend", ["auto", "search", "ganak"])
@pytest.mark.parametrize(
    ("weights", "wanted"),
    [
        ((-2, 3, 5, 7), -9),
        ((-2, -3, 5, 7), -39),
        ((-2, 3, -5, 7), -19),
        ((-1, 2, 1, 1), 0),
        ((0, 0, 1, 1), 0),
    ],
)
def test_negative_weights_count_but_are_no_probabilities(backend, weights, wanted):
    lines = "".join(f"c p weight {literal} {weight} 0\n" for literal, weight in zip((1, -1, 2, -2), weights))
    posterior = li.Posterior(parse_dimacs(f"p cnf 2 1\n{lines}1 2 0\n"), need(backend))
    assert posterior.weighted_count() == wanted and posterior.is_satisfiable()
    assert float(posterior.decimal_count().value) == pytest.approx(wanted, rel=1e-12, abs=0)
    with pytest.raises(li.InputError if min(weights) < 0 else li.Inconsistent):
        posterior.marginals()


def test_results_read_well_in_a_notebook():
    posterior = li.Posterior(li.load(EXAMPLES / "features.cnf"))
    answer = posterior.marginals()
    assert answer.to_frame().loc["engine", "p"] == 1 and posterior.plan().to_frame()["bits"].sum() == 5
    assert all(len(repr(result)) < 160 for result in (posterior, answer, li.Posterior(PLENTIFUL).marginals()))


def test_advice_is_in_the_callers_own_terms(tmp_path):
    (path := tmp_path / "no.cnf").write_text("p cnf 1 2\n1 0\n-1 0\n")
    with pytest.raises(li.Inconsistent, match="noise=0.05"):
        li.Posterior(li.load(path)).marginals()
    assert "--noise 0.05" in cli("marginals", path).err
