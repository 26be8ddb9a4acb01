"""Large batches of functions are worked on in blocks, within the limits."""

import tracemalloc

import numpy as np
import pytest

import localicl as li
from localicl.arrays import row_reductions, starts_of, unflatten
from localicl.compile.formula import posterior_formula
from localicl.compile.order import edges
from localicl.compile.probes import probes_of
from localicl.compile.propagate import network_of
from localicl.model import functions as functions_module
from localicl.model.functions import UNSET, Functions
from localicl.model.inputs import read_inputs
from localicl.runtime import blocks, threads
from localicl.runtime.limits import Limits
from localicl.testing import Oracle, random_problem


def cut_small(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ENTRIES", 5)
    monkeypatch.setattr(functions_module, "BLOCK_ENTRIES", 5)
    monkeypatch.setattr(threads, "SLICE_WORK", 200)


def transformed(seed):
    problem = random_problem(seed, bits=9, examples=30)
    rng = np.random.default_rng(seed)
    batch = problem.examples
    batches = [
        batch.agreeing(problem.labels),
        batch.agreeing(0),
        batch.renamed(rng.permutation(problem.n)),
        batch.given(rng.choice([0, 1, UNSET], problem.n)),
        batch.take(rng.random(len(batch)) < 0.5),
        batch.take(np.arange(len(batch))[::-1].repeat(2)),
    ]
    return [(list(each), each.zeros.tolist(), each.steps.tolist()) for each in batches]


@pytest.mark.parametrize("sizes", [[3] * 2000, [1] * 2000, [3] * 1999 + [4], [40] * 2000, [3] * 5])
def test_rows_are_reduced_alike_by_columns(sizes):
    starts = starts_of(sizes)
    flat = np.random.default_rng(0).integers(200, size=starts[-1]).astype(np.uint8)
    rows = unflatten(starts, flat)
    assert row_reductions(np.add, starts, flat, np.int64).tolist() == list(map(sum, rows))
    assert row_reductions(np.minimum, starts, flat).tolist() == list(map(min, rows))


def test_blocks_change_no_transform(monkeypatch):
    whole = list(map(transformed, range(40)))
    cut_small(monkeypatch)
    assert list(map(transformed, range(40))) == whole


@pytest.mark.parametrize("backend", ["elimination", "search"])
def test_blocks_change_no_answer(monkeypatch, backend):
    cut_small(monkeypatch)
    for seed in range(15):
        problem = random_problem(seed, examples=12, extreme=False)
        if (oracle := Oracle(problem)).total:
            assert li.Posterior(problem, backend).fractions() == oracle.predictives


def test_errors_name_their_row_in_a_later_block(monkeypatch):
    cut_small(monkeypatch)
    matrix = np.ones((9, 4), int)
    assert read_inputs(matrix, 4, "X").literals.tolist() == [1, 2, 3, 4] * 9
    matrix[7, 2] = 3
    with pytest.raises(li.InputError, match=r"X\[7, 2\] is 3"):
        read_inputs(matrix, 4, "X")
    for last, message in (([2, -2], "row 9 names bit 2 twice"), ([5], "row 9: literal 5")):
        with pytest.raises(li.InputError, match=message):
            read_inputs(li.literals([[1, 2, 3]] * 8 + [last]), 4, "X")


WORK = {
    "agreeing": lambda p: p.examples.agreeing(p.labels),
    "renamed": lambda p: p.examples.renamed(np.arange(p.n)),
    "join": lambda p: Functions.join([p.examples, p.examples]),
    "probes": lambda p: probes_of(p.examples),
    "edges": lambda p: edges(p.examples, p.n),
    "network": lambda p: network_of(posterior_formula(p)),
    "queries": lambda p: li.Posterior(p, memory="8M").predict(np.broadcast_to(np.int8(1), (20_000, p.n))),
    "curves": lambda p: li.predictive_curves(
        p.family, np.broadcast_to(np.int8(1), (400, 50, p.n)), np.ones((400, 50), bool), memory="8M"
    ),
}


@pytest.mark.parametrize("name", WORK)
def test_what_does_not_fit_is_refused_before_it_is_allocated(name):
    inputs = li.BinarizedPerceptron(200)
    starts = np.arange(0, 8_000_001, 200)
    examples = Functions.build(0, starts, np.tile(np.arange(1, 201), 40_000), 100)
    problem = li.Problem.of(inputs, examples, np.zeros(len(examples), int))
    tracemalloc.start()
    try:
        with pytest.raises(li.OutOfMemory), Limits(memory="8M").applied():
            WORK[name](problem)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()
