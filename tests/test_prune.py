"""The bounds of `prune` hold the exact answers."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import localicl as li
from localicl.compile.formula import posterior_formula
from localicl.engine.config import resolve
from localicl.engine.session import Precision
from localicl.engine.workload import Effort, Workload
from localicl.model.functions import Functions
from localicl.model.prior import Weights
from localicl.runtime import kernels
from localicl.runtime.limits import Limits
from localicl.testing.oracle import Oracle
from localicl.testing.problems import random_problem
from localicl_backends.prune import Prune, deepening, kept

TOLERANCES = (1e-1, 1e-3, 1e-6, 1e-9, 1e-12)


@pytest.fixture(autouse=True)
def compiled():
    with kernels.tier("compiled"):
        yield


def opened(problem, tolerance=None):
    session = Prune().open(posterior_formula(problem), 0)
    if tolerance is not None:
        session.expect(Workload(tolerance=tolerance))
    return session


def every_weight(formula):
    """The exact weight of each description, by brute force."""
    rows = (np.arange(1 << formula.n)[:, None] >> np.arange(formula.n) & 1).astype(np.uint8)
    rows = rows[formula.hard.evaluate(rows).all(axis=1)]
    values = formula.soft.evaluate(rows)
    return rows, [
        int((formula.weights.at(w) * formula.penalties.at(v)).exact()) for w, v in zip(rows, values)
    ]


def assert_holds(session, total, queries, chances, slack=0):
    """`slack` is the relative error of the reference."""
    missing, error = Fraction(session.missing), Fraction(session.rounding + slack)
    share = Fraction(session.rounded_total().value) / Fraction(total)
    assert (1 - missing) * (1 - error) <= share <= 1 + error
    for odds, p in zip(session.odds(queries, Precision.FLOAT).tolist(), chances, strict=True):
        for found, true in zip(odds, (1 - Fraction(p), Fraction(p))):
            low = Fraction(found) * (1 - missing)
            assert (
                low * (1 - error) - slack - Fraction(1e-300)
                <= true
                <= (low + missing) * (1 + error) + slack + Fraction(1e-300)
            )


def with_own_rates(formula, seed):
    """Some functions weigh the same either way, and some weigh more when they are 0."""
    pairs = ((1, 9), (1, 1), (7, 2), (1, 10**40), (99, 100), (3, 1000))
    index = np.random.default_rng(seed).integers(len(pairs), size=len(formula.soft))
    return replace(formula, penalties=Weights(pairs, index))


@pytest.mark.parametrize("seed", range(0, 300, 60))
def test_bounds_hold_on_degenerate_problems(seed):
    for own in range(seed, seed + 60):
        problem = random_problem(own, bits=8, examples=24)
        formula = posterior_formula(problem)
        formula = with_own_rates(formula, own) if own % 3 == 0 else formula
        session = Prune().open(formula, 0)
        rows, weights = every_weight(formula)
        total = sum(weights)
        assert session.is_zero() == (total == 0)
        if total:
            queries = Functions.join([problem.queries, Functions.units(np.arange(1, formula.n + 1))])
            chances = [Fraction(one, total) for one in np.array(weights, object) @ queries.evaluate(rows)]
            for tolerance in TOLERANCES:
                session.expect(Workload(tolerance=tolerance))
                assert session.missing <= tolerance
                assert_holds(session, total, queries, chances)
        assert session.total() == total
        assert session.missing == 0


REAL_SIZES = [
    "perceptron:n=22,k=5,m=150,noise=0.1",
    "perceptron:n=22,k=4,m=200,noise=0.2,prior=0.2",
    "perceptron:n=20,k=9,m=200,noise=0.05",
    "disjunction:n=22,k=3,m=400,noise=0.05",
    "disjunction:n=16,k=2,m=150,noise=1e-30,prior=1e-20",
    "table:n=18,k=4,m=150,noise=0.1",
    "parity:n=16,k=3,m=90,noise=0.05",
    "subset-majority:n=16,k=16,m=100,noise=0.1,prior=0.1",
]


@pytest.mark.parametrize("recipe", REAL_SIZES)
def test_bounds_hold_beside_the_sweep(recipe):
    problem = replace(li.Recipe.parse(recipe), queries=6).draw()[0]
    queries = Functions.join([problem.queries, Functions.units(np.arange(1, problem.n + 1))])
    exact = resolve("sweep").open(posterior_formula(problem), 0)
    total = exact.rounded_total().value
    chances = exact.odds(queries, Precision.FLOAT)[:, 1].tolist()
    session = opened(problem)
    for tolerance in TOLERANCES:
        session.expect(Workload(tolerance=tolerance))
        assert 0 < session.missing <= tolerance
        assert session.rounding < 1e-13
        assert_holds(session, total, queries, chances, slack=Fraction(1, 10**12))


@pytest.mark.parametrize("seed", range(0, 120, 60))
def test_most_probable_is_right(seed):
    for own in range(seed, seed + 60):
        formula = with_own_rates(posterior_formula(random_problem(own, bits=7, examples=20)), own)
        rows, weights = every_weight(formula)
        weight_of = dict(zip(map(bytes, rows), weights))
        for count in (1, 5, 200) if weights else ():
            best = list(map(bytes, Prune().open(formula, 0).most_probable(count)))
            assert len(set(best)) == len(best)
            found = [math.log2(weight_of[row]) for row in best]
            assert found == pytest.approx(sorted(map(math.log2, weights), reverse=True)[:count], abs=1e-9)


def test_draws_follow_the_posterior():
    problem = li.generate("perceptron", 9, 3, 7, noise=0.1, prior=0.3, band=4, seed=3)
    oracle = Oracle(problem)
    draws = opened(problem, 1e-6).sample(40_000, np.random.default_rng(0))
    seen = np.bincount(draws @ (1 << np.arange(9)), minlength=512) / len(draws)
    for w, weight in oracle.weights.items():
        p = float(weight / oracle.total)
        assert abs(seen[np.dot(w, 1 << np.arange(9))] - p) < 5 * math.sqrt(p / len(draws)) + 1e-4


@pytest.mark.parametrize("root_bytes", [8, deepening.ROOT_BYTES])
def test_one_example_at_a_time(monkeypatch, root_bytes):
    monkeypatch.setattr(deepening, "ROOT_BYTES", root_bytes)
    for seed in range(25):
        problem = random_problem(seed, bits=7, examples=14)
        session = opened(problem.take(np.arange(0)), 1e-2)
        total = sum(every_weight(session.formula)[1])
        for m in range(1, len(problem.examples) + 1):
            formula = posterior_formula(problem.take(np.arange(m)))
            session = session.updated(formula)
            if session is None:
                assert total == 0
                break
            rows, weights = every_weight(formula)
            total = sum(weights)
            assert session.is_zero() == (total == 0)
            if total:
                session.expect(Workload(tolerance=1e-2))
                ones = np.array(weights, object) @ problem.queries.evaluate(rows)
                assert_holds(session, total, problem.queries, [Fraction(one, total) for one in ones])


def test_most_updates_need_no_search():
    problem = li.generate("perceptron", 40, 5, 440, noise=0.05, seed=1)
    workload = Workload(tolerance=1e-9)
    session = opened(problem.take(np.arange(400)), 1e-9)
    searches = 0
    for m in range(401, 441):
        session = session.updated(posterior_formula(problem.take(np.arange(m))))
        searches += not session.cost(workload).is_firm
        session.expect(workload)
    assert searches <= 3
    assert session.log_total() == pytest.approx(opened(problem, 1e-9).log_total(), abs=1e-8)


def test_advancing_gives_the_same_draws_on_any_number_of_cores():
    problem = li.generate("perceptron", 30, 5, 150, noise=0.1, seed=2)
    workload = Workload(draws=True, tolerance=1e-6)
    session = opened(problem)
    with Limits(jobs=1).applied():
        while not (cost := session.cost(workload)).is_firm:
            assert cost.effort is Effort.BOUNDING
            session.advance(workload, cost.next_step)
    with Limits(jobs=3).applied():
        other = opened(problem, 1e-6)
    assert session.missing == other.missing <= 1e-6
    assert (session.sample(99, np.random.default_rng(0)) == other.sample(99, np.random.default_rng(0))).all()


def test_a_list_that_is_too_long_is_found_again(monkeypatch):
    problem = li.generate("perceptron", 24, 5, 100, noise=0.1, queries=5, seed=2)
    listed = opened(problem, 1e-6)
    monkeypatch.setattr(kept, "LIST_SHARE", 0)
    monkeypatch.setattr(kept, "HEAD_BYTES", 0)
    unlisted = opened(problem, 1e-6)
    assert unlisted.updated(unlisted.formula) is None
    for ask in (
        lambda session: session.odds(problem.queries, Precision.FLOAT),
        lambda session: session.sample(50, np.random.default_rng(0)),
        lambda session: session.most_probable(3),
    ):
        assert (ask(listed) == ask(unlisted)).all()


@pytest.mark.parametrize("head_bytes", [200, 1 << 20])
def test_every_round_leaves_bounds_to_answer_from(monkeypatch, head_bytes):
    problem = li.generate("perceptron", 32, 5, 160, noise=0.1, queries=4, seed=1)
    workload = Workload(problem.queries, tolerance=1e-6)
    tight = opened(problem, 1e-12)
    total = tight.rounded_total().value
    chances = tight.odds(problem.queries, Precision.FLOAT)[:, 1].tolist()
    monkeypatch.setattr(kept, "HEAD_BYTES", head_bytes)
    monkeypatch.setattr(kept, "LIST_SHARE", 0)
    session = opened(problem)
    assert session.missing == 1 and not session.salvage(workload)
    seen = []
    while not session.cost(workload).is_firm:
        session.advance(workload, 0)
        assert session.salvage(workload)
        assert_holds(session, total, problem.queries, chances, slack=Fraction(1, 10**11))
        seen.append(session.missing)
    assert seen[0] > 0.9 > 0.2 > seen[-1]


def test_a_time_out_carries_an_interval():
    problem = li.generate("perceptron", 60, 5, 150, noise=0.1, seed=1)
    with pytest.raises(li.OutOfTime) as caught:
        li.Posterior(problem, "prune", timeout=0.3).marginals()
    answer = caught.value.partial
    assert answer.guarantee == "bounds" and not answer.settled.any()


def test_noiseless_problems_are_left_to_exact_routes():
    session = opened(li.generate("perceptron", 20, 5, 100))
    assert session.cost(Workload(tolerance=1e-9)).seconds == math.inf
    assert session.cost(Workload(tolerance=1e-9)).next_step == math.inf


def test_an_exact_answer_on_many_bits_is_refused_at_once():
    posterior = li.Posterior(li.generate("perceptron", 40, 5, 400, noise=0.05), "prune")
    with pytest.raises(li.BackendUnsuitable, match="past 20 bits"):
        posterior.error_profile()


def test_auto_bounds_what_no_exact_route_reaches():
    problem, planted = li.Recipe("perceptron", 100, 5, 1000, noise=0.02, seed=1).draw()
    posterior = li.Posterior(problem)
    answer = posterior.marginals()
    assert (answer.guarantee, posterior.routes) == ("bounds", ["prune"])
    assert (answer.high - answer.low).max() <= 1e-9
    assert (answer.labels == planted).all()


def test_the_two_carriers_of_a_real_pooled_run(shared):
    answer = li.Posterior(li.load(shared / "pooling/pbest-two-carriers.json"), tolerance=1e-4).marginals()
    assert (np.flatnonzero(answer.low > 0.999) + 1).tolist() == [72, 142]
    assert np.sort(answer.high)[-3] < 0.01


@pytest.mark.parametrize("size", [None, (1, 3)])
def test_bounds_hold_on_pools_with_two_rates(size):
    rng = np.random.default_rng(5)
    pools = (rng.random((18, 22)) < 0.3).astype(int)
    labels = pools[:, [3, 17]].any(axis=1).astype(int)
    noise = li.Noise(false_positive=0.001, false_negative=0.15)
    family, prior = li.LiteralDisjunction(22), li.Prior(0.03, size=size)
    problem = li.Problem.of(family, pools, labels, noise, prior)
    exact = li.Posterior(problem, "sweep").marginals().p
    for tolerance in TOLERANCES:
        answer = li.Posterior(problem, "prune", tolerance=tolerance).marginals()
        assert (answer.high - answer.low).max() <= tolerance
        assert (answer.low <= exact * (1 + 1e-12)).all() and (exact * (1 - 1e-12) <= answer.high).all()


def test_curves_match_the_sweep():
    rng = np.random.default_rng(0)
    xs = rng.choice((-1, 1), (2, 60, 12)) * (rng.random((2, 60, 12)) < 0.4)
    ys = (xs.sum(axis=2) >= 0) ^ (rng.random((2, 60)) < 0.05)
    curves = [
        li.predictive_curves(li.BinarizedPerceptron(12), xs, ys, 0.05, backend=backend)
        for backend in ("prune", "sweep")
    ]
    assert abs(curves[0] - curves[1]).max() <= 1e-9
