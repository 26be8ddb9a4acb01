"""The learners by their names on the command line."""

from __future__ import annotations

import inspect
from typing import Any

from localicl.errors import InputError, unknown
from localicl.learners.base import Learner
from localicl.learners.bayes import Bayes, FewestErrors, Gibbs
from localicl.learners.improper import FourierL1, FourierSolve, HalfspaceLP
from localicl.model.families import LocalClass

LEARNERS: dict[str, type[Learner]] = {
    kind.name: kind for kind in (Bayes, Gibbs, HalfspaceLP, FourierSolve, FourierL1, FewestErrors)
}


def settings_of(name: str) -> list[str]:
    if name not in LEARNERS:
        raise InputError(unknown("learner", name, LEARNERS))
    return list(inspect.signature(LEARNERS[name]).parameters)


def learner_named(name: str, family: LocalClass, **settings: Any) -> Learner:
    """With those of the settings that this learner has."""
    own = settings_of(name)
    given = settings | {"family": family}
    return LEARNERS[name](**{key: value for key, value in given.items() if key in own})
