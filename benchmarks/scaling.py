"""Banded problems with noise from the command line, file reading included; and the sweep at 32 bits."""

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


if __name__ == "__main__":
    start()
    rows = [
        run(f"perceptron:n={n},k=5,m={2 * n},band=8,queries=100") for n in (1000, 10_000, 100_000, 300_000)
    ]
    rows.append(run("perceptron:n=32,k=5,m=160,queries=10", "--backend", "sweep"))
    report("localicl predict, cold, with noise 0.1", ["problem", "seconds", "peak MB"], rows)
