import bz2
import gzip
import json
import lzma

import numpy as np
import pytest

import localicl as li
from conftest import cli
from localicl.formats import files
from localicl.formats.dimacs.problems import parse_dimacs
from localicl.model.noise import Noise


@pytest.fixture
def write(tmp_path):
    def to(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return to


PROBLEM = {"class": "parity", "n": 2, "examples": [{"x": [1], "y": 1}]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.json", json.dumps(PROBLEM | {"nosie": 0.1}), "unknown key 'nosie'.*noise"),
        ("p.json", json.dumps(PROBLEM | {"queries": [{"x": [3]}]}), "query 1: literal 3"),
        ("p.json", json.dumps(PROBLEM | {"examples": [{"x": [1.5], "y": 1}]}), "example 1: 1.5"),
        ("p.json", json.dumps(PROBLEM | {"examples": [{"x": [1], "y": 2}]}), "example 1: the label 2"),
        ("p.json", json.dumps(PROBLEM | {"examples": [{"x": [1]}]}), '"y" is missing'),
        ("p.json", json.dumps(PROBLEM | {"noise": "1e999999999"}), "must be a number"),
        ("p.json", '{"n": 1, "n": 2}', "given twice"),
        ("p.json", '{"n": 1,\n}', "line 2, column 1"),
        pytest.param("p.json", "[" * 100_000, "nested too deeply", id="nesting"),
        ("p.json", json.dumps(PROBLEM | {"noise": {"false_postive": 0.1}}), "unknown key 'false_postive'"),
        ("p.json", json.dumps(PROBLEM | {"examples": [{"x": [], "y": 1, "noise": 0.6}]}), "of example 1"),
        pytest.param(
            "p.json",
            json.dumps(PROBLEM | {"queries": [{"x": []}] * 5000 + [{"x": [3]}]}),
            "query 5001",
            id="late",
        ),
        ("f.cnf.gz", gzip.compress(b"p cnf 1 0\n", mtime=0)[:-6], "cannot read it"),
        ("f.cnf", "", "empty"),
    ],
)
def test_bad_files_name_the_cause_and_the_place(write, name, content, message):
    with pytest.raises(li.InputError, match=message):
        li.load(write(name, content))


@pytest.mark.parametrize(("extension", "codec"), [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_compressed_files_and_their_limit(write, monkeypatch, extension, codec):
    path = write(f"f.cnf.{extension}", codec.compress(b"c 2 second\np cnf 3 1\n1 2 0\n"))
    assert (li.Posterior(li.load(path)).count(), li.load(path).name(2)) == (6, "second")
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(li.InputError, match="limit"):
        li.load(path)


@pytest.mark.parametrize("family", ["perceptron", "disjunction", "parity", "table"])
def test_json_round_trip(tmp_path, family):
    prior = li.Prior(
        ["1/3", 0, 0.5, 0.5, 0.9], clauses=[[1, 3]], size=(1, 3), constraints=[li.Xor([3, 4], False)]
    )
    problem = li.generate(family, 5, 3, 6, queries=3, noise=0.1).assuming(prior=prior)
    li.save(problem, tmp_path / "p.json")
    assert li.Posterior(li.load(tmp_path / "p.json")).fractions() == li.Posterior(problem).fractions()


def test_json_keeps_every_rate_and_name(write, tmp_path):
    rates = {"false_positive": "1/100", "false_negative": "3/20"}
    examples = [
        {"name": "A", "x": [1], "y": 1, "noise": "0"},
        {"name": "B", "x": [2], "y": 0, "noise": rates},
    ]
    data = PROBLEM | {"noise": rates, "examples": [*examples, {"name": "C", "x": [], "y": 0}], "queries": []}
    problem = li.load(write("p.json", json.dumps(data)))
    assert (problem.noise, problem.own_noise) == (Noise(0.01, 0.15), {0: 0, 1: Noise(0.01, 0.15)})
    li.save(problem, tmp_path / "q.json")
    assert json.loads((tmp_path / "q.json").read_text()) == data


@pytest.mark.parametrize("content", [json.dumps(PROBLEM), "p cnf 1 1\n1 0\n"])
def test_the_time_limit_holds_while_reading(write, content):
    with pytest.raises(li.OutOfTime):
        li.load(write("problem", content), timeout=1e-9)


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "e.npz", xs=np.array([{}], object), ys=np.zeros(1))
    outcome = cli("curves", tmp_path / "e.npz", "--class", "parity")
    assert outcome.code == 2 and "e.npz" in outcome.err


def test_names_stay_text(write):
    path = write("t.csv", '"\x1b[2Ja\n1 0",y\n1,1\n')
    assert "\x1b" not in cli("marginals", path, "--class", "parity").out
    assert len(parse_dimacs(cli("export", path, "--class", "parity").out).examples) == 1


def test_a_failed_write_keeps_the_old_file(write):
    path = write("out.txt", "old")
    with pytest.raises(li.InputError, match="No space"), files.whole_file(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [p.read_text() for p in path.parent.iterdir()] == ["old"]
