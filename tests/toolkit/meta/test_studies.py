import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import confdist as cd
from confdist._numerics.newton import Status

# These call the models directly, without the silence that the public calls keep.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def profile(y, v, design, tau2):
    """The log-likelihood at each τ², by ordinary weighted least squares."""
    sds = np.sqrt(np.add.outer(tau2, v))
    scaled = design / sds[..., None]
    fitted = (design @ np.linalg.pinv(scaled) @ (y / sds)[..., None])[..., 0]
    return stats.norm.logpdf(y, fitted, sds).sum(axis=1)


def test_the_higher_of_two_peaks_is_found():
    se, tau2 = np.array([0.02, 0.03, 0.5, 0.6, 1.0]), np.append(0, np.geomspace(1e-5, 100, 1500))
    draws = np.random.default_rng(0).normal(size=(150, 5)) * [0.05, 0.05, 1.5, 1.5, 2]
    model = cd.meta(draws[0], se).model
    found = model.coordinates.values(model.fit(draws, model.start[None]).theta)[:, -1]
    two_peaks = 0
    for y, estimate in zip(draws, found, strict=True):
        *heights, best = profile(y, se**2, np.ones((5, 1)), np.append(tau2, estimate))
        assert best >= max(heights) - 1e-9
        two_peaks += (np.diff(np.sign(np.diff(heights, prepend=-np.inf))) < 0).sum() > 1
    assert two_peaks > 30


def test_derivatives_are_exact():
    fit = cd.meta([0.1, 0.9, -0.4, 0.5, 2], [0.2, 0.1, 0.3, 0.4, 0.2], moderators={"x": range(5)})
    model, theta = fit.model, np.array([0.3, -0.2, 0.7])
    _, score, information = model.evaluate(theta[None], model.y[None])
    phi = model.canonical(fit._mle.theta, model.y[None])

    def slopes(function):
        return optimize.approx_fprime(theta, lambda x: function(x[None])[0], 1e-7)

    assert_allclose(score[0], slopes(lambda x: model.loglik(x, model.y[None])), atol=1e-4)
    hessian = slopes(lambda x: model.evaluate(x, model.y[None])[1])
    assert_allclose(information[0], -hessian, atol=1e-4)
    assert_allclose(phi(theta[None])[1][0], slopes(lambda x: phi(x)[0]), atol=1e-4)


def test_studies_that_agree_put_tau2_on_its_bound():
    y, se = np.array([0.1, 0.2, 0.15]), np.array([0.2, 0.3, 0.1])
    fit = cd.meta(y, se)
    assert fit._mle.status[0] == Status.EDGE
    assert fit.estimates == {"mean": pytest.approx(np.average(y, weights=se**-2)), "tau2": 0}


@pytest.mark.parametrize("spread", [0.1, 1])
def test_a_ratio_of_coefficients_agrees_with_its_contrast(spread):
    rng, x = np.random.default_rng(1), np.arange(8.0)
    fit = cd.meta(x - 3 + spread * rng.normal(size=8), np.linspace(0.2, 0.5, 8), None, {"x": x})
    for root in 2.0, 2.9, 3.5:
        ratio = fit._profile(lambda p: -p["mean"] / p["x"]).at(np.array([root])).r
        contrast = fit._profile({"mean": 1, "x": root}).at(np.zeros(1)).r
        assert_allclose(ratio, -contrast, rtol=1e-5)


@pytest.mark.parametrize("y", [[0.1, 0.2, 0.15, 0], [-0.9, 0.4, -0.1, 0.5]])
def test_a_function_of_tau2_is_exact_too(y):
    fit = cd.meta(y, [0.2, 0.3, 0.1, 0.2])
    tau2 = np.array(fit.confidence("tau2").interval())
    assert_allclose(fit.confidence(lambda p: np.sqrt(p["tau2"])).interval(), tau2**0.5, rtol=1e-5)
    share = fit.confidence(lambda p: p["tau2"] / (p["tau2"] + 0.03))
    assert_allclose(share.interval(), tau2 / (tau2 + 0.03), atol=1e-5)


@pytest.mark.parametrize("y", [[0.1, 0.2, 0.15, 0], [-0.9, 0.4, -0.1, 0.5]])
def test_a_quantile_of_the_true_effects(y):
    se, tau = np.array([0.2, 0.3, 0.1, 0.2]), np.linspace(0, 5, 20_001)[:, None]
    fit = cd.meta(y, se)
    top = profile(np.array(y), se**2, np.ones((4, 1)), [fit.estimates["tau2"]])[0]
    for limit in fit.confidence(lambda p: p["mean"] + np.sqrt(p["tau2"]), "r").interval():
        held = stats.norm.logpdf(y, limit - tau, np.hypot(se, tau)).sum(axis=1).max()
        assert 2 * (top - held) == pytest.approx(3.8415, abs=2e-3)
