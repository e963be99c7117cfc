"""Inputs and a clock for the benchmarks."""

import shutil
import signal
import subprocess
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import confdist as cd

ROOT = Path(__file__).resolve().parents[2]
URINE = pd.read_csv(ROOT / "data" / "urine.csv").dropna()
FORMULA = "r ~ gravity + ph + osmo + cond + urea + calc"
#: The CPU seconds after which a call that is timed once is stopped, and fails.
PATIENCE = 60


class SkippedError(Exception):
    pass


class OutOfTime(BaseException):
    """Not an `Exception`, which the library would take for a fault in the user's model."""


def rscript(*arguments, package):
    """What R prints."""
    if not shutil.which("Rscript"):
        raise SkippedError("R is not installed")
    probe = f"quit(status = system.file(package = '{package}') == '')"
    if subprocess.run(["Rscript", "-e", probe]).returncode:
        raise SkippedError(f"R's {package} is not installed")
    return subprocess.check_output(["Rscript", *arguments], text=True)


def weibull(p):
    return stats.weibull_min(p["shape"], scale=p["scale"])


def urine_arrays():
    return np.column_stack([np.ones(len(URINE)), URINE.iloc[:, 1:]]), URINE.r.to_numpy(float)


def logistic_arrays(n, p):
    rng = np.random.default_rng(n)
    design = np.column_stack([np.ones(n), rng.normal(size=(n, p - 1))])
    chances = special.expit(design @ rng.normal(size=p) / np.sqrt(p))
    return design, (rng.random(n) < chances).astype(float)


def censored_lifetimes(n):
    """A Weibull regression on two covariates. Random censoring hides about a third of the times."""
    rng = np.random.default_rng(n)
    x, w = rng.normal(size=n), rng.integers(2, size=n)
    life, limit = np.exp(1 + 0.5 * x - 0.4 * w) * rng.weibull(1.5, n), rng.uniform(0, 6, n)
    return pd.DataFrame({"time": np.minimum(life, limit), "status": life <= limit, "x": x, "w": w})


def fit_lifetimes(table):
    x, w = table.x.to_numpy(), table.w.to_numpy()

    def model(p):
        return stats.weibull_min(p["shape"], scale=np.exp(p["a"] + p["x"] * x + p["w"] * w))

    start = {"a": 0, "x": 0, "w": 0, "shape": 1}
    return cd.fit(model, table.time, start, bounds={"shape": (0, None)}, observed=table.status)


def best_times(*calls, rounds=7, seconds=0.1):
    """Each call's least CPU time and its answer. The calls take turns, after one run to warm up."""
    answers, best = [call() for call in calls], [np.inf] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            start, count = time.process_time(), 0
            while (elapsed := time.process_time() - start) < seconds:
                call()
                count += 1
            best[i] = min(best[i], elapsed / count)
    return best, answers


@cache
def warm_up():
    """Imports are paid for once in a session, so no analysis is charged for them."""
    cd.glm(FORMULA, URINE).confidence("calc").interval()


def time_once(call):
    """The CPU time of a first call, which finds nothing in a cache, and its answer."""

    def stop(*_):
        raise OutOfTime(f"over {PATIENCE} s")

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, PATIENCE)
    try:
        start, answer = time.thread_time(), call()
        return time.thread_time() - start, answer
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def describe(answer):
    """The method and the 95% interval of a distribution, or the like for a table or a number."""
    if isinstance(answer, cd.Distribution):
        return answer.method, "({:.4g}, {:.4g})".format(*answer.interval())
    if isinstance(answer, pd.DataFrame):
        methods = dict.fromkeys(answer.attrs.get("method", {}).values())
        return ", ".join(methods), f"{len(answer)} rows"
    return "", f"{answer:.4g}"


def duration(seconds):
    if np.isinf(seconds):
        return "a failure"
    size, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * size:.3g}'):g} {unit}"
