"""A small version space, listed once and kept."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Episodes, Formula
from localicl.compile.probes import Probes, probes_of
from localicl.engine.arithmetic import RESIDUES, Arithmetic, reduce
from localicl.engine.backend import Backend
from localicl.engine.session import Precision
from localicl.engine.workload import Cost, Workload
from localicl.model.functions import NO_FUNCTIONS, Functions
from localicl.model.prior import Weights
from localicl.runtime.limits import available, checkpoint, reserve
from localicl.runtime.threads import slices, spread
from localicl_backends.shared import columns, planes
from localicl_backends.shared.carrying import Curve
from localicl_backends.shared.columns import WORD, Listed, interpreted_seconds, reading_steps
from localicl_backends.shared.enumeration import (
    WHOLE,
    Enumeration,
    Sums,
    heaviest,
    probes_for,
    with_soft_bits,
)
from localicl_backends.shared.layers import Layers
from localicl_backends.shared.planes import Scratch, Tests
from localicl_backends.shared.scaling import HEADROOM, exponentiate, scale_for
from localicl_backends.shared.timings import SECONDS

#: The bytes for each description beside its bits: its logarithm, its weight, its code and a temporary.
BYTES_EACH = 28
#: The further steps for each description and probe of a census, and to weigh a description by one layer.
CENSUS_STEPS = 0.5
WEIGHING_STEPS = 8
#: NumPy adds up an array pairwise, which puts a term through at most so many additions.
PAIRWISE_ADDITIONS = 64
#: The errors that are kept during an episode take at most so many bytes, and this share of the free memory.
EPISODE_BYTES = 1 << 22
EPISODE_SHARE = 1 / 8
#: The bytes for each example of the episodes, and for each of their literals.
EXAMPLE_BYTES = 80
LITERAL_BYTES = 8
#: Setting up an episode takes as long as this share of opening a list.
EPISODE_SETUP = 0.3
#: An answer is not worth estimating if the values that it reads, times the list's length, are at most
#: TINY_WORK. No list takes less time than one of SHORTEST_LIST.
TINY_WORK, SHORTEST_LIST = 1 << 20, 128


class ListSession(Enumeration):
    """All the descriptions that meet the formula's hard functions. Hidden bits are 0.

    Unless they are given as `listed`, a SAT solver lists them, up to the backend's `limit`.
    """

    def __init__(self, backend: Backend, formula: Formula, seed: int, listed: Listed | None = None) -> None:
        super().__init__(backend, formula, seed)
        self.limit: int = getattr(backend, "limit", 0)
        if listed is not None:
            self.listed = listed

    @cached_property
    def listed(self) -> Listed:
        return self.make_list()

    @property
    def is_listed(self) -> bool:
        return "listed" in vars(self)

    def make_list(self) -> Listed:
        if listed := self.solved(self.limit):
            return listed
        raise self.unsuitable(f"list more than {self.limit:,} descriptions; try auto, or raise its limit")

    def solved(self, limit: int) -> Listed | None:
        """The list from a SAT solver, or None if it is longer than the limit."""
        from localicl.engine.sat import list_models

        formula = self.formula
        is_unread = ~formula.hard.reads(formula.n)
        if formula.shown is not None:
            is_unread &= formula.shown
        if np.count_nonzero(is_unread) >= limit.bit_length():
            if not len(formula.hard):
                return None
            limit = 0  # Any one model has too many twins.
        models = list_models(formula, limit + 1, self.backend)
        if len(models) > limit:
            return None
        truths = np.zeros((formula.n, len(models)), np.uint8)
        if models:
            truths[slice(None) if formula.shown is None else formula.shown] = np.array(models, np.uint8).T
        return Listed(columns.packed(truths), len(models))

    @property
    def size(self) -> float:
        """The number of descriptions, or a guess at it for cost models."""
        return self.listed.size

    @property
    def pass_bytes(self) -> float:
        return BYTES_EACH * self.size

    def additions(self, is_total: bool) -> float:
        in_chunks = min(2 * columns.INTERPRETED_CHUNK, self.size) + self.size / columns.COMPILED_CHUNK
        return min(in_chunks, PAIRWISE_ADDITIONS) if is_total else in_chunks

    @cached_property
    def census_layers(self) -> Layers:
        return Layers(with_soft_bits(replace(self.formula, hard=NO_FUNCTIONS)), self.size)

    @cached_property
    def _tests(self) -> Tests:
        return Tests.of(self.census_layers.functions)

    def pass_seconds(self, probes: Probes, is_census: bool = False) -> float:
        steps = reading_steps(probes) + (CENSUS_STEPS * len(probes.kinds) if is_census else 0)
        return self.size * steps * SECONDS["listing.step"]

    def cost(self, workload: Workload) -> Cost:
        return self.answer_cost(workload) if self.is_listed else Cost()

    def answer_cost(self, workload: Workload) -> Cost:
        """The cost beside that of making the list."""
        setup = SECONDS["listing"]
        memory = self.size * (self.formula.n / 8 + BYTES_EACH)
        note = f"lists about {self.size:,.0f} of the descriptions"
        if self._is_tiny(workload):
            return Cost(setup, memory, note)
        if episodes := workload.episodes:
            memory += EXAMPLE_BYTES * len(episodes.agreements) + LITERAL_BYTES * len(episodes.agreements.bits)
            probes = probes_of(episodes.agreements)
            setup *= 1 + EPISODE_SETUP * len(episodes)
            seconds = self.pass_seconds(probes)
        else:
            probes = probes_for(workload)
            seconds = self.answer_seconds(probes, workload.exact)
            memory += self.answer_memory(probes, workload.exact)
            setup += min(probes.offsets[-1], self.size * len(probes.bits)) * SECONDS["listing.bin"]
        interpreted = interpreted_seconds(probes, self.size)
        if "_logs" not in vars(self) and not self.formula.is_plain:
            steps = reading_steps(self._tests.probes) + WEIGHING_STEPS * len(self.census_layers)
            seconds += self.size * steps * SECONDS["listing.step"]
            interpreted += interpreted_seconds(self._tests.probes, self.size)
        if not workload.draws:
            setup += planes.weigh_bins.delay(interpreted, pace=1.0)
        return Cost(setup + seconds / workload.cores, memory, note)

    def _is_tiny(self, workload: Workload) -> bool:
        if workload.episodes or (workload.exact and not self.formula.is_plain):
            return False
        queries = workload.queries or NO_FUNCTIONS
        cells = 1 + len(queries.values) + len(self.formula.soft.values) + self.formula.n
        return cells * max(self.size, SHORTEST_LIST) <= TINY_WORK

    def is_zero(self) -> bool:
        return not self.listed.size

    def _codes_of(self, layer: int) -> Array:
        layers = self.census_layers
        chosen = np.arange(layers.starts[layer], layers.starts[layer + 1])
        return columns.codes_of(self.listed, self._tests, chosen, layers.strides)

    @cached_property
    def _codes(self) -> list[Array]:
        reserve(4.0 * self.listed.size * len(self.census_layers), "the descriptions' codes")
        return [self._codes_of(layer) for layer in range(len(self.census_layers))]

    @cached_property
    def _logs(self) -> Array:
        """Each description's weight, as the base-2 logarithm of its share of the formula's `scale`."""
        reserve(BYTES_EACH * self.listed.size, "the descriptions' weights")
        logs = np.zeros(self.listed.size)
        if not self.formula.is_plain:
            for layer, table in enumerate(self.census_layers.logs):
                logs += table.take(self._codes_of(layer))
        return logs

    @cached_property
    def _floats(self) -> Sums:
        """Each description's weight."""
        if self.formula.is_plain:
            reserve(8.0 * self.listed.size, "the descriptions' weights")
            return Sums(np.ones(self.listed.size), 0.0)
        scale = scale_for(self._logs, HEADROOM)
        weights = np.empty_like(self._logs)
        for first in range(0, len(weights), columns.INTERPRETED_CHUNK):
            checkpoint()
            chunk = slice(first, first + columns.INTERPRETED_CHUNK)
            exponentiate(weights[chunk], self._logs[chunk], scale)
        return Sums(weights, scale)

    def _residues(self, arithmetic: Arithmetic) -> Sums:
        reserve(BYTES_EACH * self.listed.size, "the descriptions' weights")
        weights = np.ones(self.listed.size)
        for table, codes in zip(self.census_layers.residues(arithmetic), self._codes):
            weights = reduce(weights * table.take(codes), arithmetic)
        return Sums(weights, 0.0)

    def sums(self, probes: Probes, arithmetic: Arithmetic) -> Sums:
        weights, scale = self._residues(arithmetic) if arithmetic.kind == RESIDUES else self._floats
        if probes is WHOLE:
            return Sums(weights.sum(keepdims=True), scale)
        bins = np.zeros(probes.offsets[-1])
        return Sums(columns.read(planes.weigh_bins, self.listed, weights, probes, bins), scale)

    def odds(self, queries: Functions, precision: Precision) -> Array:
        """Wide tables have more bins than a short list has literals to read, so they are evaluated."""
        is_long = self.listed.size * len(queries.literals) >= len(queries.values)
        if is_long or not (precision is Precision.FLOAT or self.formula.is_plain):
            return super().odds(queries, precision)
        ones = queries.evaluate(self._rows(np.arange(self.listed.size)))
        weights = self._floats.bins
        odds = np.array([weights @ (1 - ones), weights @ ones]).T
        return odds / weights.sum() if precision is Precision.FLOAT else odds.astype(np.int64).astype(object)

    def census(self, probes: Probes) -> Array:
        census = np.zeros((probes.offsets[-1], self.census_layers.sizes[0]), np.int64)
        return columns.read(planes.take_census, self.listed, self._codes[0], probes, census)

    def total(self) -> int:
        return self.listed.size if self.formula.is_plain else super().total()

    def _rows(self, places: Array) -> Array:
        return np.ascontiguousarray(columns.truths_at(self.listed, places).T)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        reserve(8.0 * self.listed.size + 24.0 * count, "this many draws")
        running = self._floats.bins.cumsum()
        return self._rows(running.searchsorted(rng.random(count) * running[-1], "right"))

    def most_probable(self, count: int) -> Array:
        reserve(BYTES_EACH * self.listed.size, "ranking the descriptions")
        return self._rows(heaviest(self._logs, count))

    def updated(self, formula: Formula) -> ListSession | None:
        """Drops the descriptions that the new hard functions rule out, and weighs by the new soft ones."""
        if not self.is_listed:
            return None
        new = formula.after(self.formula)
        kept = columns.meeting(self.listed, new.hard) if len(new.hard) else None
        listed = self.listed if kept is None else columns.taken(self.listed, kept)
        session = ListSession(self.backend, formula, self.seed, listed)
        if "_logs" in vars(self):
            evidence = ListSession(
                self.backend, replace(new, weights=Weights.uniform(new.n)), self.seed, listed
            )
            session._logs = evidence._logs + (self._logs if kept is None else self._logs[kept])
        return session

    def curves(self, episodes: Episodes) -> Array | None:
        listed = self.listed
        priors = self._logs
        steps = episodes.steps
        likelihoods = episodes.likelihoods.logs().reshape(-1, steps, 2)
        odds = np.zeros_like(likelihoods)
        words = int(min(EPISODE_BYTES, EPISODE_SHARE * available())) // (steps * WORD) + 1
        chunk = min(words * WORD, columns.COMPILED_CHUNK, max(listed.size, 1))
        tests = Tests.of(episodes.agreements)
        work = listed.size * reading_steps(tests.probes)
        seconds = interpreted_seconds(tests.probes, chunk) / len(episodes)

        def piece(span: tuple[int, int]) -> None:
            scratch = (np.empty((steps, chunk), np.uint8), np.arange(steps), Scratch.of(chunk))
            for episode in range(*span):
                curve = Curve.start(likelihoods[episode])
                for first in range(0, listed.size, chunk):
                    checkpoint()
                    logs = np.tile(priors[first : first + chunk], (2, 1))
                    given = (listed.columns, first, logs, tests, episode * steps, curve)
                    planes.carry_chunk(*given, *scratch, work=seconds, pace=1.0)
                odds[episode] = curve.odds

        spread("episodes", piece, slices(len(episodes), work), work)
        return odds
