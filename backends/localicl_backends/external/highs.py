"""HiGHS, through highspy."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.engine.protocol import LpSolver
from localicl.errors import BackendFailed
from localicl.linear.program import LinearProgram

#: With no crossover and no presolve, the interior point method stays central. The simplex method
#: follows if that leaves the status open.
METHODS = {
    "ipm": {"solver": "ipm", "run_crossover": "off"},
    "simplex": {"solver": "simplex"},
}


@dataclass(frozen=True)
class Highs(LpSolver):
    """The HiGHS linear programming solver."""

    name = "highs"
    requires = {"highspy": "highspy"}
    method: str = "ipm"

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"unknown method {self.method!r}; valid: {', '.join(METHODS)}")

    def solve(self, program: LinearProgram) -> tuple[Array, Array] | None:
        import highspy

        presolve = "off" if program.central else "on"
        for method in dict.fromkeys([self.method, "simplex"]):
            solver = _loaded(program, {"output_flag": False, "presolve": presolve, **METHODS[method]})
            solver.run()
            status = solver.getModelStatus()
            if status == highspy.HighsModelStatus.kOptimal:
                solution = solver.getSolution()
                return np.array(solution.col_value), np.array(solution.row_dual)
            if status == highspy.HighsModelStatus.kInfeasible:
                return None
        raise BackendFailed(f"it ended with the status {solver.modelStatusToString(status)}")

    def mps(self, program: LinearProgram) -> str:
        import highspy

        solver = _loaded(program, {"output_flag": False})
        for column in range(len(program.cost)):
            solver.passColName(column, f"V{column + 1}")
        for row in range(len(program.row_low)):
            solver.passRowName(row, f"R{row + 1}")
        with TemporaryDirectory() as folder:
            path = Path(folder, "localicl.mps")  # It takes the format from the name.
            if solver.writeModel(str(path)) == highspy.HighsStatus.kError:
                raise BackendFailed("it could not write the program")
            # Its name for the objective depends on whether there are costs.
            return re.sub(r"\b(?:NoObj|Obj  )", "COST ", path.read_text())


def _loaded(program: LinearProgram, options: dict[str, Any]) -> Any:
    import highspy

    solver = highspy.Highs()
    width = len(program.cost)
    matrix = (program.starts[:-1].astype(np.int32), program.columns.astype(np.int32), program.entries)
    statuses = [solver.setOptionValue(key, value) for key, value in options.items()] + [
        solver.addVars(width, np.full(width, -program.box), np.full(width, program.box)),
        solver.changeColsCost(width, np.arange(width, dtype=np.int32), program.cost),
        solver.addRows(
            len(program.row_low), program.row_low, program.row_high, len(program.entries), *matrix
        ),
    ]
    # It raises nothing, and would go on to solve whatever part it had accepted.
    if any(status != highspy.HighsStatus.kOk for status in statuses):
        raise BackendFailed("it rejected or altered the program")
    return solver
