"""Elimination, contraction and circuits, on the paths that only large or extreme problems take."""

import math
import random
import tracemalloc
from decimal import Decimal
from fractions import Fraction
from itertools import islice, product

import numpy as np
import pytest

import localicl as li
from conftest import need
from localicl.compile.formula import Formula, posterior_formula
from localicl.compile.probes import probes_of
from localicl.engine.arithmetic import FLOATS, LOGARITHMS, KernelSession, integers, primes
from localicl.engine.session import Precision
from localicl.engine.workload import Workload
from localicl.model.functions import Functions
from localicl.model.prior import Weights
from localicl.numbers import rounded
from localicl.runtime import kernels
from localicl.testing import check_problem
from localicl_backends.contraction import cost as contraction_cost
from localicl_backends.elimination import layout, messages, transfer
from localicl_backends.shared.circuit import gates, probes
from localicl_backends.shared.conditioned import ConditionedSession

ENGINES = ["elimination", "search", "contraction"]
FAMILIES = ["perceptron", "parity", "table"]


@pytest.fixture(autouse=True)
def compiled():
    with kernels.tier("compiled" if kernels._has_llvm() else "interpreted"):
        yield


def opened(name, formula):
    return need(name).open(formula, 0)


def weighted_formula(family, seed, spread):
    """Ten bits, and soft functions whose pairs favour either value by up to 10^spread."""
    rng = np.random.default_rng(seed)
    problem = li.generate(family, 10, 3, 14, queries=3, seed=seed)
    functions = problem.examples.agreeing(problem.labels)

    def pairs(count):
        options = [(3, 7), (9, 1), (1, 1), (10**spread, 3), (7, 10**spread)]
        return Weights.of(options[i] for i in rng.integers(5, size=count))

    return Formula(
        pairs(10), functions.take([0, 1]), functions.take(np.arange(2, 14)), pairs(12)
    ), problem.queries


def terms_of(formula):
    """Every description, and its exact weight."""
    rows = np.array(list(product((0, 1), repeat=formula.n)), np.uint8)
    terms = formula.hard.evaluate(rows).all(axis=1).astype(int).astype(object)
    for weights, values in ((formula.weights, rows), (formula.penalties, formula.soft.evaluate(rows))):
        terms *= np.take_along_axis(weights.exact(), values.T.astype(int), axis=1).prod(axis=0)
    return rows, terms


def check_formula(session, queries):
    """Floats must be within the bounds that the session gives for them."""
    rows, terms = terms_of(session.formula)
    total = terms.sum()
    assert session.total() == total
    approximate = session.rounded_total()
    assert abs(approximate.value / rounded(total) - 1) <= approximate.error + 1e-30
    values = queries.evaluate(rows)
    wanted = [Fraction(terms[column == 1].sum(), total) for column in values.T]
    assert [Fraction(one, zero + one) for zero, one in session.odds(queries, Precision.EXACT)] == wanted
    for p, exact in zip(session.odds(queries, Precision.FLOAT)[:, 1], wanted):
        assert abs(Fraction(p) - exact) <= 2 * session.rounding * exact + 1e-250
    ones = [terms[column == 1].sum() / total for column in rows.T]
    assert np.allclose(session.marginals(Precision.FLOAT)[:, 1], ones, rtol=1e-9, atol=1e-250)
    return approximate.error


@pytest.mark.parametrize("name", [*ENGINES, "d4"])
@pytest.mark.parametrize("spread", [2, 200])
def test_each_function_has_its_own_pair(name, spread):
    for seed, family in enumerate(FAMILIES):
        formula, queries = weighted_formula(family, seed, spread)
        error = check_formula(opened(name, formula), queries)
        assert error < (1e-12 if spread == 2 else 1e-8)


@pytest.mark.parametrize("name", ["elimination", "search", "d4"])
@pytest.mark.parametrize("count", [1, 40, 2000])
def test_most_probable_descriptions_come_in_order(name, count):
    formula, _ = weighted_formula("perceptron", count, 2)
    rows, terms = terms_of(formula)
    weights = dict(zip(map(bytes, rows), terms))
    found = list(map(bytes, opened(name, formula).most_probable(count)))
    assert len(set(found)) == len(found)
    assert [weights[row] for row in found] == sorted(terms[terms > 0], reverse=True)[:count]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("spread", [2, 200])
