import pytest

import localicl as li
from conftest import need
from localicl.formats.dimacs.problems import parse_dimacs


def test_approxmc_keeps_unconstrained_variables():
    for text, count in {"p cnf 4 1\n1 4 0": 12, "p cnf 2 2\n1 0\n1 2 0": 2, "p cnf 5 1\n1 0": 16}.items():
        assert li.Posterior(parse_dimacs(text), need("approxmc")).count() == count


def test_intervals_cover_as_often_as_promised():
    backend = need("approxmc:epsilon=1.5,delta=0.3")
    covered = hashed = 0
    for seed in range(80):
        problem = li.generate("disjunction", 15, 3, 3, queries=1, seed=seed)
        answer = li.Posterior(problem, backend, seed).predict()
        [p] = li.Posterior(problem).predict().p
        assert (answer.guarantee, answer.confidence) == ("pac", 0.7)
        assert 0 <= answer.low[0] <= answer.high[0] <= 1
        covered += answer.low[0] <= p <= answer.high[0]
        hashed += abs(answer.p[0] - p) > 1e-12
    assert covered >= 56 and hashed >= 40


@pytest.mark.parametrize("options", ["delta=0", "epsilon=nan", "epsilon=5", "delta=1", "epsilon=x"])
def test_settings_that_would_kill_approxmc_are_refused(options):
    with pytest.raises(li.InputError, match="approxmc"):
        li.Bayes(li.Parity(1), backend=f"approxmc:{options}")


def test_an_inexact_backend_gives_no_fractions():
    with pytest.raises(li.BackendUnsuitable, match="not exact"):
        li.Posterior(li.generate("parity", 3, 2, 1, queries=1), "mcmc").fractions()
