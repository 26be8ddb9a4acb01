"""The moves of a ladder of replicas, each of which leaves its rung's distribution as it is.

A description's *energy* has two parts: the cost of the soft functions that fail, in nats, and how far
the hard ones are from holding. Each rung has an inverse temperature for each part, and its distribution
is the prior times exp(-inverse temperatures . energy).

Neighbours swap in even and odd pairs by turns, as in Syed, Bouchard-Côté, Deligiannidis and Doucet,
"Non-reversible parallel tempering" (2022).
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from localicl.arrays import Array
from localicl.runtime.kernels import Kernel, helper

#: The parts of an energy.
HARD, SOFT = 0, 1
#: The columns of `Moves.guides`: the logarithms of a bit's chances of being 0 and 1, then the latter itself.
CHANCE = 2
#: A jump's block is the bits of at most this many functions, unless it is all bits.
MOST_FUNCTIONS = 32
#: The shares of a jump's guides that are the prior, and the prior tilted to satisfy the block's functions.
PRIOR_SHARE, TILTED_SHARE = 0.25, 0.25
_TILTED = -1
#: A move that is less likely than e to the minus this is not worth a random number.
_HOPELESS = 40.0


class Landscape(NamedTuple):
    """A formula as energies. A function's *cell* is where its present tally stands in `energies`."""

    #: (bits,) The prior's log odds of 1.
    pulls: Array
    #: (functions + 1,), (literals,), (literals,) Each function's literals, their bits, and their function.
    starts: Array
    bits: Array
    owners: Array
    #: (2 bits + 1,) Row 2 b + part is where the uses of bit b by the hard or the soft functions begin.
    use_starts: Array
    #: (literals, 2) A function, and how far its cell moves when the bit goes from 0 to 1.
    uses: Array
    #: (cells,)
    energies: Array
    #: The hard functions come first.
    hard_count: int


class Moves(NamedTuple):
    """What a sweep tries on each replica, after a turn for each single bit."""

    #: (guides * bits + literals, 3) Product distributions, the prior first. Then each literal's tilted bit.
    guides: Array
    #: How many jumps redraw a block of bits from a guide. One more redraws all bits.
    jumps: int
    #: How many times two bits of a hard function are flipped together.
    pairs: int
    #: (sets + 1,), (members,) Sets of bits that keep most XORs as they are, and how many are flipped.
    set_starts: Array
    set_bits: Array
    sets: int


class Ladder(NamedTuple):
    #: (rungs, 2) The inverse temperatures, from the prior to the posterior.
    betas: Array
    #: (rungs,) The replica on each rung.
    holders: Array
    #: (replicas, bits), (replicas, functions), (replicas, 2)
    states: Array
    cells: Array
    energies: Array
    #: (1,) The state of the random number generator.
    seed: Array
    #: (bits,) each. Scratch: a move's bits, the literal that brought each in, and a mask of them, all 0.
    block: Array
    sources: Array
    marks: Array


@helper
def _uniform(ladder: Ladder) -> float:
    """A random number in [0, 1), by SplitMix64."""
    ladder.seed[0] += np.uint64(0x9E3779B97F4A7C15)
    word: Any = ladder.seed[0]
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((word ^ word >> np.uint64(31)) >> np.uint64(11))) * 2.0**-53


@helper
def _between(ladder: Ladder, first: int, end: int) -> int:
    return first + int(_uniform(ladder) * (end - first))


@helper
def _change(land: Landscape, cells: Array, bit: int, sign: int, part: int) -> float:
    """What a part of the energy would gain if the bit rose (sign 1) or fell (sign -1)."""
    change = 0.0
    for use in range(land.use_starts[2 * bit + part], land.use_starts[2 * bit + part + 1]):
        cell = cells[np.uint32(land.uses[use, 0])]
        change += land.energies[np.uint32(cell + sign * land.uses[use, 1])] - land.energies[np.uint32(cell)]
    return change


