"""Checks the theorems' claims by experiment, and draws docs/figures/claims.png."""

import math
from itertools import pairwise

import numpy as np

import localicl as li
from harness import FIGURES, SEEDS, report, start, timed
from localicl.experiments.plots import draw_risk
from localicl.formats.pictures import panels, save


def curves(axes, title, recipe, learners, sizes, episodes):
    points = li.risk_curves(
        li.Recipe.parse(f"{recipe},m={max(sizes)},seed={SEEDS[0]}"), learners, sizes, episodes
    )
    draw_risk(axes, points)
    axes.set_title(title)
    return [[point for point in points if point.learner == name] for name in learners]


def risk(axes):
    sizes = [0, 5, 10, 15, 20, 30, 45, 60, 80, 100]
    for each, noise in zip(axes, (0, 0.1)):
        recipe = f"perceptron:n=14,k=5,noise={noise}"
        bayes, gibbs = curves(each, f"BP(14, 5), noise {noise}", recipe, ["bayes", "gibbs"], sizes, 3000)
        falls = all(later.low <= earlier.high for earlier, later in pairwise(bayes))
        yield f"Bayes risk falls with m, noise {noise}", falls, f"{bayes[0].risk:.3f} to {bayes[-1].risk:.3f}"
        share = max((point.risk - noise) / (point.bound - noise) for point in bayes)
        yield "  and stays under its bound", share <= 1, f"the excess is at most {share:.2f} of the bound's"
        if not noise:
            ratio = max(g.risk / b.risk for b, g in zip(bayes, gibbs) if b.risk > 0.005)
            yield (
                "Gibbs is within twice Bayes",
                all(g.low <= 2 * b.high for b, g in zip(bayes, gibbs)),
                f"at most {ratio:.2f}x",
            )


def improper(axes):
    sizes = [25, 50, 100, 200, 400, 800]
    [lp] = curves(axes[0], "BP(50, 5)", "perceptron:n=50,k=5,queries=500", ["lp"], sizes, 30)
    share = max(point.risk * point.m / 50 for point in lp)
    yield "A_LP's risk is within log m of n/m", share <= math.log2(sizes[0]), f"at most {share:.2f} n/m"
    sizes = [50, 150, 300, 600, 1200, 2400, 4800]
    [l1] = curves(
        axes[1], "LD(10, 3), noise 0.1", "disjunction:n=10,k=3,noise=0.1,queries=500", ["l1"], sizes, 20
    )
    yield "A_1 approaches the noise rate", l1[-1].risk < 0.11, f"{l1[-1].risk:.4f} at m = {sizes[-1]}"
    sizes = [0, 12, 24, 48, 100, 200, 300, 450, 600, 900]
    recipe = "perceptron:n=12,k=3,queries=300"
    pair = curves(
        axes[2], f"BP(12, 3), D = {li.fourier_dimension(12, 3)}", recipe, ["bayes", "solve"], sizes, 30
    )
    bayes, solve = (next(point.m for point in points if point.risk < 0.05) for points in pair)
    yield (
        "A_lin needs about D examples, Bayes about N",
        bayes <= 48 < 150 <= solve,
        f"5% risk at m = {solve} and {bayes}",
    )


def answer(model, problem):
    return model.fit_problem(problem).predict(problem.queries)


def price(axes):
    """k = ceil(2 log N) and m = N. A size is dropped once an episode takes over five seconds."""
    times = {"Bayes": {}, "A_LP": {}}
    for name, learner, sizes in (
        ("Bayes", li.Bayes, range(20, 60, 4)),
        ("A_LP", li.HalfspaceLP, [20, 40, 100, 400, 2000]),
    ):
        for n in sizes:
            problems = [
                li.generate("perceptron", n, math.ceil(2 * math.log2(n)), n, queries=1, seed=s) for s in SEEDS
            ]
            model = learner(problems[0].family, timeout=5)
            try:
                times[name][n] = np.median([timed(answer, model, p)[0] for p in problems])
            except li.LimitExceeded:
                break
        axes.loglog(times[name].keys(), times[name].values(), "o-", label=name, markersize=3)
    axes.set(title="BP with k = ceil(2 log N), m = N", xlabel="bits N", ylabel="seconds a prediction")
    axes.legend()
    # The growth is fitted to the four largest sizes.
    bits, seconds = np.array(list(times["Bayes"].items())[-4:]).T
    doubling = 1 / np.polyfit(bits, np.log2(seconds), 1)[0]
    bits, seconds = np.array(list(times["A_LP"].items())[-4:]).T
    power = np.polyfit(np.log(bits), np.log(seconds), 1)[0]
    yield "Bayes takes exponential time", 0 < doubling < 8, f"it doubles every {doubling:.1f} bits"
    yield "A_LP takes polynomial time", power < 3, f"about N^{power:.1f}"


if __name__ == "__main__":
    start()
    axes = panels(3, 2)
    rows = [*risk(axes[:2]), *improper(axes[2:5]), *price(axes[5])]
    save(axes[0], FIGURES / "claims.png")
    report(
        "The claims",
        ["claim", "holds", "measured"],
        [(claim, bool(holds), note) for claim, holds, note in rows],
    )
    raise SystemExit(not all(holds for _, holds, _ in rows))
