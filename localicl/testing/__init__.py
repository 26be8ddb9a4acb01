"""Checks that any backend, ours or yours, can be put through. They need no test framework."""

from localicl.testing.contract import CHECKS, Report, check_backend, check_problem
from localicl.testing.known import check_counter
from localicl.testing.oracle import Oracle
from localicl.testing.problems import random_problem

__all__ = ["CHECKS", "Oracle", "Report", "check_backend", "check_counter", "check_problem", "random_problem"]
