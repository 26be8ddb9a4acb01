"""Queries on just the entries of elimination's tables that have weight."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import localicl as li
from blocks import BlockOracle, Shape, random_blocks
from conftest import need
from localicl.compile.formula import posterior_formula
from localicl.engine.arithmetic import passes, primes
from localicl.engine.policy import POLICY
from localicl.engine.session import Precision
from localicl.engine.workload import Workload
from localicl.model.prior import Weights
from localicl.runtime import kernels
from localicl_backends.elimination import cost, support
from localicl_backends.shared.conditioned import ConditionedSession
from test_differential import exact_predictions, example_by_example, predictions


@pytest.fixture
def uses(monkeypatch):
    """The number of probes in each batch that a support answers."""
    counts, tallies = [], support.Support.tallies

    def counted(self, probes):
        counts.append(len(probes.kinds))
        return tallies(self, probes)

    monkeypatch.setattr(support.Support, "tallies", counted)
    return counts


@pytest.fixture
def always(monkeypatch):
    """A support is sought at once, and kept and used however large it is."""
    monkeypatch.setattr(support, "LEAST_COMPRESSION", 1)
    monkeypatch.setattr(cost, "seeking_seconds", lambda layout: -1)
    monkeypatch.setattr(cost, "probe_seconds", lambda prober, cores: POLICY.hopeless / 2)


def test_it_agrees_with_brute_force(always, uses):
    for seed in range(30):
        problem, blocks = random_blocks(seed, Shape(block_bits=12, noise=0.3))
        oracle, posterior = BlockOracle(problem, blocks), li.Posterior(problem, "elimination")
        if oracle.log == -np.inf:
            with pytest.raises(li.Inconsistent):
                posterior.predict()
            continue
        predictions(posterior, oracle, blocks)
        exact_predictions(posterior, oracle, blocks)
        example_by_example(posterior, oracle, blocks)
    assert len(uses) > 70


@pytest.mark.parametrize("prior", [Fraction(1, 3), Fraction(1, 10**9), Fraction(1, 10**60)])
@pytest.mark.parametrize("family", ["perceptron", "parity", "table"])
def test_it_stays_within_the_error_that_it_states(always, uses, family, prior):
    problem = li.generate(family, 30, 4, 16, queries=12, seed=3).assuming(prior=li.Prior(prior))
    session = need("elimination").open(posterior_formula(problem), 0)
    session.expect(Workload(problem.queries))
    floats = session.odds(problem.queries, Precision.FLOAT)
    exact = need("search").open(session.formula, 0).odds(problem.queries, Precision.EXACT)
    wanted = (exact / exact.sum(axis=1, keepdims=True)).astype(float)
    assert uses == [12] and 0 < session.rounding < 1e-9
    assert np.allclose(floats, wanted, rtol=2 * session.rounding, atol=1e-100)


def test_a_prime_that_divides_a_weight_takes_the_whole_tables(always, uses):
    problem = li.generate("perceptron", 12, 3, 8, queries=4, seed=2)
    formula = replace(posterior_formula(problem), weights=Weights.same((1, next(primes()) - 1), 12))
    session = need("elimination").open(formula, 0)
    session.expect(Workload(problem.queries))
    assert session.tables.support.is_whole
    got, wanted = (
        each.odds(problem.queries, Precision.EXACT) for each in (session, need("search").open(formula, 0))
    )
    assert (got[:, 0] * wanted[:, 1] == got[:, 1] * wanted[:, 0]).all()
    assert 0 < len(uses) < passes(session.log_total())


@pytest.mark.parametrize("seed", range(3))
def test_auto_takes_it_for_many_queries_with_no_machine_code(uses, seed):
    problem = li.generate("perceptron", 60, 5, 30, queries=100, seed=seed)
    with kernels.tier("interpreted"):
        answer = li.Posterior(problem).predict()
    assert "elimination" in answer.routes and sum(uses) > 90
    assert np.allclose(answer.p, li.Posterior(problem, "search").predict().p, rtol=1e-11, atol=0)


def test_a_new_example_reuses_it(uses):
    problem = li.generate("perceptron", 60, 5, 31, queries=100, seed=9)
    before, after = (posterior_formula(problem.take(np.arange(m))) for m in (30, 31))
    session = need("elimination").open(before, 0)
    session.expect(Workload(problem.queries))
    later = session.updated(after)
    query = problem.queries.take([0])
    wanted = need("search").open(after, 0).odds(query, Precision.FLOAT)
    assert isinstance(later, ConditionedSession)
    assert np.allclose(later.odds(query, Precision.FLOAT), wanted, rtol=1e-11, atol=0) and uses


def test_loose_examples_leave_too_many_entries(uses):
    problem = li.generate("disjunction", 40, 5, 30, queries=300, seed=1)
    problem = problem.take(np.flatnonzero(problem.labels))
    session = need("elimination").open(posterior_formula(problem), 0)
    session.expect(Workload(problem.queries))
    session.odds(problem.queries, Precision.FLOAT)
    assert session.tables.is_support_sought and not session.tables.support and not uses
