"""What all learners share: settings in the constructor, data in `fit`, as scikit-learn expects."""

from __future__ import annotations

import inspect
import warnings
from typing import Any, ClassVar, Self

import numpy as np

from localicl.arrays import Array
from localicl.errors import InputError, LocalICLWarning, NotFitted, brief, unknown
from localicl.model.families import LocalClass, checked_family, functions_of
from localicl.model.functions import Functions
from localicl.model.inputs import read_labels
from localicl.model.problem import Problem


class Learner:
    name: ClassVar[str]
    family: LocalClass
    #: False if the learner's program has no solution.
    feasible_ = True
    #: What a bare label promises. A Gibbs label is an exact draw; the others say nothing certain of p_S(x).
    guarantee: ClassVar[str] = "estimate"
    backend_name: str
    _columns: list[Any]

    def _configure(self, **settings: Any) -> None:
        """Keeps the settings as given, since `clone` checks that, once they are known to be good."""
        checked_family(settings["family"])
        vars(self).update(settings)

    def _problem(self, X: Any, y: Any) -> Problem:
        return Problem.of(self.family, X, y)

    def _learn(self, problem: Problem) -> None:
        raise NotImplementedError

    def _labels(self, queries: Functions) -> Array:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        self.fit_problem(problem := self._problem(X, y))
        self._columns = list(getattr(X, "columns", ()))
        self.classes_ = read_labels(y, (len(problem.labels),))[1]
        return self

    def fit_problem(self, problem: Problem, warn: bool = True) -> Self:
        """Fits a whole problem, whose own noise rate and prior then hold."""
        vars(self).pop("classes_", None)
        self._columns = []
        self._learn(problem)
        self.classes_ = np.array(problem.classes)
        if warn and not self.feasible_:
            message = (
                f"{type(self).__name__} found that nothing fits the context, so it predicts 0 everywhere"
            )
            warnings.warn(
                f"{message}; for noisy labels use FourierL1 or Bayes", LocalICLWarning, stacklevel=2
            )
        return self

    def _queries(self, Q: Any) -> Functions:
        if "classes_" not in vars(self):
            raise NotFitted(f"call fit before asking {type(self).__name__} anything")
        if self._columns and list(getattr(Q, "columns", self._columns)) != self._columns:
            raise InputError(f"Q has the columns {brief(list(Q.columns))}, but X had {brief(self._columns)}")
        return functions_of(self.family, Q, "Q")

    def predict(self, Q: Any) -> Array:
        """A label for each query, in the encoding that `fit` was given."""
        labels = self._labels(self._queries(Q))
        predictions: Array = self.classes_[labels.astype(int)]
        return predictions

    def score(self, X: Any, y: Any) -> float:
        """The share of labels that are predicted rightly."""
        labels = self._labels(self._queries(X))
        return float((labels == read_labels(y, labels.shape)[0]).mean())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **settings: Any) -> Self:
        for name in sorted(settings.keys() - self.get_params().keys()):
            raise InputError(unknown("parameter", name, self.get_params()))
        self.__dict__ = vars(type(self)(**self.get_params() | settings))
        return self

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it is there to import."""
        from importlib import import_module

        utils = import_module("sklearn.utils")
        tags = utils.Tags("classifier", utils.TargetTags(required=True))
        tags.classifier_tags = utils.ClassifierTags(multi_class=False)
        return tags

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        given = [f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(defaults[k].default)]
        return f"{type(self).__name__}({', '.join(given)})"
