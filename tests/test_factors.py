"""Inputs as evidence: a user's own classes against brute force, and the tasks against their classes."""

import pickle
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import localicl as li
from conftest import need
from task_oracle import SMALL

N = 4
DESCRIPTIONS = np.array(list(product((0, 1), repeat=N)))
PRIOR = Fraction(2, 5)


class Leaning(li.BinarizedPerceptron):
    """Each entry of an input agrees with its bit three times in four."""

    def input_factors(self, x):
        return [li.Factor(li.Threshold([literal]), "1/4", "3/4") for literal in x]

    def chance(self, x, w):
        return np.prod([Fraction(1 + 2 * int(agrees), 4) for agrees in (x * (2 * w - 1))[x != 0] > 0])


class Copying(li.BinarizedPerceptron):
    """One input in three copies the description's signs, and the others are coin flips."""

    latent_bits = 1

    def input_factors(self, x):
        copied = self.n + 1
        yield li.Factor(li.Threshold([-copied]), Fraction(1, 3), Fraction(2, 3 << len(x)))
        yield from (li.Factor(li.Threshold([copied, -literal], 2), 1, 0) for literal in x)

    def chance(self, x, w):
        return Fraction(2, 3 << np.count_nonzero(x)) + Fraction(int((x * (2 * w - 1) >= 0).all()), 3)


def data(seed=0, count=7):
    rng = np.random.default_rng(seed)
    X = rng.integers(-1, 2, (count, N))
    X[:, 0] = rng.choice((-1, 1), count)
    return X, (X @ rng.choice((-1, 1), N) >= 0).astype(int)


def weights(family, X, y, noise, labelled=None):
    """Of each description. The inputs past the labels are seen alone."""
    found = []
    for w in DESCRIPTIONS:
        weight = PRIOR ** int(w.sum()) * (1 - PRIOR) ** int(N - w.sum())
        weight *= np.prod([family.chance(x, w) for x in X])
        for x, label in zip(X, y):
            weight *= 1 - noise if (x @ (2 * w - 1) >= 0) == label else noise
        found.append(weight)
    return np.array(found)


def predictive(family, X, y, query, noise):
    own = weights(family, [*X, query], y, noise)
    return own[(2 * DESCRIPTIONS - 1) @ query >= 0].sum() / own.sum()


@pytest.mark.parametrize("family", [Leaning(N), Copying(N)])
@pytest.mark.parametrize(
    ("backend", "noise"),
    [
        *product(["auto", "sweep", "elimination", "contraction", "search"], [Fraction(0), Fraction(1, 10)]),
        ("ganak", 0),
    ],
)
def test_every_question_weighs_the_inputs(family, noise, backend):
    X, y = data()
    posterior = li.Bayes(family, noise, PRIOR, need(backend)).fit(X[:4], y[:4]).posterior_
    own = weights(family, X[:4], y[:4], noise)
    assert posterior.fractions(X[4:]) == [predictive(family, X[:4], y[:4], query, noise) for query in X[4:]]
    assert posterior.marginals(fractions=True).fractions == list(own @ DESCRIPTIONS / own.sum())
    assert posterior.evidence() == own.sum() / weights(family, X[:4], [], noise).sum()
    assert posterior.count() == np.count_nonzero(weights(family, X[:4], y[:4], 0))


@pytest.mark.parametrize("family", [Leaning(N), Copying(N)])
def test_curves_more_examples_and_repeats(family):
    X, y = data(1)
    noise = Fraction(1, 10)
    wanted = [float(predictive(family, X[:t], y[:t], X[t], noise)) for t in range(len(X))]
    assert li.predictive_curves(family, [X], [y], noise, PRIOR)[0] == pytest.approx(wanted)

    model = li.Bayes(family, noise, PRIOR).fit(X[:2], y[:2])
    model.posterior_.marginals()
    model = pickle.loads(pickle.dumps(model.partial_fit(X[2:6], y[2:6])))
    assert model.predict_proba(X[6:])[0, 1] == pytest.approx(0.1 + 0.8 * wanted[6])
    assert len(model.posterior_.plan(X[5:])) >= 2

    repeated = li.Bayes(family, noise, PRIOR).fit(X[:2], y[:2], sample_weight=[2, 0]).posterior_
    assert repeated.fractions(X[2:3]) == [predictive(family, X[[0, 0]], y[[0, 0]], X[2], noise)]


