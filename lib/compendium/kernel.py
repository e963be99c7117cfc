"""The process in which notebooks run. `execute` starts it, and sends it requests.

It imports the scientific packages once, and then forks a new IPython kernel for each request. It
runs no notebook code itself, so no run can see an earlier one. Where there is no fork, as on
Windows, it becomes the kernel, and serves one request only.

A request is a line of JSON on standard input: a private folder for the kernel's connection and log,
and its environment. The kernel answers with its process id once it is ready, and stops at the next
empty line. An empty line in reply says that it has ended.
"""

import contextlib
import gc
import json
import os
import signal
import threading
import warnings
from io import FileIO

import numpy as np
import pandas as pd
from ipykernel.kernelapp import IPKernelApp

from compendium import pairs, provenance


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    for stream in (0, 1):  # a notebook must not reach the two pipes
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    log = provenance.FileLog()
    pairs.skip_slow_import()
    # What most notebooks need is imported here, once for all their kernels.
    import formulaic  # noqa: F401
    import ipykernel.debugger  # noqa: F401
    import jupytext  # noqa: F401
    import matplotlib.backends.backend_agg
    import matplotlib.pyplot  # noqa: F401
    import scipy.stats  # noqa: F401
    import tqdm  # noqa: F401

    import confdist  # noqa: F401

    gc.freeze()  # or else each kernel's first collection would copy all of this memory
    for line in filter(bytes.strip, requests):
        if log.is_outdated():  # the library was edited, so a new process must import it
            return
        child = os.fork() if hasattr(os, "fork") else 0
        if not child:
            try:
                _be_kernel(line, log, requests, replies)
            finally:
                os._exit(1)
        os.waitpid(child, 0)
        with contextlib.suppress(OSError):  # any processes that the notebook left behind
            os.killpg(child, signal.SIGKILL)
        replies.write(b"\n")


def _be_kernel(line: bytes, log: provenance.FileLog, requests: FileIO, replies: FileIO) -> None:
    private, environment = json.loads(line)
    if hasattr(os, "setsid"):
        os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    # Two things that these packages settle on import, as a newly started kernel would have them.
    np.random.seed()  # noqa: NPY002
    pd.set_option("display.max_columns", 20)
    # A warning's usual text names a temporary file, so no two runs would print the same.
    warnings.formatwarning = lambda message, kind, *_, **__: f"{kind.__name__}: {message}\n"  # type: ignore[assignment]
    # Other users of this machine could listen to a TCP port.
    transport = ["--transport=ipc", f"--ip={private}/k"] if os.name == "posix" else []
    app = IPKernelApp.instance()
    app.initialize([f"-f={private}/kernel.json", "--HistoryManager.hist_file=:memory:", *transport])
    log.write_to(f"{private}/log")

    def stop_when_asked() -> None:
        requests.read(1)  # also returns if the command that started this kernel is killed
        if app.shell:
            app.shell.user_ns.clear()  # closes any file that the notebook left open
        os._exit(0)

    threading.Thread(target=stop_when_asked, daemon=True).start()
    replies.write(b"%d\n" % os.getpid())
    app.start()
