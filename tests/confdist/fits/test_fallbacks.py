"""The slower routes that take over where a model's algebra stops, each against another route."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import confdist as cd
from confdist.likelihood.coordinates import Coordinates
from confdist_toolkit._numerics import lattice
from confdist_toolkit.counting import limits
from confdist_toolkit.extensions.toolkit_model import ToolkitModel
from confdist_toolkit.glm import predictor

ASSAY = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
SITES = pd.DataFrame({"site": list("aabbccdd"), "x": [0, 1] * 4, "y": [0, 0, 1, 4, 3, 7, 2, 2]})
HOURS = np.array([3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487.0])


@pytest.fixture(scope="module")
def assay():
    return cd.glm("dead ~ dose", ASSAY, trials=20)


def test_an_interest_written_with_math_equals_one_written_with_numpy(assay):
    """The first cannot take arrays, and raises where the second gives NaN."""
    with_math, with_numpy = (
        assay.confidence(lambda p, m=m: m.log(p["dose"]) * p["Intercept"], "r") for m in (math, np)
    )
    assert_allclose(with_math.interval(), with_numpy.interval(), rtol=1e-5)


def test_a_site_with_no_events_changes_neither_a_cd_posterior_nor_its_coverage():
    fits = [cd.glm("y ~ site + x", table, trials=9) for table in (SITES, SITES[2:])]
    prior = stats.norm(0, 1)
    whole, rest = (cd.combine([prior, fit.confidence("x", "exact")]) for fit in fits)
    assert_allclose(whole.interval(), rest.interval(), rtol=1e-3)
    # Some replicates of the second design have an empty site of their own.
    sparse = cd.glm("y ~ site + x", SITES[2:].assign(y=[1, 0, 3, 7, 2, 2]), trials=9)
    table = sparse.coverage("x", ["r"], 2000, prior=stats.norm(0, 0.5))
    assert table.failed["r"] < 20
    assert table.center["r"] == pytest.approx(0.95, abs=0.025)


def test_a_counting_nuisance_is_fitted_by_newtons_method():
    fit = cd.counting(9, cd.subsidiary(20, 5))
    right = np.exp(cd.glm("y ~ 1", {"y": [20]}, "poisson").confidence("Intercept", "r").interval())
    assert_allclose(fit.confidence("background[1]", "r").interval(), right / 5, rtol=1e-5)
    for interest in "background[1]", lambda p: p["background[1]"] * np.hypot(1, 0 * p["signal"]):
        found = fit.confidence(interest, "simulated", simulations=400).interval()
        assert_allclose(found, cd.rate(20, 5).interval(), rtol=0.06)


def test_a_function_of_one_proportion_by_r_and_by_simulation():
    one, logistic = cd.proportion(5, 20), cd.glm("y ~ 1", {"y": [5]}, trials=20)
    right = special.expit(logistic.confidence("Intercept", "r").interval())
    assert_allclose(one.fit.confidence("proportion", "r").interval(), right, rtol=1e-5)
    assert_allclose(one.fit.confidence("proportion", "simulated").interval(), one.interval(), 0.02)


def test_an_odds_ratio_written_out_gets_the_exact_law():
    fit = cd.two_binomials(7, 12, 2, 11)
    written = fit.confidence(lambda p: p["p1"] * (1 - p["p2"]) / (p["p2"] * (1 - p["p1"])))
    assert written.method == "exact"
    assert_allclose(written.interval(), fit.confidence("odds_ratio").interval(), rtol=1e-6)


def test_a_conservative_distribution_has_the_median_of_its_mid_p_version():
    wide, plain = (cd.proportion(3, 10, continuity=given) for given in (True, False))
    assert wide.median() == pytest.approx(plain.median())
    assert wide.interval().high > plain.interval().high


def test_matched_pairs_by_rstar_with_continuity_are_near_the_exact_test():
    pairs = np.repeat([[1, 0], [0, 1], [1, 1]], [25, 12, 5], axis=0)
    table = {"set": np.arange(84) // 2, "x": pairs.ravel(), "y": [1, 0] * 42}
    found = cd.glm("y ~ x", table, strata="set").confidence("x", "rstar", continuity=True)
    right = special.logit(stats.binomtest(25, 37).proportion_ci())
    assert_allclose(found.interval(), right, atol=0.005)


def test_a_law_too_long_to_convolve_is_left_to_the_saddlepoint(monkeypatch):
    tables = [30, 22, 41], 200, [19, 25, 28], 200
    exact = cd.meta_tables(*tables)
    monkeypatch.setattr(lattice, "MAX_PRODUCTS", 10)
    found = cd.meta_tables(*tables)
    assert (exact.method, found.method) == ("exact", "saddlepoint")
    assert_allclose(found.interval(), exact.interval(), rtol=0.01)


def test_too_many_outcomes_to_list_are_added_up(monkeypatch):
    fit = cd.counting([6, 3, 9], background=[3, 2, 5], acceptance=[1, 0.5, 0.7])
    listed = fit.confidence("signal", "cls").ppf(0.9)
    assert listed == pytest.approx(fit.upper_limit())
    monkeypatch.setattr(limits, "MAX_OUTCOMES", 5)
    assert listed < fit.upper_limit() < 1.1 * listed, "Adding up loses a little power."


def test_a_design_too_wide_for_the_table_of_products(assay, monkeypatch):
    with_table = assay.coverage("dose", replicates=4000)
    monkeypatch.setattr(predictor, "_MAX_PRODUCTS", 1)
    without = cd.glm("dead ~ dose", ASSAY, trials=20).coverage("dose", replicates=4000)
    assert_allclose(without, with_table, atol=1e-3)


@pytest.mark.parametrize(
    ("fit", "interest", "method", "at"),
    [
        (cd.counting(6, cd.subsidiary(20, 5)), "signal", "flat", {"signal": 4}),
        (cd.glm("dead ~ dose", ASSAY, trials=20), "dose", "matching", {"dose": 1}),
        (
            cd.meta([0.1, -0.3, 0.5, 0.2], [0.1, 0.2, 0.3, 0.2]),
            "mean",
            "hartung_knapp",
            {"mean": 1},
        ),
    ],
)
def test_a_batch_scores_the_data_as_the_single_call_does(fit, interest, method, at):
    bayesian = fit.methods[method].bayesian
    H = (fit.posterior if bayesian else fit.confidence)(interest, method)
    score = fit.study(interest, [method], at=at).scores(np.tile(fit.model.y, (2, 1)))
    assert_allclose(score, H.score(at[interest]), atol=5e-3)


def test_a_simulator_gives_weights_and_batches_as_the_distribution_does():
    start, prior = {"rate": 0.01}, stats.norm(0.02, 0.004)
    as_distribution = cd.fit(lambda p: stats.expon(scale=1 / p["rate"]), HOURS, start)
    by_simulator = cd.fit(
        lambda p, y: np.log(p["rate"]) - p["rate"] * y,
        HOURS,
        start,
        simulate=lambda p, rng: rng.exponential(1 / p["rate"], 12),
    )
    fits, data = (as_distribution, by_simulator), np.outer([0.7, 1.5, np.nan], HOURS)
    right, found = (cd.combine([prior, fit.confidence("rate")]).interval() for fit in fits)
    assert_allclose(found, right, rtol=0.02)
    right, found = (fit.study("rate", ["rstar"]).scores(data) for fit in fits)
    assert_allclose(found, right, atol=0.01)
    assert np.isnan(found[0]).tolist() == [False, False, True]


def test_a_sample_too_large_for_a_look_around_is_still_fitted():
    y = np.random.default_rng(0).logistic(3, 2, 1500)
    fit = cd.fit(lambda p: stats.logistic(p["m"], p["s"]), y, {"m": 0, "s": 1})
    assert list(fit.estimates.values()) == pytest.approx(stats.logistic.fit(y), rel=1e-5)


def test_a_model_that_assigns_in_place_is_still_called_in_batches():
    def model(p):
        mean = p["b"] * np.arange(12)
        mean += p["a"]
        return stats.norm(mean, p["s"])

    fit = cd.fit(model, np.log(HOURS), {"a": 0, "b": 0, "s": 1})
    assert not fit.notes
    assert fit.estimates["b"] == pytest.approx(np.polyfit(np.arange(12), np.log(HOURS), 1)[0])


class Location(ToolkitModel):
    """The least that a model must supply."""

    has_phi, multimodal = False, True

    def __init__(self, y, peak):
        self.y, self.start, self._peak = np.array(y, dtype=float), np.zeros(1), peak
        self.coordinates = Coordinates(("centre",), np.zeros(1), np.eye(1))

    def evaluate(self, theta, y):
        loglik, slope, bend = self._peak(theta - y)
        return loglik.sum(axis=1), slope.sum(axis=1)[:, None], bend.sum(axis=1)[:, None, None]

    def expected_information(self, theta):
        return np.ones((len(theta), 1, 1))


def cauchy(x):
    return -np.log1p(x**2), -2 * x / (1 + x**2), 2 * (1 - x**2) / (1 + x**2) ** 2


def test_a_model_of_the_least_kind_gives_r_and_says_what_else_it_lacks():
    fit = cd.Fit(Location([-0.4, 0.1, 0.5], cauchy), "location")

    def deviance(centre):
        return -2 * stats.cauchy.logpdf(fit.model.y, centre).sum()

    top = optimize.minimize_scalar(deviance).fun
    drops = [deviance(end) - top for end in fit.confidence("centre", "r").interval()]
    assert_allclose(drops, stats.chi2.ppf(0.95, 1), rtol=1e-5)
    with pytest.raises(ValueError, match="simulate="):
        fit.confidence("centre", "rstar")


def test_a_lesser_peak_is_reported_with_a_better_start():
    fit = cd.Fit(Location([0, 0.1, 6, 6.1, 6.2], cauchy), "location")
    with pytest.raises(ValueError, match=r"local maximum.*'centre': [4-6]\."):
        fit.confidence("centre", "r").interval()


def test_a_model_that_rises_for_ever_or_cannot_be_evaluated():
    rising = cd.Fit(Location([0], lambda x: (-np.exp(-x), np.exp(-x), np.exp(-x))), "location")
    assert "edge" in rising.notes[0]
    low, high = rising.confidence("centre", "r").interval()
    assert (low, high) == pytest.approx((-np.log(stats.chi2.ppf(0.95, 1) / 2), np.inf))
    with pytest.raises(ValueError, match="No convergence"):
        cd.Fit(Location([np.nan], cauchy), "location")
