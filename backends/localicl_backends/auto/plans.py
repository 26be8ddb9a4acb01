"""How the parts of a formula would be answered, found without answering."""

from __future__ import annotations

import math
from dataclasses import replace

from localicl.compile.formula import Formula
from localicl.compile.order import decomposition
from localicl.engine.arithmetic import expected_bits
from localicl.engine.policy import POLICY
from localicl.engine.portfolio import OWN_EFFORTS, PREPARING, Choice
from localicl.engine.workload import CONSISTENCY, Step, Workload
from localicl_backends.auto.parts import Part, alternatives
from localicl_backends.auto.presolve import Presolved
from localicl_backends.auto.routes import WitnessRoute
from localicl_backends.shared.timings import SECONDS

#: With a total of more bits than this, and no bit more central than that, a search is unlikely to end.
MANY_SOLUTIONS_BITS = 60
LOW_CENTRALITY = 2


def steps_of(formula: Formula, presolved: Presolved, workload: Workload) -> list[Step]:
    """Without the time that presolving takes."""
    functions = len(formula.functions)
    if presolved.simplified is None:
        return [Step("simplify", formula.n, functions, 0, 0, "finds a contradiction")]
    asides = presolved.unread(workload)
    steps = [_aside(part) if part in asides else _tried(part, workload) for part in presolved.parts]
    rest = presolved.simplified.rest
    if rest.n < formula.n:
        note = f"fixed by {' and '.join(presolved.stages)}"
        steps.insert(0, Step("simplify", formula.n - rest.n, functions - len(rest.functions), 0, 0, note))
    return steps


def _step(part: Part, name: str, note: str, seconds: float = math.nan, memory: float = math.nan) -> Step:
    return Step(name, part.formula.n, len(part.formula.functions), float(seconds), float(memory), note)


def _aside(part: Part) -> Step:
    if part.session or part.check or not len(part.formula.hard):
        return _step(part, "simplify", "no query reads them", 0, 0)
    witness = WitnessRoute(part.formula)
    solving = witness.estimate(CONSISTENCY).next_step
    route, cost = part.portfolio.explore(CONSISTENCY, solving, OWN_EFFORTS)
    name = route.name if route and cost.seconds < solving else witness.name
    seconds = min(cost.seconds, solving) + part.portfolio.spent
    return _step(part, name, "no query reads them, so one solution will do", seconds)


def _tried(part: Part, workload: Workload) -> Step:
    """Searches get a short trial. What that and the preparing take is part of the time."""
    portfolio = part.portfolio
    own = part.share_of(workload)
    before = portfolio.spent if part.session else 0.0
    portfolio.explore(own, POLICY.trial_horizon, OWN_EFFORTS)
    best = portfolio.explore(own, POLICY.planning_horizon, PREPARING)
    step = _foreseen(part, best) or _unforeseen(part, workload)
    handling = SECONDS["route"] * len(portfolio.routes) + SECONDS["query"] * len(own.queries or ())
    return replace(step, seconds=step.seconds + portfolio.spent - before + handling)


def _foreseen(part: Part, best: Choice) -> Step | None:
    route, cost = best
    portfolio = part.portfolio
    to_beat = POLICY.promising * min(cost.seconds, POLICY.hopeless)
    rivals = [choice for choice in portfolio.searches if portfolio.compared(choice.cost) < to_beat]
    for search, forecast in rivals:
        if search and not forecast.is_rough:
            return _step(part, search.name, f"{forecast.note}; judged by a short trial", forecast.seconds)
    if route is None:
        return None
    note = f"{cost.note}, unless a search ends first" if rivals else cost.note
    return _step(part, route.name, note, cost.seconds, cost.memory)


def _unforeseen(part: Part, workload: Workload) -> Step:
    portfolio = part.portfolio
    names = [route.name for route in portfolio.routes if not isinstance(route, WitnessRoute)]
    if portfolio.is_noisy and workload.tolerance and "prune" in names:
        return _step(part, "prune", f"bounds, if few descriptions fit well. {alternatives()}")
    if names and "search" not in names:
        return _step(part, names[-1], "its time cannot be foreseen")
    if portfolio.is_noisy or _looks_hopeless(part.formula):
        return _step(part, "search", f"not expected to finish. {alternatives()}")
    return _step(part, "search", "raced with a counter")


def _looks_hopeless(formula: Formula) -> bool:
    if expected_bits(formula) <= MANY_SOLUTIONS_BITS:
        return False
    return bool(decomposition(formula.functions, formula.n).centrality.max() < LOW_CENTRALITY)
