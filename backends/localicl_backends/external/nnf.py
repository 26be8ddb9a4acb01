"""A session on the circuit that d4 compiles."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

import numpy as np

from localicl.caching import cached_property
from localicl.compile.cnf import Cnf
from localicl.compile.encode import to_cnf
from localicl.engine.calls import checked_count
from localicl.engine.workload import Workload
from localicl.numbers import Rounded, log2, rounded
from localicl.runtime.stopwatch import solver_running
from localicl.runtime.worker import isolated
from localicl_backends.external.smoothing import NO_LEAF, read_nnf
from localicl_backends.shared.circuit.gates import Circuit, preamble
from localicl_backends.shared.circuit.session import CircuitSession

#: In d4's format, the circuits that are always false and always true.
_FALSE = "f 1 0"
_TRUE = "t 1 0"


class NnfSession(CircuitSession):
    backend: Any
    _only_counts = False
    _compile_seconds = 0.0

    def expect(self, workload: Workload) -> None:
        """A bare count is quicker without a circuit."""
        is_total = workload.queries is None and not workload.best
        self._only_counts = is_total and self.formula.is_plain and "circuit" not in vars(self)

    @cached_property
    def _cnf(self) -> Cnf:
        return to_cnf(self.formula)

    @property
    def variables(self) -> int:
        return self._cnf.n

    def opening_seconds(self) -> float:
        return self._compile_seconds

    @cached_property
    def _count(self) -> int:
        return checked_count(self.backend, self._cnf, self.seed)

    def total(self) -> int:
        return self._count if self._only_counts else super().total()

    def log_total(self) -> float:
        return log2(self._count) if self._only_counts else super().log_total()

    def rounded_total(self) -> Rounded:
        return Rounded(rounded(self._count)) if self._only_counts else super().rounded_total()

    def compile(self) -> Circuit:
        formula = self.formula
        cnf = self._cnf
        start = time.monotonic()
        if cnf.is_plainly_false:
            text = _FALSE
        elif not cnf.clauses:
            text = _TRUE
        else:
            with solver_running():
                text = isolated(self.backend.name, self.backend.compile, replace(cnf, weights={}))
        # Auxiliary variables are determined and weigh 1, so they need no leaves.
        pairs = np.full(cnf.n + 2, NO_LEAF)
        bits = np.arange(formula.n) if formula.shown is None else np.flatnonzero(formula.shown)
        pairs[bits + 1] = bits
        if len(formula.soft) and cnf.support:
            pairs[cnf.support[formula.n :]] = formula.n + formula.penalties.index
        circuit = read_nnf(text, formula.n, pairs, preamble(formula))
        self._compile_seconds = time.monotonic() - start
        return circuit
