"""A better order of the bits, by moving each to the level where the diagrams are smallest (Rudell 1993)."""

from __future__ import annotations

from localicl.runtime.kernels import Kernel, helper
from localicl_backends.bdd.nodes import (
    BIT,
    FALSE,
    HIGH,
    LIVE,
    LOW,
    REFERENCES,
    SIBLING,
    STEPS,
    Diagrams,
    cofactor,
    decision,
    list_by_bit,
    register,
    release,
    unhash,
)

#: A bit moves no further once the diagrams have grown by this factor.
MAX_GROWTH = 1.2
#: Sifting needs room for this many times the live nodes. One swap can add twice as many as there are.
ROOM = 5
#: Rewriting a node takes as long as this many steps of a program.
REWRITE_STEPS = 3


@helper
def _turn_over(d: Diagrams, node: int, upper: int, lower: int) -> None:
    """Makes a node of the upper bit test the lower bit first. It stays the same function."""
    unhash(d, node)
    low, high = d.nodes[node, LOW], d.nodes[node, HIGH]
    for side in (LOW, HIGH):
        child = decision(d, upper, cofactor(d, low, lower, side), cofactor(d, high, lower, side))
        d.nodes[child, REFERENCES] += 1
        d.nodes[node, side] = child
    d.nodes[low, REFERENCES] -= 1
    d.nodes[high, REFERENCES] -= 1
    d.nodes[node, BIT] = lower
    register(d, node)
    d.registers[STEPS] += REWRITE_STEPS


@helper
def _free_unreferenced(d: Diagrams, bit: int) -> None:
    """After a swap, their children are all still referred to by others."""
    node = d.firsts[bit]
    d.firsts[bit] = FALSE
    while node:
        following = d.nodes[node, SIBLING]
        if d.nodes[node, REFERENCES]:
            list_by_bit(d, node)
        else:
            unhash(d, node)
            d.nodes[d.nodes[node, LOW], REFERENCES] -= 1
            d.nodes[d.nodes[node, HIGH], REFERENCES] -= 1
            release(d, node)
            d.registers[LIVE] -= 1
        node = following


@helper
def _swap(d: Diagrams, level: int) -> None:
    """Exchanges the bits at this level and the next."""
    upper, lower = d.order[level], d.order[level + 1]
    d.order[level], d.order[level + 1] = lower, upper
    d.levels[lower] = level
    d.levels[upper] = level + 1
    d.registers[STEPS] += 1
    if not d.firsts[lower]:
        return
    node = d.firsts[upper]
    d.firsts[upper] = FALSE
    is_changed = False
    while node:
        following = d.nodes[node, SIBLING]
        if lower in (d.nodes[d.nodes[node, LOW], BIT], d.nodes[d.nodes[node, HIGH], BIT]):
            _turn_over(d, node, upper, lower)
            is_changed = True
        else:
            list_by_bit(d, node)
        d.registers[STEPS] += 1
        node = following
    if is_changed:
        _free_unreferenced(d, lower)


@helper
def _move_towards(d: Diagrams, bit: int, level: int) -> None:
    _swap(d, d.levels[bit] - (level < d.levels[bit]))


@Kernel
def sift(d: Diagrams, bit: int, last_step: int) -> None:
    """Tries the bit at each level, towards the nearer end first. The references must be freshly counted."""
    bottom = len(d.order) - 2
    start = best = d.levels[bit]
    fewest = d.registers[LIVE]
    nearer_end = 0 if 2 * start < bottom else bottom
    for turn in range(3):
        goal = best if turn == 2 else bottom - nearer_end if turn else nearer_end
        while d.levels[bit] != goal:
            is_exploring = turn < 2 and abs(goal - d.levels[bit]) <= abs(goal - start)
            is_spent = d.registers[LIVE] > MAX_GROWTH * fewest or d.registers[STEPS] > last_step
            if is_exploring and is_spent:
                break
            _move_towards(d, bit, goal)
            if d.registers[LIVE] < fewest:
                fewest = d.registers[LIVE]
                best = d.levels[bit]
