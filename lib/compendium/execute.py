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
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from papermill.engines import NotebookExecutionManager, papermill_engines
from papermill.parameterize import parameterize_notebook

from compendium import paths, provenance
from compendium.pairs import Notebook

# Notebooks run side by side, and a sum's rounding must not depend on the number of threads.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
INLINE_FIGURES = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}

# Processes of `compendium.kernel` that wait for a request, by working copy.
_idle: dict[Path, list["subprocess.Popen[bytes]"]] = {}


class Execution(NamedTuple):
    """The executed notebook, a message that names any cell that failed, and what made it."""

    notebook: Notebook
    failure: str | None
    provenance: provenance.Record


def execute(
    source: Notebook,
    folder: Path,
    parameters: Mapping[str, Any] | None = None,
    variables: Mapping[str, str] | None = None,
) -> Execution:
    """Run a notebook, with its figures and results going to `folder`.

    Without `parameters` this is a build, which sets the defaults. `variables` are added to the
    kernel's environment.
    """
    environment = {**os.environ, **ONE_THREAD, **INLINE_FIGURES, **(variables or {})}
    environment[paths.OUTPUT_VARIABLE] = str(folder.resolve())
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
    died = False
    # A socket's path is limited to about 100 bytes, which a long TMPDIR would use up.
    short = os.name != "posix" or len(os.fsencode(tempfile.gettempdir())) < 70
    with tempfile.TemporaryDirectory(dir=None if short else "/tmp") as private:
        with _new_kernel(Path(private), environment) as kernel:
            try:
                engine = papermill_engines.get_engine(None)
                engine.execute_managed_notebook(manager, "python3", km=kernel, record_timing=False)
            except DeadKernelError:
                died = True
        made = provenance.record(source, Path(private, "log"))
    failure = _failure(manager.nb, died)
    for number, cell in enumerate(manager.nb.cells):  # keep nothing that varies between runs
        cell.id = f"cell-{number}"
        if cell.cell_type == "code":
            cell.outputs = _join_streams(cell.outputs)
        cell.metadata.pop("papermill", None)
        if not cell.metadata.get("tags"):
            cell.metadata.pop("tags", None)
    del manager.nb.metadata["papermill"]
    return Execution(manager.nb, failure, made)


class _Client(AsyncKernelClient):
    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """Wait until outputs get through. Jupyter's own version then idles for 0.2 s."""
        while not await self.iopub_channel.msg_ready() and await self.is_alive():
            self.kernel_info()
            await asyncio.sleep(0.005)


class _RunningKernel(AsyncKernelManager):
    """What papermill needs to know of a kernel that it did not start."""

    has_kernel = True
    pid: int
    connection: _Client

    def client(self, **options: Any) -> Any:
        return self.connection

    async def _async_is_alive(self) -> bool:
        return psutil.pid_exists(self.pid)

    is_alive = _async_is_alive


@contextlib.contextmanager
def _new_kernel(private: Path, environment: dict[str, str]) -> Iterator[_RunningKernel]:
    file = str(private / "connection.json")
    arguments = ["-f", file, "--HistoryManager.hist_file=:memory:"]
    if os.name == "posix":  # other users of this machine could listen to a TCP port
        arguments += ["--transport=ipc", f"--ip={private}/k"]
    request = {"arguments": arguments, "environment": environment, "log": str(private / "log")}
    kernel, idle = _RunningKernel(), _idle.setdefault(paths.ROOT, [])
    try:
        server = idle.pop()
        kernel.pid = _ask(server, request)
    except (IndexError, ValueError):  # none is waiting, or the one that was has ended
        server = _start_server(environment)
        kernel.pid = _ask(server, request)
    kernel.connection = _Client(parent=kernel)
    kernel.connection.load_connection_file(file)
    try:
        yield kernel
    except BaseException:
        with contextlib.suppress(psutil.Error):
            psutil.Process(kernel.pid).kill()
        raise
    finally:
        kernel.connection.stop_channels()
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


def _ask(server: "subprocess.Popen[bytes]", request: dict[str, Any]) -> int:
    """The process id of a new kernel."""
    if reply := _send(server, json.dumps(request)).strip():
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


def _failure(notebook: Notebook, died: bool) -> str | None:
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
