"""The nodes of reduced ordered decision diagrams (Bryant 1986), each stored once."""

from __future__ import annotations

from typing import NamedTuple

from localicl.arrays import Array
from localicl.runtime.kernels import Kernel, helper

#: The two terminal nodes. No list holds them, so FALSE also ends every list.
FALSE, TRUE = 0, 1
#: The columns of `Diagrams.nodes`: the bit that a node tests, its children when that is 0 and 1, the next
#: node in its bucket or in the free list, the next node of its bit, and the references to it.
BIT, LOW, HIGH, NEXT, SIBLING, REFERENCES = range(6)
#: The places of `Diagrams.registers`: the first free node, the nodes in use, and the loop steps so far.
FREE, LIVE, STEPS = range(3)
#: Odd multipliers that spread three small numbers over a hash's bits.
_SPREAD = (12582917, 4256249, 741457)


class Diagrams(NamedTuple):
    """Over n bits. The terminals test a bit n, which lies below all the others."""

    #: (capacity, 6), where the capacity is a power of two.
    nodes: Array
    #: (capacity,) The first node with each hash.
    buckets: Array
    #: (n + 1,) The first node of each bit, each bit's level from the top, and each level's bit.
    firsts: Array
    levels: Array
    order: Array
    registers: Array


@helper
def hashed(a: int, b: int, c: int, size: int) -> int:
    """A place in a table whose size is a power of two."""
    mixed = int(a) * _SPREAD[0] + int(b) * _SPREAD[1] + int(c) * _SPREAD[2]
    return (mixed ^ (mixed >> 21)) & (size - 1)


@helper
def _bucket(d: Diagrams, node: int) -> int:
    return hashed(d.nodes[node, BIT], d.nodes[node, LOW], d.nodes[node, HIGH], len(d.buckets))


@helper
def list_by_bit(d: Diagrams, node: int) -> None:
    bit = d.nodes[node, BIT]
    d.nodes[node, SIBLING] = d.firsts[bit]
    d.firsts[bit] = node


@helper
def register(d: Diagrams, node: int) -> None:
    """Lets the node be found by its contents and by its bit."""
    bucket = _bucket(d, node)
    d.nodes[node, NEXT] = d.buckets[bucket]
    d.buckets[bucket] = node
    list_by_bit(d, node)


@helper
def unhash(d: Diagrams, node: int) -> None:
    bucket = _bucket(d, node)
    before = d.buckets[bucket]
    if before == node:
        d.buckets[bucket] = d.nodes[node, NEXT]
        return
    while d.nodes[before, NEXT] != node:
        before = d.nodes[before, NEXT]
    d.nodes[before, NEXT] = d.nodes[node, NEXT]


@helper
def release(d: Diagrams, node: int) -> None:
    d.nodes[node, NEXT] = d.registers[FREE]
    d.registers[FREE] = node


@helper
def decision(d: Diagrams, bit: int, low: int, high: int) -> int:
    """The node that is `high` where the bit is 1 and `low` elsewhere. A node must be free."""
    if low == high:
        return int(low)
    node = int(d.buckets[hashed(bit, low, high, len(d.buckets))])
    while node:
        if d.nodes[node, BIT] == bit and d.nodes[node, LOW] == low and d.nodes[node, HIGH] == high:
            return node
        node = int(d.nodes[node, NEXT])
    node = int(d.registers[FREE])
    d.registers[FREE] = d.nodes[node, NEXT]
    d.registers[LIVE] += 1
    d.nodes[node, BIT] = bit
    d.nodes[node, LOW] = low
    d.nodes[node, HIGH] = high
    d.nodes[node, REFERENCES] = 0
    d.nodes[low, REFERENCES] += 1
    d.nodes[high, REFERENCES] += 1
    register(d, node)
    return node


@helper
def cofactor(d: Diagrams, node: int, bit: int, side: int) -> int:
    """The node once the bit is set, for a bit at or above it. The side is LOW or HIGH."""
    return int(d.nodes[node, side] if d.nodes[node, BIT] == bit else node)


@Kernel
def collect(d: Diagrams, roots: Array, pending: Array) -> None:
    """Frees every node that no root reaches, and counts the references to the others.

    roots: (any,) in. pending: (n + 2,) scratch, for a depth-first walk.
    """
    d.nodes[:, REFERENCES] = 0
    for root in roots:
        pending[0] = root
        depth = 1
        while depth:
            depth -= 1
            node = pending[depth]
            d.nodes[node, REFERENCES] += 1
            if node > TRUE and d.nodes[node, REFERENCES] == 1:
                pending[depth] = d.nodes[node, LOW]
                pending[depth + 1] = d.nodes[node, HIGH]
                depth += 2
    d.buckets[:] = FALSE
    d.firsts[:] = FALSE
    d.registers[FREE] = FALSE
    d.registers[LIVE] = 0
    for node in range(len(d.nodes) - 1, TRUE, -1):
        if d.nodes[node, REFERENCES]:
            register(d, node)
            d.registers[LIVE] += 1
        else:
            release(d, node)
    d.registers[STEPS] += d.registers[LIVE] + len(d.nodes) // 8
