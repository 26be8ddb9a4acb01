"""`auto` and the counters on a folder of CNFs, with a limit of 10 s: python benchmarks/public.py FOLDER."""

import sys
from dataclasses import asdict

import localicl as li
from harness import FIGURES, report, start

if __name__ == "__main__":
    start()
    result = li.compare(sys.argv[1], ["auto", "ganak", "d4", "approxmc"], timeout=10, jobs=1)
    lines = list(map(asdict, result.summary))
    report("One run at a time", list(lines[0]), [line.values() for line in lines])
    slow = [row.run for row in result.by_backend["auto"] if row.run.wall > 1]
    report(
        "Where auto takes over a second",
        ["instance", "status", "seconds"],
        [(r.instance, r.status, r.wall) for r in slow],
    )
    report("The longest run", ["seconds"], [[max(row.run.wall for row in result.rows)]])
    li.plot_comparison(result, FIGURES / "compare.png")