def test_buckets_and_circuits_can_be_cut_anywhere(monkeypatch, family, spread):
    for module in (layout, gates):
        monkeypatch.setattr(module, "SLICE_WORK", 300)
    monkeypatch.setattr(layout, "MAX_CELLS", 32)
    monkeypatch.setattr(probes, "BINS_PER_NODE", 0)
    formula, queries = weighted_formula(family, 5, spread)
    elimination, search = opened("elimination", formula), opened("search", formula)
    check_formula(elimination, queries)
    check_formula(search, queries)
    assert max(piece.parts for piece in elimination.layout.pieces) > 1
    assert len(search.circuit.spans()) > 1


@pytest.mark.parametrize("family", ["perceptron", "disjunction", "table"])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_slices_sum_to_the_whole(monkeypatch, family, noise):
    monkeypatch.setattr(contraction_cost, "MAX_ENTRIES", 100)
    problem = li.generate(family, 11, 3, 12, queries=2, noise=noise, prior=0.4)
    assert opened("contraction", posterior_formula(problem))._planned().count > 1
    check_problem(need("contraction"), problem)


@pytest.mark.parametrize("name", ["elimination", "search"])
@pytest.mark.parametrize("family", FAMILIES)
def test_more_functions_reuse_the_work(name, family):
    formula, queries = weighted_formula(family, 7, 2)
    earlier = Formula(
        formula.weights,
        formula.hard.take([0]),
        formula.soft.take(np.arange(11)),
        formula.penalties.take(np.arange(11)),
    )
    session = opened(name, earlier)
    assert session.updated(formula) is None
    session.marginals(Precision.FLOAT)
    later = session.updated(formula)
    assert isinstance(later, ConditionedSession)
    wanted = opened("contraction", formula).odds(queries, Precision.FLOAT)
    assert np.allclose(later.odds(queries, Precision.FLOAT), wanted, rtol=1e-12, atol=0)
    assert later._opened is None
    check_formula(later, queries)
    check_formula(session, queries)


def test_an_update_can_contradict():
    problem = li.generate("perceptron", 9, 3, 5, queries=1)
    posterior = li.Posterior(problem, "elimination")
    posterior.predict()
    opposite = li.Problem(problem.family, problem.examples.take([0]), 1 - problem.labels[:1], problem.weights)
    with pytest.raises(li.Inconsistent):
        posterior.updated(opposite).predict()


def chain(n):
    """Neighbours may not both be 0, so Fibonacci's numbers count the descriptions."""
    literals = np.arange(1, n + 1).repeat(2)[1:-1]
    return Formula(Weights.uniform(n), Functions.build(0, 2 * np.arange(n), literals))


def test_a_long_count_is_a_product_of_blocks(monkeypatch):
    monkeypatch.setattr(KernelSession, "total", None)
    before, count = 1, 2
    for _ in range(49_999):
        before, count = count, before + count
    assert opened("elimination", chain(50_000)).total() == count


