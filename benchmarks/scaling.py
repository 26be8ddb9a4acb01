"""From the command line: banded problems with noise, the sweep at 32 bits, and how soon limits bite."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import localicl as li
from harness import SEEDS, report, start, timed

#: A forked child would inherit our own peak memory, so a small process in between does the measuring.
METER = "import os,subprocess,sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"


def run(recipe, *options):
    with tempfile.TemporaryDirectory() as folder:
        li.save(
            li.Recipe.parse(f"{recipe},noise=0.1,seed={SEEDS[0]}").draw()[0],
            path := Path(folder, "problem.json"),
        )
        command = [sys.executable, "-m", "localicl", "predict", path, "--out", os.devnull, *options]
        seconds, peak = timed(subprocess.check_output, [sys.executable, "-c", METER, *command])
    return [recipe, seconds, int(peak) >> 10]


def stop(recipe, *options):
    """The exit code and seconds of a job that cannot end within a limit of 2 s."""
    with tempfile.TemporaryDirectory() as folder:
        li.save(li.Recipe.parse(f"{recipe},queries=1").draw()[0], path := Path(folder, "problem.json"))
        command = [sys.executable, "-m", "localicl", "predict", path, "--timeout", "2", *options]
        seconds, done = timed(lambda: subprocess.run(command, capture_output=True))
    return [options[-1], done.returncode, seconds]


def stops():
    hard = dict.fromkeys(["auto", "search", "ganak", "d4", "approxmc", "pysat"], "perceptron:n=400,k=9,m=300")
    hard["sweep"] = "perceptron:n=40,k=9,m=200,noise=0.1"
    hard["elimination"] = "perceptron:n=300,k=9,m=3000,band=21,noise=0.1"
    hard["mcmc"] = "parity:n=2000,k=5,m=4000,noise=0.01"
    hard["affine"] = "parity:n=20000,k=9,m=20000"
    rows = [stop(recipe, "--backend", name) for name, recipe in hard.items()]
    return [*rows, stop("perceptron:n=10000,k=9,m=100000", "--learner", "lp")]


if __name__ == "__main__":
    start()
    rows = [
        run(f"perceptron:n={n},k=5,m={2 * n},band=8,queries=100") for n in (1000, 10_000, 100_000, 300_000)
    ]
    rows.append(run("perceptron:n=32,k=5,m=160,queries=10", "--backend", "sweep"))
    report("localicl predict, cold, with noise 0.1", ["problem", "seconds", "peak MB"], rows)
    report("With --timeout 2", ["backend", "exit", "seconds"], stops())
