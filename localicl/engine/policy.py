"""How time is shared out among routes. Times are in seconds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from localicl.engine.workload import Effort


class Share(NamedTuple):
    #: A route may take this share of the best known route's time, and more only on a better forecast.
    limit: float
    #: Its speed beside the others while several are advancing.
    pace: float
    #: It waits until a route at full pace would have had this long.
    delay: float = 0.0


@dataclass(frozen=True)
class Policy:
    shares: Mapping[Effort, Share] = field(
        default_factory=lambda: {
            Effort.PLANNING: Share(limit=1 / 5, pace=1 / 4),
            Effort.ANNEALING: Share(limit=1 / 25, pace=1 / 12),
            Effort.SEARCHING: Share(limit=1 / 10, pace=1),
            Effort.BOUNDING: Share(limit=1 / 10, pace=4, delay=0.015),
            Effort.COUNTING: Share(limit=1 / 10, pace=1 / 2),
            Effort.LISTING: Share(limit=1 / 10, pace=2),
        }
    )
    #: Under noise nothing propagates, so an exact search seldom wins. Its share and pace shrink by this,
    #: and by as much again while its forecast is `hopeless`.
    noisy_search: float = 0.3
    #: A search is far behind if its forecast is this many times another's.
    outlook: float = 30.0
    #: Forecasts are rough, so they change a search's pace by at most this factor.
    favour: float = 4.0
    #: A search goes past its share while its forecast is under this part of the best known time.
    promising: float = 0.8
    #: A route this quick is not worth improving on. Each literal adds `quick_per_literal`.
    quick: float = 1.5e-3
    quick_per_literal: float = 1e-7
    #: An exact route this quick is preferred to bounds, however quick those are.
    prefer_exact: float = 1.0
    #: With bounds at hand, slow efforts take their shares of this, or of what the bounds took if longer.
    bounded_rival: float = 0.1
    #: Preparing a route is not expected to shorten it by more than this factor.
    greatest_gain: float = 1e4
    #: A route this long is out of reach.
    hopeless: float = 3600.0
    #: With noise and no firm route, searches are weighed against this time, or the time limit if longer.
    last_try: float = 60.0
    #: The user is warned after so long with no firm route, and before a firm route of `long_wait`.
    warn_after: float = 6.0
    long_wait: float = 300.0
    #: The first warning waits while a bounding route expects to end within this.
    soon: float = 20.0
    #: The longest that one route keeps the others waiting, if it can stop so soon.
    turn: float = 0.05
    #: A SAT solver lists up to so many models, where that may beat counting them.
    few_models: int = 10_000
    #: `plan` tries each search for about the first time, and prepares routes for about the second.
    trial_horizon: float = 0.1
    planning_horizon: float = 0.5
    #: A stage of presolving runs only if the best known route takes this many times as long.
    presolve_gain: float = 2.0


POLICY = Policy()
