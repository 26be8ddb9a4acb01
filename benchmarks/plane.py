"""`auto` against the best peer over a sample of the whole plane. Pass --quick for a short run."""

import json
import math
import random
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from statistics import fmean, geometric_mean, mode

import localicl as li
from harness import FIGURES, SEEDS, Timing, agree, best_time, report, start, time_peer, timed
from localicl.formats.pictures import panels, save
from peers import DRAWS, PEERS, Job

QUICK = "--quick" in sys.argv
#: A full run has each class at each size twice.
CELLS, REPEATS = (24, 1) if QUICK else (88, 2)
#: The seconds that we get, and that each peer gets.
LIMIT = 2 if QUICK else 5
#: A cell is lost if we take longer than this factor and these seconds allow.
MARGIN, SLACK = 1.25, 0.02
FAMILIES = ["perceptron", "disjunction", "parity", "table"]
SIZES = [12, 16, 20, 24, 28, 40, 60, 100, 1000, 10_000, 100_000]
FORCED = ["sweep", "elimination", "contraction", "search", "affine"]


@dataclass(frozen=True)
class Cell:
    recipe: li.Recipe
    question: str
    exact: bool
    cold: bool

    def __str__(self):
        r = self.recipe
        asked = f"{r.queries} queries" if self.question == "predict" else self.question
        marks = [
            f"band {r.band}" * bool(r.band),
            "noise" * bool(r.noise),
            asked,
            "exact" * self.exact,
            "cold" * self.cold,
        ]
        return f"{r.family}({r.n}, {r.k}, {r.m}) " + ", ".join(filter(None, marks))


def cells():
    """Drawn evenly from the grid, but for inputs of many gigabytes and fractions of a million digits."""
    rng, found = random.Random(SEEDS[0]), []
    while len(found) < CELLS:
        family, n = FAMILIES[len(found) % 4], SIZES[len(found) % len(SIZES)]
        k, m = (
            rng.choice([3, 5, 9, min(n // 2, 30 if n <= 100 else 14)]),
            int(n * rng.choice([0.5, 1, 2, 5, 10])),
        )
        question = rng.choice(["predict"] * 3 + ["marginals", "sample", "count"])
        noise = 0 if question == "count" else rng.choice([0, 0.1])
        exact = question in ("predict", "marginals") and rng.random() < 0.25
        queries = rng.choice([1, 100, 10_000]) * (question == "predict")
        size = (m + queries) * (1 << k if family == "table" else k)
        if size < 5e6 and not (exact and n > 1000):
            recipe = li.Recipe(family, n, k, m, queries, noise, band=k + 3 if n > 100 else None)
            found.append(Cell(recipe, question, exact, cold=len(found) % 5 == 2))
    return found


@cache
def import_seconds(module):
    return best_time(subprocess.check_call, [sys.executable, "-c", f"import json, {module}"])[0]


def cold_seconds(job):
    """Our command's, and those of parsing its file, which any program has to spend."""
    with tempfile.TemporaryDirectory() as folder:
        li.save(job.problem, path := Path(folder, "problem.json"))
        options = ["--fractions"] * job.exact + ["-n", str(DRAWS)] * (job.question == "sample")
        command = [sys.executable, "-m", "localicl", job.question, path, "--json", *options]
        return best_time(subprocess.check_output, command)[0], timed(json.loads, path.read_text())[0]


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


def run(cell, seed):
    """None if no peer takes such a job, or if nobody answers."""
    job = Job(replace(cell.recipe, seed=seed).draw()[0], cell.question, cell.exact)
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
        for cell, _, peer, _, ratio, _ in (row for row in rows if row[0].recipe.family == family):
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
        "a peer answered": [row for row in rows if row[2] != "none"],
    }
    means = [[name, len(own), geometric_mean(row[4] for row in own)] for name, own in groups.items() if own]
    report(
        f"Geometric mean of the ratios; {CELLS - len(rows)} cells have no peer or no answer",
        ["cells", "count", "ratio"],
        means,
    )
    if not QUICK:
        draw(rows)
