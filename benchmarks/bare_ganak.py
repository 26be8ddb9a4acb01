"""The least that a user of pyganak would write to count a competition file: bare_ganak.py FILE."""

import gzip
import sys

import pyganak

clauses = [[]]
weights = {}
shown = None
with (gzip.open if sys.argv[1].endswith(".gz") else open)(sys.argv[1], "rt", errors="replace") as file:
    for words in map(str.split, file):
        if words[:3] == ["c", "p", "weight"]:
            top, _, bottom = words[4].partition("/")
            weights[int(words[3])] = float(top) / float(bottom or 1)
        elif words[:3] == ["c", "p", "show"] or words[:2] == ["c", "ind"]:
            shown = (shown or set()) | set(map(int, words[3 if words[1] == "p" else 2 : -1]))
        elif words[:1] == ["p"]:
            n = int(words[2])
        elif words[:1] == ["%"]:
            break
        elif words and not words[0].startswith("c"):
            clauses[-1] += map(int, words)
            if not clauses[-1][-1]:
                clauses[-1].pop()
                clauses.append([])

sys.set_int_max_str_digits(0)
counter = pyganak.WeightedCounter() if weights else pyganak.Counter()
counter.new_vars(n)
counter.add_clauses(clauses[:-1])
if shown is not None:
    counter.set_sampling_set(sorted(shown))
for literal, weight in weights.items():
    if shown is None or abs(literal) in shown:
        counter.set_lit_weight(literal, weight)
print(counter.count())
