"""`localicl count` beside a bare pyganak script on folders of CNFs: competition.py FOLDER...

Both sides are whole processes with a limit of 10 s. A folder's counts.tsv has the columns `file`, and `count`
or `log10`. A run that gives no right count in time scores twice the limit. Where no count is known,
Ganak's is taken as right, and any if it has none.
"""

import csv
import json
import math
import sys
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

from counters import BARE, run
from harness import report, start

LIMIT = 10
OURS = [sys.executable, "-m", "localicl", "count", "--json"]
#: A file is lost if we take longer than this factor and these seconds allow.
MARGIN, SLACK = 1.25, 0.2


def log10(text):
    top, _, bottom = text.partition("/")
    return float((abs(Decimal(top)) / Decimal(bottom or 1)).log10())


def is_right(count, wanted):
    """Against the logarithm of the count, if that is known."""
    return count is not None and (wanted is None or math.isclose(log10(count), wanted, abs_tol=1e-8))


def measure(folder, row):
    path = str(folder / row["file"])
    theirs, _, their_count = run([*BARE, path], LIMIT)
    ours, _, line = run([*OURS, path], LIMIT)
    count = row.get("count") or their_count
    wanted = float(row["log10"]) if row.get("log10") else log10(count) if count else None
    answer = json.loads(line or "{}")
    is_wrong = bool(line) and not is_right(answer["count"], wanted)
    is_lost = ours > MARGIN * theirs + SLACK
    scores = (
        ours if line and not is_wrong else 2 * LIMIT,
        theirs if is_right(their_count, wanted) else 2 * LIMIT,
    )
    print(f"{row['file']}: {ours:.2f} s by {answer.get('routes')}, Ganak {theirs:.2f} s", flush=True)
    return *scores, is_wrong, is_lost


if __name__ == "__main__":
    start()
    for folder in map(Path, sys.argv[1:]):
        groups = defaultdict(list)
        with open(folder / "counts.tsv") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                result = measure(folder, row)
                for group in {row.get("type", "all"), "all"}:
                    groups[group].append(result)
        rows = []
        for group, results in sorted(groups.items()):
            ours, theirs, wrong, lost = zip(*results)
            solved = [sum(seconds <= LIMIT for seconds in side) for side in (ours, theirs)]
            rows.append(
                [group, len(results), *solved, float(sum(ours)), float(sum(theirs)), sum(wrong), sum(lost)]
            )
        header = ["track", "files", "solved", "Ganak solved", "PAR-2 sum", "Ganak's", "wrong", "lost"]
        report(folder.name, header, rows)
