"""Perform one run, here or on another machine, and hand back its files."""

import json
import shutil
import subprocess
from typing import NamedTuple

import nbformat

from compendium import pairs, parameters, paths, provenance
from compendium.batch.spec import Plan
from compendium.execute import execute


class Outcome(NamedTuple):
    plan: Plan
    failure: str | None
    files: dict[str, bytes]
    provenance: provenance.Record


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
    notebook, files, made, failure = execute(source, plan.given, **variables)
    files[f"{plan.notebook}.ipynb"] = nbformat.v4.writes(notebook).encode()
    made["inputs"] = inputs | made["inputs"]
    made["roles"] = {name: p.role for name, p in parameters.declared(source).items() if p.role}
    changes = _git("status", "--porcelain", "--", "lib", "toolkit", "notebooks", "data")
    made["commit"] = _git("rev-parse", "HEAD")
    made["uncommitted_changes"] = None if changes is None else bool(changes)
    return Outcome(plan, failure, files, made)


def _git(*arguments: str) -> str | None:
    """Git's answer, or None for a copy of the project that is not a clone."""
    if not (paths.ROOT / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "--no-optional-locks", *arguments]
    done = subprocess.run(command, cwd=paths.ROOT, capture_output=True, text=True)
    return None if done.returncode else done.stdout.strip()
