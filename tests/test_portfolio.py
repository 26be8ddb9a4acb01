"""The planner's loop on fake routes, and real counters as routes."""

import json
import logging
import math
from dataclasses import dataclass, field, replace
from fractions import Fraction

import pytest

import localicl as li
from conftest import EXAMPLES, cli, need
from faulty import Faulty
from localicl.engine.policy import POLICY
from localicl.engine.portfolio import PREPARING, Portfolio
from localicl.engine.workload import Cost, Effort, Workload
from localicl.formats.dimacs.problems import parse_dimacs
from localicl.runtime import kernels
from localicl.runtime.limits import Limits, checkpoint

TOTAL = Workload()


@dataclass(eq=False)
class Scripted:
    """Its estimate moves one place down the list with each advance."""

    name: str
    costs: list
    turns: list = field(default_factory=list)
    stops: int = 0

    def estimate(self, workload):
        return self.costs[0]

    def advance(self, workload, seconds):
        self.turns.append(self.name)
        self.costs.pop(0)
        if isinstance(self.costs[0], Exception):
            raise self.costs[0]

    def stop(self):
        self.stops += 1


@dataclass(eq=False)
class Searching:
    """It needs `length` seconds, and forecasts what is left only if it is `frank`."""

    name: str
    length: float
    frank: bool = False
    effort: Effort = Effort.SEARCHING
    spent: float = 0.0

    def estimate(self, workload):
        if self.spent >= self.length:
            return Cost(0.0, effort=self.effort)
        left = self.length - self.spent if self.frank and self.spent else math.inf
        return Cost(left, is_firm=False, next_step=0.01, effort=self.effort, spent=self.spent)

    def advance(self, workload, seconds):
        self.spent += seconds

    def stop(self):
        pass


def firm(name, seconds, **more):
    return Scripted(name, [Cost(seconds, **more)])


def winner(*routes, **options):
    route = Portfolio(routes, **options).explore(TOTAL).route
    return route and route.name


def test_the_quickest_firm_route_within_the_limits_wins():
    assert winner(firm("slow", 9), firm("quick", 2), firm("as quick", 2)) == "quick"
    assert winner(firm("hopeless", 2 * POLICY.hopeless)) is None
    with Limits(memory="100M").applied():
        assert winner(firm("slow", 9), firm("large", 2, memory=2e8)) == "slow"
        portfolio = Portfolio([firm("large", 2, memory=2e8)])
        assert portfolio.explore(TOTAL).route is None and "large needs" in str(portfolio.shortage())


def test_later_routes_are_not_opened_once_one_is_quick():
    routes = iter([firm("quick", 1e-4), firm("unopened", 0)])
    assert Portfolio(routes, quick=1e-3).explore(TOTAL).route.name == "quick"
    assert next(routes).name == "unopened"


def test_preparing_stops_when_it_would_cost_more_than_its_share():
    steps = [Cost(next_step=0.01), Cost(8, next_step=0.1), Cost(1, next_step=0.5), Cost(0.1)]
    ordering = Scripted("ordering", steps)
    assert Portfolio([firm("sweep", 10), ordering]).explore(TOTAL).cost.seconds == 1
    assert len(ordering.turns) == 2


@pytest.mark.parametrize(("floor", "name"), [(9, "ordering"), (11, "sweep")])
def test_a_route_that_cannot_win_is_not_prepared(floor, name):
    ordering = Scripted("ordering", [Cost(next_step=0.01, floor=floor), Cost(floor)])
    assert winner(firm("sweep", 10), ordering) == name
    assert bool(ordering.turns) == (name == "ordering")


@pytest.mark.parametrize(
    ("length", "frank", "is_noisy", "name", "spent"),
    [
        (0.5, False, False, "search", 0.5),
        (5, False, False, "known", 1),
        (5, False, True, "known", 0.3),
        (5, True, False, "search", 5),
        (50, True, False, "known", 1),
        (1e6, True, True, "known", 0.09),
    ],
)
def test_a_search_gets_its_share_and_more_only_on_a_good_forecast(length, frank, is_noisy, name, spent):
    search = Searching("search", length, frank)
    assert winner(firm("known", 10), search, is_noisy=is_noisy) == name
    assert search.spent == pytest.approx(spent, abs=0.02)


def test_routes_take_turns_by_their_pace():
    search, counter = Searching("search", 2), Searching("counter", 100, effort=Effort.COUNTING)
    assert winner(search, counter) == "search"
    assert counter.spent == pytest.approx(1, abs=0.02)


