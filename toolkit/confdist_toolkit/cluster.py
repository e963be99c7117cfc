"""Run independent tasks on a Dask cluster, for `run_tasks`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from confdist.workers import WINDOW, Result, Task

# How long a Dask cluster may take to start its first worker.
WAIT_SECONDS = 60


def run_on_dask(
    function: Callable[[Task], Result], tasks: Iterator[Task], scheduler: str
) -> Iterator[Result]:
    """Not through joblib, which keeps the work at home when a cluster has only one thread."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise ValueError(
            "scheduler needs Dask; install the `dask` extra, or use n_jobs for local workers."
        ) from None
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {scheduler!r}; give the address that "
            "`dask scheduler` prints."
        ) from error
    with client:  # closing it cancels whatever is left
        try:
            client.wait_for_workers(1, WAIT_SECONDS)
        except TimeoutError:
            raise ValueError(
                f"The cluster has no workers; start one with `dask worker {scheduler}`."
            ) from None
        # Dask would take a tuple that starts with a callable for a call of its own.
        futures = (client.submit(partial(function, task), pure=False) for task in tasks)
        running = as_completed(list(islice(futures, WINDOW)), loop=client.loop)
        for future in running:
            yield future.result()
            running.update(list(islice(futures, 1)))
