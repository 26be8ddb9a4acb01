import itertools
from dataclasses import dataclass

import numpy as np
import pytest

import localicl as li
from conftest import EXAMPLES, cli
from localicl.campaigns.draft import Draft
from localicl.runtime import limits


def brute_force(n, clauses):
    models = itertools.product(*((-variable, variable) for variable in range(1, n + 1)))
    return sum(all(not set(model).isdisjoint(clause) for clause in clauses) for model in models)


@dataclass(frozen=True)
class Counting(li.Counter):
    """By brute force, in this process. It overlooks each clause with more than `widest` literals."""

    name = "counting"
    widest: int = 99

    def run(self, cnf, seed):
        return brute_force(cnf.n, [clause for clause in cnf.clauses if len(clause) <= self.widest])


BOTH = [Counting(), Counting(widest=3)]


@pytest.fixture
def cnf(tmp_path):
    rng = np.random.default_rng(3)
    clauses = [
        (rng.permutation(8)[:width] + 1) * rng.choice([-1, 1], width) for width in [3] * 6 + [5] + [3] * 3
    ]
    (tmp_path / "f.cnf").write_text(Draft(8, [clause.tolist() for clause in clauses], {}, None).dimacs())
    return tmp_path / "f.cnf"


def test_the_cause_alone_is_left(cnf, tmp_path):
    sizes = []
    small = li.shrink(cnf, BOTH, on_step=lambda step: sizes.append(step.clauses))
    assert (small.variables, small.clauses, small.is_minimal) == (4, 1, True)
    assert [claim.value for claim in small.disagreement.claims] == ["15", "16"]
    assert sizes == sorted(sizes, reverse=True)
    assert repr(small).startswith("<Shrunk to 4 variables and 1 clauses: ")
    small.save(tmp_path / "small.cnf")
    assert li.Posterior(li.load(tmp_path / "small.cnf"), "pysat").count() == 15


def test_a_disagreement_on_a_query_becomes_a_cnf():
    problem = li.Problem.of(
        li.LiteralDisjunction(6), li.literals([[1, 2]]), [1], queries=li.literals([[3, 4, 5, 6]])
    )
    assert li.shrink(problem, BOTH).variables == 4


def test_when_time_is_up_the_smallest_so_far_is_kept(cnf, monkeypatch):
    def end_of_time(step):
        if step.clauses < 10:
            monkeypatch.setattr(limits.time, "monotonic", lambda: 1e12)

    small = li.shrink(cnf, BOTH, timeout=1000, on_step=end_of_time)
    assert 1 < small.clauses < 10
    assert not small.is_minimal


@pytest.mark.parametrize(
    ("backends", "message"),
    [
        (["pysat"], "two different backends"),
        (["pysat", "mcmc"], "not exact"),
        (["pysat", "auto"], "agree on 6"),
    ],
)
def test_what_cannot_be_shrunk(backends, message):
    with pytest.raises(li.InputError, match=message):
        li.shrink(EXAMPLES / "features.cnf", backends)


def test_the_command_writes_a_cnf_that_shows_the_disagreement(tmp_path):
    """Its count is always 1, which is right only for the formulas with one model."""
    (tmp_path / "f.cnf").write_text("p cnf 3 3\n1 2 0\n-1 3 0\n2 3 0\n")
    (tmp_path / "c.toml").write_text('[backends.one]\ncommand = ["echo", "s mc 1"]')
    options = ["--backend", "pysat", "--backend", "one", "--config", tmp_path / "c.toml"]
    outcome = cli("shrink", tmp_path / "f.cnf", *options, "--out", tmp_path / "small.cnf")
    assert outcome.code == 0
    assert Draft.parse((tmp_path / "small.cnf").read_text()).n <= 2
    assert cli("compare", tmp_path / "small.cnf", *options).code == 6


def test_a_draft_keeps_what_the_file_says():
    text = "c t pwmc\np cnf 3 2\nc p show 1 2 0\nc p weight 1 -0.50 0\n1 1 -2 0\n3 -3 0\n"
    assert Draft.parse(text).dimacs() == text
    assert Draft.parse("c é\np cnf 3 2\n1 1\n-2 0 3\n-3 0\n%\n0\n").clauses == [[1, 1, -2], [3, -3]]
