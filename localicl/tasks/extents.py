"""Exact masses for a single term, of which there are 3^n.

A term's likelihood depends only on its size and its *extent*: the set of steps whose inputs satisfy it.
Extents are few, being the concepts of formal concept analysis, so the terms are counted by extent and
size, one coordinate at a time. Nothing is subtracted, so small probabilities keep their accuracy.

Where labels are certain, a term is ruled out at the first that it gets wrong. Its extent is cut off there
as soon as that is known, which leaves fewer still.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from localicl.arrays import Array, owners
from localicl.errors import OutOfReach, setting
from localicl.experiments.smc.masses import log
from localicl.runtime.kernels import Kernel, helper
from localicl.runtime.limits import checkpoint, reserve
from localicl.tasks.context import Contexts, channel
from localicl.tasks.definitions import Terms
from localicl.tasks.listing import Listed, as_words, carried

#: The extents that a table first has room for.
FIRST_CAPACITY = 1 << 13
#: Another episode begins in the same table only while at most this share of that room is taken.
SHARED_ROOM = 0.5
#: The literals' truth is worked out for about so many entries of the inputs at a time.
BATCH_ENTRIES = 1 << 18
#: No table has room for more counts than this. Filling one takes a few seconds.
MAX_COUNTS = 1 << 28
#: An odd number near 2^64 / golden ratio, as in Fibonacci hashing, written as a signed word.
HASH_FACTOR = -0x61C8864680B583EB
FREE = -1
#: The places of `progress`: the episode, its coordinates that have been taken, and the rows in use.
EPISODE, TAKEN, USED = range(3)


class Table(NamedTuple):
    """A hash table from extents to counts, for one episode after another. Each begins with the empty one."""

    #: (capacity, words). The row after the last extent is scratch.
    extents: Array
    #: (capacity, sizes): the number of terms of each size.
    counts: Array
    #: (2 * capacity,), a power of two: a row of `extents`, or FREE. An earlier episode's row is free too.
    slots: Array


class Coordinates(NamedTuple):
    """Each episode's sets of steps, with the coordinates in the order in which they are taken."""

    #: (episodes, n, signs, words): the steps that satisfy each literal.
    literals: Array
    #: (episodes, words): a term that misses one of these is ruled out there.
    needed: Array
    #: (episodes, n, words): a term with one of these after this coordinate is ruled out, however it grows.
    fatal: Array
    #: (words,): all the steps.
    steps: Array


@helper
def _equals(extents: Array, row: int, other: int) -> bool:
    for word in range(extents.shape[1]):
        if extents[row, word] != extents[other, word]:
            return False
    return True


@helper
def _find(table: Table, first: int, row: int) -> int:
    """The row from `first` on that has this row's extent. If there is none, this one is entered."""
    code = np.int64(0)
    for word in range(table.extents.shape[1]):
        code = (code ^ (code >> 29) ^ table.extents[row, word]) * HASH_FACTOR
    slot = ((code ^ (code >> 29)) * HASH_FACTOR >> 32) & (len(table.slots) - 1)
    while table.slots[slot] >= first and not _equals(table.extents, table.slots[slot], row):
        slot = (slot + 1) & (len(table.slots) - 1)
    if table.slots[slot] < first:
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
def _extend(table: Table, first: int, used: int, coordinates: Coordinates, episode: int, taken: int) -> int:
    """Lets the terms take a literal of one more coordinate, and returns the rows in use after that."""
    extents, counts, _ = table
    literals = coordinates.literals[episode, taken]
    needed = coordinates.needed[episode]
    fatal = coordinates.fatal[episode, taken]
    sizes = min(counts.shape[1], taken + 2)
    before = used
    # Only an extent within some literal can receive terms. Those go first, so that no term grows twice.
    for receivers_turn in (True, False):
        for row in range(first, before):
            staying = 0
            for literal in literals:
                staying += _is_within(extents[row], literal)
            if (staying > 0) != receivers_turn or not _can_grow(counts[row]):
                continue
            for literal in literals:
                if _is_within(extents[row], literal):
                    continue
                _narrow(extents[row], literal, needed, fatal, extents[used])
                child = _find(table, first, used)
                if child == used:
                    used += 1
                    counts[child, :] = 0
                for size in range(sizes - 1):
                    counts[child, size + 1] += counts[row, size]
            if staying:
                for size in range(sizes - 1, 0, -1):
                    counts[row, size] += staying * counts[row, size - 1]
    return used


@helper
def _begin(table: Table, first: int, steps: Array) -> int:
    """Writes the empty extent, and that of the empty term. Returns the rows in use after that."""
    for word in range(len(steps)):
        table.extents[first, word] = 0
        table.extents[first + 1, word] = steps[word]
    table.counts[first : first + 2] = 0
    table.counts[first + 1, 0] = 1
    return first + 2


