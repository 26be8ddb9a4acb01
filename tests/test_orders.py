"""A narrow problem is found to be narrow, however its bits are numbered."""

import logging
from dataclasses import replace
from itertools import combinations

import networkx
import numpy as np
import pytest

import localicl as li
from localicl.compile.degrees import by_least_degree
from localicl.compile.order import edges, least_width
from localicl.model.functions import THRESHOLD, Functions
from localicl.runtime import kernels


def clauses(rows):
    rows = np.asarray(rows)
    return Functions.build(THRESHOLD, np.arange(len(rows) + 1) * rows.shape[1], rows.ravel() + 1)


def degrees_in_turn(functions, ranks):
    graph = networkx.empty_graph(len(ranks))
    graph.add_edges_from(edges(functions, len(ranks)))
    degrees = []
    for bit in ranks.argsort().tolist():
        degrees.append(graph.degree[bit])
        graph.add_edges_from(combinations(graph[bit], 2))
        graph.remove_node(bit)
    return degrees


@pytest.mark.parametrize("tier", ["interpreted", "compiled"])
@pytest.mark.parametrize("seed", range(20))
def test_the_width_is_as_promised(seed, tier):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(5, 40))
    functions = li.generate(
        "parity", n, int(rng.integers(1, 5)), int(rng.integers(2 * n)), seed=seed
    ).examples
    with kernels.tier(tier):
        found = by_least_degree(functions, n, n)
        degrees = degrees_in_turn(functions, found.ranks)
        assert sorted(found.ranks) == list(range(n)) and sum(degrees) == found.edges
        assert by_least_degree(functions, n, max(degrees))
        assert not max(degrees) or by_least_degree(functions, n, max(degrees) - 1) is None


@pytest.mark.parametrize("seed", range(20))
def test_no_order_is_under_the_least_width(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(12, 64))
    functions = li.generate("table", n, 5, int(rng.integers(2 * n, 10 * n)), seed=seed).examples
    graph = networkx.Graph(edges(functions, n))
    assert 0 < least_width(functions, n) <= max(networkx.core_number(graph).values())


def test_a_crowded_problem_is_not_laid_out(monkeypatch):
    problem = li.generate("perceptron", 22, 9, 200, noise=0.1, queries=1, seed=1)
    assert least_width(problem.examples, 22) == 21
    monkeypatch.setattr("localicl_backends.elimination.orders.lay_out", lambda *_: pytest.fail("laid out"))
    with kernels.tier("compiled"):
        assert li.Posterior(problem).predict().routes == ["sweep"]


def test_known_widths():
    leaves = np.arange(1, 2000)
    renumbered = np.random.default_rng(0).permutation(2000)
    for width, rows in [
        (1, np.stack([leaves, (leaves - 1) // 2], 1)),
        (1, np.stack([leaves, 0 * leaves], 1)),
        (2, np.stack([leaves, leaves % 1999 + 1], 1)),
        (4, np.arange(1996)[:, None] + np.arange(5)),
    ]:
        functions = clauses(renumbered[rows])
        assert max(degrees_in_turn(functions, by_least_degree(functions, 2000, 40).ranks)) == width


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_renumbered_band_needs_no_search(noise, caplog):
    band = li.generate("perceptron", 10_000, 5, 30_000, noise=noise, band=8, queries=20, seed=3)
    bits = np.random.default_rng(0).permutation(band.n)
    renumbered = replace(band, examples=band.examples.renamed(bits), queries=band.queries.renamed(bits))
    wanted = li.Posterior(band)
    posterior = li.Posterior(renumbered)
    with kernels.tier("compiled"), caplog.at_level(logging.INFO, "localicl"):
        assert np.allclose(posterior.predict().p, wanted.predict().p, rtol=1e-9, atol=0)
    assert "elimination" in posterior.routes and "starts" not in caplog.text
    assert np.allclose(posterior.marginals().p[bits], wanted.marginals().p, rtol=1e-9, atol=0)
