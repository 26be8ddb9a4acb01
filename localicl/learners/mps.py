"""The improper learners' linear programs, for other people's solvers."""

from __future__ import annotations

from localicl.engine.config import resolve_lp
from localicl.errors import InputError, unknown
from localicl.linear.fourier import features_of
from localicl.linear.program import halfspace_program, l1_program
from localicl.model.problem import Problem
from localicl.runtime.worker import isolated


def to_mps(problem: Problem, learner: str = "lp") -> str:
    """The program of the learner "lp" or "l1" in MPS format, with the columns V1... and the rows R1..."""
    if learner == "lp":
        program = halfspace_program(problem.family, problem.examples, problem.labels)
    elif learner == "l1":
        program = l1_program(features_of(problem.examples), problem.labels)
    else:
        raise InputError(unknown("learner with a linear program,", learner, ["lp", "l1"]))
    solver = resolve_lp("highs")
    return isolated(solver.name, solver.mps, program)
