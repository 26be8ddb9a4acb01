"""Runs each registered backend on a problem with a known answer, a kernel as machine code, and `count`."""

import os
import subprocess
import sys

import localicl as li
from localicl.runtime import kernels

#: Three of the four descriptions fit, and two of those have the first bit set.
PROBLEM = li.from_pysat([[1, 2]])
QUERY = li.Threshold([1])
#: A counter for so small a CNF, as an executable.
COUNTER = """
import itertools, sys
lines = [line.split() for line in sys.stdin if line[0] != "c"]
clauses = [set(map(int, line)) for line in lines[1:]]
models = itertools.product(*[(-x, x) for x in range(1, int(lines[0][2]) + 1)])
print("s mc", sum(all(clause & set(model) for clause in clauses) for model in models))
"""


def check(name):
    if name == "highs":
        learner = li.HalfspaceLP(li.BinarizedPerceptron(1), backend=name).fit([[1], [-1]], [1, 0])
        assert learner.predict([[1], [-1]]).tolist() == [1, 0]
    elif name == "affine":
        assert li.Posterior(li.Problem.of(li.Parity(2), [[1, 1]], [1]), name).count() == 2
    else:
        from localicl_backends.external.command import Command

        backend = Command((sys.executable, "-c", COUNTER)) if name == "command" else name
        [p] = li.Posterior(PROBLEM, backend).predict([QUERY]).p
        assert abs(p - 2 / 3) < 0.05, p


names = [status.name for status in li.backends()]
assert set(os.environ.get("LOCALICL_EXPECT", "").split()) <= set(names), names
for name in names:
    check(name)
with kernels.tier("compiled"):
    check("affine")
assert any(kernel.codes for kernel in kernels.defined)
command = [sys.executable, "-m", "localicl", "count", "examples/features.cnf"]
assert subprocess.check_output(command) == subprocess.check_output([*command, "--backend", "search"])
print(f"Python {sys.version}: {', '.join(names)}")
