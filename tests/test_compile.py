import math
import random
from fractions import Fraction

import pytest
from pysat.formula import CNF

import localicl as li
from conftest import need
from localicl.compile import encode
from localicl.compile.formula import likelihood
from localicl.formats.dimacs.problems import parse_dimacs
from localicl.formats.export import compiled
from localicl.runtime.worker import isolated
from localicl.testing import Oracle, random_problem


@pytest.mark.parametrize("family", ["perceptron", "disjunction", "parity", "table"])
@pytest.mark.parametrize("k", [2, 5, 9])
def test_the_cnf_is_narrow_small_and_on_the_bits_alone(family, k):
    problem = li.generate(family, 12, k, 7, queries=1)
    cnf = compiled(problem, problem.queries)
    assert cnf.n == 12 and max(map(len, cnf.clauses)) <= k and len(cnf.clauses) <= 8 * 2**k


@pytest.mark.parametrize("cells", [0, 10**4])
def test_compact_encodings_keep_the_count(monkeypatch, cells):
    monkeypatch.setattr(encode, "DIRECT_CLAUSES", 3)
    monkeypatch.setattr(encode, "COUNTER_CELLS", cells)
    for seed in range(60):
        problem = random_problem(seed, bits=9, extreme=False)
        cnf, oracle = compiled(problem), Oracle(problem)
        plain = li.Posterior(li.from_pysat(cnf.unweighted().clauses, cnf.unweighted().n)).count()
        scale = math.prod(sum(pair) for pair in problem.weights.exact().tolist())
        assert plain * likelihood(problem)[1].exact() == oracle.total * scale, seed


def test_wide_inputs_stay_compact():
    for family in ("perceptron", "parity"):
        assert len(compiled(li.generate(family, 200, 101, 2)).clauses) < 30_000


def ganak_directly(text):
    import pyganak

    counter, words = pyganak.WeightedCounter(), [line.split() for line in text.splitlines()]
    counter.new_vars(next(int(w[2]) for w in words if w[0] == "p"))
    counter.add_clauses(CNF(from_string=text).clauses)
    for w in words:
        if w[:3] == ["c", "p", "weight"]:
            counter.set_lit_weight(int(w[3]), float(Fraction(w[4])))
        elif w[:3] == ["c", "p", "show"]:
            counter.set_sampling_set(list(map(int, w[3:-1])))
    return counter.count()


@pytest.mark.parametrize(
    ("k", "noise", "prior"), [(3, 0, None), (3, "1/3", 0.3), (13, 0, None), (13, 0.1, None)]
)
def test_exports_give_our_answer_on_ganak(k, noise, prior):
    need("ganak")
    problem = li.generate("perceptron", 14, k, 2, queries=1, noise=noise, prior=prior)
    texts, [p] = (
        [li.to_dimacs(problem, query) for query in (None, problem.queries)],
        li.Posterior(problem).fractions(),
    )
    whole, part = (isolated("ganak", ganak_directly, text) for text in texts)
    assert part / whole == pytest.approx(float(p), rel=1e-12)
    whole, part = (li.Posterior(parse_dimacs(text)).weighted_count() for text in texts)
    assert part / whole == p


def test_pysat_objects_both_ways():
    problem = li.generate("perceptron", 9, 3, 2, noise=0.1)
    assert (
        li.Posterior(li.from_pysat(li.to_pysat(problem))).weighted_count() == 2**9 * Oracle(problem).evidence
    )
    assert li.Posterior(li.from_pysat(CNF(from_clauses=[[1, 4, 1]]))).count() == 12


@pytest.mark.parametrize("backend", ["auto", "search", "pysat", "ganak", "d4"])
def test_projection_against_brute_force(backend):
    for seed in range(30 if backend in ("auto", "search", "pysat") else 5):
        rng = random.Random(seed)
        clauses = [
            [bit * rng.choice((-1, 1)) for bit in rng.sample(range(1, 8), rng.randint(1, 3))]
            for _ in range(5)
        ]
        cnf, shown = CNF(from_clauses=clauses), sorted(rng.sample(range(1, 8), 3))
        cnf.comments = [f"c p show {' '.join(map(str, shown))} 0"]
        models = {tuple(w[bit - 1] for bit in shown) for w in Oracle(li.from_pysat(clauses, 7)).weights}
        posterior = li.Posterior(li.from_pysat(cnf, 7), need(backend))
        assert posterior.count() == len(models)
        if models:
            assert posterior.marginals(True).fractions == [
                Fraction(sum(c), len(models)) for c in zip(*models)
            ]
            assert set(map(tuple, posterior.sample(3).tolist())) <= models
            biased = li.Posterior(posterior.problem.assuming(prior="2/3"), need(backend))
            assert biased.evidence() == Fraction(sum(2 ** sum(model) for model in models), 27)
