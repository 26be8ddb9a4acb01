"""Parities, by Gaussian elimination."""

from __future__ import annotations

import math

import numpy as np

from localicl.arrays import Array
from localicl.caching import cached_property
from localicl.compile.formula import Episodes
from localicl.compile.gf2 import DENIED, IMPLIED, System, add_row, truths
from localicl.compile.probes import Probes, merged
from localicl.engine.session import Precision, Session, at_precision
from localicl.engine.workload import Cost, Workload
from localicl.model.functions import XOR
from localicl.runtime.kernels import Kernel
from localicl.runtime.limits import checkpoint
from localicl.runtime.threads import slices
from localicl.runtime.words import ones
from localicl_backends.affine.cost import gauss_seconds
from localicl_backends.shared.timings import SECONDS

#: A query that is not an XOR is answered by listing the values of its bits.
MAX_QUERY_WIDTH = 16


class AffineSession(Session):
    def cost(self, workload: Workload) -> Cost:
        if workload.best:
            return Cost()
        if episodes := workload.episodes:
            return Cost(len(episodes) * SECONDS["gauss"] if self._carries(episodes) else math.inf)
        seconds, queries = 0 if "system" in vars(self) else gauss_seconds(self.formula.hard), workload.queries
        if queries:
            widths = queries.widths[queries.kinds != XOR]
            if widths.max(initial=0) > MAX_QUERY_WIDTH:
                return Cost()
            seconds += SECONDS["affine.literal"] * len(queries.bits)
            seconds += SECONDS["affine.step"] * (widths << widths).sum()
        return Cost(seconds, 100.0 * self.formula.n, "Gaussian elimination")

    def _carries(self, episodes: Episodes) -> bool:
        return not (episodes.odds or len(self.formula.hard) or (episodes.agreements.kinds != XOR).any())

    def curves(self, episodes: Episodes) -> Array | None:
        """Each example is implied, denied, or a new equation."""
        if not self._carries(episodes):
            return None
        outcomes = np.empty((len(episodes), episodes.steps))
        for episode in range(len(episodes)):
            checkpoint("episodes", episode, len(episodes))
            own = episodes.cut(episode, episode + 1).agreements
            outcomes[episode] = System(own, self.formula.n, in_order=True).outcomes
        is_denied = outcomes == DENIED
        is_reached = is_denied.cumsum(axis=1) == is_denied
        return np.stack([is_reached & (outcomes != IMPLIED), is_reached & ~is_denied], axis=2).astype(float)

    @cached_property
    def system(self) -> System:
        return System(self.formula.hard, self.formula.n)

    def log_total(self) -> float:
        return len(self.system.free) if self.system.is_consistent else -math.inf

    def total(self) -> int:
        return self.system.is_consistent << len(self.system.free)

    def marginals(self, precision: Precision) -> Array:
        odds = np.array([(1, 0), (0, 1), (1, 1)], object)
        return at_precision(odds, precision)[np.where(self.system.is_fixed, self.system.forms[:, 0], 2)]

    def tally(self, probes: Probes, precision: Precision) -> Array:
        widths = np.diff(probes.starts)[probes.kinds != XOR]
        if widths.max(initial=0) > MAX_QUERY_WIDTH:
            raise self.unsuitable(f"answer a query of over {MAX_QUERY_WIDTH} literals that is not an XOR")
        forms, bins = self.system.forms, np.zeros(probes.offsets[-1])
        scratch = (np.empty((MAX_QUERY_WIDTH + 1, size), int) for size in (forms.shape[1], 4))
        arguments, work = (bins, *scratch), 10.0 * len(probes.bits) + 3.0 * (widths << widths).sum()
        for span in slices(len(probes.kinds), work):
            checkpoint("queries", span[0], len(probes.kinds))
            _tally(forms, probes, *span, *arguments, work=work)
        return (
            bins if precision is Precision.FLOAT else (bins * 2**MAX_QUERY_WIDTH).astype(int).astype(object)
        )

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        size = (count + 63) // 64
        chosen = rng.integers(-(1 << 63), 1 << 63, (len(self.system.free), size))
        return truths(self.system.solve(chosen, np.full(size, -1)), count).T.copy()


@Kernel
def _tally(forms: Array, p: Probes, first: int, last: int, out: Array, basis: Array, notes: Array) -> None:
    """Finds a basis for each probe's literals, and visits each point of it. An XOR is taken as one literal.

    Row b of `notes` has the word and place that identify basis vector b, then the vectors that sum to
    literal b, and its constant.
    """
    for q in range(first, last):
        start, width, rank = p.starts[q], p.starts[q + 1] - p.starts[q], 0
        count, group = (1, width) if p.kinds[q] == XOR else (width, 1)
        for literal in range(count):
            row, mask = basis[rank], 0
            row[:] = 0
            for j in range(start + literal, start + literal + group):
                add_row(row, forms[p.bits[j]])
                row[0] ^= 1 - p.signs[j]
            for b in range(rank):
                if row[notes[b, 0]] & notes[b, 1]:
                    add_row(row, basis[b])
                    mask |= 1 << b
            notes[literal, 3] = row[0]
            for word in range(1, len(row)):
                if row[word]:
                    notes[rank, 0], notes[rank, 1], notes[literal, 3] = word, row[word] & -row[word], 0
                    mask, rank = mask | 1 << rank, rank + 1
                    break
            notes[literal, 2] = mask
        for point in range(1 << rank):
            tally = 0
            for literal in range(count):
                step = 1 if p.kinds[q] == XOR else p.steps[start + literal]
                tally += step * (ones(notes[literal, 2] & point) + notes[literal, 3] & 1)
            out[p.offsets[q] + merged(tally, p.kinds[q], p.offsets[q + 1] - p.offsets[q] - 1)] += 1 / (
                1 << rank
            )
