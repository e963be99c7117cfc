"""Build each executed .ipynb and its figures from its .py, the same bytes every time."""

import os
import tempfile
import time
from pathlib import Path

import nbformat

from compendium import pairs, paths
from compendium.execute import execute
from confdist.workers import run_tasks


def build_all(names: list[str], n_jobs: int) -> bool:
    """Build the named notebooks, or all of them. Returns whether all were built."""
    scripts = list(dict.fromkeys(map(paths.find_script, names))) or paths.scripts()
    succeeded = True
    for built, message in run_tasks(_try_build, scripts, n_jobs=n_jobs, threads=True):
        print(message, flush=True)
        succeeded &= built
    return succeeded


def _try_build(script: Path) -> tuple[bool, str]:
    started = time.perf_counter()
    try:
        build(script)
    except (SyntaxError, ValueError) as error:
        return False, f"FAILED {script.stem}: {error}"
    return True, f"built {script.stem} in {time.perf_counter() - started:.0f} s"


def build(script: Path) -> None:
    """Execute one .py. Its .ipynb and figures are replaced only if every cell succeeds."""
    pairs.check_no_edit_is_lost(script)
    source = pairs.read_script(script)
    stamp = {
        "format": pairs.FORMAT,
        "cells": pairs.cells_hash(source),
        "defaults": pairs.parameters(source),
    }
    with tempfile.TemporaryDirectory() as folder:
        notebook, failure = execute(source, Path(folder))
        if failure:
            raise ValueError(failure)
        figures = {path.name: path.read_bytes() for path in Path(folder).glob("figures/*.png")}
    notebook.metadata = {
        "kernelspec": pairs.KERNEL,
        "language_info": {"name": "python"},
        "compendium": {**stamp, "figures": sorted(figures)},
    }

    pairs.check_no_edit_is_lost(script)  # it may have been saved while the cells ran
    if earlier := pairs.read_built(script):
        pairs.keep_metadata(earlier, notebook)
    for name in set(pairs.stamp(earlier).get("figures", [])) - set(figures):
        (paths.FIGURES / Path(name).name).unlink(missing_ok=True)
    paths.FIGURES.mkdir(exist_ok=True)
    for name, image in figures.items():
        paths.replace_file(paths.FIGURES / name, image)
    built = script.with_suffix(".ipynb")
    paths.replace_file(built, nbformat.writes(nbformat.from_dict(notebook)) + "\n")
    # JupyterLab refuses a pair whose .ipynb is the newer file, if so much as a blank line differs.
    times = script.stat()
    os.utime(built, ns=(times.st_atime_ns, times.st_mtime_ns))
