"""The learners as scikit-learn sees them."""

import json
import pickle
from fractions import Fraction

import numpy as np
import pandas
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import localicl as li
from conftest import EXAMPLES, cli

X, Y = [[1, 1, 1, 0], [-1, 0, 1, 1]], [1, 0]
FAMILY = li.BinarizedPerceptron(4)
LEARNERS = [li.Bayes, li.Gibbs, li.FewestErrors, li.HalfspaceLP, li.FourierSolve, li.FourierL1]


def dense(problem):
    examples = problem.examples
    matrix = np.zeros((len(examples), problem.n), int)
    matrix[examples.owners, examples.bits] = np.sign(examples.literals)
    return matrix


def test_probabilities_are_of_the_next_label():
    model = li.Bayes(li.Parity(1), noise=0.2).fit([[1]] * 60, [1] * 60)
    assert np.allclose(model.predict_proba([[1]]), [[0.2, 0.8]], rtol=1e-12)
    assert np.allclose(model.predict_log_proba([[1]]), np.log([[0.2, 0.8]]))
    assert model.posterior_.predict([[1]]).complement == pytest.approx(0.25**60)


def test_a_grid_search_by_log_loss_finds_the_noise():
    problem = li.generate("perceptron", 8, 3, 600, noise=0.1, seed=1)
    search = GridSearchCV(li.Bayes(problem.family), {"noise": [0.01, 0.1, 0.3, 0.45]}, scoring="neg_log_loss")
    assert search.fit(dense(problem), problem.labels).best_params_ == {"noise": 0.1}


def test_with_two_rates_the_likelier_label_is_predicted():
    noise = li.Noise(false_positive=0, false_negative="1/4")
    for prior, chance, label in [("3/5", 0.45, 0), ("2/3", 0.5, 1), ("4/5", 0.6, 1)]:
        model = li.Bayes(li.Parity(1), noise, prior).fit([], [])
        assert model.predict_proba([[1]])[0, 1] == pytest.approx(chance) and model.predict([[1]]) == [label]


def test_gibbs_draws_afresh_and_repeats_from_its_seed():
    def labels(model):
        return [model.predict([[1]])[0] for _ in range(200)]

    model = li.Gibbs(li.Parity(1), seed=3).fit([], [])
    first, copy = labels(model), pickle.loads(pickle.dumps(model))
    assert 70 < sum(first) < 130
    assert first != labels(model) == labels(copy)
    assert first == labels(model.fit([], [])) != labels(model.set_params(seed=4).fit([], []))
    assert abs(li.Gibbs(FAMILY).fit(X, Y).predict([[0, 0, 1, 1]] * 4000).mean() - 0.75) < 0.03


def test_settings_apply_to_a_whole_problem():
    problem = li.generate("perceptron", 6, 3, 5, queries=3, prior=0.4).assuming(0.1)

    def fractions(**settings):
        return li.Bayes(problem.family, **settings).fit_problem(problem).posterior_.fractions()

    assert fractions() == li.Posterior(problem).fractions()
    assert fractions(noise=0.3, prior=0.1) == li.Posterior(problem.assuming(0.3, 0.1)).fractions()
    assert fractions(noise=0) == li.Posterior(problem.assuming(0)).fractions() != fractions()


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.parametrize("family", [li.LiteralDisjunction(6), li.BinarizedPerceptron(7)])
def test_a_problem_of_another_class_is_refused(kind, family):
    with pytest.raises(li.InputError, match="class"):
        kind(family).fit_problem(li.generate("perceptron", 6, 3, 5))


def test_a_setting_that_a_learner_cannot_use_is_named():
    with pytest.warns(li.LocalICLWarning, match="counts all errors and descriptions alike"):
        li.FewestErrors(FAMILY, prior=0.1).fit(X, Y)
    outcome = cli("predict", EXAMPLES / "perceptron.json", "--learner", "lp", "--noise", 0.1, "--json")
    assert "no use for --noise" in outcome.err and json.loads(outcome.out)["routes"] == ["highs"]


def test_whole_weights_repeat_examples():
    weighed = li.Bayes(FAMILY, 0.2).fit(X, Y, sample_weight=[3.0, 0]).posterior_
    assert weighed.fractions(X) == li.Bayes(FAMILY, 0.2).fit(X[:1] * 3, [1] * 3).posterior_.fractions(X)
    assert li.Bayes(FAMILY).fit(X, Y).score(X, [1, 1], sample_weight=[3, 1]) == 0.75
    for weights, message in [([1, 0.5], r"\[1\] is 0.5"), ([-1, 1], r"\[0\] is -1"), ([1], "shape")]:
        with pytest.raises(li.InputError, match=message):
            li.Bayes(FAMILY).fit(X, Y, sample_weight=weights)


@pytest.mark.parametrize("kind", LEARNERS)
def test_fitted_attributes(kind):
    with pytest.raises(NotFittedError) as caught:
        kind(FAMILY).predict(X)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), li.NotFitted)
    model = kind(FAMILY).fit(pandas.DataFrame(X, columns=list("abcd")), Y)
    assert model.n_features_in_ == 4 and model.feature_names_in_.tolist() == list("abcd")
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


def test_partial_fit_keeps_the_encoding_of_labels():
    model = li.Bayes(FAMILY, 0.1).partial_fit(X[:1], [1])
    assert model.partial_fit(X[1:], [-1]) is model and model.predict(X).tolist() == [1, -1]
    assert model.posterior_.fractions([[0, 0, 1, 1]]) == [Fraction(73, 100)]
    with pytest.raises(li.InputError, match="one encoding"):
        model.partial_fit(X[1:], [0])
    assert len(model.posterior_.problem.labels) == 2
    assert li.Bayes(FAMILY).partial_fit(X[:1], [1], classes=[-1, 1]).classes_.tolist() == [-1, 1]
