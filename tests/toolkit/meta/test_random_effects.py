from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import confdist as cd

BCG = pd.read_csv(Path(__file__).parents[3] / "data" / "bcg.csv")
Y = np.log(BCG.a / BCG.n1 / (BCG.c / BCG.n2))
SE = np.sqrt(1 / BCG.a - 1 / BCG.n1 + 1 / BCG.c - 1 / BCG.n2)


@pytest.fixture(scope="module")
def by_latitude():
    return cd.meta(Y, SE, BCG.study, BCG[["latitude"]])


def test_estimates_agree_with_metafor(by_latitude):
    right = [0.282107174, -0.02950933553, 0.03435143954]
    assert_allclose(list(by_latitude.estimates.values()), right, rtol=1e-6)
    found = by_latitude.heterogeneity[["Q", "df", "I2", "tau2_reml", "tau2_dl"]]
    right = [30.73308976, 11, 1 - 11 / 30.73308976, 0.07634795971, 0.06330049742]
    assert_allclose(found, right, rtol=1e-6)


@pytest.mark.parametrize(
    ("interest", "method", "right"),
    [
        ("latitude", "hartung_knapp", [-0.04715292281, -0.01105052747]),
        ("latitude", "r", [-0.04234311289, -0.01537450925]),
        ("latitude", "rstar", [-0.04858650191, -0.007326700082]),
        ("tau2", None, [0.01668006739, 0.7848352478]),
    ],
)
def test_reference_intervals(by_latitude, interest, method, right):
    assert_allclose(by_latitude.confidence(interest, method).interval(), right, rtol=1e-5)


def test_hartung_knapp_is_students_t_for_like_studies():
    y = [0.3, 1.9, -0.8, 1.1]
    fit, right = cd.meta(y, [0.2] * 4), stats.ttest_1samp(y, 0).confidence_interval()
    assert_allclose(fit.confidence("mean", "hartung_knapp").interval(), right)
    ratio = fit.confidence(lambda p: np.exp(p["mean"]), "hartung_knapp")
    assert_allclose(ratio.interval(), np.exp(right), rtol=1e-6)


@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.parametrize("method", [None, "hartung_knapp"])
def test_with_precise_studies_the_prediction_is_the_exact_t(k, method):
    y = np.random.default_rng(k).normal(size=k)
    right = stats.t(k - 1, y.mean(), y.std(ddof=1) * np.sqrt(1 + 1 / k)).interval(0.95)
    found = cd.meta(y, [1e-4] * k).prediction(method=method).interval()
    assert_allclose(found, right, rtol=1e-4)


@pytest.mark.parametrize("method", [None, "hartung_knapp"])
@pytest.mark.parametrize(
    ("y", "se", "x"),
    [
        ([0.2, 0.25, 0.1, 0.3], [0.05, 0.3, 0.35, 0.4], None),
        ([0.1, 0.11], [0.02, 0.5], None),
        ([0.1, 0.2, 0.2, 0.4, 0.6], [0.03, 0.3, 0.3, 0.3, 0.3], [1, 2, 3, 5, 8]),
    ],
)
def test_a_new_study_is_never_surer_than_the_mean(y, se, x, method):
    at = {"x": 1.5} if x else {}
    fit = cd.meta(y, se, moderators=x and {"x": x})
    mean, new = fit.confidence({"mean": 1, **at}, method), fit.prediction(at, method)
    for level in 0.5, 0.8, 0.95:
        low, high = mean.interval(level)
        slack = 0.005 * (high - low)
        assert new.interval(level).low < low + slack and new.interval(level).high > high - slack


def test_a_prediction_at_a_row_of_the_table(by_latitude):
    right = by_latitude.prediction({"latitude": BCG.latitude[2]}).interval()
    assert_allclose(by_latitude.prediction(BCG[["latitude"]].iloc[2]).interval(), right)


@pytest.mark.parametrize("seed", range(4))
def test_a_change_of_sign_mirrors_the_interval(seed):
    rng = np.random.default_rng(seed)
    se = rng.uniform(0.05, 0.4, 2 + seed)
    H, other = (cd.meta(y, se).confidence("mean") for y in np.outer([1, -1], rng.normal(0, se)))
    assert H.method == "simulated"
    assert_allclose(H.interval(), -np.array(other.interval())[::-1], atol=1e-4)


