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
    "pysat.process",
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


def imports(node, for_types=False):
    """All that a module imports when it runs, within functions too, and perhaps also for its types."""
    if isinstance(node, ast.ImportFrom):
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif for_types or not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child, for_types)


TREES = {
    ".".join(path.relative_to(top.parent).with_suffix("").parts): ast.parse(path.read_text())
    for top in (ROOT / "localicl", ROOT / "backends" / "localicl_backends")
    for path in top.rglob("*.py")
}
GRAPH = {name: set(imports(tree)) for name, tree in TREES.items()}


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


def test_the_protocols_have_no_cycle_even_in_their_types():
    graph = {
        name: set(imports(tree, True)) for name, tree in TREES.items() if name.startswith("localicl.engine.")
    }
    assert graph.keys() <= set(TopologicalSorter(graph).static_order())


def test_no_engine_imports_another():
    """Only the list of `auto`'s defaults names engines, and only one of its stages an outside solver."""

    def folder(name):
        return name.split(".")[1] if name.startswith("localicl_backends.") else None

    crossings = {
        (name.removeprefix("localicl_backends."), folder(used))
        for name in GRAPH
        for used in GRAPH[name]
        if folder(name) and folder(used) not in (None, "shared", folder(name))
    }
    assert {pair for pair in crossings if pair[0] != "auto.__init__"} == {("auto.stages", "external")}


def test_each_backend_has_a_folder_and_each_engine_a_session():
    folders = {name.split(".")[1] for name in GRAPH if name.startswith("localicl_backends.")} - {"__init__"}
    assert all(f"localicl_backends.{folder}.__init__" in GRAPH for folder in folders)
    assert all(f"localicl_backends.{name}.session" in GRAPH for name in folders - {"shared", "external"})