@helper
def _flip(land: Landscape, state: Array, cells: Array, bit: int) -> None:
    sign = 1 - 2 * int(state[bit])
    state[bit] ^= 1
    for use in range(land.use_starts[2 * bit], land.use_starts[2 * bit + 2]):
        cells[np.uint32(land.uses[use, 0])] += sign * land.uses[use, 1]


@helper
def _heat_bath(land: Landscape, ladder: Ladder, rung: int) -> None:
    """Redraws each bit in turn, given the others."""
    replica = ladder.holders[rung]
    state = ladder.states[replica]
    cells = ladder.cells[replica]
    for bit in range(len(state)):
        sign = 1 - 2 * int(state[bit])
        hard = _change(land, cells, bit, sign, HARD)
        soft = _change(land, cells, bit, sign, SOFT)
        loss = ladder.betas[rung, HARD] * hard + ladder.betas[rung, SOFT] * soft - sign * land.pulls[bit]
        if loss < _HOPELESS and _uniform(ladder) * (1 + math.exp(loss)) < 1:
            _flip(land, state, cells, bit)
            ladder.energies[replica, HARD] += hard
            ladder.energies[replica, SOFT] += soft


@helper
def _attempt(land: Landscape, ladder: Ladder, rung: int, bits: Array, bias: float) -> None:
    """Flips all of the bits or none, by Metropolis and Hastings.

    `bias` is the logarithm of the chance of proposing this move, over that of proposing to undo it.
    """
    replica = ladder.holders[rung]
    state = ladder.states[replica]
    cells = ladder.cells[replica]
    loss = bias
    hard = soft = 0.0
    for bit in bits:
        sign = 1 - 2 * int(state[bit])
        hard += _change(land, cells, bit, sign, HARD)
        soft += _change(land, cells, bit, sign, SOFT)
        loss -= sign * land.pulls[bit]
        _flip(land, state, cells, bit)
    loss += ladder.betas[rung, HARD] * hard + ladder.betas[rung, SOFT] * soft
    if loss < _HOPELESS and _uniform(ladder) * math.exp(loss) < 1:
        ladder.energies[replica, HARD] += hard
        ladder.energies[replica, SOFT] += soft
    else:
        for bit in bits:
            _flip(land, state, cells, bit)


@helper
def _gather_block(land: Landscape, ladder: Ladder) -> int:
    """Puts the bits of a random function, and maybe of some near it, in `block`. Returns how many."""
    function = land.owners[_between(ladder, 0, len(land.owners))]
    size = 0
    # The chance of k functions or more is about 1 / k.
    for _ in range(min(int(1 / (1 - _uniform(ladder))), MOST_FUNCTIONS)):
        for literal in range(land.starts[function], land.starts[function + 1]):
            bit = land.bits[literal]
            if not ladder.marks[bit]:
                ladder.marks[bit] = 1
                ladder.block[size] = bit
                ladder.sources[size] = literal
                size += 1
        bit = ladder.block[_between(ladder, 0, size)]
        function = land.uses[_between(ladder, land.use_starts[2 * bit], land.use_starts[2 * bit + 2]), 0]
    for place in range(size):
        ladder.marks[ladder.block[place]] = 0
    return size


