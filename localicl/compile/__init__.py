"""A problem as something to solve: a weighted sum, a CNF, features or a linear program."""
