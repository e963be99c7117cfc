"""Execute a notebook through papermill, in this environment's own kernel."""

import json
import logging
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from papermill.engines import NotebookExecutionManager, papermill_engines
from papermill.parameterize import parameterize_notebook

from compendium import paths
from compendium.pairs import Notebook

# Notebooks run side by side, and a sum's rounding must not depend on the number of threads.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def execute(
    notebook: Notebook, folder: Path, parameters: Mapping[str, Any] | None = None
) -> tuple[Notebook, str | None]:
    """Run a notebook, with its figures and results going to `folder`.

    Without `parameters` this is a build, which sets the defaults. Returns the executed notebook
    and, if a cell failed, a message that names the cell.
    """
    variables = {**os.environ, **ONE_THREAD, paths.OUTPUT_VARIABLE: str(folder.resolve())}
    variables.pop("MPLBACKEND", None)
    if parameters is None:
        variables[paths.BUILD_VARIABLE] = "1"
    elif '"' in json.dumps(list(parameters.values())):
        # Specs get shared, and a notebook may paste any of their text into a formula.
        variables["CONFDIST_PLAIN_FORMULAS"] = "1"

    sockets = tempfile.TemporaryDirectory()

    # The folder and variables go to the kernel alone, so that threads can run notebooks at once.
    class Kernel(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            if os.name == "posix":  # private sockets, where TCP kernels would race for ports
                options.update(transport="ipc", ip=f"{sockets.name}/kernel")
            # With no folders to search, a user-level kernel cannot stand in for this one.
            super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            # Cells' errors arrive as outputs; the process's own stderr has only shutdown noise.
            options.update(env=variables, cwd=paths.NOTEBOOKS, stderr=subprocess.DEVNULL)
            await super().start_kernel(**options)

    log = logging.getLogger("papermill")
    log.setLevel(logging.CRITICAL)
    notebook = papermill.iorw.load_notebook_node(notebook)
    if parameters:
        notebook = parameterize_notebook(notebook, dict(parameters), kernel_name="python3")
    manager = NotebookExecutionManager(notebook, progress_bar=False)
    manager.notebook_start()
    died = False
    try:
        papermill_engines.get_engine(None).execute_managed_notebook(
            manager, "python3", kernel_manager_class=Kernel, record_timing=False
        )
    except DeadKernelError:
        died = True
    finally:
        sockets.cleanup()
    failure = _failure(manager.nb, died)
    for number, cell in enumerate(manager.nb.cells):  # keep nothing that varies between runs
        cell.id = f"cell-{number}"
        if cell.cell_type == "code":
            cell.outputs = _join_streams(cell.outputs)
        cell.metadata.pop("papermill", None)
        if not cell.metadata.get("tags"):
            cell.metadata.pop("tags", None)
    del manager.nb.metadata["papermill"]
    return manager.nb, failure


def _join_streams(outputs: list[Any]) -> list[Any]:
    """The kernel cuts printed text into pieces by the clock; join them again."""
    joined: list[Any] = []
    for output in outputs:
        if joined and output.output_type == "stream" and joined[-1].get("name") == output.name:
            joined[-1].text += output.text
        else:
            joined.append(output)
    return joined


def _failure(notebook: Notebook, died: bool) -> str | None:
    code = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    for number, cell in enumerate(code, start=1):
        errors = [f"{o.ename}: {o.evalue}" for o in cell.outputs if o.output_type == "error"]
        if died and cell.metadata.papermill["status"] == "pending":
            return _describe(number - 1, code[number - 2], "The kernel died; is memory short?")
        if errors:
            return _describe(number, cell, errors[0])
    return _describe(len(code), code[-1], "The kernel died; is memory short?") if died else None


def _describe(number: int, cell: Any, cause: str) -> str:
    source = "".join(f"    {line}\n" for line in cell.source.splitlines()[:12])
    return f"cell [{number}] failed:\n{source}  {cause}"
