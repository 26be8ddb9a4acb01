"""`warm_up` leaves nothing to compile."""

import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest

import localicl as li
import localicl_backends
from conftest import ROOT, need
from localicl.engine.config import resolve
from localicl.runtime import kernels, worker
from localicl.testing import check_problem, random_problem


def import_all():
    for package in (li, localicl_backends):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith(("__main__", "jit.compiler")):
                import_module(module.name)


def name_of(function):
    return f"{function.__module__}.{function.__name__}"


def report_on_warming_up():
    li.warm_up()
    import_all()
    print("missed:", [name_of(kernel.interpreted) for kernel in kernels.defined if not kernel.codes])
    print("workers:", len(worker._alive))
    before = {kernel: len(kernel.codes) for kernel in kernels.defined}
    with kernels.tier("compiled"):
        for seed in range(30):
            check_problem(resolve("auto"), random_problem(seed))
    print("late:", [name_of(each.interpreted) for each, count in before.items() if len(each.codes) > count])
    print("numba:", "numba" in sys.modules)


@pytest.mark.skipif(not kernels._has_llvm(), reason="numba is not installed")
def test_warming_up_reaches_every_kernel():
    """If it names a kernel of yours, add a job that reaches it to localicl/warmup.py."""
    need("d4")
    code = "import test_warmup; test_warmup.report_on_warming_up()"
    report = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "tests", text=True)
    assert report.splitlines() == ["missed: []", "workers: 0", "late: []", "numba: False"]
