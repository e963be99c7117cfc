"""Inputs that are awkward for the engine, each against the time that a user should wait."""

import math
from functools import partial

import numpy as np
from common import best_times, censored_lifetimes, duration, fit_lifetimes, logistic_arrays
from scipy import stats

import confdist as cd

TITLE = "Hard cases"
HEADER = "Case", "Time", "Target"


def three_studies():
    return lambda: cd.meta([0.1, -0.3, 0.5], [0.1, 0.25, 0.4]).confidence("mean").interval()


def censored_coverage():
    return partial(fit_lifetimes(censored_lifetimes(60)).coverage, "x", replicates=1000)


def censored_interval():
    table = censored_lifetimes(3000)
    return lambda: fit_lifetimes(table).confidence("x").interval()


def separated_ed50():
    def call():
        fit = cd.glm("dead ~ dose", {"dose": range(1, 6), "dead": [0, 0, 10, 10, 10]}, trials=10)
        return fit.confidence(fit.effective_dose(0.5, "dose")).interval()

    return call


def gamma_sample(model, scale=1.0, bounds=None):
    y, start = np.random.default_rng(0).gamma(2, scale, 15), {"shape": 1, "scale": 1}
    return lambda: cd.fit(model, y, start, bounds=bounds).confidence("shape").interval()


def gamma(p):
    return stats.gamma(p["shape"], scale=p["scale"])


def gamma_on_floats(p):
    """`math` takes one number at a time, so this cannot be called on a batch of parameters."""
    return stats.gamma(math.exp(math.log(p["shape"])), scale=p["scale"])


def wide_summary():
    design, y = logistic_arrays(2000, 100)
    return lambda: cd.glm_arrays(design, y).summary()


def many_weights():
    rng = np.random.default_rng(0)
    sources, weights = [cd.normal(x, 1) for x in rng.normal(size=1000)], rng.uniform(1, 3, 1000)

    def call():
        # Each call has new weights, so that none finds the last one's work in a cache.
        fresh = weights + rng.uniform(0, 0.01, 1000)
        return cd.combine(sources, weights=fresh, link=stats.logistic()).interval()

    return call


def measure(target, case):
    (seconds,), _ = best_times(case(), rounds=2)
    return duration(seconds), duration(target) + (", missed" if seconds > target else "")


def rows():
    positive = {"shape": (0, None), "scale": (0, None)}
    for label, target, case in [
        ("`cd.meta` with its interval, 3 studies", 0.1, three_studies),
        ("`coverage` of a censored regression, n = 60: 1,000 replicates", 1, censored_coverage),
        ("a censored interval, n = 3,000", 1, censored_interval),
        ("an ED50 under separation, 5 rows", 1, separated_ed50),
        ("a gamma sample of 15, scale 1e5, no bounds", 1, partial(gamma_sample, gamma, 1e5)),
        ("a gamma sample of 15, with bounds", 1, partial(gamma_sample, gamma, bounds=positive)),
        ("a gamma sample of 15, with bounds, by a function that cannot be batched", 1,
         partial(gamma_sample, gamma_on_floats, bounds=positive)),
        ("`fit.summary()`, logistic, n = 2,000, p = 100", 1, wide_summary),
        ("a SciPy link with 1,000 weights", 1, many_weights),
    ]:  # fmt: skip
        yield [label], partial(measure, target, case)
