from dataclasses import dataclass

import pytest

import localicl as li
from conftest import EXPECTED, need, script
from localicl.engine.registry import entries
from localicl.testing import CHECKS, check_backend
from localicl.testing.contract import small_problems
from localicl_backends.external.command import Command

#: An executable counter.
COUNTER = """
import sys
sys.set_int_max_str_digits(0)
rows = [line.split() for line in open(sys.argv[1]) if line[0] != "c"]
def models(clauses, free):
    if not clauses or not all(clauses):
        return 0 if clauses else 2**free
    x = min(min(clauses, key=len))
    return sum(models([c - {-v} for c in clauses if v not in c], free - 1) for v in (x, -x))
print("s mc", models([set(map(int, row[:-1])) for row in rows[1:]], int(rows[0][2])))
"""

SETTINGS = {"command": lambda: Command(script(COUNTER)), "pysat": lambda: need("pysat:limit=500")}


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("name", sorted({*entries(), *EXPECTED}))
def test_backend_keeps_the_contract(name, check):
    check(SETTINGS[name]() if name in SETTINGS else need(name))


def test_the_contract_catches_a_wrong_counter():
    with pytest.raises(AssertionError, match="the count"):
        check_backend(Command(script("print('s mc 3')")))


def test_every_expected_backend_is_ready():
    states = {status.name: status.state for status in li.backends()}
    assert all(states.get(name) == "ready" for name in ["auto", *EXPECTED])


@dataclass(frozen=True)
class Picky(li.Engine):
    """Takes only formulas with at most so many functions."""

    name = "picky"
    capabilities = li.Capabilities(weights=True, general=False)
    most: int = -1

    def open(self, formula, seed):
        if len(formula.functions) > self.most:
            raise li.BackendUnsuitable("too many functions")
        return need("sweep").open(formula, seed)


@pytest.mark.parametrize("most", [-1, 1])
def test_the_contract_cannot_be_kept_by_declining(most):
    with pytest.raises(AssertionError, match="0 of the 12 planted problems"):
        check_backend(Picky(most))


def test_the_report_says_what_was_declined():
    report = small_problems(Picky(3))
    assert "predictions (parity 1)" in report.answered
    assert set(report.declined.values()) >= {"too many functions"}


def test_the_contract_catches_bounds_that_miss(monkeypatch):
    from localicl.learners import answers

    monkeypatch.setattr(answers, "_UNDERFLOW", -1e-12)
    with pytest.raises(AssertionError, match="bounds"):
        small_problems(need("prune"))
