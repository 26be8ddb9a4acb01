"""A model's predictions against the optimal ones, on the same episodes and step by step."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.engine.backend import Guarantee
from localicl.errors import InputError, brief
from localicl.experiments.bands import Band, mean_band, share_band
from localicl.experiments.smc.masses import log
from localicl.formats.files import Path
from localicl.formats.frames import data_frame
from localicl.formats.pictures import panels, save
from localicl.tasks.optimum import Optimum, cross_entropy, log_loss, signs
from localicl.tasks.tensors import read_array

#: Each measure, and what its panel is called. The optimal accuracy shares the first.
TITLES = {
    "accuracy": "accuracy",
    "excess_log_loss": "excess log loss (bits)",
    "kl": "KL from the optimum (bits)",
    "agreement": "agreement with the optimum",
}


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """Each measure is a `Band`: at each step, the mean over the episodes and its 95% limits."""

    #: The optimum's name and guarantee.
    name: str
    guarantee: Guarantee
    episodes: int
    accuracy: Band
    optimal_accuracy: Band
    #: The model's log loss less the optimum's, in bits.
    excess_log_loss: Band
    #: KL(optimum || model), in bits. It has the excess's expectation, and less noise.
    kl: Band
    #: The share of episodes in which the model's label is an optimal one. At a tie, both are.
    agreement: Band

    def rows(self) -> list[dict[str, float]]:
        """A row for each step, with each measure and its limits."""
        columns = {"examples": np.arange(len(self.kl.mean))}
        for name in ("optimal_accuracy", *TITLES):
            band = getattr(self, name)
            columns |= {name: band.mean, f"{name}_low": band.low, f"{name}_high": band.high}
        return [dict(zip(columns, row)) for row in zip(*(column.tolist() for column in columns.values()))]

    def to_frame(self) -> Any:
        """`rows` as a pandas data frame."""
        return data_frame(self.rows())

    def plot(self, path: Path | None = None) -> Any:
        """A figure with a panel for each measure, which is also saved if there is a path."""
        axes = panels(2, 2)
        self.optimal_accuracy.draw(axes[0], "optimum", "black")
        for each, (name, title) in zip(axes, TITLES.items()):
            getattr(self, name).draw(each, "model", "C0")
            each.set(xlabel="examples", ylabel=title)
        axes[0].legend()
        axes[0].figure.suptitle(f"Against {self.name}: {self.episodes} episodes, 95% bands")
        return save(axes[0], path)

    def __repr__(self) -> str:
        means = ", ".join(f"{name} {getattr(self, name).mean.mean():.3g}" for name in TITLES)
        return f"<Score against {self.name}, over all steps: {means}>"


def score(optimum: Optimum, *, logits: Any = None, probabilities: Any = None) -> Score:
    """Scores a model's (B, T) logits, or else its probabilities of +1, on the episodes of `optimum`."""
    if not isinstance(optimum, Optimum):
        raise InputError(f"expected the result of BayesBaseline(task).optimum(xs, ys), not {brief(optimum)}")
    best = optimum.logits
    model = read_logits(logits, probabilities, best.shape)
    # The rounding of two nearly equal sums must not make a divergence negative.
    kl = np.maximum(cross_entropy(best, model) - cross_entropy(best, best), 0)
    with np.errstate(invalid="ignore"):
        excess = log_loss(model, optimum.ys) - log_loss(best, optimum.ys)
    return Score(
        optimum.name,
        optimum.guarantee,
        len(best),
        share_band(signs(model) == optimum.ys),
        share_band(signs(best) == optimum.ys),
        mean_band(excess),
        mean_band(kl),
        share_band((signs(model) == signs(best)) | (best == 0)),
    )


def read_logits(logits: Any, probabilities: Any, shape: tuple[int, ...]) -> Array:
    if (logits is None) == (probabilities is None):
        raise InputError("give the model's predictions as either logits or probabilities")
    what = "logits" if probabilities is None else "probabilities"
    values = read_array(logits if probabilities is None else probabilities, what).astype(float)
    if values.shape not in (shape, (*shape, 1)):
        raise InputError(f"{what} must have shape {shape}, one for each label, not {values.shape}")
    values = values.reshape(shape)
    if values.ndim != 2 or len(values) < 2 or not values.size:
        raise InputError(f"a score needs at least two episodes of one step, not labels of shape {shape}")
    is_valid = ~np.isnan(values) if probabilities is None else (values >= 0) & (values <= 1)
    if not is_valid.all():
        at = np.argwhere(~is_valid)[0].tolist()
        wanted = "a number" if probabilities is None else "a probability"
        raise InputError(f"{what}{at} is {values[tuple(at)]}, which is not {wanted}")
    return values if probabilities is None else log(values) - log(1 - values)
