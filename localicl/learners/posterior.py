"""The posterior over descriptions, and every question that can be put to it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from threading import RLock
from typing import Any

import numpy as np

from localicl.arrays import Array
from localicl.compile.formula import (
    Formula,
    likelihood,
    posterior_formula,
    prior_formula,
    profile_formula,
    version_space_formula,
)
from localicl.engine.arithmetic import fingerprint_modulus
from localicl.engine.backend import Guarantee
from localicl.engine.config import BackendLike, resolve
from localicl.engine.opening import open_session
from localicl.engine.sat import conflict
from localicl.engine.session import Estimates, Precision, Session
from localicl.engine.workload import Step, Workload
from localicl.errors import BackendUnsuitable, Inconsistent, InputError
from localicl.model.families import functions_of
from localicl.model.functions import Functions
from localicl.model.inputs import whole_number
from localicl.model.problem import Problem
from localicl.numbers import log2, product
from localicl.runtime.limits import Limits, reserve

#: Floats this near to 1/2 are not trusted to give the label.
NEAR_HALF = 1e-9


@dataclass(frozen=True, eq=False)
class Probabilities:
    """Probabilities that queries, or bits, are 1, with what is guaranteed of them."""

    guarantee: Guarantee
    backend: str
    p: Array
    #: 1 - p, with its own relative accuracy.
    complement: Array
    #: The Bayes labels: 1 iff p >= 1/2.
    labels: Array
    #: Both are p if exact. They hold with probability `confidence` if pac, and loosely if an estimate.
    low: Array
    high: Array
    confidence: float | None = None
    fractions: list[Fraction] | None = None
    standard_error: Array | None = None
    diagnostics: dict[str, float] = field(default_factory=dict)

    @property
    def settled(self) -> Array:
        """Whether each interval leaves only one Bayes label."""
        settled: Array = (self.low >= 0.5) | (self.high < 0.5)
        return settled


class Posterior:
    """Answers questions about a problem. Each is worked out when asked, and shares work with the others.

    Totals (count, evidence, profile) carry the backend's `guarantee`: exact, or within its epsilon.
    """

    def __init__(self, problem: Problem, backend: BackendLike = None, seed: int = 0, **limits: Any) -> None:
        self.problem, self.backend, self.limits = problem, resolve(backend), Limits(**limits)
        self.seed = whole_number(seed, "seed")
        self._sessions: dict[object, Session] = {}
        self._totals: dict[object, int] = {}
        self._lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Posterior, (self.problem, self.backend, self.seed), {"limits": self.limits}

    @property
    def guarantee(self) -> Guarantee:
        return self.backend.capabilities.guarantee

    @contextmanager
    def _open(self, kind: Callable[[Problem], Formula], workload: Workload | None) -> Iterator[Session]:
        if kind is version_space_formula and not self.problem.noise and self.problem.weights.is_uniform:
            kind = posterior_formula
        with self._lock, self.limits.applied():
            # A session that a limit or Ctrl-C cut short may be half-built, so it is not kept.
            key = kind, bool(workload and workload.draws)
            session = self._sessions.pop(key, None) or open_session(
                self.backend, kind(self.problem), self.seed
            )
            if workload:
                session.expect(workload)
            yield session
            self._sessions[key] = session

    @contextmanager
    def _conditioned(self, workload: Workload) -> Iterator[Session]:
        with self._open(posterior_formula, workload) as session:
            if session.is_zero():
                raise inconsistency(
                    self.problem, [] if self.problem.noise else conflict(self.problem, self.backend)
                )
            yield session

    def queries(self, Q: Any) -> Functions:
        """The local functions of some queries, checked against this problem."""
        queries = self.problem.queries if Q is None else functions_of(self.problem.family, Q, "Q")
        if self.problem.shown is not None:
            for bit in queries.bits[~self.problem.shown[queries.bits]][:1]:
                raise InputError(f"a query reads bit {bit + 1}, which the projection hides")
        return queries

    def predict(self, Q: Any = None, fractions: bool = False) -> Probabilities:
        """p_S(x) for each query, or for the problem's own."""
        queries = self.queries(Q)
        return self._probabilities(
            queries, fractions, lambda session, precision: session.odds(queries, precision)
        )

    def fractions(self, Q: Any = None) -> list[Fraction]:
        """p_S(x) exactly."""
        return self.predict(Q, fractions=True).fractions or []

    def intervals(self, Q: Any = None) -> Array:
        """A (queries, 2) array of low and high bounds on p_S(x)."""
        answer = self.predict(Q)
        return np.stack([answer.low, answer.high], axis=1)

    @property
    def _bits(self) -> Functions:
        return Functions.units(self.problem.visible_bits)

    def marginals(self, fractions: bool = False) -> Probabilities:
        """P(w_i = 1 | S) for each bit, or each shown bit of a projected CNF."""
        if self.problem.shown is not None:
            return self.predict(self._bits, fractions)
        return self._probabilities(
            self._bits, fractions, lambda session, precision: session.marginals(precision), decide=False
        )

    def _probabilities(
        self,
        queries: Functions,
        fractions: bool,
        ask: Callable[[Session, Precision], Array],
        decide: bool = True,
    ) -> Probabilities:
        if fractions and self.guarantee != "exact":
            raise BackendUnsuitable(f"{self.backend.name} is not exact, so it gives no fractions")
        with self._conditioned(Workload(queries, fractions)) as session:
            if self.guarantee != "exact":
                return self._inexact(session.estimates(queries))
            exact = None
            if fractions:
                odds = ask(session, Precision.EXACT)
                exact, signs = (
                    [Fraction(one, zero + one) for zero, one in odds.tolist()],
                    odds[:, 1] - odds[:, 0],
                )
            else:
                odds = ask(session, Precision.FLOAT)
            shares = (odds / odds.sum(axis=1, keepdims=True)).astype(float)
            near = np.flatnonzero(abs(shares[:, 1] - 0.5) < NEAR_HALF)
            if len(near) and (decide or fractions):
                signs = signs[near] if fractions else _exact_signs(session, queries.take(near))
                # Rounding must not put p on the other side of 1/2 from its label.
                p, below = shares[near, 1], np.nextafter(0.5, 0)
                p = np.where(signs == 0, 0.5, np.where(signs > 0, np.maximum(p, 0.5), np.minimum(p, below)))
                shares[near] = np.stack([1 - p, p], axis=1)
        complement, p = shares.T
        return Probabilities(
            "exact", self.backend.name, p, complement, (p >= 0.5).astype(int), p, p, 1.0, exact
        )

    def _inexact(self, e: Estimates) -> Probabilities:
        extras = (e.low, e.high, e.confidence, None, e.standard_error, e.diagnostics)
        return Probabilities(
            self.guarantee, self.backend.name, e.p, 1 - e.p, (e.p >= 0.5).astype(int), *extras
        )

    def sample(self, count: int = 1, seed: int | np.random.Generator | None = None) -> Array:
        """A (count, n) array of independent draws, or (count, shown bits) for a projected CNF."""
        reserve(whole_number(count, "the number of draws") * 2.0 * self.problem.n, "this many draws")
        rng = np.random.default_rng(self.seed if seed is None else seed)
        with self._conditioned(Workload(self._bits, draws=True)) as session:
            draws = session.sample(count, rng)
        return draws if self.problem.shown is None else draws[:, self.problem.shown]

    def _total(self, kind: Callable[[Problem], Formula]) -> int:
        if kind not in self._totals:
            with self._open(kind, Workload(exact=True)) as session:
                self._totals[kind] = session.total()
        return self._totals[kind]

    def count(self) -> int:
        """The size of the version space: the descriptions within the constraints that make no error."""
        return self._total(version_space_formula)

    def weighted_count(self) -> Fraction:
        """What a DIMACS file asks for: the sum of its models' weights, or their number if it has none."""
        problem = self.problem
        if problem.unit is None:
            return Fraction(self.count())
        if (0, 0) in problem.weights.pairs:
            return Fraction(0)
        if problem.noise:
            clean = problem.assuming(noise=0)
            return Posterior(clean, self.backend, self.seed, **vars(self.limits)).weighted_count()
        return problem.unit.exact() * self._total(posterior_formula)

    def _prior_total(self) -> int:
        prior = prior_formula(self.problem)
        if not len(prior.hard) and prior.shown is None:
            return product(sum(pair) ** count for pair, count in prior.weights.counts)
        # Dividing by a second approximation would compound its error.
        counter = self if self.guarantee == "exact" else Posterior(self.problem, "auto")
        if not (total := counter._total(prior_formula)):
            raise inconsistency(self.problem, [])
        return total

    def evidence(self) -> Fraction:
        """The probability of the labels, given the inputs."""
        with self.limits.applied():
            unit = likelihood(self.problem)[1].exact()
            return unit * Fraction(self._total(posterior_formula), self._prior_total())

    def log_evidence(self) -> float:
        """Its logarithm in bits, in floats, which stay cheap when the fraction would be huge."""
        with self.limits.applied():
            scale = log2(self._prior_total()) - likelihood(self.problem)[1].log2()
            with self._open(posterior_formula, Workload()) as session:
                return session.log_total() - scale

    def error_profile(self) -> list[int]:
        """Entry j is the number of descriptions that get exactly j examples wrong."""
        with self._open(profile_formula, Workload(exact=True)) as session:
            return session.profile()

    def plan(self, Q: Any = None, fractions: bool = False) -> list[Step]:
        """How these queries would be answered, and at what cost, without answering them."""
        queries = self.queries(Q)
        with self._open(posterior_formula, None) as session:
            return session.plan(Workload(queries if len(queries) else None, fractions))


def _exact_signs(session: Session, queries: Functions) -> Array:
    """The sign of p - 1/2. Most near ties are ties, which a fingerprint shows without the huge integers."""
    modulus, odds = fingerprint_modulus(), session.odds(queries, Precision.FINGERPRINT)
    signs: Array = (odds[:, 1] - odds[:, 0]) % modulus
    if signs.any():
        odds = session.odds(queries.take(signs != 0), Precision.EXACT)
        signs[signs != 0] = odds[:, 1] - odds[:, 0]
    return signs


def inconsistency(problem: Problem, rows: list[int]) -> Inconsistent:
    if not rows:
        return Inconsistent("the prior's constraints allow no description")
    numbers = ", ".join(str(row + 1) for row in rows)
    prior = " under the prior" * bool(len(prior_formula(problem).hard))
    return Inconsistent(
        f"no description fits the context: example{'s' * (len(rows) > 1)} {numbers} (counting from 1) cannot "
        f"{'all ' * (len(rows) > 1)}hold{prior}. If labels may be wrong, set noise, as in --noise 0.05",
        rows,
    )
