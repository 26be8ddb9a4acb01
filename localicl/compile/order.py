"""The graph that joins bits read together: its components and its elimination orders."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from localicl.arrays import Array, distinct, positions
from localicl.model.functions import Functions

#: Each round of the search for an order tries this many more than the one before.
GROWTH = 4
ROUNDS = 5


def components(functions: Functions, n: int) -> list[Array]:
    """The sets of bits that no function connects."""
    import networkx

    graph = networkx.empty_graph(n)
    keys = distinct(functions.bits[functions.starts[functions.owners]] * n + functions.bits)
    graph.add_edges_from(zip(*(side.tolist() for side in np.divmod(keys, n))))
    return [np.array(sorted(bits)) for bits in networkx.connected_components(graph)]


def edges(functions: Functions, n: int) -> list[tuple[int, int]]:
    bits, place = functions.bits, positions(functions.starts)
    keys, later = [np.zeros(0, np.int64)], np.arange(len(bits))
    for gap in range(1, int(functions.widths.max(initial=0))):
        later = later[place[later] >= gap]
        a, b = bits[later], bits[later - gap]
        keys.append(distinct(np.minimum(a, b) * n + np.maximum(a, b)))
    return list(zip(*(side.tolist() for side in np.divmod(distinct(np.concatenate(keys)), max(n, 1)))))


def orders(functions: Functions, n: int, widest: int) -> Iterator[tuple[float, Array | None]]:
    """Ever better candidates for each bit's rank, with the seconds that the next will take.

    No step looks at a clock, so that the same problem always gets the same order.
    """
    if functions.widths.max(initial=0) > widest + 1:
        return
    pairs = float((functions.widths**2).sum() / 2)
    yield 1e-4 + 5e-7 * min(pairs, widest * n) + 2e-6 * n, np.arange(n)
    joined = edges(functions, n)
    if len(joined) > widest * n:  # No graph of that width has so many edges.
        return
    each = 3e-5 + 2e-7 * len(joined) + 1e-6 * n
    if not find_spec("goatd"):
        yield np.inf, _networkx_order(joined, n)
        return
    import goatd

    graph = goatd.Graph(n, joined)
    best = goatd.decompose(graph, order="mindegree")
    yield each, _ranks(best.bags, best.edges, n)
    for turn in range(ROUNDS):
        # Trying harder wins a few bits of width, and never halves it.
        if best.treewidth > 1.5 * widest or each * GROWTH**turn > 1:
            return
        seeds = range(GROWTH**turn, 2 * GROWTH**turn)
        tries = [goatd.decompose(graph, order="minfill", ties="sample", seed=seed) for seed in seeds]
        if turn >= 3:
            tries.append(goatd.decompose(graph, order="flowcutter", steps=GROWTH**turn))
        before, best = best, min(best, *tries, key=lambda tree: tree.bag_mass)
        yield each * GROWTH ** (turn + 1), None if best is before else _ranks(best.bags, best.edges, n)


def _networkx_order(joined: list[tuple[int, int]], n: int) -> Array:
    """For platforms that goatd has no wheel for."""
    import networkx

    graph = networkx.empty_graph(n)
    graph.add_edges_from(joined)
    tree = networkx.convert_node_labels_to_integers(
        networkx.approximation.treewidth_min_degree(graph)[1], label_attribute="bag"
    )
    return _ranks([list(bag) for _, bag in tree.nodes(data="bag")], tree.edges, n)


def _ranks(bags: list[list[int]], links: Any, n: int) -> Array:
    """Bits are eliminated in the reverse of the order in which a walk from the largest bag meets them."""
    neighbours: list[list[int]] = [[] for _ in bags]
    for a, b in links:
        neighbours[a].append(b)
        neighbours[b].append(a)
    met: dict[int, None] = {}
    visited = [False] * len(bags)
    stack = sorted(range(len(bags)), key=lambda bag: len(bags[bag]))
    while stack:
        if not visited[bag := stack.pop()]:
            visited[bag] = True
            met.update(dict.fromkeys(bags[bag]))
            stack += neighbours[bag]
    met.update(dict.fromkeys(range(n)))
    ranks = np.empty(n, np.int64)
    ranks[list(met)] = np.arange(n)[::-1]
    return ranks
