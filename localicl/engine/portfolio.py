"""The planner's one idea: routes take turns to advance, until none is likely to beat the best of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple, Protocol

from localicl.engine.policy import POLICY, Policy, Share
from localicl.engine.session import Session
from localicl.engine.workload import Cost, Effort, Workload
from localicl.errors import BackendError, LocalICLError, OutOfMemory, OutOfReach
from localicl.runtime.limits import available, budget, checkpoint, gigabytes
from localicl.runtime.progress import explain

PREPARING = frozenset({Effort.PLANNING, Effort.ANNEALING})
ANY_EFFORT = frozenset(Effort)
OWN_EFFORTS = ANY_EFFORT - {Effort.COUNTING, Effort.LISTING}


class Route(Protocol):
    """One way to answer questions on a formula."""

    name: str

    def estimate(self, workload: Workload) -> Cost:
        """What answering would take from here on. It must return at once."""

    def advance(self, workload: Workload, seconds: float) -> None:
        """Works for about so long, towards a lower or firmer estimate."""

    def session(self, workload: Workload) -> Session:
        """What answers, if this route is chosen."""

    def stop(self) -> None:
        """Ends whatever it has running, as the choice is made."""


class Choice(NamedTuple):
    #: None while no route has a firm estimate within the limits.
    route: Route | None
    cost: Cost

    @property
    def is_bounded(self) -> bool:
        return self.cost.effort is Effort.BOUNDING


NO_CHOICE = Choice(None, Cost())


class Portfolio:
    """Routes are opened in order, and only until one is under `quick` seconds. Earlier ones win ties."""

    def __init__(
        self, routes: Iterable[Route], quick: float = 0.0, is_noisy: bool = False, policy: Policy = POLICY
    ) -> None:
        self.quick = quick
        self.is_noisy = is_noisy
        self.policy = policy
        #: Why routes gave up, or were passed over for their memory.
        self.failures: list[LocalICLError] = []
        self.routes: list[Route] = []
        #: The seconds of the turns so far, as the routes announced them or, if longer, reported them.
        self.spent = 0.0
        self._unopened = iter(routes)
        self._workload = Workload()
        self._costs: dict[Route, Cost] = {}

    def admit(self, route: Route) -> None:
        """One more route, after the others."""
        self._unopened = chain(self._unopened, [route])

    def explore(
        self,
        workload: Workload,
        horizon: float = math.inf,
        efforts: frozenset[Effort] = ANY_EFFORT,
        waiting: Callable[[], None] = lambda: None,
    ) -> Choice:
        """The best route, once no other deserves more time or all have had theirs up to the `horizon`.

        `waiting` is called before each turn that is taken with no route to fall back on.
        """
        if workload is not self._workload:
            self._workload = workload
            self._costs.clear()
        try:
            while True:
                checkpoint()
                best = self._best()
                turn = self._next_turn(best, horizon, efforts)
                if turn is None:
                    return best
                if best.route is None:
                    waiting()
                self._advance(turn)
        finally:
            for route in self.routes:
                route.stop()

    def _opened(self) -> Iterator[Route]:
        yield from self.routes
        for route in self._unopened:
            self.routes.append(route)
            cost = self._cost(route)
            if cost.is_firm and cost.seconds < math.inf:
                explain("%s would take %.2g s (%s)", route.name, cost.seconds, cost.note)
            yield route

    def _cost(self, route: Route) -> Cost:
        known = self._costs.get(route)
        if known is None or known.is_running:
            known = self._costs[route] = route.estimate(self._workload)
        return known

    def compared(self, cost: Cost) -> float:
        """The time by which a route is compared with the others."""
        if cost.effort is Effort.BOUNDING:
            return max(cost.seconds, self.policy.prefer_exact)
        return cost.seconds

    def _best(self) -> Choice:
        best = NO_CHOICE
        to_beat = self.policy.hopeless
        for route in self._opened():
            cost = self._cost(route)
            if not (cost.is_firm and cost.seconds < to_beat):
                continue
            seconds = self.compared(cost)
            if seconds < to_beat and cost.memory <= available():
                best, to_beat = Choice(route, cost), seconds
                if seconds < self.quick:
                    break
        return best

    def _next_turn(self, best: Choice, horizon: float, efforts: frozenset[Effort]) -> Route | None:
        """Of the routes that deserve more time, the one that has had least for its pace."""
        if not efforts or self.compared(best.cost) < self.quick:
            return None
        queue = []
        forecasts = [cost.seconds for cost in self._costs.values() if not cost.is_firm]
        far_behind = self.policy.outlook * min(forecasts, default=math.inf)
        for place, route in enumerate(self.routes):
            cost = self._cost(route)
            if cost.next_step < math.inf and cost.effort in efforts and self._deserves(cost, best):
                clock = self._clock(cost, is_behind=far_behind < cost.seconds < math.inf)
                if clock <= horizon:
                    queue.append((cost.is_running, clock, place))
        return self.routes[min(queue)[2]] if queue else None

    def _clock(self, cost: Cost, is_behind: bool) -> float:
        """When a route's next step is due. A search is slowed if far behind, and hastened near its end."""
        share = self._share(cost)
        pace = share.pace
        spent = cost.spent
        if not cost.is_firm:
            pace /= self.policy.favour if is_behind else 1
            spent = min(spent, max(cost.seconds, spent / self.policy.favour))
        return share.delay + (spent + cost.next_step) / pace

    def _share(self, cost: Cost) -> Share:
        share = self.policy.shares[cost.effort]
        if self.is_noisy and cost.effort is Effort.SEARCHING:
            cut = self.policy.noisy_search
            if self.policy.hopeless < cost.seconds < math.inf:
                cut *= cut
            return Share(cut * share.limit, cut * share.pace, share.delay)
        return share

    def _deserves(self, cost: Cost, best: Choice) -> bool:
        """A route deserves its next step if that keeps it within its share, or if it is on course to win."""
        policy = self.policy
        rival = self.compared(best.cost)
        if cost.effort is Effort.BOUNDING and rival <= policy.prefer_exact:
            return False
        if rival < cost.floor or (cost.is_firm and policy.greatest_gain * rival < cost.seconds < math.inf):
            return False
        if self.is_noisy and best.route is None and cost.effort not in PREPARING:
            timeout = budget().timeout
            rival = policy.last_try if math.isinf(timeout) else max(policy.last_try, timeout)
        basis = rival
        if best.is_bounded and cost.effort is not Effort.PLANNING:
            basis = min(rival, max(policy.bounded_rival, best.cost.spent + best.cost.seconds))
        spent = cost.spent + cost.next_step
        is_promising = not cost.is_firm and cost.seconds < policy.promising * rival
        return spent < (rival if is_promising else self._share(cost).limit * basis)

    def _advance(self, route: Route) -> None:
        """A route that fails is dropped, since another may yet answer."""
        before = self._costs.pop(route)
        self.spent += before.next_step
        try:
            route.advance(self._workload, before.next_step)
        except (BackendError, OutOfMemory, OutOfReach) as error:
            explain("%s gave up: %s", route.name, error)
            self.failures.append(error.with_traceback(None))
            self.routes.remove(route)
            route.stop()
            return
        after = self._cost(route)
        self.spent += max(after.spent - before.spent - before.next_step, 0.0)
        if after.is_firm and (after.seconds < before.seconds or not before.is_firm):
            explain("%s would now take %.2g s (%s)", route.name, after.seconds, after.note)
        elif not after.is_firm and not before.spent:
            explain("%s starts %s", route.name, after.effort.value)

    @property
    def forecast(self) -> float:
        """The seconds that the bounding routes expect to need. Other searches' forecasts are too rough."""
        costs = self._costs.values()
        return min((cost.seconds for cost in costs if cost.effort is Effort.BOUNDING), default=math.inf)

    @property
    def searches(self) -> list[Choice]:
        """The routes that have only a forecast, from the best."""
        searches = (Choice(*each) for each in self._costs.items() if not each[1].is_firm)
        return sorted(searches, key=lambda choice: choice.cost.seconds)

    def shortage(self) -> OutOfMemory | None:
        """If it is for lack of memory that no route was found, the error that says so."""
        for route, cost in self._costs.items():
            if cost.is_firm and cost.seconds < self.policy.hopeless:
                limit = gigabytes(budget().memory)
                return OutOfMemory(f"{route.name} needs {gigabytes(cost.memory)}, past the limit of {limit}")
        return next((error for error in self.failures if isinstance(error, OutOfMemory)), None)
