"""Estimates against exact answers, on the problems that mislead chains."""

from collections import Counter

import numpy as np
import pytest

import localicl as li
from localicl.runtime import kernels
from localicl.testing.plateaus import KINDS, grade


@pytest.fixture(autouse=True)
def compiled():
    with kernels.tier("compiled"):
        yield


def assert_close(estimate, p):
    assert estimate.guarantee == "estimate" and estimate.diagnostics["r_hat"] < 1.05
    assert ((estimate.low <= p + 1e-3) & (p - 1e-3 <= estimate.high)).all()
    assert estimate.standard_error.max() <= 0.02


@pytest.mark.parametrize("tests", [3, 4, 5, 8])
def test_a_wide_pool_whose_one_negative_description_holds_any_share(tests):
    problem = li.Problem.of(li.LiteralDisjunction(30), [[1] * 30] * tests, [0] * tests, noise=0.01)
    plateau = (2**30 - 1) * 0.01**tests
    assert_close(li.Posterior(problem, "mcmc").predict([[1] * 30]), plateau / (plateau + 0.99**tests))


@pytest.mark.parametrize("kind", KINDS)
def test_estimates_are_close_and_settle_no_wrong_label(kind):
    tally = Counter()
    for seed in range(2):
        problem = KINDS[kind](np.random.default_rng(seed), 20)
        tally.update(grade(problem, li.Posterior(problem).predict(), seed, "mcmc:tolerance=0.03"))
    assert tally["queries"] == tally["close"] and tally["settled"] > 0
    assert tally["wrong"] == tally["refused"] == 0


@pytest.mark.parametrize(
    ("problem", "exact"),
    [
        (li.generate("perceptron", 16, 5, 30, queries=5, noise=0.1, prior=0.4), "sweep"),
        (
            li.generate("parity", 12, 2, 60, queries=5, noise=0.05),
            "sweep",
        ),  # The complement is a second peak.
        (li.generate("parity", 40, 7, 34, queries=5), "affine"),  # Its solutions are far apart.
        (li.generate("table", 12, 4, 9, queries=5), "sweep"),
        (li.generate("disjunction", 14, 3, 12, queries=5).assuming([0.02, 0.3, 0] * 4), "elimination"),
    ],
)
def test_marginals(problem, exact):
    estimate = li.Posterior(problem, "mcmc:tolerance=0.02").marginals()
    assert_close(estimate, li.Posterior(problem, exact).marginals().p)


def test_noisy_parities_are_decoded():
    problem, planted = li.Recipe("parity", 40, 9, 100, noise=0.02).draw()
    assert (li.Posterior(problem, "mcmc:chains=4").marginals().labels == planted).all()


def test_contradictory_parities_have_no_posterior():
    problem = li.Problem.of(li.Parity(2), [[1, 1], [1, 1]], [0, 1])
    with pytest.raises(li.Inconsistent):
        li.Posterior(problem, "mcmc").marginals()


def test_the_answer_is_the_seeds_on_any_number_of_cores():
    problem = li.generate("perceptron", 10, 3, 10, noise=0.1)
    runs = [
        li.Posterior(problem, "mcmc", seed, jobs=jobs).marginals() for seed, jobs in [(1, 1), (1, 3), (2, 1)]
    ]
    assert runs[0].p.tolist() == runs[1].p.tolist() != runs[2].p.tolist()


def test_chains_that_disagree_give_no_estimate():
    with pytest.raises(li.BackendFailed, match="disagree"):
        li.Posterior(li.generate("parity", 40, 7, 100, noise=0.15), "mcmc:max_sweeps=512").marginals()
