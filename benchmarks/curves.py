"""Curves against NumPy, the harness tasks' optimal curves, and the gain from a second worker."""

import numpy as np
from distributed import Client, LocalCluster

import localicl as li
from harness import FIGURES, SEEDS, report, start, timed
from localicl.formats.pictures import panels, save
from peers import Cube


def enumerated(problem):
    """One episode, carrying the weights of all descriptions or, without noise, only the survivors."""
    cube, odds, curve = Cube(problem.n), float(problem.noise / (1 - problem.noise)), []
    weights, survivors = np.ones(1 << problem.n if odds else 0), None
    for i, y in enumerate(problem.labels):
        if odds:
            truth = cube.truth(problem.examples, i).ravel()
            curve.append(weights @ truth / weights.sum())
            weights *= np.array([1, odds] if y == 0 else [odds, 1]).take(truth)
        elif survivors is None:
            truth = cube.truth(problem.examples, i)
            curve.append(np.count_nonzero(truth) / truth.size)
            codes = np.flatnonzero(truth.ravel() == y)
            survivors = codes >> cube.low, codes & (1 << cube.low) - 1
        else:
            truth = cube.at(problem.examples, i, *survivors)
            curve.append(np.count_nonzero(truth) / len(truth))
            keep = np.flatnonzero(truth == y)
            survivors = survivors[0][keep], survivors[1][keep]
    return curve


def against_numpy(noise):
    problems = [li.generate("perceptron", 20, 5, 100, noise=noise, seed=SEEDS[0] + i) for i in range(64)]
    xs, ys = np.zeros((64, 100, 20), np.int8), np.array([problem.labels for problem in problems])
    for x, problem in zip(xs, problems):
        x[problem.examples.owners, problem.examples.bits] = np.sign(problem.examples.literals)
    li.predictive_curves(problems[0].family, xs[:2], ys[:2], noise)
    ours, p = timed(li.predictive_curves, problems[0].family, xs, ys, noise)
    theirs, expected = timed(lambda: list(map(enumerated, problems)))
    assert np.allclose(p, expected, rtol=1e-9, atol=0)
    return [noise, ours, theirs, theirs / ours, 20]


def tasks(episodes=1280, steps=40):
    rng, rows, axes = np.random.default_rng(SEEDS[0]), [], panels(3)
    for each, (task, n) in zip(axes, {"parity": 20, "sparse_parity": 28, "majority": 28}.items()):
        xs, draws = rng.choice((-1, 1), (episodes, steps, n)), rng.random((episodes, 1, n))
        chosen = (
            draws.argsort().argsort() < 2
            if task == "sparse_parity"
            else draws < (0.5 if task == "parity" else 0.3)
        )
        ys = (
            2
            * ((xs * chosen).sum(axis=2) >= 1 if task == "majority" else ((xs > 0) & chosen).sum(axis=2) % 2)
            - 1
        )
        seconds, predictions = timed(li.BayesBaseline(task), xs, ys)
        accuracy = (predictions == ys).mean(axis=0)
        each.plot(accuracy, "o-", markersize=3)
        each.set(
            title=f"{task}, n = {n}: {seconds:.2g} s",
            xlabel="examples",
            ylabel="optimal accuracy",
            ylim=(0.4, 1.02),
        )
        rows.append([task, seconds, *accuracy[[0, 10, 20, 39]].tolist()])
    save(axes[0], FIGURES / "curves.png")
    report(
        f"{episodes} episodes of {steps} steps",
        ["task", "seconds", "t = 0", "t = 10", "t = 20", "t = 39"],
        rows,
    )


def workers():
    problem, seconds = li.generate("perceptron", 80, 5, 44, seed=SEEDS[0]), []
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
    tasks()
