"""Agreement with values computed separately, with exact derivatives in an explicit (ψ, λ).

The urine intervals there also agree with R's cond package. The flat-prior counting limits are
from high-precision quadrature.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import confdist as cd

REFERENCE = json.loads(Path(__file__).with_name("reference_values.json").read_text())


def assert_agrees(fit, interest, case):
    for method, interval in case["interval"].items():
        H = fit.posterior(interest) if method == "flat" else fit.confidence(interest, method)
        assert_allclose(H.interval(case["level"]), interval, rtol=0, atol=1e-5 * np.ptp(interval))
        assert_allclose(H.cdf(case["psi"]), case["cdf"][method], rtol=0, atol=1e-5)


def counting(case):
    background = cd.subsidiary(case["y"], case["t"]) if case["y"] else 0
    return cd.counting(case["n"], background, cd.subsidiary(case["z"], case["u"]))


@pytest.mark.parametrize("name", ["urea", "calc", "gravity"])
def test_urine(urine, name):
    assert urine.estimates[name] == pytest.approx(REFERENCE[f"urine_{name}"]["estimate"])
    assert_agrees(urine, name, REFERENCE[f"urine_{name}"])


def test_ed50_by_every_route(doses):
    case = REFERENCE["ed50_logit"]
    fit = cd.glm("dead ~ dose", doses, trials="total")
    assert_agrees(fit, lambda p: -p["Intercept"] / p["dose"], case)
    assert_agrees(fit, fit.effective_dose(0.5, "dose"), case)
    own = cd.fit(
        lambda p: stats.binom(20, special.expit(p["slope"] * (doses.dose - p["ed50"]))),
        doses.dead,
        start={"ed50": 1, "slope": 1},
    )
    assert_agrees(own, "ed50", case)


def test_a_curved_interest_takes_the_same_values(doses):
    case = REFERENCE["ed50_logit"]
    fit = cd.glm("dead ~ dose", doses, trials="total")
    H = fit.confidence(lambda p: np.exp(-p["Intercept"] / p["dose"]))
    assert_allclose(H.cdf(np.exp(case["psi"])), case["cdf"]["rstar"], atol=1e-5)


def test_gamma_mean_by_every_route():
    case = REFERENCE["gamma_mean"]
    own = cd.fit(
        lambda p: stats.gamma(p["shape"], scale=p["mean"] / p["shape"]),
        case["y"],
        start={"mean": 50, "shape": 1},
    )
    assert_agrees(own, "mean", case)
    for link in ("log", "inverse"):
        fit = cd.glm("y ~ 1", {"y": case["y"]}, "gamma", link)
        assert_agrees(fit, fit.mean_at({}), case)


@pytest.mark.parametrize("bounds", [None, {"scale": (0, None)}])
def test_student_location(bounds):
    case = REFERENCE["student4_location"]
    start = {"location": 0, "scale": 1}
    fit = cd.fit(lambda p: stats.t(4, p["location"], p["scale"]), case["y"], start, bounds=bounds)
    assert_agrees(fit, "location", case)


@pytest.mark.parametrize("name", ["counting_one_channel", "counting_three_channels"])
@pytest.mark.parametrize("method", ["r", "rstar"])
def test_counting(name, method):
    case = REFERENCE[name]
    H = counting(case).confidence("signal", method)
    assert H.ppf(case["level"]) == pytest.approx(case["upper"][method], rel=1e-5)
    assert H.cdf(0) == pytest.approx(case["cdf_at_zero"][method], rel=1e-4)


@pytest.mark.parametrize("case", REFERENCE["flat_prior_limit"])
def test_exact_flat_prior_limit(case):
    H = counting(case).posterior("signal", prior="flat", method="exact")
    assert H.ppf(case["level"]) == pytest.approx(case["upper"], rel=1e-8)


@pytest.mark.parametrize(
    ("name", "sampled"), [("urea", (-0.0763, -0.0062)), ("calc", (0.470, 1.516))]
)
def test_flat_posterior_is_near_the_importance_sampled_one(urine, name, sampled):
    assert_allclose(urine.posterior(name).interval(), sampled, atol=0.012 * np.ptp(sampled))
