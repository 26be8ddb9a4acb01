"""The engines that visit every description, or every set of checks: sweep, sieve, listing and affine."""

import math
import subprocess
import sys
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

import localicl as li
from localicl.compile.formula import Episodes, likelihood, posterior_formula, prior_formula
from localicl.engine.session import Precision
from localicl.engine.workload import Workload
from localicl.runtime import kernels
from localicl.testing.oracle import Oracle
from localicl.testing.problems import random_problem
from localicl_backends.affine import Affine
from localicl_backends.auto import Auto
from localicl_backends.listing import Listing
from localicl_backends.shared import enumeration
from localicl_backends.shared.enumeration import WHOLE
from localicl_backends.shared.scaling import exponentiate
from localicl_backends.sieve import Sieve
from localicl_backends.sweep import Sweep, layout
from localicl_backends.sweep.session import SweepSession

TIERS = pytest.mark.parametrize("tier", ["interpreted", "compiled"])
TWO_RATES = li.Noise("1/50", "3/20")


def close(got, wanted):
    assert np.allclose(got, np.array(wanted, float), rtol=1e-9, atol=1e-305)


def own_rates(count):
    return [Fraction(i + 1, 3 * count) for i in range(count)]


def restated(problem, noise, prior=None, family=None):
    family = family or li.TruthTable(problem.n)
    return li.Problem.of(family, problem.examples, problem.labels, noise, prior, problem.queries)


def check_all(problem, backend, best=6):
    oracle, posterior = Oracle(problem), li.Posterior(problem, backend)
    if not oracle.total:
        with pytest.raises(li.Inconsistent):
            posterior.predict()
        assert posterior.error_profile() == oracle.profile
        return
    close(posterior.predict().p, oracle.predictives)
    close(posterior.predict().complement, [1 - p for p in oracle.predictives])
    assert posterior.fractions() == oracle.predictives
    assert posterior.marginals(fractions=True).fractions == oracle.marginals
    assert posterior.evidence() == oracle.evidence
    assert posterior.error_profile() == oracle.profile
    rows = posterior.most_probable(best)[0].tolist()
    assert len(set(map(tuple, rows))) == len(rows)
    wanted = sorted(oracle.weights.values(), reverse=True)[:best]
    close([oracle.weights[tuple(row)] / weight for row, weight in zip(rows, wanted, strict=True)], 1)


@TIERS
def test_blocks_of_few_bits_take_every_path(tier, monkeypatch):
    monkeypatch.setattr(layout, "LOW_BITS", 2)
    monkeypatch.setattr(layout, "BLOCK_BITS", 4)
    monkeypatch.setattr(layout, "LARGEST_BLOCK_BITS", 5)
    with kernels.tier(tier):
        for seed in range(30):
            problem = random_problem(seed, examples=14)
            check_all(problem, "sweep")
            noise = own_rates(len(problem.labels)) if seed % 2 else TWO_RATES
            check_all(restated(problem, noise, "1/3" if seed % 3 else None), "sweep")


@TIERS
@pytest.mark.parametrize("size", [(0, 2), 3, (6, 8), (2, 5), (4, 3)])
def test_a_size_prior_is_listed(tier, size):
    with kernels.tier(tier):
        for seed, noise in enumerate([0, "1/10", TWO_RATES, own_rates(12)]):
            problem = li.generate("perceptron", 8, 3, 12, queries=3, noise=0.1 * bool(noise), seed=seed)
            prior = li.Prior([None, "1/5"][seed % 2], clauses=[[1, -2, 3]] * (seed > 1), size=size)
            check_all(restated(problem, noise, prior), Listing())


@TIERS
@pytest.mark.parametrize("noise", ["1/10", TWO_RATES, own_rates(19)])
def test_noisy_parities(tier, noise):
    """The free errors are few enough to be listed."""
    with kernels.tier(tier):
        check_all(
            restated(li.generate("parity", 9, 3, 19, queries=3, noise=0.1, seed=1), noise), "affine", 30
        )


