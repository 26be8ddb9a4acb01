"""Level t holds *candidates*: descriptions whose first t bits of the order are set, and others are 0.

A run of candidates is given the next bit, and checked against each function that this bit can make 0. The
survivors go on to the next level before the next run is taken, so memory stays small and rows stay long.
A check *marks* the candidates that it rules out, by the sign of their first word.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.model.functions import TABLE, XOR
from localicl.runtime.kernels import Kernel, helper, vector
from localicl.runtime.words import ones
from localicl_backends.shared.rows import shifted
from localicl_backends.shared.semiring import copy
from localicl_backends.sieve.rules import WORD_BITS, Rules, has_bit, slack_of

#: A level is taken so many candidates at a time, which fit the fastest cache.
RUN = 1024
#: The marked candidates are dropped after each table, and after so many other checks.
CHECKS_A_DROP = 8
#: A step is one pass of vector instructions over a candidate's word. A drop or a look-up takes so many.
SCALAR_STEPS = 4
#: Storing a description, sorting it and turning it into columns take so many.
LISTING_STEPS = 100
#: Starting on a row takes as long as so many candidates.
ROW_STEPS = 64
#: The columns of `Stack.counts`: the candidates that wait at a level, those taken from it, and their steps.
WAITING, TAKEN, STEPS = range(3)


class Stack(NamedTuple):
    #: (n + 1, words, 2 RUN) The last level has whole descriptions.
    candidates: Array
    #: (n + 1, 3)
    counts: Array
    #: Scratch: (RUN,) all 0 between checks, and (words,) the bits that the current level has.
    tallies: Array
    known: Array


def _count_false_whole(tallies: Array, row: Array, signs: int, mask: int) -> None:
    tallies += np.bitwise_count((row ^ signs) & mask)


@vector(_count_false_whole)
def _count_false(tallies: Array, row: Array, signs: int, mask: int) -> None:
    for i in range(len(row)):
        tallies[i] += ones((row[i] ^ signs) & mask)


def _mark_counted_whole(
    row: Array, tallies: Array, signs: int, mask: int, test: tuple[int, int, int]
) -> None:
    digits, flip, most = test
    row[(tallies + np.bitwise_count((row ^ signs) & mask)) & digits ^ flip > most] = -1


@vector(_mark_counted_whole)
def _mark_counted(row: Array, tallies: Array, signs: int, mask: int, test: tuple[int, int, int]) -> None:
    """Marks those with too many false literals, of which `tallies` has those in the other words.

    Only some `digits` of that number are read, and `flip`ped, before they are compared with the `most`.
    """
    digits, flip, most = test
    for i in range(len(row)):
        row[i] |= most - (tallies[i] + ones((row[i] ^ signs) & mask) & digits ^ flip) >> WORD_BITS


@helper
def _check_count(rules: Rules, stack: Stack, f: int, rows: Array, first: int, last: int) -> int:
    """For a threshold, or an XOR, which is 1 at one parity of its false literals. Returns the steps."""
    tallies = stack.tallies[: last - first]
    steps = 1
    for word in range(1, len(rows)):
        mask = rules.masks[f, word] & stack.known[word]
        if mask:
            _count_false(tallies, rows[word, first:last], rules.signs[f, word], mask)
            steps += 2
    test = (-1, 0, slack_of(rules, f))
    if rules.kinds[f] == XOR:
        test = (1, 1 - int(rules.values[rules.offsets[f + 1] - 1]), 0)
    _mark_counted(rows[0, first:last], tallies, rules.signs[f, 0], rules.masks[f, 0] & stack.known[0], test)
    if steps > 1:
        tallies[:] = 0
    return steps


def _add_digit_whole(tallies: Array, row: Array, place: int, negated: int, digit: int) -> None:
    tallies |= (row >> place & 1 ^ negated) << digit


@vector(_add_digit_whole)
def _add_digit(tallies: Array, row: Array, place: int, negated: int, digit: int) -> None:
    for i in range(len(row)):
        tallies[i] |= (row[i] >> (place & WORD_BITS) & 1 ^ negated) << (digit & WORD_BITS)


@vector(lambda row, tallies, values: np.putmask(row, values[tallies] == 0, -1))
def _mark_zeros(row: Array, tallies: Array, values: Array) -> None:
    for i in range(len(row)):
        row[i] |= np.int64(values[np.uint64(tallies[i])]) - 1


@helper
def _check_table(rules: Rules, stack: Stack, f: int, rows: Array, first: int, last: int) -> int:
    """Returns the steps."""
    tallies = stack.tallies[: last - first]
    literals = rules.literals[rules.starts[f] : rules.starts[f + 1]]
    for digit in range(len(literals)):
        word, place = divmod(abs(literals[digit]) - 1, WORD_BITS)
        _add_digit(tallies, rows[word, first:last], place, int(literals[digit] < 0), digit)
    _mark_zeros(rows[0, first:last], tallies, rules.values[rules.offsets[f] :])
    tallies[:] = 0
    return len(literals) + SCALAR_STEPS


def _keep_unmarked_whole(row: Array, marks: Array) -> int:
    kept = row[marks >= 0]
    row[: len(kept)] = kept
    row[len(kept) :] = -1
    return len(kept)


@vector(_keep_unmarked_whole)
def _keep_unmarked(row: Array, marks: Array) -> int:
    """Moves them to the front, marks the rest, and returns their number. The two arrays may be the same."""
    count = np.uint64(0)
    for i in range(len(row)):
        is_kept = marks[i] >= 0
        row[count] = row[i]
        count += np.uint64(is_kept)
    row[count:] = -1
    return int(np.int64(count))


@helper
def _drop_marked(rows: Array, first: int, last: int) -> int:
    """Returns where the others now end."""
    kept = 0
    for word in range(len(rows) - 1, -1, -1):
        kept = _keep_unmarked(rows[word, first:last], rows[0, first:last])
    return first + kept


@helper
def _sift(rules: Rules, stack: Stack, level: int, value: int, first: int, last: int) -> int:
    """Checks the candidates that this level has just given a value. Returns where the survivors end."""
    rows = stack.candidates[level + 1]
    steps = len(rows) * (last - first + ROW_STEPS)
    checked = 0
    checks = rules.checks[rules.check_starts[level] : rules.check_starts[level + 1]]
    for f in checks:
        if rules.kinds[f] == TABLE:
            steps += _check_table(rules, stack, f, rows, first, last) * (last - first + ROW_STEPS)
            checked = CHECKS_A_DROP
        elif rules.kinds[f] == XOR or has_bit(rules.signs[f], rules.order[level]) != value:
            steps += _check_count(rules, stack, f, rows, first, last) * (last - first + ROW_STEPS)
            checked += 1
        if checked == CHECKS_A_DROP or (checked and f == checks[-1]):
            steps += SCALAR_STEPS * len(rows) * (last - first)
            last = _drop_marked(rows, first, last)
            checked = 0
        if first == last:
            break
    stack.counts[level, STEPS] += steps
    return last


@helper
def _extend(rules: Rules, stack: Stack, level: int, size: int) -> None:
    """Fills the next level from the run that follows this level's waiting candidates."""
    own_word, place = divmod(rules.order[level], WORD_BITS)
    stack.known[own_word] |= 1 << place
    start = stack.counts[level, WAITING]
    end = 0
    for value in range(2):
        for word in range(len(stack.known)):
            run = stack.candidates[level, word, start : start + size]
            shifted(
                stack.candidates[level + 1, word, end : end + size], run, value * (word == own_word) << place
            )
        end = _sift(rules, stack, level, value, end, end + size)
    stack.counts[level + 1, WAITING] = end


