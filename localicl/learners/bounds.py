"""The theorems' bounds, as plain functions."""

from __future__ import annotations

import math

from localicl.errors import InputError
from localicl.model.noise import read_noise
from localicl.numbers import Number, whole_number

#: Under this value of 1 - 2 eta, the capacity is taken from the first term of its series.
_SMALL_BIAS = 1e-4


def bayes_risk_bound(n: int, m: int, noise: Number = 0) -> float:
    """The risk of Bayes after m examples is at most this, for n bits under the uniform prior."""
    n = whole_number(n, "n")
    m = whole_number(m, "m")
    eta = float(read_noise(noise))
    bias = 1 - 2 * eta
    if not bias:
        return math.inf
    return eta + bias * n / (_capacity(eta) * (m + 1))


def _capacity(eta: float) -> float:
    """1 - H(eta) in bits, in forms that do not cancel near 1/2."""
    if not eta:
        return 1.0
    bias = 1 - 2 * eta
    if bias <= _SMALL_BIAS:
        return bias**2 / (2 * math.log(2))
    return ((1 - eta) * math.log1p(bias) + eta * math.log(2 * eta)) / math.log(2)


def gibbs_risk_bound(n: int, m: int) -> float:
    """The same for Gibbs, without noise."""
    return 2 * bayes_risk_bound(n, m)


def fourier_dimension(n: int, kappa: int) -> int:
    """D_kappa, the number of sets of at most kappa of the n bits."""
    return sum(math.comb(n, j) for j in range(min(whole_number(kappa, "kappa"), whole_number(n, "n")) + 1))


def m_vc(d: int, epsilon: float, delta: float) -> int:
    """Examples that suffice for a consistent learner of VC dimension d (Blumer et al. 1989)."""
    _check(d, epsilon, delta)
    return math.ceil(max(4 / epsilon * math.log2(2 / delta), 8 * d / epsilon * math.log2(13 / epsilon)))


def m_uc(d: int, epsilon: float, delta: float) -> int:
    """Examples that suffice for uniform convergence (Anthony and Bartlett 1999)."""
    _check(d, epsilon, delta)
    return math.ceil(64 / epsilon**2 * (2 * d * math.log(12 / epsilon) + math.log(4 / delta)))


def _check(d: int, epsilon: float, delta: float) -> None:
    whole_number(d, "the VC dimension")
    if not (0 < epsilon <= 1 and 0 < delta < 1):
        raise InputError(f"need 0 < epsilon <= 1 and 0 < delta < 1, not {epsilon} and {delta}")
