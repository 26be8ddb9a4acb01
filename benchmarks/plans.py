"""How near `plan` comes to the time that an answer takes, on random jobs of 20 ms to 5 s.

An argument sets the number of jobs that are drawn, of which about a third take that long.
"""

import math
import random
import sys
import warnings
from collections import defaultdict
from contextlib import suppress
from statistics import median

import localicl as li
from harness import SEEDS, best_time, report, start

SHORTEST, LONGEST = 0.02, 5
#: A plan is near if it is within this factor.
NEAR = 3


def draw(rng):
    """A recipe, and whether fractions are asked for."""
    family = rng.choice(["perceptron", "disjunction", "parity", "table"])
    n = rng.choice([22, 26, 30, 40, 60, 300, 3000, 30000])
    k = rng.choice([3, 5, 9])
    m = int(n * rng.choice([0.5, 1, 2, 5]))
    band = f",band={k + rng.choice([3, 6, 10])}" if n > 100 else ""
    rest = f"noise={rng.choice([0, 0.1])},queries={rng.choice([1, 30, 1000])},seed={rng.randrange(10**6)}"
    return f"{family}:n={n},k={k},m={m}{band},{rest}", n <= 300 and rng.random() < 0.2


def measure(recipe, fractions):
    """The slowest step, and the seconds planned and taken. None if the job is out of range."""
    problem = li.Recipe.parse(recipe).draw()[0]
    plan = li.Posterior(problem, timeout=LONGEST).plan(fractions=fractions)
    planned = sum(step.seconds for step in plan)
    if not planned < NEAR * LONGEST:
        return None
    taken = best_time(lambda: li.Posterior(problem, timeout=LONGEST).predict(fractions=fractions))[0]
    return (max(plan, key=lambda step: step.seconds), planned, taken) if taken > SHORTEST else None


if __name__ == "__main__":
    start()
    warnings.simplefilter("ignore", li.LocalICLWarning)
    rng = random.Random(SEEDS[0])
    ratios, far = defaultdict(list), []
    for recipe, fractions in (draw(rng) for _ in range(int(sys.argv[1]) if sys.argv[1:] else 500)):
        with suppress(li.LimitExceeded, li.OutOfReach):
            if found := measure(recipe, fractions):
                step, planned, taken = found
                ratios[step.backend].append(taken / planned)
                if abs(math.log(taken / planned)) > math.log(NEAR):
                    far.append([recipe + " exact" * fractions, step.backend, planned, taken, step.note])
    report("Plans that are far off", ["job", "route", "planned", "taken", "note"], far)
    ratios["all"] = [ratio for own in ratios.values() for ratio in own]
    rows = [
        [route, len(own), median(own), sum(r > NEAR for r in own), sum(r < 1 / NEAR for r in own)]
        for route, own in ratios.items()
    ]
    report("Time taken over time planned", ["route", "jobs", "median", "too short", "too long"], rows)
