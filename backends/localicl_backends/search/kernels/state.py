"""All that a search keeps between calls."""

from __future__ import annotations

from typing import NamedTuple

from localicl.arrays import Array
from localicl.runtime.kernels import Kernel, helper
from localicl_backends.shared.circuit.gates import Circuit

#: The columns of `SearchState.components`: the range of its bits in `members`, its two hashes, the bit to
#: branch on, and the component that it came from.
FIRST, LAST, KEY, CHECK, BRANCH, PARENT = range(6)
#: More columns, for while it is being solved: the value that is being tried, the trail's end before that,
#: where its first edge's items begin in `pending`, and where the second's do (NO_EDGE if the first is dead).
PHASE, TRAIL, FIRST_EDGE, SECOND_EDGE = range(6, 10)
COLUMNS = 10
NO_EDGE = -1

#: The places of `SearchState.registers`: the component being solved, and whether its branch is yet to be
#: taken, or has no solution;
CURRENT, IS_DUE, IS_DEAD = range(3)
#: how much is in use of the components, the trail, the pending items, the cache and the circuit's nodes;
TOP, END, PENDING, CACHED, NODES = range(3, 8)
#: the number of splits so far, and the loop steps.
STAMP, STEPS = range(8, 10)
REGISTERS = 10

#: The columns of `SearchState.cache`.
CACHED_KEY, CACHED_CHECK, CACHED_NODE = range(3)
#: The numbers of two leaves, which no component can be: they stand for an empty row, and for no solution.
EMPTY, FALSE = range(2)


class SearchState(NamedTuple):
    registers: Array
    #: (2 n + 2, COLUMNS) A stack of unsolved components, and their bits. Row 0 is the whole formula.
    components: Array
    members: Array
    #: The items of the edges that are being built.
    pending: Array
    #: (n + values, 2) Random words for each bit and each tally of each function. A component is known by
    #: their XOR (Zobrist hashing), so two are mistaken for each other with a chance of 2^-128.
    codes: Array
    #: (a power of two, 3) The components that have been solved, by open addressing.
    cache: Array
    #: (n,) The last split that reached each bit.
    stamps: Array
    #: (n,) Whether each bit is summed over, and the branching score that it starts with.
    is_shown: Array
    bonus: Array
    #: What a threshold adds to the score of its bits, by the literals that it needs and those it can spare.
    urgency: Array
    #: (soft functions,) The pair of leaves of each soft function.
    pairs: Array
    circuit: Circuit


@helper
def slot_of(cache: Array, key: int, check: int) -> int:
    """The row that holds this component, or else the empty one that would."""
    mask = len(cache) - 1
    at = key & mask
    while cache[at, CACHED_NODE] != EMPTY and (
        cache[at, CACHED_KEY] != key or cache[at, CACHED_CHECK] != check
    ):
        at = (at + 1) & mask
    return at


@helper
def remember(cache: Array, key: int, check: int, node: int) -> None:
    at = slot_of(cache, key, check)
    cache[at, CACHED_KEY] = key
    cache[at, CACHED_CHECK] = check
    cache[at, CACHED_NODE] = node


@Kernel
def rehash(old: Array, new: Array) -> None:
    """Copies cached components.

    old: (rows, 3) in.
    new: (a power of two, 3) in and out.
    """
    for row in range(len(old)):
        if old[row, CACHED_NODE] != EMPTY:
            remember(new, old[row, CACHED_KEY], old[row, CACHED_CHECK], old[row, CACHED_NODE])


@helper
def push(s: SearchState, item: int) -> None:
    s.pending[s.registers[PENDING]] = item
    s.registers[PENDING] += 1
