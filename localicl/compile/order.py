"""The graph that joins bits read together: its components and its elimination orders."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from localicl.arrays import Array, distinct, positions, row_sums
from localicl.compile.degrees import by_least_degree, degree_seconds
from localicl.model.functions import UNSET, Functions
from localicl.runtime.blocks import make_room
from localicl.runtime.kernels import Kernel
from localicl.runtime.limits import available, budget, checkpoint

#: The milliseconds that each call of goatd's portfolio gets. A small graph needs only the first of them.
BUDGETS = (5, 30, 200)
#: A graph of n bits gets no budget of more than n^2 times this many milliseconds.
BUDGET_PER_PAIR = 0.01
#: A call of the portfolio takes about this many times its budget, and as many quick decompositions.
OVERRUN = 2
#: Trying harder wins some bits of width, but never a factor of this.
GREATEST_GAIN = 1.6
#: A decomposition cannot be interrupted, so none is refined that takes more seconds than this.
LONGEST_TRY = 1
#: A quick order is not sought past so many pairs of literals, or so many edges a bit.
DENSE_PAIRS, DENSE_EDGES = 2e6, 100
#: From so many edges on it goes by least degree, which is quicker than least fill.
MANY_EDGES = 30_000
#: A quick order takes as long as so many calls, and so many passes over the pairs of literals.
QUICK_CALLS, QUICK_PASSES = 5, 20
#: The bytes for each pair of literals while edges are found, and for each edge and bit of goatd's graph.
PAIR_BYTES, EDGE_BYTES, BIT_BYTES = 25, 350, 600
#: The width is bounded from below only for bits that fit a word, with so many pairs of literals for each,
#: and by only the first so many functions.
WORD_BITS, CROWDED_PAIRS, SAMPLED_FUNCTIONS = 63, 16, 500

#: The seconds for a call, "order", and for each step, literal, pair, edge and bit, as in "order.bit".
Timings = Mapping[str, float]


class Order(NamedTuple):
    #: Each bit's place in the order, or None if nothing better was found.
    ranks: Array | None
    next_seconds: float
    #: A search that stops by the clock may find another order on another run.
    is_next_repeatable: bool = True


@Kernel
def _unite(starts: Array, bits: Array, leaders: Array) -> None:
    """Joins the bits of each function, by union-find with path halving (Tarjan and van Leeuwen, 1984).

    starts   (functions + 1,)  in      Where each function's bits begin.
    bits     (literals,)       in
    leaders  (n,)              in out  Each bit itself, and then the lowest bit of its component.
    """
    for f in range(len(starts) - 1):
        before = -1
        for bit in bits[starts[f] : starts[f + 1]]:
            while leaders[bit] != bit:
                leaders[bit] = leaders[leaders[bit]]
                bit = leaders[bit]
            if before >= 0:
                lower = min(bit, before)
                leaders[max(bit, before)] = lower
                bit = lower
            before = bit
    for bit in range(len(leaders)):
        leaders[bit] = leaders[leaders[bit]]


def components(functions: Functions, n: int) -> Array:
    """For each bit, the lowest of the bits that functions connect it to."""
    leaders = np.arange(n)
    _unite(functions.starts, functions.bits, leaders, work=5 * len(functions.bits) + n)
    return leaders


def _pairs(functions: Functions) -> float:
    """About how many pairs of literals stand together in a function."""
    return float(functions.widths @ functions.widths) / 2


def least_width(functions: Functions, n: int) -> int:
    """A lower bound on the width of any order, which is 0 unless the bits are few and crowded.

    None is narrower than the least degree in a subgraph, and taking out i bits lowers a degree by at most i.
    """
    if not 0 < n <= WORD_BITS or _pairs(functions) < CROWDED_PAIRS * n:
        return 0
    starts = functions.starts[: SAMPLED_FUNCTIONS + 1]
    masks = row_sums(starts, 1 << functions.bits[: starts[-1]])
    masks *= functions.constants[:SAMPLED_FUNCTIONS] == UNSET
    bits = np.arange(n)
    neighbours = np.bitwise_or.reduce(masks * (masks >> bits[:, None] & 1), axis=1)
    degrees = np.bitwise_count(neighbours).astype(np.int64) - 1
    return max(int((np.sort(degrees) - bits).max()), 0)


def _edge_keys(functions: Functions, n: int, most: float = math.inf) -> Array | None:
    """The sorted numbers a n + b of the edges with a < b, or None if there are over `most`."""
    bits = functions.bits
    make_room(2 * bits.nbytes, "the graph of the bits")
    places = positions(functions.starts)
    later = np.arange(len(bits))
    keys = [np.zeros(0, np.int64)]
    widest = int(functions.widths.max(initial=0))
    for gap in range(1, widest):
        make_room(2 * PAIR_BYTES * len(later), "the graph of the bits")
        later = later[places[later] >= gap]
        a = bits[later]
        b = bits[later - gap]
        keys.append(distinct(np.minimum(a, b) * n + np.maximum(a, b)))
        if len(keys[-1]) > most:
            return None
    make_room(PAIR_BYTES * sum(map(len, keys)), "the graph of the bits")
    joined = distinct(np.concatenate(keys))
    return joined if len(joined) <= most else None


def _listed(keys: Array, n: int) -> list[tuple[int, int]]:
    lower, higher = np.divmod(keys, max(n, 1))
    return list(zip(lower.tolist(), higher.tolist()))


def edges(functions: Functions, n: int) -> list[tuple[int, int]]:
    keys = _edge_keys(functions, n)
    assert keys is not None
    return _listed(keys, n)


def _fits(edges: int, n: int) -> bool:
    return EDGE_BYTES * edges + BIT_BYTES * n <= available()


def orders(functions: Functions, n: int, widest: int, seconds: Timings) -> Iterator[Order]:
    """Ever better candidates, each found only when it is asked for, and only if the limits leave room."""
    if functions.widths.max(initial=0) > widest + 1:
        return

    def decomposing(edges: float) -> float:
        return seconds["order"] + seconds["order.edge"] * edges + seconds["order.bit"] * n

    within_reach = int(GREATEST_GAIN * widest)
    greedy_seconds = degree_seconds(functions, n, within_reach, seconds["order.step"])
    fetching = seconds["order.literal"] * len(functions.literals)
    yield Order(np.arange(n), seconds["order"] + fetching + greedy_seconds)
    greedy = by_least_degree(functions, n, within_reach)
    if greedy is None:
        return
    pairs = _pairs(functions)
    most_edges = min(greedy.edges, widest * n)  # No graph of that width has more.
    each = decomposing(min(pairs, most_edges))
    is_refined = find_spec("goatd") and each < LONGEST_TRY
    yield Order(greedy.ranks, seconds["order.pair"] * pairs + each if is_refined else math.inf)
    keys = _edge_keys(functions, n, most_edges)
    if keys is not None and _fits(len(keys), n):
        yield from _refined(_listed(keys, n), n, decomposing(len(keys)))


def _refined(joined: list[tuple[int, int]], n: int, each: float) -> Iterator[Order]:
    """By least fill, and then by goatd's portfolio. A quick decomposition takes `each` seconds."""
    import goatd

    graph = goatd.Graph(n, joined)
    least_mass = math.inf
    budgets = (milliseconds for milliseconds in BUDGETS if milliseconds < BUDGET_PER_PAIR * n * n)
    for milliseconds, following in pairwise((0, *budgets, np.inf)):
        checkpoint("ordering")
        if each > budget().seconds:
            return
        options = {"budget_ms": milliseconds} if milliseconds else {"order": "minfill"}
        tree = goatd.decompose(graph, **options)
        ranks = _walk(tree.bags, tree.edges, n)[0] if tree.bag_mass < least_mass else None
        least_mass = min(least_mass, tree.bag_mass)
        yield Order(ranks, OVERRUN * (following / 1000 + each), is_next_repeatable=False)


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
    ranks[list(met)] = np.arange(n)[::-1]
    depths[list(met)] = list(met.values())
    return ranks, depths


