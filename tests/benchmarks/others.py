"""Operations that have no peer to race, each on a small and a large input."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from common import best_times, duration, logistic_arrays
from scipy import stats

import confdist as cd

TITLE = "Other operations"
HEADER = "Operation", "n = 60", "n = 3,000"


def regression(n, family="binomial", link=None):
    design, y = logistic_arrays(n, 6)
    rng = np.random.default_rng(0)
    others = {"binomial": y, "poisson": rng.poisson(1 + y)}
    return partial(cd.glm_arrays, design, others.get(family, rng.gamma(3, 1 + y)), family, link)


def drawn(H):
    H.plot().figure.canvas.draw()
    plt.close("all")


def centrality(draws, depth):
    return cd.regions.centrality(draws, depth=depth)(
        np.random.default_rng(1).normal(size=(1000, 2))
    )


def operations(n):
    """Pairs of a label and a call, for n observations."""
    for family, link in [
        ("binomial", "probit"),
        ("binomial", "cloglog"),
        ("poisson", "log"),
        ("gaussian", "identity"),
        ("gamma", "log"),
    ]:
        make = regression(n, family, link)
        name = f"{family}, {link}"
        yield f"{name}: fit and interval", lambda make=make: make().confidence("x1").interval()
        yield f"{name}: 200 replicates", partial(make().coverage, "x1", replicates=200)

    fit, sample = regression(n)(), np.random.default_rng(0).gamma(2, size=n)
    prior = stats.norm(0, 1)
    yield "logistic: `fit.summary()`", fit.summary
    yield "logistic: a ratio", lambda: fit.confidence(lambda p: p["x1"] / p["x2"]).interval()
    yield "logistic: a product", lambda: fit.confidence(lambda p: p["x1"] * p["x2"]).interval()
    yield "logistic: 200 replicates of the default", partial(fit.coverage, "x1", "default", 200)
    yield "logistic: flat posterior", lambda: fit.posterior("x1").interval()
    yield "logistic: given prior", lambda: fit.posterior("x1", lambda p: -(p["x1"] ** 2)).interval()
    yield "logistic: `H.summary()`", lambda: fit.confidence("x1").summary()
    yield (
        "logistic: CD posterior, plotted",
        lambda: drawn(cd.combine([prior, fit.confidence("x1")])),
    )

    def weibull(p):
        return stats.weibull_min(p["shape"], scale=p["scale"])

    def censored(p, time):
        hazard = (time / p["scale"]) ** p["shape"]
        return (time < 3) * np.log(p["shape"] * hazard / time) - hazard

    def simulate(p, rng):
        return np.minimum(p["scale"] * rng.weibull(p["shape"], n), 3)

    start = {"shape": 1, "scale": 1}
    own = partial(cd.fit, weibull, sample, start)
    simulated = partial(cd.fit, censored, np.minimum(sample, 3), start, simulate=simulate)
    yield "`cd.fit`, Weibull: fit and interval", lambda: own().confidence("shape").interval()
    yield (
        "`cd.fit`, with a simulator: fit and interval",
        lambda: simulated().confidence("shape").interval(),
    )
    yield "bootstrap of a median", lambda: cd.bootstrap(sample, np.median, rng=0).interval()
    draws = np.random.default_rng(0).normal(size=(n, 2))
    for depth in ("mahalanobis", "tukey", "simplicial"):
        yield f"{depth} centrality from n draws, at 1,000 points", partial(centrality, draws, depth)
    counts = partial(cd.counting, [n, n // 2], cd.subsidiary([n, n], 4), cd.subsidiary([20, 9], 30))
    yield "counting, n events: exact posterior", lambda: counts().posterior(method="exact").ppf(0.9)
    yield "counting, n events: upper limit", lambda: counts().upper_limit()


def measure(small, large):
    return map(duration, best_times(small, large, rounds=2, seconds=0.05)[0])


def rows():
    for (label, small), (_, large) in zip(operations(60), operations(3000), strict=True):
        yield [label], partial(measure, small, large)
