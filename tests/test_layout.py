"""The library's imports run one way, and each of its files has a name of its own."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

LIB = Path(__file__).parents[1] / "lib"
MODULES = {
    ".".join(path.relative_to(LIB).with_suffix("").parts).removesuffix(".__init__"): path
    for path in LIB.rglob("*.py")
}
#: From the bottom up. The files directly in `confdist` share the layer of `sources`.
LAYERS = ["_numerics", "sources", "likelihood", "methods", "fits", "models", "regions"]


def imports(path):
    """The library's modules that a file imports, inside functions too."""
    found = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            found |= {name if name in MODULES else node.module for name in names}
        elif isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
    return found & set(MODULES)


GRAPH = {name: imports(path) for name, path in MODULES.items()}


def layer(name):
    package = name.split(".")[1]
    return LAYERS.index(package if package in LAYERS else "sources")


def test_there_are_no_import_cycles():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(MODULES)


def test_no_module_imports_from_a_layer_above_it():
    inner = {name: used for name, used in GRAPH.items() if name.startswith("confdist.")}
    upwards = [(a, b) for a, used in inner.items() for b in used if layer(b) > layer(a)]
    assert not upwards


def test_no_two_files_share_a_name():
    names = Counter(path.name for path in MODULES.values() if path.name != "__init__.py")
    assert names.most_common(1)[0][1] == 1, names.most_common(3)