class Decomposition(NamedTuple):
    #: Each bit's place in an elimination order, of whatever width.
    ranks: Array
    #: Highest for the bits that separate the others, and the more so the narrower the formula is.
    centrality: Array
    width: int


def decomposition(functions: Functions, n: int) -> Decomposition:
    """A quick one, the same on every run. A dense graph is not worth decomposing."""
    keys = _edge_keys(functions, n, DENSE_EDGES * n) if _pairs(functions) < DENSE_PAIRS else None
    if keys is None or not len(keys) or not _fits(len(keys), n) or not find_spec("goatd"):
        return Decomposition(np.arange(n), np.zeros(n), n if keys is None or len(keys) else 0)
    import goatd

    graph = goatd.Graph(n, _listed(keys, n))
    checkpoint("ordering")
    tree = goatd.decompose(graph, order="minfill" if len(keys) < MANY_EDGES else "mindegree")
    checkpoint("ordering")
    ranks, depths = _walk(tree.bags, tree.edges, n)
    return Decomposition(ranks, (1 - depths / max(depths.max(), 1)) * n / tree.treewidth, tree.treewidth)


def quick_seconds(functions: Functions, n: int, seconds: Timings) -> float:
    """What `decomposition` takes."""
    pairs = QUICK_PASSES * seconds["order.pair"] * _pairs(functions)
    return QUICK_CALLS * seconds["order"] + seconds["order.bit"] * n + pairs
