"""All that a search keeps between calls."""

from __future__ import annotations

from typing import NamedTuple

from localicl.arrays import Array
from localicl.runtime.kernels import helper
from localicl_backends.shared.circuit.gates import Circuit

#: The columns of `SearchState.components`: the range of its bits in `members`, the end of all ranges that
#: are in use, its two hashes, the bit to branch on, the component that it came from, and its bits' stamp.
FIRST, LAST, CEILING, KEY, CHECK, BRANCH, PARENT, GATHERED = range(8)
#: More columns, for while it is being solved: whether it is at its last branch, the value that is being
#: tried, and the last stamp and the trail's end from before it;
PHASE, VALUE, BEGUN, TRAIL = range(8, 12)
#: where its first edge's items begin in `pending`, where the second's do, and the branch's first node;
FIRST_EDGE, SECOND_EDGE, FIRST_NODE = range(12, 15)
#: and its own row or, if a learned clause forced its branch, the row of the last choice before it.
LEVEL = 15
COLUMNS = 16
NO_EDGE = -1

#: The places of `SearchState.registers`: the component being solved, and whether its branch is yet to be
#: taken;
CURRENT, IS_DUE = range(2)
#: how much is in use of the components, the trail, the pending items, the cache and the circuit's nodes;
TOP, END, PENDING, CACHED, NODES = range(2, 7)
#: the first free cell of the clauses, and which that was when some were last forgotten;
FREE, KEPT = range(7, 9)
#: the number of components gathered so far, the length of all trails that were tried, and the loop steps.
STAMP, TRIED, STEPS = range(9, 12)
REGISTERS = 12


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
    #: (a power of two, 2) The nodes by their hashes, and (2 nodes,) the hashes by their nodes.
    cache: Array
    hashes: Array
    #: The learned clauses and their watches.
    clauses: Array
    #: (n,) Where each bit that is set stands on the trail, and the value that each last had.
    places: Array
    phases: Array
    #: (n + 1,) How much part each bit has had in recent conflicts, and last what one more would add.
    activities: Array
    #: (n,) Room for analysing a conflict: the bits met so far, as flags and as a list, and those of a reason.
    is_marked: Array
    marked: Array
    causes: Array
    #: (n,) The last component that each bit was gathered into.
    stamps: Array
    #: (n,) The urgency of each bit's functions there.
    scores: Array
    #: (n,) How far the trail had got, as `TRIED` counts, when each hidden bit was last tried for dropping.
    trials: Array
    #: (n,) Whether each bit is summed over, and the branching score that it starts with.
    is_shown: Array
    bonus: Array
    #: What a threshold adds to the score of its bits, by the literals that it needs and those it can spare.
    urgency: Array
    #: (soft functions,) The pair of leaves of each soft function.
    pairs: Array
    circuit: Circuit


@helper
def is_member(s: SearchState, bit: int, row: int) -> bool:
    """Of a component that is being solved. Whatever was gathered since it was begun lies within it."""
    return bool(s.stamps[bit] == s.components[row, GATHERED] or s.stamps[bit] > s.components[row, BEGUN])


@helper
def push(s: SearchState, item: int) -> None:
    s.pending[s.registers[PENDING]] = item
    s.registers[PENDING] += 1
