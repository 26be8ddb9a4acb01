"""Where the list comes from: straight from a size prior, or else from a SAT solver."""

from __future__ import annotations

from dataclasses import replace

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Episodes
from localicl.engine.policy import POLICY
from localicl.engine.workload import Cost, Workload
from localicl_backends.listing.cost import expected_size, shell_seconds, solver_seconds
from localicl_backends.listing.shell import Shell
from localicl_backends.shared.columns import Listed
from localicl_backends.shared.listing import ListSession

#: For curves a SAT solver is asked for so many descriptions, or one for each example if that is more.
CURVE_MODELS = 2000
#: Curves on a longer list than this are slower than solving each prefix anew.
LONGEST_CARRIED = 2**24


class ListingSession(ListSession):
    _has_tried_solver = False

    @cached_property
    def _shell(self) -> Shell | None:
        shell = Shell.of(self.formula.hard, self.formula.n)
        return shell if shell and shell_seconds(shell) < POLICY.hopeless else None

    def make_list(self) -> Listed:
        return self._shell.listed() if self._shell else super().make_list()

    @property
    def size(self) -> float:
        return expected_size(self._shell) if self._shell and not self.is_listed else super().size

    def _solver_limit(self, episodes: Episodes) -> int:
        return min(max(CURVE_MODELS, len(episodes.agreements)), self.limit)

    def _may_try_solver(self, episodes: Episodes) -> bool:
        is_dear = not self._shell or shell_seconds(self._shell) > solver_seconds(self._solver_limit(episodes))
        return is_dear and not self.is_listed and not self._has_tried_solver

    def _try_solver(self, episodes: Episodes) -> None:
        self._has_tried_solver = True
        if listed := self.solved(self._solver_limit(episodes)):
            self.listed = listed

    def cost(self, workload: Workload) -> Cost:
        cost = Cost()
        if self.is_listed:
            return super().cost(workload)
        if self._shell and not (workload.episodes and self._shell.size > LONGEST_CARRIED):
            cost = self.answer_cost(workload)
            cost = replace(cost, seconds=cost.seconds + shell_seconds(self._shell))
        if workload.episodes and len(self.formula.hard) and self._may_try_solver(workload.episodes):
            cost = replace(cost, next_step=solver_seconds(self._solver_limit(workload.episodes)))
        return cost

    def advance(self, workload: Workload, seconds: float) -> None:
        assert workload.episodes
        self._try_solver(workload.episodes)

    def curves(self, episodes: Episodes) -> Array | None:
        if self._may_try_solver(episodes):
            self._try_solver(episodes)
        is_short = self._shell and self._shell.size <= LONGEST_CARRIED
        return super().curves(episodes) if self.is_listed or is_short else None
