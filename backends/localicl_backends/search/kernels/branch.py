"""The search's loop: each component is solved by trying both values of one of its bits."""

from __future__ import annotations

from localicl.compile.propagate import DECIDED, ONE, Network, assign, flagged, propagate, undo, unflagged
from localicl.runtime.kernels import Kernel, helper
from localicl_backends.search.kernels.cache import remember
from localicl_backends.search.kernels.clauses import LITERALS, follow, forget, room_for_one
from localicl_backends.search.kernels.conflicts import CHOSEN, NO_CLAUSE, fade, learn
from localicl_backends.search.kernels.hidden import absorb
from localicl_backends.search.kernels.split import split
from localicl_backends.search.kernels.state import (
    BEGUN,
    BRANCH,
    CACHED,
    CEILING,
    CHECK,
    CURRENT,
    END,
    FIRST_EDGE,
    FIRST_NODE,
    FREE,
    IS_DUE,
    KEY,
    LEVEL,
    NO_EDGE,
    NODES,
    PARENT,
    PENDING,
    PHASE,
    SECOND_EDGE,
    STAMP,
    STEPS,
    TOP,
    TRAIL,
    VALUE,
    SearchState,
    push,
)
from localicl_backends.shared.circuit.gates import leaf_of

#: Why the search returned.
FINISHED, PAUSED, FULL = range(3)
#: The steps of any branch, of each event that it puts on the trail, and of each use of a bit that it sets.
BRANCH_STEPS = 80
EVENT_STEPS = 4
USE_STEPS = 3


@helper
def _begin(s: SearchState, row: int) -> None:
    """Makes a component current. Its bit first gets the value that it last had."""
    registers = s.registers
    component = s.components[row]
    registers[CURRENT] = row
    registers[IS_DUE] = True
    component[PHASE] = 0
    component[VALUE] = s.phases[component[BRANCH]]
    component[BEGUN] = registers[STAMP]
    component[TRAIL] = registers[END]
    component[FIRST_EDGE] = registers[PENDING]
    component[SECOND_EDGE] = NO_EDGE
    component[LEVEL] = row
    fade(s.activities)


@helper
def _take_branch(net: Network, s: SearchState, row: int) -> bool:
    """Propagates the branch that the row is at, through functions and clauses. False after a conflict."""
    component = s.components[row]
    start = component[TRAIL]
    component[FIRST_NODE] = s.registers[NODES]
    if component[LEVEL] == row:
        net.reasons[component[BRANCH]] = CHOSEN
    end = assign(net, component[BRANCH], component[VALUE], start)
    examined = followed = start
    while followed < end:
        if examined < end:
            examined = end = propagate(net, examined, end)
            continue
        if net.trail[followed] >= 0:
            end = follow(net, s, net.trail[followed], end)
        followed += 1
    s.registers[END] = unflagged(end)
    for place in range(start, s.registers[END]):
        bit = net.trail[place]
        if bit >= 0:
            s.places[bit] = place
            s.phases[bit] = net.assignment[bit]
            s.registers[STEPS] += USE_STEPS * (net.use_starts[bit + 1] - net.use_starts[bit])
    s.registers[STEPS] += BRANCH_STEPS + EVENT_STEPS * (s.registers[END] - start)
    return end >= 0


@helper
def _begin_edge(net: Network, s: SearchState, row: int) -> None:
    """Lists the leaves that the row's branch has fixed, and stacks what remains of the row."""
    start = s.components[row, TRAIL]
    s.registers[END] = absorb(net, s, start, s.registers[END])
    for event in net.trail[start : s.registers[END]]:
        if event >= 0:
            if s.is_shown[event]:
                push(s, leaf_of(event, int(net.assignment[event])))
        elif unflagged(event) >= net.hard:
            f = unflagged(event)
            push(s, leaf_of(s.pairs[f - net.hard], int(net.state[f, DECIDED] == ONE)))
    split(net, s, row)


