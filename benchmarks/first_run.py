"""Medium jobs through the command line with no kernel stored, beside the same jobs with all of them.

The aim is a first run of under two seconds.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import localicl as li
from harness import SEEDS, report, start

#: Hardness varies widely between seeds, so there are more of them than usual.
MANY_SEEDS = range(SEEDS[0], SEEDS[0] + 15)
JOBS = (
    "perceptron:n=24,k=5,m=120,queries=10,noise=0.1",
    "perceptron:n=60,k=5,m=30,queries=100",
    "perceptron:n=1000,k=5,m=2000,band=8,queries=100,noise=0.1",
)


def seconds(*words, store=None):
    """The time of one command, which has its own store if one is given."""
    settings = {"LOCALICL_KERNELS": store, "TMPDIR": store} if store else {}
    command = [sys.executable, "-m", "localicl", *words]
    began = time.perf_counter()
    children = set()
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                children.update(psutil.Process(run.pid).children())
                run.wait(0.02)
    taken = time.perf_counter() - began
    assert run.returncode == 0
    # A compiler outlives its caller, and must not run beside the next command.
    for child in children:
        with suppress(psutil.Error):
            while child.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
    return taken


def first_second_and_warm(recipe, seed):
    with tempfile.TemporaryDirectory() as store:
        path = Path(store, "problem.json")
        li.save(li.Recipe.parse(f"{recipe},seed={seed}").draw()[0], path)
        return [seconds("predict", path, store=chosen) for chosen in (store, store, None)]


if __name__ == "__main__":
    start()
    rows = []
    for recipe in JOBS:
        first, second, warm = zip(*(first_second_and_warm(recipe, seed) for seed in MANY_SEEDS))
        rows.append([recipe, statistics.median(first), max(first), *map(statistics.median, (second, warm))])
    report("localicl predict, in seconds", ["problem", "first", "worst first", "second", "all stored"], rows)
