"""Perform one run, here or on another machine, and hand back its files."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat

from compendium import pairs, parameters, paths, provenance
from compendium.batch.spec import Plan
from compendium.execute import execute


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    failure: str | None
    files: dict[str, bytes]
    provenance: dict[str, Any]


def perform(plan: Plan) -> Outcome:
    """Run a plan. Failures are returned, since whatever stops this run must not stop the others."""
    try:
        return _execute(plan)
    except Exception as error:
        return Outcome(plan, f"{type(error).__name__}: {error}", {}, {})


def _execute(plan: Plan) -> Outcome:
    source = pairs.read_script(paths.find_script(plan.notebook))
    if pairs.parameters(source) | plan.given != plan.parameters:
        raise ValueError("A default has changed since the batch began. Run the command again.")
    identity = f"Run {plan.name} of {plan.notebook}, with {json.dumps(plan.given)}"
    variables = {paths.FIGURES_VARIABLE: plan.figures, paths.IDENTITY_VARIABLE: identity[:2000]}
    named = [value for name, value in plan.parameters.items() if name.endswith("_file") and value]
    inputs = {file: provenance.file_hash(paths.resolve(file)) for file in named}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        notebook, failure, made = execute(source, folder, plan.given, variables)
        # What a run recorded before it failed is not a result.
        found = [] if failure else filter(Path.is_file, sorted(folder.rglob("*")))
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}
    files[f"{plan.notebook}.ipynb"] = nbformat.v4.writes(notebook).encode()
    changes = _git("status", "--porcelain", "--", "lib", "toolkit", "notebooks", "data")
    made |= {
        "inputs": inputs | made["inputs"],
        "roles": {name: p.role for name, p in parameters.declared(source).items() if p.role},
        "commit": _git("rev-parse", "HEAD"),
        "uncommitted_changes": None if changes is None else bool(changes),
    }
    return Outcome(plan, failure, files, made)


def _git(*arguments: str) -> str | None:
    """Git's answer, or None for a copy of the project that is not a clone."""
    if not (paths.ROOT / ".git").exists():
        return None
    command = ["git", "--no-optional-locks", "-C", str(paths.ROOT), *arguments]
    try:
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
