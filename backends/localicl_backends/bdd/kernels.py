"""Running a program of conjunctions and quantifications on diagrams.

Each is Bryant's recursive `apply`, with the quantifier taken on the way (Burch, Clarke and Long 1991).
The recursion is kept in an array, so that it can stop at any step and go on later.
"""

from __future__ import annotations

from typing import NamedTuple

from localicl.arrays import Array
from localicl.runtime.kernels import Kernel, helper
from localicl_backends.bdd.nodes import (
    BIT,
    FALSE,
    HIGH,
    LIVE,
    LOW,
    STEPS,
    TRUE,
    Diagrams,
    cofactor,
    decision,
    hashed,
)

#: The operations. A bit's number stands for a conjunction from which that bit is then quantified away.
AND, OR = -1, -2
#: The columns of a program: the operation, the slot that is its first operand and takes its result, and its
#: second operand. That is a literal for OR, and otherwise a slot, which is then left TRUE.
OPERATION, TARGET, OPERAND = range(3)
#: The columns of a call: after the operation come its operands, its result on the low side, and its phase.
LEFT, RIGHT, FIRST, PHASE = range(1, 5)
BEGUN, HAS_LOW, HAS_HIGH, HAS_UNION = range(4)
#: The column of the cache that holds a result.
CACHED = 3
#: The places of `Machine.registers`: the instruction, the number of open calls, and the last call's result.
PLACE, DEPTH, RESULT = range(3)
FINISHED, PAUSED, FULL = range(3)
UNKNOWN = -1


class Machine(NamedTuple):
    #: (instructions, 3)
    program: Array
    #: (slots,) The diagram in each.
    slots: Array
    #: (n + 2, 5) The open calls.
    calls: Array
    #: (a power of two, 4) Recent calls with their results. A row of zeros matches no call.
    cache: Array
    registers: Array


@helper
def _call(m: Machine, operation: int, left: int, right: int) -> None:
    call = m.calls[m.registers[DEPTH]]
    call[OPERATION] = operation
    call[LEFT] = min(left, right)
    call[RIGHT] = max(left, right)
    call[FIRST] = FALSE
    call[PHASE] = BEGUN
    m.registers[DEPTH] += 1


@helper
def _cache_place(m: Machine, call: Array) -> int:
    return hashed(call[OPERATION], call[LEFT], call[RIGHT], len(m.cache))


@helper
def _known(m: Machine, call: Array) -> int:
    """The result, if a terminal decides it or the cache has it. The left operand is the lower number."""
    operation, left, right = call[OPERATION], call[LEFT], call[RIGHT]
    if left == FALSE:
        return int(right) if operation == OR else FALSE
    if left == TRUE and operation == OR:
        return TRUE
    if operation < 0 and left in (TRUE, right):
        return int(right)
    row = m.cache[_cache_place(m, call)]
    if row[OPERATION] == operation and row[LEFT] == left and row[RIGHT] == right:
        return int(row[CACHED])
    return UNKNOWN


@helper
def _return(m: Machine, result: int) -> None:
    m.registers[RESULT] = result
    m.registers[DEPTH] -= 1


@helper
def _finish(m: Machine, call: Array, result: int) -> None:
    row = m.cache[_cache_place(m, call)]
    for column in range(CACHED):
        row[column] = call[column]
    row[CACHED] = result
    _return(m, result)


@helper
def _descend(d: Diagrams, m: Machine, call: Array, bit: int, side: int) -> None:
    _call(m, call[OPERATION], cofactor(d, call[LEFT], bit, side), cofactor(d, call[RIGHT], bit, side))


@helper
def _step(d: Diagrams, m: Machine) -> None:
    """Takes the innermost call one phase on. It makes at most one node."""
    call = m.calls[m.registers[DEPTH] - 1]
    result = m.registers[RESULT]
    level = min(d.levels[d.nodes[call[LEFT], BIT]], d.levels[d.nodes[call[RIGHT], BIT]])
    bit = d.order[level]
    is_quantified = bit == call[OPERATION]
    phase = call[PHASE]
    call[PHASE] += 1
    if phase == BEGUN:
        if call[OPERATION] >= 0 and d.levels[call[OPERATION]] < level:
            call[OPERATION] = AND
        known = _known(m, call)
        if known == UNKNOWN:
            _descend(d, m, call, bit, LOW)
        else:
            _return(m, known)
    elif phase == HAS_LOW and not (is_quantified and result == TRUE):
        call[FIRST] = result
        _descend(d, m, call, bit, HIGH)
    elif phase == HAS_HIGH and is_quantified:
        _call(m, OR, call[FIRST], result)
    elif phase == HAS_HIGH:
        _finish(m, call, decision(d, bit, call[FIRST], result))
    else:
        _finish(m, call, result)


@Kernel
def run(d: Diagrams, m: Machine, last_step: int, most_nodes: int) -> int:
    """Goes on until the program is FINISHED, it is PAUSED at the last step, or the nodes are FULL."""
    while m.registers[PLACE] < len(m.program):
        instruction = m.program[m.registers[PLACE]]
        operation, target, operand = instruction[OPERATION], instruction[TARGET], instruction[OPERAND]
        if d.registers[LIVE] >= most_nodes:
            return FULL
        if not m.registers[DEPTH] and operation == OR:
            _call(m, OR, m.slots[target], decision(d, abs(operand) - 1, int(operand < 0), int(operand > 0)))
        elif not m.registers[DEPTH]:
            _call(m, operation, m.slots[target], m.slots[operand])
        while m.registers[DEPTH]:
            if d.registers[LIVE] >= most_nodes:
                return FULL
            if d.registers[STEPS] >= last_step:
                return PAUSED
            _step(d, m)
            d.registers[STEPS] += 1
        m.slots[target] = m.registers[RESULT]
        if operation != OR:
            m.slots[operand] = TRUE
        m.registers[PLACE] += 1
    return FINISHED
