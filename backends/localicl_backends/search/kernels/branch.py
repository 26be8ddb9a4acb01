"""The search's loop: each component is solved by trying both values of one of its bits."""

from __future__ import annotations

from localicl.compile.propagate import DECIDED, ONE, Network, assign, propagate, undo, unflagged
from localicl.runtime.kernels import Kernel, helper
from localicl_backends.search.kernels.split import split
from localicl_backends.search.kernels.state import (
    BRANCH,
    CACHED,
    CHECK,
    CURRENT,
    END,
    FALSE,
    FIRST_EDGE,
    IS_DEAD,
    IS_DUE,
    KEY,
    LAST,
    NO_EDGE,
    NODES,
    PARENT,
    PENDING,
    PHASE,
    SECOND_EDGE,
    STEPS,
    TOP,
    TRAIL,
    SearchState,
    push,
    remember,
)
from localicl_backends.shared.circuit.gates import leaf_of

#: Why the search returned.
FINISHED, PAUSED, FULL = range(3)
#: The steps of any branch, of each event that it puts on the trail, and of each use of an average bit.
BRANCH_STEPS = 80
EVENT_STEPS = 4
USE_STEPS = 2


@helper
def _begin_edge(net: Network, s: SearchState, row: int) -> None:
    """Takes the branch that the row is at, and stacks what remains of it. Row 0 has been propagated."""
    registers = s.registers
    component = s.components[row]
    start = component[TRAIL]
    if row:
        end = propagate(net, start, assign(net, component[BRANCH], component[PHASE], start))
        registers[END] = unflagged(end)
        registers[IS_DEAD] = end < 0
    uses = len(net.uses) // (len(net.assignment) + 1)
    registers[STEPS] += BRANCH_STEPS + EVENT_STEPS * (registers[END] - start) + USE_STEPS * uses
    if registers[IS_DEAD]:
        return
    for event in net.trail[start : registers[END]]:
        if event >= 0:
            if s.is_shown[event]:
                push(s, leaf_of(event, int(net.assignment[event])))
        elif unflagged(event) >= net.hard:
            f = unflagged(event)
            push(s, leaf_of(s.pairs[f - net.hard], int(net.state[f, DECIDED] == ONE)))
    split(net, s, row)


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
    """The node of a component whose last branch has ended, or FALSE. The root is stored even with no edge."""
    registers = s.registers
    component = s.components[row]
    node = int(registers[NODES])
    edge = int(s.circuit.edges[node])
    start = component[FIRST_EDGE]
    if component[SECOND_EDGE] != NO_EDGE:
        edge = _store_edge(s, edge, start, component[SECOND_EDGE])
        start = component[SECOND_EDGE]
    if not registers[IS_DEAD]:
        edge = _store_edge(s, edge, start, registers[PENDING])
    if row and edge == s.circuit.edges[node]:
        return FALSE
    s.circuit.edges[node + 1] = edge
    registers[NODES] += 1
    return node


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
        or s.components[registers[TOP] - 1, LAST] + len(net.assignment) >= len(s.members)
        or registers[PENDING] + len(net.trail) + 2 >= len(s.pending)
    )


@Kernel
def search(net: Network, s: SearchState, quota: int) -> int:
    """Goes on until it is FINISHED, PAUSED after `quota` more steps, or FULL.

    A component that is branched on a hidden bit has no other kind, and stops at its first solution.

    net, s: in and out.
    """
    registers = s.registers
    limit = registers[STEPS] + quota
    while registers[STEPS] < limit:
        if registers[IS_DUE]:
            _begin_edge(net, s, registers[CURRENT])
            registers[IS_DUE] = False
        if _is_full(net, s):
            return FULL
        row = registers[CURRENT]
        if not registers[IS_DEAD] and registers[TOP] > row + 1:
            # The branch has a component still to solve.
            registers[CURRENT] = registers[TOP] - 1
            component = s.components[registers[CURRENT]]
            component[PHASE] = 0
            component[TRAIL] = registers[END]
            component[FIRST_EDGE] = registers[PENDING]
            component[SECOND_EDGE] = NO_EDGE
            registers[IS_DUE] = True
            continue

        # The branch has ended.
        component = s.components[row]
        registers[TOP] = row + 1
        registers[END] = undo(net, component[TRAIL], registers[END])
        if row and not component[PHASE] and (registers[IS_DEAD] or s.is_shown[component[BRANCH]]):
            if registers[IS_DEAD]:
                registers[PENDING] = component[FIRST_EDGE]
            else:
                component[SECOND_EDGE] = registers[PENDING]
            component[PHASE] = 1
            registers[IS_DUE] = True
            continue

        # So has the component.
        node = _store_node(s, row)
        if not row:
            return FINISHED
        remember(s.cache, component[KEY], component[CHECK], node)
        registers[CACHED] += 1
        registers[CURRENT] = component[PARENT]
        registers[TOP] = row
        registers[PENDING] = component[FIRST_EDGE]
        registers[IS_DEAD] = node == FALSE
        push(s, node)
    return PAUSED
