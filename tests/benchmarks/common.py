"""Inputs, a clock and a table printer for the benchmarks."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

ROOT = Path(__file__).resolve().parents[2]
URINE = pd.read_csv(ROOT / "data" / "urine.csv").dropna()
FORMULA = "r ~ gravity + ph + osmo + cond + urea + calc"


def urine_arrays():
    return np.column_stack([np.ones(len(URINE)), URINE.iloc[:, 1:]]), URINE.r.to_numpy(float)


def logistic_arrays(n, p):
    rng = np.random.default_rng(n)
    design = np.column_stack([np.ones(n), rng.normal(size=(n, p - 1))])
    chances = special.expit(design @ rng.normal(size=p) / np.sqrt(p))
    return design, (rng.random(n) < chances).astype(float)


def best_times(*calls, rounds=7, seconds=0.1):
    """Each call's least time and its answer. The calls take turns, after one run to warm up."""
    answers, best = [call() for call in calls], [np.inf] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            start, count = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < seconds:
                call()
                count += 1
            best[i] = min(best[i], elapsed / count)
    return best, answers


def duration(seconds):
    size, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * size:.3g}'):g} {unit}"


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print("|" + "---|" * len(cells))
