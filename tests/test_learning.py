"""The search on formulas with many conflicts, where it learns clauses, jumps back and drops hidden bits."""

import random
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

import localicl as li
from conftest import need
from localicl.compile.formula import posterior_formula
from localicl.runtime import kernels
from localicl_backends.search.cliques import with_cliques_merged
from localicl_backends.search.compiler import Compiler
from localicl_backends.search.kernels import state
from localicl_backends.search.kernels.clauses import LITERALS, admit


def signed(rng, bits, width):
    return [bit * rng.choice((-1, 1)) for bit in rng.sample(bits, width)]


def clauses(rng, own, shared):
    widths = rng.choices((2, 3, 4), (1, 6, 1), k=round(rng.uniform(2, 4) * len(own)))
    return [li.Threshold(signed(rng, own + shared, width)) for width in widths]


def gates(rng, own, shared):
    rules = [li.Threshold(signed(rng, own, 2)) for _ in own[::3]]
    for place, output in enumerate(own[3:], 3):
        a, b = signed(rng, own[:place] + shared, 2)
        rules += map(li.Threshold, ([-output, a], [-output, b], [output, -a, -b]))
    return rules


def functions(rng, own, shared):
    rules = [li.Xor(signed(rng, own + shared, 3)) for _ in own[::8]]
    for _ in own[::2]:
        rules.append(li.Threshold(signed(rng, own + shared, 5), 2))
        rules.append(li.Table(signed(rng, own + shared, 4), [int(rng.random() < 0.8) for _ in range(16)]))
    return rules


def blocks(seed, size):
    """They share a few bits, so that one may turn out to have no solution after another is solved."""
    rng = random.Random(seed)
    shared = list(range(1, rng.randint(1, 7)))
    rules = []
    n = len(shared)
    for kind in rng.choices((clauses, gates, functions), k=3):
        rules += kind(rng, list(range(n + 1, n + size + 1)), shared)
        n += size
    problem = li.from_pysat([], n).assuming(prior=li.Prior(constraints=rules))
    return replace(problem, shown=np.array([rng.random() < 0.5 for _ in range(n)])) if seed % 2 else problem


@pytest.mark.parametrize(("tier", "seeds", "size"), [("compiled", 150, 16), ("interpreted", 12, 7)])
def test_counts_agree_with_those_of_a_diagram(tier, seeds, size):
    counts = []
    for seed in range(seeds):
        problem = blocks(seed, size)
        with kernels.tier("compiled"):
            counts.append(li.Posterior(problem, "bdd").count())
        with kernels.tier(tier):
            assert li.Posterior(problem, "search").count() == counts[-1], seed
    assert counts.count(0) < seeds / 2


def finished(problem, steps):
    compiler = Compiler(posterior_formula(problem), np.zeros(problem.n))
    with kernels.tier("compiled"):
        while not compiler.is_finished and compiler.steps < steps:
            compiler.run(steps)
    assert compiler.is_finished
    return compiler


def queens(side):
    cells = {cell: bit for bit, cell in enumerate(product(range(side), repeat=2), 1)}
    rules = [[cells[row, column] for column in range(side)] for row in range(side)]
    for (a, b), (c, d) in combinations(cells, 2):
        if a == c or b == d or abs(a - c) == abs(b - d):
            rules.append([-cells[a, b], -cells[c, d]])
    return li.from_pysat(rules, len(cells))


def test_forgetting_clauses_loses_no_solution():
    problem = queens(10)
    assert finished(problem, 10**9)._state.registers[state.KEPT] > 2 * problem.n
    with kernels.tier("compiled"):
        assert li.Posterior(problem, "search").count() == 724


def test_a_contradiction_is_not_met_again_under_each_earlier_choice():
    """Four clauses on two bits contradict each other, and a wide clause ties them to a dense formula."""
    rng = random.Random(0)
    bits = list(range(3, 103))
    rules = [[a, 2 * b] for a, b in product((1, -1), repeat=2)]
    rules += [signed(rng, bits, 3) for _ in range(150)] + [[1, 2, *signed(rng, bits, 100)]]
    problem = replace(li.from_pysat(rules, 102), shown=np.arange(102) >= 2)
    assert not len(finished(problem, 10**6).circuit.items[2 * problem.n :])


def test_hidden_gates_go_once_nothing_needs_them():
    """If bit 1 is set, the other shown bits are free of a dense circuit. If not, they are all 0."""
    rng = random.Random(0)
    inputs = list(range(2, 62))
    wires = list(inputs)
    rules = [[1, -bit] for bit in inputs] * 20
    for output in range(62, 262):
        a, b = rng.sample(wires, 2)
        rules += [[-output, a], [-output, b], [output, -a, -b], [1, -output]]
        wires.append(output)
    problem = replace(li.from_pysat(rules, 261), shown=np.arange(261) < 61)
    finished(problem, 10**6)
    assert li.Posterior(problem, "search").count() == 2**60 + 1


@pytest.mark.parametrize("first_value", [0, 1])
def test_what_was_solved_beside_a_contradiction_is_not_used_again(first_value):
    """Bit 1 makes bits 6 to 9 contradict each other, so any clause with -1 could have been learned."""
    rules = [[1, 2], [-1, 2], [2, 3], [3, 4, 5]]
    rules += [
        [-1, *(sign * bit for sign, bit in zip(signs, (6, 7, 8, 9)))] for signs in product((1, -1), repeat=4)
    ]
    session = need("search").open(posterior_formula(li.from_pysat(rules, 9)), 0)
    session._compiler = Compiler(session.formula, np.array([100.0] + [0] * 8))
    s = session._compiler._state
    s.phases[0] = first_value
    s.clauses[s.registers[state.FREE] + LITERALS :][:3] = [2 * 0, 2 * 2, 2 * 3]  # -1, -3 or -4
    admit(s, 3)
    assert session.total() == 7 * 2**4


@pytest.mark.parametrize("seed", range(20))
def test_merging_cliques_changes_no_total(seed):
    """The cliques overlap, so some pairs come twice."""
    rng = random.Random(seed)
    groups = [signed(rng, range(1, 17), rng.randint(3, 6)) for _ in range(4)]
    pairs = [list(pair) for group in groups for pair in combinations(group, 2)]
    formula = posterior_formula(li.from_pysat([*pairs, signed(rng, range(1, 17), 3)], 16).assuming(prior=0.3))
    merged = with_cliques_merged(formula)
    assert len(merged.hard) < len(formula.hard)
    assert need("search").open(merged, 0).total() == need("sweep").open(formula, 0).total()


def test_the_latin_squares_of_order_five():
    cells = dict(zip(product(range(5), repeat=3), range(1, 126)))
    rules = []
    for a, b, turn in product(range(5), range(5), range(3)):
        line = [cells[((a, b, c) * 2)[turn : turn + 3]] for c in range(5)]
        rules += [line, *([-x, -y] for x, y in combinations(line, 2))]
    with kernels.tier("compiled"):
        assert li.Posterior(li.from_pysat(rules, 125), "search").count() == 161_280