@pytest.mark.parametrize("noise", ["1/10", TWO_RATES, own_rates(27)])
def test_the_likeliest_errors_are_decoded(noise):
    problem = restated(li.generate("parity", 18, 5, 27, noise=0.1, seed=2), noise)
    with kernels.tier("compiled"):
        ours, theirs = (li.Posterior(problem, name).most_probable(40) for name in ("affine", "sweep"))
    close(ours[1], theirs[1])
    assert len(set(map(bytes, ours[0]))) == 40


def test_a_query_that_spans_noisy_parities_and_free_bits():
    examples = [li.Xor(range(1, i + 1)) for i in range(1, 21)]
    queries = [li.Threshold([1, 21, 22], 2), li.Table([21, 22, -1], "01101011")] * 3
    problem = li.Problem.of(li.TruthTable(22), examples, [1] * 20, 0.1, None, queries)
    assert li.Posterior(problem).fractions() == [Fraction(7, 10), Fraction(21, 40)] * 3


@TIERS
@pytest.mark.parametrize("noise", ["1/10", TWO_RATES])
def test_dense_parities_take_the_walsh_hadamard_transform(tier, noise):
    n = 17
    problem = restated(li.generate("parity", n, 9, 600, queries=2, noise=0.45, seed=3), noise)
    formula = posterior_formula(problem)
    session = SweepSession(Sweep(), formula, 0)
    with kernels.tier(tier):
        best = session.most_probable(1)
        total = session.log_total()
    assert len(session._passes.blocks.xor_masks) == 600
    # Each error takes its logarithm off the weight, and an error is a Walsh function.
    spectrum = np.zeros(1 << n)
    logs = formula.penalties.logs()
    at_zero = formula.soft.evaluate(np.zeros((1, n), np.uint8))[0]
    masks = np.add.reduceat(1 << formula.soft.bits, formula.soft.starts[:-1])
    np.add.at(spectrum, masks, (logs[:, 1] - logs[:, 0]) * (at_zero - 0.5))
    for bit in range(n):
        spectrum = np.array([[1, 1], [1, -1]]) @ spectrum.reshape(-1, 2, 1 << bit)
    spectrum = spectrum.ravel() + logs.sum() / 2
    assert best[0] @ (1 << np.arange(n)) == spectrum.argmax()
    assert math.isclose(total, np.logaddexp2.reduce(spectrum) + formula.scale.log2(), abs_tol=1e-8)


def test_auto_sweeps_dense_noisy_parities():
    with kernels.tier("compiled"):
        (step,) = li.Posterior(li.generate("parity", 28, 14, 5000, queries=1, noise=0.1)).plan()
    assert step.backend == "sweep" and step.seconds < 3


@TIERS
@pytest.mark.parametrize(("m", "prior"), [(60, None), (400, "1e-4"), (900, None), (60, "1e-90")])
def test_floats_keep_their_relative_accuracy(tier, m, prior, monkeypatch):
    monkeypatch.setattr(enumeration, "QUICK_EXACT_SECONDS", 0)
    problem = restated(li.generate("perceptron", 17, 5, m, queries=3, noise=0.1, seed=m), "1/10", prior)
    session = SweepSession(Sweep(), posterior_formula(problem), 0)
    with kernels.tier(tier):
        exact = session.odds(problem.queries, Precision.EXACT)
        close(session.odds(problem.queries, Precision.FLOAT), exact / exact.sum(axis=1, keepdims=True))
        rounded = session.rounded_total()
    assert abs(Fraction(rounded.value) / exact[0].sum() - 1) <= rounded.error < 1e-10


def test_blocks_shrink_until_wide_functions_fit_the_memory():
    problem = li.generate("perceptron", 19, 19, 300, queries=3, noise=0.1)
    with kernels.tier("compiled"):
        close(
            li.Posterior(problem, "sweep", memory="40M").predict().p,
            li.Posterior(problem, "sweep").predict().p,
        )