@helper
def _pick_guide(land: Landscape, moves: Moves, ladder: Ladder, may_tilt: bool) -> int:
    """The first row of a random guide, or `_TILTED`."""
    n = len(land.pulls)
    chance = _uniform(ladder)
    if chance < TILTED_SHARE and may_tilt:
        return _TILTED
    if chance < TILTED_SHARE + PRIOR_SHARE:
        return 0
    return n * _between(ladder, 0, (len(moves.guides) - len(land.bits)) // max(n, 1))


@helper
def _propose_jump(
    land: Landscape, moves: Moves, ladder: Ladder, state: Array, is_local: bool
) -> tuple[int, float]:
    """Draws a block anew from one guide, as if its present values had come from another.

    Single flips cannot find the edge of a plateau, such as the one way in 2^30 to make a pool negative,
    but a guide that leans that way does. Leaves the bits that differ in `block`, and returns their
    number and the proposal's bias.
    """
    size = _gather_block(land, ladder) if is_local else len(state)
    forth = _pick_guide(land, moves, ladder, is_local)
    back = _pick_guide(land, moves, ladder, is_local)
    first_tilted = len(moves.guides) - len(land.bits)
    differing = 0
    bias = 0.0
    for place in range(size):
        bit = ladder.block[place] if is_local else place
        tilted = first_tilted + ladder.sources[place]
        new_row = tilted if forth == _TILTED else forth + bit
        old_row = tilted if back == _TILTED else back + bit
        value = int(_uniform(ladder) < moves.guides[new_row, CHANCE])
        bias += moves.guides[new_row, value] - moves.guides[old_row, state[bit]]
        ladder.block[differing] = bit
        differing += int(value != state[bit])
    return differing, bias


@helper
def _propose_pair(land: Landscape, ladder: Ladder) -> int:
    """Two bits of a hard function, whose flips may cancel. Leaves them in `block`, and returns how many."""
    literal = _between(ladder, 0, land.starts[land.hard_count])
    function = land.owners[literal]
    ladder.block[0] = land.bits[literal]
    ladder.block[1] = land.bits[_between(ladder, land.starts[function], land.starts[function + 1])]
    return 2 if ladder.block[0] != ladder.block[1] else 0


@helper
def _propose_set(moves: Moves, ladder: Ladder) -> int:
    chosen = _between(ladder, 0, len(moves.set_starts) - 1)
    first = moves.set_starts[chosen]
    size: int = moves.set_starts[chosen + 1] - first
    for place in range(size):
        ladder.block[place] = moves.set_bits[first + place]
    return size


@helper
def _swap_neighbours(ladder: Ladder, parity: int, refusals: Array) -> None:
    for rung in range(len(ladder.holders) - 1):
        hot = ladder.holders[rung]
        cold = ladder.holders[rung + 1]
        gain = 0.0
        for part in range(2):
            step = ladder.betas[rung + 1, part] - ladder.betas[rung, part]
            gain += step * (ladder.energies[cold, part] - ladder.energies[hot, part])
        chance = math.exp(min(gain, 0.0))
        refusals[rung] += 1 - chance
        if rung % 2 == parity and _uniform(ladder) < chance:
            ladder.holders[rung] = cold
            ladder.holders[rung + 1] = hot


@Kernel
def temper(
    land: Landscape, moves: Moves, ladder: Ladder, first: int, draws: Array, energies: Array, refusals: Array
) -> None:
    """Advances the ladder (in, out) by a sweep for each row of `draws`. They are numbered from `first`.

    `draws` (sweeps, bits) and `energies` (sweeps, 2) are out: the coldest replica after each sweep.
    `refusals` (rungs - 1,) is in and out: it gains each chance that two neighbours refuse to swap.
    """
    for sweep in range(len(draws)):
        for rung in range(len(ladder.holders)):
            _heat_bath(land, ladder, rung)
            state = ladder.states[ladder.holders[rung]]
            for turn in range(moves.pairs + moves.sets + moves.jumps + 1):
                bias = 0.0
                if turn < moves.pairs:
                    size = _propose_pair(land, ladder)
                elif turn < moves.pairs + moves.sets:
                    size = _propose_set(moves, ladder)
                else:
                    size, bias = _propose_jump(land, moves, ladder, state, turn > moves.pairs + moves.sets)
                _attempt(land, ladder, rung, ladder.block[:size], bias)
        _swap_neighbours(ladder, (first + sweep) % 2, refusals)
        coldest = ladder.holders[-1]
        for bit in range(draws.shape[1]):
            draws[sweep, bit] = ladder.states[coldest, bit]
        for part in range(2):
            energies[sweep, part] = ladder.energies[coldest, part]
