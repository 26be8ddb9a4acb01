"""Projected CNFs at sizes where hidden bits are resolved away and diagrams are collected and sifted."""

import math
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import localicl as li
from conftest import need
from localicl.compile.encode import Encoder
from localicl.compile.formula import posterior_formula
from localicl.compile.simplify import Simplified
from localicl.engine.workload import Workload
from localicl.runtime import kernels
from localicl_backends.auto import stages
from localicl_backends.bdd import builder
from localicl_backends.external.pysat import HastyPySat


def projected(clauses, n, shown):
    return replace(li.from_pysat(clauses, n), shown=np.isin(np.arange(1, n + 1), shown))


def comparator(width, seed):
    """x < y for two numbers, through a hidden chain of carries. The variables are shuffled."""
    rng = random.Random(seed)
    bits = rng.sample(range(1, 2 * width + 1), 2 * width)
    encoder = Encoder(2 * width)
    carry = encoder.fresh()
    encoder.clauses.append([-carry])
    for x, y in zip(bits[:width], bits[width:]):
        inputs, carry = [-x, y, carry], encoder.fresh()
        encoder.require(li.Threshold(inputs, 2), [-carry])
        encoder.require(li.Threshold([-literal for literal in inputs], 2), [carry])
    return projected([*encoder.clauses, [carry]], encoder.n, bits), bits


def random_cnf(seed, n=26, shown=12):
    rng = random.Random(seed)
    widths = rng.choices([1, 2, 3, 4], [1, 10, 60, 20], k=rng.randint(n, 3 * n))
    clauses = [[bit * rng.choice((-1, 1)) for bit in rng.sample(range(1, n + 1), k)] for k in widths]
    return projected(clauses, n, rng.sample(range(1, n + 1), rng.randint(0, shown)))


@pytest.mark.parametrize("backend", ["bdd", "auto", "auto:engines=elimination,counters="])
def test_a_comparison_of_two_long_numbers(backend):
    problem, bits = comparator(100, 0)
    posterior = li.Posterior(problem, backend)
    assert posterior.count() == 2**100 * (2**100 - 1) // 2
    assert posterior.fractions([li.Threshold([bits[99]])]) == [Fraction(2**99 - 1, 2 * (2**100 - 1))]
    if "elimination" in backend:
        assert "hidden" in posterior.routes


@pytest.mark.parametrize(("tier", "seeds"), [("compiled", 60), ("interpreted", 3)])
def test_diagrams_survive_collecting_and_sifting(monkeypatch, tier, seeds):
    monkeypatch.setattr(builder, "FIRST_COLLECTION", 40)
    monkeypatch.setattr(builder, "FIRST_SIFTING", 20)
    sifted = []
    sift = builder.sifting.sift
    monkeypatch.setattr(builder.sifting, "sift", lambda *given, **work: sifted.append(sift(*given, **work)))
    for seed in range(seeds):
        problem = random_cnf(seed, n=26 if tier == "compiled" else 14).assuming(prior=0.3)
        wanted = li.Posterior(problem, "search").evidence()
        with kernels.tier(tier):
            assert li.Posterior(problem, "bdd").evidence() == wanted
    assert len(sifted) > seeds


@pytest.mark.parametrize("seed", range(60))
def test_resolving_hidden_bits_away_changes_no_count(seed):
    problem = random_cnf(seed)
    if seed % 3 == 0:
        problem = problem.assuming(
            prior=li.Prior(constraints=[li.Xor([1, 2, 3]), li.Threshold([4, 5, 6, 7], 2)])
        )
    state = stages.hidden(Simplified.of(posterior_formula(problem)), lambda *_: True)
    for engine in ("search", "bdd"):
        count = state.factor.exact() * need(engine).open(state.rest, 0).total() if state else 0
        assert count == li.Posterior(problem, "search").count()
    assert not state or state.rest.n < problem.n


def test_a_later_example_may_read_a_hidden_bit():
    problem, _ = comparator(30, 1)
    posterior = li.Posterior(problem)
    posterior.marginals()
    more = li.Problem.of(problem.family, li.literals([[problem.n - 1]]), [0])
    assert (
        posterior.updated(more).count()
        == li.Posterior(problem.extended(more), "bdd").count()
        < posterior.count()
    )


def test_a_diagram_keeps_the_memory_limit():
    problem = replace(li.generate("disjunction", 150, 3, 400), shown=np.arange(150) < 100)
    with pytest.raises(li.OutOfMemory):
        li.Posterior(problem, "bdd", memory="5M").count()


def test_a_hasty_listing_gives_up_only_on_a_long_list():
    backend = HastyPySat("cadical195", 3000)
    assert li.Posterior(comparator(6, 0)[0], backend).count() == 2**6 * (2**6 - 1) // 2
    with pytest.raises(li.BackendUnsuitable, match="expects far more"):
        li.Posterior(comparator(20, 0)[0], backend).count()


def test_a_diagram_may_hide_the_bits_that_the_shown_ones_define():
    problem, _ = comparator(40, 0)
    formula = posterior_formula(problem)
    session = need("bdd").open(replace(formula, shown=None, defined=~problem.shown), 0)
    assert session.cost(Workload()).next_step < math.inf
    assert session.total() == 2**40 * (2**40 - 1) // 2
