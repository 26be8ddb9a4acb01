"""The manual's examples run, and print what it says."""

import doctest
import re
import runpy
import shlex
import tomllib

import pytest

from conftest import EXAMPLES, ROOT, cli, need
from localicl.formats.jsonfile import parse_json

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    blocks = re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)
    session = "\n".join(code for kind, code in blocks if kind == "pycon")
    assert (
        not doctest.DocTestRunner()
        .run(doctest.DocTestParser().get_doctest(session, {}, page.name, None, 0))
        .failed
    )
    for kind, code in blocks:
        if kind == "console":
            command, _, output = code.partition("\n")
            assert cli(*shlex.split(command)[2:]).out == output
        {"json": parse_json, "toml": tomllib.loads, "python": lambda text: exec(text, {})}.get(kind, str)(
            code
        )
    for link in re.findall(r"\]\(([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link


def test_the_theorems_name_real_tests():
    tests = "".join(path.read_text() for path in (ROOT / "tests").glob("*.py"))
    assert all(
        f"def {name}(" in tests
        for name in re.findall(r"`(test_\w+)`", (ROOT / "docs/mathematics.md").read_text())
    )


@pytest.mark.parametrize(
    ("name", "shown"),
    [("optimal_curve", "after 25"), ("exact_vs_approximate", "off by 0.0%"), ("pooled_tests", "s10: 0.9")],
)
def test_example(name, shown, capsys):
    need("ganak"), need("approxmc")
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert shown in capsys.readouterr().out
