"""Carrying the weights of a few thousand descriptions through every step of an episode.

A step multiplies each weight by at most 1. The heaviest starts near the top of a double's range, and when
their sum has fallen far, all are worked out again from their logarithms. So a weight that underflows in
between is a smaller share of the sum than a double can hold.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Episodes
from localicl.runtime.kernels import helper, vector
from localicl_backends.shared.scaling import FLUSH, HEADROOM, exponentiate, scale_for

#: The heaviest weight starts at about 2 to this power.
TOP = 960
_LOWEST_SUM = 2.0**HEADROOM
_TINY = 2.0**FLUSH
#: A step that could take more bits than this off a weight is followed by a fresh start.
STEEP = 900
#: Weights that are nearly subnormal, and would soon be slow, are set to 0 once in so many steps.
FLUSH_STEPS = 16


def is_noisy(episodes: Episodes) -> bool:
    return any(wrong for (wrong, _), _ in episodes.likelihoods.counts)


class Curve(NamedTuple):
    """One episode, and the sums over the descriptions that have been carried through it so far."""

    #: (steps, 2), in: the base-2 logarithm of each label's likelihood if it is got wrong, and right.
    logs: Array
    #: (steps, 2), in: the same as numbers. The larger of each pair is 1.
    shares: Array
    #: (steps, 2), in and out: the weight that gets each label wrong, and right, in units of 2^`scales`.
    odds: Array
    #: (steps,), in and out.
    scales: Array

    @staticmethod
    def start(logs: Array) -> Curve:
        return Curve(logs, np.exp2(logs), np.zeros_like(logs), np.full(len(logs), -np.inf))


def _observe_whole(weights: Array, wrong: Array, if_wrong: float, if_right: float) -> tuple[float, float]:
    lost = weights * wrong
    weights -= lost
    sums = float(lost.sum()), float(weights.sum())
    weights *= if_right
    weights += lost * if_wrong
    return sums


@vector(_observe_whole, sums=True)
def _observe(weights: Array, wrong: Array, if_wrong: float, if_right: float) -> tuple[float, float]:
    """Returns the weight of those that are wrong and of the others, and multiplies by the likelihoods."""
    lost = 0.0
    kept = 0.0
    for i in range(len(weights)):
        as_wrong = weights[i] * np.int32(wrong[i])
        as_right = weights[i] - as_wrong
        lost += as_wrong
        kept += as_right
        weights[i] = as_wrong * if_wrong + as_right * if_right
    return lost, kept


@vector(lambda weights: np.multiply(weights, weights > _TINY, out=weights))
def _flush(weights: Array) -> None:
    for i in range(len(weights)):
        weights[i] = weights[i] if weights[i] > _TINY else 0.0


@vector(lambda logs, wrong, if_wrong, if_right: np.add(logs, np.where(wrong, if_wrong, if_right), out=logs))
def _add_logs(logs: Array, wrong: Array, if_wrong: float, if_right: float) -> None:
    for i in range(len(logs)):
        logs[i] += if_wrong if wrong[i] else if_right


@helper
def _record(curve: Curve, step: int, lost: float, kept: float, scale: float) -> None:
    """Adds two sums that are in units of 2^`scale`."""
    if scale > curve.scales[step]:
        root = 2.0 ** ((curve.scales[step] - scale) / 2)
        curve.odds[step, 0] = curve.odds[step, 0] * root * root
        curve.odds[step, 1] = curve.odds[step, 1] * root * root
        curve.scales[step] = scale
    root = 2.0 ** ((scale - curve.scales[step]) / 2)
    curve.odds[step, 0] += lost * root * root
    curve.odds[step, 1] += kept * root * root


@helper
def carry(curve: Curve, rows: Array, order: Array, logs: Array, weights: Array) -> None:
    """Adds some descriptions to the curve.

    rows     (any, lanes)  in       1 where a description gets a label wrong.
    order    (steps,)      in       The row for each step.
    logs     (size,)       scratch  At first, each description's prior as a base-2 logarithm.
    weights  (size,)       scratch
    """
    logged = 0
    scale = 0.0
    remaining = 0.0
    for step in range(len(order)):
        if remaining < _LOWEST_SUM:
            for past in range(logged, step):
                _add_logs(logs, rows[order[past], : len(logs)], curve.logs[past, 0], curve.logs[past, 1])
            logged = step
            scale = scale_for(logs, TOP)
            if scale == -np.inf:
                return
            exponentiate(weights, logs, scale)
        if_wrong = curve.shares[step, 0]
        if_right = curve.shares[step, 1]
        lost, kept = _observe(weights, rows[order[step], : len(logs)], if_wrong, if_right)
        _record(curve, step, lost, kept, scale)
        if step % FLUSH_STEPS == 0:
            _flush(weights)
        remaining = lost * if_wrong + kept * if_right
        if -np.inf < curve.logs[step, 0] + curve.logs[step, 1] < -STEEP:
            remaining = 0.0
