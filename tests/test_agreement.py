"""The exact engines against each other, and against themselves on equivalent problems."""

import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import localicl as li
from conftest import need
from localicl.model.functions import Functions
from localicl.model.prior import Weights
from localicl.runtime import kernels
from localicl.testing import Oracle, check_problem, random_problem

#: Each backend with the share of the problems that it takes: native counters cost a start-up for each count.
EVERY = {
    "auto": 1,
    "sweep": 1,
    "elimination": 1,
    "search": 1,
    "contraction": 3,
    "affine": 1,
    "pysat": 10,
    "d4": 200,
    "ganak": 500,
}


@pytest.mark.parametrize("name", EVERY)
def test_degenerate_problems(name):
    for seed in range(1000, 1000 + max(100 // EVERY[name], 3)):
        check_problem(need(name), random_problem(seed, extreme=EVERY[name] < 100))


@pytest.mark.parametrize("name", ["contraction", "affine"])
@pytest.mark.parametrize("tier", ["interpreted", "compiled"])
def test_sets_of_more_than_one_word(name, tier):
    problem = li.generate("parity", 140, 3, 125, queries=3, band=5, seed=2)
    ours, theirs = li.Posterior(problem, name), li.Posterior(problem, "elimination")
    wanted = theirs.count(), theirs.fractions(), theirs.marginals().p.tolist()
    with kernels.tier(tier):
        assert (ours.count(), ours.fractions()) == wanted[:2] and np.allclose(ours.marginals().p, wanted[2])


@pytest.mark.parametrize("family", ["perceptron", "disjunction", "parity", "table"])
@pytest.mark.parametrize(("noise", "prior"), [(0, None), (0, 0.3), (0.1, None), (0.2, 0.7)])
def test_engines_agree_past_one_block(family, noise, prior):
    problem = li.generate(family, 19, 4, 13, queries=6, noise=noise, prior=prior, seed=5)
    answers = []
    for name in ("sweep", "elimination", "search", "contraction", "auto"):
        posterior = li.Posterior(problem, name)
        answers.append((posterior.fractions(), posterior.marginals(True).fractions, posterior.evidence()))
        assert np.allclose(posterior.predict().p, np.array(answers[0][0], float), rtol=1e-9, atol=0)
        if posterior.backend.capabilities.samples:
            assert np.allclose(posterior.sample(2000).mean(axis=0), np.array(answers[0][1], float), atol=0.06)
    assert answers[1:] == answers[:-1]


@pytest.mark.parametrize(("n", "k", "m"), [(70, 3, 60), (20, 7, 34), (18, 2, 12), (66, 3, 70)])
def test_noisy_parities_by_their_checks(n, k, m):
    problem = li.generate("parity", n, k, m, queries=4, noise=0.1, band=k + 4, seed=3)
    problem = replace(problem, queries=Functions.join([problem.queries, problem.examples.take([0, 5])]))
    ours, theirs = li.Posterior(problem, "affine"), li.Posterior(problem, "elimination")
    assert (ours.fractions(), ours.evidence()) == (theirs.fractions(), theirs.evidence())
    assert np.allclose(ours.marginals().p, theirs.marginals().p, rtol=1e-9)


def test_noisy_parities_that_are_wide_but_few():
    problem = li.generate("parity", 200, 50, 100, noise=0.1)
    [p] = li.Posterior(problem).fractions(problem.examples.take([7]))
    assert p == (Fraction(9, 10) if problem.labels[7] else Fraction(1, 10))


@pytest.mark.parametrize(("k", "m", "widest"), [(4, 30, 13), (9, 50, 10)])
def test_xors_are_rewritten_only_where_that_narrows_them(k, m, widest):
    steps = li.Posterior(li.generate("parity", 60, k, m, queries=30, prior=0.3)).plan()
    [width] = [int(step.note.split(",")[0].split()[1]) for step in steps if step.backend == "elimination"]
    assert width <= widest


@pytest.mark.parametrize("seed", range(6))
def test_auto_joins_components(seed):
    sizes = {"disjunction": (150, 3, 130), "perceptron": (90, 3, 50), "table": (60, 3, 30)}
    family = list(sizes)[seed % 3]
    problem = li.generate(family, *sizes[family], queries=8, noise=0.1 * (seed == 5), prior=0.4, seed=seed)
    assert li.Posterior(problem).fractions() == li.Posterior(problem, "search").fractions()


@pytest.mark.parametrize("seed", range(40))
def test_invariances(seed):
    problem, rng = random_problem(seed, bits=9), random.Random(seed)
    if not Oracle(problem).total:
        with pytest.raises(li.Inconsistent):
            li.Posterior(problem).predict()
        return
    n, m = problem.n, len(problem.labels)
    places, signs = np.array(rng.sample(range(n + 1), n), int), np.array(rng.choices((-1, 1), k=n), int)
    order, pairs = np.array(rng.sample(range(m), m), int), [(2, 3)] * (n + 1)
    for place, sign, pair in zip(places, signs, problem.weights.exact().tolist()):
        pairs[place] = tuple(pair[::sign])

    def moved(f: Functions):
        return replace(f, literals=f.literals * signs[f.bits]).renamed(places)

    # The bits are renamed and negated, one unused bit is added, and the examples are shuffled.
    examples, others = moved(problem.examples).take(order), map(moved, (problem.constraints, problem.queries))
    twin = li.Problem(
        li.TruthTable(n + 1), examples, problem.labels[order], Weights.of(pairs), problem.noise, *others
    )
    twin = twin.assuming([problem.own_noise.get(row) for row in order.tolist()])
    before, after = li.Posterior(problem), li.Posterior(twin)
    assert (after.fractions(), after.evidence(), after.count()) == (
        before.fractions(),
        before.evidence(),
        2 * before.count(),
    )
