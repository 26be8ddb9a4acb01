"""What a posterior answers with, and how each guarantee turns a session's weights into that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.engine.backend import Guarantee
from localicl.engine.session import UNIT_ROUNDOFF, Precision, Session, at_precision
from localicl.learners.margins import signs
from localicl.model.functions import UNSET, Functions

#: A float that is this near to 1/2, or within its session's rounding, is not trusted to give the label.
NEAR_HALF = 1e-11
BELOW_HALF = float(np.nextafter(0.5, 0))
#: Room for the few operations that make an interval, and for weights that underflowed.
_OWN_ROUNDING = 8 * UNIT_ROUNDOFF
_UNDERFLOW = 1e-280

#: The (queries, 2) weights of 0 and 1 from a session, at a precision.
Ask = Callable[[Session, Precision], Array]


@dataclass(frozen=True, eq=False, repr=False)
class Probabilities:
    """Probabilities that queries, or bits, are 1, with what is guaranteed of them."""

    guarantee: Guarantee
    backend: str
    p: Array
    #: 1 - p, with its own relative accuracy.
    complement: Array
    #: Both are p if exact. They are certain for bounds, hold with `confidence` if pac, and else loosely.
    low: Array
    high: Array
    confidence: float | None = None
    fractions: list[Fraction] | None = None
    standard_error: Array | None = None
    diagnostics: dict[str, float] = field(default_factory=dict)
    #: The methods that did the work.
    routes: Sequence[str] = ()
    #: What each entry is of, where the problem has names for that.
    names: Sequence[str] = ()

    @property
    def labels(self) -> Array:
        """The Bayes labels: 1 iff p >= 1/2. Bounds that cannot rule out a tie give 1, as a tie does."""
        labels: Array = ((self.high if self.guarantee == "bounds" else self.p) >= 0.5).astype(int)
        return labels

    @property
    def settled(self) -> Array:
        """Whether each interval leaves only one Bayes label."""
        is_one = self.low > 0.5 if self.guarantee == "bounds" else self.low >= 0.5
        settled: Array = is_one | (self.high < 0.5)
        return settled

    def to_frame(self) -> Any:
        from localicl.formats.frames import data_frame

        columns: dict[str, Any] = {"p": self.p, "low": self.low, "high": self.high, "label": self.labels}
        optional = {
            "settled": self.settled,
            "standard_error": self.standard_error,
            "fraction": self.fractions,
        }
        columns |= {name: values for name, values in optional.items() if values is not None}
        frame = data_frame(columns, index=list(self.names) or None)
        frame.attrs.update(guarantee=self.guarantee, backend=self.backend, routes=list(self.routes))
        return frame

    def __repr__(self) -> str:
        p = np.array2string(self.p, precision=4, separator=", ", threshold=8, max_line_width=200)
        return f"Probabilities(p={p}, guarantee={self.guarantee!r}, routes={list(self.routes)})"


def probabilities(
    session: Session, queries: Functions, ask: Ask, fractions: bool, decide: bool
) -> Probabilities:
    """With `decide`, floats near 1/2 are put on their true side of it."""
    facts: dict[str, Any]
    guarantee = session.guarantee
    if guarantee == "bounds":
        facts = _bounded(session, queries, _odds(session, ask, Precision.FLOAT))
    elif guarantee != "exact":
        estimates = session.estimates(queries)
        facts = {**vars(estimates), "complement": 1 - estimates.p}
    elif fractions:
        odds = _odds(session, ask, Precision.EXACT)
        facts = _exact(session, odds, lambda rows: odds[rows, 1] - odds[rows, 0])
        facts["fractions"] = [Fraction(one, zero + one) for zero, one in odds.tolist()]
    else:
        odds = _odds(session, ask, Precision.FLOAT)
        decide = decide and not session.floats_decide
        facts = _exact(session, odds, (lambda rows: signs(session, queries.take(rows))) if decide else None)
    return Probabilities(session.guarantee, session.backend.name, routes=session.routes, **facts)


def _odds(session: Session, ask: Ask, precision: Precision) -> Array:
    odds: Array = np.asarray(ask(session, precision), precision.dtype)
    session.checked(odds.ravel(), 2 * np.arange(len(odds) + 1), precision)
    return odds


def _exact(session: Session, odds: Array, signs_of: Callable[[Array], Array] | None) -> dict[str, Any]:
    complement, p = at_precision(odds, Precision.FLOAT).T
    if signs_of and len(near := (abs(p - 0.5) < max(NEAR_HALF, session.rounding)).nonzero()[0]):
        p[near] = _on_side(p[near], signs_of(near))
        complement[near] = 1 - p[near]
    return {"p": p, "complement": complement, "low": p, "high": p, "confidence": 1.0}


def _on_side(p: Array, sides: Array) -> Array:
    """Floats near 1/2, moved to the side of it that the signs of their true differences say."""
    return np.where(sides == 0, 0.5, np.where(sides > 0, np.maximum(p, 0.5), np.minimum(p, BELOW_HALF)))


def _bounded(session: Session, queries: Functions, odds: Array) -> dict[str, Any]:
    """All that the session left out may lie on either side of each query."""
    complement, p = at_precision(odds, Precision.FLOAT).T
    missing = session.missing
    rounding = session.rounding
    slack = 2 * rounding * complement / (1 - rounding) + _OWN_ROUNDING
    low = p * (1 - slack) * (1 - missing) - _UNDERFLOW
    high = (p * (1 - missing) + missing) * (1 + _OWN_ROUNDING) + p * slack + _UNDERFLOW
    constants = queries.constants
    low, high = (np.where(constants == UNSET, side.clip(0, 1), constants) for side in (low, high))
    return {"p": p, "complement": complement, "low": low, "high": high, "confidence": 1.0}