def test_two_like_studies_give_an_interval_about_their_average():
    assert np.mean(cd.meta([0.1, 0.3], [0.2, 0.2]).confidence("mean").interval()) == pytest.approx(
        0.2, abs=1e-4
    )


def test_equal_estimates_have_a_default_interval_but_none_by_hartung_knapp():
    fit = cd.meta([0.3] * 4, [0.1, 0.2, 0.3, 0.1])
    assert fit.confidence("mean").interval().low < 0.2
    with pytest.raises(ValueError, match="agree exactly"):
        fit.confidence("mean", "hartung_knapp")
    with pytest.raises(ValueError, match="agree exactly"):
        fit.prediction(method="hartung_knapp")


@pytest.mark.parametrize("gap", ["estimates", "se", "moderators"])
def test_a_study_with_a_missing_value_is_left_out_and_counted(gap):
    given = {"estimates": Y, "se": SE, "moderators": BCG.latitude}
    right = cd.meta(**{name: column.drop(2).to_numpy() for name, column in given.items()})
    fit = cd.meta(**given | {gap: np.ma.masked_array(given[gap], np.arange(13) == 2)})
    assert_allclose(list(fit.estimates.values()), list(right.estimates.values()))
    assert fit.labels[1:3] == ["Study 2", "Study 4"]
    assert "1 of 13 studies left out" in repr(fit.confidence("mean", "hartung_knapp"))


def test_an_identifier_is_refused_before_it_is_coded(monkeypatch):
    monkeypatch.delattr(pd, "get_dummies")
    with pytest.raises(ValueError, match=r"'id'.*identifier"):
        cd.meta(np.arange(500), np.ones(500), moderators={"id": [f"s{i}" for i in range(500)]})