def test_sparse_equations_are_tried_before_their_estimate_is_believed():
    session = Affine().open(posterior_formula(li.generate("parity", 6000, 3, 4000)), 0)
    with kernels.tier("compiled"):
        before = session.cost(Workload())
        session.advance(Workload(), before.next_step)
        assert session.cost(Workload()).seconds < before.next_step < before.seconds


def test_a_census_and_primes_agree(monkeypatch):
    problem = restated(li.generate("perceptron", 17, 5, 40, noise=0.1), TWO_RATES, li.Prior("1/3", [[1, 17]]))
    totals = set()
    for choice in (True, False):
        session = SweepSession(Sweep(), posterior_formula(problem), 0)
        monkeypatch.setattr(session, "_takes_census", lambda _, choice=choice: choice)
        with kernels.tier("compiled"):
            totals.add(session.tally(WHOLE, Precision.EXACT)[0])
    assert len(totals) == 1


def test_whole_powers_of_two_are_exact():
    logs = np.array([0.0, -1, -999, -2000, -np.inf, 0.5])
    exponentiate(logs, logs, 0.0)
    assert logs.tolist() == [1, 0.5, 2.0**-999, 0, 0, math.sqrt(2)]


@TIERS
@pytest.mark.parametrize("prior", [None, "1e-90"])
def test_draws_follow_the_posterior(tier, prior):
    problem = restated(
        li.generate("perceptron", 18, 3, 20, noise=0.2, seed=4), 0.2, [prior or "1/2"] * 9 + [0.3] * 9
    )
    posterior = li.Posterior(problem, "sweep")
    with kernels.tier(tier):
        assert abs(posterior.sample(20_000).mean(axis=0) - posterior.marginals().p).max() < 0.02


def carried(backend, problem, steps):
    prior = prior_formula(problem)
    episodes = Episodes(prior, problem.examples.agreeing(problem.labels), steps, likelihood(problem)[0])
    odds = backend.open(prior, 0).curves(episodes)
    with np.errstate(invalid="ignore"):
        return odds if odds is None else odds / odds.sum(axis=2, keepdims=True)


@TIERS
@pytest.mark.parametrize("backend", [Sweep(), Listing()], ids=["sweep", "listing"])
@pytest.mark.parametrize("noise", [0, "1e-30", "1e-400", TWO_RATES, li.Noise(0, "1/7"), own_rates(10)])
def test_curves_match_each_prefix(tier, backend, noise):
    prior = li.Prior(["1/3"] * 7 + ["1/2"] * 3 + ["1/9"] * 3, [[1, -13]], size=(0, 7))
    problem = restated(li.generate("perceptron", 13, 3, 10, noise=0.2, seed=5), noise, prior)
    with kernels.tier(tier):
        curve = carried(backend, problem, 5)
    rows = np.arange(1 << 13)[:, None] >> np.arange(13) & 1
    rows = rows[problem.constraints.evaluate(rows).all(axis=1)]
    is_right = problem.examples.evaluate(rows) == problem.labels
    likelihoods = likelihood(problem)[0].exact()
    priors = problem.weights.exact()[np.arange(13), rows].prod(axis=1)
    for episode in range(2):
        weights = priors
        for step, row in enumerate(range(5 * episode, 5 * episode + 5)):
            if total := weights.sum():
                close(curve[episode, step], [weights[is_right[:, row] == y].sum() / total for y in (0, 1)])
            else:
                assert np.isnan(curve[episode, step]).all()
            weights = weights * likelihoods[row, is_right[:, row].astype(int)]


