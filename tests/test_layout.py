"""Imports run one way, and the toolkit keeps to the interface that the manual gives it."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import confdist as cd

ROOT = Path(__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in (ROOT / "lib", ROOT / "toolkit")
    for path in folder.rglob("*.py")
}
ARCHITECTURE = (ROOT / "docs" / "architecture.md").read_text("utf-8")
#: From the bottom up.
LAYERS = [
    ["_numerics", "extras", "tuning"],
    ["inputs", "progress", "workers"],
    ["core", "display"],
    ["sources"],
    ["links", "robustness"],
    ["likelihood"],
    ["methods"],
    ["fits"],
]


def imports(source):
    """The project's modules that some code imports, inside functions too, each with a name."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "Use absolute imports."
            for alias in node.names:
                whole = f"{node.module}.{alias.name}"
                found.add((whole, "") if whole in MODULES else (node.module, alias.name))
        elif isinstance(node, ast.Import):
            found |= {(alias.name, "") for alias in node.names}
    return {(module, name) for module, name in found if module in MODULES}


IMPORTS = {name: imports(path.read_text("utf-8")) for name, path in MODULES.items()}
GRAPH = {name: {module for module, _ in used} for name, used in IMPORTS.items()}
LIBRARY = [name for name in MODULES if name.startswith("confdist.")]


def package(name):
    return name.split(".")[0]


def layer(name):
    (place,) = (k for k, names in enumerate(LAYERS) if name.split(".")[1] in names)
    return place


def extension_modules():
    """The modules that the manual's table of the extension interface names."""
    section = ARCHITECTURE.split("| Folder | Modules |")[1].split("\n## ")[0]
    found = set()
    for folder, files in re.findall(r"^\| `(\w+)` \| (.*) \|$", section, re.MULTILINE):
        found.add(f"confdist.{folder}")
        found |= {f"confdist.{folder}.{file}" for file in re.findall(r"`(\w+)`", files)}
    return found


def undocumented(used):
    """The imports from `confdist` that are neither public nor documented for extensions."""
    allowed = {"confdist.progress", "confdist.tuning", "confdist.workers", *extension_modules()}
    return [
        (module, name)
        for module, name in used
        if package(module) == "confdist"
        and (name.startswith("_") or not (module in allowed or name in cd.__all__))
    ]


def test_there_are_no_import_cycles():
    # `confdist` offers the toolkit's names lazily, so that import is no part of a cycle.
    graph = GRAPH | {"confdist": {name for name in GRAPH["confdist"] if name in LIBRARY}}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_module_imports_from_a_layer_above_it():
    pairs = [(a, b) for a in LIBRARY for b in GRAPH[a] if b != "confdist"]
    assert not [(a, b) for a, b in pairs if b not in LIBRARY or layer(b) > layer(a)]


def test_the_library_mentions_the_toolkit_only_to_offer_its_names():
    """This reads the text, so that it also sees an import by `import_module`."""
    found = [name for name in LIBRARY if "confdist_toolkit" in MODULES[name].read_text("utf-8")]
    assert found == ["confdist.extras"]


def test_the_library_takes_no_name_from_its_own_front_page():
    """That would be a way round to the toolkit."""
    assert not [name for name in LIBRARY if "confdist" in GRAPH[name]]


def test_the_toolkit_uses_only_what_is_public_or_documented():
    used = {name: IMPORTS[name] for name in MODULES if package(name) == "confdist_toolkit"}
    assert not {name: found for name in used if (found := undocumented(used[name]))}


def test_an_undocumented_import_is_found():
    source = """
from confdist.likelihood.path import Path
from confdist.likelihood.profile import Profile, _DEGENERATE
from confdist.likelihood.model import Model
"""
    assert {name for _, name in undocumented(imports(source))} == {"Path", "_DEGENERATE"}


def test_the_manual_names_only_files_that_exist():
    assert extension_modules() <= set(MODULES)
    paths = [path.as_posix() for path in MODULES.values()]
    named = re.findall(r"`([\w/]+\.py)`", ARCHITECTURE)
    assert named
    assert not [name for name in named if not any(path.endswith(f"/{name}") for path in paths)]


def test_no_two_files_share_a_name():
    names = Counter(path.name for path in MODULES.values() if path.name != "__init__.py")
    assert names.most_common(1)[0][1] == 1, names.most_common(3)
