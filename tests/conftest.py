import io
import os
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest

import localicl as li
from localicl.cli.main import main
from localicl.engine.config import resolve

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
EXPECTED = os.environ.get("LOCALICL_EXPECT", "").split()


def need(spec):
    """The backend, or a skip if it is absent and CI does not expect it."""
    try:
        return resolve(spec)
    except (li.BackendNotInstalled, li.UnknownBackend) as error:
        if spec.partition(":")[0] in EXPECTED:
            raise
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def no_configured_backend(monkeypatch):
    monkeypatch.delenv("LOCALICL_BACKEND", raising=False)


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the folder of public data is absent")
    return folder


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def cli(*words):
    """Runs a command in this process."""
    out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), warnings.catch_warnings():
        try:
            code = main(list(map(str, words)))
        except SystemExit as stop:
            code = stop.code
    out.flush()
    return Outcome(code, out.buffer.getvalue().decode(), err.getvalue())


def script(text):
    """A command that runs Python code with no site packages, and so starts at once."""
    return (sys.executable, "-S", "-c", text, "{cnf}")
