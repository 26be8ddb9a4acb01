"""Certain answers under noise, beside toulbar2 and our own sweep: python benchmarks/noise.py [FOLDER].

The peer is the executable `toulbar2`, which bounds the evidence to a factor of 2. FOLDER holds the pooled
tests pbest-two-carriers.json and few-positives.csv, which are timed from the command line.
"""

import math
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np

import localicl as li
from harness import SEEDS, best_time, report, start, timed

BESIDE_TOULBAR2 = [
    "perceptron:n=40,k=5,m=200,noise=0.1",
    "perceptron:n=50,k=5,m=500,noise=0.02",
    "disjunction:n=100,k=3,m=2000,noise=0.05",
    "disjunction:n=200,k=3,m=4000,noise=0.01",
]
LARGER = ["perceptron:n=60,k=5,m=600,noise=0.1", "perceptron:n=100,k=5,m=1000,noise=0.02"]
POOLED = [
    ["pbest-two-carriers.json", "--tolerance", "1e-6"],
    ["few-positives.csv", "--class", "disjunction", "--noise", "0.05", "--size", "0-2"],
]
#: toulbar2 gets the quicker of these on each problem. No other option that was tried gained more than 10%.
TOULBAR2_OPTIONS = [[], ["-c:"]]
PEER_LIMIT = 8.0
#: The sweep is timed on this many bits, and doubled for each further one.
SWEPT_BITS = 31
MORE_EXAMPLES = 30


def problems(recipe):
    return [li.Recipe.parse(f"{recipe},seed={seed}").draw()[0] for seed in SEEDS]


def marginals_seconds(problem, backend="auto", tolerance=1e-9):
    seconds, answer = best_time(lambda: li.Posterior(problem, backend, tolerance=tolerance).marginals())
    assert (answer.high - answer.low).max() <= tolerance
    return seconds


def uai_text(problem):
    """A Markov network with a table for each example, whose partition function is 2^n times the evidence."""
    agreements = problem.examples.agreeing(problem.labels)
    noise = float(problem.noise)
    scopes, tables = [], []
    for function in agreements:
        literals = np.array(function.literals)
        rows = np.arange(1 << len(literals))[:, None] >> np.arange(len(literals))[::-1] & 1
        holds = (rows == (literals > 0)).sum(axis=1) >= function.at_least
        scopes.append([len(literals), *abs(literals) - 1])
        tables.append([len(rows), *np.where(holds, 1 - noise, noise)])
    lines = [["MARKOV"], [problem.n], [2] * problem.n, [len(agreements)], *scopes, *tables]
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def toulbar2(problem):
    """Its own count of seconds, without start-up, and whether its bounds hold our evidence."""
    ours = (li.Posterior(problem).log_evidence() + problem.n) * math.log(2)
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "problem.uai").write_text(uai_text(problem))
        for options in TOULBAR2_OPTIONS:
            command = ["toulbar2", "problem.uai", "-logz", "-epsilon=1", *options]
            try:
                output = subprocess.check_output(command, cwd=folder, text=True, timeout=PEER_LIMIT)
            except subprocess.TimeoutExpired:
                break
            found = re.search(r"(\S+) <= Log\(Z\) <= (\S+) in .* (\S+) seconds", output)
            low, high, seconds = map(float, found.groups())
            runs.append((seconds, low - 1e-3 <= ours <= high + 1e-3))  # It prints three decimals.
    return min(runs, default=(PEER_LIMIT, None))


def beside_toulbar2():
    rows = []
    for recipe in BESIDE_TOULBAR2:
        drawn = problems(recipe)
        ours = list(map(marginals_seconds, drawn))
        row = [recipe, fmean(ours), max(ours)]
        if shutil.which("toulbar2"):
            theirs, agreed = zip(*map(toulbar2, drawn))
            gains = np.divide(theirs, ours)
            row += [fmean(theirs), geometric_mean(gains), min(gains), agreed.count(None), agreed.count(False)]
        rows.append(row)
    header = ["problem", "mean s", "most s", "toulbar2 s", "gain", "least gain", "time-outs", "disagreements"]
    title = f"All marginals to 1e-9, beside toulbar2's evidence. Its time-outs count as {PEER_LIMIT:g} s."
    report(title, header[: len(rows[0])], rows)


def beside_the_sweep():
    recipe = "perceptron:n=36,k=5,m=180,noise=0.1"
    ours = fmean(map(marginals_seconds, problems(recipe)))
    smaller = li.generate("perceptron", SWEPT_BITS, 5, 180, noise=0.1, seed=SEEDS[0])
    sweep = marginals_seconds(smaller, "sweep") * 2 ** (36 - SWEPT_BITS)
    title = f"All marginals to 1e-9, beside the sweep, whose time is scaled up from {SWEPT_BITS} bits"
    report(title, ["problem", "mean s", "sweep s", "gain"], [[recipe, ours, sweep, sweep / ours]])


def larger():
    rows = []
    for recipe in LARGER:
        seconds = [marginals_seconds(problem, tolerance=1e-6) for problem in problems(recipe)]
        rows.append([recipe, fmean(seconds), max(seconds)])
    report("All marginals to 1e-6", ["problem", "mean s", "most s"], rows)


def dense_parity():
    rows = []
    for m in (500, 5000):
        problem = li.generate("subset-parity", 28, 28, m, noise=0.1, seed=SEEDS[0])
        rows.append([m, marginals_seconds(problem, tolerance=0)])
    report("All marginals of a dense noisy parity on 28 bits, exactly", ["examples", "seconds"], rows)


def one_more_example(recipe):
    """The mean seconds to predict after each further example, by updating and by fitting again."""
    whole = li.Recipe.parse(f"{recipe},queries=10,seed={SEEDS[0]}").draw()[0]
    examples, labels = whole.examples, whole.labels
    first = len(examples) - MORE_EXAMPLES

    def fitted(m):
        model = li.Bayes(whole.family, noise=whole.noise).fit(examples.take(range(m)), labels[:m])
        model.predict_proba(whole.queries)
        return model

    model = fitted(first)

    def update(row):
        model.partial_fit(examples.take([row]), labels[[row]]).predict_proba(whole.queries)

    updating = fmean(timed(update, row)[0] for row in range(first, len(examples)))
    refitting = fmean(timed(fitted, m)[0] for m in range(first + 1, len(examples), 10))
    return [recipe, updating, refitting, refitting / updating]


def pooled(folder):
    rows = []
    for name, *options in POOLED:
        command = [sys.executable, "-m", "localicl", "marginals", folder / name, *options]
        rows.append([name, timed(subprocess.check_output, command)[0]])
    report("All marginals of pooled tests, from the command line", ["file", "seconds"], rows)


if __name__ == "__main__":
    start()
    beside_toulbar2()
    beside_the_sweep()
    larger()
    dense_parity()
    rows = list(map(one_more_example, BESIDE_TOULBAR2))
    report("A prediction after one more example", ["problem", "partial_fit s", "fit s", "gain"], rows)
    if sys.argv[1:]:
        pooled(Path(sys.argv[1]))
