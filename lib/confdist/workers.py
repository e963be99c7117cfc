"""Run independent tasks in this process, on local workers or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from numbers import Integral
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

# joblib keeps dispatching while results wait unread, so it is handed this many tasks at a time.
WINDOW = 1024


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
    n_jobs
        The number of local workers, or -1 for one on each core.
    scheduler
        The address of a Dask scheduler, whose workers then do the work.
    threads
        Make the local workers threads, for tasks that only wait on another process.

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
    if scheduler is None and n_jobs == 1:
        return map(function, tasks)
    return _in_parallel(function, iter(tasks), int(n_jobs), scheduler, threads)


def _in_parallel(
    function: Callable[[Task], Result],
    tasks: Iterator[Task],
    n_jobs: int,
    scheduler: str | None,
    threads: bool,
) -> Iterator[Result]:
    from joblib import Parallel, delayed, parallel_config

    with ExitStack() as stack:
        if scheduler is not None:
            config = parallel_config("dask", client=stack.enter_context(_connect(scheduler)))
            n_jobs = -1
        elif threads:
            config = parallel_config("threading")
        else:
            config = parallel_config("loky", inner_max_num_threads=1)
        with config:
            parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        for first in tasks:
            window = chain([first], islice(tasks, WINDOW - 1))
            yield from parallel(delayed(function)(task) for task in window)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            "scheduler needs Dask; install the `dask` extra, or use n_jobs for local workers."
        ) from None
    try:
        return Client(scheduler, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {scheduler!r}; give the address that "
            "`dask scheduler` prints."
        ) from error