def test_so_is_the_count_on_a_bushy_tree(monkeypatch):
    """No bit of a full binary tree is 0 together with its parent."""
    monkeypatch.setattr(KernelSession, "total", None)
    depth = 15
    zero = one = 1
    for _ in range(depth):
        zero, one = one**2, (zero + one) ** 2
    children = np.arange(2, 2 << depth)
    literals = np.column_stack([children, children // 2]).ravel()
    clauses = Functions.build(0, 2 * np.arange(len(children) + 1), literals)
    assert opened("elimination", Formula(Weights.uniform(len(children) + 1), clauses)).total() == zero + one


@pytest.mark.parametrize("is_branching", [False, True])
def test_blocks_agree_with_primes(monkeypatch, is_branching):
    monkeypatch.setattr(transfer, "STRIP_WORDS", 50)
    problem = li.generate("perceptron", 300, 3, 400, band=5, noise=0.1, prior=0.3)
    formula = posterior_formula(problem)
    if is_branching:  # Three chains meet in the last bit.
        bits = np.arange(1, 301)
        parents = np.where(bits % 100, bits + 1, 300)
        ties = Functions.build(0, 2 * np.arange(300), np.column_stack([bits, parents])[:-1].ravel())
        formula = Formula(formula.weights, ties)
    session = opened("elimination", formula)
    session.advance(Workload(), 0)
    blocks = transfer._blocks(session.layout, session.log_total(), 4)
    assert blocks.is_cut.sum() > 10
    assert transfer.total_by_blocks(session.layout, blocks) == KernelSession.total(session)


def test_a_dense_query_on_a_long_chain_takes_little_memory():
    """With k ones, the n - k zeros go in different gaps among them."""
    n, least = 3000, 2150
    ways = [math.comb(k + 1, n - k) for k in range(n + 1)]
    query = Functions.build(0, np.array([0, n]), np.arange(1, n + 1), least)
    session = opened("elimination", chain(n))
    session.marginals(Precision.FLOAT)
    tracemalloc.start()
    [[_, p]] = session.odds(query, Precision.FLOAT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert math.isclose(p, sum(ways[least:]) / sum(ways), rel_tol=1e-11)
    assert peak < 4e6


def test_draws_are_the_same_with_little_memory():
    formula = posterior_formula(li.generate("perceptron", 3000, 5, 6000, band=12, noise=0.1))
    roomy, tight = opened("elimination", formula), opened("elimination", formula)
    for session in (roomy, tight):
        session.expect(Workload(draws=True))
    wanted = roomy.sample(70, np.random.default_rng(1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("localicl_backends.elimination.cost.KEPT_SHARE", 0)
        assert (tight.sample(70, np.random.default_rng(1)) == wanted).all()
    assert len(tight.tables.floats.pool) < len(roomy.tables.floats.pool) / 5
    assert np.allclose(tight.marginals(Precision.FLOAT), roomy.marginals(Precision.FLOAT), rtol=1e-12)


@pytest.mark.parametrize(("family", "noise"), [("perceptron", 0), ("table", 0.1), ("parity", 1e-200)])
def test_messages_that_share_room_are_sent_again_on_the_way_down(monkeypatch, family, noise):
    problem = li.generate(family, 150, 4, 130, queries=3, band=7, noise=noise, seed=2)
    literals = Functions.join(
        [Functions.units(np.array([3, -70])), Functions.units(np.array([150])).agreeing(0)]
    )
    questions = [
        lambda session: session.marginals(Precision.FLOAT),
        lambda session: session.odds(literals, Precision.FLOAT),
        lambda session: session.odds(problem.queries, Precision.FINGERPRINT) % 101,
        lambda session: session.marginals(Precision.FINGERPRINT) % 101,
        lambda session: session.odds(problem.queries, Precision.FLOAT),
    ]
    monkeypatch.setattr(layout, "SEGMENT_ENTRIES", 2000)
    roomy, tight = (opened("elimination", posterior_formula(problem)) for _ in range(2))
    with kernels.tier("compiled"):
        wanted = [question(roomy) for question in questions]
        monkeypatch.setattr("localicl_backends.elimination.cost.KEPT_SHARE", 0)
        monkeypatch.setattr("localicl_backends.elimination.cost.LEAST_SAVING", 1)
        tight.marginals(Precision.FLOAT)
        assert len(tight.tables.floats.pool) < len(roomy.tables.floats.pool) / 2
        for question, answer in zip(questions, wanted):
            assert np.allclose(question(tight).astype(float), answer.astype(float), rtol=1e-12, atol=0)


@pytest.mark.parametrize("shares_room", [False, True])
@pytest.mark.parametrize("m", [400, 3000])
def test_a_pass_down_for_one_query_does_not_spoil_later_answers(monkeypatch, m, shares_room):
    problem = li.generate("perceptron", 1000, 3, m, noise=0.1, queries=6, seed=m, band=6)
    expected = opened("elimination", posterior_formula(problem))
    expected.marginals(Precision.FLOAT)
    if shares_room:
        monkeypatch.setattr(layout, "SEGMENT_ENTRIES", 1 << 10)
        monkeypatch.setattr("localicl_backends.elimination.cost.MOST_KEPT_FLOATS", 0)
    for first, second in [(0, 1), (2, 3), (4, None), (5, None)]:
        session = opened("elimination", posterior_formula(problem))
        for row in (first, second):
            queries = Functions.units(np.arange(1, 1001)) if row is None else problem.queries.take([row])
            odds = session.odds(queries, Precision.FLOAT)
            assert odds == pytest.approx(expected.odds(queries, Precision.FLOAT), rel=1e-9)
            assert row != first or not session.tables.calibration.is_wanted.all()


def test_underflow_on_the_way_down_is_borne_only_where_it_is_negligible():
    """Labels that the noise rate makes very unlikely leave some buckets with tiny totals."""
    kinds = []
    for seed, noise in product(range(6), (1e-5, 1e-8)):
        problem = li.generate("parity", 40, 3, 400, queries=6, band=5, noise=seed % 3 / 5 + 0.01, seed=seed)
        session = opened("elimination", posterior_formula(problem.assuming(noise=noise)))
        floats = session.odds(problem.queries, Precision.FLOAT)
        exact = session.odds(problem.queries, Precision.EXACT)
        wanted = (exact / exact.sum(axis=1, keepdims=True)).astype(float)
        assert np.allclose(floats, wanted, rtol=1e-9, atol=1e-150)
        tables = session.tables
        is_risky = len(messages._may_underflow(tables.layout, tables.floats, tables.calibration.spreads)) > 0
        kinds.append("borne" if is_risky else tables.floats.arithmetic.kind)
    assert kinds.count("borne") >= 3 and LOGARITHMS in kinds


def test_evidence_that_conflicts_across_a_chain_is_sent_down_in_logarithms():
    """Each end alone fits in floats, and so does the pass up, which meets the second end last."""
    n = 12
    weights = Weights.of([(1, 2**60)] * n + [(2**60, 1)] * n)
    equal = li.Problem.of(li.TruthTable(2 * n), [li.Xor([bit, bit + 1]) for bit in range(1, 2 * n)], [0] * 23)
    session = opened("elimination", Formula(weights, equal.examples.agreeing(equal.labels)))
    session.expect(Workload())
    assert session.tables.sent_up().arithmetic.kind == FLOATS
    assert np.allclose(session.marginals(Precision.FLOAT), 0.5, rtol=1e-9, atol=0)
    assert session.tables.floats.arithmetic.kind == LOGARITHMS


def test_a_float_near_a_half_needs_no_exact_pass(monkeypatch):
    monkeypatch.setattr("localicl.engine.arithmetic.session.integers", None)
    n = 8000
    examples = [li.Xor([bit, bit + 1]) for bit in range(1, n)]
    prior = li.Prior([Fraction(1, 2) + Fraction(1, 10**10)] + [Fraction(1, 2)] * (n - 1))
    problem = li.Problem.of(li.TruthTable(n), examples, [0] * (n - 1), 0.1, prior, [li.Threshold([1])])
    answer = li.Posterior(problem, "elimination").predict()
    assert answer.labels[0] == 1 and abs(answer.p[0] - 0.5 - 1e-10) < 1e-14


def test_weights_far_below_any_float():
    formula = Formula(Weights.same((10**9999, 1), 50), chain(50).hard)
    for name in ENGINES:
        session = opened(name, formula)
        total = session.rounded_total()
        assert abs(total.value / Decimal("26e249975") - 1) <= total.error < 1e-5


def test_the_listed_primes_are_the_largest():
    from flint import fmpz

    assert (
        list(islice(primes(), 100)) == [p for p in range(2**26, 2**26 - 3000, -1) if fmpz(p).is_prime()][:100]
    )


@pytest.mark.parametrize("count", [1, 7, 8, 40, 300])
def test_many_integers_come_back_from_their_residues(count):
    bits = 25 * count - 2
    numbers = np.array([0, 1, 2**bits - 1, *map(random.Random(count).getrandbits, [bits] * 1101)], object)
    table = numbers.reshape(-1, 2)
    got = integers(
        lambda arithmetic: (table % int(arithmetic.modulus)).astype(float), bits, Precision.EXACT, 0
    )
    assert (got == table).all()


def test_an_exact_query_takes_primes_only_for_the_trees_that_it_touches():
    examples = [li.Threshold([bit, bit + 1]) for bit in range(1, 600) if bit % 200]
    queries = [li.Threshold([1, 2, 3], 2), li.Threshold([5, 300], 2)]
    problem = li.Problem.of(li.TruthTable(600), examples, [1] * len(examples), 0, None, queries)
    session = opened("elimination", posterior_formula(problem))
    each = session.log_total() / 3
    assert math.isclose(session.tally_bits(probes_of(problem.queries.take([0]))), each)
    assert math.isclose(session.tally_bits(probes_of(problem.queries)), 2 * each)
    assert li.Posterior(problem, "elimination").fractions() == li.Posterior(problem, "search").fractions()


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize(("n", "most_passes"), [(40, 0), (80, 1), (120, 2), (400, 10)])
def test_floats_give_the_leading_bits_of_a_total(monkeypatch, name, n, most_passes):
    """The strings with no two zeros side by side are counted by Fibonacci's numbers."""
    session = opened(name, posterior_formula(li.from_pysat([[bit, bit + 1] for bit in range(1, n)], n)))
    passes = []
    factors = session.factors
    monkeypatch.setattr(session, "factors", lambda arithmetic: passes.append(1) or factors(arithmetic))
    before, count = 1, 2
    for _ in range(n - 1):
        before, count = count, before + count
    assert session.total() == count
    assert len(passes) <= most_passes


def test_a_long_chain_of_tensors_is_not_sliced_to_bits(monkeypatch):
    monkeypatch.setattr(contraction_cost, "BEST_ENTRIES", 1000)
    problem = li.generate("perceptron", 300, 3, 600, noise=0.1, band=6)
    session = opened("contraction", posterior_formula(problem))
    whole = session._planned()
    assert whole.count > 4
    assert sum(part.work for part in whole.small_ones()) < 2 * whole.work
    assert session.total() == opened("elimination", session.formula).total()
