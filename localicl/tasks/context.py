"""What every method takes and gives.

A method takes `Contexts` and gives *masses*. The entry [episode, t, h] is the log of the joint
probability of the inputs up to step t, the labels before it, and that the target's own label there is h.
Inputs are measured against uniform ones, so that the masses of different tasks can be added.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from localicl.arrays import Array
from localicl.model.noise import Noise, Rate, flip_rates, read_rate


@dataclass(frozen=True, eq=False)
class Contexts:
    """(episodes, steps, n) inputs as float32, and (episodes, steps) labels as 0/1."""

    xs: Array
    labels: Array
    noise: Rate
    #: The number of the first episode in the whole batch.
    first: int = 0

    def __len__(self) -> int:
        return len(self.xs)

    @property
    def n(self) -> int:
        return int(self.xs.shape[2])

    @property
    def steps(self) -> int:
        return int(self.xs.shape[1])

    def cut(self, start: int, stop: int) -> Contexts:
        return Contexts(self.xs[start:stop], self.labels[start:stop], self.noise, self.first + start)

    def mirrored(self) -> Contexts:
        """With inputs and labels negated."""
        noise = read_rate(Noise(*reversed(flip_rates(self.noise))))
        return replace(self, xs=-self.xs, labels=1 - self.labels, noise=noise)


def channel(noise: Rate) -> Array:
    """The entry [y, h] is the chance of seeing the label y when the target's is h."""
    false_positive, false_negative = flip_rates(noise)
    return np.array([[1 - false_positive, false_negative], [false_positive, 1 - false_negative]], float)