@TIERS
@pytest.mark.parametrize("backend", [Sweep(), Listing()], ids=["sweep", "listing"])
@pytest.mark.parametrize("zeros", [250, 385, 1500])
def test_curves_do_not_underflow(tier, backend, zeros):
    labels = [0] * zeros + [1] * (zeros - 124)
    problem = li.Problem.of(li.Parity(1), [[1]] * len(labels), labels, 0.1, 1 - Fraction(1, 10**85))
    with kernels.tier(tier):
        curve = carried(backend, problem, len(labels))[0]
    for step in range(0, len(labels), 7):
        odds = (10**85 - 1) * Fraction(9) ** (step - 2 * min(step, zeros))
        close(curve[step], np.array([1, odds] if labels[step] else [odds, 1]) / (1 + odds))


def test_curves_give_up_on_a_long_list():
    problem = li.Problem.of(li.Parity(30), [[1] * 30], [1], 0, li.Prior(clauses=[[1, 2]]))
    assert carried(Listing(limit=50), problem, 1) is None


@pytest.mark.parametrize("noise", ["1/10", "1e-6", TWO_RATES, li.Noise(0, "1/7"), own_rates(45)])
@pytest.mark.parametrize("constraints", [[], [li.Xor([1, 2, 5])], [li.Xor([1]), li.Xor([-1])]])
def test_curves_of_noisy_parities(noise, constraints):
    problem = li.generate("parity", 8, 3, 45, noise=0.1, seed=8)
    problem = restated(problem, noise, li.Prior(constraints=constraints))
    ours, theirs = (carried(backend, problem, 15) for backend in (Affine(), Sweep()))
    assert np.allclose(ours, theirs, rtol=1e-9, atol=0, equal_nan=True)


def test_curves_of_parities_under_constraints():
    prior = li.Prior(constraints=[li.Xor([1, 2])])
    problem = li.Problem.of(li.Parity(3), [[1, 0, 0], [0, 1, 0], [1, 0, 0]], [1, 0, 0], 0, prior)
    assert carried(Affine(), problem, 3).tolist() == [[[0.5, 0.5], [0, 1], [1, 0]]]


@pytest.mark.parametrize(
    ("backend", "family", "n", "noise", "prior"),
    [
        (Sweep(), "perceptron", 18, 0, "1/3"),
        (Listing(), "perceptron", 18, 0.1, li.Prior("1/3", size=(0, 4))),
        (Affine(), "parity", 28, 0, None),
        (Affine(), "parity", 400, 0, None),
    ],
)
def test_updates_match_a_fresh_start(backend, family, n, noise, prior):
    problem = restated(li.generate(family, n, 3, 34, queries=40, noise=noise, seed=6), noise, prior)
    session = backend.open(posterior_formula(problem.take(np.arange(25))), 0)
    session.log_total()
    for m in range(26, 35, 2):
        formula = posterior_formula(problem.take(np.arange(m)))
        session, fresh = session.updated(formula), backend.open(formula, 0)
        assert session.total() == fresh.total() > 0
        close(session.odds(problem.queries, Precision.FLOAT), fresh.odds(problem.queries, Precision.FLOAT))
        close(session.marginals(Precision.FLOAT), fresh.marginals(Precision.FLOAT))
    denial = formula.requiring(problem.examples.take([0, 0]).agreeing(np.array([0, 1])))
    assert session.updated(denial).is_zero()


@TIERS
def test_the_sieve_on_every_kind_of_function(tier):
    with kernels.tier(tier):
        for seed in range(40):
            problem = random_problem(seed, examples=8)
            prior = li.Prior("1/3" if seed % 3 else None, size=(seed % 2, problem.n))
            check_all(restated(problem, 0 if seed % 4 else "1/10", prior), "sieve")


