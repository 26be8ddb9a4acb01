"""The order in which the sieve sets the bits, and the functions that it checks after each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.model.functions import THRESHOLD, Functions
from localicl.runtime.blocks import make_room
from localicl.runtime.kernels import Kernel, helper

#: A description is stored so many bits to a word, which leaves the sign free.
WORD_BITS = 63
#: A function draws its bits forward in the order, by this factor more for each that brings its check nearer.
PULL = 2.5
#: The interpreter's steps for each pair of literals in a function, while the bits are ordered.
PAIR_STEPS = 3


class Rules(NamedTuple):
    #: The hard functions, as in `Functions`.
    kinds: Array
    starts: Array
    literals: Array
    zeros: Array
    offsets: Array
    values: Array
    #: (functions, words) each: the bits that each reads, and those whose literal is true at 1.
    masks: Array
    signs: Array
    #: (n,) The bit that each level sets.
    order: Array
    #: Level t checks the functions `checks[check_starts[t] : check_starts[t + 1]]`.
    check_starts: Array
    checks: Array


def word_count(n: int) -> int:
    return max(-(-n // WORD_BITS), 1)


def ordering_steps(hard: Functions, n: int) -> float:
    return n * (n + len(hard)) + PAIR_STEPS * float(hard.widths @ hard.widths)


def rules_of(hard: Functions, n: int) -> Rules | None:
    """None if some function is never 1."""
    make_room(16 * (word_count(n) + 1) * len(hard) + 8 * len(hard.literals), "the sieve")
    rules = Rules(
        hard.kinds,
        hard.starts,
        hard.literals,
        hard.zeros,
        hard.offsets,
        hard.values,
        masks=np.zeros((len(hard), word_count(n)), np.int64),
        signs=np.zeros((len(hard), word_count(n)), np.int64),
        order=np.empty(n, np.int64),
        check_starts=np.zeros(n + 1, np.int64),
        checks=np.empty(len(hard.literals), np.int64),
    )
    scratch = np.zeros(n), np.empty(len(hard), np.int64)
    return rules if _arrange(rules, *scratch, work=ordering_steps(hard, n)) else None


@helper
def has_bit(words: Array, bit: int) -> int:
    return int(words[bit // WORD_BITS] >> bit % WORD_BITS & 1)


@helper
def slack_of(rules: Rules, f: int) -> int:
    """How many of a function's bits can be set before it may be 0. A threshold can spare so many literals."""
    width: int = rules.starts[f + 1] - rules.starts[f]
    return int(width - rules.zeros[f]) if rules.kinds[f] == THRESHOLD else width - 1


@helper
def _pull(rules: Rules, f: int, slack: int, scores: Array) -> None:
    pull = PULL ** -float(max(slack, 0))
    for literal in rules.literals[rules.starts[f] : rules.starts[f + 1]]:
        scores[abs(literal) - 1] += pull


@Kernel
def _arrange(rules: Rules, scores: Array, slacks: Array) -> int:
    """Orders the bits greedily, so that checks come early. Returns False if some function is never 1.

    rules   in; out, from `masks` on, which are all 0 at first
    scores  (n,) scratch, all 0
    slacks  (functions,) scratch
    """
    for f in range(len(slacks)):
        if rules.zeros[f] == rules.offsets[f + 1] - rules.offsets[f]:
            return False
        for literal in rules.literals[rules.starts[f] : rules.starts[f + 1]]:
            word, place = divmod(abs(literal) - 1, WORD_BITS)
            rules.masks[f, word] |= 1 << place
            rules.signs[f, word] |= int(literal > 0) << place
        slacks[f] = slack_of(rules, f)
        _pull(rules, f, slacks[f], scores)
    count = 0
    for level in range(len(scores)):
        bit = 0
        for other in range(len(scores)):
            bit = other if scores[other] > scores[bit] else bit
        rules.order[level] = bit
        scores[bit] = -np.inf
        word, place = divmod(bit, WORD_BITS)
        for f in range(len(slacks)):
            if rules.masks[f, word] >> place & 1:
                slacks[f] -= 1
                _pull(rules, f, slacks[f], scores)
                rules.checks[count] = f
                count += slacks[f] < 0
        rules.check_starts[level + 1] = count
    return True
