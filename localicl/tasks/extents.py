"""Exact masses for a single term, of which there are 3^n.

A term's likelihood depends only on its size and its *extent*: the set of steps whose inputs satisfy it.
Extents are few, being the concepts of formal concept analysis, so the terms are counted by extent and
size, one coordinate at a time. Nothing is subtracted, so small probabilities keep their accuracy.

Where labels are certain, a term is ruled out at the first that it gets wrong. Its extent is cut off there
as soon as that is known, which leaves fewer still.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.errors import OutOfReach, setting
from localicl.experiments.smc.masses import log
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.limits import checkpoint, reserve
from localicl.tasks.context import Contexts, channel
from localicl.tasks.definitions import Terms
from localicl.tasks.listing import Listed, as_words, carried

#: The extents that a table first has room for.
FIRST_CAPACITY = 1 << 11
#: No table has room for more counts than this. Filling one takes a few seconds.
MAX_COUNTS = 1 << 28
#: An odd number near 2^64 / golden ratio, as in Fibonacci hashing, written as a signed word.
HASH_FACTOR = -0x61C8864680B583EB
FREE = -1


class Table(NamedTuple):
    """A hash table from extents to counts. The first extent is the empty one."""

    #: (capacity, words). The row after the last extent is scratch.
    extents: Array
    #: (capacity, sizes): the number of terms of each size.
    counts: Array
    #: (2 * capacity,), a power of two: a row of `extents`, or FREE.
    slots: Array


class Coordinates(NamedTuple):
    """An episode's sets of steps, with the coordinates in the order in which they are taken."""

    #: (n, signs, words): the steps that satisfy each literal.
    literals: Array
    #: (words,): a term that misses one of these is ruled out there.
    needed: Array
    #: (n, words): a term that has one of these after this coordinate is ruled out by then, however it grows.
    fatal: Array


@helper
def _equals(extents: Array, row: int, other: int) -> bool:
    for word in range(extents.shape[1]):
        if extents[row, word] != extents[other, word]:
            return False
    return True


@helper
def _find(table: Table, row: int) -> int:
    """The row that the table has for this row's extent. If it has none, this one is entered."""
    code = np.int64(0)
    for word in range(table.extents.shape[1]):
        code = (code ^ (code >> 29) ^ table.extents[row, word]) * HASH_FACTOR
    slot = ((code ^ (code >> 29)) * HASH_FACTOR >> 32) & (len(table.slots) - 1)
    while table.slots[slot] != FREE and not _equals(table.extents, table.slots[slot], row):
        slot = (slot + 1) & (len(table.slots) - 1)
    if table.slots[slot] == FREE:
        table.slots[slot] = row
    return int(table.slots[slot])


@helper
def _is_within(extent: Array, literal: Array) -> bool:
    outside = 0
    for word in range(len(literal)):
        outside |= extent[word] & ~literal[word]
    return outside == 0


@helper
def _narrow(extent: Array, literal: Array, needed: Array, fatal: Array, result: Array) -> None:
    """The result is the steps of the extent that satisfy the literal, up to the first that rules it out."""
    allowed = -1
    for word in range(len(literal)):
        kept = extent[word] & literal[word] & allowed
        ends = (needed[word] & ~kept) | (fatal[word] & kept)
        result[word] = kept & (ends ^ (ends - 1))
        if ends:
            allowed = 0


@helper
def _can_grow(counts: Array) -> bool:
    for size in range(len(counts) - 1):
        if counts[size]:
            return True
    return False


@helper
def _extend(table: Table, used: int, literals: Array, needed: Array, fatal: Array) -> int:
    """Lets the terms take a literal of one more coordinate, and returns the number of extents after that."""
    extents, counts, _ = table
    sizes = counts.shape[1]
    before = used
    # Only an extent within some literal can receive terms. Those go first, so that no term grows twice.
    for receivers_turn in (True, False):
        for row in range(before):
            staying = 0
            for literal in literals:
                staying += _is_within(extents[row], literal)
            if (staying > 0) != receivers_turn or not _can_grow(counts[row]):
                continue
            for literal in literals:
                if _is_within(extents[row], literal):
                    continue
                _narrow(extents[row], literal, needed, fatal, extents[used])
                child = _find(table, used)
                if child == used:
                    used += 1
                    for size in range(sizes):
                        counts[child, size] = 0
                for size in range(sizes - 1):
                    counts[child, size + 1] += counts[row, size]
            if staying:
                for size in range(sizes - 1, 0, -1):
                    counts[row, size] += staying * counts[row, size - 1]
    return used


