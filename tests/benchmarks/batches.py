"""Batches of 20 runs on one worker, beside a loop of `papermill` commands."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common import ROOT, duration

TITLE = "Batches"
HEADER = ["Notebook", "papermill", "With figures", "Ratio", "`figures: none`", "Ratio"]
RUNS = 20
# The loop's runs are alike, so it is timed on a few of them.
LOOPED = 5
NOTEBOOKS = ["start_here", "normal_mean", "laplace_signed_rank", "normal_circle"]


def seconds(*command, folder=ROOT):
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    start = time.perf_counter()
    command = [sys.executable, "-m", *map(str, command)]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def measure(name):
    """Time by the clock for each run, with all start-up included."""
    (notebook,) = ROOT.glob(f"notebooks/*_{name}.ipynb")
    levels = [round(0.8 + 0.008 * i, 3) for i in range(RUNS)]
    with tempfile.TemporaryDirectory() as scratch:
        spec, out = Path(scratch, "study.yml"), Path(scratch, "out.ipynb")
        spec.write_text(f"notebook: {name}\ngrid: {{level: {levels}}}")
        papermill = partial(seconds, "papermill", notebook, out, folder=notebook.parent)
        peer = sum(papermill("-p", "level", level) for level in levels[:LOOPED]) / LOOPED
        cells = [duration(peer)]
        for figures in ("png", "none"):
            options = "--jobs=1", f"--figures={figures}", f"--out={Path(scratch, figures)}"
            ours = seconds("compendium", "batch", spec, *options) / RUNS
            cells += [duration(ours), f"{peer / ours:.1f}×"]
    return cells


def rows():
    return [([name], partial(measure, name)) for name in NOTEBOOKS]
