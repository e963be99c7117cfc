"""Tail errors of the intervals that `confidence` gives, with its fixed draws.

`coverage` draws afresh for each data set, and so cannot see an error that they all share.
Run with `-m slow -s` to see each tail and its standard error.
"""

import numpy as np
import pytest
from scipy import special, stats

import confdist as cd

pytestmark = pytest.mark.slow


def check(misses, most):
    """`misses` has a row for each side. Neither may exceed `most` by two standard errors."""
    tails, errors = misses.mean(axis=1), misses.std(axis=1) / np.sqrt(misses.shape[1])
    print(*(f"{tail:.2%} ± {error:.2%}" for tail, error in zip(tails, errors, strict=True)))
    assert (tails - 2 * errors < most).all() and (tails + 2 * errors > 0.01).all()
    return tails


@pytest.mark.parametrize(
    ("se", "tau2"),
    [
        (np.linspace(0.1, 0.4, 2), 0.5),
        (np.linspace(0.1, 0.4, 3), 0.1),
        (np.linspace(0.1, 0.4, 5), 0.1),
        (np.array([0.03, 0.3, 0.3, 0.3, 0.3]), 0.04),
    ],
)
def test_a_few_studies(se, tau2):
    """The interval moves with the weighted mean, which is normal and independent of the residuals.

    So the chance of a miss is known for each set of residuals.
    """
    weights = 1 / (se**2 + tau2)
    y = stats.norm.ppf(stats.qmc.Sobol(len(se), rng=0).random(256)) / np.sqrt(weights)
    residuals = y - np.average(y, axis=1, weights=weights)[:, None]
    low, high = np.array([cd.meta(e, se).confidence("mean").interval() for e in residuals]).T
    left, right = check(special.ndtr(np.array([-high, low]) * np.sqrt(weights.sum())), 0.03)
    assert abs(left - right) < 0.006


@pytest.mark.parametrize(("design", "slope"), [("logit", 1.5), ("matched sets", 1)])
def test_binary_responses(design, slope):
    rng, misses = np.random.default_rng(1), []
    normal = np.random.default_rng(0).normal(size=(30, 4) if design == "logit" else 30)
    for _ in range(400):
        if design == "logit":
            table = dict(zip("xabc", normal.T, strict=True))
            y = rng.random(30) < special.expit(slope * table["x"])
            fit = cd.glm("y ~ x + a + b + c", table | {"y": y})
        else:
            table = {"x": normal, "w": np.resize([-1, 1], 30), "set": np.arange(30) // 3}
            chances = special.softmax((slope * normal + 0.3 * table["w"]).reshape(10, 3), axis=1)
            y = rng.multinomial(1, chances).ravel()
            fit = cd.glm("y ~ x + w", table | {"y": y}, strata="set")
        low, high = fit.confidence("x").interval()
        misses.append([high < slope, low > slope])
    check(np.array(misses).T, 0.03)


def test_a_model_that_gets_only_part_of_the_draws():
    """Student's t gives the chance that each limit misses. Every size has other draws."""
    rng, misses = np.random.default_rng(2), []
    for n in range(16, 56, 2):
        X, y = rng.normal(size=(n, 12)), rng.normal(size=n)
        fit = cd.glm_arrays(X, y, "gaussian")
        name = next(iter(fit.estimates))
        low, high = fit.confidence(name, "simulated").interval()
        exact = fit.confidence(name, "exact")
        misses.append([exact.sf(high), exact.cdf(low)])
    check(np.array(misses).T, 0.027)
    assert np.std(misses) < 0.0045
