"""Probabilities that floats cannot tell from a threshold, and the decimals that can."""

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest

import localicl as li
from blocks import Shape, random_blocks
from conftest import need
from localicl.compile.formula import posterior_formula
from localicl.compile.symmetry import are_balanced
from localicl.engine.session import Precision
from localicl.engine.workload import Workload
from localicl.formats.dimacs.problems import parse_dimacs
from localicl.learners.margins import LOST_DIGITS, margins
from localicl.numbers import DECIMALS, rounded
from localicl.runtime.limits import Limits
from localicl.testing import Oracle
from localicl_backends.elimination.decimals import Decimals
from localicl_backends.shared.conditioned import ConditionedSession
from localicl_backends.shared.timings import SECONDS


@pytest.fixture
def uses(monkeypatch):
    """The number of probes in each batch that is answered in decimals."""
    counts, tallies = [], Decimals.tallies

    def counted(self, probes):
        counts.append(len(probes.kinds))
        return tallies(self, probes)

    monkeypatch.setattr(Decimals, "tallies", counted)
    return counts


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setitem(SECONDS, "decimal.product", 0)


def opened(problem, backend):
    session = need(backend).open(posterior_formula(problem), 0)
    session.expect(Workload(problem.queries))
    return session


def assert_near_the_integers(session, queries, digits):
    with localcontext(DECIMALS, prec=digits):
        got = session.odds(queries, Precision.DECIMAL)
    for (zero, one), (exact_zero, exact_one) in zip(got, session.odds(queries, Precision.EXACT)):
        left, right = Fraction(zero) * exact_one, Fraction(one) * exact_zero
        assert zero + one > 0 and abs(left - right) * 10 ** (digits - LOST_DIGITS) <= left


def chain(n, last_label, noise=0.1):
    """Each bit equals the one before it, but perhaps for the last."""
    pairs = li.literals([[i, i + 1] for i in range(1, n)])
    return li.Bayes(li.Parity(n), noise=noise).fit(pairs, [0] * (n - 2) + [last_label])


@pytest.mark.parametrize("backend", ["elimination", "auto"])
def test_decimals_agree_with_integers(always, uses, backend):
    for seed in range(70):
        problem, _ = random_blocks(seed, Shape(block_bits=11, queries=8, densities=(0.5, 1, 2, 12)))
        if not (session := opened(problem, backend)).is_zero():
            assert_near_the_integers(session, problem.queries, 30 + seed)
    assert len(uses) > 10


def test_a_long_run_and_a_hub_with_many_children(always, uses):
    spokes = [[1, leaf] for leaf in range(2, 40)]
    model = li.Bayes(li.Parity(40), noise=0.3, prior=0.4, backend="elimination")
    problem = model.fit(li.literals(spokes + [[1, 40]] * 101), [0] * 88 + [1] * 51).posterior_.problem
    queries = model.posterior_.queries(li.literals([[2], [9], [17], [40], [3, 30], [1, 5, 40]]))
    assert_near_the_integers(opened(problem, "elimination"), queries, 60)
    assert uses == [6]


def test_a_new_example_reuses_them(uses):
    problem = li.generate("perceptron", 3000, 5, 9001, queries=2, noise=1e-6, band=7, seed=2)
    session = opened(problem.take(np.arange(9000)), "elimination")
    session.odds(problem.queries, Precision.FLOAT)
    later = session.updated(posterior_formula(problem))
    with localcontext(DECIMALS, prec=60):
        got, wanted = (
            each.odds(problem.queries, Precision.DECIMAL) for each in (later, opened(problem, "elimination"))
        )
        assert (abs(got[:, 0] * wanted[:, 1] / (got[:, 1] * wanted[:, 0]) - 1) < Decimal("1e-45")).all()
    assert isinstance(later, ConditionedSession) and len(uses) == 2


@pytest.mark.parametrize("last_label", [0, 1])
@pytest.mark.parametrize("span", [150, 2000])
def test_the_parity_of_two_distant_bits(uses, span, last_label):
    n = 12_000
    model = chain(n, last_label)
    query = li.literals([[n - span, n]])
    assert model.predict(query).tolist() == [last_label] and uses
    queries = model.posterior_.queries(query)
    (margin,) = margins(opened(model.posterior_.problem, "auto"), queries, digits=20)
    wanted = rounded((last_label - Fraction(1, 2)) * Fraction(4, 5) ** span)
    assert abs(margin / wanted - 1) < 1e-20


