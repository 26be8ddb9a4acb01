import math
import pickle
import random
import warnings
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas
import pytest
from scipy.sparse import csr_array

import localicl as li
from conftest import need
from localicl.engine.policy import POLICY
from localicl.testing import Oracle

X, Y, Q = [[1, 1, 1, 0], [-1, 0, 1, 1]], [1, 0], [[1, 0, 0, 0], [0, 0, 1, 1]]
FAMILY = li.BinarizedPerceptron(4)


@pytest.mark.parametrize("wrap", [list, np.array, csr_array, pandas.DataFrame, lambda x: np.array(x, float)])
def test_every_kind_of_matrix(wrap):
    posterior = li.Bayes(FAMILY).fit(wrap(X), Y).posterior_
    assert posterior.fractions(wrap(Q)) == [1, Fraction(3, 4)]
    assert (posterior.count(), posterior.evidence()) == (4, Fraction(1, 4))


@pytest.mark.parametrize("labels", [[1, 0], [True, False], [1, -1]])
def test_predictions_keep_the_encoding(labels):
    predictions = li.Bayes(FAMILY).fit(X, labels).predict(X)
    assert predictions.tolist() == labels and predictions.dtype == np.array(labels).dtype


@pytest.mark.parametrize("noise", [0.1, "1/10", Fraction(1, 10), np.float32(0.1), "0.10"])
def test_one_tenth_however_spelt(noise):
    model = li.Bayes(li.Parity(1), noise=noise).fit([[1]], [1])
    assert model.posterior_.fractions([[1]]) == [Fraction(9, 10)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: li.Bayes(FAMILY, noise=0.5), r"\[0, 1/2\)"),
        (lambda: li.Bayes(FAMILY, noise=math.nan), "must be a number"),
        (lambda: li.Bayes(FAMILY, prior=[0.5]), "one value or 4"),
        (lambda: li.Bayes(FAMILY, timeout=-1), "timeout"),
        (lambda: li.Bayes(li.Parity), "expected a class"),
        (lambda: li.Parity(10**14), "past the limit"),
        (lambda: li.Bayes(FAMILY).predict(Q), "call fit"),
        (lambda: li.Bayes(FAMILY).fit([[1, 2, 0, 0]], [1]), r"X\[0, 1\] is 2"),
        (lambda: li.Bayes(FAMILY).fit([[1, None, 0, 0]], [1]), r"X\[0, 1\] is nan"),
        (lambda: li.Bayes(FAMILY).fit([[1, 1]], [1]), r"shape \(rows, 4\)"),
        (lambda: li.Bayes(FAMILY).fit(X, [0, -1]), "labels must be"),
        (lambda: li.Bayes(FAMILY).fit(X, [1]), "one label an input"),
        (lambda: li.Bayes(FAMILY).fit(li.literals([[1, -1]]), [1]), "names bit 1 twice"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(li.InputError, match=message):
        call()


def test_reordered_columns_are_refused():
    frame = pandas.DataFrame(X, columns=list("abcd"))
    with pytest.raises(li.InputError, match="columns"):
        li.Bayes(FAMILY).fit(frame, Y).predict(frame[list("dcba")])


@pytest.mark.parametrize("backend", ["auto", "sweep", "elimination", "search", "pysat", "mcmc"])
def test_no_queries_and_no_draws(backend):
    model = li.Bayes(FAMILY, noise=0.1, backend=backend).fit(X, Y)
    assert model.predict_proba([]).shape == (0, 2)
    assert backend == "mcmc" or model.posterior_.sample(0).shape == (0, 4)


def test_a_users_own_class():
    class Neighbours:
        n, dimension = 3, 2

        def local(self, x):
            return li.Table([abs(x[0]), abs(x[0]) + 1], "0001")

    assert li.Bayes(Neighbours()).fit([[1, 0]], [1]).posterior_.fractions([[0, 1]]) == [Fraction(1, 2)]


@pytest.mark.parametrize("seed", range(5))
def test_counting_from_predictions_alone(seed):
    rng, n = random.Random(seed), 9
    clauses = [[bit * rng.choice((-1, 1)) for bit in rng.sample(range(1, n + 1), 3)] for _ in range(14)]
    count = Fraction(2**n)
    for i, clause in enumerate(clauses):
        model = li.Bayes(li.LiteralDisjunction(n)).fit(li.literals(clauses[:i]), [1] * i)
        count *= model.posterior_.fractions(li.literals([clause]))[0]
    assert count == sum(
        all(any(w >> abs(x) - 1 & 1 == (x > 0) for x in c) for c in clauses) for w in range(2**n)
    )


@pytest.mark.parametrize("backend", ["auto", "sweep", "elimination", "search"])
def test_labels_near_one_half_are_exact(backend):
    for sign in (-1, 0, 1):
        model = li.Bayes(li.Parity(1), 0.1, Fraction(1, 2) + Fraction(sign, 10**200), backend).fit(
            [[1], [1]], [0, 1]
        )
        assert (
            model.predict([[1]]).tolist() == [sign >= 0] == (model.predict_proba([[1]])[:, 1] >= 0.5).tolist()
        )


@pytest.mark.parametrize("backend", ["auto", "sweep", "elimination", "search", "pysat"])
def test_ten_thousand_examples_do_not_underflow(backend):
    rows = li.literals([[1]] * 5001 + [[2]] * 5000 + [[1, 2]] * 6000)
    model = li.Bayes(li.Parity(2), 0.1, backend=need(backend)).fit(rows, [1] * 5001 + [0] * 11000)
    assert np.allclose(model.predict_proba([[1, 0]]), [[0.18, 0.82]], rtol=1e-9, atol=0)
    assert np.allclose(model.posterior_.marginals().p, 0.9, rtol=1e-9, atol=0)
    assert abs(model.posterior_.sample(500).mean() - 0.9) < 0.07


def test_a_hundred_thousand_bits():
    n = 100_000
    chain = li.literals([[i, i + 1] for i in range(1, n)] + [[1]])
    model = li.Bayes(li.Parity(n), noise=0.1).fit(chain, [0] * (n - 1) + [1])
    assert np.allclose(
        model.posterior_.marginals().p[:60], (1 + 0.8 ** np.arange(1, 61)) / 2, rtol=1e-9, atol=0
    )
    assert model.posterior_.log_evidence() == pytest.approx(-n, rel=1e-10)
    assert model.posterior_.count() == 1


def test_wide_inputs_never_become_tables():
    model = li.Bayes(li.BinarizedPerceptron(101)).fit([[1] * 101], [1])
    assert model.posterior_.count() == 2**100
    assert model.posterior_.marginals(True).fractions[0] == Fraction(1, 2) + Fraction(
        math.comb(100, 50), 2**101
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_conflict_is_minimal(seed):
    problem = li.generate("perceptron", 6, 3, 40, noise=0.3, seed=seed).assuming(noise=0)
    with pytest.raises(li.Inconsistent, match="noise") as caught:
        li.Posterior(problem).predict()
    rows = pickle.loads(pickle.dumps(caught.value)).examples

    def fits(kept):
        return bool(
            Oracle(replace(problem, examples=problem.examples.take(kept), labels=problem.labels[kept])).total
        )

    assert not fits(rows) and all(fits([row for row in rows if row != left]) for left in rows)


def test_draws_do_not_depend_on_cores_or_earlier_questions():
    problem = li.generate("perceptron", 40, 5, 20, queries=500)
    asked = li.Posterior(problem, jobs=2)
    asked.predict()
    assert (asked.sample(20) == li.Posterior(problem, jobs=1).sample(20)).all()


def test_the_plan_names_a_route_without_solving():
    [step] = li.Posterior(li.generate("perceptron", 36, 9, 200, noise=0.1, queries=1), tolerance=0).plan()
    assert step.backend == "sweep" and step.seconds > 1
    assert "mcmc" in li.Posterior(li.generate("perceptron", 300, 9, 600, noise=0.1)).plan()[0].note


def test_a_run_with_no_end_in_sight_says_so(monkeypatch):
    monkeypatch.setattr("localicl_backends.auto.parts.POLICY", replace(POLICY, warn_after=0.1))
    with warnings.catch_warnings(), pytest.raises(li.LocalICLWarning, match="not expected to finish"):
        warnings.simplefilter("error", li.LocalICLWarning)
        li.Posterior(li.generate("perceptron", 100, 9, 70, queries=1), timeout=100).predict()


@pytest.mark.parametrize(("n", "m", "jobs"), [(60, 22, 1), (60, 22, 2), (48, 85, 1)])
def test_the_race_gives_the_counters_answer(n, m, jobs):
    need("ganak")
    problem = li.generate("perceptron", n, 5, m, queries=3)
    wanted = li.Posterior(problem).fractions()
    assert li.Posterior(problem, "auto:engines=", jobs=jobs).fractions() == wanted


def test_orders_without_goatd(monkeypatch):
    problem = li.generate("disjunction", 60, 3, 45, noise=0.1, queries=2)
    wanted = li.Posterior(problem, "elimination").fractions()
    monkeypatch.setattr("localicl.compile.order.find_spec", lambda name: None)
    assert li.Posterior(problem, "elimination").fractions() == wanted


@pytest.mark.parametrize("seed", range(4))
def test_fewest_errors(seed):
    problem = li.generate("perceptron", 7, 3, 25, noise=0.2, seed=seed)
    assert (
        li.FewestErrors(problem.family).fit_problem(problem).errors_
        == np.flatnonzero(Oracle(problem).profile)[0]
    )
