"""Build each executed .ipynb and its figures from its .py, the same bytes every time."""

import os
import re
import time
from pathlib import Path

import nbformat

from compendium import pairs, paths, provenance
from compendium.execute import execute
from confdist.workers import run_tasks

_STARTED_AS = re.compile(r"""(?m)^\w+ = compendium\.start\(["'](.+?)["']""")


def build_all(names: list[str], n_jobs: int, stale_only: bool = False) -> bool:
    """Build the named notebooks, or all of them. Returns whether all were built."""
    scripts = list(dict.fromkeys(map(paths.find_script, names))) or paths.scripts()
    if stale_only:
        files = provenance.Files()
        scripts = [each for each in scripts if files.staleness(each.stem, pairs.read_built(each))]
    if not scripts:
        print("Nothing is stale.")
    succeeded = True
    for built, message in run_tasks(_try_build, scripts, n_jobs=n_jobs, threads=True):
        print(message, flush=True)
        succeeded &= built
    return succeeded


def _try_build(script: Path) -> tuple[bool, str]:
    started = time.perf_counter()
    try:
        build(script)
    except ValueError as error:
        return False, f"FAILED {script.stem}: {error}"
    return True, f"built {script.stem} in {time.perf_counter() - started:.0f} s"


def build(script: Path) -> None:
    """Execute one .py. Its .ipynb and figures are replaced only if every cell succeeds."""
    pairs.check_no_edit_is_lost(script)
    source = pairs.read_script(script)
    # A copy that kept its original's name would replace that notebook's figures.
    for name in _STARTED_AS.findall(script.read_text("utf-8")):
        if paths.unnumbered(name) != paths.unnumbered(script.name):
            raise ValueError(f"It calls compendium.start with {name!r}; use {script.stem[3:]!r}.")
    defaults = repr(pairs.parameters(source))  # as JSON, JupyterLab would save 1.0 as 1
    notebook, files, made, failure = execute(source)
    if failure:
        raise ValueError(failure)
    figures = {Path(name).name: files[name] for name in files if Path(name).match("figures/*.png")}
    made["figures"] = {name: provenance.sha256([image]) for name, image in figures.items()}
    made["outputs"] = provenance.digest(pairs.outputs(notebook))

    pairs.check_no_edit_is_lost(script)  # it may have been saved while the cells ran
    earlier = pairs.read_built(script)
    # The pins do not fix Python. If it alone is new, the old record still holds, and stays.
    python = pairs.made(earlier).get("packages", {}).get("python")
    if (same := made | {"packages": made["packages"] | {"python": python}}) == pairs.made(earlier):
        made = same
    stamp = {"format": pairs.FORMAT, "cells": pairs.cells_hash(source), "defaults": defaults}
    notebook.metadata = {"kernelspec": pairs.KERNEL, "language_info": {"name": "python"}}
    notebook.metadata["compendium"] = stamp | {"figures": list(figures), "provenance": made}
    if earlier:
        pairs.keep_metadata(earlier, notebook)
    for name in set(pairs.stamp(earlier).get("figures", [])) - set(figures):
        (paths.FIGURES / Path(name).name).unlink(missing_ok=True)
    for name, image in figures.items():
        paths.replace_file(paths.FIGURES / name, image)
    built = script.with_suffix(".ipynb")
    paths.replace_file(built, nbformat.writes(nbformat.from_dict(notebook)) + "\n")
    # JupyterLab refuses a pair whose .ipynb is the newer file, if so much as a blank line differs.
    os.utime(built, ns=(script.stat().st_atime_ns, script.stat().st_mtime_ns))
