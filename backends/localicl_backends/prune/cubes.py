"""The cubes that a search kept, and the questions that they answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, sizes_of
from localicl.compile.formula import Formula
from localicl.compile.probes import Probes, merged
from localicl.engine.session import UNIT_ROUNDOFF
from localicl.model.functions import UNSET
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.limits import checkpoint, reserve
from localicl.runtime.threads import slices, spread
from localicl_backends.prune.rules import COARSE, FINE, in_bits, priced

#: The relative error of a cube's weight, a compensated sum of those, and a share of two such sums together.
ROUNDING = 64 * UNIT_ROUNDOFF
#: The steps that one literal of a query counts for on one cube.
TALLY_STEPS = 3
#: New functions are evaluated on so many pairs of a cube and a literal at once.
REPRICED_CELLS = 1 << 18


class Cubes(NamedTuple):
    """Disjoint sets of descriptions. Within each, the bits that are UNSET follow their priors."""

    #: (cubes, n)
    values: Array
    #: (cubes, 2): the price of each whole cube.
    prices: Array

    @staticmethod
    def join(batches: Sequence[Cubes]) -> Cubes:
        return Cubes(*map(np.concatenate, zip(*batches)))

    def take(self, rows: Array | slice) -> Cubes:
        return Cubes(self.values[rows], self.prices[rows])

    @property
    def size(self) -> int:
        return len(self.prices)

    @property
    def bytes_each(self) -> int:
        return int(self.values.shape[1] + 2 * self.prices.itemsize)

    def heaviest(self, count: int) -> Cubes:
        """At most so many, in no order."""
        return self if count >= self.size else self.take(self.prices[:, 0].argpartition(count)[:count])

    def weights(self, shift: int) -> Array:
        """As shares of the scale, times 2^shift. Whole bits are kept apart, so that no digits are lost."""
        whole, part = np.divmod(self.prices[:, 0], int(1 / COARSE))
        fractions = np.exp2(-(part * COARSE + self.prices[:, 1] * FINE))
        weights: Array = np.ldexp(fractions, (shift - whole).clip(-2000, 2000).astype(np.int32))
        return weights


def exact_total(cubes: Cubes, formula: Formula) -> int:
    total = 0
    for values in cubes.values:
        checkpoint("counting")
        # Every function is decided on the cube, so any of its descriptions shows their values.
        outcomes = formula.soft.values[formula.soft.cells(values == 1)]
        free = formula.weights.take(values == UNSET).total
        total += int((formula.weights.at(values) * free * formula.penalties.at(outcomes)).exact())
    return total


def repriced(cubes: Cubes, more: Formula) -> Iterator[tuple[Cubes, Array]]:
    """In slices: the cubes that set every bit of some more functions, repriced, and the others' values."""
    functions, prices = priced(more)
    hard = len(more.hard)
    size = REPRICED_CELLS // (len(functions.values) + 1) + 1
    for first in range(0, cubes.size, size):
        checkpoint("updating")
        own = cubes.take(slice(first, first + size))
        is_set = (own.values[:, functions.bits] != UNSET).all(axis=1)
        is_broken = functions.evaluate(own.values) == 0
        stays = is_set & ~is_broken[:, :hard].any(axis=1)
        dearer = Cubes(own.values, own.prices + is_broken[:, hard:] @ prices[hard:])
        yield dearer if stays.all() else dearer.take(stays), own.values[~is_set]


@helper
def _add(sums: Array, cell: int, term: float) -> None:
    """Kahan's compensated sum, whose error does not grow with the number of terms."""
    term -= sums[cell, 1]
    total = sums[cell, 0] + term
    sums[cell, 1] = total - sums[cell, 0] - term
    sums[cell, 0] = total


@helper
def _spread_over(cube: Array, chances: Array, probes: Probes, probe: int, bins: Array) -> int:
    """Convolves row 0 of `bins` with each of the probe's free literals. Returns the result's row."""
    kind = probes.kinds[probe]
    last = probes.offsets[probe + 1] - probes.offsets[probe] - 1
    now = 0
    for j in range(probes.starts[probe], probes.starts[probe + 1]):
        bit, sign = probes.bits[j], probes.signs[j]
        if cube[bit] == UNSET:
            for cell in range(last + 1):
                weight = bins[now, cell]
                bins[now, cell] = 0
                bins[1 - now, cell] += weight * chances[bit, 1 - sign]
                bins[1 - now, merged(cell + probes.steps[j], kind, last)] += weight * chances[bit, sign]
            now = 1 - now
    return now


