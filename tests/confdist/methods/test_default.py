"""Which method the default picks, and that it then holds its level."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import confdist as cd
from confdist.methods import METHODS, Method
from confdist.methods.default import CANDIDATES, choose


def test_ordinary_problems_keep_rstar(urine, doses):
    assay = cd.glm("dead ~ dose", doses, trials=20)
    for fit, interest in [(urine, "calc"), (assay, assay.effective_dose(0.9, "dose"))]:
        H = fit.confidence(interest)
        assert H.method == "rstar"
        assert H.interval() == fit.confidence(interest, "rstar").interval()


def test_the_normal_linear_model_is_exact():
    first, change = np.array([0.7, -1.6, -0.2, -1.2, 3.4]), np.array([1.2, 2.4, 1.3, 0.0, 1.0])
    table = {
        "y": np.r_[first, first + change],
        "after": np.repeat([0, 1], 5),
        "who": [*"abcde"] * 2,
    }
    fit = cd.glm("y ~ after + who", table, "gaussian")
    interval = np.array(stats.ttest_1samp(change, 0).confidence_interval())
    assert fit.confidence("after").method == "exact"
    assert_allclose(fit.confidence("after").interval(), interval, rtol=1e-6)
    percent = fit.confidence(lambda p: 100 * np.expm1(p["after"]))
    assert_allclose(percent.interval(), 100 * np.expm1(interval), rtol=1e-5)
    sigma = np.sqrt(2 * change.var(ddof=1) / stats.chi2(4).ppf([0.975, 0.025]))
    assert_allclose(fit.confidence("sigma").interval(), sigma, rtol=1e-6)


@pytest.mark.parametrize(("continuity", "tail"), [(False, 0.05), (True, 0.025)])
def test_no_events(continuity, tail):
    H = cd.glm("y ~ 1", {"y": [0]}, trials=20).confidence("Intercept", continuity=continuity)
    assert_allclose(special.expit(H.interval()), [0, 1 - tail ** (1 / 20)], rtol=1e-6)


def test_continuity_at_a_zero_cell_is_fishers_interval():
    fit = cd.glm("events ~ treated", {"events": [0, 5], "treated": [1, 0]}, trials=20)
    H = fit.confidence("treated", continuity=True)
    exact = stats.contingency.odds_ratio([[0, 20], [5, 15]]).confidence_interval()
    assert_allclose(np.exp(H.interval()), exact, rtol=1e-5)
    prior = stats.norm(0, 1)
    mid_p = cd.combine([prior, fit.confidence("treated")])
    assert_allclose(cd.combine([prior, H]).interval(), mid_p.interval())


def test_an_intercept_for_each_pair_is_conditioned_away():
    table = {"pair": np.repeat(np.arange(40), 2), "x": [1, 0] * 40, "y": [1, 0] * 30 + [0, 1] * 10}
    H = cd.glm("y ~ C(pair) + x", table).confidence("x")

    def mid_p(effect, level):
        count = stats.binom(40, special.expit(effect))
        return count.sf(30) + count.pmf(30) / 2 - level

    assert H.method == "exact"
    limits = [optimize.brentq(mid_p, -5, 5, args=(level,)) for level in (0.025, 0.975)]
    assert_allclose(H.interval(), limits, rtol=1e-5)


def test_a_variance_near_its_bound_or_few_degrees_of_freedom_are_simulated():
    studies = cd.meta([-0.9, 0.1, -0.4], [0.2, 0.3, 0.25])
    assert studies.estimates["tau2"] > 0
    assert studies.confidence("mean").method == "simulated"
    rng = np.random.default_rng(0)
    for rows, method in [(8, "simulated"), (40, "rstar")]:
        design = np.column_stack([np.ones(rows), rng.normal(size=(rows, 3))])
        fit = cd.glm_arrays(design, rng.gamma(4, size=rows), "gamma")
        assert fit.confidence("x1", simulations=100).method == method


def test_tails_under_separation_by_enumeration():
    """Half of these samples are separated, and r misses 48% of the time on one side."""
    x, responses = np.linspace(-1, 1, 10), np.array(list(product([0.0, 1], repeat=10)))
    fit = cd.glm("y ~ x + w", {"y": responses[77], "x": x, "w": np.resize([-1, 1], 10)})
    chances = stats.bernoulli.pmf(responses, special.expit(3 * x)).prod(axis=1)
    study = fit.study("x", ["r", "default"], at={"Intercept": 0, "x": 3, "w": 0})
    likely = chances > 1e-4
    r, default = study.scores(responses[likely])
    assert chances[likely] @ (r < -1.96) > 0.45
    assert max(chances[likely] @ (default < -1.96), chances[likely] @ (default > 1.96)) < 0.04


def test_three_studies_hold_their_level():
    fit = cd.meta([-0.9, 0.1, -0.4], [0.1, 0.25, 0.4])
    table = fit.coverage("mean", ["r", "default"], 4000, at={"mean": 0, "tau2": 0.1})
    assert table.loc["default", ["left", "right"]].max() < 0.04 < table.left["r"]
    assert not table.failed.any()


def test_a_batch_picks_the_method_that_each_single_call_does():
    data = {"x": np.linspace(-1, 1, 7), "y": [0, 1, 0, 2, 2, 1, 3]}
    study = cd.glm("y ~ x", data, link="probit", trials=3).study("x", ["default"], at={"x": 2})
    y = study.model.simulate(study.theta, 12, np.random.default_rng(0))
    with np.errstate(all="ignore"):
        batch = [CANDIDATES[place].name for place in choose(study.profile(y), study.options)]
    fits = [cd.glm("y ~ x", data | {"y": row}, link="probit", trials=3) for row in y]
    assert batch == [fit.confidence("x", simulations=100).method for fit in fits]
    assert set(batch) == {"rstar", "simulated"}


def test_a_new_method_needs_only_a_row_in_the_table(doses):
    fit = cd.glm("dead ~ dose", doses, trials=20)
    twice = Method(
        "twice",
        lambda profile, options: cd.normal(profile.estimate[0], 2 * profile.se[0]),
        lambda profile, psi, options: (psi - profile.estimate) / (2 * profile.se),
    )
    fit.methods = METHODS | {"twice": twice}
    wald = fit.confidence("dose", "wald")
    assert np.ptp(fit.confidence("dose", "twice").interval()) == pytest.approx(
        2 * np.ptp(wald.interval())
    )
    assert fit.coverage("dose", "twice", 500).center.item() > 0.99


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("gaussian", {"continuity": True}, "these data are continuous"),
        ("poisson", {"continuity": True, "method": "wald"}, "no continuity correction"),
        ("gamma", {"method": "exact"}, "No exact distribution"),
        ("gamma", {"method": "flat"}, "Unknown method"),
    ],
)
def test_methods_that_do_not_apply(family, options, message):
    with pytest.raises(ValueError, match=message):
        cd.glm("y ~ x", {"y": [1, 3, 2, 6], "x": range(4)}, family).confidence("x", **options)
