"""Execute a notebook through papermill, in a new kernel of this environment."""

import asyncio
import atexit
import contextlib
import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import papermill
import psutil
from jupyter_client.asynchronous.client import AsyncKernelClient
from nbclient.exceptions import DeadKernelError
from papermill.engines import NotebookExecutionManager, papermill_engines
from papermill.parameterize import parameterize_notebook

from compendium import pairs, paths, provenance

# Notebooks run side by side, and a sum's rounding must not depend on the number of threads.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
INLINE_FIGURES = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}

# Processes of `compendium.kernel` that wait for a request, by working copy.
_idle: dict[Path, list["subprocess.Popen[bytes]"]] = {}


class Execution(NamedTuple):
    """A run's notebook, the files that it saved, what made it, and a message if a cell failed."""

    notebook: pairs.Notebook
    files: dict[str, bytes]
    provenance: provenance.Record
    failure: str | None


def execute(
    source: pairs.Notebook, parameters: Mapping[str, Any] | None = None, **variables: str
) -> Execution:
    """Run a notebook. Without `parameters` this is a build, which sets the defaults.

    `variables` are added to the kernel's environment.
    """
    environment = {**os.environ, **ONE_THREAD, **INLINE_FIGURES, **variables}
    if parameters is None:
        environment[paths.BUILD_VARIABLE] = "1"
    elif '"' in json.dumps(list(parameters.values())):
        # Specs get shared, and a notebook may paste any of their text into a formula.
        environment["CONFDIST_PLAIN_FORMULAS"] = "1"

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    notebook = papermill.iorw.load_notebook_node(source)
    if parameters:
        notebook = parameterize_notebook(notebook, dict(parameters), kernel_name="python3")
    manager = NotebookExecutionManager(notebook, progress_bar=False)
    manager.notebook_start()
    engine, died = papermill_engines.get_engine(None), True
    # A socket's path is limited to about 100 bytes, which a long TMPDIR would use up.
    short = os.name != "posix" or len(os.fsencode(tempfile.gettempdir())) < 70
    with tempfile.TemporaryDirectory(dir=None if short else "/tmp") as private:
        out = Path(private, "out")
        out.mkdir()
        environment[paths.OUTPUT_VARIABLE] = str(out)
        with _new_kernel(private, environment) as kernel, contextlib.suppress(DeadKernelError):
            engine.execute_managed_notebook(manager, "python3", km=kernel, record_timing=False)
            died = False
        made, failure = provenance.record(source, Path(private, "log")), _failure(notebook, died)
        # What a run saved before it failed is not a result.
        saved = [] if failure else filter(Path.is_file, sorted(out.rglob("*")))
        files = {path.relative_to(out).as_posix(): path.read_bytes() for path in saved}
    for number, cell in enumerate(notebook.cells):  # keep nothing that varies between runs
        cell.id = f"cell-{number}"
        if cell.cell_type == "code":
            cell.outputs = _join_streams(cell.outputs)
        del cell.metadata["papermill"]
        if not cell.metadata.get("tags"):
            cell.metadata.pop("tags", None)
    del notebook.metadata["papermill"]
    return Execution(notebook, files, made, failure)


class _Kernel(AsyncKernelClient):
    """A connection to a running kernel. papermill also takes it for that kernel's manager."""

    has_kernel = True
    pid: int

    def client(self) -> "_Kernel":
        return self

    async def is_alive(self) -> bool:  # type: ignore[override]
        return psutil.pid_exists(self.pid)

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """Wait until outputs get through. Jupyter's own version then idles for 0.2 s."""
        while not await self.iopub_channel.msg_ready() and await self.is_alive():
            self.kernel_info()
            await asyncio.sleep(0.005)


@contextlib.contextmanager
def _new_kernel(private: str, environment: dict[str, str]) -> Iterator[_Kernel]:
    request = json.dumps([private, environment])
    kernel, idle = _Kernel(), _idle.setdefault(paths.ROOT, [])
    try:
        server = idle.pop()
        kernel.pid = _ask(server, request)
    except (IndexError, ValueError):  # none is waiting, or the one that was has ended
        server = _start_server(environment)
        kernel.pid = _ask(server, request)
    kernel.load_connection_file(f"{private}/kernel.json")
    try:
        yield kernel
    except BaseException:
        with contextlib.suppress(psutil.Error):
            psutil.Process(kernel.pid).kill()
        raise
    finally:
        kernel.stop_channels()
        _send(server, "")
        idle.append(server)


@atexit.register
def _stop_idle_servers() -> None:
    for servers in _idle.values():
        for server in servers:
            server.kill()
            server.communicate()


def _start_server(environment: dict[str, str]) -> "subprocess.Popen[bytes]":
    # As in ipykernel's own launcher, a file beside the notebooks must not hide a package.
    program = "import sys; sys.path = [*filter(None, sys.path)]; import compendium.kernel"
    # Cells' errors arrive as outputs; the process's own stderr has only noise.
    return subprocess.Popen(
        [sys.executable, "-c", f"{program}; compendium.kernel.serve()"],
        cwd=paths.NOTEBOOKS,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _ask(server: "subprocess.Popen[bytes]", request: str) -> int:
    """The process id of a new kernel."""
    if reply := _send(server, request).strip():
        return int(reply)
    server.communicate()
    raise ValueError("The kernel did not start. Check that confdist[notebooks] is installed.")


def _send(server: "subprocess.Popen[bytes]", line: str) -> bytes:
    assert server.stdin and server.stdout
    with contextlib.suppress(OSError):  # a server that has ended gives an empty reply
        server.stdin.write(f"{line}\n".encode())
        server.stdin.flush()
    return server.stdout.readline()


def _join_streams(outputs: list[Any]) -> list[Any]:
    """The kernel cuts printed text into pieces by the clock; join them again."""
    joined: list[Any] = []
    for output in outputs:
        if joined and output.output_type == "stream" and joined[-1].get("name") == output.name:
            joined[-1].text += output.text
        else:
            joined.append(output)
    return joined


def _failure(notebook: pairs.Notebook, died: bool) -> str | None:
    code = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    started = [cell for cell in code if cell.metadata.papermill["status"] != "pending"] or code
    for number, cell in enumerate(started, start=1):
        causes = [f"{o.ename}: {o.evalue}" for o in cell.outputs if o.output_type == "error"]
        if died and cell is started[-1]:
            causes.append("The kernel died; is memory short?")
        if cell.metadata.papermill["status"] == "failed":
            causes.append("It left no message.")
        if causes:
            source = "".join(f"    {line}\n" for line in cell.source.splitlines()[:12])
            return f"cell [{number}] failed:\n{source}  {causes[0]}"
    return None
