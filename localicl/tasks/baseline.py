"""The optimal baseline, in the shape that the harness satwik77/incontext-bool calls."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.engine.config import BackendLike, resolve
from localicl.errors import InputError, brief
from localicl.experiments.curves import Method, check_method
from localicl.experiments.smc.driver import PARTICLES
from localicl.experiments.smc.masses import sigmoid
from localicl.model.inputs import read_labels
from localicl.model.noise import Noise, read_rate
from localicl.numbers import whole_number
from localicl.runtime.limits import Limits
from localicl.tasks.context import Contexts
from localicl.tasks.definitions import Terms
from localicl.tasks.mixture import Component, TaskLike, read_mixture
from localicl.tasks.optimum import Optimum, optimum_of, signs
from localicl.tasks.routes import Masses, Planner
from localicl.tasks.tensors import like, read_array, signs_like


@dataclass(frozen=True, eq=False, repr=False)
class BayesBaseline:
    """The best possible predictions on a task, or on a mixture given as a list or as {task: weight}.

    To name sparse_thres, int_halfspace, dnf or cnf is to accept an estimate where the targets are too
    many to list. The other tasks are exact.
    """

    task: TaskLike
    #: The coordinates that sparse_parity (2) and sparse_disjunction (4) choose.
    k: int | None = None
    #: The chance that a label is flipped, or a `Noise`.
    noise: Any = 0
    executor: Executor | None = None
    _: KW_ONLY
    #: Targets, one a row, from which each episode's is drawn uniformly.
    pool: Any = None
    #: "exact" refuses an estimate, and "estimate" asks for one.
    method: Method = "auto"
    particles: int = PARTICLES
    seed: int = 0
    #: Any other backend counts the task's local class, instead of the task's own method.
    backend: BackendLike = "auto"
    timeout: float | None = None
    memory: int | str | None = None
    jobs: int | None = None

    def __post_init__(self) -> None:
        is_plain = len(self._components()) == 1 and self.pool is None and self.method != "estimate"
        if not is_plain and not self._planner().is_free:
            raise InputError("a backend counts one task, so it goes with no mixture, pool or estimate")
        check_method(self.method, self.particles)
        whole_number(self.seed, "seed")
        read_rate(self.noise)
        self._limits()

    def _components(self) -> list[Component]:
        return read_mixture(self.task, self.k, self.pool)

    def _planner(self) -> Planner:
        is_mixture = len(self._components()) > 1
        return Planner(
            self.method, self.particles, self.seed, resolve(self.backend), self.executor, is_mixture
        )

    def _limits(self) -> Limits:
        return Limits(self.timeout, self.memory, self.jobs)

    @property
    def name(self) -> str:
        """The harness files results under it, so it tells tasks and their settings apart."""
        components = self._components()
        is_even = len({component.share for component in components}) == 1
        tasks = [each.name if is_even else f"{each.share:.3g} {each.name}" for each in components]
        notes = []
        if self.k is not None and any(component.task.size is not None for component in components):
            notes.append(f"k={self.k}")
        if noise := read_rate(self.noise):
            notes.append(repr(noise) if isinstance(noise, Noise) else f"noise={float(noise):g}")
        if (pool := components[0].pool) is not None:
            notes.append(f"pool of {len(pool)}")
        if any(map(self._planner().may_estimate, components)):
            notes.append("estimated")
        return "Bayes-optimal " + " + ".join(tasks) + (f" ({', '.join(notes)})" if notes else "")

    def __repr__(self) -> str:
        return f"<BayesBaseline: {self.name}>"

    def __call__(self, xs: Any, ys: Any, inds: Sequence[int] | None = None) -> Any:
        """The likelier label, ±1, at each step or at the steps `inds`: a tensor if `ys` is one."""
        return signs_like(ys, signs(self._logits(xs, ys, inds)))

    def predict_proba(self, xs: Any, ys: Any, inds: Sequence[int] | None = None) -> Any:
        """The probability that the label is +1, noise included."""
        return like(ys, sigmoid(self._logits(xs, ys, inds)))

    def logits(self, xs: Any, ys: Any, inds: Sequence[int] | None = None) -> Any:
        """The natural log of the odds of +1, which is infinite where the label is certain."""
        return like(ys, self._logits(xs, ys, inds))

    def optimum(self, xs: Any, ys: Any) -> Optimum:
        """Everything about (B, T, n) inputs and (B, T) labels, with the guarantee and the standard error."""
        return self._optimum(*self._read(xs, ys))

    def _logits(self, xs: Any, ys: Any, inds: Sequence[int] | None) -> Array:
        inputs, labels = self._read(xs, ys)
        steps = np.arange(labels.shape[1]) if inds is None else np.array(inds, int).reshape(-1)
        if ((steps < 0) | (steps >= labels.shape[1])).any():
            raise InputError(f"inds must lie in 0..{labels.shape[1] - 1}, not {brief(steps.tolist())}")
        end = steps.max(initial=-1) + 1
        return self._optimum(inputs[:, :end], labels[:, :end]).logits[:, steps]

    def _read(self, xs: Any, ys: Any) -> tuple[Array, Array]:
        inputs = read_array(xs, "xs")
        if inputs.ndim != 3 or not inputs.shape[2]:
            raise InputError(f"xs must have shape (episodes, steps, n), not {inputs.shape}")
        # A sum can skip a coordinate that is 0, but a term's label and its planting are not defined there.
        takes_zeros = not any(isinstance(component.task, Terms) for component in self._components())
        is_valid = (inputs == 1) | (inputs == -1) | ((inputs == 0) & takes_zeros)
        if not is_valid.all():
            at = np.argwhere(~is_valid)[0].tolist()
            allowed = "-1, 0 or 1" if takes_zeros else "-1 or 1; for 0/1 inputs, pass 2 * xs - 1"
            raise InputError(f"xs{at} is {inputs[tuple(at)]}; entries must be {allowed}")
        labels, _ = read_labels(read_array(ys, "ys"), inputs.shape[:2], "ys")
        return inputs.astype(np.float32, copy=False), labels

    def _optimum(self, inputs: Array, labels: Array) -> Optimum:
        contexts = Contexts(inputs, labels, read_rate(self.noise))
        components = self._components()
        with self._limits().applied():
            if labels.size:
                found = [self._planner().masses(component, contexts) for component in components]
            else:
                found = [Masses(np.zeros((*labels.shape, 2, 1)), "exact", "none")] * len(components)
            return optimum_of(self.name, components, found, contexts)
