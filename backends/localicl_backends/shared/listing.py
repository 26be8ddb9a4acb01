"""A small version space, listed once and kept as a bit matrix."""

from __future__ import annotations

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes
from localicl.engine.arithmetic import (
    REAL,
    Arithmetic,
    KernelSession,
    log_numbers,
    numbers,
    reduced,
)
from localicl.engine.protocol import Backend
from localicl.engine.sat import list_models
from localicl.runtime.kernels import Kernel, vector
from localicl.runtime.limits import reserve
from localicl.runtime.threads import slices, spread
from localicl_backends.shared.rows import file


class Listing(KernelSession):
    """`rows` are all the descriptions that meet the formula's hard functions. Hidden bits are 0."""

    def __init__(self, backend: Backend, formula: Formula, seed: int, rows: Array | None = None) -> None:
        super().__init__(backend, formula, seed)
        if rows is not None:
            self.columns = np.ascontiguousarray(rows.T, np.uint8)

    @cached_property
    def columns(self) -> Array:
        """Without `rows`, a SAT solver lists them, up to the backend's `limit`."""
        formula, limit = self.formula, getattr(self.backend, "limit", 0)
        models = list_models(formula, limit + 1, self.backend)
        if len(models) > limit:
            raise self.unsuitable(f"list more than {limit:,} descriptions; try auto, or raise its limit")
        columns = np.zeros((formula.n, len(models)), np.uint8)
        if models:
            columns[slice(None) if formula.shown is None else formula.shown] = np.array(models).T
        return columns

    def profile(self) -> list[int]:
        m = len(self.formula.soft)
        counts: list[int] = np.bincount(m - self._agreements.sum(axis=0, dtype=int), minlength=m + 1).tolist()
        return counts

    @cached_property
    def _agreements(self) -> Array:
        soft, rows = self.formula.soft, self.columns.T
        reserve(10.0 * len(rows) * len(soft), "the list of descriptions")
        pieces = slices(len(rows), 20.0 * len(rows) * len(soft.literals))
        return np.concatenate(spread("listing", lambda span: soft.evaluate(rows[slice(*span)]), pieces, 0)).T

    @cached_property
    def _logs(self) -> Array:
        weights, penalty, scale = log_numbers(self.formula)
        logs: Array = np.full(self.columns.shape[1], scale)
        if not self.formula.is_plain:
            logs += np.take_along_axis(weights, self.columns, 1).sum(axis=0) + penalty[self._agreements].sum(
                axis=0
            )
        return logs

    def _weights(self, modulus: float) -> Array:
        if modulus == REAL:
            shares: Array = np.exp2(self._logs - self._logs.max())
            return shares
        result = np.ones(self.columns.shape[1])
        if not self.formula.is_plain:
            weights, penalty = numbers(self.formula, modulus)
            for factor in (*np.take_along_axis(weights, self.columns, 1), *penalty[self._agreements]):
                result = reduced(result * factor, modulus)
        return result

    def log_total(self) -> float:
        return float(np.log2(self._weights(REAL).sum()) + self._logs.max()) if len(self._logs) else -np.inf

    def factors(self, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus
        return np.array([self._weights(modulus).sum()])

    def tally_pass(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus
        weights, out, queries = self._weights(modulus), np.zeros(probes.offsets[-1]), len(probes.kinds)
        work = len(weights) * (len(probes.bits) / 4 + 2 * queries)

        def piece(span: tuple[int, int]) -> None:
            tallies = np.empty(min(len(weights), 4096), np.int32)
            _tally(
                self.columns, weights, probes, *span, tallies, out, work=work / 100 + 10 * len(probes.bits)
            )

        spread("queries", piece, slices(queries, work), work)
        return out

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        weights = self._weights(REAL)
        return self.columns.T[rng.choice(len(weights), count, p=weights / weights.sum())]


@vector(lambda tallies, column, sign, step: np.add(tallies, (column == sign) * step, out=tallies))
def _step(tallies: Array, column: Array, sign: int, step: int) -> None:
    for i in range(len(tallies)):
        tallies[i] += np.int32(step) if column[i] == np.uint8(sign) else np.int32(0)


@Kernel
def _tally(
    columns: Array, weights: Array, p: Probes, first: int, last: int, scratch: Array, out: Array
) -> None:
    for at in range(0, len(weights), len(scratch)):
        tallies = scratch[: len(weights) - at]
        for q in range(first, last):
            tallies[:] = 0
            for j in range(p.starts[q], p.starts[q + 1]):
                _step(tallies, columns[p.bits[j], at : at + len(tallies)], p.signs[j], p.steps[j])
            file(
                out[p.offsets[q] : p.offsets[q + 1]], tallies, 0, weights[at : at + len(tallies)], p.kinds[q]
            )
