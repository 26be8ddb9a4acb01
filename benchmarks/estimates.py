"""How often `mcmc` is right, on the kinds of problem that mislead chains. The exact answer is the peer.

An estimate is *close* if it is within 0.05 or five standard errors. The aims are that 99% are close, that
no settled label is wrong, and that at most one problem in ten is refused. An argument sets the number of
problems of each kind.
"""

import sys
from collections import Counter

import numpy as np

import localicl as li
from harness import SEEDS, report, start, timed
from localicl.testing.plateaus import KINDS, grade

if __name__ == "__main__":
    start()
    rows = []
    for kind, draw in KINDS.items():
        tally = Counter()
        for seed in range(SEEDS[0], SEEDS[0] + int(sys.argv[1] if sys.argv[1:] else 12)):
            problem = draw(np.random.default_rng(seed))
            exact_seconds, exact = timed(li.Posterior(problem).predict)
            seconds, marks = timed(grade, problem, exact, seed)
            tally.update(marks, problems=1, seconds=seconds, exact_seconds=exact_seconds)
        close = f"{tally['close'] / max(tally['queries'], 1):.2%}"
        counts = [tally[name] for name in ("problems", "refused", "queries", "settled", "wrong")]
        rows.append([kind, *counts, close, tally["seconds"], tally["exact_seconds"]])
    header = ["kind", "problems", "refused", "queries", "settled", "wrong", "close", "mcmc s", "auto s"]
    report("mcmc against exact answers", header, rows)
