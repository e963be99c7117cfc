"""Run independent tasks in this process, on local workers or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from numbers import Integral
from typing import TypeVar

from confdist.extras import from_toolkit

Task = TypeVar("Task")
Result = TypeVar("Result")

# The most tasks handed over at a time. joblib and Dask would draw them all while results wait.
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
    if scheduler is not None:
        if n_jobs != 1:
            raise ValueError("A Dask cluster sets its own number of workers; leave n_jobs out.")
        return from_toolkit("cluster", "run_on_dask")(function, iter(tasks), scheduler)
    if n_jobs == 1:
        return map(function, tasks)
    return _on_this_machine(function, iter(tasks), int(n_jobs), threads)


def _on_this_machine(
    function: Callable[[Task], Result], tasks: Iterator[Task], n_jobs: int, threads: bool
) -> Iterator[Result]:
    from joblib import Parallel, delayed, parallel_config

    limits = {} if threads else {"inner_max_num_threads": 1}
    with parallel_config("threading" if threads else "loky", **limits):
        parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    for first in tasks:
        window = chain([first], islice(tasks, WINDOW - 1))
        yield from parallel(delayed(function)(task) for task in window)
