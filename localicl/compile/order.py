"""The graph that joins bits read together: its components and its elimination orders."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from localicl.arrays import Array, distinct, positions
from localicl.model.functions import Functions
from localicl.runtime.kernels import Kernel

#: The milliseconds that each call of goatd's portfolio gets. A small graph needs only the first of them.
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
    yield Order(np.arange(n), 2e-4 + 3e-8 * pairs + 1e-6 * min(pairs, widest * n) + 1e-5 * n)
    joined = edges(functions, n)
    if len(joined) > widest * n:  # No graph of that width has so many edges.
        return
    if not find_spec("goatd"):
        yield Order(_networkx_order(joined, n), np.inf)
        return
    import goatd

    graph, each = goatd.Graph(n, joined), 3e-4 + 1e-6 * len(joined) + 1e-5 * n
    best = goatd.decompose(graph, order="mindegree")
    yield Order(_walk(best.bags, best.edges, n)[0], each)
    budgets = (milliseconds for milliseconds in BUDGETS if milliseconds < n * n / 100)
    for milliseconds, following in pairwise((0, *budgets, np.inf)):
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


def _quick_walk(functions: Functions, n: int) -> tuple[Array, Array]:
    """Each bit's rank and centrality, the same on every run. A dense graph is not worth decomposing."""
    joined = edges(functions, n) if (functions.widths**2).sum() < 4e6 else []
    if not joined or len(joined) > 100 * n or not find_spec("goatd"):
        return np.arange(n), np.zeros(n)
    import goatd

    tree = goatd.decompose(goatd.Graph(n, joined), order="minfill" if len(joined) < 30_000 else "mindegree")
    ranks, depths = _walk(tree.bags, tree.edges, n)
    return ranks, (1 - depths / max(depths.max(), 1)) * n / tree.treewidth


def quick_seconds(functions: Functions, n: int) -> float:
    """What either of the two below takes."""
    return 1e-3 + 1e-5 * n + 3e-7 * float(np.square(functions.widths).sum())


def centrality(functions: Functions, n: int) -> Array:
    """Highest for the bits that separate the others, and the more so the narrower the formula is."""
    return _quick_walk(functions, n)[1]


def good_order(functions: Functions, n: int) -> Array:
    """Each bit's place in an elimination order, of whatever width."""
    return _quick_walk(functions, n)[0]
