"""Work that small jobs must not do, and that skipping it changes no answer."""

import os
import subprocess
import sys

import numpy as np
import pytest

import localicl as li
from localicl.compile.formula import posterior_formula
from localicl.engine.config import resolve
from localicl.engine.workload import Workload
from localicl.experiments import curves
from localicl.model.generate import Recipe
from localicl.runtime.limits import Limits
from localicl.testing import Oracle
from localicl_backends.auto.race import is_worth_racing


def test_a_rewritten_configuration_is_seen_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "localicl.toml"
    for name in ("search", "affine"):
        path.write_text(f'backend = "{name}"')
        os.utime(path, (1, 1))
        assert resolve().name == name
    path.write_text('[backends.auto]\nengines = ["sweep"]')
    assert [engine.name for engine in resolve().engines] == ["sweep"]
    path.unlink()
    assert resolve().engines is None


def test_certain_ties_are_not_solved_again(monkeypatch):
    rng = np.random.default_rng(0)
    xs = rng.integers(-1, 2, (3, 9, 6))
    ys = rng.integers(0, 2, (3, 9))
    monkeypatch.setattr(curves.Batch, "prefix", lambda *place: pytest.fail("a prefix was solved"))
    xs[:, :6] = np.tril(xs[:, :6], -1) + np.eye(6, dtype=int)
    xs[:, 6:] = xs[:, :3]
    p = li.predictive_curves(li.Parity(6), xs, ys, noise=0.1, backend="affine")
    for episode, step in np.ndindex(ys.shape):
        x, y = xs[episode], ys[episode]
        problem = li.Problem.of(li.Parity(6), x[:step], y[:step], 0.1, queries=x[step : step + 1])
        assert p[episode, step] == pytest.approx(float(Oracle(problem).predictives[0]))
    assert (p[:, :6] == 0.5).all()


@pytest.mark.parametrize("name", ["table", " Table"])
def test_the_size_of_generated_tables_is_limited_however_the_class_is_spelt(name):
    with pytest.raises(li.InputError, match="size of the problem"):
        Recipe(name, 20, 20, 1000)


@pytest.mark.parametrize("directives", ["", "c p show 1 2 3 0\nc p weight 1 0.3 0\nc p weight -1 0.7 0\n"])
def test_a_small_count_loads_nothing_heavy(tmp_path, directives):
    path = tmp_path / "small.cnf"
    path.write_text(f"p cnf 6 3\n{directives}1 2 -4 0\n-1 3 5 0\n4 -5 6 0\n")
    code = "import sys; from localicl.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code, "count", path], text=True).split()
    assert "SATISFIABLE" in words
    assert not {"llvmlite.binding", "numba", "localicl_backends.elimination.session"} & set(words)


def test_a_counter_races_on_a_cnf_with_a_clause_that_always_holds():
    formula = posterior_formula(li.from_pysat([[1, -1, 2], [3, 4]], 30))
    with Limits(jobs=2).applied():
        assert is_worth_racing(formula, Workload())
