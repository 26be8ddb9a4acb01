"""Questions as approximate counts, with the user's epsilon and delta holding for each final answer."""

from __future__ import annotations

import hashlib
import math

import numpy as np

from localicl.caching import cached_property
from localicl.compile.encode import error_counter, extended, to_cnf, with_errors
from localicl.engine.calls import Count, as_rounded, checked_count, quick_count, shares
from localicl.engine.counting import CALL_WORK
from localicl.engine.profiles import has_one_rate, weighed
from localicl.engine.protocol import ApproximateCounter
from localicl.engine.session import Estimates, Session
from localicl.errors import BackendFailed
from localicl.model.functions import NO_FUNCTIONS, Functions
from localicl.numbers import Rounded
from localicl.runtime.threads import spread


class ApproximateSession(Session):
    backend: ApproximateCounter

    def _seed(self, event: Functions, errors: int = 0) -> int:
        """Each count has its own, so that they err independently. A plain count has the user's."""
        if not len(event) and not errors:
            return self.seed
        digest = hashlib.sha256(repr((self.seed, errors, list(event))).encode()).digest()
        return int.from_bytes(digest[:4]) >> 1

    def _profile(self, counter: ApproximateCounter, event: Functions) -> list[int]:
        """Counts for each number of errors. They keep the counter's promise together, if it can tighten."""
        cnf, digits = error_counter(self.formula)
        cnf = extended(cnf, event)
        entries = len(self.formula.soft) + 1
        tighter = counter.tightened(counter.epsilon, counter.delta / entries)

        def entry(errors: int) -> int:
            return checked_count(tighter, with_errors(cnf, digits, errors), self._seed(event, errors))

        return spread("counting", entry, range(entries), CALL_WORK)

    @cached_property
    def _by_profiles(self) -> bool:
        """A profile serves one noise rate, and keeps the promise only if each count makes a tighter one."""
        counter = self.backend
        can_tighten = counter.tightened(counter.epsilon, counter.delta / 2).delta < counter.delta
        return has_one_rate(self.formula) and can_tighten and not counter.capabilities.weights

    def _mass(self, counter: ApproximateCounter, event: Functions) -> Count:
        """The total over the w on which the event is 1."""
        if self._by_profiles:
            return weighed(self.formula, self._profile(counter, event))
        return quick_count(counter, extended(to_cnf(self.formula), event), self._seed(event))

    def profile(self) -> list[int]:
        return self._profile(self.backend, NO_FUNCTIONS)

    @cached_property
    def _total(self) -> Count:
        return self._mass(self.backend, NO_FUNCTIONS)

    def total(self) -> int:
        return self._total if isinstance(self._total, int) else round(self._total.value)

    def rounded_total(self) -> Rounded:
        return as_rounded(self._total)

    def is_zero(self) -> bool:
        """Satisfiability is decided exactly, and needs no count."""
        from localicl.engine.sat import is_satisfiable

        return not is_satisfiable(self.formula)

    def estimates(self, queries: Functions) -> Estimates:
        """p = a / (a + b). With a and b each within sqrt(1 + epsilon), a / b is within 1 + epsilon.

        A counter whose promise is fixed gives a wider interval, with less confidence.
        """
        counter = self.backend.tightened(math.sqrt(1 + self.backend.epsilon) - 1, self.backend.delta / 2)
        events = [queries.take([i]).agreeing(label) for i in range(len(queries)) for label in (0, 1)]
        masses = spread("queries", lambda event: self._mass(counter, event), events, CALL_WORK)
        pairs = list(zip(masses[::2], masses[1::2]))
        if any(not as_rounded(zeros).value and not as_rounded(ones).value for zeros, ones in pairs):
            raise BackendFailed(f"{self.backend.name} found no model of a satisfiable formula")
        rounding = max((as_rounded(mass).error for mass in masses), default=0)
        slack = ((1 + counter.epsilon) * (1 + rounding)) ** 2
        zero, one = np.array([shares(*pair) for pair in pairs]).reshape(-1, 2).T
        low = one / (one + zero * slack)
        high = one * slack / (one * slack + zero)
        return Estimates(one, low, high, confidence=max(1 - 2 * counter.delta, 0))
