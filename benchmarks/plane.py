"""`auto` against the best peer over a sample of the whole plane. Pass --quick for a short run."""

import math
import random
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import localicl as li
from harness import FIGURES, SEEDS, agree, report, start, time_peer, timed
from localicl.experiments.plots import panels, save
from peers import DRAWS, PEERS, Job

QUICK = "--quick" in sys.argv
CELLS, REPEATS = (24, 1) if QUICK else (55, 2)
#: Our limit, and a peer's unless we took longer than that.
OUR_LIMIT, PEER_LIMIT = 5, 1.5
FAMILIES = ["perceptron", "disjunction", "parity", "table"]
SIZES = [12, 16, 20, 24, 28, 40, 60, 100, 1000, 10_000, 100_000]
FORCED = ["sweep", "elimination", "search", "affine"]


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
            found.append(Cell(recipe, question, exact, rng.random() < 0.2))
    return found


@cache
def import_seconds(module):
    return min(timed(subprocess.check_call, [sys.executable, "-c", f"import {module}"])[0] for _ in range(3))


def cold_seconds(job):
    with tempfile.TemporaryDirectory() as folder:
        li.save(job.problem, path := Path(folder, "problem.json"))
        options = ["--fractions"] * job.exact + ["-n", str(DRAWS)] * (job.question == "sample")
        return timed(
            subprocess.check_output,
            [sys.executable, "-m", "localicl", job.question, path, "--json", *options],
        )[0]


def run(cell, seed):
    """Our seconds, each peer's, and our fastest forced backend's. A time-out counts as its limit."""
    job = Job(replace(cell.recipe, seed=seed).draw()[0], cell.question, cell.exact)
    try:
        ours, answers = timed(job.ours, "auto", OUR_LIMIT)
        ours = min(ours, *(timed(job.ours)[0] for _ in range(2))) if ours < 0.05 else ours
    except li.LimitExceeded:
        ours, answers = math.inf, []
    forced, peers, limit = ours, {}, max(PEER_LIMIT, min(ours, OUR_LIMIT / 2))
    for backend in FORCED if 0.02 < ours < math.inf else ():
        with suppress(li.LocalICLError):
            forced = min(forced, timed(job.ours, backend, forced)[0])
    for name, (peer, module) in PEERS.items():
        if generator := peer(job):
            timing = time_peer(generator, job.expected, min([limit, *(2 * t + 0.05 for t in peers.values())]))
            if timing.answers and agree(answers, timing.answers):
                peers[name] = timing.seconds + (import_seconds(module) if cell.cold else 0)
            elif timing.answers:
                print(f"{name} disagrees on {cell}, seed {seed}", flush=True)
    own = cold_seconds(job) if cell.cold and answers else ours
    return own, peers, limit, ours > 1.25 * forced + 0.02


def measure(cell):
    ours, theirs, names, behind, unsolved = 0.0, 0.0, [], 0, 0
    for seed in SEEDS[:REPEATS]:
        own, peers, limit, is_behind = run(cell, seed)
        if math.isinf(own) and not peers:
            break
        names.append(min(peers, key=peers.get, default="none"))
        ours, theirs = ours + min(own, OUR_LIMIT), theirs + min(peers.values(), default=limit)
        behind, unsolved = behind + is_behind, unsolved + math.isinf(own)
    if not names:
        print(f"{cell}: nobody finishes", flush=True)
        return None
    ours, theirs, peer = ours / len(names), theirs / len(names), max(names, key=names.count)
    flags = [
        "lost" * (ours > 1.25 * theirs + 0.02 and peer != "none"),
        "forced is faster" * (2 * behind > len(names)),
    ]
    row = [
        cell,
        ours,
        peer,
        theirs,
        theirs / ours,
        ", ".join(filter(None, [*flags, "timed out" * bool(unsolved)])),
    ]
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
        f"Geometric mean of the ratios; nobody finishes {CELLS - len(rows)} cells",
        ["cells", "count", "ratio"],
        means,
    )
    if not QUICK:
        draw(rows)
