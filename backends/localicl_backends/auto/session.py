"""The default: simplify, split into components, and give each to the engine that should be cheapest."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from localicl.arrays import Array
from localicl.compile.encode import encoding_seconds, to_cnf
from localicl.compile.formula import Episodes, Formula
from localicl.compile.gf2 import gauss_seconds
from localicl.compile.order import components
from localicl.compile.probes import convolved, odds_of, probes_of
from localicl.compile.simplify import Simplified
from localicl.engine.protocol import Capabilities, Engine, Step, Workload
from localicl.engine.sat import sat_solver
from localicl.engine.session import Precision, Session
from localicl.errors import BackendError
from localicl.model.functions import UNSET, XOR, Functions
from localicl.numbers import product
from localicl.runtime.worker import isolated
from localicl_backends.affine.session import Affine
from localicl_backends.auto.planner import HEAD_START, QUICK, TINY, Part
from localicl_backends.sweep.session import Sweep

BACKBONE_CONFLICTS = 5000


class Worth(Protocol):
    """Whether a stage of `cost` seconds pays. Other routes are sought for `patience` at most."""

    def __call__(self, cost: float, patience: float = ...) -> bool: ...


@dataclass(frozen=True)
class Auto(Engine):
    """Picks an exact method for each part of the problem."""

    name = "auto"
    capabilities = Capabilities(weights=True, projection=True)

    def open(self, formula: Formula, seed: int) -> Session:
        return AutoSession(self, formula, seed)

    def curves(self, episodes: Episodes) -> Array | None:
        """Short contexts leave a wide posterior, which the sweep carries best up to a point."""
        odds = Affine().curves(episodes)
        if odds is None and episodes.prior.n <= (28 if episodes.odds else 32):
            return Sweep().curves(episodes)
        return odds


class AutoSession(Session):
    #: None if simplifying showed that there is no solution.
    simplified: Simplified | None = None
    _parts: list[Part] | None = None

    def _divide(self, workload: Workload, may_search: bool) -> list[Part]:
        """Each stage runs only if it costs little beside the route that is known without it."""
        state = self.simplified = Simplified.of(self.formula)
        parts = [Part(self.formula, np.arange(self.formula.n), self.seed)]

        # What the parts took when last asked. Estimates only fall.
        seconds = math.inf

        def is_worth(cost: float, patience: float = math.inf) -> bool:
            nonlocal seconds
            if seconds > 2 * cost:
                shares, most = [(part, self._share(workload, part)) for part in parts], min(cost, patience)
                if may_search and most > 2 * QUICK:
                    seconds = sum(part.explore(share, most) for part, share in shares)
                else:
                    seconds = sum(part.cheapest(share, most)[0].seconds for part, share in shares)
            return seconds > 2 * cost

        is_tiny = self.formula.n <= TINY and self.formula.shown is None
        is_foreseeable = self.formula.n <= 2 * TINY or parts[0].is_linear
        if is_tiny or (is_foreseeable and not is_worth(parts[0].quick / 2)):
            return parts
        for stage in STAGES:
            self.simplified = stage(state, is_worth)
            if self.simplified is None:
                return []
            if self.simplified is not state:
                state = self.simplified
                # Free bits double the sweep's work, but are next to nothing in a large elimination.
                used = np.bincount(state.rest.functions.bits, minlength=state.rest.n) > 0
                used |= np.count_nonzero(used) > max(1000, state.rest.n / 2)
                parts = self._grouped(state, [np.flatnonzero(used), np.flatnonzero(~used)])
        each = QUICK + 5e-8 * len(state.rest.functions.bits) + 1e-6 * len(workload.queries or ())
        if is_worth(each):
            leaders = components(state.rest.functions, state.rest.n)
            sizes = np.bincount(leaders)
            large = sizes[sizes > TINY]
            if 0 < large.max(initial=0) < len(parts[0].bits) and is_worth(each * (len(large) + 1)):
                # Tiny components stay together, for elimination to take in one go.
                small = np.flatnonzero(sizes[leaders] <= TINY)
                groups = [np.flatnonzero(leaders == leader) for leader in np.flatnonzero(sizes > TINY)]
                parts = self._grouped(state, [*groups, small])
        return parts

    def _grouped(self, state: Simplified, groups: list[Array]) -> list[Part]:
        return [Part(state.rest.on(bits), state.bits[bits], self.seed) for bits in groups if len(bits)]

    def _renumbered(self, part: Part) -> Array:
        renumbered = np.full(self.formula.n, -1)
        renumbered[part.bits] = np.arange(len(part.bits))
        return renumbered

    def _share(self, workload: Workload, part: Part) -> Workload:
        """The part's own pieces of the queries, for costing only."""
        if workload.queries is None or len(part.bits) == self.formula.n:
            return workload
        if part.shared[0] is not workload:
            renumbered = self._renumbered(part)
            pieces = workload.queries.given(np.where(renumbered < 0, 0, UNSET))
            own = pieces.take(pieces.widths > 0).renamed(renumbered)
            part.shared = workload, replace(workload, queries=own)
        return part.shared[1]

    def _split(self, workload: Workload, may_search: bool = True) -> list[Part]:
        if self._parts is None:
            self._parts = self._divide(workload, may_search)
        return self._parts

    def plan(self, workload: Workload) -> list[Step]:
        steps = [part.plan(self._share(workload, part)) for part in self._split(workload, False)]
        if self.simplified is None:
            return [
                Step("simplify", self.formula.n, len(self.formula.functions), 0, 0, "finds a contradiction")
            ]
        if fixed := self.formula.n - self.simplified.rest.n:
            decided = len(self.formula.functions) - len(self.simplified.rest.functions)
            steps.insert(
                0, Step("simplify", fixed, decided, 0, 0, "fixed by propagation, XORs or the backbone")
            )
        return steps

    def expect(self, workload: Workload) -> None:
        for part in sorted(self._split(workload), key=lambda part: len(part.bits)):
            part.choose(self._share(workload, part))

    @property
    def _sessions(self) -> list[tuple[Part, Session]]:
        if self._parts is None:
            self.expect(Workload(exact=True))
        return [(part, part.session) for part in self._parts or () if part.session]

    def is_zero(self) -> bool:
        return any(session.is_zero() for _, session in self._sessions) or self.simplified is None

    def total(self) -> int:
        totals = [session.total() for _, session in self._sessions]
        return product(totals) * int(self.simplified.factor.exact()) if self.simplified else 0

    def log_total(self) -> float:
        logs = sum(session.log_total() for _, session in self._sessions)
        return logs + self.simplified.factor.log2() if self.simplified else -math.inf

    def odds(self, queries: Functions, precision: Precision) -> Array:
        sessions = self._sessions
        assert self.simplified
        if len(sessions) == 1 and len(sessions[0][0].bits) == self.formula.n:
            return sessions[0][1].odds(queries, precision)
        queries = queries.given(self.simplified.assignment)
        constants, dtype = queries.constants, float if precision is Precision.FLOAT else object
        odds = np.stack([constants == 0, constants == 1], axis=1).astype(int).astype(dtype)
        open_rows = constants == UNSET
        queries = queries.take(open_rows)
        probes = probes_of(queries)
        tallies = np.zeros(probes.offsets[-1], dtype)
        tallies[probes.offsets[:-1]] = 1
        for part, session in sessions:
            rows, own = probes.on(self._renumbered(part))
            if len(rows):
                tallies = convolved(probes, tallies, rows, session.tally(own, precision))
        odds[open_rows] = odds_of(queries, probes, tallies)
        return odds

    def profile(self) -> list[int]:
        """The sweep counts errors as it goes. Other engines need passes for every digit of the profile."""
        if self.formula.n <= 26:
            return Sweep().open(self.formula, self.seed).profile()
        return super().profile()

    def marginals(self, precision: Precision) -> Array:
        sessions = self._sessions
        assert self.simplified
        odds = np.stack([self.simplified.assignment == y for y in (0, 1)], axis=1).astype(int)
        odds = odds.astype(float if precision is Precision.FLOAT else object)
        for part, session in sessions:
            odds[part.bits] = session.marginals(precision)
        return odds

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        sessions = self._sessions
        assert self.simplified
        draws = np.tile((self.simplified.assignment == 1).astype(np.uint8), (count, 1))
        for part, session in sessions:
            draws[:, part.bits] = session.sample(count, rng)
        return draws


def _gauss(state: Simplified, is_worth: Worth) -> Simplified | None:
    xors = state.rest.hard.take(state.rest.hard.kinds == XOR)
    if not len(xors) or not is_worth(QUICK + 3 * gauss_seconds(xors)):
        return state
    return state.solved(lambda free: is_worth(1e-8 * 2**free, HEAD_START / 4))


def _backbone(state: Simplified, is_worth: Worth) -> Simplified | None:
    """A SAT solver finds the fixed bits that propagation misses, which can cut the width a great deal."""
    rest = state.rest
    if not len(rest.hard) or not is_worth(0.02 + 2 * encoding_seconds(rest.hard) + 2e-8 * rest.n**2):
        return state
    with suppress(BackendError):
        solver, cnf = sat_solver(), to_cnf(Formula(rest.weights, rest.hard))
        fixed = isolated(solver.name, solver.backbone, cnf, list(range(1, rest.n + 1)), BACKBONE_CONFLICTS)
        if fixed != []:
            return None if fixed is None else state.propagated(Functions.units(np.array(fixed)))
    return state


#: Propagation is always worth its cost.
STAGES: list[Callable[[Simplified, Worth], Simplified | None]] = [
    lambda state, _: state.propagated(),
    _gauss,
    _backbone,
]
