"""Encoders write "at most one of these" as a clause for every pair. A search is quicker on one threshold."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from localicl.arrays import flatten, sizes_of
from localicl.compile.formula import Formula
from localicl.model.functions import THRESHOLD, Functions
from localicl.runtime.limits import available, checkpoint

#: With more pairs than this, seeking the cliques would hold up the search for too long.
MOST_PAIRS = 200_000
#: What each pair takes in Python's lists and sets.
PAIR_BYTES = 500


def with_cliques_merged(formula: Formula) -> Formula:
    """The same sum, where literals of which every two are a clause have become "all but one are true"."""
    hard = formula.hard
    is_pair = hard.are_clauses & (hard.widths == 2)
    if not 0 < is_pair.sum() <= min(MOST_PAIRS, available() / PAIR_BYTES):
        return formula
    starts, literals = flatten(_cliques(hard.take(is_pair).literals.reshape(-1, 2).tolist()))
    merged = Functions.build(THRESHOLD, starts, literals, sizes_of(starts) - 1)
    return replace(formula, hard=Functions.join([hard.take(~is_pair), merged]))


def _cliques(edges: list[list[int]]) -> list[list[int]]:
    """A greedy cover, with each edge in exactly one clique."""
    neighbours = defaultdict(set)
    for a, b in edges:
        neighbours[a].add(b)
        neighbours[b].add(a)
    cliques = []
    for a, b in edges:
        if b not in neighbours[a]:
            continue
        checkpoint()
        clique = [a, b]
        candidates = neighbours[a] & neighbours[b]
        while candidates:
            clique.append(min(candidates))
            candidates &= neighbours[clique[-1]]
        for member in clique:
            neighbours[member].difference_update(clique)
        cliques.append(clique)
    return cliques
