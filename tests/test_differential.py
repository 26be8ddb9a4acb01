"""Every route against brute force, at the sizes where it runs.

For a long run: python tests/test_differential.py FIRST LAST. Seeds fix the problem, the backend and the tier.
"""

import math
import random
import sys
import warnings
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import localicl as li
from blocks import PRIME, BlockOracle, Shape, random_blocks, residue
from conftest import need
from localicl.runtime import kernels

WIDE = Shape(projection=0.3)
SMALL = Shape(block_bits=6, bits=10, queries=3, projection=0.3)
#: Each backend with its share of the problems, and what it is given. Restricting `auto` makes it combine
#: routes that it would take only on problems too large for the oracle.
BACKENDS = {
    "auto": (450, WIDE),
    "auto:engines=affine+search": (50, WIDE),
    "auto:engines=affine+elimination": (50, Shape()),
    "auto:engines=affine+contraction": (20, Shape(queries=3)),
    "auto:engines=affine+prune,counters=": (40, Shape(block_bits=15, blocks=2, noise=1)),
    "auto:engines=affine,counters=ganak": (2, replace(SMALL, noise=0)),
    "auto:engines=affine+bdd": (10, replace(WIDE, noise=0, projection=1)),
    "bdd": (20, replace(WIDE, noise=0)),
    "listing": (10, replace(SMALL, projection=0)),
    "auto:engines=affine": (5, replace(SMALL, noise=0, projection=1, kinds=("or", "pool"))),
    "sweep": (90, Shape(bits=22)),
    "sieve": (60, Shape(densities=(1, 2, 4), noise=0.3, blocks=3)),
    "elimination": (90, Shape()),
    "search": (90, WIDE),
    "contraction": (25, Shape(queries=3)),
    "affine": (40, Shape(kinds=("xor",), densities=(0.5, 1, 1.2), priors=False, blocks=2)),
    "prune": (40, Shape(bits=18, noise=1)),
    "pysat": (10, SMALL),
    "d4": (2, SMALL),
    "ganak": (1, replace(SMALL, bits=5, densities=(0.5, 1))),
}
TURNS = [name for name, (share, _) in BACKENDS.items() for _ in range(share)]
#: The share of problems whose kernels are interpreted, and the largest that are.
INTERPRETED, INTERPRETED_BLOCK_BITS, INTERPRETED_BITS = 0.05, 7, 24
STUCK_SECONDS = 60
#: What must be reached: by the default backend on each tier, and within `auto` beside some other route.
BY_DEFAULT = {"affine", "sieve", "sweep", "elimination", "search", "propagation"}
COMBINED = BY_DEFAULT | {"contraction", "bdd", "prune", "ganak", "hidden", "gauss", "backbone"}


def close(got, wanted):
    assert np.allclose(got, wanted, rtol=1e-9, atol=1e-100), f"{got} is not {wanted}"


def check_probabilities(answer, oracle, functions, decided):
    zero, one, residues = np.array([oracle.odds(function) for function in functions]).reshape(-1, 3).T
    if answer.guarantee == "bounds":
        assert ((answer.low <= one * (1 + 1e-11)) & (one * (1 - 1e-11) <= answer.high)).all()
        assert (answer.high - answer.low <= 1e-9).all()
        return
    assert answer.guarantee == "exact"
    close(answer.p, one)
    close(answer.complement, zero)
    if answer.fractions is not None:
        assert list(map(residue, answer.fractions)) == residues.tolist()
    if decided:
        is_tie, is_clear = residues == residue(Fraction(1, 2)), abs(one - 0.5) > 1e-11
        assert (answer.p[is_tie] == 0.5).all() and (answer.labels == (one > 0.5))[is_clear].all()


def predictions(posterior, oracle, blocks, fractions=False):
    check_probabilities(posterior.predict(fractions=fractions), oracle, posterior.problem.queries, True)


def marginals(posterior, oracle, blocks, fractions=False):
    bits = [li.Threshold([bit]) for bit in oracle.visible]
    check_probabilities(posterior.marginals(fractions), oracle, bits, fractions)


def exact_predictions(posterior, oracle, blocks):
    predictions(posterior, oracle, blocks, fractions=True)


def exact_marginals(posterior, oracle, blocks):
    marginals(posterior, oracle, blocks, fractions=True)


def evidence(posterior, oracle, blocks):
    prior = BlockOracle(posterior.problem, blocks, examples=False)
    wanted = oracle.log - prior.log
    assert math.isclose(posterior.log_evidence(), wanted, abs_tol=1e-8)
    low, high = (float(bound.ln()) / math.log(2) for bound in posterior.evidence_bounds())
    assert wanted - 1e-8 <= low <= wanted + 1e-10 and wanted - 1e-10 <= high <= wanted + 1e-8
    if posterior.guarantee == "exact":
        assert residue(posterior.evidence()) * prior.residue % PRIME == oracle.residue