@pytest.mark.parametrize(
    ("family", "n", "k", "m"),
    [
        ("perceptron", 63, 7, 60),
        ("perceptron", 64, 5, 70),
        ("perceptron", 126, 5, 260),
        ("table", 90, 4, 130),
        ("parity", 80, 3, 78),
        ("disjunction", 100, 3, 330),
    ],
)
def test_the_sieve_agrees_with_the_search_past_one_run_and_one_word(family, n, k, m):
    problem = li.generate(family, n, k, m, queries=20, seed=3)
    with kernels.tier("compiled"):
        ours, theirs = (li.Posterior(problem, name) for name in ("sieve", "search"))
        assert ours.count() == theirs.count()
        assert ours.fractions() == theirs.fractions()
        assert ours.marginals(fractions=True).fractions == theirs.marginals(fractions=True).fractions


@pytest.mark.parametrize(("family", "n", "k", "m"), [("table", 44, 9, 440), ("perceptron", 50, 15, 200)])
def test_auto_sifts_dense_problems(family, n, k, m):
    problem, hidden = li.Recipe.parse(f"{family}:n={n},k={k},m={m},seed=5").draw()
    with kernels.tier("compiled"):
        posterior = li.Posterior(problem)
        assert posterior.marginals().p.tolist() == list(hidden)
    assert posterior.routes == ["sieve"]


@pytest.mark.parametrize("prior", [None, "1/3"])
def test_wide_tables_are_evaluated_on_a_short_list(prior):
    problem = restated(li.generate("table", 12, 9, 8, queries=6, seed=4), 0, prior)
    assert 1 < li.Posterior(problem).count() < 2**9 / 9
    check_all(restated(problem, 0, li.Prior(prior, size=(0, 12))), "sieve")


def test_the_sieves_draws_do_not_depend_on_the_cores_or_the_tier():
    problem = li.generate("table", 66, 6, 62, seed=8)
    with kernels.tier("compiled"):
        one, three = (li.Posterior(problem, "sieve", jobs=jobs) for jobs in (1, 3))
        assert (one.sample(50) == three.sample(50)).all() and one.count() == three.count() > 1
    small = li.generate("perceptron", 30, 5, 20, seed=8)
    draws = []
    for tier in ("compiled", "interpreted"):
        with kernels.tier(tier):
            draws.append(li.Posterior(small, "sieve").sample(50))
    assert (draws[0] == draws[1]).all()


def test_the_sieve_stops_at_a_time_or_memory_limit():
    with kernels.tier("compiled"):
        with pytest.raises(li.OutOfTime):
            li.Posterior(li.generate("table", 120, 9, 400), "sieve", timeout=0.2).count()
        with pytest.raises(li.OutOfMemory):
            li.Posterior(li.generate("disjunction", 40, 9, 3), "sieve:limit=1000000000", memory="50M").count()


def test_the_sieve_keeps_its_limit():
    problem = li.generate("disjunction", 30, 9, 3, seed=1)
    with pytest.raises(li.BackendUnsuitable, match="more than 5,000"):
        li.Posterior(problem, "sieve:limit=5000").count()
    assert li.Posterior(problem).count() == li.Posterior(problem, "search").count()
    few = li.generate("disjunction", 12, 5, 3, seed=1)
    tight = Auto(engines=(Sieve(limit=2), Sweep()))
    assert li.Posterior(few, tight).count() == li.Posterior(few, "sieve").count() > 2


@pytest.mark.parametrize("backend", ["sweep", "sieve"])
@pytest.mark.parametrize("prior", [None, "1/3"])
def test_exact_marginals_are_counted_several_bits_at_a_time(backend, prior):
    problem = li.generate("table", 18, 4, 60, seed=2)
    problem = restated(problem, [0] * 4 + ["1/10"] * 56, prior)
    with kernels.tier("compiled"):
        ours, theirs = (li.Posterior(problem, name) for name in (backend, "elimination"))
        assert ours.marginals(fractions=True).fractions == theirs.marginals(fractions=True).fractions


