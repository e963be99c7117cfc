"""The lowest versions that pyproject.toml allows really work."""

import os
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LOWEST = {
    each.name: next(bound.version for bound in each.specifier if bound.operator == ">=")
    for each in map(
        Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["plots"]
    )
}


def test_pandas_accepts_the_lowest_openpyxl():
    """pandas checks the version only when it opens a workbook, so no installer does."""
    wanted = [each for each in map(Requirement, requires("pandas")) if each.name == "openpyxl"]
    assert wanted
    assert all(LOWEST["openpyxl"] in each.specifier for each in wanted)


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="NumPy 2.0 has no wheels for this Python")
def test_the_manual_runs_on_the_lowest_versions(tmp_path):
    venv.create(tmp_path, with_pip=True)
    python = tmp_path / ("Scripts" if os.name == "nt" else "bin") / "python"
    pins = [f"{name}=={version}" for name, version in LOWEST.items()]
    subprocess.run([python, "-m", "pip", "install", "--quiet", "pytest", *pins], check=True)
    # Old versions warn about each other, which is no fault of ours.
    options = ["--noconftest", "-p", "no:cacheprovider", "-o", "filterwarnings=default"]
    packages = os.pathsep.join(str(ROOT / name) for name in ("lib", "toolkit"))
    subprocess.run(
        [python, "-m", "pytest", *options, "tests/test_docs.py"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": packages, "MPLBACKEND": "agg"},
        check=True,
    )