def test_a_route_on_its_own_core_is_waited_for_only_when_no_other_can_move():
    turns = []
    waiting = Cost(is_firm=False, next_step=1e-3, effort=Effort.COUNTING, is_running=True)
    counter = Scripted("counter", [waiting, Cost(0.0)], turns)
    ordering = Scripted("ordering", [Cost(next_step=1), Cost(next_step=2), Cost()], turns)
    assert winner(counter, ordering) == "counter"
    assert turns == ["ordering", "ordering", "counter"] and counter.stops


@pytest.mark.parametrize(("exact", "name"), [(0.9, "exact"), (5, "bounds")])
def test_bounds_are_taken_only_in_place_of_a_slow_exact_route(exact, name):
    bounds = Searching("bounds", 0.02, effort=Effort.BOUNDING)
    assert winner(firm("exact", exact), bounds, is_noisy=True) == name
    assert bool(bounds.spent) == (name == "bounds")


def test_with_noise_a_search_with_no_end_in_sight_is_given_up():
    search = Searching("search", math.inf)
    assert winner(search, is_noisy=True, policy=replace(POLICY, last_try=10)) is None
    assert search.spent == pytest.approx(0.3, abs=0.02)


def test_the_horizon_and_the_kinds_of_effort_bound_an_exploration():
    portfolio = Portfolio([search := Searching("search", 1)])
    assert portfolio.explore(TOTAL, efforts=PREPARING).route is None and not search.spent
    assert portfolio.explore(TOTAL, 0.2).route is None and search.spent == pytest.approx(0.2, abs=0.02)
    assert portfolio.explore(TOTAL).route is search


def test_a_route_that_fails_is_dropped_but_a_time_out_ends_all():
    def failing(error):
        return Scripted("failing", [Cost(next_step=0), error])

    assert winner(failing(li.OutOfMemory()), failing(li.BackendFailed()), firm("sound", 1)) == "sound"
    with pytest.raises(li.OutOfTime):
        winner(failing(li.OutOfTime()), sound := firm("sound", 1))
    assert sound.stops


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_configured_counter_joins_and_is_recorded(tmp_path, jobs):
    need("ganak")
    (config := tmp_path / "c.toml").write_text(
        '[backends.auto]\nengines = []\ncounters = ["mine"]\n[backends.mine]\nuse = "ganak"\n'
    )
    words = ["predict", EXAMPLES / "perceptron.json", "--fractions", "--json", "--jobs", jobs]
    data = json.loads(cli(*words, "--config", config).out)
    assert data["predictions"] == json.loads(cli(*words).out)["predictions"]
    assert (data["backend"], data["guarantee"]) == ("auto", "exact") and {"ganak", "pysat"} & {
        *data["routes"]
    }


def test_a_counter_that_crashes_leaves_the_others_to_answer():
    auto = replace(need("auto"), engines=(), counters=(Faulty("SIGSEGV"), need("ganak")))
    problem = li.generate("perceptron", 20, 3, 8)
    posterior = li.Posterior(problem, auto)
    assert posterior.count() == li.Posterior(problem).count() and "ganak" in posterior.routes
    with pytest.raises(li.BackendFailed, match="Segmentation"):
        li.Posterior(problem, replace(auto, counters=auto.counters[:1])).count()


@pytest.mark.parametrize("options", ["counters=approxmc", "counters=sweep", "engines=mcmc", "engines=auto"])
def test_only_certain_routes_can_join(options):
    need("approxmc")
    with pytest.raises(li.InputError, match="auto"):
        li.Bayes(li.Parity(1), backend=f"auto:{options}")


def test_the_choice_is_shown_as_it_is_made(caplog):
    outcome = cli("predict", EXAMPLES / "perceptron.json", "-v")
    assert (
        "sieve takes 12 bits" in outcome.err
        and outcome.out == cli("predict", EXAMPLES / "perceptron.json").out
    )
    with caplog.at_level(logging.INFO, "localicl"):
        answer = li.Posterior(li.generate("perceptron", 200, 3, 300, band=6, noise=0.1)).marginals()
    assert "elimination would now take" in caplog.text and "elimination" in answer.routes


