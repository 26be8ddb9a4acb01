"""All 2^N descriptions, in cache-sized blocks, on all cores."""

from __future__ import annotations

import math
from itertools import accumulate, repeat

import numpy as np

from localicl.arrays import Array, owners, row_sums
from localicl.caching import cached_property
from localicl.compile.formula import Episodes, Formula
from localicl.compile.probes import Probes, probes_of
from localicl.engine.arithmetic import (
    IN_FLOATS,
    Arithmetic,
    KernelSession,
    largest_bits,
    log_numbers,
    numbers,
    reduced,
)
from localicl.engine.backend import Backend
from localicl.engine.counting import weighed
from localicl.engine.session import Precision, Session, at_precision
from localicl.engine.workload import Cost, Workload
from localicl.model.functions import TABLE, THRESHOLD, Functions
from localicl.runtime.limits import checkpoint
from localicl.runtime.threads import SLICE_WORK, slices, spread
from localicl_backends.shared.listing import Listing
from localicl_backends.shared.timings import SECONDS
from localicl_backends.sweep import kernels
from localicl_backends.sweep.cost import sweep_seconds

MAX_BITS = 42
#: Prior weights that span more bits than this could underflow, so they are summed exactly.
FLOAT_RANGE = 300


def _prior_fits_floats(formula: Formula) -> bool:
    return bool(-log_numbers(formula)[0].sum() < FLOAT_RANGE)


