"""`auto` against the best peer on the cells of cells.txt.

Pass --once for one seed in place of two, and --quick for that on every fourth cell.
With --ours it prints only our own warm times, which is the quick way to compare two versions.
"""

import json
import math
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from statistics import fmean, geometric_mean, mode

import numpy as np

import localicl as li
import tasks
from harness import FIGURES, SEEDS, Timing, agree, best_time, report, start, time_peer, timed
from localicl.formats.pictures import panels, save
from localicl.model.specs import parse_spec
from peers import BEST, DRAWS, PEERS, UPDATES, Job

QUICK = "--quick" in sys.argv
REPEATS = 1 if QUICK or "--once" in sys.argv else 2
#: The seconds that we get, and that each peer gets.
LIMIT = 2 if QUICK else 5
#: A cell is lost if we take longer than this factor and these seconds allow.
MARGIN, SLACK = 1.25, 0.02
FAMILIES = ["perceptron", "disjunction", "parity", "table"]
TWO_RATES = li.Noise(false_positive=0.02, false_negative=0.15)
EPISODES = 1280
FORCED = ["sieve", "sweep", "elimination", "contraction", "search", "affine"]


@dataclass(frozen=True)
class Cell:
    """A line of cells.txt."""

    line: str
    #: Its section of that file, from 1.
    section: int

    def __str__(self):
        return self.line

    @property
    def recipe(self):
        return li.Recipe.parse(self.line.split()[0])

    @property
    def question(self):
        return self.line.split()[1]

    @property
    def cold(self):
        return "cold" in self.line.split()

    def job(self, seed):
        problem = replace(self.recipe, seed=seed).draw()[0]
        if "two-rates" in self.line.split():
            problem = problem.assuming(TWO_RATES)
        return Job(problem, self.question, "exact" in self.line.split(), 1 if self.cold else UPDATES)


def cells():
    sections = Path(__file__).with_name("cells.txt").read_text().split("\n\n")
    lines = ((line, number) for number, section in enumerate(sections) for line in section.splitlines())
    return [Cell(*each) for each in lines if not each[0].startswith("#")][:: 4 if QUICK else 1]


def command_seconds(*words):
    return best_time(subprocess.check_output, [sys.executable, "-m", "localicl", *map(str, words)])[0]


@cache
def import_seconds(module):
    return best_time(subprocess.check_call, [sys.executable, "-c", f"import json, {module}"])[0]


def cold_seconds(job):
    """Our command's, and those of parsing its file, which any program has to spend."""
    with tempfile.TemporaryDirectory() as folder:
        li.save(job.problem, path := Path(folder, "problem.json"))
        parsing = timed(json.loads, path.read_text())[0]
        if job.question != "update":
            counts = {"sample": ["-n", DRAWS], "most-probable": ["-k", BEST]}
            options = ["--fractions"] if job.exact else counts.get(job.question, [])
            return command_seconds(job.question, path, "--json", *options), parsing
        rows = np.arange(len(job.problem.labels))
        li.save(job.problem.take(rows[:-1]), before := Path(folder, "before.json"))
        li.save(job.problem.take(rows[-1:]), more := Path(folder, "more.json"))
        commands = [("predict", before), ("update", before, more, "--out", path), ("predict", path)]
        return sum(command_seconds(*words) for words in commands), parsing


def time_ours(job):
    """If the queries take too long they are scaled up from a part, as a peer's are."""
    with suppress(li.LimitExceeded):
        return Timing(*best_time(job.ours, "auto", LIMIT))
    queries = job.problem.queries
    with suppress(li.LimitExceeded):
        if job.question == "predict" and len(queries) > 1:
            part = queries.take(range(len(queries) // 50))
            seconds, answers = timed(
                replace(job, problem=replace(job.problem, queries=part)).ours, "auto", LIMIT
            )
            return Timing(max(50 * seconds, LIMIT), answers, True)
    return Timing(answers=[])


def faster_backend(job, seconds):
    """One of ours that beats `auto` by more than the margin.

    `auto` is then timed again, since whichever runs first pays for touching fresh memory.
    """
    goal = (min(seconds, LIMIT) - SLACK) / MARGIN
    for backend in FORCED if goal > 0 else ():
        with suppress(li.LocalICLError):
            forced = timed(job.ours, backend, goal)[0]
            if forced < goal and time_ours(job).seconds > MARGIN * forced + SLACK:
                return backend
    return None


@dataclass
class Run:
    """One seed of a cell. With no answer from any peer, the limit stands in for the best one's time."""

    ours: float
    theirs: float
    peer: str
    faster: str | None


def run_task(cell, seed):
    """The peer is timed on a few episodes, and scaled up."""
    task, sizes = parse_spec(cell.line.split()[0], "task")
    xs, ys, _ = li.episodes(task, int(sizes["n"]), EPISODES, int(sizes["m"]), seed)
    ours, p = best_time(li.BayesBaseline(task).predict_proba, xs, ys)
    few = slice(tasks.PEER_EPISODES)
    theirs, expected = timed(lambda: [list(tasks.PEERS[task](x, y)) for x, y in zip(xs[few], ys[few])])
    assert np.allclose(p[few], expected, rtol=1e-9, atol=1e-15)
    theirs *= EPISODES / tasks.PEER_EPISODES
    if cell.cold:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "episodes.npz"), xs=xs, ys=ys)
            ours = command_seconds("curves", path, "--task", task, "--out", path.with_suffix(".npy"))
        theirs += import_seconds("numpy")
    return Run(ours, theirs, "Python", None)