@Kernel
def _fill(table: Table, coordinates: Coordinates, starts: Array, progress: Array) -> int:
    """Goes on while the table is sure to have room. Returns False if an episode needs more of it.

    table     extents and counts in and out, slots scratch
    starts    (episodes + 1,) in and out: each episode's first row
    progress  (3,) in and out
    """
    episodes, n, signs, _ = coordinates.literals.shape
    table.slots[:] = FREE
    while True:
        episode = progress[EPISODE]
        first = starts[episode]
        if not progress[TAKEN]:
            progress[USED] = _begin(table, first, coordinates.steps)
        for row in range(first, progress[USED]):
            _find(table, first, row)
        while progress[TAKEN] < n:
            if progress[USED] + signs * (progress[USED] - first) >= len(table.extents):
                return False
            progress[USED] = _extend(table, first, progress[USED], coordinates, episode, progress[TAKEN])
            progress[TAKEN] += 1
        progress[EPISODE] += 1
        progress[TAKEN] = 0
        starts[episode + 1] = progress[USED]
        if episode + 1 == episodes or progress[USED] > SHARED_ROOM * FIRST_CAPACITY:
            return True


def term_masses(task: Terms, contexts: Contexts) -> Array:
    """For a task of one term, whose prior depends only on the term's size."""
    batch = BATCH_ENTRIES // (contexts.steps * contexts.n) + 1
    batches = (contexts.cut(first, first + batch) for first in range(0, len(contexts), batch))
    return np.concatenate([masses for each in batches for masses in _runs_of_masses(task, each)])


def _runs_of_masses(task: Terms, contexts: Contexts) -> Iterator[Array]:
    """For as many episodes at a time as share a table."""
    log_priors = _log_priors(task, contexts.n)
    boosts = np.exp(task.log_boosts(contexts.n))
    signs = np.array([value for value in task.chances if value])
    likelihoods = channel(contexts.noise)[contexts.labels]
    coordinates = _coordinates(contexts.xs.mT[:, :, None] == signs[:, None], likelihoods == 0)
    table = _new_table(FIRST_CAPACITY, len(coordinates.steps), len(log_priors))
    done = 0
    while done < len(contexts):
        table, starts = _count_terms(table, coordinates, done)
        is_used = (table.counts[: starts[-1]] > 0) & (log_priors > -np.inf)
        rows, sizes = np.divmod(np.flatnonzero(is_used), len(log_priors))
        extents = table.extents.take(rows, axis=0)
        log_prior = np.log(table.counts[rows, sizes]) + log_priors[sizes]
        listed = Listed(owners(starts)[rows], extents, extents, boosts[sizes], log_prior)
        yield carried(task, listed, likelihoods[done : done + len(starts) - 1])
        done += len(starts) - 1


def _log_priors(task: Terms, n: int) -> Array:
    """The log of the prior of any one term of each size."""
    if task.size is not None:
        return log(np.arange(task.size + 1) == task.size) - math.log(math.comb(n, task.size))
    sizes = np.arange(n + 1)
    return sizes * math.log(task.chances[1]) + (n - sizes) * math.log(task.chances[0])


def _coordinates(satisfied: Array, is_ruled_out: Array) -> Coordinates:
    """From the (episodes, n, signs, steps) truth of literals, and the (episodes, steps, 2) barred labels."""
    is_needed, is_forbidden = np.moveaxis(is_ruled_out, 2, 0)
    is_alive = np.logical_and.accumulate(satisfied | ~is_needed[:, None, None], axis=3)
    # Literals that are soon ruled out add few extents, so they go first.
    order = np.arange(len(satisfied))[:, None], np.count_nonzero(is_alive, axis=(2, 3)).argsort(axis=1)
    # A forbidden step is fatal once no later literal can take it out of a living term's extent.
    kept = np.bitwise_and.reduce(as_words(satisfied | ~is_alive), axis=2)[order]
    later = np.concatenate([as_words(is_forbidden)[:, None], kept[:, :0:-1]], axis=1)
    fatal = np.bitwise_and.accumulate(later, axis=1)[:, ::-1]
    steps = as_words(np.ones(satisfied.shape[3], bool))
    return Coordinates(as_words(satisfied)[order], as_words(is_needed), fatal.copy(), steps)


def _count_terms(table: Table, coordinates: Coordinates, episode: int) -> tuple[Table, Array]:
    """All terms of some episodes from this one on: the table, which may have grown, and where each starts."""
    episodes, n = coordinates.literals.shape[:2]
    starts = np.zeros(episodes + 1, np.int64)
    progress = np.array([episode, 0, 0])
    capacity = FIRST_CAPACITY
    while True:
        checkpoint()
        table = _with_room(table, progress[USED], capacity)
        # Only the front of a table that has grown is used, as that stays in the cache.
        front = Table(table.extents[:capacity], table.counts, table.slots[: 2 * capacity])
        if _fill(front, coordinates, starts, progress, work=capacity * n):
            return table, starts[episode : progress[EPISODE] + 1]
        capacity *= 2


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
