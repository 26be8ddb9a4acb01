"""The architecture, as rules on imports."""

import ast
from graphlib import TopologicalSorter

from conftest import ROOT

SOLVERS = {
    "pyganak",
    "py_d4",
    "pyapproxmc",
    "highspy",
    "localicl_backends",
    "pysat.solvers",
    "pysat.examples",
}
LAYERS = [
    "errors",
    "caching",
    "arrays",
    "numbers",
    "runtime",
    "model",
    "compile",
    "linear",
    "formats",
    "engine",
    "learners",
    "experiments",
    "tasks",
    "warmup",
    "campaigns",
]


def imports(node):
    """All that a module imports when it runs, within functions too."""
    if isinstance(node, ast.ImportFrom):
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


GRAPH = {
    ".".join(path.relative_to(top.parent).with_suffix("").parts): set(imports(ast.parse(path.read_text())))
    for top in (ROOT / "localicl", ROOT / "backends" / "localicl_backends")
    for path in top.rglob("*.py")
}


def test_localicl_imports_no_solver():
    assert {
        name: used & SOLVERS
        for name, used in GRAPH.items()
        if name.startswith("localicl.") and used & SOLVERS
    } == {}


def test_there_are_no_cycles():
    assert GRAPH.keys() <= set(TopologicalSorter(GRAPH).static_order())


def test_each_layer_imports_only_those_before_it():
    def layer(name):
        return LAYERS.index(name.split(".")[1]) if name.split(".")[1] in LAYERS else len(LAYERS)

    ours = {name for name in GRAPH if name.startswith("localicl.")}
    assert [(name, used) for name in ours for used in GRAPH[name] & ours if layer(used) > layer(name)] == []
