"""The components that have been solved, by open addressing.

A row is only a hint, which the node's own hashes confirm. So cutting back the circuit also clears the cache.
"""

from __future__ import annotations

from localicl.arrays import Array
from localicl.runtime.kernels import Kernel, helper
from localicl_backends.search.kernels.state import CACHED, NODES, SearchState

#: The columns of `SearchState.cache`: 32 bits of the second hash, and the node.
TAG, NODE = range(2)
TAG_MASK = 0xFFFF_FFFF
#: The number of a leaf, which no component can be.
UNSOLVED = 0


@helper
def _row_of(cache: Array, key: int, check: int) -> int:
    """The row that may hold this component, or else the empty one that would."""
    mask = len(cache) - 1
    at = key & mask
    while cache[at, NODE] != UNSOLVED and cache[at, TAG] != check & TAG_MASK:
        at = (at + 1) & mask
    return at


@helper
def _enter(hashes: Array, node: int, cache: Array) -> None:
    at = _row_of(cache, hashes[2 * node], hashes[2 * node + 1])
    cache[at, TAG] = hashes[2 * node + 1] & TAG_MASK
    cache[at, NODE] = node


@helper
def solved(s: SearchState, key: int, check: int) -> int:
    """The node of the component with these hashes, or UNSOLVED."""
    node = int(s.cache[_row_of(s.cache, key, check), NODE])
    if UNSOLVED < node < s.registers[NODES] and s.hashes[2 * node] == key and s.hashes[2 * node + 1] == check:
        return node
    return UNSOLVED


@helper
def remember(s: SearchState, key: int, check: int, node: int) -> None:
    s.hashes[2 * node] = key
    s.hashes[2 * node + 1] = check
    _enter(s.hashes, node, s.cache)
    s.registers[CACHED] += 1


@Kernel
def rehash(hashes: Array, first: int, last: int, cache: Array) -> None:
    """Enters the nodes from `first` to before `last`.

    hashes: (2 nodes,) in.
    cache: (a power of two, 2) in and out.
    """
    for node in range(first, last):
        _enter(hashes, node, cache)
