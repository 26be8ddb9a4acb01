"""The least that a user of pyganak would write to count a competition file: bare_ganak.py FILE."""

import gzip
import sys

import pyganak

clauses = []
weights = {}
shown = None
with (gzip.open if sys.argv[1].endswith(".gz") else open)(sys.argv[1], "rt") as file:
    for line in file:
        words = line.split()
        if words[:3] == ["c", "p", "weight"]:
            weights[int(words[3])] = float(words[4])
        elif words[:3] == ["c", "p", "show"]:
            shown = (shown or set()) | set(map(int, words[3:-1]))
        elif words[:1] == ["p"]:
            n = int(words[2])
        elif words and not words[0].startswith("c"):
            clauses.append(list(map(int, words[:-1])))

counter = pyganak.WeightedCounter() if weights else pyganak.Counter()
counter.new_vars(n)
counter.add_clauses(clauses)
if shown is not None:
    counter.set_sampling_set(sorted(shown))
for literal, weight in weights.items():
    if shown is None or abs(literal) in shown:
        counter.set_lit_weight(literal, weight)
print(counter.count())
