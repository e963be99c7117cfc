"""The committed notebooks: in step with their sources, and giving the same outputs when rerun."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys

import nbformat
import pytest
from jupytext import TextFileContentsManager
from nbformat.sign import MemorySignatureStore, NotebookNotary

from compendium import pairs, paths
from compendium.execute import execute

each_notebook = pytest.mark.parametrize("script", paths.scripts(), ids=lambda path: path.stem)
#: As `pairs.skip_slow_import` does, leave out a module that takes over a second to load.
PYTEST = "import sys, pytest; sys.modules['rfc3987_syntax'] = None; sys.exit(pytest.main())"


def nbval(notebook, scratch):
    """Rerun a notebook, comparing every output but the pixels of figures."""
    (scratch / "pytest.ini").touch()
    environment = {**os.environ, paths.OUTPUT_VARIABLE: str(scratch)}
    environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    environment.pop("MPLBACKEND", None)
    options = ["-p", "nbval.plugin", "--nbval", "--nbval-current-env", "-p", "no:cacheprovider"]
    command = [sys.executable, "-c", PYTEST, "-c", scratch / "pytest.ini", *options, notebook]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def code_cells(notebook):
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


@each_notebook
def test_a_rerun_gives_the_stored_outputs(script, tmp_path):
    result = nbval(script.with_suffix(".ipynb"), tmp_path)
    assert result.returncode == 0, result.stdout
    assert f" {len(code_cells(pairs.read_built(script)))} passed" in result.stdout


def test_the_canary_fails(tmp_path):
    """One falsified digit in a real notebook must fail that cell, and no other."""
    notebook = pairs.read_built(paths.find_script("normal_mean"))
    outputs = [output for cell in code_cells(notebook) for output in cell["outputs"]]
    data = next(output["data"] for output in outputs if "text/html" in output.get("data", {}))
    data["text/plain"] = re.sub(
        r"(?<=\.)\d", lambda digit: str(9 - int(digit[0])), "".join(data["text/plain"]), count=1
    )
    (tmp_path / "canary.ipynb").write_text(json.dumps(notebook))
    result = nbval(tmp_path / "canary.ipynb", tmp_path)
    assert " 1 failed" in result.stdout and "Cell outputs differ" in result.stdout


@each_notebook
def test_the_pair_agrees(script):
    built = pairs.read_built(script)
    assert built, "run `make`"
    assert pairs.cells_hash(built) == pairs.script_hash(script) == pairs.stamp(built)["cells"]


@each_notebook
def test_jupyterlab_opens_the_pair_whichever_file_is_newer(script, tmp_path):
    shutil.copy(paths.ROOT / "jupytext.toml", tmp_path)
    (tmp_path / "notebooks").mkdir()
    os.utime(shutil.copy(script, tmp_path / "notebooks"), (0, 0))
    shutil.copy(script.with_suffix(".ipynb"), tmp_path / "notebooks")
    notary = NotebookNotary(store_factory=MemorySignatureStore, secret=b"test")
    lab = TextFileContentsManager(root_dir=str(tmp_path), notary=notary)
    opened = lab.get(f"notebooks/{script.stem}.ipynb")
    assert pairs.stamp(opened["content"]) == pairs.stamp(pairs.read_built(script))


@each_notebook
def test_no_cell_escapes_comparison(script):
    notebook = pairs.read_built(script)
    cells = code_cells(notebook)
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert notebook["metadata"]["kernelspec"]["name"] == "python3"
    assert sum("parameters" in cell["metadata"].get("tags", []) for cell in cells) == 1
    for cell in cells:
        written = json.dumps([cell["source"], cell["metadata"]])
        assert not re.search(r"nbval[-_]|pytest_validate|raises-exception", written, re.IGNORECASE)
        assert all(output.get("name") != "stderr" for output in cell["outputs"])


def test_every_notebook_and_figure_has_its_source():
    scripts = paths.scripts()
    assert {path.stem for path in paths.NOTEBOOKS.glob("*.ipynb")} == {s.stem for s in scripts}
    drawn = [name for s in scripts for name in pairs.stamp(pairs.read_built(s))["figures"]]
    assert sorted(path.name for path in paths.FIGURES.glob("*.png")) == sorted(drawn)


def things_to_try(script):
    """Each exercise's question, and the code of its solution."""
    text = pairs.read_script(script).cells[-1].source.partition("## Things to try")[2]
    items = [item.partition("<details>") for item in re.split(r"(?m)^\*\*\d+\.\*\*", text)[1:]]
    return [
        (question, "".join(re.findall(r"(?s)```python\n(.*?)```", solution)))
        for question, _, solution in items
    ]


@pytest.mark.slow
@each_notebook
def test_each_thing_to_try_works(script):
    """Run the notebook with the parameters that a question sets, and then its solution.

    A file of the same name in claims/ checks what the notebook's text says of its defaults.
    """
    names = pairs.parameters(pairs.read_script(script))
    runs = {}
    for question, code in things_to_try(script):
        settings = re.findall(r"`(\w+)\s+=\s+([^`]+)`", question)
        given = {name: ast.literal_eval(value) for name, value in settings if name in names}
        runs.setdefault(json.dumps(given), []).append(code)
    assert runs
    claims = paths.ROOT / "tests" / "claims" / script.name
    if claims.exists():
        runs.setdefault("{}", []).append(claims.read_text("utf-8"))
    for given, solutions in runs.items():
        notebook = pairs.read_script(script)
        # In a copy of the namespace, so that no solution leans on another.
        sources = [f"exec({code!r}, dict(globals()))" for code in solutions]
        notebook.cells += map(nbformat.v4.new_code_cell, sources)
        executed, _, _, failure = execute(notebook, json.loads(given))
        assert failure is None, f"With {given}, {failure}"
        assert '"name": "stderr"' not in json.dumps(executed), f"With {given}, there is a warning."


@each_notebook
def test_each_thing_to_try_has_a_solution(script):
    exercises = things_to_try(script)
    assert exercises
    assert all("assert " in code for _, code in exercises)


@each_notebook
def test_checks_and_plots_are_folded_under_a_title(script):
    for cell in code_cells(pairs.read_built(script)):
        source = "".join(cell["source"])
        if "hide-input" in cell["metadata"].get("tags", []):
            assert source.startswith("# ") and cell["metadata"]["jupyter"]["source_hidden"], source
        else:
            assert not re.search(r"(?m)^\s*assert |run\.(record|figure|at_defaults)", source), (
                source
            )


@each_notebook
def test_a_result_comes_early(script):
    lines = 0
    for cell in code_cells(pairs.read_built(script)):
        if not {"hide-input", "parameters"} & set(cell["metadata"].get("tags", [])):
            lines += sum(bool(line.strip()) for line in "".join(cell["source"]).splitlines())
        if cell["outputs"]:
            break
    assert lines <= 20
