"""Reading big files: tables beside pandas.read_csv, and CNFs beside PySAT. Each read has its own process."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from harness import SEEDS, report

ROWS, COLUMNS = 100_000, 1_000
#: Prints the CPU seconds of one call, and the peak megabytes of the process.
MEASURE = """
import sys, time, warnings
warnings.simplefilter("ignore")
{imports}
start = time.process_time()
{call}
seconds = time.process_time() - start
print(seconds, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024)
"""
OURS = "import localicl as li, localicl.formats.dimacs.problems, localicl.formats.tables.problems; li.load"
PANDAS = "import pandas", "pandas.read_csv(sys.argv[1])"
PYSAT = "from pysat.formula import CNF", "CNF(from_file=sys.argv[1])"


def write_table(path, rng, chances):
    """`chances` are those of -1, 0 and 1. A thousand random rows are repeated under other names."""
    cells = rng.choice(["-1", "0", "1"], (1000, COLUMNS), p=chances)
    rows = [",".join([*row, str(rng.integers(2))]) for row in cells]
    with open(path, "w") as file:
        print("pool", *(f"s{i}" for i in range(COLUMNS)), "label", sep=",", file=file)
        file.writelines(f"P{i},{rows[i % len(rows)]}\n" for i in range(ROWS))


def write_cnf(path, rng, n, m, is_weighted):
    clauses = rng.integers(1, n + 1, (m, 3)) * rng.choice([-1, 1], (m, 3))
    with open(path, "w") as file:
        print("p cnf", n, m, file=file)
        for bit, p in enumerate(rng.random(n if is_weighted else 0), 1):
            file.write(f"c p weight {bit} {p:.8f} 0\nc p weight {-bit} {1 - p:.8f} 0\n")
        file.writelines(f"{a} {b} {c} 0\n" for a, b, c in clauses.tolist())


def measure(path, imports, call):
    code = MEASURE.format(imports=imports, call=call)
    return [*map(float, subprocess.check_output([sys.executable, "-c", code, path]).split())]


def main():
    rng = np.random.default_rng(SEEDS[0])
    jobs = [
        ("100,000 x 1,000, 0.5% each of ±1", "t.csv", PANDAS, write_table, ([0.005, 0.99, 0.005],)),
        ("100,000 x 1,000, half are 1", "t.csv", PANDAS, write_table, ([0, 0.5, 0.5],)),
        ("1,000,000 clauses", "f.cnf", PYSAT, write_cnf, (300_000, 1_000_000, False)),
        ("4,000 weights, 6,000 clauses", "f.cnf", PYSAT, write_cnf, (2_000, 6_000, True)),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for title, name, peer, write, arguments in jobs:
            path = Path(folder, name)
            write(path, rng, *arguments)
            ours = measure(path, OURS, "li.load(sys.argv[1], 'disjunction')")
            theirs = measure(path, *peer)
            rows.append([title, *ours, "pandas" if peer is PANDAS else "PySAT", *theirs, theirs[0] / ours[0]])
    report("Reading", ["file", "seconds", "MB", "peer", "its seconds", "its MB", "speed-up"], rows)


if __name__ == "__main__":
    main()
