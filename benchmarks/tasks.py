"""The harness's tasks: speed, calibration, the error of estimates, and the lead over simple baselines."""

import math
from collections import Counter
from functools import cache
from itertools import combinations

import numpy as np

import localicl as li
from harness import SEEDS, report, start, timed

#: The episodes that a peer is timed on. Its time is scaled up to all of them.
PEER_EPISODES = 32
#: Each estimated task, and a size at which its targets can be listed.
LISTABLE = {"sparse_thres": 10, "int_halfspace": 6, "dnf": 4, "cnf": 4}


@cache
def term_weight(n, literals, positives):
    """Of all terms within so many literals, or of every term if they are 2n, after some planted inputs."""
    signs, width = (2, n) if literals == 2 * n else (1, literals)
    return sum(
        math.comb(width, size) * (3 * signs) ** size * 14 ** (n - size) * (7 + 3 * 2**size) ** positives
        for size in range(width + 1)
    )


def inclusion_exclusion(xs, ys):
    """One episode of conjunction in Python's integers. The terms that fit are a signed sum of cubes."""
    n = xs.shape[1]
    cubes = Counter({(1 << 2 * n) - 1: 1})
    positives = 0

    def weight(some, planted):
        return sum(sign * term_weight(n, cube.bit_count(), planted) for cube, sign in some.items())

    for x, y in zip(xs.tolist(), ys):
        true_literals = sum(1 << 2 * i + (entry > 0) for i, entry in enumerate(x))
        satisfied = Counter()
        for cube, sign in cubes.items():
            satisfied[cube & true_literals] += sign
        yes = weight(satisfied, positives + 1)
        no = 7 * (weight(cubes, positives) - weight(satisfied, positives))
        yield yes / (yes + no)
        if y > 0:
            cubes = satisfied
            positives += 1
        else:
            cubes.subtract(satisfied)
        cubes = Counter({cube: sign for cube, sign in cubes.items() if sign})


@cache
def sets_of_four(n):
    return np.array([sum(1 << i for i in chosen) for chosen in combinations(range(n), 4)])


def survivors(xs, ys):
    """One episode of sparse_disjunction in NumPy, keeping the sets that fit."""
    sets = sets_of_four(xs.shape[1])
    for x, y in zip((xs > 0) @ (1 << np.arange(xs.shape[1])), ys):
        is_hit = sets & x != 0
        yes = 0.7 * np.count_nonzero(is_hit)
        no = (0.7 + 0.3 * 16) * np.count_nonzero(~is_hit)
        yield yes / (yes + no)
        sets = sets[is_hit == (y > 0)]


PEERS = {
    "conjunction": inclusion_exclusion,
    "disjunction": lambda xs, ys: (1 - p for p in inclusion_exclusion(-xs, -ys)),
    "sparse_disjunction": survivors,
}


def baseline_accuracies(xs, ys):
    """At each step, of the harness's baselines: 1 and 3 nearest neighbours, averaging, and always -1."""
    overlaps = xs @ xs.transpose(0, 2, 1)
    guesses = -np.ones((4, *ys.shape))
    for step in range(1, ys.shape[1]):
        earlier = overlaps[:, step, :step]
        nearest = np.take_along_axis(ys, np.argsort(-earlier, axis=1)[:, :3], axis=1)
        guesses[:3, :, step] = nearest[:, 0], nearest.sum(axis=1), (earlier * ys[:, :step]).sum(axis=1)
    return (np.sign(guesses) == ys).mean(axis=1)


def quality(optimum, xs):
    """The mean accuracy beside the best baseline's, and the log loss less the entropy in standard errors."""
    accuracy = (optimum.predictions == optimum.ys).mean()
    uncertain = np.where(np.isinf(optimum.logits), 0, optimum.logits)
    surprises = ((optimum.p - (optimum.ys > 0)) * uncertain).sum(axis=1)
    standard_error = surprises.std(ddof=1) / math.sqrt(len(surprises))
    calibration = surprises.mean() / standard_error if standard_error else 0.0
    return [accuracy, baseline_accuracies(xs, optimum.ys).mean(axis=1).max(), calibration]


def exact_row(task, n, steps):
    xs, ys, _ = li.episodes(task, n, 1280, steps, SEEDS[0])
    ours, optimum = timed(li.BayesBaseline(task).optimum, xs, ys)
    few = slice(PEER_EPISODES)
    theirs, expected = timed(lambda: [list(PEERS[task](x, y)) for x, y in zip(xs[few], ys[few])])
    assert np.allclose(optimum.p[few], expected, rtol=1e-9, atol=1e-15)
    return [task, n, steps, ours, 4, theirs * len(xs) / PEER_EPISODES, *quality(optimum, xs)]


def estimated_row(task):
    xs, ys, _ = li.episodes(task, 28, 128, 40, SEEDS[0])
    seconds, optimum = timed(li.BayesBaseline(task).optimum, xs, ys)
    small = li.episodes(task, LISTABLE[task], 16, 40, SEEDS[0])[:2]
    exact, estimate = (
        li.BayesBaseline(task, method=way).predict_proba(*small) for way in ("exact", "estimate")
    )
    error = abs(estimate - exact).mean()
    return [task, seconds, 30, optimum.standard_error.mean(), error, 0.01, *quality(optimum, xs)]


def counted_row(task):
    xs, ys, _ = li.episodes(task, 28, 256, 40, SEEDS[0])
    seconds, optimum = timed(li.BayesBaseline(task).optimum, xs, ys)
    return [task, seconds, *quality(optimum, xs)]


if __name__ == "__main__":
    start()
    qualities = ["accuracy", "best baseline", "calibration (z)"]
    report(
        "Exact, 1,280 episodes. The peers are inclusion-exclusion in Python, and enumeration in NumPy",
        ["task", "n", "steps", "ours (s)", "target", "peer (s)", *qualities],
        [exact_row(task, *size) for size in ((28, 40), (50, 150)) for task in PEERS],
    )
    report(
        "Estimated, 128 episodes of 40 steps at n = 28. The error is against listing, at a small n",
        ["task", "seconds", "target", "standard error", "error", "target", *qualities],
        list(map(estimated_row, LISTABLE)),
    )
    report(
        "Exact by counting, 256 episodes of 40 steps at n = 28",
        ["task", "seconds", *qualities],
        list(map(counted_row, ("majority", "parity", "sparse_parity"))),
    )
