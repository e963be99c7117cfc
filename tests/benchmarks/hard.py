"""Inputs that are awkward for the engine, each against the time that a user should wait.

All of these data are made up. `real.py` times real ones.
"""

import math
import tracemalloc
from functools import partial

import numpy as np
from common import (
    censored_lifetimes,
    describe,
    duration,
    fit_lifetimes,
    logistic_arrays,
    time_once,
    warm_up,
    weibull,
)
from scipy import stats

import confdist as cd

TITLE = "Hard cases, on made-up data"
HEADER = "Case", "Time", "Target", "Method", "Answer"


def three_studies():
    return lambda: cd.meta([0.1, -0.3, 0.5], [0.1, 0.25, 0.4]).confidence("mean")


def censored_coverage():
    return partial(fit_lifetimes(censored_lifetimes(60)).coverage, "x", replicates=1000)


def censored_interval():
    table = censored_lifetimes(3000)
    return lambda: fit_lifetimes(table).confidence("x")


def separated_ed50():
    def call():
        fit = cd.glm("dead ~ dose", {"dose": range(1, 6), "dead": [0, 0, 10, 10, 10]}, trials=10)
        return fit.confidence(fit.effective_dose(0.5, "dose"))

    return call


def gamma_sample(model, scale=1.0, bounds=None):
    y, start = np.random.default_rng(0).gamma(2, scale, 15), {"shape": 1, "scale": 1}
    return lambda: cd.fit(model, y, start, bounds=bounds).confidence("shape")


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
    return lambda: cd.combine(sources, weights=weights, link=stats.logistic())


def life_test(failures, units, interest):
    time = np.append(failures, np.full(units - len(failures), 80))
    start = {"shape": 1, "scale": 1000}
    return lambda: cd.fit(weibull, time, start, observed=time < 80).confidence(interest)


def far_survival(p):
    return weibull(p).sf(800)


def noisy_decay():
    x = np.arange(10.0)
    y = np.random.default_rng(2).normal(5 * np.exp(-0.4 * x), 1.5)

    def model(p):
        return stats.norm(p["top"] * np.exp(-p["rate"] * x), p["sd"])

    return lambda: cd.fit(model, y, {"top": 5, "rate": 0.4, "sd": 1}).confidence("rate")


def level_without_failures(interest):
    table = censored_lifetimes(40)
    table["status"] &= table.w == 0
    return lambda: fit_lifetimes(table).confidence(interest)


def poisson_like(n):
    """Binomial counts vary a little less than Poisson's, so the estimate of `size` is infinite."""
    rng = np.random.default_rng(n)
    x = rng.normal(size=n)
    table = {"x": x, "y": rng.binomial(30, np.exp(1 + 0.3 * x) / 30)}
    return lambda: cd.glm("y ~ x", table, "negative_binomial").confidence("x")


def studies_that_agree(count):
    rng = np.random.default_rng(count)
    errors = rng.uniform(0.1, 0.4, count)
    estimates = rng.normal(0.3, 0.95 * errors)
    return lambda: cd.meta(estimates, errors).confidence("mean")


def many_parameters():
    design, y = logistic_arrays(200, 52)
    return lambda: cd.glm_arrays(design, y).confidence("x1")


def many_channels(count=300):
    n, y, z = np.random.default_rng(0).poisson([[1], [16], [8]], (3, count))
    measured = cd.subsidiary(y, 16), cd.subsidiary(z, 8 * count)
    return lambda: cd.counting(n, *measured).confidence("signal")


def millions_of_counts():
    return lambda: cd.counting(9_000_000, cd.subsidiary(8_998_000, 1)).confidence("signal")


def heavy_weights():
    x, noise = np.random.default_rng(0).normal(size=(2, 24))

    def peak(weights):
        tracemalloc.start()
        fit = cd.glm("y ~ x", {"x": x, "y": x + noise}, "gaussian", weights=weights)
        cells, size = describe(fit.confidence("x")), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return f"{size / 1e6:.2f} MB", cells

    warm_up()
    (plain, _), (heavy, cells) = peak(None), peak(np.full(24, 1e6))
    return heavy, f"{plain}, as without", *cells


def measure(target, case):
    call = case()
    warm_up()
    seconds, cells = time_once(lambda: describe(call()))
    return duration(seconds), duration(target) + (", missed" if seconds > target else ""), *cells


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
        ("Weibull survival far beyond the data, 3 failures of 63", 2,
         partial(life_test, [21, 48, 70], 63, far_survival)),
        ("Weibull survival far beyond the data, 4 failures of 204", 2,
         partial(life_test, [18, 35, 52, 70], 204, far_survival)),
        ("a Weibull scale, 2 failures of 4", 1, partial(life_test, [60, 75], 4, "scale")),
        ("a noisy decay, 10 points", 1, noisy_decay),
        ("a censored regression with a level that has no failures: that level", 2,
         partial(level_without_failures, "w")),
        ("a censored regression with a level that has no failures: a slope", 2,
         partial(level_without_failures, "x")),
        ("negative binomial on Poisson-like counts, n = 200", 1, partial(poisson_like, 200)),
        ("negative binomial on Poisson-like counts, n = 1,000", 1, partial(poisson_like, 1000)),
        ("`cd.meta`, 1,300 studies that agree", 1, partial(studies_that_agree, 1300)),
        ("`cd.meta`, 13,000 studies that agree", 1, partial(studies_that_agree, 13_000)),
        ("logistic, 52 parameters, n = 200", 5, many_parameters),
        ("300 counting channels", 5, many_channels),
        ("one channel with 9,000,000 counts", 1, millions_of_counts),
    ]:  # fmt: skip
        yield [label], partial(measure, target, case)
    yield ["peak memory, a Gaussian regression of 24 rows with weights of 1e6"], heavy_weights
