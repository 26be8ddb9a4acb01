"""The posterior over descriptions, and every question that can be put to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from localicl.arrays import Array, binary_entropy
from localicl.compile.formula import posterior_formula
from localicl.engine.backend import CERTAIN
from localicl.engine.session import Precision, Session
from localicl.engine.workload import Workload
from localicl.errors import BackendUnsuitable, InputError, OutOfReach
from localicl.learners.answers import Ask, Probabilities, probabilities
from localicl.learners.asking import read_tolerance
from localicl.learners.margins import signs
from localicl.learners.totals import Totals
from localicl.model.families import functions_of
from localicl.model.functions import Functions
from localicl.model.noise import flip_rates
from localicl.model.problem import Problem
from localicl.numbers import whole_number
from localicl.runtime.limits import reserve

if TYPE_CHECKING:
    from localicl.learners.plans import Plan

__all__ = ["Posterior", "Probabilities", "next_label", "read_tolerance"]

#: Leaving out a share d of the posterior moves its entropy by at most d times n and this many bits.
ENTROPY_MARGIN_BITS = 64


class Posterior(Totals):
    """Answers questions about a problem. Each is worked out when asked, and shares work with the others.

    `tolerance` is the widest interval that an answer with the guarantee `bounds` may have, and 0 insists
    on exact answers. The `limits` are `timeout`, `memory` and `jobs`.
    """

    def queries(self, Q: Any) -> Functions:
        """The local functions of some queries, checked against this problem."""
        problem = self.problem
        queries = problem.queries if Q is None else functions_of(problem.family, Q, "Q")
        if problem.shown is not None and len(hidden := queries.bits[~problem.shown[queries.bits]]):
            raise InputError(f"a query reads bit {hidden[0] + 1}, which the projection hides")
        return queries

    def predict(self, Q: Any = None, fractions: bool = False) -> Probabilities:
        """p_S(x) for each query, or for the problem's own."""
        if Q is None:
            return self._predict(self.queries(None), fractions, self.problem.query_names)
        with self.limits.applied():  # Reading many queries takes time and memory too.
            return self._predict(self.queries(Q), fractions, ())

    def _predict(self, queries: Functions, fractions: bool, names: Sequence[str]) -> Probabilities:
        if queries.likelihoods:
            return self._predict_apart(queries, fractions, names)

        def odds(session: Session, precision: Precision) -> Array:
            return session.odds(queries, precision)

        return self._probabilities(queries, odds, fractions, decide=True, names=names)

    def _predict_apart(self, queries: Functions, fractions: bool, names: Sequence[str]) -> Probabilities:
        from localicl.learners.joining import joined_answers

        with self.limits.applied():
            answers = [own.predict(query, fractions) for own, query in self.apart(queries)]
        answer = joined_answers(answers, names)
        self._solver.guarantee = answer.guarantee
        self._solver.routes = list(answer.routes)
        self._solver.missing = _width(answer) if answer.guarantee == "bounds" else 0.0
        return answer

    def fractions(self, Q: Any = None) -> list[Fraction]:
        """p_S(x) exactly."""
        return self.predict(Q, fractions=True).fractions or []

    def reaches(self, queries: Functions, threshold: Fraction) -> Array:
        """Whether each p_S(x) is at least the threshold, however near to it. The backend must be exact."""
        if queries.likelihoods:
            return np.concatenate([own.reaches(query, threshold) for own, query in self.apart(queries)])
        return self._ask(Workload(queries), lambda session: signs(session, queries, threshold) >= 0)

    def intervals(self, Q: Any = None) -> Array:
        """A (queries, 2) array of low and high bounds on p_S(x)."""
        answer = self.predict(Q)
        return np.stack([answer.low, answer.high], axis=1)

    def marginals(self, fractions: bool = False) -> Probabilities:
        """P(w_i = 1 | S) for each bit, or each shown bit of a projected CNF."""
        problem = self.problem
        bits = problem.visible_bits
        names = list(map(problem.name, bits.tolist())) if problem.names else ()

        def odds(session: Session, precision: Precision) -> Array:
            return _marginals(session, bits, precision)

        return self._probabilities(Functions.units(bits), odds, fractions, decide=False, names=names)

    def _probabilities(
        self, queries: Functions, ask: Ask, fractions: bool, decide: bool, names: Sequence[str]
    ) -> Probabilities:
        if fractions and self.backend.capabilities.guarantee != "exact":
            raise BackendUnsuitable(f"{self.backend.name} is not exact, so it gives no fractions")

        def question(session: Session) -> Probabilities:
            answer = probabilities(session, queries, ask, fractions, decide)
            return replace(answer, names=names) if names else answer

        workload = Workload(queries, fractions, tolerance=0 if fractions else self._leeway())
        answer = self._ask(workload, question, partly=True)
        if answer.guarantee == "bounds" and (width := _width(answer)) > self.tolerance:
            error = OutOfReach(f"rounding leaves the bounds {width:.2g} apart, which is past the tolerance")
            error.partial = answer
            raise error
        return answer

    def sample(self, count: int = 1, seed: int | np.random.Generator | None = None) -> Array:
        """A (count, n) array of independent draws, or (count, shown bits) for a projected CNF."""
        count = whole_number(count, "the number of draws")
        rng = np.random.default_rng(self.seed if seed is None else seed)

        def draw(session: Session) -> Array:
            reserve(float(count) * self.problem.n, "this many draws")
            return self._visible(session.sample(count, rng))

        bits = Functions.units(self.problem.visible_bits)
        return self._ask(Workload(bits, draws=True, tolerance=self._leeway()), draw)

    def _visible(self, descriptions: Array) -> Array:
        bits = self.problem.visible_bits
        return descriptions if len(bits) == descriptions.shape[1] else descriptions[:, bits - 1]

    def most_probable(self, k: int = 1) -> tuple[Array, Array]:
        """The k likeliest descriptions as rows, the likeliest first, and their probabilities.

        There are fewer if fewer are possible. Among equally likely ones the choice is arbitrary.
        """
        k = whole_number(k, "k", least=1)
        self._refuse_latent_bits("the most probable description")
        if self.problem.n < k.bit_length():
            k = min(k, 1 << self.problem.n)

        def best(session: Session) -> tuple[Array, Array]:
            rows = session.most_probable(k)
            logs = session.formula.log_weights(rows) - _log_share(session)
            order = (-logs).argsort(kind="stable")
            return self._visible(rows[order]), np.exp2(logs[order]).clip(0, 1)

        return self._ask(Workload(best=k, tolerance=self._leeway()), best)

    def _refuse_latent_bits(self, what: str) -> None:
        if any(likelihood.latent_bits for likelihood in self.problem.input_likelihoods):
            raise InputError(f"{what} is not one sum when inputs have latent bits; use sample or marginals")

    def entropy(self) -> float:
        """The posterior's entropy in bits: the log of its sum, less the expected log of a term."""
        if self.backend.capabilities.guarantee not in CERTAIN:
            raise BackendUnsuitable(f"{self.backend.name} is not exact enough to give the entropy; try auto")
        self._refuse_latent_bits("the entropy")
        formula = posterior_formula(self.problem)
        weighted = np.flatnonzero(formula.weights.logs().any(axis=1)) + 1

        def entropy(session: Session) -> float:
            expected = 0.0
            if len(weighted):
                shares = _marginals(session, weighted, Precision.FLOAT)
                expected += (shares * formula.weights.logs()[weighted - 1]).sum()
            if len(formula.soft):
                expected += (session.odds(formula.soft, Precision.FLOAT) * formula.penalties.logs()).sum()
            return max(float(_log_share(session) - expected), 0.0)

        queries = Functions.join([Functions.units(weighted), formula.soft])
        tolerance = self._leeway() / (formula.n + ENTROPY_MARGIN_BITS)
        return self._ask(Workload(queries if len(queries) else None, tolerance=tolerance), entropy)

    def information(self, Q: Any = None) -> Array:
        """What each query's label would tell about the description, in bits, noise included."""
        answer = self.predict(Q)
        flip_zero, flip_one = map(float, flip_rates(self.problem.noise))
        zero, one = next_label(self.problem, answer).T
        noise = answer.complement * binary_entropy(flip_zero, 1 - flip_zero)
        noise += answer.p * binary_entropy(flip_one, 1 - flip_one)
        information: Array = (binary_entropy(zero, one) - noise).clip(0)
        return information

    def plan(self, Q: Any = None, fractions: bool = False) -> Plan:
        """How these queries would be answered, and at what cost, without answering them."""
        from localicl.learners.plans import Plan

        queries = self.queries(Q)
        if queries.likelihoods:
            plans = [own.plan(query, fractions) for own, query in self.apart(queries)]
            return Plan((step for plan in plans for step in plan), self.problem)
        tolerance = 0 if fractions else self._leeway()
        workload = Workload(queries if len(queries) else None, fractions, tolerance=tolerance)
        return Plan(self._solver.plan(posterior_formula, workload), self.problem)


def next_label(problem: Problem, answer: Probabilities) -> Array:
    """The (queries, 2) probabilities of the label that will be seen, which noise may have flipped."""
    flip_zero, flip_one = flip_rates(problem.noise)
    flips = np.array([[1 - flip_zero, flip_zero], [flip_one, 1 - flip_one]], float)
    chances: Array = answer.complement[:, None] * flips[0] + answer.p[:, None] * flips[1]
    return chances


def _width(answer: Probabilities) -> float:
    return float((answer.high - answer.low).max(initial=0))


def _marginals(session: Session, bits: Array, precision: Precision) -> Array:
    """Of some 1-based bits. Under a projection only the shown ones have any."""
    if session.formula.shown is not None:
        return session.odds(Functions.units(bits), precision)
    odds = session.marginals(precision)
    return odds if len(bits) == len(odds) else odds[bits - 1]


def _log_share(session: Session) -> float:
    """The total in the units of `Formula.log_weights`."""
    return session.log_total() - session.formula.scale.log2()