def run(cell, seed):
    """None if no peer takes such a job, or if nobody answers."""
    if cell.question == "task":
        return run_task(cell, seed)
    job = cell.job(seed)
    generators = {name: generator for name, (peer, _) in PEERS.items() if (generator := peer(job))}
    if not generators:
        return None
    ours, peers = time_ours(job), {}
    faster = faster_backend(job, ours.seconds)
    own, parsing = cold_seconds(job) if cell.cold and ours.seconds < LIMIT else (ours.seconds, 0)
    for name, generator in generators.items():
        timing = time_peer(generator, job.expected, min([LIMIT, *(2 * t + 0.05 for t in peers.values())]))
        if timing.answers and agree(ours.answers, timing.answers):
            peers[name] = timing.seconds + (import_seconds(PEERS[name][1]) + parsing if cell.cold else 0)
        elif timing.answers:
            print(f"{name} disagrees on {cell}, seed {seed}", flush=True)
    if own > LIMIT and not peers:
        return None
    theirs = min(peers.values(), default=LIMIT)
    # Our own time-out counts as twice the limit, or twice the peer's time if that is longer.
    return Run(
        2 * max(LIMIT, theirs) if math.isinf(own) else own,
        theirs,
        min(peers, key=peers.get, default="none"),
        faster,
    )


def measure(cell):
    runs = list(takewhile(bool, (run(cell, seed) for seed in SEEDS[:REPEATS])))
    if not runs:
        print(f"{cell}: no peer takes it, or nobody finishes", flush=True)
        return None
    ours, theirs, peer = (
        fmean(r.ours for r in runs),
        fmean(r.theirs for r in runs),
        mode(r.peer for r in runs),
    )
    flags = [
        "lost" * (ours > MARGIN * theirs + SLACK and peer != "none"),
        f"{runs[0].faster} is faster" * all(r.faster for r in runs),
    ]
    row = [cell, ours, peer, theirs, theirs / ours, ", ".join(filter(None, flags))]
    print(f"{cell}: {ours:.3g} s, {peer} {theirs:.3g} s, {row[4]:.3g}x {row[5]}", flush=True)
    return row


def draw(rows):
    axes = panels(2, 2)
    for each, family in zip(axes, FAMILIES):
        for cell, _, peer, _, ratio, _ in (
            row for row in rows if row[0].section == 1 and row[0].recipe.family == family
        ):
            style = {
                "color": "C3" if cell.recipe.noise else "C0",
                "markerfacecolor": "none" if cell.cold else None,
            }
            each.loglog(cell.recipe.n, ratio, "^" if peer == "none" else "o", **style)
        each.axhline(1, color="black", linewidth=0.8)
        each.axhline(10, color="grey", linestyle=":")
        each.set(title=family, xlabel="bits N", ylabel="best peer's time / ours")
    axes[0].figure.suptitle(
        "Red: noise.  Hollow: cold command line.  Triangle: no peer answered, a lower bound."
    )
    save(axes[0], FIGURES / "plane.png")


if __name__ == "__main__":
    start()
    if "--ours" in sys.argv:
        for cell in (cell for cell in cells() if cell.question != "task"):
            print(f"{cell}: {time_ours(cell.job(SEEDS[0])).seconds:.3g} s", flush=True)
        sys.exit()
    rows = list(filter(None, map(measure, cells())))
    report(
        "Cells that we lose",
        ["cell", "ours (s)", "best peer", "peer (s)", "ratio", "why"],
        [r for r in rows if r[5]],
    )
    groups = {
        "all": rows,
        "warm": [row for row in rows if not row[0].cold],
        "cold": [row for row in rows if row[0].cold],
        "the even draw": [row for row in rows if row[0].section == 1],
        "the even draw, warm": [row for row in rows if row[0].section == 1 and not row[0].cold],
        "a peer answered": [row for row in rows if row[2] != "none"],
    }
    means = [[name, len(own), geometric_mean(row[4] for row in own)] for name, own in groups.items() if own]
    report(
        f"Geometric mean of the ratios; {len(cells()) - len(rows)} cells have no peer or no answer",
        ["cells", "count", "ratio"],
        means,
    )
    if not QUICK:
        draw(rows)