@helper
def _abandon_branch(net: Network, s: SearchState, clause: int) -> None:
    """The current branch has no solution. If it is the first, the clause forces another in its place.

    Its nodes go, since within such a branch learned clauses may have cut off solutions of any component.
    """
    registers = s.registers
    component = s.components[registers[CURRENT]]
    registers[NODES] = component[FIRST_NODE]
    registers[TOP] = registers[CURRENT] + 1
    registers[END] = undo(net, component[TRAIL], registers[END])
    if component[PHASE]:
        registers[PENDING] = component[SECOND_EDGE]
        component[SECOND_EDGE] = NO_EDGE
        return
    registers[PENDING] = component[FIRST_EDGE]
    registers[IS_DUE] = True
    component[PHASE] = 1
    component[BRANCH] = s.clauses[clause + LITERALS] >> 1
    component[VALUE] = s.clauses[clause + LITERALS] & 1
    component[LEVEL] = s.components[component[PARENT], LEVEL]
    net.reasons[component[BRANCH]] = flagged(clause)


@helper
def _store_edge(s: SearchState, edge: int, first: int, last: int) -> int:
    """Moves some pending items into the circuit. Returns the number of the next edge."""
    circuit = s.circuit
    start = int(circuit.starts[edge])
    for at in range(last - first):
        circuit.items[start + at] = s.pending[first + at]
    circuit.starts[edge + 1] = start + last - first
    return edge + 1


@helper
def _store_node(s: SearchState, row: int) -> int:
    """The node of a component whose last branch has ended."""
    registers = s.registers
    component = s.components[row]
    node = int(registers[NODES])
    edge = int(s.circuit.edges[node])
    start = component[FIRST_EDGE]
    if component[SECOND_EDGE] != NO_EDGE:
        edge = _store_edge(s, edge, start, component[SECOND_EDGE])
        start = component[SECOND_EDGE]
    s.circuit.edges[node + 1] = _store_edge(s, edge, start, registers[PENDING])
    registers[NODES] += 1
    return node


@helper
def _end_branch(net: Network, s: SearchState, row: int) -> None:
    """Goes on to the other value of a shown bit that was chosen, or else back to the parent."""
    registers = s.registers
    component = s.components[row]
    registers[END] = undo(net, component[TRAIL], registers[END])
    if row and not component[PHASE] and s.is_shown[component[BRANCH]]:
        component[PHASE] = 1
        component[VALUE] = 1 - component[VALUE]
        component[SECOND_EDGE] = registers[PENDING]
        registers[IS_DUE] = True
        return
    node = _store_node(s, row)
    remember(s, component[KEY], component[CHECK], node)
    registers[CURRENT] = component[PARENT]
    registers[TOP] = row
    registers[PENDING] = component[FIRST_EDGE]
    push(s, node)


@helper
def refute(s: SearchState) -> None:
    """The formula has no solution, so its root has no edge."""
    root = s.circuit.leaves + len(s.stamps)
    s.circuit.edges[root + 1] = s.circuit.edges[root]
    s.registers[NODES] = root + 1


@helper
def _is_full(net: Network, s: SearchState) -> bool:
    """Whether one more turn of the loop could overrun an array."""
    registers = s.registers
    circuit = s.circuit
    stored = circuit.starts[circuit.edges[registers[NODES]]]
    return bool(
        registers[NODES] + 2 >= len(circuit.edges)
        or stored + registers[PENDING] >= len(circuit.items)
        or 2 * registers[CACHED] >= len(s.cache)
        or registers[FREE] + room_for_one(s) >= len(s.clauses)
        or s.components[registers[TOP] - 1, CEILING] + len(net.assignment) >= len(s.members)
        or registers[PENDING] + len(net.trail) + 2 >= len(s.pending)
    )


@Kernel
def search(net: Network, s: SearchState, quota: int) -> int:
    """Goes on until it is FINISHED, PAUSED after `quota` more steps, or FULL.

    A component that is branched on a hidden bit has no other kind, and stops at its first solution.

    net, s: in and out. Row 0 has been propagated.
    """
    registers = s.registers
    limit = registers[STEPS] + quota
    while registers[STEPS] < limit:
        if _is_full(net, s):
            return FULL
        row = registers[CURRENT]
        if registers[IS_DUE]:
            registers[IS_DUE] = False
            if not row or _take_branch(net, s, row):
                forget(net, s)
                _begin_edge(net, s, row)
                continue
            clause = learn(net, s)
            if clause == NO_CLAUSE:
                refute(s)
                return FINISHED
            _abandon_branch(net, s, clause)
        elif registers[TOP] > row + 1:
            _begin(s, registers[TOP] - 1)
        else:
            _end_branch(net, s, row)
            if not row:
                return FINISHED
    return PAUSED
