"""A small executable counter that imitates the output, and the faults, of real ones.

    counter_script.py FORM FILE [FAULT...]

It reads `c p show` and `c p weight` if its form has a p or a w. It splits on variables, in fractions.
"""

import math
import sys
from fractions import Fraction

sys.set_int_max_str_digits(0)
form, path, *faults = sys.argv[1:]
kind, _, style = form.partition("-")
clauses = []
weights = {}
shown = None
with open(path) as file:
    for words in map(str.split, file):
        if words[:3] == ["c", "p", "weight"] and "w" in kind:
            weights[int(words[3])] = Fraction(words[4]) if style == "frac" else float(words[4])
        elif words[:3] == ["c", "p", "show"] and "p" in kind:
            shown = set(map(int, words[3:-1]))
        elif words[:1] == ["p"]:
            variables = set(range(1, int(words[2]) + 1))
        elif words and words[0] != "c":
            clauses.append(set(map(int, words[:-1])))
if "drops-unused" in faults:
    variables = {abs(literal) for clause in clauses for literal in clause}
if shown is None and "empty-by-default" in faults:
    shown = set()
if shown is None or (not shown and "empty-is-none" in faults):
    shown = variables
one = 1.0 if style.isdigit() else 1


def count(clauses, free):
    if not all(clauses):
        return 0
    if not clauses:
        return math.prod(weights.get(v, one) + weights.get(-v, one) for v in free)
    used = [abs(literal) for clause in sorted(clauses, key=len) for literal in clause]
    variable = next((v for v in used if v in free), used[0])
    sides = [
        weights.get(x, 1) * count([c - {-x} for c in clauses if x not in c], free - {variable})
        for x in (variable, -variable)
    ]
    return sum(sides) if variable in free else max(sides)


total = count(clauses, shown)
if "silent" not in faults:
    print("c s type", kind)
if style == "frac":
    print(f"c s exact arb frac {Fraction(total).numerator}/{Fraction(total).denominator}")
elif style == "approx":
    print("c s approx arb int", total)
elif style:
    print(f"c s exact double prec-sci {total:.{style}g}")
else:
    print("c s exact arb int", total)
