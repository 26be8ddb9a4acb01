"""The optimal prediction at each step of each episode, from the masses of one task or several."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.engine.backend import GUARANTEES, Guarantee
from localicl.errors import Inconsistent, setting
from localicl.experiments.plots import plot_accuracy
from localicl.experiments.smc.masses import (
    is_lost,
    log,
    log_sum,
    pooled_logits,
    sigmoid,
    standard_errors,
    warn_if_lost,
)
from localicl.formats.files import Path
from localicl.formats.frames import data_frame
from localicl.tasks.context import Contexts, channel
from localicl.tasks.mixture import Component
from localicl.tasks.routes import Masses

#: Log odds this near to 0 are a tie that rounding has moved.
TIE = 1e-11


@dataclass(frozen=True, eq=False, repr=False)
class Optimum:
    """Each array is (episodes, steps). Column t is about input t, given the t examples before it."""

    name: str
    guarantee: Guarantee
    #: The method that each task took.
    routes: Mapping[str, str]
    #: The natural log of the odds that the label is +1, noise included.
    logits: Array
    #: Of `p`. It is 0 unless the guarantee is "estimate".
    standard_error: Array
    #: The labels that were seen, as ±1.
    ys: Array
    #: The probability of each task, given the inputs up to this step and the labels before it.
    task_posterior: Mapping[str, Array]

    @property
    def p(self) -> Array:
        """The probability that the label is +1."""
        return sigmoid(self.logits)

    @property
    def predictions(self) -> Array:
        return signs(self.logits)

    def rows(self) -> list[dict[str, float]]:
        """The means over the episodes, a row for each step. Log loss and entropy are in bits."""
        columns = {
            "accuracy": self.predictions == self.ys,
            "log_loss": log_loss(self.logits, self.ys),
            "entropy": cross_entropy(self.logits, self.logits),
        }
        if self.guarantee == "estimate":
            columns["standard_error"] = self.standard_error
        if len(self.task_posterior) > 1:
            columns |= self.task_posterior
        if not len(self.ys):
            return []
        means = {name: column.mean(axis=0).tolist() for name, column in columns.items()}
        return [{"examples": t} | {name: means[name][t] for name in means} for t in range(self.ys.shape[1])]

    def to_frame(self) -> Any:
        """`rows` as a pandas data frame."""
        return data_frame(self.rows())

    def plot(self, path: Path | None = None, axes: Any = None) -> Any:
        """Draws the accuracy with its 95% band, on new axes unless given some, and returns the figure."""
        return plot_accuracy(self.predictions == self.ys, self.name, path, axes)

    def __repr__(self) -> str:
        count, steps = self.ys.shape
        return f"<Optimum: {self.name}, {count} episodes of {steps} steps, guarantee: {self.guarantee}>"


def signs(logits: Array) -> Array:
    """The likelier label, and +1 at a tie."""
    return np.where(logits >= 0, 1.0, -1.0)


def log_loss(logits: Array, ys: Array | int) -> Array:
    """In bits, of ±1 labels."""
    losses: Array = np.logaddexp(0, -ys * logits) / math.log(2)
    return losses


def cross_entropy(truth: Array, logits: Array) -> Array:
    """The expected log loss of `logits`, when the labels follow the logits `truth`."""
    total = np.zeros(truth.shape)
    for label in (-1, 1):
        chances = sigmoid(label * truth)
        total += chances * np.where(chances > 0, log_loss(logits, label), 0)
    return total


def optimum_of(
    name: str, components: Sequence[Component], found: Sequence[Masses], contexts: Contexts
) -> Optimum:
    names = [component.name for component in components]
    weighted = [masses.logs + math.log(component.share) for component, masses in zip(components, found)]
    # (episodes, steps, tasks, 2, islands)
    joint = np.stack(np.broadcast_arrays(*weighted), axis=2)
    guarantee = max((masses.guarantee for masses in found), key=GUARANTEES.index)

    # (episodes, steps, 2, islands), by the target's own label and then by the label as it will be seen.
    own = log_sum(joint, axis=2)
    seen = log_sum(own[:, :, None] + log(channel(contexts.noise))[..., None], axis=3)
    lost = is_lost(seen)
    if any(masses.route == "particles" for masses in found):
        warn_if_lost(seen)
    elif lost.any():
        episode, step = np.argwhere(lost)[0].tolist()
        raise Inconsistent(
            f"no target of {' or '.join(names)} fits the first {step} examples of episode {episode} "
            f"(counting from 0). If labels may be wrong, set noise, as in {setting('noise', 0.05)}",
            range(step),
        )
    logits = pooled_logits(seen)
    logits[np.abs(logits) < TIE] = 0
    error = reduce(np.maximum, (masses.least_error for masses in found), standard_errors(seen))

    evidence = log_sum(log_sum(joint, axis=4), axis=3)
    evidence[lost] = np.log([component.share for component in components])
    posterior = np.exp(evidence - log_sum(evidence, axis=2)[..., None])
    routes = {name: masses.route for name, masses in zip(names, found)}
    ys = 2.0 * contexts.labels - 1
    return Optimum(name, guarantee, routes, logits, error, ys, dict(zip(names, np.moveaxis(posterior, 2, 0))))
