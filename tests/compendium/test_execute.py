"""Kernels are forked from one warm process, and must be as good as newly started ones."""

import subprocess
import sys

import nbformat
import pytest

from compendium.execute import execute

SPOIL = """
import builtins, os, sys, warnings
import matplotlib as mpl, numpy as np, pandas as pd
import confdist
builtins.leaked = os.environ["LEAKED"] = confdist.normal = "yes"
np.seterr(all="raise"); np.random.seed(0); warnings.simplefilter("error")
mpl.rcParams["font.size"] = 30; pd.set_option("display.precision", 1)
os.chdir(os.sep); sys.path.clear()
"""
LOOK = """
import builtins, os, sys
import matplotlib.pyplot as plt, numpy as np, pandas as pd
import confdist
print(hasattr(builtins, "leaked"), os.environ.get("LEAKED"), callable(confdist.normal), np.geterr())
print(plt.rcParams["font.size"], "" in sys.path)
plt.figure(figsize=(1, 1)).add_subplot().plot([1, 2])
pd.DataFrame(np.ones((1, 30)) / 3)
"""


def notebook(*sources):
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


def outputs(source):
    return execute(notebook(source), {}).notebook.cells[0].outputs


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """The outputs of the `papermill` command's own new kernel."""
    folder = tmp_path_factory.mktemp("fresh")
    nbformat.write(notebook(LOOK), folder / "in.ipynb")
    command = [sys.executable, "-m", "papermill", "in.ipynb", "out.ipynb"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return nbformat.read(folder / "out.ipynb", 4).cells[0].outputs


def shown(outputs):
    return "".join(o.get("text", "") for o in outputs), [o.data for o in outputs if "data" in o]


@pytest.mark.parametrize("ending", ["", "1 / 0", "os._exit(1)"])
def test_a_run_never_sees_an_earlier_one(fresh, ending):
    assert bool(execute(notebook(SPOIL, ending or "pass"), {}).failure) == bool(ending)
    assert shown(outputs(LOOK)) == shown(fresh)


def test_unseeded_draws_differ_between_runs():
    source = "import random, numpy as np; print(random.random(), np.random.random())"
    one, other = (outputs(source)[0].text.split() for _ in range(2))
    assert not set(one) & set(other)


def test_a_file_left_open_is_written(tmp_path):
    outputs(f"file = open({str(tmp_path / 'mine')!r}, 'w'); file.write('kept')")
    assert (tmp_path / "mine").read_text() == "kept"
