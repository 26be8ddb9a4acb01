"""DIMACS CNF. Only `problems` imports NumPy, so that a counter can start on a file before that loads."""