@Kernel
def add_tallies(
    values: Array,
    weights: Array,
    chances: Array,
    probes: Probes,
    span: tuple[int, int],
    bins: Array,
    sums: Array,
) -> None:
    """Adds the cubes' weights to the bins of the probes in `span`.

    `chances` (n, 2) are the priors, `bins` (2, most bins) is scratch, and `sums` (all bins, 2) is added to.
    """
    for row in range(len(values)):
        cube = values[row]
        for probe in range(span[0], span[1]):
            offset = probes.offsets[probe]
            last = probes.offsets[probe + 1] - offset - 1
            tally = free = 0
            for j in range(probes.starts[probe], probes.starts[probe + 1]):
                tally += probes.steps[j] * (cube[probes.bits[j]] == probes.signs[j])
                free += int(cube[probes.bits[j]] == UNSET)
            tally = merged(tally, probes.kinds[probe], last)
            if not free:
                _add(sums, offset + tally, weights[row])
                continue
            for cell in range(last + 1):
                bins[0, cell] = bins[1, cell] = 0
            bins[0, tally] = weights[row]
            result = _spread_over(cube, chances, probes, probe, bins)
            for cell in range(last + 1):
                _add(sums, offset + cell, bins[result, cell])


def tally(batches: Iterable[Cubes], shift: int, chances: Array, probes: Probes) -> Array:
    """The weight of each bin of each probe."""
    sums = np.zeros((probes.offsets[-1], 2))
    most_bins = int(sizes_of(probes.offsets).max(initial=0))

    def add(cubes: Cubes) -> None:
        weights = cubes.weights(shift)
        free_share = np.count_nonzero(cubes.values == UNSET) / max(cubes.values.size, 1)
        work = TALLY_STEPS * cubes.size * len(probes.bits) * (1 + free_share * most_bins)
        spans = slices(len(probes.kinds), work)

        def add_span(span: tuple[int, int]) -> None:
            bins = np.empty((2, most_bins))
            add_tallies(cubes.values, weights, chances, probes, span, bins, sums, work=work / len(spans))

        spread("answering", add_span, spans, work)

    for batch in batches:
        add(batch)
    return sums[:, 0].copy()


def draw(batches: Iterable[Cubes], shift: int, chances: Array, count: int, rng: np.random.Generator) -> Array:
    """Each batch takes over each draw with its share of the weight so far."""
    draws = np.empty((count, len(chances)), np.int8)
    total = 0.0
    for cubes in batches:
        checkpoint("drawing")
        running = cubes.weights(shift).cumsum()
        if not running[-1]:
            continue
        total += running[-1]
        points = rng.random(count) * total
        is_taken = points < running[-1]
        draws[is_taken] = cubes.values[running.searchsorted(points[is_taken], side="right")]
    for bit in np.flatnonzero(draws.min(axis=0, initial=0) == UNSET):
        checkpoint("drawing")
        rows = np.flatnonzero(draws[:, bit] == UNSET)
        draws[rows, bit] = rng.random(len(rows)) < chances[bit, 1]
    return draws.view(np.uint8)


def ranking(batches: Iterable[Cubes], priors: Array, count: int) -> tuple[Array, Array]:
    """The `count` heaviest descriptions, heaviest first, and their prices. `priors` is (n, 2), in bits."""
    cheaper = priors.argmin(axis=1)
    least = priors.min(axis=1)
    values, prices = np.empty((0, len(priors)), np.int8), np.empty(0)

    def add(more_values: Array, more_prices: Array) -> tuple[Array, Array]:
        checkpoint("ranking")
        reserve(2 * (values.nbytes + more_values.nbytes), "this many descriptions")
        joined = np.concatenate([prices, more_prices])
        order = joined.argsort(kind="stable")[:count]
        return np.concatenate([values, more_values])[order], joined[order]

    # Until the end, a cube stands for its heaviest description.
    for cubes in batches:
        free = np.einsum("ij,j->i", cubes.values == UNSET, least)
        values, prices = add(cubes.values, in_bits(cubes.prices) + free)
    for bit in np.flatnonzero((values == UNSET).any(axis=0)):
        rows = np.flatnonzero(values[:, bit] == UNSET)
        values[rows, bit] = cheaper[bit]
        others = values[rows]
        others[:, bit] ^= 1
        values, prices = add(others, prices[rows] + abs(priors[bit, 1] - priors[bit, 0]))
    return values.view(np.uint8), prices