@pytest.mark.parametrize("backend", ["sweep", "sieve"])
def test_a_weighted_count_of_many_models_is_called_exact(backend, tmp_path):
    weights = (f"c p weight {v} 0.{v + 10} 0\nc p weight -{v} 0.7 0\n" for v in range(1, 19))
    (path := tmp_path / "many.cnf").write_text("p cnf 18 1\n1 2 3 0\n" + "".join(weights))
    posterior = li.Posterior(li.load(path), backend)
    count = posterior.decimal_count()
    assert abs(Fraction(count.value) / posterior.weighted_count() - 1) <= count.error + 1e-39
    assert count.error <= 1e-12


@pytest.mark.parametrize("count", [1, 3, 20])
@pytest.mark.parametrize("possible", [0, 2, 40, 20_001])
def test_the_heaviest_of_many_entries(count, possible):
    rng = np.random.default_rng(possible)
    logs = np.full(20_001, -np.inf)
    logs[rng.permutation(len(logs))[:possible]] = rng.integers(0, 300, possible)
    logs[-1] = 500 if possible else -np.inf
    places = enumeration.heaviest(logs, count)
    assert len(set(places)) == len(places)
    assert logs[places].tolist() == sorted(logs[logs > -np.inf], reverse=True)[:count]


def test_all_pairs_of_many_bits_are_listed():
    n = 130
    pools = (np.random.default_rng(7).random((12, n)) < 0.2).astype(int)
    labels = pools[:, [3, 77]].any(axis=1)
    problem = li.Problem.of(li.LiteralDisjunction(n), pools, labels, 0, li.Prior(size=(0, 2)))
    sets = (chosen for k in range(3) for chosen in combinations(range(n), k))
    wanted = sum((pools[:, chosen].any(axis=1) == labels).all() for chosen in sets)
    session = Listing().open(posterior_formula(problem), 0)
    assert session.cost(Workload()).seconds < 1
    assert session.total() == wanted


def test_few_positives(shared):
    problem = li.load(shared / "pooling" / "few-positives.csv", family="disjunction")
    answer = li.Posterior(problem.assuming(0.05, li.Prior(0.01, size=(0, 2)))).marginals()
    assert answer.guarantee == "exact"
    assert answer.p[[70, 6]].round(6).tolist() == [0.999994, 0.999826]


PEAK = """
import numpy as np, localicl as li
from localicl.runtime import kernels
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
rng = np.random.default_rng(0)
with kernels.tier("compiled"):
    li.Posterior(li.generate("perceptron", 9, 3, 300, queries=1, noise=0.1), "sweep").predict()
    {setup}
    before = peak()
    try:
        {job}
    except li.OutOfTime:
        pass
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    ("setup", "job"),
    [
        (
            "problem = li.generate('perceptron', 42, 5, 200, queries=2, noise=0.1)",
            "li.Posterior(problem, 'sweep', memory='100M', timeout=0.3).predict()",
        ),
        (
            "xs = rng.choice([-1, 1], (1, 1000, 60)); ys = xs[..., 0] != xs[..., 1]",
            "li.predictive_curves(li.SubsetParity(60), xs, ys, 0.1, li.Prior(size=2), memory='100M')",
        ),
        (
            "p = li.generate('perceptron', 12, 5, 30000, noise=0.1); "
            "clauses = [[1, *(rng.permutation(11)[:4] + 2).tolist()] for _ in range(2000)]; "
            "problem = li.Problem.of(p.family, p.examples, p.labels, 0.1, li.Prior(clauses=clauses))",
            "q = li.Posterior(problem, memory='100M'); q.marginals(); assert sum(q.error_profile()) > 2000",
        ),
    ],
    ids=["42 bits", "long curves", "many functions"],
)
def test_memory_stays_within_the_limit(setup, job):
    run = subprocess.run(
        [sys.executable, "-c", PEAK.format(setup=setup, job=job)], capture_output=True, text=True
    )
    assert not run.returncode, run.stderr
    assert float(run.stdout) < 100
