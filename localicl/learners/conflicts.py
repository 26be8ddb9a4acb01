"""Saying why no description fits."""

from __future__ import annotations

import numpy as np

from localicl.compile.formula import likelihood, prior_formula
from localicl.engine.backend import Backend
from localicl.errors import Inconsistent, setting
from localicl.model.problem import Problem


def empty_prior() -> Inconsistent:
    return Inconsistent("the prior's constraints allow no description")


def inconsistency(problem: Problem, backend: Backend) -> Inconsistent:
    """It names a minimal conflict among the examples that cannot be wrong."""
    from localicl.engine.sat import conflict

    weights = likelihood(problem)[0]
    is_certain = np.array([not wrong for wrong, _ in weights.pairs])[weights.index]
    certain = np.flatnonzero(is_certain)
    rows = certain[conflict(problem.take(certain), backend)].tolist() if len(certain) else []
    if not rows and problem.input_likelihoods:
        return Inconsistent("no description that fits could have given these inputs, by the class's factors")
    if not rows:
        return empty_prior()
    if problem.example_names:
        named = ", ".join(problem.example_names[row] for row in rows)
    else:
        named = ", ".join(str(row + 1) for row in rows) + " (counting from 1)"
    claim = f"examples {named} cannot all hold" if len(rows) > 1 else f"example {named} cannot hold"
    if len(prior_formula(problem).hard):
        claim += " under the prior"
    advice = f"If labels may be wrong, set noise, as in {setting('noise', 0.05)}"
    if problem.is_noisy:
        advice = "Their noise rates say that these labels cannot be wrong"
    return Inconsistent(f"no description fits the context: {claim}. {advice}", rows)
