"""Run independent tasks in this process, on local workers or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from numbers import Integral
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

# The most tasks handed over at a time. joblib and Dask would draw them all while results wait.
WINDOW = 1024
# How long a Dask cluster may take to start its first worker.
WAIT_SECONDS = 60


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    n_jobs: int = 1,
    scheduler: str | None = None,
    threads: bool = False,
) -> Iterator[Result]:
    """Yield ``function(task)`` for each task, in the order in which they finish.

    Tasks are drawn as workers come free, so memory does not grow with their number.

    Parameters
    ----------
    function, tasks
        What to call, and the argument of each call.
    n_jobs
        The number of local workers, or -1 for one on each core.
    scheduler
        The address of a Dask scheduler, whose workers then do the work.
    threads
        Make the local workers threads, for tasks that only wait on another process.

    Returns
    -------
    iterator
        The results.

    Examples
    --------
    >>> sorted(run_tasks(abs, [-2, 1, -3]))
    [1, 2, 3]
    """
    whole = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
    if not whole or not (n_jobs >= 1 or n_jobs == -1):
        raise ValueError(
            f"n_jobs is {n_jobs!r}; give a whole number of workers, or -1 for one on each core."
        )
    if scheduler is not None and n_jobs != 1:
        raise ValueError("A Dask cluster sets its own number of workers; leave n_jobs out.")
    if scheduler is not None:
        return _on_cluster(function, iter(tasks), scheduler)
    if n_jobs == 1:
        return map(function, tasks)
    return _on_this_machine(function, iter(tasks), int(n_jobs), threads)


def _on_this_machine(
    function: Callable[[Task], Result], tasks: Iterator[Task], n_jobs: int, threads: bool
) -> Iterator[Result]:
    from joblib import Parallel, delayed, parallel_config

    with (
        parallel_config("threading")
        if threads
        else parallel_config("loky", inner_max_num_threads=1)
    ):
        parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    for first in tasks:
        window = chain([first], islice(tasks, WINDOW - 1))
        yield from parallel(delayed(function)(task) for task in window)


def _on_cluster(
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