@Kernel
def _fill(table: Table, coordinates: Coordinates, progress: Array) -> None:
    """Takes more coordinates for as long as the table is sure to have room.

    table     extents and counts in and out, slots scratch
    progress  (2,) in and out: the coordinates taken, and the extents in the table
    """
    for slot in range(len(table.slots)):
        table.slots[slot] = FREE
    for row in range(progress[1]):
        _find(table, row)
    literals, needed, fatal = coordinates
    while progress[0] < len(literals) and (literals.shape[1] + 1) * progress[1] < len(table.extents):
        progress[1] = _extend(table, progress[1], literals[progress[0]], needed, fatal[progress[0]])
        progress[0] += 1


def term_masses(task: Terms, contexts: Contexts) -> Array:
    """For a task of one term, whose prior depends only on the term's size."""
    log_priors = _log_priors(task, contexts.n)
    boosts = np.exp(task.log_boosts(contexts.n))
    signs = np.array([value for value in task.chances if value])
    table = _new_table(FIRST_CAPACITY, -(-contexts.steps // 64), len(log_priors))
    masses = np.empty((len(contexts), contexts.steps, 2))
    for episode, likelihoods in enumerate(channel(contexts.noise)[contexts.labels]):
        coordinates = _coordinates(contexts.xs[episode].T[:, None] == signs[:, None], likelihoods == 0)
        table, used = _count_terms(table, coordinates, contexts.steps)
        table.counts[:used, np.isneginf(log_priors)] = 0
        rows, sizes = np.divmod(np.flatnonzero(table.counts[:used] > 0), len(log_priors))
        extents = table.extents.take(rows, axis=0)
        log_prior = np.log(table.counts[rows, sizes]) + log_priors[sizes]
        masses[episode] = carried(task, Listed(extents, extents, boosts[sizes], log_prior), likelihoods)
    return masses


def _log_priors(task: Terms, n: int) -> Array:
    """The log of the prior of any one term of each size."""
    if task.size is not None:
        return log(np.arange(task.size + 1) == task.size) - math.log(math.comb(n, task.size))
    sizes = np.arange(n + 1)
    return sizes * math.log(task.chances[1]) + (n - sizes) * math.log(task.chances[0])


def _coordinates(satisfied: Array, is_ruled_out: Array) -> Coordinates:
    """From the (n, signs, steps) literals' truth, and the (steps, 2) labels that a term must not give."""
    is_needed, is_forbidden = is_ruled_out.T
    is_alive = np.logical_and.accumulate(satisfied | ~is_needed, axis=2)
    # Literals that are soon ruled out add few extents, so they go first.
    order = np.argsort(np.count_nonzero(is_alive, axis=(1, 2)))
    # A forbidden step is fatal once no later literal can take it out of a living term's extent.
    kept = np.bitwise_and.reduce(as_words(satisfied | ~is_alive), axis=1)[order]
    fatal = np.bitwise_and.accumulate(np.vstack([as_words(is_forbidden), kept[:0:-1]]))[::-1]
    return Coordinates(as_words(satisfied)[order], as_words(is_needed), fatal.copy())


def _count_terms(table: Table, coordinates: Coordinates, steps: int) -> tuple[Table, int]:
    """The table of all terms, which may have had to grow, and its number of extents."""
    table.extents[:2] = as_words(np.repeat([[False], [True]], steps, axis=1))
    table.counts[:2] = 0
    table.counts[1, 0] = 1
    progress = np.array([0, 2])
    n = len(coordinates.literals)
    capacity = FIRST_CAPACITY
    while progress[0] < n:
        checkpoint()
        table = _with_room(table, progress[1], capacity)
        # Only the front of a table that has grown is used, as that stays in the cache.
        front = Table(table.extents[:capacity], table.counts, table.slots[: 2 * capacity])
        _fill(front, coordinates, progress, work=capacity * n)
        capacity *= 2
    return table, int(progress[1])


def _new_table(capacity: int, words: int, sizes: int) -> Table:
    if capacity * sizes > MAX_COUNTS:
        raise OutOfReach(
            "the exact sum over terms is out of reach, as it can be with noise, many coordinates or no "
            f"planted inputs; for an estimate, set {setting('method', 'estimate')}"
        )
    reserve(8.0 * capacity * (words + sizes + 1), "the exact sum over terms")
    extents = np.empty((capacity, words), np.int64)
    return Table(extents, np.empty((capacity, sizes)), np.empty(2 * capacity, np.int32))


def _with_room(table: Table, used: int, capacity: int) -> Table:
    if capacity <= len(table.extents):
        return table
    larger = _new_table(capacity, table.extents.shape[1], table.counts.shape[1])
    larger.extents[:used] = table.extents[:used]
    larger.counts[:used] = table.counts[:used]
    return larger
