"""One answer from those to queries that were each asked of a posterior of their own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from localicl.engine.backend import GUARANTEES
from localicl.learners.answers import Probabilities


def joined_answers(answers: Sequence[Probabilities], names: Sequence[str]) -> Probabilities:
    """It has the weakest of their guarantees."""
    weakest = max(answers, key=lambda answer: GUARANTEES.index(answer.guarantee))
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(answer, name) for answer in answers])
        for name in ("p", "complement", "low", "high")
    }
    errors = [np.zeros(1) if answer.standard_error is None else answer.standard_error for answer in answers]
    return Probabilities(
        weakest.guarantee,
        weakest.backend,
        confidence=weakest.confidence,
        fractions=[fraction for answer in answers for fraction in answer.fractions or ()] or None,
        standard_error=None if weakest.standard_error is None else np.concatenate(errors),
        routes=list(dict.fromkeys(route for answer in answers for route in answer.routes)),
        names=names,
        **arrays,
    )
