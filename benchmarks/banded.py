"""Long, narrow problems, whose time should grow with their length and no faster."""

from fractions import Fraction

import numpy as np

import localicl as li
from harness import SEEDS, report, start, timed


def count(clauses):
    """A random 3-CNF whose clauses each read a window of 8 variables, and hold on a planted solution."""
    drawn = li.generate("disjunction", clauses // 2, 3, clauses * 5 // 4, band=8, seed=SEEDS[0])
    problem = drawn.take(np.flatnonzero(drawn.labels)[:clauses])
    seconds, total = timed(li.Posterior(problem).count)
    return [clauses, total.bit_length(), seconds, 1e6 * seconds / clauses]


def near_tie(n):
    """A query on a noisy chain, whose answer is 1/2 and then 1e-10 more."""
    examples = [li.Xor([bit, bit + 1]) for bit in range(1, n)]
    row = [n]
    for excess in (Fraction(1, 10), Fraction(1, 10**10)):
        prior = li.Prior([Fraction(1, 2) + excess] + [Fraction(1, 2)] * (n - 1))
        problem = li.Problem.of(li.TruthTable(n), examples, [0] * (n - 1), 0.1, prior, [li.Threshold([1])])
        row.append(timed(li.Posterior(problem).predict)[0])
    return row


def dense_query(n):
    problem = li.generate("perceptron", n, 3, 2 * n, band=5, noise=0.1, seed=SEEDS[0])
    majority = li.Threshold(range(1, n + 1), n // 2)
    return [n, timed(li.Posterior(problem, memory="100M").predict, [majority])[0]]


if __name__ == "__main__":
    start()
    rows = [count(clauses) for clauses in (10_000, 100_000, 200_000, 1_000_000)]
    report("Exact counts of banded CNFs", ["clauses", "bits", "seconds", "µs a clause"], rows)
    rows = [near_tie(n) for n in (2000, 8000, 32_000)]
    report("Seconds for a query on a noisy chain", ["bits", "p = 0.6", "p = 0.5 + 1e-10"], rows)
    report(
        "One query that reads every bit, in 100 MB",
        ["bits", "seconds"],
        [dense_query(n) for n in (1000, 10_000)],
    )
