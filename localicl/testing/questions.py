"""Every question that a backend claims to answer on one small problem, against brute force."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from localicl.engine.backend import CERTAIN, DEFAULT_TOLERANCE
from localicl.engine.calls import count_interval
from localicl.engine.protocol import Backend
from localicl.errors import BackendUnsuitable, Inconsistent
from localicl.learners.answers import Probabilities
from localicl.learners.posterior import Posterior
from localicl.model.problem import Problem
from localicl.numbers import log2, rounded
from localicl.testing.oracle import Oracle

#: The relative error that an exact answer may have as a float.
FLOAT_ERROR = 1e-9
#: A bounding backend is also asked with this tolerance, at which it really leaves something out.
LOOSE_TOLERANCE = 0.2
#: The number of most probable descriptions that are asked for.
BEST = 3


@dataclass(repr=False)
class Report:
    """The cases that a backend answered rightly, and those that it declined, each with its reason."""

    answered: list[str] = field(default_factory=list)
    declined: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Report: {len(self.answered)} cases answered, {len(self.declined)} declined>"

    def __str__(self) -> str:
        return "\n".join([repr(self), *(f"declined {case}: {why}" for case, why in self.declined.items())])

    def add(self, other: Report, problem: str = "") -> None:
        where = f" ({problem})" if problem else ""
        self.answered += [case + where for case in other.answered]
        self.declined |= {case + where: why for case, why in other.declined.items()}

    @contextmanager
    def asking(self, backend: Backend, case: str, is_optional: bool = False) -> Iterator[None]:
        """A backend that claims to be general may decline only what is optional."""
        try:
            yield
        except BackendUnsuitable as error:
            if backend.capabilities.general and not is_optional:
                raise
            self.declined[case] = str(error)
        else:
            self.answered.append(case)


def expect(holds: object, what: str, got: object = None, wanted: object = None) -> None:
    if not holds:
        raise AssertionError(f"{what} is wrong" if got is None else f"{what} is wrong: {got}, not {wanted}")


def check_total(backend: Backend, what: str, got: Fraction | int, wanted: Fraction | int) -> None:
    holds = got == wanted
    if backend.capabilities.guarantee == "pac":
        low, high = count_interval(rounded(got), vars(backend)["epsilon"], FLOAT_ERROR)
        holds = low <= rounded(wanted) <= high
    expect(holds, what, log2(got), f"{log2(wanted)} (as logarithms)")


def _check_chances(answer: Probabilities, wanted: list[Fraction], tolerance: float) -> None:
    p = np.array(wanted, float)
    if answer.guarantee == "exact":
        complement = np.array([1 - chance for chance in wanted], float)
        is_close = np.allclose([answer.p, answer.complement], [p, complement], rtol=FLOAT_ERROR, atol=1e-100)
        expect(is_close, "p", answer.p, p)
    elif answer.guarantee == "bounds":
        for low, chance, high in zip(answer.low.tolist(), wanted, answer.high.tolist(), strict=True):
            expect(low <= chance <= high, "a pair of bounds", (low, high), f"around {float(chance)}")
            expect(high - low <= tolerance, "the width of bounds", high - low, f"at most {tolerance}")
    else:
        room = 1e-12 if answer.standard_error is None else 3 * answer.standard_error + 0.005
        expect(((answer.low - room <= p) & (p <= answer.high + room)).all(), "an interval", answer.p, p)


def _check_evidence(posterior: Posterior, evidence: Fraction) -> None:
    guarantee = posterior.backend.capabilities.guarantee
    if guarantee != "bounds":
        check_total(posterior.backend, "the evidence", posterior.evidence(), evidence)
    if evidence and guarantee in CERTAIN:
        low, high = posterior.evidence_bounds()
        expect(Fraction(low) <= evidence <= Fraction(high), "a bound on the evidence", (low, high), evidence)
        room = FLOAT_ERROR + 2 * DEFAULT_TOLERANCE
        expect(math.isclose(posterior.log_evidence(), log2(evidence), abs_tol=room), "log_evidence")


def _check_predictions(posterior: Posterior, oracle: Oracle, tolerance: float) -> None:
    try:
        answer = posterior.predict()
    except Inconsistent:
        expect(not oracle.total, "calling the context inconsistent")
        return
    expect(oracle.total, "answering without a posterior")
    predictives = oracle.predictives
    _check_chances(answer, predictives, tolerance)
    _check_chances(posterior.marginals(), oracle.marginals, tolerance)
    if answer.guarantee == "exact":
        labels = [2 * p >= 1 for p in predictives]
        expect(answer.labels.tolist() == labels, "a label", answer.labels, predictives)


def check_best(posterior: Posterior, oracle: Oracle) -> None:
    rows, chances = posterior.most_probable(BEST)
    descriptions = list(map(tuple, rows.tolist()))
    got = sorted((oracle.weights.get(w, 0) / oracle.total for w in set(descriptions)), reverse=True)
    wanted = sorted((weight / oracle.total for weight in oracle.weights.values()), reverse=True)[:BEST]
    # Floats cannot order weights that differ only in their last digits.
    is_best = len(got) == len(wanted) and all(abs(a - b) <= b / 10**9 for a, b in zip(got, wanted))
    expect(is_best, "the choice of the most probable", descriptions, "the heaviest")
    is_close = np.allclose(chances, np.array(wanted, float), rtol=10 * FLOAT_ERROR, atol=1e-100)
    expect(is_close, "a chance of the most probable", chances, wanted)


def check_problem(backend: Backend, problem: Problem, oracle: Oracle | None = None) -> Report:
    """Raises AssertionError at the first wrong answer."""
    can = backend.capabilities
    oracle = oracle or Oracle(problem)
    posterior = Posterior(problem, backend)
    report = Report()
    if can.totals:
        # A backend that bounds need not give integers.
        with report.asking(backend, "the count", is_optional=can.guarantee == "bounds"):
            check_total(backend, "the count", posterior.count(), oracle.profile[0])
        if oracle.evidence is not None:
            with report.asking(backend, "the evidence"):
                _check_evidence(posterior, oracle.evidence)
        with report.asking(backend, "the profile", is_optional=can.guarantee == "bounds"):
            for got, wanted in zip(posterior.error_profile(), oracle.profile, strict=True):
                check_total(backend, "the profile", got, wanted)
    with report.asking(backend, "predictions"):
        _check_predictions(posterior, oracle, DEFAULT_TOLERANCE)
        if can.guarantee == "bounds":
            loose = Posterior(problem, backend, tolerance=LOOSE_TOLERANCE)
            _check_predictions(loose, oracle, LOOSE_TOLERANCE)
    if not oracle.total or "predictions" in report.declined:
        return report
    if can.guarantee == "exact":
        with report.asking(backend, "fractions"):
            expect(posterior.fractions() == oracle.predictives, "a fraction")
            expect(posterior.marginals(fractions=True).fractions == oracle.marginals, "an exact marginal")
    if can.samples:
        with report.asking(backend, "draws"):
            expect(all(tuple(w) in oracle.weights for w in posterior.sample(2).tolist()), "a draw")
    return report
