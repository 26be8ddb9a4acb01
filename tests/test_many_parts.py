"""A problem that falls into very many parts is split, and their answers are put together."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest

import localicl as li
from localicl.compile.formula import posterior_formula
from localicl.compile.order import components
from localicl.model.functions import Functions
from localicl.runtime import kernels


def interleaved(problems):
    """Bit b of the i-th problem is bit b * len(problems) + i of the whole."""
    count = len(problems)
    n = count * problems[0].n
    placed = [(problem, np.arange(i, n, count)) for i, problem in enumerate(problems)]
    return replace(
        problems[0],
        family=li.BinarizedPerceptron(n),
        examples=Functions.join(problem.examples.renamed(bits) for problem, bits in placed),
        queries=Functions.join(problem.queries.renamed(bits) for problem, bits in placed),
        labels=np.concatenate([problem.labels for problem in problems]),
        weights=problems[0].weights.uniform(n),
    )


def test_hundreds_of_dense_parts_are_swept_one_by_one():
    problems = [li.generate("perceptron", 20, 5, 100, noise=0.1, queries=1, seed=seed) for seed in range(300)]
    whole = li.Posterior(interleaved(problems))
    with kernels.tier("compiled"):
        assert [step.backend for step in whole.plan()] == ["sweep"] * 300
        own = [li.Posterior(problem).predict().p[0] for problem in problems[::30]]
        assert np.allclose(whole.predict().p[::30], own, rtol=1e-9, atol=0)
        # Bits 1 to 3 lie in three parts, so they are independent.
        ones = [li.Posterior(problem).marginals().p[0] for problem in problems[:3]]
        assert whole.predict([li.Threshold([1, 2, 3], 3)]).p[0] == pytest.approx(np.prod(ones), rel=1e-9)
    assert whole.routes == ["sweep"]


@pytest.mark.parametrize(("n", "fractions"), [(4000, False), (700, True)])
def test_a_query_on_every_bit_of_two_long_chains_takes_little_memory(n, fractions):
    """No two neighbours are both 0, so a chain's z zeros go in different gaps among its n - z ones."""
    links = [li.Threshold([bit, bit + 1]) for bit in range(1, 2 * n) if bit != n]
    problem = li.Problem.of(li.TruthTable(2 * n), links, [1] * len(links))
    most_zeros = 11 * n // 20
    ways = [math.comb(n - zeros + 1, zeros) for zeros in range(n + 1)]
    within = list(accumulate(ways))
    wanted = Fraction(sum(ways[z] * within[most_zeros - z] for z in range(most_zeros + 1)), sum(ways) ** 2)
    query = li.Threshold(range(1, 2 * n + 1), 2 * n - most_zeros)
    posterior = li.Posterior(problem, memory="100M")
    with kernels.tier("compiled"):
        assert len(posterior.plan([query])) == 2
        if fractions:
            assert posterior.fractions([query]) == [wanted]
        else:
            assert posterior.predict([query]).p[0] == pytest.approx(float(wanted), rel=1e-9)


def test_a_narrow_band_with_gaps_is_counted_whole(caplog):
    """Its elimination takes less time than preparing one for each part would."""
    drawn = li.generate("disjunction", 100_000, 3, 250_000, band=8, seed=7)
    problem = drawn.take(np.flatnonzero(drawn.labels)[:200_000])
    sizes = np.bincount(components(problem.examples, problem.n))
    assert np.count_nonzero(sizes > 1000) > 5
    with kernels.tier("compiled"), caplog.at_level("INFO", "localicl"):
        assert li.Posterior(problem, jobs=2).count() > 0
    assert "elimination takes 100000 bits" in caplog.text


def test_splitting_gives_the_formula_on_each_group():
    problems = [li.generate("perceptron", 6, 3, 5 * seed, noise=0.1, seed=seed) for seed in range(4)]
    formula = posterior_formula(interleaved(problems))
    formula = formula.requiring(Functions.units(np.array([2, -7])))
    homes = np.array([5, 0, 2, 0])[np.arange(24) % 4]
    parts = list(formula.split(homes))
    assert [bits.tolist() for bits, _ in parts] == [np.flatnonzero(homes == h).tolist() for h in (0, 2, 5)]
    for bits, part in parts:
        wanted = formula.on(bits)
        assert (part.n, list(part.hard), list(part.soft)) == (wanted.n, list(wanted.hard), list(wanted.soft))


@pytest.mark.parametrize("seed", range(5))
def test_the_rows_that_read_some_bits(seed):
    functions = li.generate("table", 30, 3, 4 * seed, seed=seed).examples
    bits = np.random.default_rng(seed).permutation(35)[: seed + 3]
    wanted = [row for row, each in enumerate(functions) if set(np.abs(each.literals) - 1) & set(bits)]
    assert functions.reading(bits).tolist() == wanted