class SweepSession(KernelSession):
    def __init__(self, backend: Backend, formula: Formula, seed: int) -> None:
        super().__init__(backend, formula, seed)
        if formula.n > MAX_BITS:
            raise self.unsuitable(f"visit 2^{formula.n} descriptions; its limit is {MAX_BITS} bits")
        self.count = 1 << max(formula.n - kernels.BLOCK_BITS, 0)
        self.work = 2.0**formula.n
        #: The most descriptions that are worth listing.
        self._room = min(self.work / 16, 4e6)

    def cost(self, workload: Workload) -> Cost:
        memory = 1e7 * min(workload.cores, self.count) + 8 * self.count
        if workload.best:
            return Cost()
        if episodes := workload.episodes:
            is_short = self.formula.n <= (28 if episodes.odds else 32) and self._fits_floats
            steps = self.work * len(episodes) * (episodes.steps if episodes.odds else 1)
            return (
                Cost(min(steps * SECONDS["sweep.curve"] / workload.cores, 3000), memory)
                if is_short
                else Cost()
            )
        seconds = sweep_seconds(self.formula, workload, self._room, "blocks" in vars(self))
        return Cost(seconds, memory, f"2^{self.formula.n} descriptions")

    def curves(self, episodes: Episodes) -> Array | None:
        from localicl_backends.sweep.curves import sweep_curves

        return sweep_curves(episodes) if self._fits_floats else None

    @cached_property
    def blocks(self) -> kernels.Blocks:
        """A hard function costs more than all the soft ones together."""
        hard, soft = len(self.formula.hard), len(self.formula.soft)
        costs = np.repeat([soft + 1, 1], [hard, soft]).astype(np.min_scalar_type(self._levels - 1))
        return kernels.blocks_of(self.formula.functions, self.formula.n, costs)

    def _errors(self) -> Array:
        return np.empty(1 << self.blocks.bits, self.blocks.rows.dtype)

    def _survey(self, levels: int) -> tuple[Array, Array]:
        minima, steps = np.empty(self.count, np.int64), 8 * kernels.block_work(self.blocks)

        def piece(span: tuple[int, int]) -> Array:
            histogram = np.zeros((4, levels), np.int64)
            arguments = (self.blocks, span[0], minima[slice(*span)], histogram, self._errors())
            kernels.survey(*arguments, work=steps * self.count)
            counts: Array = histogram.sum(axis=0)
            return counts

        work = self.count * 3 * steps + self.work * (levels > 1)
        return minima, np.sum(spread("sweeping", piece, slices(self.count, work), work), axis=0)

    @cached_property
    def minima(self) -> Array:
        """At most each block's fewest errors. Without hard functions they only keep floats in range."""
        if not len(self.formula.hard) and -log_numbers(self.formula)[1].sum() * len(self.formula.soft) < 450:
            return np.zeros(self.count, np.int64)
        return self._survey(0)[0]

    @cached_property
    def live(self) -> Array:
        """The blocks in which some description meets the hard functions."""
        return np.flatnonzero(self.minima <= len(self.formula.soft))

    @property
    def _levels(self) -> int:
        return (len(self.formula.hard) + 1) * (len(self.formula.soft) + 1)

    @cached_property
    def _profile(self) -> list[int]:
        minima, histogram = self._survey(self._levels if len(self.formula.soft) else 1)
        vars(self).setdefault("minima", minima)
        counts: list[int] = histogram[: len(self.formula.soft) + 1].tolist()
        return counts

    def profile(self) -> list[int]:
        return list(self._profile)

    def _block(self, block: int) -> Array:
        errors, nothing = self._errors(), np.zeros((0, 0), np.int64)
        work = 8 * kernels.block_work(self.blocks)
        kernels.survey(self.blocks, block, np.empty(1, np.int64), nothing, errors, work=work)
        return errors

    def _unpacked(self, codes: Array) -> Array:
        bits: Array = (codes[:, None] >> np.arange(self.formula.n) & 1).astype(np.uint8)
        return bits

    @cached_property
    def listing(self) -> Listing | None:
        """The version space as a list, if it is a small part of the whole."""
        if len(self.formula.soft) or not len(self.live):
            return None
        found, room = [], self._room
        for block in self.live.tolist():
            checkpoint()
            found.append(np.flatnonzero(self._block(block) == 0) + (block << self.blocks.bits))
            room -= len(found[-1]) + 100
            if room < 0:
                return None
        return Listing(self.backend, self.formula, self.seed, self._unpacked(np.concatenate(found)))

    def is_zero(self) -> bool:
        return bool(len(self.formula.hard)) and not len(self.live)

    def total(self) -> int:
        if self.formula.weights.is_uniform:
            return weighed(self.formula, self._profile)
        return super().total()

    @cached_property
    def _fits_floats(self) -> bool:
        return _prior_fits_floats(self.formula)

    def log_total(self) -> float:
        if self.is_zero() or not self._fits_floats:
            return Session.log_total(self)
        _, penalty, scale = log_numbers(self.formula)
        return float(math.log2(self.factors(IN_FLOATS)[0]) + penalty[0] * self.minima.min() + scale)

    def factor_bits(self) -> Array:
        bad, good = self.formula.penalty
        return np.array(
            [largest_bits(self.formula) + self.minima.min() * min(math.log2(bad) - math.log2(good), 0)]
        )

    def factors(self, arithmetic: Arithmetic) -> Array:
        """The one bin of a probe that reads nothing."""
        return self.tally_pass(
            probes_of(Functions.build(THRESHOLD, np.zeros(2, int), np.zeros(0, int))), arithmetic
        )

    def tally(self, probes: Probes, precision: Precision) -> Array:
        if self.listing:
            return self.listing.tally(probes, precision)
        if self._fits_floats or precision is not Precision.FLOAT:
            return super().tally(probes, precision)
        exact = super().tally(probes, Precision.EXACT)
        shares: Array = (exact / self.total()).astype(float)
        return shares

    def marginals(self, precision: Precision) -> Array:
        if self.listing:
            return self.listing.marginals(precision)
        if self._fits_floats:
            return super().marginals(precision)
        return at_precision(super().marginals(Precision.EXACT), precision)

    def _weighing(self, modulus: float) -> kernels.Weighing:
        weights, (bad, good) = numbers(self.formula, modulus)
        m, by_errors = len(self.formula.soft), np.zeros(self._levels)
        if modulus:
            p = int(modulus)
            bads, goods = (
                reduced(
                    np.fromiter(accumulate(repeat(int(x), m), lambda a, b: a * b % p, initial=1), float),
                    modulus,
                )
                for x in (bad, good)
            )
            by_errors[: m + 1] = reduced(bads * goods[::-1], modulus)
        else:
            fewest = self.minima.min()
            by_errors[fewest : m + 1] = bad ** np.arange(m + 1 - fewest)
            by_errors[by_errors < 1e-300] = 0  # Subnormal numbers are slow.

        by_low = (
            np.zeros(0)
            if self.formula.weights.is_uniform
            else kernels.products(weights[: self.blocks.bits], modulus)
        )
        return kernels.Weighing(
            modulus, by_errors, by_low, kernels.products(weights[self.blocks.bits :], modulus)
        )

    def tally_pass(self, probes: Probes, arithmetic: Arithmetic) -> Array:
        modulus = arithmetic.modulus
        bits, order = self.blocks.bits, np.lexsort((probes.bits, owners(probes.starts)))
        probes = probes._replace(
            bits=probes.bits[order], signs=probes.signs[order], steps=probes.steps[order]
        )
        masks = row_sums(probes.starts, (probes.bits < bits) << probes.bits)
        reading, weighing = kernels.Reading(probes, masks.argsort(), masks), self._weighing(modulus)
        cells = float((1 << row_sums(probes.starts, probes.bits < bits)).sum())
        steps = len(self.live) * (8 * kernels.block_work(self.blocks) + 20 * cells + 100 * len(masks))

        def piece(span: tuple[int, int]) -> Array:
            out = np.zeros(probes.offsets[-1])
            scratch = (
                np.empty((bits + 1, 1 << bits)),
                np.empty((bits + 1, 2), int),
                np.empty(1 << bits, np.int32),
                np.empty(1 << bits),
            )
            kernels.read(
                self.blocks,
                self.live[slice(*span)],
                weighing,
                reading,
                out,
                self._errors(),
                *scratch,
                work=steps,
            )
            return reduced(out, modulus)

        work = steps / 4 + (len(self.live) << bits) * (1 + len(masks) ** 0.5 / 2)
        spans = slices(len(self.live), min(work, SLICE_WORK * 2e7 / (probes.offsets[-1] + 1)))
        sums: Array = reduced(np.sum(spread("sweeping", piece, spans, work), axis=0), modulus)
        return sums

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """A block by its weight, then a description within it."""
        if self.listing:
            return self.listing.sample(count, rng)
        logs, penalty, _ = log_numbers(self.formula)
        m, by_errors, by_low = len(self.formula.soft), np.full(self._levels, -np.inf), np.zeros(1)
        by_errors[: m + 1] = penalty[0] * np.arange(m + 1)
        for pair in logs[: self.blocks.bits]:
            by_low = np.add.outer(pair, by_low).ravel()
        # The tally of a table over the high bits is the block's number.
        high = np.arange(self.blocks.bits, self.formula.n) + 1
        shares = self.tally(
            probes_of(Functions.build(TABLE, np.array([0, len(high)]), high)), Precision.FLOAT
        )
        codes, draws = [np.zeros(0, np.int64)], rng.multinomial(count, shares)
        for block in np.flatnonzero(draws).tolist():
            checkpoint("sampling", block, self.count)
            own = by_errors.take(self._block(block)) + by_low
            running = np.exp2(own - own.max()).cumsum()
            places = running.searchsorted(rng.random(draws[block]) * running[-1], "right")
            codes.append(places + (block << self.blocks.bits))
        return self._unpacked(rng.permutation(np.concatenate(codes)))
