"""The optimal prediction at each step of each episode, from the masses of one task or several."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.engine.backend import Guarantee
from localicl.errors import Inconsistent, LocalICLWarning, setting
from localicl.experiments.curves import GUARANTEES
from localicl.experiments.plots import plot_accuracy
from localicl.formats.files import Path
from localicl.formats.frames import data_frame
from localicl.tasks.context import Contexts, channel, log, log_sum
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


def sigmoid(logits: Array) -> Array:
    small = np.exp(-np.abs(logits))
    chances: Array = np.where(logits >= 0, 1, small) / (1 + small)
    return chances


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

    is_lost = np.isneginf(joint.max(axis=(2, 3, 4)))
    if is_lost.any():
        _report_lost(is_lost, names, guarantee)
        joint[is_lost] = 0
    # The masses of the label as it will be seen, (episodes, steps, 2, islands).
    islands = log_sum(log_sum(joint, axis=2)[:, :, None] + log(channel(contexts.noise))[..., None], axis=3)
    logits = _logits(islands)
    logits[(np.abs(logits) < TIE) | is_lost] = 0
    error = reduce(np.maximum, (masses.least_error for masses in found), _jackknife(islands))
    error[is_lost] = 0.5

    evidence = log_sum(log_sum(joint, axis=4), axis=3)
    posterior = np.exp(evidence - log_sum(evidence, axis=2)[..., None])
    routes = {name: masses.route for name, masses in zip(names, found)}
    ys = 2.0 * contexts.labels - 1
    return Optimum(name, guarantee, routes, logits, error, ys, dict(zip(names, np.moveaxis(posterior, 2, 0))))


def _logits(islands: Array) -> Array:
    """Where no island has any mass, they are 0."""
    masses = log_sum(islands, axis=3)
    masses[np.isneginf(masses).all(axis=2)] = 0
    logits: Array = masses[..., 1] - masses[..., 0]
    return logits


def _jackknife(islands: Array) -> Array:
    """The standard error of p, from how it changes as each island is left out."""
    count = islands.shape[3]
    if count == 1:
        return np.zeros(islands.shape[:2])
    partial = [sigmoid(_logits(np.delete(islands, island, axis=3))) for island in range(count)]
    error: Array = np.sqrt((count - 1) * np.var(partial, axis=0))
    return error


def _report_lost(is_lost: Array, names: Sequence[str], guarantee: Guarantee) -> None:
    """Some steps have no target that fits the examples before them."""
    episode, step = np.argwhere(is_lost)[0].tolist()
    place = f"the first {step} examples of episode {episode} (counting from 0)"
    advice = f"If labels may be wrong, set noise, as in {setting('noise', 0.05)}"
    if guarantee != "estimate":
        raise Inconsistent(f"no target of {' or '.join(names)} fits {place}. {advice}", range(step))
    warnings.warn(
        f"at {is_lost.sum()} steps the estimate is 1/2 with a standard error of 1/2, as no particle fits "
        f"{place}, for one. {advice}; otherwise use more particles",
        LocalICLWarning,
        stacklevel=4,
    )
