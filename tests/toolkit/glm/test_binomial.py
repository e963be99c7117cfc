"""The binomial log link on and off its boundary, and the early stop under separation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import confdist as cd


def best(x, y, trials, slope):
    """The log-likelihood of a log-linear risk, maximised over the possible intercepts."""

    def loss(highest):
        p = np.exp(highest + slope * x - np.max(slope * x))
        return -np.sum(special.xlogy(y, p) + special.xlog1py(trials - y, -p))

    inside = optimize.minimize_scalar(loss, bounds=(-9, 0), options={"xatol": 1e-10})
    return -min(inside.fun, loss(0))


@pytest.mark.parametrize(
    ("y", "trials", "on_boundary"),
    [
        ([2, 3, 5, 7], 12, False),
        ([2, 5, 9, 10], 10, True),
        ([15, 20], 20, True),
        ([0, 0, 1, 0, 1, 1], 1, True),
    ],
)
def test_risk_ratios_by_the_likelihood_ratio(y, trials, on_boundary):
    x, y = np.arange(len(y)), np.array(y)
    fit = cd.glm("y ~ x", {"x": x, "y": y}, link="log", trials=trials)
    assert (fit.fitted.max() == pytest.approx(1)) == on_boundary
    assert any("boundary" in note for note in fit.notes) == on_boundary
    top = optimize.minimize_scalar(lambda b: -best(x, y, trials, b), bounds=(0, 3))
    assert fit.estimates["x"] == pytest.approx(top.x, abs=1e-4)
    drops = [-top.fun - best(x, y, trials, end) for end in fit.confidence("x", "r").interval()]
    assert_allclose(drops, 3.8415 / 2, atol=1e-3)


def test_no_probability_above_1_is_in_an_interval():
    fit = cd.glm("y ~ x", {"x": [0, 1], "y": [20, 12]}, link="log", trials=20)
    assert_allclose(fit.confidence("Intercept", "r").interval(), (-3.8415 / 40, 0), atol=1e-4)


def test_offsets_decide_where_the_boundary_is():
    offset = np.array([-0.17, -0.81, -0.82, -0.21, -0.63])
    fit = cd.glm("y ~ 1", {"y": [1] * 5}, link="log", offset=offset)
    assert_allclose(fit.confidence("Intercept", "r").interval(), (0.17 - 0.38415, 0.17), atol=1e-4)


def test_a_log_link_with_fewer_failures_than_coefficients_is_fitted():
    """Only failures bend the likelihood, so its information is singular."""
    rng, y = np.random.default_rng(0), np.array([0, 0, 1, 1, 1, 1, 1])
    for covariates in rng.normal(size=(60, 7, 2)):
        x = np.column_stack([np.ones(7), covariates])
        top = optimize.minimize(
            lambda b, x=x: -(y @ x @ b + np.log(-np.expm1(np.minimum(x[:2] @ b, -1e-12))).sum()),
            [-1, 0, 0],
            constraints=optimize.LinearConstraint(x, ub=0),
            tol=1e-10,
        )
        assert cd.glm_arrays(x, y, link="log").loglik == pytest.approx(-top.fun, abs=1e-4)
