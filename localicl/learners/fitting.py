"""The noise rate with the greatest evidence."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from localicl.arrays import binary_entropy
from localicl.compile.formula import profile_formula
from localicl.engine.opening import open_session
from localicl.engine.workload import Workload
from localicl.learners.posterior import Posterior
from localicl.numbers import log2, to_fraction

#: A rate must be under 1/2. This one stands for labels that look like coin flips.
HIGHEST_RATE = 0.4999
#: The error profile is used if it takes at most so many seconds.
PROFILE_SECONDS = 2.0
#: Rates are first tried this far apart in log-odds: from a profile, and when each takes a sum of its own.
FINE_STEP, COARSE_STEP = 0.02, 0.5
#: The significant digits of the result. A peak is too flat for doubles to place it more closely.
DIGITS = 7

#: The logarithm of the evidence at a rate, up to a constant, and whether higher rates need not be tried.
Curve = Callable[[float], tuple[float, bool]]


def with_fitted_noise(posterior: Posterior) -> Posterior:
    """With the common rate that makes the labels likeliest. Examples keep any rates of their own."""
    problem = posterior.problem
    count = len(problem.labels) - len(problem.own_noise)
    rate = 0.0
    with posterior.limits.applied():
        if count and _has_profile(posterior):
            rate = _peak(_from_profile(posterior.error_profile()), count, FINE_STEP)
        elif count:
            rate = _peak(_from_sums(posterior, count), count, COARSE_STEP)
    return posterior.of(replace(problem, noise=_fraction(rate)))


def _fraction(rate: float) -> Fraction:
    return to_fraction(f"{rate:.{DIGITS}g}", "noise")


def _has_profile(posterior: Posterior) -> bool:
    """It counts descriptions alike and examples alike, so it serves only where they are alike."""
    problem = posterior.problem
    weights = {pair for pair, _ in problem.weights.counts}
    if problem.own_noise or problem.input_likelihoods or any(zero != one for zero, one in weights):
        return False
    if posterior.backend.capabilities.guarantee != "exact":
        return False
    steps = open_session(posterior.backend, profile_formula(problem), posterior.seed).plan(
        Workload(exact=True)
    )
    return sum(step.seconds for step in steps) <= PROFILE_SECONDS


def _from_profile(profile: list[int]) -> Curve:
    errors = np.arange(len(profile))
    logs = np.array(list(map(log2, profile)))

    def curve(rate: float) -> tuple[float, bool]:
        if not rate:
            return logs[0], False
        terms = logs + errors * math.log2(rate) + errors[::-1] * math.log2(1 - rate)
        return float(np.logaddexp2.reduce(terms)), False

    return curve


def _from_sums(posterior: Posterior, count: int) -> Curve:
    highest = -math.inf

    def curve(rate: float) -> tuple[float, bool]:
        """At higher rates, only descriptions that err more often gain, and none gets past `ceiling`."""
        nonlocal highest
        trial = posterior.of(replace(posterior.problem, noise=_fraction(rate)))
        value = trial.log_evidence()
        highest = max(highest, value)
        ceiling = -count * float(binary_entropy(rate, 1 - rate))
        is_past_every_peak = np.logaddexp2(value, ceiling) < highest
        # Bounds grow dear as the rate rises, so with them the first peak is taken.
        return value, bool(is_past_every_peak or (trial.guarantee == "bounds" and value < highest))

    return curve


def _peak(curve: Curve, count: int, step: float) -> float:
    """A grid finds the highest peak, and golden-section search its top."""
    log_odds = np.arange(-math.log(4 * count), 0, step)
    rates = [0.0, *(1 / (1 + np.exp(-log_odds))).clip(0, HIGHEST_RATE).tolist(), HIGHEST_RATE]
    values = []
    for rate in rates:
        value, is_enough = curve(rate)
        values.append(value)
        if is_enough:
            break
    top = int(np.argmax(values))
    low, high = rates[max(top - 1, 0)], rates[min(top + 1, len(rates) - 1)]
    rate, value = _golden_section(lambda rate: curve(rate)[0], low, high)
    return rate if value > values[top] else rates[top]


def _golden_section(function: Callable[[float], float], low: float, high: float) -> tuple[float, float]:
    """The place and the value of a maximum between the two (Kiefer 1953)."""
    ratio = (3 - math.sqrt(5)) / 2
    precision = high * 10.0**-DIGITS
    best = low + ratio * (high - low)
    best_value = function(best)
    while high - low > precision:
        is_right = high - best > best - low
        trial = best + ratio * ((high if is_right else low) - best)
        value = function(trial)
        if value > best_value:
            low, high = (best, high) if is_right else (low, best)
            best, best_value = trial, value
        else:
            low, high = (low, trial) if is_right else (trial, high)
    return best, best_value
