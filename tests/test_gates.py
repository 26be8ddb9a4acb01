"""Totals of CNFs in which some bits are decided by the others, and so can be resolved away."""

import random
from itertools import product

import pytest

import localicl as li
from conftest import need
from localicl.compile.formula import posterior_formula
from localicl.compile.simplify import Simplified
from localicl.engine.session import Precision
from localicl.engine.workload import Workload
from localicl_backends.auto import stages

#: It has no route for the whole of `unread_gates`, and no counter to turn to.
NARROW = "auto:engines=elimination,counters="


def gate(output, inputs, rng):
    """The clauses of a random truth table."""
    return [
        [*(sign * bit for sign, bit in zip(signs, inputs)), rng.choice((-1, 1)) * output]
        for signs in product((1, -1), repeat=len(inputs))
    ]


def random_circuit(seed, inputs=8, n=22):
    """With some gates cut short, so that they decide nothing, and a few clauses on any wires."""
    rng = random.Random(seed)
    wires = rng.sample(range(1, n + 1), n) if seed % 2 else list(range(1, n + 1))
    clauses = []
    for place in range(inputs, n):
        clauses += gate(wires[place], rng.sample(wires[:place], rng.randint(1, 3)), rng)[rng.random() < 0.2 :]
    clauses += [[rng.choice((-1, 1)) * bit for bit in rng.sample(wires, 3)] for _ in range(rng.randint(0, 9))]
    return li.from_pysat(clauses, n)


def test_resolving_gates_away_changes_no_total():
    shrunk = 0
    for seed in range(90):
        problem = random_circuit(seed)
        if seed % 3 == 1:
            problem = problem.assuming(prior=[0.3] * 6 + [0.5] * 16)
        if seed % 3 == 2:
            examples = li.Problem.of(problem.family, li.literals([[1, -2], [3, 20]]), [0, 1])
            rates = [0] * len(problem.labels) + [0.1, 0.2]
            problem = problem.extended(examples).assuming(rates, li.Prior(constraints=[li.Xor([4, 5, 21])]))
        formula = posterior_formula(problem)
        before = Simplified.of(formula).propagated()
        after = before and stages.gates(before, lambda *_: True)
        total = after.factor.exact() * need("search").open(after.rest, 0).total() if after else 0
        assert total == need("sweep").open(formula, 0).total(), seed
        shrunk += after is not before
    assert shrunk > 60


def unread_gates(inputs=60):
    """Conjunctions that nothing reads, which tie the inputs together, and one clause."""
    rng = random.Random(0)
    clauses = [[1, 2]]
    for output in range(inputs + 1, 4 * inputs + 1):
        own = rng.sample(range(1, inputs + 1), 4)
        clauses += [[output, *(-bit for bit in own)], *([-output, bit] for bit in own)]
    return li.from_pysat(clauses, 4 * inputs)


def test_a_count_gets_past_gates_that_nothing_reads():
    posterior = li.Posterior(unread_gates(), NARROW)
    assert posterior.count() == 3 * 2**58
    assert "gates" in posterior.routes


@pytest.fixture
def counted(monkeypatch):
    """A session whose last total came from a formula without its gates."""
    monkeypatch.setattr(stages, "SECONDS", dict.fromkeys(stages.SECONDS, 0.0))
    formula = posterior_formula(unread_gates(22))
    session = need("auto:engines=search+elimination,counters=").open(formula, 0)
    assert session.answer(Workload(exact=True), lambda own: own.total()) == 3 * 2**20
    assert "gates" in session.routes
    return session


def test_later_marginals_have_every_bit(counted):
    zero, one = counted.marginals(Precision.FLOAT).T
    assert one[:3] == pytest.approx([2 / 3, 2 / 3, 1 / 2])
    assert (zero[22:] > 0.9).all()


def test_so_do_later_descriptions(counted):
    assert counted.updated(counted.formula) is None
    assert counted.formula.hard.evaluate(counted.most_probable(3)).all()
