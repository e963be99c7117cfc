"""Perform one run, here or on another machine, and hand back its files."""

import functools
import hashlib
import json
import platform
import subprocess
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import nbformat

from compendium import pairs, paths
from compendium.batch.spec import Plan
from compendium.execute import execute

PACKAGES = ("formulaic", "ipykernel", "matplotlib", "numpy", "pandas", "papermill", "scipy")


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    failure: str | None
    files: dict[str, bytes]
    provenance: dict[str, Any]


def code_hashes(notebook: str) -> dict[str, str]:
    """Hashes of the code that a run executes: the notebook's cells, and both packages."""
    files = (
        path for name in ("compendium", "confdist") for path in (paths.LIB / name).rglob("*.py")
    )
    library = sorted(
        (path.relative_to(paths.LIB).as_posix(), paths.file_hash(path)) for path in files
    )
    return {
        "notebook": pairs.script_hash(paths.find_script(notebook)),
        "library": hashlib.sha256(json.dumps(library).encode()).hexdigest(),
    }


def perform(task: tuple[Plan, dict[str, str]]) -> Outcome:
    """Run a plan, given the hashes of the code that it should run. Failures are returned."""
    plan, code = task
    provenance = {"code": code, **_environment(), "inputs": {}}
    try:
        if code_hashes(plan.notebook) != code:
            raise ValueError(
                "the notebook or the library is not the one that the batch began with. Give every "
                "worker the same copy of both, and run the command again."
            )
        failure, files, provenance["inputs"] = _execute(plan)
    except Exception as error:  # whatever stops this run must not stop the others
        failure, files = f"{type(error).__name__}: {error}", {}
    return Outcome(plan, failure, files, provenance)


def _execute(plan: Plan) -> tuple[str | None, dict[str, bytes], dict[str, str]]:
    named = [value for name, value in plan.parameters.items() if name.endswith("_file") and value]
    inputs = {file: paths.file_hash(paths.resolve(file)) for file in named}
    source = pairs.read_script(paths.find_script(plan.notebook))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        notebook, failure = execute(source, folder, plan.given)
        files = {
            path.relative_to(folder).as_posix(): path.read_bytes()
            for path in sorted(folder.rglob("*"))
            if path.is_file()
        }
    inputs |= json.loads(files.pop("inputs.json", "{}"))
    if failure:
        files = {}  # what a run recorded before it failed is not a result
    files[f"{plan.notebook}.ipynb"] = nbformat.writes(notebook).encode()
    return failure, files, inputs


def _environment() -> dict[str, Any]:
    changes = _git("status", "--porcelain", "--", "lib", "notebooks", "data")
    return {
        "commit": _git("rev-parse", "HEAD"),
        "uncommitted_changes": None if changes is None else bool(changes),
        "packages": _versions(),
    }


@functools.cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{p: metadata.version(p) for p in PACKAGES}}


def _git(*arguments: str) -> str | None:
    """Git's answer, or None for a copy of the project that is not a clone."""
    if not (paths.ROOT / ".git").exists():
        return None
    command = ["git", "--no-optional-locks", "-C", str(paths.ROOT), *arguments]
    try:
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
