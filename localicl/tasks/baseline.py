"""The optimal baseline, in the shape that the harness satwik77/incontext-bool calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from localicl.errors import InputError, unknown
from localicl.experiments.curves import predictive_curves
from localicl.model.families import Family, SubsetMajority, SubsetParity
from localicl.model.inputs import numeric
from localicl.model.prior import Prior
from localicl.numbers import Number

#: Its other tasks build their inputs from the target, so conditioning on labels is not optimal there.
TASKS: dict[str, tuple[Callable[[int], Family], Callable[[int], Prior]]] = {
    "parity": (SubsetParity, lambda k: Prior()),
    "sparse_parity": (SubsetParity, lambda k: Prior(size=k)),
    "majority": (SubsetMajority, lambda k: Prior("3/10")),
}


@dataclass(frozen=True)
class BayesBaseline:
    """For the tasks "parity", "sparse_parity" (on `k` coordinates) and "majority"."""

    task: str
    k: int = 2
    noise: Number = 0
    executor: Any = None

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise InputError(unknown("task", self.task, TASKS))

    @property
    def name(self) -> str:
        return "Bayes-optimal"

    def __call__(self, xs: Any, ys: Any, inds: Sequence[int] | None = None) -> Any:
        """±1 for each step, or for the steps `inds`: a tensor beside `ys` if that is one, else an array."""
        inputs, labels = (
            numeric(a.detach().cpu().float() if hasattr(a, "detach") else a, "xs and ys") for a in (xs, ys)
        )
        if inputs.ndim != 3 or labels.ndim != 2:
            raise InputError(f"need shapes (B, T, n) and (B, T), not {inputs.shape} and {labels.shape}")
        columns = np.arange(labels.shape[1]) if inds is None else np.array([int(i) for i in inds], int)
        if ((columns < 0) | (columns >= labels.shape[1])).any():
            raise InputError(f"inds must lie in 0..{labels.shape[1] - 1}")
        (family, prior), end = TASKS[self.task], columns.max(initial=-1) + 1
        settings = (self.noise, prior(self.k), "auto", self.executor)
        p = predictive_curves(
            family(inputs.shape[2]), inputs[:, :end], labels[:, :end], *settings, exact_ties=True
        )
        signs = np.where(p[:, columns] >= 0.5, 1.0, -1.0)
        return ys.float().new_tensor(signs) if hasattr(ys, "new_tensor") else signs
