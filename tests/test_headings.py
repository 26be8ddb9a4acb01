"""Every result in JSON says what it guarantees, and what worked it out."""

import json

import numpy as np
import pytest

import localicl as li
from conftest import ROOT, cli

CAMPAIGN = "examples/campaign"


@pytest.mark.parametrize(
    ("words", "guarantee"),
    [
        *(
            (f"{name} examples/perceptron.json", "exact")
            for name in ("predict", "marginals", "sample", "profile")
        ),
        ("count examples/weighted.cnf", "exact"),
        ("count examples/features.cnf --cubes 1", "exact"),
        ("compare examples/features.cnf --backend auto --jobs 1", "exact"),
        (f"report {CAMPAIGN}/runs.jsonl", "pac"),
        (
            f"shrink {CAMPAIGN}/instances/sparse.cnf --config {CAMPAIGN}/counters.toml "
            "--backend auto --backend sloppy",
            "exact",
        ),
        ("backends --check auto", "exact"),
        ("risk --class parity -n 3 -k 2 -m 2 --episodes 2 --jobs 1", "estimate"),
        ("risk --class parity -n 3 -k 2 -m 2 -q 1 --episodes 2 --jobs 1", "estimate"),
        ("curves RUN --class subset-parity", "exact"),
        ("curves RUN --task parity", "exact"),
        ("score RUN --task parity", "exact"),
    ],
)
def test_guarantee_and_routes(words, guarantee, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    xs, ys, _ = li.episodes("parity", 3, 2, 3)
    np.savez(tmp_path / "run.npz", xs=xs, ys=ys, logits=ys)
    result = json.loads(
        cli(*(tmp_path / "run.npz" if w == "RUN" else w for w in words.split()), "--json").out
    )
    assert result["guarantee"] == guarantee
    assert result["routes"]