@Kernel
def grow(rules: Rules, stack: Stack, found: Array, quota: int) -> int:
    """Goes on for about `quota` steps, or until `found` is full. Returns False once no candidate is left.

    rules  in
    stack  in and out
    found  (words, any) in and out: the descriptions, of which there are `stack.counts[n, TAKEN]`
    """
    n = len(rules.order)
    counts = stack.counts
    level = n
    stack.known[:] = (1 << WORD_BITS) - 1
    while quota > 0:
        while not counts[level, WAITING]:
            if not level:
                return False
            level -= 1
            stack.known[rules.order[level] // WORD_BITS] ^= 1 << rules.order[level] % WORD_BITS
        size = min(counts[level, WAITING], RUN)
        if level == n and counts[n, TAKEN] + size > found.shape[1]:
            break
        counts[level, WAITING] -= size
        counts[level, TAKEN] += size
        before = counts[level, STEPS]
        if level == n:
            end = counts[n, TAKEN]
            for word in range(len(found)):
                copy(found[word, end - size : end], stack.candidates[n, word, counts[n, WAITING] :])
            counts[n, STEPS] += LISTING_STEPS * size
        else:
            _extend(rules, stack, level, size)
        quota -= counts[level, STEPS] - before
        level = min(level + 1, n)
    return True
