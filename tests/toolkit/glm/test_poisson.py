"""The negative binomial, against sums over its outcomes and general optimisers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import confdist as cd

X = np.column_stack([np.ones(12), np.linspace(-1, 1, 12)])
SPREAD = np.array([0, 3, 1, 9, 0, 4, 15, 2, 6, 27, 3, 11])
EVEN = np.array([2, 1, 2, 3, 2, 3, 4, 3, 3, 5, 4, 4])


def log_chances(y, theta):
    size = np.exp(theta[2])
    return stats.nbinom.logpmf(y, size, size / (size + np.exp(X @ theta[:2])))


def best(y, slope):
    def loss(free):
        return -log_chances(y, np.array([free[0], slope, free[1]])).sum()

    found = optimize.minimize(loss, [1, 1], method="Nelder-Mead", tol=1e-10)
    return np.array([found.x[0], slope, found.x[1]]), -found.fun


def test_rstar_is_skovgaards_by_summation():
    fit = cd.glm_arrays(X, SPREAD, "negative_binomial")
    hat = np.array([fit.estimates["x0"], fit.estimates["x1"], np.log(fit.estimates["size"])])
    (tilde, held), steps = best(SPREAD, 0.0), 1e-4 * np.eye(3)

    def scores(y, at):
        return np.array([log_chances(y, at + h) - log_chances(y, at - h) for h in steps]) / 2e-4

    def observed(at):
        return (
            np.array([scores(SPREAD, at - h) - scores(SPREAD, at + h) for h in steps]).sum(2) / 2e-4
        )

    every = np.arange(1500)[:, None]
    weighted = np.exp(log_chances(every, hat)) * scores(every, hat)
    i, s = (np.einsum("ayi,byi->ab", weighted, scores(every, at)) for at in (hat, tilde))
    s[:, 1] = np.einsum("ayi,yi->a", weighted, log_chances(every, hat) - log_chances(every, tilde))
    volume = np.linalg.det(observed(hat)) / np.linalg.det(observed(tilde)[::2, ::2])
    q, r = np.linalg.det(s) / np.linalg.det(i) * np.sqrt(volume), np.sqrt(2 * (fit.loglik - held))
    assert fit.confidence("x1", "rstar").cdf(0) == pytest.approx(
        stats.norm.sf(r + np.log(q / r) / r), rel=1e-4
    )


def test_even_counts_have_an_infinite_size_but_finite_ones_at_the_limits():
    fit, poisson = (cd.glm_arrays(X, EVEN, family) for family in ("negative_binomial", "poisson"))
    assert fit.estimates == pytest.approx(poisson.estimates | {"size": np.inf}, rel=1e-5)
    assert fit.loglik == pytest.approx(poisson.loglik)
    assert "no more than Poisson" in fit.notes[0]
    assert fit.confidence("size", "r").interval()[1] == np.inf
    drop = 2 * (fit.loglik - best(EVEN, -1.5)[1])
    assert fit.confidence("x1", "r").cdf(-1.5) == pytest.approx(stats.norm.sf(drop**0.5), rel=1e-4)


@pytest.mark.parametrize("mean", [1e3, 1e6, 1e9])
def test_large_counts_are_like_gamma_measurements(mean):
    y = np.round(mean * np.random.default_rng(0).gamma(20, np.exp(X[:, 1])))
    found = [cd.glm_arrays(X, y, family) for family in ("negative_binomial", "gamma")]
    assert_allclose(*(fit.confidence("x1", "rstar").interval() for fit in found), rtol=2e-3)


def test_a_group_of_zeros_drops_out():
    padded = np.block([[X, np.zeros((12, 1))], [np.ones((3, 3))]])
    fit = cd.glm_arrays(padded, np.append(SPREAD, [0, 0, 0]), "negative_binomial")
    rest = cd.glm_arrays(X, SPREAD, "negative_binomial")
    assert fit.estimates["x2"] == -np.inf
    assert_allclose(*(f.confidence("x1", "rstar").interval() for f in (fit, rest)), rtol=1e-5)


def test_a_batch_has_the_fits_of_its_data_sets():
    """Its starts differ, and with so many rows the terms of each count are tabulated."""
    rng = np.random.default_rng(0)
    x = np.tile(X, (5, 1))
    y = rng.negative_binomial(30, 0.9, (6, len(x))).astype(float)
    fits = [cd.glm_arrays(x, counts, "negative_binomial") for counts in y]
    study = fits[0].study("x1", ["r"], at={"x1": 0.2, "size": 30})
    singly = [fit.confidence("x1", "r").score(0.2) for fit in fits]
    assert_allclose(study.scores(y)[0], singly, atol=1e-3)
    fit = next(fit for fit in fits if fit.estimates["size"] < np.inf)
    size = fit.estimates["size"]
    chances = stats.nbinom.logpmf(fit.model.y, size, size / (size + fit.fitted))
    assert fit.loglik == pytest.approx(chances.sum())


def test_draws_have_the_familys_variance():
    fit = cd.glm_arrays(X, SPREAD, "negative_binomial")
    draws = fit.model.simulate(fit._mle.theta, 40_000, np.random.default_rng(0))
    assert_allclose(draws.var(axis=0), fit.fitted + fit.fitted**2 / fit.estimates["size"], 0.1)


def test_an_empty_groups_rate_has_one_piece():
    """Its log-likelihood is minus its expected count, whatever the other group does."""
    offset = -np.array([0.08381945, 0.49809167, 0.5900566, 0.95836314, 0.01987779, 0.48772309])
    table = {"x": [0, 1, 1, 0, 1, 1], "y": [0, 1, 1, 0, 0, 0]}
    H = cd.glm("y ~ x", table, "poisson", offset=offset).confidence("Intercept", "r")
    high = np.log(stats.chi2.ppf(0.95, 1) / 2 / np.exp(offset[[0, 3]]).sum())
    assert_allclose(H.confidence_set(), [(-np.inf, high)], rtol=1e-5)


def test_a_group_with_no_events_leaves_the_default_of_the_other_rows():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=30), np.arange(30) < 6
    y = rng.negative_binomial(2, 0.4, 30) * ~w
    whole = cd.glm("y ~ x + w", {"x": x, "w": w, "y": y}, "negative_binomial")
    rest = cd.glm("y ~ x", {"x": x[~w], "y": y[~w]}, "negative_binomial")
    found, right = (fit.confidence("x", simulations=300) for fit in (whole, rest))
    assert found.method == right.method
    assert found.interval() == pytest.approx(right.interval(), abs=0.02)