def test_a_prediction_follows_the_moderators(by_latitude):
    north, south = (by_latitude.prediction({"latitude": x}).median() for x in (50, 10))
    assert north - south == pytest.approx(40 * by_latitude.estimates["latitude"], rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("k", [2, 3])
def test_few_studies_keep_their_level_better_than_by_hartung_knapp(k):
    fit, methods = cd.meta(np.arange(k), np.linspace(0.1, 0.4, k)), ["default", "hartung_knapp"]
    misses = 1 - fit.coverage("mean", methods, 3000, at={"mean": 0, "tau2": 0.1}).center
    assert misses.default < 0.075 < misses.hartung_knapp


def test_many_studies_that_agree_get_no_noise_from_simulation():
    """With like studies and τ̂² = 0, r gives the normal interval, but for a slight rise in τ²."""
    y = np.random.default_rng(0).normal(0.3, 0.18, 1300)
    H = cd.meta(y, np.full(1300, 0.2)).confidence("mean")
    assert H.simulation_error() == (0, 0)
    assert_allclose(H.interval(), stats.norm(y.mean(), 0.2 / 1300**0.5).interval(0.95), rtol=1e-5)
    dominated = cd.meta(y[:300], [0.002] + [0.2] * 299)
    assert dominated.confidence("mean", simulations=400).simulation_error()[0] > 0


@pytest.mark.slow
@pytest.mark.parametrize("tau2", [0, 0.015])
def test_many_studies_keep_their_level(tau2):
    fit = cd.meta(np.zeros(250), np.full(250, 0.2))
    row = fit.coverage("mean", "default", 3000, at={"tau2": tau2}).iloc[0]
    assert row.failed == 0
    assert_allclose([row.left, row.right], 0.025, atol=0.009)


def test_units_and_origin_change_nothing():
    plain, moved = cd.meta(Y, SE), cd.meta(1e-9 * (Y + 1e5), 1e-9 * SE)
    for method in "rstar", "simulated":
        found = np.array(moved.confidence("mean", method).interval()) * 1e9 - 1e5
        assert_allclose(found, plain.confidence("mean", method).interval(), rtol=1e-5)


def test_a_text_moderator_compares_its_levels():
    fit = cd.meta([0, 0.2, 1, 1.2], [0.5] * 4, moderators={"dose": ["high", "high", "low", "low"]})
    assert fit.estimates == pytest.approx({"mean": 0.1, "dose_low": 1, "tau2": 0})
    assert fit.standard_errors["dose_low"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("dose", "cause"),
    [
        (["5", "5", "10", "10", "20", "20"], "looks numeric.*pd.Categorical"),
        (["low", "Low", "low", "high", "high", "high"], "differ only in case"),
        (["low"] * 6, "combination of 'mean'"),
        (pd.date_range("2020-01-01", periods=6), "dates"),
    ],
)
def test_a_moderator_that_would_be_misread_is_refused(dose, cause):
    with pytest.raises(ValueError, match=cause):
        cd.meta([0, 0.2, 1, 1.2, 2, 1], [0.5] * 6, moderators={"dose": dose})


def test_numbers_are_levels_if_they_are_declared_so():
    dose = pd.Categorical([5, 5, 10, 10], categories=[1, 5, 10])
    fit = cd.meta([0, 0.2, 1, 1.2], [0.5] * 4, moderators={"dose": dose})
    assert fit.estimates == pytest.approx({"mean": 0.1, "dose_10": 1, "tau2": 0})


@pytest.mark.parametrize("seed", range(8))
def test_awkward_studies_give_ordered_answers(seed):
    rng, k = np.random.default_rng(seed), 2 + seed % 3
    se = 10 ** rng.uniform(-2, 2, k)
    fit = cd.meta(rng.normal(size=k) * se * [0, 0.1, 1, 1000][seed % 4], se)
    for H in fit.confidence("mean"), fit.prediction():
        assert -np.inf < H.interval().low < fit.estimates["mean"] < H.interval().high < np.inf
    assert 0 <= fit.confidence("tau2").ppf(0.9999) < np.inf


def test_the_forest_and_the_display(by_latitude):
    labels = [
        label.get_text() for label in by_latitude.forest(ax=Figure().subplots()).get_yticklabels()
    ]
    assert labels == [*BCG.study, "Mean at average moderators", "New study"]
    assert "Q = 30.73 on 11 df" in repr(by_latitude)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cd.meta([1], [1]), "at least 2"),
        (lambda: cd.meta(np.zeros(10**6 + 1), [1]), "at most 1,000,000"),
        (lambda: cd.meta(np.zeros(999), np.ones(999)).confidence("mean", "exact"), "No exact"),
        (lambda: cd.meta([1, 2], [1]), "se has 1 values"),
        (lambda: cd.meta([1, 2], [1, 0]), "above 0"),
        (lambda: cd.meta([1, np.nan], [1, 1]), "missing"),
        (lambda: cd.meta(Y, SE[::-1]), "another index"),
        (lambda: cd.meta(Y, SE, moderators={"x": [1, 2]}), "2 values for the 13"),
        (lambda: cd.meta(Y, SE, moderators={"x": 0 * Y}), "'x' is all zeros"),
        (lambda: cd.meta(Y, SE, moderators={"x": SE[::-1]}), "another index"),
        (
            lambda: cd.meta(Y, SE, moderators={"x": SE, "w": 2 * SE}),
            "'w' is a linear combination of 'x'",
        ),
        (lambda: cd.meta(Y, SE, moderators={"mean": SE}), "distinct names"),
        (lambda: cd.meta(Y, SE, moderators={"x": SE}).prediction(), "at="),
        (lambda: cd.meta(Y, SE).confidence("tau2", "hartung_knapp"), "for the mean"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_walds_interval_is_that_of_a_common_effect_when_tau2_is_estimated_as_0():
    y, se = np.array([0.1, 0.2, 0.15]), np.array([0.2, 0.3, 0.4])
    fit, common = cd.meta(y, se), stats.norm(np.average(y, weights=se**-2), np.sum(se**-2) ** -0.5)
    assert fit.estimates["tau2"] == 0
    assert_allclose(fit.confidence("mean", "wald").interval(), common.interval(0.95))
    assert fit.coverage("mean", ["wald"], 200).failed["wald"] == 0
    with pytest.raises(ValueError, match="does not exist"):
        fit.confidence("tau2", "wald")
