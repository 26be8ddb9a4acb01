"""A model counter with a common fault, for `compare` to find: it forgets variables that no clause has."""

import sys


def count(clauses, variables):
    if [] in clauses:
        return 0
    if not clauses:
        return 2**variables
    chosen = min(clauses, key=len)[0]
    return sum(
        count([[x for x in clause if x != -true] for clause in clauses if true not in clause], variables - 1)
        for true in (chosen, -chosen)
    )


with open(sys.argv[1]) as file:
    clauses = [list(map(int, line.split()[:-1])) for line in file if line[0] not in "cp\n"]
used = {abs(literal) for clause in clauses for literal in clause}
print("s mc", count(clauses, len(used)))
