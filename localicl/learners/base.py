"""What all learners share: settings in the constructor, data in `fit`, as scikit-learn expects."""

from __future__ import annotations

import inspect
import sys
import warnings
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np

from localicl.arrays import Array
from localicl.errors import InputError, LocalICLWarning, NotFitted, brief, unknown
from localicl.model.families import LocalClass, checked_family, functions_of
from localicl.model.functions import Functions
from localicl.model.inputs import decode_labels, read_labels, read_repeats, read_sample_weights
from localicl.model.problem import Problem


class Learner:
    name: ClassVar[str]
    family: LocalClass
    #: False if the learner's program has no solution.
    feasible_ = True
    classes_: Array
    n_features_in_: int
    feature_names_in_: Array
    _backend_name: str
    #: The columns of the data frame that it was fitted on, if any.
    _columns: list[Any]

    def _configure(self, **settings: Any) -> None:
        """Keeps the settings as given, since `clone` checks that, once they are known to be good."""
        checked_family(settings["family"])
        vars(self).update(settings)

    @property
    def backend_name(self) -> str:
        return self._backend_name

    @property
    def guarantee(self) -> str:
        """What its last labels promise. Only those from a posterior say anything certain of p_S(x)."""
        return "estimate"

    @property
    def routes(self) -> list[str]:
        """The methods that did the work."""
        return [self.backend_name]

    def _learn(self, problem: Problem) -> None:
        raise NotImplementedError

    def _labels(self, queries: Functions) -> Array:
        raise NotImplementedError

    def _examples(self, X: Any, y: Any, sample_weight: Any, noise: Any = None) -> tuple[Problem, Array]:
        """The examples, each as often as it weighs, and the two values that their labels are written in."""
        problem = Problem.of(self.family, X, y).assuming(noise)
        count = len(problem.labels)
        if sample_weight is not None:
            problem = problem.take(np.arange(count).repeat(read_repeats(sample_weight, count)))
        return problem, read_labels(y, (count,))[1]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A `sample_weight` is a whole number, and repeats its example."""
        return self._fit(X, *self._examples(X, y, sample_weight))

    def _fit(self, X: Any, problem: Problem, classes: Array) -> Self:
        self.fit_problem(problem)
        self.classes_ = classes
        self._columns = list(getattr(X, "columns", ()))
        if self._columns and all(isinstance(name, str) for name in self._columns):
            self.feature_names_in_ = np.array(self._columns, object)
        return self

    def fit_problem(self, problem: Problem, warn: bool = True) -> Self:
        """Fits a whole problem of this learner's class. Its noise and prior hold unless they are set here."""
        if type(problem.family) is not type(self.family) or problem.n != self.family.n:
            raise InputError(
                f"the problem's class is {problem.family!r}, but the learner's is {self.family!r}"
            )
        for fitted in ("classes_", "feature_names_in_"):
            vars(self).pop(fitted, None)
        self._columns = []
        self._learn(problem)
        self.classes_ = np.array(problem.classes)
        self.n_features_in_ = getattr(self.family, "dimension", self.family.n)
        if warn and not self.feasible_:
            warnings.warn(
                f"{type(self).__name__} found that nothing fits the context, so it predicts 0 everywhere; "
                "for noisy labels use FourierL1 or Bayes",
                LocalICLWarning,
                stacklevel=2,
            )
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in vars(self)

    def _check_columns(self, data: Any, what: str) -> None:
        if self._columns and list(getattr(data, "columns", self._columns)) != self._columns:
            raise InputError(
                f"{what} has the columns {brief(list(data.columns))}, not {brief(self._columns)}"
            )

    def _queries(self, Q: Any) -> Functions:
        if not self.__sklearn_is_fitted__():
            raise _not_fitted(f"call fit before asking {type(self).__name__} anything")
        self._check_columns(Q, "Q")
        return functions_of(self.family, Q, "Q")

    def predict(self, Q: Any) -> Array:
        """A label for each query, in the encoding that `fit` was given."""
        return decode_labels(self._labels(self._queries(Q)), self.classes_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of labels that are predicted rightly."""
        labels = self._labels(self._queries(X))
        weights = None if sample_weight is None else read_sample_weights(sample_weight, len(labels))
        return float(np.average(labels == read_labels(y, labels.shape)[0], weights=weights))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **settings: Any) -> Self:
        known = self.get_params()
        if strangers := sorted(settings.keys() - known.keys()):
            raise InputError(unknown("parameter", strangers[0], known))
        self.__dict__ = vars(type(self)(**known | settings))
        return self

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it is there to import."""
        utils = import_module("sklearn.utils")
        tags = utils.Tags("classifier", utils.TargetTags(required=True))
        tags.classifier_tags = utils.ClassifierTags(multi_class=False)
        tags.input_tags.sparse = True
        return tags

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        given = [f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(defaults[k].default)]
        return f"{type(self).__name__}({', '.join(given)})"


def _not_fitted(message: str) -> NotFitted:
    """It is scikit-learn's error as well, for any program that has loaded that and so could catch it."""
    if "sklearn" not in sys.modules:
        return NotFitted(message)
    bases = (NotFitted, import_module("sklearn.exceptions").NotFittedError)
    error: NotFitted = type("NotFitted", bases, {"__reduce__": lambda _: (_not_fitted, (message,))})(message)
    return error
