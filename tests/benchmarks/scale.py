"""Time and peak memory at a usual size and at ten times it, each in a fresh process."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from common import FORMULA, URINE, duration, logistic_arrays

import confdist as cd

TITLE = "At scale"
HEADER = "Job", "Size", "Time", "Peak memory", "10 × size: time", "Peak memory"


def coverage(replicates, n_jobs=1):
    fit = cd.glm(FORMULA, URINE)
    return lambda: fit.coverage("calc", ["r", "rstar"], replicates, n_jobs=n_jobs)


def simulated_coverage(replicates):
    fit = cd.meta([0.1, -0.3, 0.5], [0.1, 0.25, 0.4])
    return lambda: fit.coverage("mean", "default", replicates)


def regression(n):
    design, y = logistic_arrays(n, 50)
    columns = {f"x{i}": column for i, column in enumerate(design.T[1:], 1)}
    formula = "y ~ " + " + ".join(columns)
    return lambda: cd.glm(formula, columns | {"y": y}).confidence("x1").interval()


def signed_rank(n):
    sample = np.random.default_rng(0).laplace(size=n)
    return lambda: cd.signed_rank(sample).interval()


def sources(count):
    samples = np.random.default_rng(0).normal(size=(count, 12))
    return lambda: cd.combine([cd.student_t(row) for row in samples], link="laplace").interval()


def channels(count):
    n, y, z = np.random.default_rng(0).poisson([[4], [16], [8]], (3, count))
    measured = cd.subsidiary(y, 16), cd.subsidiary(z, 8 * count)
    return lambda: cd.counting(n, *measured).confidence("signal").interval()


def measure(case, *arguments):
    call, start = case(*arguments), time.perf_counter()
    call()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if sys.platform == "linux":
        # Linux carries the parent's peak into `ru_maxrss`, but not into this.
        with open("/proc/self/status") as status:
            peak = 1024 * next(int(line.split()[1]) for line in status if "VmHWM" in line)
    return time.perf_counter() - start, peak / 1e6


def in_fresh_process(*task):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *task).result()


def two_sizes(case, size):
    cells = [f"{size:,}"]
    for seconds, megabytes in (in_fresh_process(case, k * size) for k in (1, 10)):
        cells += [duration(seconds), f"{megabytes:.0f} MB"]
    return cells


def two_workers(replicates=3_000_000):
    one, two = (measure(coverage, replicates, n_jobs)[0] for n_jobs in (1, 2))
    return f"{replicates:,}", f"{duration(two)}: {one / two:.2f}× as fast as one", "", "", ""


def rows():
    for label, case, size in [
        ("coverage of r and r\\*, urine: replicates", coverage, 100_000),
        ("coverage of the default, 3 studies: replicates", simulated_coverage, 500),
        ("logistic interval from a formula, p = 50: rows", regression, 10_000),
        ("signed-rank interval: observations", signed_rank, 10_000),
        ("Laplace-link interval: t sources", sources, 100),
        ("counting interval: channels", channels, 10),
    ]:
        yield [label], partial(two_sizes, case, size)
    yield ["coverage on two workers, with their start-up: replicates"], two_workers
