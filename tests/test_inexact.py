import numpy as np
import pytest

import localicl as li
from conftest import need
from localicl.formats.dimacs import parse_dimacs


def test_approxmc_keeps_unconstrained_variables():
    for text, count in {"p cnf 4 1\n1 4 0": 12, "p cnf 2 2\n1 0\n1 2 0": 2, "p cnf 5 1\n1 0": 16}.items():
        assert li.Posterior(parse_dimacs(text), need("approxmc")).count() == count


def test_intervals_cover_as_often_as_promised():
    backend, covered, hashed = need("approxmc:epsilon=1.5,delta=0.3"), 0, 0
    for seed in range(200):
        problem = li.generate("disjunction", 15, 3, 3, queries=1, seed=seed)
        answer, [p] = li.Posterior(problem, backend, seed).predict(), li.Posterior(problem).predict().p
        assert (answer.guarantee, answer.confidence) == ("pac", 0.7) and 0 <= answer.low[0] <= answer.high[
            0
        ] <= 1
        covered, hashed = (
            covered + (answer.low[0] <= p <= answer.high[0]),
            hashed + (abs(answer.p[0] - p) > 1e-12),
        )
    assert covered >= 140 and hashed >= 100


@pytest.mark.parametrize("options", ["delta=0", "epsilon=nan", "epsilon=5", "delta=1", "epsilon=x"])
def test_settings_that_would_kill_approxmc_are_refused(options):
    with pytest.raises(li.InputError, match="approxmc"):
        li.Bayes(li.Parity(1), backend=f"approxmc:{options}")


def test_an_inexact_backend_gives_no_fractions():
    with pytest.raises(li.BackendUnsuitable, match="not exact"):
        li.Posterior(li.generate("parity", 3, 2, 1, queries=1), "mcmc").fractions()


@pytest.mark.parametrize(
    "problem",
    [
        li.generate("perceptron", 20, 5, 30, queries=5, noise=0.1, prior=0.4),
        li.generate("parity", 12, 2, 60, queries=5, noise=0.05),  # Flipping every bit gives a second peak.
        li.generate("parity", 12, 4, 9, queries=5),  # Isolated solutions, at least eight of them.
        li.generate("disjunction", 14, 3, 12, queries=5, noise=0.1).assuming(prior=li.Prior(size=4)),
    ],
)
def test_mcmc_against_exact_answers(problem):
    for question in (li.Posterior.predict, li.Posterior.marginals):
        estimate, exact = question(li.Posterior(problem, "mcmc")), question(li.Posterior(problem))
        assert estimate.guarantee == "estimate" and estimate.diagnostics["r_hat"] < 1.05
        assert (np.abs(estimate.p - exact.p) <= 5 * estimate.standard_error + 1e-3).all()


def test_mcmc_fails_when_its_chains_disagree():
    with pytest.raises(li.BackendFailed, match="disagree"):
        li.Posterior(li.generate("parity", 50, 5, 80, noise=0.001), "mcmc:max_sweeps=512").marginals()
