"""Exact masses for a single term, of which there are 3^n.

A term's likelihood depends only on its size and its *extent*: the set of steps whose inputs satisfy it.
Extents are few, being the concepts of formal concept analysis, so the terms are counted by extent and
size, one coordinate at a time. Nothing is subtracted, so small probabilities keep their accuracy.

Where labels of 1 are certain, a term is ruled out at the first that it misses. Its extent is cut off
there, which leaves fewer still.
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
FIRST_CAPACITY = 1 << 10
#: No table has more counts than this. One that is full takes a few seconds.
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
def _is_within(extents: Array, row: int, literal: Array) -> bool:
    for word in range(len(literal)):
        if extents[row, word] & ~literal[word]:
            return False
    return True


@helper
def _narrow(extents: Array, row: int, literal: Array, certain: Array, result: int) -> None:
    """Row `result` gets the steps of `row` that satisfy the literal, up to the first certain one missed."""
    allowed = np.int64(-1)
    for word in range(len(literal)):
        kept = extents[row, word] & literal[word] & allowed
        missed = certain[word] & ~kept
        extents[result, word] = kept & (missed - 1) & ~missed
        if missed:
            allowed = np.int64(0)


@helper
def _can_grow(counts: Array, row: int) -> bool:
    for size in range(counts.shape[1] - 1):
        if counts[row, size]:
            return True
    return False


@Kernel
def _enter(table: Table, used: int) -> None:
    """Fills the slots (out) from the first `used` extents (in)."""
    for slot in range(len(table.slots)):
        table.slots[slot] = FREE
    for row in range(used):
        _find(table, row)


@Kernel
def _extend(table: Table, used: int, literals: Array, certain: Array) -> int:
    """Lets the terms take a literal of one more coordinate, and returns the number of extents after that.

    table     in and out, with `used` extents and room for a new one for each of them and each literal
    literals  (signs, words) in: the steps that satisfy each literal of the coordinate
    certain   (words,) in: the steps that no term may miss
    """
    extents, counts, _ = table
    sizes = counts.shape[1]
    before = used
    # Only an extent within some literal can receive terms. Those go first, so that no term grows twice.
    for receivers_turn in (True, False):
        for row in range(before):
            staying = 0
            for sign in range(len(literals)):
                staying += _is_within(extents, row, literals[sign])
            if (staying > 0) != receivers_turn or not _can_grow(counts, row):
                continue
            for sign in range(len(literals)):
                if _is_within(extents, row, literals[sign]):
                    continue
                _narrow(extents, row, literals[sign], certain, used)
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


def term_masses(task: Terms, contexts: Contexts) -> Array:
    """For a task of one term, whose prior depends only on the term's size."""
    log_priors = _log_priors(task, contexts.n)
    boosts = np.exp(task.log_boosts(contexts.n))
    likelihoods = channel(contexts.noise)
    signs = np.array([value for value in task.chances if value])
    table = _new_table(FIRST_CAPACITY, -(-contexts.steps // 64), len(log_priors))
    masses = np.empty((len(contexts), contexts.steps, 2))
    for episode, (xs, labels) in enumerate(zip(contexts.xs, contexts.labels)):
        is_certain = likelihoods[labels, 0] == 0
        table, used = _count_terms(table, xs.T[:, None] == signs[:, None], is_certain)
        rows, sizes = np.nonzero((table.counts[:used] > 0) & np.isfinite(log_priors))
        extents = table.extents[rows]
        log_prior = np.log(table.counts[rows, sizes]) + log_priors[sizes]
        listed = Listed(extents, extents, boosts[sizes], log_prior)
        masses[episode] = carried(task, listed, likelihoods[labels])
    return masses


def _log_priors(task: Terms, n: int) -> Array:
    """The log of the prior of any one term of each size."""
    if task.size is not None:
        return log(np.arange(task.size + 1) == task.size) - math.log(math.comb(n, task.size))
    sizes = np.arange(n + 1)
    return sizes * math.log(task.chances[1]) + (n - sizes) * math.log(task.chances[0])


def _count_terms(table: Table, satisfied: Array, is_certain: Array) -> tuple[Table, int]:
    """From the (n, signs, steps) truth of each literal: the table, perhaps grown, and the rows used."""
    _, signs, steps = satisfied.shape
    # Literals that miss a certain label early add few extents, so they go first.
    lifetimes = np.logical_and.accumulate(satisfied | ~is_certain, axis=2).sum(axis=2).max(axis=1)
    coordinates = as_words(satisfied[np.argsort(lifetimes)])
    certain = as_words(is_certain)

    used = 2
    table.extents[:used] = as_words(np.array([[False] * steps, [True] * steps]))
    table.counts[:used] = 0
    table.counts[1, 0] = 1
    capacity = 0
    for literals in coordinates:
        if (signs + 1) * used >= capacity:
            checkpoint()
            capacity = max(1 << ((signs + 1) * used).bit_length(), FIRST_CAPACITY)
            table = _with_room(table, used, capacity)
            # Small episodes keep to the front of the slots, which stays in the cache.
            front = table._replace(slots=table.slots[: 2 * capacity])
            _enter(front, used, work=capacity)
        used = _extend(front, used, literals, certain, work=50 * used * table.counts.shape[1])
    return table, used


def _new_table(capacity: int, words: int, sizes: int) -> Table:
    if capacity * sizes > MAX_COUNTS:
        raise OutOfReach(
            "the exact sum over terms is out of reach, as it is for long episodes with noise or with no "
            f"planted input; for an estimate, set {setting('method', 'estimate')}"
        )
    reserve(8.0 * capacity * (words + sizes + 1), "the exact sum over terms")
    return Table(
        np.empty((capacity, words), np.int64), np.empty((capacity, sizes)), np.empty(2 * capacity, np.int32)
    )


def _with_room(table: Table, used: int, capacity: int) -> Table:
    if capacity <= len(table.extents):
        return table
    larger = _new_table(capacity, table.extents.shape[1], table.counts.shape[1])
    larger.extents[:used] = table.extents[:used]
    larger.counts[:used] = table.counts[:used]
    return larger
