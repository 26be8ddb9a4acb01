"""A part that no query reads is never solved, but it must still have a solution."""

from dataclasses import replace

import numpy as np
import pytest

import localicl as li
from localicl.compile.formula import posterior_formula
from localicl.engine.config import resolve
from localicl.model.functions import Functions

pytestmark = pytest.mark.filterwarnings("ignore::localicl.LocalICLWarning")


def beside(other, noise=0):
    """An easy problem with queries, and the same with the other's examples on bits of their own."""
    easy = li.generate("perceptron", 10, 3, 6, noise=noise, queries=5, seed=1)
    n = easy.n + other.n
    examples = Functions.join([easy.examples, other.examples.renamed(easy.n + np.arange(other.n))])
    both = replace(
        easy,
        family=li.BinarizedPerceptron(n),
        examples=examples,
        labels=np.append(easy.labels, other.labels),
        weights=easy.weights.uniform(n),
    )
    return li.Posterior(easy), li.Posterior(both, timeout=60)


def test_noise_that_is_out_of_reach_is_left_alone():
    easy, both = beside(li.generate("perceptron", 300, 5, 600, noise=0.1), noise=0.1)
    answer = both.predict(fractions=True)
    assert answer.fractions == easy.fractions() and both.predict().guarantee == "exact"
    assert sum(step.seconds for step in both.plan()) < 1


def test_a_count_that_is_out_of_reach_needs_just_one_solution():
    easy, both = beside(li.generate("perceptron", 400, 7, 150))
    assert "pysat" in [step.backend for step in both.plan()]
    assert both.fractions() == easy.fractions() and "pysat" in both.routes
    assert both.is_satisfiable()


def test_a_contradiction_there_is_still_found():
    other = li.generate("perceptron", 400, 7, 150)
    rows = np.append(np.arange(150), 0)
    _, both = beside(replace(other.take(rows), labels=np.append(other.labels, 1 - other.labels[0])))
    assert not both.is_satisfiable()
    with pytest.raises(li.Inconsistent):
        both.predict()


def test_a_query_that_fixed_bits_decide_reads_no_part():
    problem, planted = li.Recipe("disjunction", 3000, 3, 4000).draw()
    true = int(planted.argmax()) + 1
    problem = replace(
        problem.take(np.flatnonzero(problem.labels)), constraints=Functions.units(np.array([true]))
    )
    posterior = li.Posterior(problem, timeout=60)
    assert posterior.fractions(li.literals([[true, 2999, 3000]])) == [1]


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("engines", ["auto", "auto:engines=search"])
def test_it_is_solved_once_it_is_needed(noise, engines):
    other = li.generate("perceptron", 40, 5, 25, noise=noise, seed=4)
    easy, both = beside(other, noise)
    session = resolve(engines).open(posterior_formula(both.problem), 0)
    session.expect(li.Workload(both.problem.queries))
    totals = [resolve("auto").open(posterior_formula(each), 0).total() for each in (easy.problem, other)]
    assert not session.is_zero() and session.total() == totals[0] * totals[1]
    both.predict()
    assert np.allclose(both.marginals().p[10:], li.Posterior(other).marginals().p, rtol=1e-9)
