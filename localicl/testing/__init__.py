"""Checks that any backend, ours or yours, can be put through. They need no test framework."""

from localicl.testing.contract import CHECKS, check_backend, check_problem
from localicl.testing.oracle import Oracle
from localicl.testing.problems import random_problem

__all__ = ["CHECKS", "Oracle", "check_backend", "check_problem", "random_problem"]
