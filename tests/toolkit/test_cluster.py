"""The tests that need a running cluster share one with the batches, in tests/compendium."""

import socket

import dask
import pytest

from confdist.workers import run_tasks


def test_an_address_with_no_scheduler_is_named():
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ValueError, match=f"No Dask scheduler answers at '{address}'"):
            list(run_tasks(abs, [1], scheduler=address))