def test_draws_and_estimates_weigh_the_inputs():
    family = Copying(N)
    X, y = data(2)
    own = weights(family, X[:3], y[:3], 0)
    draws = li.Bayes(family, prior=PRIOR).fit(X[:3], y[:3]).posterior_.sample(4000)
    assert draws.mean(axis=0) == pytest.approx((own @ DESCRIPTIONS / own.sum()).astype(float), abs=0.03)

    # Without its own evidence, this query would be 1 for far fewer of the draws.
    query = np.array([1, 1, 1, 1])
    wanted = float(predictive(family, [], [], query, 0))
    assert li.Gibbs(family, prior=PRIOR).fit([], []).predict([query] * 150).mean() == pytest.approx(
        wanted, abs=0.1
    )
    estimate = li.Bayes(family, prior=PRIOR, backend="mcmc").fit([], []).posterior_.predict([query])
    assert estimate.guarantee == "estimate"
    assert estimate.p[0] == pytest.approx(wanted, abs=0.05)


def test_entropy_and_the_best_description_need_no_latent_bits():
    X, y = data(3)
    own = weights(Leaning(N), X, y, Fraction(1, 10))
    own = (own / own.sum()).astype(float)
    posterior = li.Bayes(Leaning(N), 0.1, PRIOR).fit(X, y).posterior_
    assert posterior.entropy() == pytest.approx(-own @ np.log2(own))
    assert posterior.most_probable()[1] == pytest.approx([own.max()])
    with pytest.raises(li.InputError, match="latent bits"):
        li.Bayes(Copying(N)).fit(X, y).posterior_.entropy()


def test_the_fitted_noise_weighs_the_inputs():
    X, y = data(4, 12)
    y[:3] ^= 1
    rates = [Fraction(i, 100) for i in range(50)]
    best = max(rates, key=lambda rate: weights(Leaning(N), X, y, rate).sum())
    assert li.Bayes(Leaning(N), "fit", PRIOR).fit(X, y).noise_ == pytest.approx(float(best), abs=0.01)


@dataclass
class Stated:
    factors: list
    n: int = 2

    def local(self, x):
        return li.Threshold(x)

    def input_factors(self, x):
        return self.factors


@pytest.mark.parametrize(
    ("factors", "error", "message"),
    [
        ([li.Threshold([1])], li.InputError, "row 1, factor 1: expected a Factor"),
        ([li.Factor(li.Threshold([3]), 1, 2)], li.InputError, "factor 1: literal 3 names no bit"),
        ([li.Factor(li.Threshold([1]), -1, 2)], li.InputError, "at least 0"),
        ([li.Factor(li.Threshold([sign]), 0, 1) for sign in (1, -1)], li.Inconsistent, "given these inputs"),
    ],
)
def test_bad_factors_are_named(factors, error, message):
    with pytest.raises(error, match=message):
        li.Bayes(Stated(factors)).fit([[1, 0]], [1]).predict([[0, 1]])


def test_a_conflict_is_named_despite_latent_bits():
    with pytest.raises(li.Inconsistent) as caught:
        li.Bayes(Copying(N)).fit([[0, 1, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]], [1, 1, 0]).predict(
            [[1, 1, 1, 1]]
        )
    assert caught.value.examples == [1, 2]


@pytest.mark.parametrize("task", SMALL)
@pytest.mark.parametrize("noise", [0, 0.1])
def test_each_task_agrees_with_its_class(task, noise):
    xs, ys, _ = li.episodes(task, min(SMALL[task], 5), 2, 6, 1, noise=noise)
    family, prior = li.task_model(task, xs.shape[2])
    p = li.predictive_curves(family, xs, ys, noise, prior)
    wanted = li.BayesBaseline(task, noise=noise).predict_proba(xs, ys)
    assert np.allclose(noise + (1 - 2 * noise) * p, wanted, rtol=1e-8, atol=1e-9)
    assert np.allclose(
        li.BayesBaseline(task, noise=noise, backend="search").predict_proba(xs[:1], ys[:1]), wanted[:1]
    )