def counts(posterior, oracle, blocks):
    space = BlockOracle(posterior.problem, blocks, counting=True)
    count = posterior.count()
    assert count % PRIME == space.residue and (count > 0) == (space.log > -math.inf)
    given = [bit * (-1) ** bit for bit in oracle.visible[:3]]
    if count:
        assert (
            posterior.count(given) % PRIME == count * space.odds(li.Threshold(given, len(given)))[2] % PRIME
        )


def draws(posterior, oracle, blocks):
    """A bit's frequency strays this far less than once in 1e12 times (Hoeffding)."""
    sample = posterior.sample(400)
    assert all(oracle.log_chance(row) > -math.inf for row in sample[:5].tolist())
    for column, bit in list(enumerate(oracle.visible))[::5]:
        assert abs(sample[:, column].mean() - oracle.odds(li.Threshold([bit]))[1]) < 0.19


def most_probable(posterior, oracle, blocks):
    rows, chances = posterior.most_probable(5)
    assert len(set(map(bytes, rows))) == len(rows)
    assert np.allclose(chances, np.exp2(oracle.best(5)), rtol=1e-8, atol=1e-100)
    assert np.allclose([oracle.log_chance(row) for row in rows.tolist()], oracle.best(5), rtol=0, atol=1e-8)


def entropy(posterior, oracle, blocks):
    assert math.isclose(posterior.entropy(), oracle.entropy(), abs_tol=1e-8)


def example_by_example(posterior, oracle, blocks):
    problem = posterior.problem
    rows = np.arange(len(problem.labels))
    growing = posterior.of(problem.take(rows[:-2]))
    for row in rows[-2:]:
        growing.predict()
        growing = growing.updated(problem.take(rows[row : row + 1]))
    predictions(growing, oracle, blocks)
    marginals(growing, oracle, blocks)


QUESTIONS = [
    marginals,
    exact_predictions,
    exact_marginals,
    evidence,
    counts,
    draws,
    most_probable,
    entropy,
    example_by_example,
]


def check(seed, reached, name=None, tier=None):
    """Asks for the predictions and one more question, in either order, and counts the routes taken."""
    rng = random.Random(-seed)
    name = name or rng.choice(TURNS)
    tier = tier or ("interpreted" if rng.random() < INTERPRETED else "compiled")
    backend, shape = need(name), BACKENDS[name][1]
    if tier == "interpreted":
        largest = min(shape.block_bits, INTERPRETED_BLOCK_BITS)
        bits = INTERPRETED_BITS if shape.bits > INTERPRETED_BITS else min(shape.bits, 12)
        shape = replace(shape, block_bits=largest, bits=bits, queries=min(shape.queries, 3))
    problem, blocks = random_blocks(seed, shape)
    oracle, posterior = BlockOracle(problem, blocks), li.Posterior(problem, backend, timeout=STUCK_SECONDS)
    with kernels.tier(tier):
        for question in rng.sample([predictions, rng.choice(QUESTIONS)], 2):
            try:
                if oracle.log > -math.inf:
                    question(posterior, oracle, blocks)
                else:
                    with pytest.raises(li.Inconsistent):
                        posterior.predict()
            except (li.BackendUnsuitable, li.OutOfReach):
                assert name != "auto", f"auto declined {question.__name__}"
                reached["declined", name] += 1
                continue
            reached["answered", name, tier] += 1
            routes = posterior.routes
            if name == "auto":
                reached.update(("default", route, tier) for route in routes)
            if name.startswith("auto") and len(routes) > 1:
                reached.update(("combined", route) for route in routes)


def never_reached(reached):
    tiers = ("interpreted", "compiled")
    wanted = [("answered", name, tier) for name in BACKENDS for tier in tiers]
    wanted += [("default", route, "compiled") for route in BY_DEFAULT]
    wanted += [("combined", route) for route in COMBINED]
    return [key for key in wanted if not reached[key]]


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("tier", ["compiled", "interpreted"])
def test_random_problems(name, tier):
    reached, share = Counter(), BACKENDS[name][0]
    count = max(share // 3 if tier == "compiled" else share // 15, 4)
    for seed in range(count):
        check(seed, reached, name, tier)
    assert reached["answered", name, tier] >= count / 2
    if name == "auto" and tier == "compiled":
        assert {route for route in BY_DEFAULT if not reached["default", route, tier]} == set()
    if name.startswith("auto:") and tier == "compiled" and "+" in name:
        assert reached["combined", name.partition("+")[2].partition(",")[0]]


if __name__ == "__main__":
    warnings.simplefilter("ignore", li.LocalICLWarning)
    reached, failures = Counter(), 0
    for seed in range(*map(int, sys.argv[1:3])):
        try:
            check(seed, reached)
        except (Exception, pytest.fail.Exception) as error:
            failures += 1
            print(seed, random.Random(-seed).choice(TURNS), repr(error)[:300], flush=True)
    print(*(f"{count:7} {' '.join(key)}" for key, count in sorted(reached.items())), sep="\n")
    print(failures, "failures; never reached:", never_reached(reached) or "nothing")
    sys.exit(bool(failures or never_reached(reached)))
