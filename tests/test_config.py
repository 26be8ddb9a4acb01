import sys
from importlib.metadata import EntryPoint

import pytest

import localicl as li
from conftest import need
from localicl.engine import registry
from localicl.engine.config import resolve, resolve_lp


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_precedence(folder, monkeypatch):
    assert resolve().name == "auto"
    (folder / "pyproject.toml").write_text('[tool.localicl]\nbackend = "sweep"')
    assert (resolve().name, resolve_lp().name) == ("sweep", "highs")
    (folder / "localicl.toml").write_text('backend = "search"\nlp_backend = "highs:method=simplex"')
    assert (resolve().name, resolve_lp().method) == ("search", "simplex")
    (folder / "mine.toml").write_text(
        'backend = "few"\n[backends.few]\nuse = "mcmc"\nchains = 5\ntolerance = 1'
    )
    assert (resolve(config="mine.toml").chains, resolve("few:chains=6", "mine.toml").chains) == (5, 6)
    monkeypatch.setenv("LOCALICL_BACKEND", "affine")
    assert (resolve(config="mine.toml").name, resolve("auto").name) == ("affine", "auto")


@pytest.mark.parametrize(
    "definition", ["[backends.mine]", '[backends.mine]\nuse = "command"', "[backends.auto]"]
)
def test_a_found_file_never_runs_a_command(folder, definition):
    name = definition[10:14]
    (folder / "localicl.toml").write_text(f'backend = "{name}"\n{definition}\ncommand = [{sys.executable!r}]')
    with pytest.raises(li.InputError, match="if you trust it"):
        resolve()
    assert resolve(config="localicl.toml").command == (sys.executable,)


def test_a_command_cannot_hide_in_a_backends_name(folder):
    (folder / "localicl.toml").write_text('backend = "command:command=true"')
    with pytest.raises(li.InputError, match="list"):
        resolve()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('bakend = "auto"', "unknown key 'bakend'"),
        ("backend = ", "localicl.toml"),
        ('backend = "ganac"', "unknown backend 'ganac'; valid: .*ganak"),
        ('backend = "mcmc:chain=4"', "'chain'; valid: chains"),
        ('backend = "mcmc:chains"', "key=value"),
        ('backend = "m"\n[backends.m]\nuse = "mcmc"\nchains = 4.5', "type int"),
    ],
)
def test_mistakes_list_what_is_valid(folder, text, message):
    (folder / "localicl.toml").write_text(text)
    with pytest.raises(li.InputError, match=message):
        resolve()


def test_missing_broken_and_unsuitable_are_told_apart(monkeypatch):
    with pytest.raises(li.BackendUnsuitable, match="limit is 42 bits"):
        li.Posterior(li.generate("parity", 50, 2, 2), "sweep").count()
    monkeypatch.setattr(
        registry, "entries", lambda: {"bad": EntryPoint("bad", "no_such_module:X", registry.GROUP)}
    )
    with pytest.raises(li.BackendBroken, match="no_such_module"):
        resolve("bad")
    assert li.backends()[0].state == "broken"
    monkeypatch.setattr(registry, "find_spec", lambda name: None)
    with pytest.raises(li.BackendNotInstalled, match=r"pip install 'localicl\[ganak\]'"):
        resolve("ganak")


@pytest.mark.parametrize("solver", ["cadical195", "minisat22", "maplesat", "lingeling"])
def test_any_incremental_sat_solver(solver):
    for m in (0, 6):
        problem = li.generate("perceptron", 6, 3, m)
        assert li.Posterior(problem, need(f"pysat:solver={solver}")).count() == li.Posterior(problem).count()


def test_sat_solvers_that_will_not_do():
    problem = li.generate("perceptron", 6, 3, 2)
    for spec, message in {
        "solver=kissat404": "not incremental",
        "solver=x": "valid: ",
        "limit=3": "more than 3",
    }.items():
        with pytest.raises(li.LocalICLError, match=message):
            li.Posterior(problem, f"pysat:{spec}").count()
