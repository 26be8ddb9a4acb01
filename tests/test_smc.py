"""Estimated curves for any class, against the exact ones."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import localicl as li
from localicl.runtime import kernels

N = 14


@pytest.fixture(autouse=True)
def compiled():
    with kernels.tier("compiled"):
        yield


def episodes(family, prior, width, count=3, steps=20, flips=0):
    rng = np.random.default_rng(0)
    is_read = rng.permuted(np.tile(np.arange(family.n) < width, (count, steps, 1)), axis=2)
    xs = is_read * rng.choice((-1, 1), is_read.shape)
    hidden = li.Bayes(family, prior=prior).fit([], []).posterior_.sample(count)
    ys = [li.Problem.of(family, x, [1] * steps).examples.evaluate(w[None])[0] for x, w in zip(xs, hidden)]
    return xs, np.array(ys) ^ (rng.random((count, steps)) < flips)


@pytest.mark.parametrize(
    ("family", "width", "noise", "prior"),
    [
        (li.BinarizedPerceptron(N), 7, 0, None),
        (li.LiteralDisjunction(N), 2, 0.05, np.linspace(0, 0.9, N).round(2)),
        (li.Parity(N), 2, 0.1, 0.3),
        (li.TruthTable(N, "01101000"), 3, li.Noise(0.2, 0.05), li.Prior(clauses=[[1, -2], [3, 4, 5]])),
        (li.SubsetMajority(N), N, np.tile([0.1, 0.3, 0.02, 0.1], (3, 5)), li.Prior(size=3)),
    ],
)
def test_against_exact_curves(family, width, noise, prior):
    xs, ys = episodes(family, prior, width, flips=0.05 if np.any(noise) else 0)
    exact = li.predictive_curves(family, xs, ys, noise, prior)
    estimate = li.detailed_curves(family, xs, ys, noise, prior, method="estimate")
    assert (estimate.guarantee, estimate.routes) == ("estimate", ["particles"])
    assert abs(estimate.p - exact).mean() < 0.01
    assert ((estimate.low <= exact) & (exact <= estimate.high)).mean() > 0.9


def test_past_exact_reach_it_is_calibrated():
    family = li.BinarizedPerceptron(80)
    xs, ys = episodes(family, None, 21, count=12, steps=60)
    p = li.predictive_curves(family, xs, ys, method="estimate", particles=512)
    surprise = ((ys - p) * np.log((1 - p) / p)).sum(axis=1)
    assert abs(surprise.mean()) < 4 * surprise.std() / np.sqrt(len(surprise))
    assert ((p >= 0.5) == ys)[:, 30:].mean() > 0.6


def test_neither_the_executor_nor_the_tier_changes_it():
    family = li.TruthTable(4, "0110")
    xs, ys = episodes(family, None, 2, count=2, steps=3)
    settings = {"prior": li.Prior(size=(1, 3)), "noise": 0.1, "method": "estimate", "particles": 16}
    p = li.predictive_curves(family, xs, ys, **settings)
    with ThreadPoolExecutor(2) as executor, kernels.tier("interpreted"):
        assert np.allclose(li.predictive_curves(family, xs, ys, executor=executor, **settings), p)


def test_where_no_particle_fits_it_says_so():
    with pytest.warns(li.LocalICLWarning, match="first 2 examples of episode 0"):
        curves = li.detailed_curves(li.Parity(1), np.ones((1, 3, 1)), [[1, 0, 1]], method="estimate")
    assert (curves.p[0, 2], curves.low[0, 2], curves.high[0, 2]) == (0.5, 0, 1)
