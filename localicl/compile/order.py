"""The graph that joins bits read together: its components and its elimination orders."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from localicl.arrays import Array, distinct, flatten, positions, sizes_of, unflatten
from localicl.model.functions import Functions
from localicl.runtime.kernels import Kernel

#: The milliseconds that each call of goatd's portfolio gets.
BUDGETS = (5, 30, 200)


class Order(NamedTuple):
    #: Each bit's place in the order, or None if nothing better was found.
    ranks: Array | None
    next_seconds: float
    #: A search that stops by the clock may find another order on another run.
    is_next_repeatable: bool = True


@Kernel
def _unite(starts: Array, bits: Array, leaders: Array) -> None:
    for f in range(len(starts) - 1):
        before = -1
        for bit in bits[starts[f] : starts[f + 1]]:
            while leaders[bit] != bit:
                leaders[bit] = leaders[leaders[bit]]
                bit = leaders[bit]
            if before >= 0:
                leaders[max(bit, before)] = bit = min(bit, before)
            before = bit
    for bit in range(len(leaders)):
        leaders[bit] = leaders[leaders[bit]]


def components(functions: Functions, n: int) -> Array:
    """For each bit, the lowest of the bits that functions connect it to."""
    leaders = np.arange(n)
    _unite(functions.starts, functions.bits, leaders, work=5 * len(functions.bits) + n)
    return leaders


def edges(functions: Functions, n: int) -> list[tuple[int, int]]:
    bits, place = functions.bits, positions(functions.starts)
    keys, later = [np.zeros(0, np.int64)], np.arange(len(bits))
    for gap in range(1, int(functions.widths.max(initial=0))):
        later = later[place[later] >= gap]
        a, b = bits[later], bits[later - gap]
        keys.append(distinct(np.minimum(a, b) * n + np.maximum(a, b)))
    return list(zip(*(side.tolist() for side in np.divmod(distinct(np.concatenate(keys)), max(n, 1)))))


def orders(functions: Functions, n: int, widest: int) -> Iterator[Order]:
    """Ever better candidates, each found only when it is asked for."""
    if functions.widths.max(initial=0) > widest + 1:
        return
    pairs = float((functions.widths**2).sum() / 2)
    yield Order(np.arange(n), 1e-4 + 2e-8 * pairs + 4e-7 * min(pairs, widest * n) + 3e-6 * n)
    joined = edges(functions, n)
    if len(joined) > widest * n:  # No graph of that width has so many edges.
        return
    if not find_spec("goatd"):
        yield Order(_networkx_order(joined, n), np.inf)
        return
    import goatd

    graph, each = goatd.Graph(n, joined), 2e-4 + 6e-7 * len(joined) + 4e-6 * n
    best = goatd.decompose(graph, order="mindegree")
    yield Order(_walk(best.bags, best.edges, n)[0], each)
    for milliseconds, following in pairwise((0, *BUDGETS, np.inf)):
        # Trying harder wins some bits of width, and never halves it. No try may outlast a time limit by much.
        if best.treewidth > 1.6 * widest or each > 1:
            return
        options = {"budget_ms": milliseconds} if milliseconds else {"order": "minfill"}
        before, best = best, min(best, goatd.decompose(graph, **options), key=lambda tree: tree.bag_mass)
        ranks = None if best is before else _walk(best.bags, best.edges, n)[0]
        yield Order(ranks, 2e-3 * following + 2 * each, is_next_repeatable=False)


def _networkx_order(joined: list[tuple[int, int]], n: int) -> Array:
    """For platforms that goatd has no wheel for."""
    import networkx

    graph = networkx.empty_graph(n)
    graph.add_edges_from(joined)
    tree = networkx.convert_node_labels_to_integers(
        networkx.approximation.treewidth_min_degree(graph)[1], label_attribute="bag"
    )
    return _walk([list(bag) for _, bag in tree.nodes(data="bag")], tree.edges, n)[0]


def _walk(bags: list[list[int]], links: Any, n: int) -> tuple[Array, Array]:
    """Ranks and depths. A walk from the largest bag meets the bits in the reverse of their ranks."""
    neighbours: list[list[int]] = [[] for _ in bags]
    for a, b in links:
        neighbours[a].append(b)
        neighbours[b].append(a)
    met: dict[int, int] = {}
    visited = [False] * len(bags)
    stack = [(bag, 0) for bag in sorted(range(len(bags)), key=lambda bag: len(bags[bag]))]
    while stack:
        bag, depth = stack.pop()
        if not visited[bag]:
            visited[bag] = True
            for bit in bags[bag]:
                met.setdefault(bit, depth)
            stack += [(other, depth + 1) for other in neighbours[bag]]
    ranks, depths = np.empty((2, n), np.int64)
    ranks[list(met)], depths[list(met)] = np.arange(n)[::-1], list(met.values())
    return ranks, depths


def centrality(functions: Functions, n: int) -> Array:
    """Highest for the bits that separate the others, and the more so the narrower the formula is."""
    joined = edges(functions, n) if (functions.widths**2).sum() < 4e6 else []
    if not joined or len(joined) > 100 * n or not find_spec("goatd"):
        return np.zeros(n)
    import goatd

    tree = goatd.decompose(goatd.Graph(n, joined), order="minfill" if len(joined) < 30_000 else "mindegree")
    depths = _walk(tree.bags, tree.edges, n)[1]
    scores: Array = (1 - depths / max(depths.max(), 1)) * n / tree.treewidth
    return scores


class Decomposition(NamedTuple):
    ranks: Array
    #: The logarithm of the number of entries in all its tables, and the share of them that each bit is in.
    log_size: float
    loads: Array


def decompose(
    functions: Functions, n: int, milliseconds: int, known: Decomposition | None = None
) -> Decomposition:
    """By goatd's portfolio, unless the known one is better."""
    import goatd

    tree = goatd.decompose(goatd.Graph(n, edges(functions, n)), budget_ms=milliseconds)
    found = measured(functions, _walk(tree.bags, tree.edges, n)[0])
    return known if known and known.log_size <= found.log_size else found


def measured(functions: Functions, ranks: Array) -> Decomposition:
    scopes = [{rank} for rank in range(len(ranks))]
    for read in filter(None, unflatten(functions.starts, ranks[functions.bits])):
        scopes[min(read)].update(read)
    for rank, scope in enumerate(scopes):
        if later := scope - {rank}:
            scopes[min(later)] |= later
    starts, members = flatten([list(scope) for scope in scopes])
    size = float(np.logaddexp2.reduce(sizes_of(starts)))
    loads = np.bincount(members, np.exp2(sizes_of(starts) - size).repeat(sizes_of(starts)))
    return Decomposition(ranks, size, loads[ranks])
