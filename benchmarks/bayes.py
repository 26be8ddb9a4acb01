"""Exact Bayesian prediction against its peers, at the points that matter most."""

import math
import subprocess
import sys

import localicl as li
from harness import FIGURES, SEEDS, agree, report, start, time_peer, timed
from localicl.engine.config import resolve
from localicl.formats.export import compiled
from peers import PEERS, Job

#: The recipe, the question, the peers, the seconds that each gets for a seed, and the target ratio.
POINTS = [
    ("perceptron:n=26,k=5,m=130,noise=0.1", "marginals", ["NumPy", "pyAgrum"], 6, 20),
    ("disjunction:n=1000,k=3,m=2000,queries=1", "predict", ["Ganak"], 200, 20),
    ("perceptron:n=20,k=5,m=20,queries=100", "predict", ["Ganak"], 60, 20),
    ("perceptron:n=60,k=5,m=30,queries=1000", "predict", ["d4"], 3, 10),
    ("perceptron:n=100,k=5,m=60,queries=100", "predict", ["d4"], 15, 10),
    ("disjunction:n=1000,k=3,m=1500,queries=1", "predict", ["Ganak"], 15, None),
    ("perceptron:n=80,k=5,m=50,queries=1", "predict", ["Ganak", "d4"], 5, None),
    ("perceptron:n=50,k=11,m=30,queries=1", "predict", ["Ganak", "d4"], 5, None),
    ("perceptron:n=100,k=9,m=1000,queries=1", "predict", ["Ganak", "d4"], 5, None),
    ("table:n=40,k=9,m=400,queries=1", "predict", ["Ganak", "d4"], 5, None),
]


def point(recipe, question, peers, limit, target):
    """A peer's time-out counts as its limit, so the ratio is then a lower bound."""
    ours, theirs, late, unsolved = 0.0, dict.fromkeys(peers, 0.0), dict.fromkeys(peers, 0), 0
    for seed in SEEDS:
        job = Job(li.Recipe.parse(f"{recipe},seed={seed}").draw()[0], question)
        try:
            seconds, answers = timed(job.ours, "auto", max(limit, 5 * bool(target)))
        except li.LimitExceeded:
            seconds, answers, unsolved = limit, [], unsolved + 1
        ours += seconds
        for name in peers:
            timing = time_peer(PEERS[name][0](job), job.expected, limit)
            assert agree(answers, timing.answers or []), (recipe, seed, name)
            theirs[name] += limit if math.isinf(timing.seconds) else timing.seconds
            late[name] += math.isinf(timing.seconds)
    best = min(theirs, key=theirs.get)
    return [recipe, ours, unsolved, best, theirs[best], late[best], theirs[best] / ours, target]


def start_up():
    example = FIGURES.parent.parent / "examples" / "perceptron.json"
    commands = [["-m", "localicl", "predict", example], ["-c", "import numpy"]]
    runs = [[timed(subprocess.check_output, [sys.executable, *c])[0] for c in commands] for _ in range(11)]
    ours, numpy = (sorted(times)[5] for times in zip(*runs))
    report(
        "Start-up, median of 11",
        ["localicl predict", "import numpy", "ratio", "at most"],
        [[ours, numpy, ours / numpy, 3]],
    )


def overhead():
    """The same count through our worker and in this process. Both sides take their fastest of 30."""
    rows = []
    for n, m in ((10, 6), (40, 24)):
        problem, backend = li.generate("perceptron", n, 5, m, seed=SEEDS[0]), resolve("ganak")
        cnf = compiled(problem)
        runs = [
            (timed(lambda: li.Posterior(problem, backend).count())[0], timed(backend.count, cnf, 0)[0])  # noqa: B023
            for _ in range(30)
        ]
        ours, direct = map(min, zip(*runs))
        rows.append([f"BP({n}, 5, {m})", 1e3 * ours, 1e3 * direct, 1e3 * (ours - direct)])
    report("A warm Ganak call, ms", ["problem", "through localicl", "direct", "added"], rows)


if __name__ == "__main__":
    start()
    start_up()
    overhead()
    chosen = [POINTS[int(i)] for i in sys.argv[1:]] or POINTS
    header = ["problem", "ours (s)", "unsolved", "best peer", "peer (s)", "peer unsolved", "ratio", "target"]
    report("Total time over five seeds, warm", header, [point(*each) for each in chosen])
