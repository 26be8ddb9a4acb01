"""The predictive after each prefix of an episode of parities. The prior's constraints come first."""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import Episodes
from localicl.compile.gf2 import DENIED, IMPLIED, System
from localicl.engine.workload import Cost
from localicl.model.functions import Functions
from localicl.runtime.limits import checkpoint, reserve
from localicl_backends.affine.checks import Checks
from localicl_backends.affine.decoding import MAX_DECODED_CHECKS, SYNDROME_BYTES
from localicl_backends.shared.timings import SECONDS
from localicl_backends.shared.underflow import FLOAT_RANGE

#: A step of a noisy curve takes this share of the fixed time of a signed sum.
STEP_SHARE = 0.04


def noiseless_curves(episodes: Episodes) -> Array:
    """Each example is implied, denied, or a new equation."""
    hard = episodes.prior.hard
    outcomes = np.empty((len(episodes), len(hard) + episodes.steps), np.uint8)
    for episode in range(len(episodes)):
        checkpoint("episodes", episode, len(episodes))
        equations = Functions.join([hard, episodes.cut(episode, episode + 1).agreements])
        outcomes[episode] = System(equations, episodes.prior.n, in_order=True).outcomes
    is_denied = outcomes == DENIED
    is_reached = is_denied.cumsum(axis=1) == is_denied
    odds = np.stack([is_reached & (outcomes != IMPLIED), is_reached & ~is_denied], axis=2)
    return odds[:, len(hard) :].astype(float)


class NoisyCurves:
    """The distribution of the syndrome is carried from step to step (a syndrome trellis; Wolf, 1978).

    The steps are numbered backwards, so that each check is on one example and some before it.
    """

    def __init__(self, episodes: Episodes) -> None:
        self.episodes = episodes
        self._logs = episodes.likelihoods.logs().reshape(len(episodes), episodes.steps, 2)
        #: For each episode: whether its prior allows anything, its checked steps, and its `syndromes`.
        self._codes: list[tuple[bool, Array, Array, int]] = []
        # A syndrome's likeliest errors are at most two for each check.
        steepest = -self._logs.min(initial=0, where=np.isfinite(self._logs))
        most = min(MAX_DECODED_CHECKS, FLOAT_RANGE / (2 * steepest + 1))
        prior = episodes.prior
        for episode in range(len(episodes)):
            checkpoint("episodes", episode, len(episodes))
            backwards = np.arange(episodes.steps)[::-1] + episode * episodes.steps
            checks = Checks(prior.n, prior.hard, episodes.agreements.take(backwards))
            if len(checks) > most:
                break
            self._codes.append((checks.system.is_consistent, checks.checked, *checks.syndromes()))

    def cost(self) -> Cost:
        if len(self._codes) < len(self.episodes):
            return Cost()
        states = [1 << len(checked) for _, checked, _, _ in self._codes]
        each_step = sum(states) * SECONDS["affine.state"] + len(states) * STEP_SHARE * SECONDS["affine.sum"]
        return Cost(
            self.episodes.steps * each_step, SYNDROME_BYTES * max(states), f"{max(states):,} syndromes"
        )

    def odds(self) -> Array | None:
        """None if some episode has too many checks."""
        if len(self._codes) < len(self.episodes):
            return None
        reserve(self.cost().memory, "the table of syndromes")
        chances = np.exp2(self._logs)
        chances /= chances.sum(axis=2, keepdims=True)
        odds = np.zeros_like(chances)
        for episode, (is_consistent, checked, flips, syndrome) in enumerate(self._codes):
            if is_consistent:
                _carry(odds[episode, ::-1], chances[episode, ::-1], set(checked.tolist()), flips, syndrome)
        return odds


def _carry(odds: Array, chances: Array, checked: set[int], flips: Array, syndrome: int) -> None:
    """Fills `odds` from its last row to its first. The next check to be met is always the highest."""
    syndromes = np.arange(1 << len(checked))
    weights = (syndromes == syndrome).astype(float)
    for step in reversed(range(len(odds))):
        checkpoint()
        if_wrong, if_right = chances[step]
        if step in checked:
            right, wrong = weights.reshape(2, -1)
            odds[step] = wrong.sum(), right.sum()
            weights = if_wrong * wrong + if_right * right
            if not weights.any():
                return
        else:
            odds[step] = 1
            weights = if_wrong * weights.take(syndromes[: len(weights)] ^ flips[step]) + if_right * weights
