"""What `compare` adds to each run, and the time of `report` on a long log: python benchmarks/campaigns.py."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import localicl as li
from harness import SEEDS, report, start, timed
from localicl.formats.log import Run

RUNS = 200
LOG_ROWS = 100_000
TIMEOUT = 60


def overhead(folder, backend):
    """Milliseconds a run: of `compare` with a log, and of the plain loop that a user would write instead."""
    paths = []
    for seed in range(SEEDS[0], SEEDS[0] + RUNS):
        paths.append(folder / f"{seed}.cnf")
        paths[-1].write_text(li.to_dimacs(li.generate("disjunction", 10, 3, 8, seed=seed)))

    def loop(paths):
        return [li.Posterior(li.load(path), backend).count() for path in paths]

    def compare(paths):
        return li.compare(paths, [backend], log=folder / f"{backend}.jsonl", timeout=TIMEOUT, jobs=1)

    # Workers start once for a whole campaign, however long.
    for function in (loop, compare):
        function(paths[:1])
    loop_seconds, counts = timed(loop, paths[1:])
    seconds, result = timed(compare, paths[1:])
    assert [int(row.run.values[0]) for row in result.rows] == counts
    ours, plain = (1000 * total / len(counts) for total in (seconds, loop_seconds))
    return backend, ours, plain, ours - plain


def made_up_runs(rng):
    """Three exact backends and an approximate one, on twenty families of instances of all difficulties."""
    for number in range(LOG_ROWS // 4):
        count = int(rng.integers(1, 2**62)) ** 3
        hardness = rng.normal(0, 2.5)
        for backend in ("auto", "ganak", "d4", "approxmc"):
            seconds = float(np.exp(hardness + rng.normal()))
            facts = {"status": "solved", "guarantee": "exact", "values": [str(count)]}
            if backend == "approxmc":
                estimate = count * np.exp(rng.normal(0, 0.25))
                facts |= {"guarantee": "pac", "options": {"epsilon": 0.8, "delta": 0.2}}
                facts |= {
                    "values": [str(int(estimate))],
                    "low": [str(estimate / 1.8)],
                    "high": [str(estimate * 1.8)],
                }
            if seconds > TIMEOUT:
                facts |= {"status": "timeout", "values": [], "low": [], "high": []}
            yield Run(
                key=rng.bytes(16).hex(),
                instance=f"instances/family-{number % 20}/{number}.cnf",
                content=f"{number:064x}",
                backend=backend,
                routes=[backend],
                version="1.0",
                versions={"localicl": li.__version__, "python": "3.11.2"},
                host=f"node-{number % 4}",
                date=f"2026-01-01T00:00:00.{number % 1000:03}+00:00",
                seed=0,
                timeout=TIMEOUT,
                wall=min(seconds, TIMEOUT),
                cpu=min(seconds, TIMEOUT),
                peak_memory=1 << 27,
                **facts,
            )


def command_seconds(*words):
    """The wall and CPU time of a fresh interpreter."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, _ = timed(subprocess.check_output, [sys.executable, *map(str, words)])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report_times(folder):
    log = folder / "long.jsonl"
    with log.open("w") as file:
        for run in made_up_runs(np.random.default_rng(SEEDS[0])):
            print(json.dumps(vars(run)), file=file)
    yield "report", *command_seconds("-m", "localicl", "report", log)
    for option, name in (("--html", "page.html"), ("--plot", "plot.png"), ("--csv", "rows.csv")):
        yield f"report {option}", *command_seconds("-m", "localicl", "report", log, option, folder / name)
    yield (
        "li.report",
        *command_seconds("-c", "import localicl, sys; localicl.report(sys.argv[1]).summary", log),
    )
    reading = "import pandas, sys; pandas.read_json(sys.argv[1], lines=True)"
    yield "pandas, only reading it", *command_seconds("-c", reading, log)


if __name__ == "__main__":
    start()
    with tempfile.TemporaryDirectory() as name:
        rows = [overhead(Path(name), backend) for backend in ("auto", "ganak")]
        report(
            "Milliseconds a run (target: adds under 20)", ["backend", "compare", "plain loop", "added"], rows
        )
        title = f"A log of {LOG_ROWS:,} made-up rows (target: under 5 s)"
        report(title, ["command", "seconds", "CPU seconds"], report_times(Path(name)))