def test_faint_noise_breaks_the_ties_of_a_band(uses):
    problem = li.generate("table", 1200, 3, 2400, queries=1000, noise=1e-6, band=4, seed=1)
    posterior = li.Posterior(problem)
    answer = posterior.predict()
    near = np.flatnonzero(abs(answer.p - 0.5) < 1e-12)
    sides = [(p > 0.5) - (p < 0.5) for p in posterior.fractions(problem.queries.take(near))]
    assert uses and set(sides) == {-1, 0, 1}
    assert answer.labels[near].tolist() == [side >= 0 for side in sides]


@pytest.mark.parametrize("side", [-1, 0, 1])
def test_two_rates_move_the_threshold(side):
    noise = li.Noise(false_positive="1/10", false_negative="3/10")
    prior = Fraction(2, 3) + Fraction(side, 10**90)
    model = li.Bayes(li.Parity(2), noise, [prior, 0.5]).fit([[0, 1]], [1])
    assert model.predict([[1, 0]]).tolist() == [side >= 0]


def test_a_signed_count_in_which_nearly_all_cancels(uses):
    n = 900
    lines = [f"p cnf {n} {n - 1}", *(f"{i} {i + 1} 0" for i in range(1, n))]
    for bit in range(1, n + 1):
        lines += [f"c p weight {bit} 0.7654321 0", f"c p weight -{bit} {'-' * (bit % 20 == 0)}0.9876543 0"]
    posterior = li.Posterior(parse_dimacs("\n".join(lines)))
    count = posterior.decimal_count()
    assert uses and abs(count.value / rounded(posterior.weighted_count()) - 1) <= count.error < 1e-9


def test_integers_are_taken_where_decimals_do_not_fit(always, uses):
    problem = li.generate("perceptron", 40, 5, 200, queries=1, noise=0.1, band=19, seed=1)
    session = opened(problem, "elimination")
    with Limits(memory="60M").applied():
        odds = session.odds(problem.queries, Precision.DECIMAL)
    assert isinstance(odds[0, 0], int) and not uses


@pytest.mark.parametrize("seed", range(20))
def test_symmetry_finds_only_ties(seed):
    problem = li.generate("parity", 10, 3, 2 + seed % 4, noise=0.1, queries=30, seed=seed)
    priors = [None, ["1/2"] * 8 + ["1/3"] * 2, li.Prior(clauses=[[1, -2]])]
    problem = problem.assuming(prior=priors[seed % 3])
    is_tie = np.array(Oracle(problem).predictives) == Fraction(1, 2)
    is_balanced = are_balanced(posterior_formula(problem), problem.queries)
    assert is_balanced.any() and is_tie[is_balanced].all()
    assert ((li.Posterior(problem, "elimination").predict().p == 0.5) == is_tie).all()


def test_a_tie_by_symmetry_takes_no_pass(monkeypatch):
    monkeypatch.setattr("localicl.engine.arithmetic.session.integers", lambda *_: pytest.fail("a pass"))
    posterior = chain(5000, 0).posterior_
    answer = li.Posterior(posterior.problem, "elimination").predict([li.Xor([7, 90, 4000]), li.Xor([7, 8])])
    assert answer.p.tolist() == pytest.approx([0.5, 0.1]) and answer.p[0] == 0.5


@pytest.mark.parametrize("backend", ["auto", "sieve", "sweep"])
def test_ties_among_plain_counts_take_no_second_pass(monkeypatch, backend):
    problem = li.generate("table", 12, 6, 6, queries=100, seed=1)
    exact = li.Posterior(problem, "elimination").fractions()
    monkeypatch.setattr("localicl.learners.answers.signs", lambda *_: pytest.fail("a second pass"))
    p = li.Posterior(problem, backend).predict().p
    assert Fraction(1, 2) in exact
    assert np.sign(p - 0.5).tolist() == [(2 * each > 1) - (2 * each < 1) for each in exact]
