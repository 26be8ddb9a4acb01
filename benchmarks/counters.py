"""`count --backend ganak` beside a bare pyganak script, on a folder's weighted and projected CNFs.

    python benchmarks/counters.py FOLDER [SECONDS]

The folder's counts.tsv has the columns file, type and log10. Both sides are timed as whole processes, and
the target is 1.1 times the script's time plus 0.2 s. A file that the script cannot count within SECONDS
(2 by default) is left out.
"""

import csv
import json
import math
import resource
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path

from harness import report, start

BARE = [sys.executable, str(Path(__file__).with_name("bare_ganak.py"))]
OURS = [sys.executable, "-m", "localicl", "count", "--backend", "ganak", "--json"]


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command, limit):
    """The seconds on the clock, the seconds of CPU and the last line printed, or None if it failed."""
    clock, cpu = time.perf_counter(), children_cpu()
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=limit, check=True)
    except subprocess.SubprocessError:
        return math.inf, math.inf, None
    return time.perf_counter() - clock, children_cpu() - cpu, done.stdout.splitlines()[-1]


def is_right(count, log10):
    return count is not None and abs(float(Decimal(count).log10()) - float(log10)) < 1e-8


if __name__ == "__main__":
    start()
    folder = Path(sys.argv[1])
    limit = float(sys.argv[2]) if len(sys.argv) > 2 else 2.0
    with open(folder / "counts.tsv") as file:
        known = [row for row in csv.DictReader(file, delimiter="\t") if row["type"] != "mc"]
    rows = []
    for row in known:
        path = str(folder / row["file"])
        bare, bare_cpu, theirs = run([*BARE, path], limit)
        if theirs is None:
            continue
        seconds, cpu, line = run([*OURS, path], 5 * limit)
        ours = line and json.loads(line)["count"]
        verdicts = [is_right(theirs, row["log10"]), is_right(ours, row["log10"]), seconds <= 1.1 * bare + 0.2]
        rows.append([row["file"], row["type"], bare, seconds, bare_cpu, cpu, *verdicts])
    header = ["file", "type", "bare", "ours", "bare CPU", "our CPU", "bare right", "ours right", "on target"]
    report(f"Seconds ({len(known) - len(rows)} files left out)", header, rows)
    print(f"On target: {sum(row[-1] for row in rows)} of {len(rows)}")
