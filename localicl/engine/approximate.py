"""Questions as approximate counts, with the user's epsilon and delta holding for each final answer."""

from __future__ import annotations

import hashlib
import math
from dataclasses import replace

import numpy as np

from localicl.compile.encode import error_counter
from localicl.engine.counting import CALL_WORK, checked_count, extended, weighed, with_errors
from localicl.engine.protocol import ApproximateCounter
from localicl.engine.session import Estimates, Session
from localicl.errors import BackendFailed
from localicl.model.functions import NO_FUNCTIONS, Functions
from localicl.runtime.threads import spread


class ApproximateSession(Session):
    backend: ApproximateCounter

    def _profile(self, event: Functions, epsilon: float, delta: float) -> list[int]:
        """Counts for each number of errors, all within 1 + epsilon with probability 1 - delta."""
        cnf, digits = error_counter(self.formula)
        counter, errors = (extended(cnf, event), digits), range(len(self.formula.soft) + 1)
        backend = replace(self.backend, epsilon=epsilon, delta=delta / len(errors))

        def one(j: int) -> int:
            seed = hashlib.sha256(repr((self.seed, j, list(event))).encode()).digest()
            return checked_count(backend, with_errors(counter, j), int.from_bytes(seed[:4]) >> 1)

        return spread("counting", one, errors, CALL_WORK)

    def profile(self) -> list[int]:
        return self._profile(NO_FUNCTIONS, self.backend.epsilon, self.backend.delta)

    def total(self) -> int:
        return weighed(self.formula, self.profile())

    def is_zero(self) -> bool:
        """Satisfiability is decided exactly, and needs no count."""
        from localicl.engine.sat import is_satisfiable

        return not is_satisfiable(self.formula)

    def estimates(self, queries: Functions) -> Estimates:
        """p = a / (a + b). With a and b each within sqrt(1 + epsilon), a / b is within 1 + epsilon."""
        slack = 1 + self.backend.epsilon
        epsilon, delta = math.sqrt(slack) - 1, self.backend.delta / 2

        def mass(side: tuple[int, int]) -> int:
            return weighed(
                self.formula, self._profile(queries.take([side[0]]).agreeing(side[1]), epsilon, delta)
            )

        masses = spread("queries", mass, [(i, y) for i in range(len(queries)) for y in (0, 1)], CALL_WORK)
        pairs = list(zip(masses[::2], masses[1::2]))
        if not all(map(sum, pairs)):
            raise BackendFailed(f"{self.backend.name} found no model of a satisfiable formula")
        zero, one = np.array([(b / (a + b), a / (a + b)) for b, a in pairs]).reshape(-1, 2).T
        low, high = one / (one + zero * slack), one * slack / (one * slack + zero)
        return Estimates(one, low, high, confidence=1 - self.backend.delta)
