"""scikit-learn's own checks. Their data is real-valued and of any width, so it is rounded and cut to ours."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

import localicl as li

BITS = 4
#: The start of the name of each check that asks for something else than we promise.
NOT_OURS = (
    # A bad setting is refused where it is written, and a prior needs no examples.
    "check_do_not_raise_errors_in_init",
    "check_estimators_empty_data_messages",
    "check_all_zero_sample_weights_error",
    # The class fixes the width, and the labels are 0/1 or ±1. One label alone need not settle every query.
    "check_n_features_in",
    "check_estimators_partial_fit_n_features",
    "check_classifiers_classes",
    "check_classifiers_train",
    "check_classifiers_one_label",
    # These expect scikit-learn's own words, or pass what cannot be rounded.
    "check_complex_data",
    "check_estimators_nan_inf",
    "check_classifiers_regression_target",
    "check_classifier_not_supporting_multiclass",
    "check_supervised_y_2d",
    "check_requires_y_none",
    "check_fit1d",
    "check_fit2d_predict1d",
    "check_array_api",
)


def ternary(X):
    X = np.asarray(X.toarray() if hasattr(X, "toarray") else X, float)
    return np.sign(np.rint(X[:, np.arange(BITS) % X.shape[1]]))


class Rounding:
    def _examples(self, X, y, *more):
        return super()._examples(ternary(X), np.asarray(y) % 2, *more)

    def _queries(self, Q):
        return super()._queries(ternary(Q))


class Bayes(Rounding, li.Bayes):
    pass


class FourierL1(Rounding, li.FourierL1):
    pass


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("model", [Bayes(li.BinarizedPerceptron(BITS), 0.1), FourierL1(li.Parity(BITS))])
def test_the_checks_that_apply(model):
    checks = [
        each for each in estimator_checks_generator(model) if not each[1].func.__name__.startswith(NOT_OURS)
    ]
    assert len(checks) >= 35
    for estimator, check in checks:
        check(estimator)
