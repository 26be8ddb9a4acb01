import pytest

import localicl as li
from conftest import EXPECTED, need, script
from localicl.engine.registry import entries
from localicl.testing import CHECKS, check_backend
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
