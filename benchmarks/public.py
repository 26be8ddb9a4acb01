"""`auto` and the counters on a folder of CNFs, with a limit of 10 s: python benchmarks/public.py FOLDER.

Counts are checked against the folder's counts.tsv, if it has one.
"""

import sys
from pathlib import Path

import localicl as li
from harness import FIGURES, report, start
from localicl.campaigns.tables import accuracy_table, backend_table

BACKENDS = ["auto", "ganak", "d4", "approxmc"]

if __name__ == "__main__":
    start()
    folder = Path(sys.argv[1])
    reference = folder / "counts.tsv"
    result = li.compare(
        folder, BACKENDS, reference=reference if reference.exists() else None, timeout=10, jobs=1
    )
    for title, lines in (("One run at a time", backend_table(result)), ("Intervals", accuracy_table(result))):
        if lines:
            report(title, list(lines[0]), [line.values() for line in lines])
    for disagreement in result.disagreements:
        print(disagreement)
    runs = (row.run for row in result.by_backend["auto"])
    slow = [(run.instance, run.status, run.wall) for run in runs if run.wall > 1]
    report("Where auto takes over a second", ["instance", "status", "seconds"], slow)
    report("The longest run", ["seconds"], [[max(row.run.wall for row in result.rows)]])
    li.plot_comparison(result, FIGURES / "compare.png", against="auto")
