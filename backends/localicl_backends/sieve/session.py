"""The sieve as a route. It is a search, but a short one is over before the other routes could be weighed."""

from __future__ import annotations

import math
from dataclasses import replace

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Episodes
from localicl.engine.arithmetic import information
from localicl.engine.workload import Cost, Effort, Workload
from localicl.errors import BackendUnsuitable, OutOfMemory
from localicl.runtime.limits import budget, checkpoint, reserve
from localicl_backends.shared.columns import Listed
from localicl_backends.shared.listing import BYTES_EACH, ListSession
from localicl_backends.shared.timings import SECONDS
from localicl_backends.sieve.growth import STEP_PACE, Forecast, Growth
from localicl_backends.sieve.kernels import grow

#: The steps that come before the first forecast.
FIRST_STEPS = 1.5e6
#: It begins at once if it expects a list this short, and goes on while it expects to end within these steps.
SHORT_LIST, SHORT_RUN = 1 << 14, 5e6
#: It is not tried if the list is expected to pass the limit by this factor.
HOPELESS = 16
#: The steps between checkpoints, as machine code and interpreted.
NATIVE_QUOTA, INTERPRETED_QUOTA = 2e8, 4e6
#: A round on several cores takes at most about this share of the steps so far.
ROUND_SHARE = 0.25
#: Until the sieve has taken this share of its forecast, it only takes that much more, to improve it.
TRIAL_SHARE = 0.02
#: After that a turn is announced as this share of what remains, so that other searches have that long.
TURN_SHARE = 0.5
#: A turn goes on while the sieve is within this factor of its forecast, for at most so many steps.
OVERRUN, LONGEST_TURN = 1.3, 1e10
_NOTE = "lists the descriptions that fit"


class SieveSession(ListSession):
    _forecast: Forecast | None = None
    #: The steps of the whole run, by the last forecast that it had a turn on.
    _steps = 0.0

    @cached_property
    def _growth(self) -> Growth:
        return Growth(self.formula.hard, self.formula.n)

    @property
    def size(self) -> float:
        return self._forecast.descriptions if self._forecast and not self.is_listed else super().size

    def _run(self, quota: float, cores: int = 1) -> None:
        growth = self._growth
        growth.run(quota, cores)
        if growth.size > self.limit:
            raise self.unsuitable(f"list more than {self.limit:,} descriptions; try auto, or raise its limit")
        if growth.is_finished:
            reserve((BYTES_EACH + self.formula.n / 4) * growth.size, "the list of descriptions")
            self.listed = growth.listed()
            del self._growth

    def _run_until(self, steps: float, cores: int = 1) -> None:
        while not self.is_listed and (done := self._growth.steps) < steps:
            checkpoint("sifting")
            quota = min(steps - done, NATIVE_QUOTA if grow.is_native else INTERPRETED_QUOTA)
            # A core that runs out of candidates is idle for the rest of a round, so rounds begin short.
            quota = min(quota, ROUND_SHARE * done + FIRST_STEPS)
            self._run(quota, cores if done >= FIRST_STEPS and grow.is_native else 1)
        self._forecast = None if self.is_listed else self._growth.forecast()

    def make_list(self) -> Listed:
        self._run_until(math.inf, budget().jobs)
        return self.listed

    def cost(self, workload: Workload) -> Cost:
        if workload.episodes:
            return Cost()
        if not (self.is_listed or self._forecast):
            expected = 2.0**self.formula.n
            if expected > SHORT_LIST:
                expected = 2.0 ** (self.formula.n - information(self.formula.hard))
            if expected > SHORT_LIST:
                first = FIRST_STEPS * SECONDS["sieve.step"] if expected < HOPELESS * self.limit else math.inf
                return Cost(note=_NOTE, is_firm=False, next_step=first)
            try:
                self._begin()
            except (BackendUnsuitable, OutOfMemory) as error:
                return Cost(note=str(error))
        each = SECONDS["sieve.step"] / workload.cores
        if self._forecast is None:
            cost = self.answer_cost(workload)
            return replace(cost, spent=self._steps * each) if self._steps else cost
        steps, descriptions = self._forecast
        if descriptions > HOPELESS * self.limit:
            return Cost(note=f"over {self.limit:,} descriptions fit")
        rest = steps * each + (0 if workload.draws else grow.delay(steps, STEP_PACE))
        return Cost(
            rest + self.answer_cost(workload).seconds,
            note=_NOTE,
            is_firm=False,
            next_step=(TRIAL_SHARE if self._is_on_trial else TURN_SHARE) * rest,
            effort=Effort.PLANNING if self._is_on_trial else Effort.SEARCHING,
            spent=self._growth.steps * each,
        )

    @property
    def _is_on_trial(self) -> bool:
        return self._forecast is not None and self._growth.steps < TRIAL_SHARE * self._forecast.steps

    def _begin(self) -> None:
        self._run(FIRST_STEPS)
        self._run_until(FIRST_STEPS)
        if self._forecast and FIRST_STEPS + self._forecast.steps < SHORT_RUN:
            self._run_until(SHORT_RUN)

    def advance(self, workload: Workload, seconds: float) -> None:
        if self._forecast:
            self._steps = self._growth.steps + self._forecast.steps
            more = (TRIAL_SHARE if self._is_on_trial else OVERRUN) * self._forecast.steps + FIRST_STEPS
            self._run_until(self._growth.steps + min(more, LONGEST_TURN), workload.cores)
        else:
            self._begin()

    def curves(self, episodes: Episodes) -> Array | None:
        return None
