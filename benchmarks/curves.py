"""Curves against NumPy, and the gain from a second worker."""

import numpy as np
from distributed import Client, LocalCluster

import localicl as li
from harness import SEEDS, report, start, timed
from peers import Cube


def weighted(problem):
    """One noisy episode, carrying the weights of all descriptions."""
    cube = Cube(problem.n)
    odds = float(problem.noise / (1 - problem.noise))
    weights = np.ones(1 << problem.n)
    for step, label in enumerate(problem.labels):
        truth = cube.truth(problem.examples, step).ravel()
        yield weights @ truth / weights.sum()
        weights *= np.array([1, odds] if label == 0 else [odds, 1]).take(truth)


def surviving(problem):
    """One noiseless episode, carrying only the descriptions that fit, each as its high and low bits."""
    cube = Cube(problem.n)
    truth = cube.truth(problem.examples, 0)
    yield np.count_nonzero(truth) / truth.size
    high, low = np.divmod(np.flatnonzero(truth.ravel() == problem.labels[0]), 1 << cube.low)
    for step, label in enumerate(problem.labels[1:], 1):
        truth = cube.at(problem.examples, step, high, low)
        yield np.count_nonzero(truth) / len(truth)
        kept = np.flatnonzero(truth == label)
        high = high[kept]
        low = low[kept]


def against_numpy(noise):
    problems = [li.generate("perceptron", 20, 5, 100, noise=noise, seed=SEEDS[0] + i) for i in range(64)]
    family = problems[0].family
    xs = np.zeros((64, 100, 20), np.int8)
    for x, problem in zip(xs, problems):
        x[problem.examples.owners, problem.examples.bits] = np.sign(problem.examples.literals)
    ys = np.array([problem.labels for problem in problems])
    li.predictive_curves(family, xs[:2], ys[:2], noise)
    ours, p = timed(li.predictive_curves, family, xs, ys, noise)
    peer = weighted if noise else surviving
    theirs, expected = timed(lambda: [list(peer(problem)) for problem in problems])
    assert np.allclose(p, expected, rtol=1e-9, atol=0)
    return [noise, ours, theirs, theirs / ours, 20]


def workers():
    problem = li.generate("perceptron", 80, 5, 44, seed=SEEDS[0])
    seconds = []
    for count in (1, 2):
        with (
            LocalCluster(
                n_workers=count, host="127.0.0.1", threads_per_worker=1, dashboard_address=None
            ) as cluster,
            Client(cluster) as client,
        ):
            executor = client.get_executor(pure=False)
            li.count_by_cubes(li.generate("perceptron", 12, 3, 5), 4, "ganak", executor)
            elapsed, total = timed(li.count_by_cubes, problem, 6, "ganak", executor)
        assert total == li.Posterior(problem).count()
        seconds.append(elapsed)
    report(
        "64 Ganak cubes on Dask",
        ["one worker", "two", "ratio", "target"],
        [[*seconds, seconds[0] / seconds[1], 1.7]],
    )


if __name__ == "__main__":
    start()
    header = ["noise", "ours (s)", "NumPy (s)", "ratio", "target"]
    report("64 episodes of BP(20, 5, 100)", header, [against_numpy(noise) for noise in (0.1, 0)])
    workers()
