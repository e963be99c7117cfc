"""The time that a user waits for each analysis in `analyses.py`, from a table to the answer."""

import importlib
import io
from functools import cache, partial

import numpy as np
import pandas as pd
from analyses import ANALYSES
from common import ROOT, SkippedError, describe, duration, rscript, time_once, warm_up

TITLE = "Ordinary analyses of real data"
HEADER = "Analysis", "Data", "Time", "Method", "Answer"
#: The times so far. A failure takes for ever, and an analysis that could not be run is NaN.
TIMES = []


@cache
def load(source):
    """A table from data/, from statsmodels' or lifelines' own files, or from an R package."""
    package, name = source.split("/")
    if package == "data":
        return pd.read_csv(ROOT / "data" / f"{name}.csv")
    if package == "statsmodels":
        return importlib.import_module(f"statsmodels.datasets.{name}").load_pandas().data
    if package == "lifelines":
        return getattr(importlib.import_module("lifelines.datasets"), f"load_{name}")()
    script = f"x <- {package}::{name}; write.csv(as.data.frame(x), row.names = FALSE)"
    return pd.read_csv(io.StringIO(rscript("-e", script, package=package)))


def measure(source, analysis):
    TIMES.append(np.inf)
    try:
        table = load(source).copy()
    except SkippedError as reason:
        TIMES[-1] = np.nan
        return f"not run: {reason}", "", ""
    warm_up()
    TIMES[-1], cells = time_once(lambda: describe(analysis(table)))
    return duration(TIMES[-1]), *cells


def rows():
    for question, source, analysis in ANALYSES:
        yield [question, source], partial(measure, source, analysis)


def footer():
    times = np.array(TIMES)[~np.isnan(TIMES)]
    failed, skipped = np.isinf(times).sum(), len(TIMES) - len(times)
    counts = f"{len(times)} analyses, of which {failed} failed; {skipped} more not run."
    if not len(times):
        return counts
    median, high, worst = map(duration, np.quantile(times, [0.5, 0.95, 1], method="inverted_cdf"))
    return f"{counts} Median {median}, 95th percentile {high} (target 2 s), worst {worst}."
