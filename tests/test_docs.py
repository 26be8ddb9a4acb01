"""The manual's examples run, and print what it says."""

import doctest
import re
import runpy
import shlex
import tomllib

import pytest

import localicl as li
from conftest import EXAMPLES, ROOT, cli, need
from localicl.formats.jsonfile import parse_json
from localicl.testing import check_backend
from localicl_backends.affine import Affine
from localicl_backends.auto import Auto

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


def test_the_manuals_engine_keeps_the_contract_and_joins_auto():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/adding-a-backend.md").read_text(), re.DOTALL)
    exec(blocks[-1], names := {})
    assert check_backend(names["Lister"]()).answered
    inputs = li.literals([[1, 2, 3], [3, -4, 5], [30, 31], [-31, 32]])
    model = li.Bayes(li.BinarizedPerceptron(40), 0.1, backend=Auto(engines=(names["Lister"](), Affine())))
    answer = model.fit(inputs, [1, 0, 1, 1]).posterior_.predict(li.literals([[1, 30, 40]]), fractions=True)
    assert "lister" in answer.routes
    assert answer.fractions == li.Posterior(model.posterior_.problem).fractions(li.literals([[1, 30, 40]]))
