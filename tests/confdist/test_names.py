"""Every public name is seen by `dir`, by type checkers and in the API reference."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import confdist as cd

ROOT = Path(__file__).parents[2]


def test_dir_lists_every_name_and_each_exists():
    assert {"combine", "Combined", "Model", "links", "glm", "UserFit"} <= set(cd.__all__)
    assert set(cd.__all__) <= set(dir(cd))
    assert all(getattr(cd, name).__name__.endswith(name) for name in cd.__all__)
    assert not hasattr(cd, "gml")


def test_the_names_exported_to_type_checkers_are_the_public_ones():
    files = ["lib/confdist/__init__.py", "toolkit/confdist_toolkit/public.py"]
    trees = [ast.parse((ROOT / file).read_text("utf-8")) for file in files]
    aliases = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.alias)]
    assert sorted(alias.name for alias in aliases if alias.asname) == sorted(cd.__all__)


def test_the_api_reference_lists_every_name():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert set(re.findall(r"^\.\. auto\w+:: confdist\.(\w+)", page, re.M)) == set(cd.__all__)


def test_a_toolkit_name_says_when_the_toolkit_is_missing(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("confdist_toolkit.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "confdist_toolkit", None)
    with pytest.raises(ImportError, match=r"`pool` is part of the toolkit"):
        cd.pool([cd.normal(0, 1)])
    with pytest.raises(ImportError, match=r"`regions` is part of the toolkit"):
        from confdist import regions  # noqa: F401


@pytest.mark.slow
def test_mypy_knows_every_name_and_reports_a_misspelt_one():
    pytest.importorskip("mypy")
    lines = ["import confdist as cd", *(f"reveal_type(cd.{name})" for name in cd.__all__), "cd.gml"]
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "-c", "\n".join(lines)]
    settings = ["--config-file=", "--ignore-missing-imports", "--no-implicit-reexport"]
    paths = os.pathsep.join(["lib", "toolkit"])
    report = subprocess.run(
        [*command, *settings],
        cwd=ROOT,
        env=os.environ | {"MYPYPATH": paths},
        capture_output=True,
        encoding="utf-8",
    ).stdout
    types = re.findall(r'Revealed type is "(.*)"', report)
    assert len(types) == len(cd.__all__) and "Any" not in types, report
    assert report.count("error:") == 1 and '"gml"' in report, report