def test_the_plan_has_the_interaction_graph(tmp_path):
    import networkx

    problem = li.Problem.of(li.Parity(5), li.literals([[1, -2, 3], [3, 4]]), [1, 0])
    graph = li.Posterior(problem).plan().graph()
    assert sorted(graph) == [1, 2, 3, 4, 5] and sorted(graph.edges) == [(1, 2), (1, 3), (2, 3), (3, 4)]
    assert cli("plan", EXAMPLES / "features.cnf", "--graph", tmp_path / "g.graphml").code == 0
    assert networkx.read_graphml(tmp_path / "g.graphml").nodes["1"]["name"] == "engine"


@pytest.mark.skipif(not kernels._has_llvm(), reason="numba is not installed")
def test_a_plan_tries_the_search_that_ends_long_before_the_foreseen_route():
    problem = li.generate("disjunction", 30, 15, 20, queries=1, seed=1)
    with kernels.tier("compiled"):
        [step], [sweep] = (
            li.Posterior(problem, backend).plan() for backend in ("auto", "auto:engines=sweep")
        )
        assert li.Posterior(problem).predict().routes == [step.backend] == ["search"]
    assert 0 < step.seconds < sweep.seconds / 3


@pytest.mark.skipif(not kernels._has_llvm(), reason="numba is not installed")
@pytest.mark.parametrize("n", [38, 50])
@kernels.tier("compiled")
def test_a_plan_tries_the_bounds_that_end_long_before_the_sweep(n):
    posterior = li.Posterior(li.generate("perceptron", n, 5, 10 * n, noise=0.05, queries=1))
    [step] = posterior.plan()
    assert posterior.predict().routes == [step.backend] == ["prune"] and 0 < step.seconds < 1


def test_a_plan_quotes_no_forecast_from_a_search_that_has_barely_begun():
    step = max(
        li.Posterior(li.generate("perceptron", 150, 7, 110, seed=1)).plan(), key=lambda step: step.bits
    )
    assert step.backend == "search" and math.isnan(step.seconds) and "not expected to finish" in step.note


@pytest.mark.skipif(not kernels._has_llvm(), reason="numba is not installed")
@kernels.tier("compiled")
def test_a_plan_counts_presolving_and_likely_ties():
    problem = li.generate("table", 3000, 3, 3000, band=6, queries=100, noise=0.1)
    uniform, skewed = (
        li.Posterior(problem.assuming(prior=prior), "elimination").plan()[0].seconds for prior in (0.5, 0.4)
    )
    assert uniform > 1.2 * skewed
    first = li.Posterior(li.generate("disjunction", 3000, 3, 30000, band=6, queries=100)).plan()[0]
    assert first.backend == "simplify" and first.seconds > 0


#: No two neighbours are both 0, so the count is a Fibonacci number.
CHAIN = parse_dimacs("p cnf 40 39\n" + "".join(f"{i} {i + 1} 0\n" for i in range(1, 40)))


class Stalling(li.Engine):
    """Promises an answer soon, and then never gives one."""

    name = "stalling"

    def open(self, formula, seed):
        return StallingSession(self, formula, seed)


class StallingSession(li.Session):
    def cost(self, workload):
        return Cost(0.001)

    def total(self):
        while True:
            checkpoint()


def test_a_counter_overtakes_a_route_that_outlasts_its_estimate():
    auto = replace(need("auto"), engines=(Stalling(),), counters=(need("ganak"),))
    posterior = li.Posterior(CHAIN, auto, jobs=2, timeout=30)
    assert posterior.count() == 267914296 and posterior.routes == ["ganak"]


def test_questions_after_a_counters_win_have_our_own_routes_again(monkeypatch):
    need("ganak")
    posterior = li.Posterior(CHAIN, jobs=2, timeout=30)
    with monkeypatch.context() as patch:
        patch.setattr("localicl_backends.auto.session.Presolver", lambda *_: StallingSession.total(None))
        assert posterior.count() == 267914296 and posterior.routes == ["ganak"]
    assert posterior.marginals(fractions=True).fractions[0] == Fraction(165580141, 267914296)
    assert "ganak" not in posterior.routes


def test_a_plan_follows_the_speed_of_the_machine(monkeypatch):
    problem = li.generate("perceptron", 20, 5, 40, noise=0.1, queries=3)
    seconds = []
    for slowness in (1, 3):
        monkeypatch.setattr("localicl.learners.solver.slowness", lambda slowness=slowness: slowness)
        seconds.append(sum(step.seconds for step in li.Posterior(problem, "sweep").plan()))
    assert seconds[1] == pytest.approx(3 * seconds[0]) and seconds[0] > 0
