"""Fits the table of seconds in localicl_backends/shared/timings.py to this machine, and prints the result.

Each engine is forced on a few jobs. Its estimate is linear in the table, so doubling one entry shows how many
of that operation a job takes. Least squares on the relative errors then scales the entries, and leaves alone
those that these jobs say little about.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

import localicl as li
from harness import SEEDS, report, start, timed
from localicl.compile.formula import posterior_formula
from localicl.engine.config import resolve
from localicl_backends.shared.timings import SECONDS

JOBS = {
    "sweep": [
        "perceptron:n=14,k=5,m=30,queries=3",
        "perceptron:n=26,k=5,m=130,noise=0.1,queries=10",
        "perceptron:n=28,k=5,m=20,queries=1",
        "table:n=22,k=5,m=400,noise=0.1,queries=300",
        "parity:n=24,k=12,m=2000,noise=0.1,queries=5",
    ],
    "sieve": ["perceptron:n=50,k=9,m=35,queries=100"],
    "elimination": [
        "perceptron:n=40,k=3,m=40,band=6,queries=1",
        "perceptron:n=20000,k=5,m=40000,band=8,noise=0.1,queries=100",
        "disjunction:n=200,k=3,m=800,band=18,noise=0.1,queries=20",
        "table:n=300,k=5,m=300,band=14,queries=1000",
        "perceptron:n=20000,k=3,m=20000,band=6,noise=0.1,queries=1",
        "perceptron:n=60,k=5,m=30,queries=300",
        "perceptron:n=70,k=3,m=80,queries=1000",
    ],
    "contraction": ["perceptron:n=80,k=5,m=45,queries=1", "disjunction:n=80,k=3,m=100,noise=0.1,queries=2"],
    "affine": ["parity:n=1500,k=700,m=1400,queries=100", "parity:n=40,k=9,m=60,noise=0.1,queries=3"],
    "search": ["perceptron:n=60,k=5,m=30,queries=100", "perceptron:n=70,k=5,m=80,queries=1"],
    "prune": [
        "perceptron:n=44,k=5,m=400,noise=0.1,queries=10",
        "disjunction:n=100,k=3,m=2000,noise=0.05,queries=1",
    ],
}
#: How strongly an entry is held to its present value, beside one job's relative error.
INERTIA = 0.3


def operations(estimate):
    """The seconds that each entry of the table adds to an estimate."""
    base, parts = estimate(), []
    for name, value in SECONDS.items():
        SECONDS[name] = 2 * value
        parts.append(estimate() - base)
        SECONDS[name] = value
    return np.array(parts)


def measure(backend, problem):
    """What each entry adds to the estimate of the answer, and the seconds that it really took."""
    session = resolve(backend).open(posterior_formula(problem), 0)
    workload = li.Workload(problem.queries, tolerance=1e-9)
    session.expect(workload)
    while not (cost := session.cost(workload)).is_firm:
        session.advance(workload, cost.next_step)
    parts = operations(lambda: session.cost(workload).seconds)
    return parts, timed(session.odds, problem.queries, li.Precision.FLOAT)[0]


if __name__ == "__main__":
    start()
    jobs = [(backend, li.Recipe.parse(recipe)) for backend, recipes in JOBS.items() for recipe in recipes]
    results = [measure(backend, replace(recipe, seed=SEEDS[0]).draw()[0]) for backend, recipe in jobs]
    parts, seconds = map(np.array, zip(*results))
    system = np.vstack([parts / seconds[:, None], INERTIA * np.eye(len(SECONDS))])
    factors = nnls(system, np.append(np.ones(len(jobs)), np.full(len(SECONDS), INERTIA)))[0]
    times = zip(jobs, seconds, parts.sum(axis=1), parts @ factors)
    rows = [[backend, str(recipe), *rest] for (backend, recipe), *rest in times]
    report("Seconds", ["engine", "job", "measured", "estimated", "refitted"], rows)
    entries = zip(SECONDS.items(), factors, parts.any(axis=0))
    rows = [[name, value, value * factor] for (name, value), factor, is_used in entries if is_used]
    report("The entries that these jobs use", ["operation", "now", "refitted"], rows)
