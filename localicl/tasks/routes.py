"""Chooses each task's method, and spreads the episodes over cores or an executor."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from localicl.arrays import Array
from localicl.engine.backend import Backend, Guarantee
from localicl.errors import OutOfReach, setting
from localicl.experiments.curves import Method, detailed_curves, spans
from localicl.experiments.smc.masses import log
from localicl.runtime.executors import run_tasks
from localicl.tasks.classes import model_of
from localicl.tasks.context import Contexts, channel
from localicl.tasks.definitions import ESTIMATED, Parity, Task, Terms
from localicl.tasks.extents import term_masses
from localicl.tasks.listing import every_target_masses, pool_masses, target_count
from localicl.tasks.mixture import Component
from localicl.tasks.particles import estimated_masses

Finder = Callable[[Contexts], Array]

#: Listing this many targets takes about as long as an estimate does.
QUICK_LISTING = 1_200_000
#: Listing this many takes several minutes for each episode.
MAX_LISTING = 1 << 32


@dataclass(frozen=True, eq=False)
class Masses:
    """A task's masses, and how they were found."""

    #: (episodes, steps, 2, islands). An exact method has one island.
    logs: Array
    guarantee: Guarantee
    route: str
    #: The standard error is at least this, whatever the spread of the islands.
    least_error: Array | float = 0


@dataclass(frozen=True)
class Planner:
    method: Method
    particles: int
    seed: int
    backend: Backend
    executor: Executor | None
    is_mixture: bool

    @property
    def is_free(self) -> bool:
        """Whether a task may take its own method, which it may not once the user has named a counter."""
        return self.backend.name == "auto"

    def may_estimate(self, component: Component) -> bool:
        """Whether the user has accepted an estimate, and the task has a way to make one."""
        has_sampler = not isinstance(component.task, Parity) and component.task.size is None
        if not has_sampler or component.pool is not None or not self.is_free:
            return False
        return self.method == "estimate" or (self.method == "auto" and component.name in ESTIMATED)

    def masses(self, component: Component, contexts: Contexts) -> Masses:
        task = component.task
        pool = component.targets(contexts.n)
        if pool is not None:
            return self._exactly("pool", partial(pool_masses, task, pool), component, contexts)
        if self.may_estimate(component) and (
            self.method == "estimate" or target_count(task, contexts.n) > QUICK_LISTING
        ):
            method = partial(estimated_masses, task, self.particles, self.seed, not self.is_mixture)
            logs = self._spread(method, component, contexts)
            return Masses(logs, "estimate", "particles", least_error=1 / self.particles)
        if self.is_free and component.name in ESTIMATED:
            if target_count(task, contexts.n) > MAX_LISTING:
                raise OutOfReach(
                    f"{component.name} has too many targets for an exact answer at n = {contexts.n}; "
                    f"for an estimate, set {setting('method', 'estimate')}"
                )
            return self._exactly("listing", partial(every_target_masses, task), component, contexts)
        if self.is_free and isinstance(task, Terms):
            return self._exactly("extents", partial(term_masses, task), component, contexts)
        return self._counted(task, contexts)

    def _exactly(self, route: str, method: Finder, component: Component, contexts: Contexts) -> Masses:
        return Masses(self._spread(method, component, contexts)[..., None], "exact", route)

    def _spread(self, method: Finder, component: Component, contexts: Contexts) -> Array:
        is_mirrored = component.task.is_mirrored
        if is_mirrored:
            contexts = contexts.mirrored()
        pieces = [contexts.cut(*span) for span in spans(len(contexts))]
        logs = np.concatenate(run_tasks(component.name, method, pieces, self.executor))
        return logs[:, :, ::-1] if is_mirrored else logs

    def _counted(self, task: Task, contexts: Contexts) -> Masses:
        """By the task's local class. The evidence leaves out the inputs, so a mixture needs them uniform."""
        family, prior = model_of(task, contexts.n)
        data = (family, contexts.xs, contexts.labels, contexts.noise, prior)
        curves = detailed_curves(
            *data,
            self.backend,
            self.executor,
            exact_ties=False,
            method="exact" if self.method == "exact" else "auto",
            strict=not self.is_mixture,
            seed=self.seed,
        )
        shares = np.nan_to_num(np.stack([curves.complement, curves.p], axis=2))
        seen = (shares * channel(contexts.noise)[contexts.labels]).sum(axis=2)
        logs = log(shares)
        if self.is_mixture:
            logs[:, 1:] += log(seen[:, :-1, None]).cumsum(axis=1)
        return Masses(logs[..., None], curves.guarantee, "+".join(curves.routes), curves.standard_error)
