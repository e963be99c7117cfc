import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import confdist as cd

SAMPLE = np.array([0.3, -1.2, 0.8, 2.0, -0.4])


def assert_near(table, method, expected):
    row = table.loc[method]
    assert (
        np.abs(row[["left", "right"]] - expected) < 4 * row[["left_se", "right_se"]].max()
    ).all()


@pytest.mark.parametrize("route", ["glm", "fit"])
def test_tail_errors_of_a_normal_mean_follow_from_students_t(route):
    if route == "glm":
        fit = cd.glm("y ~ 1", {"y": SAMPLE}, "gaussian")
    else:
        start = {"Intercept": 0, "sigma": 1}
        fit = cd.fit(lambda p: stats.norm(p["Intercept"], p["sigma"]), SAMPLE, start)
    table = fit.coverage("Intercept", ["wald", "r", "rstar"], 10_000, level=0.9)
    z = stats.norm.ppf(0.95)
    assert_near(table, "wald", stats.t(4).sf(z * np.sqrt(4 / 5)))
    assert_near(table, "r", stats.t(4).sf(np.sqrt(4 * np.expm1(z**2 / 5))))
    assert_near(table, "rstar", 0.053)
    assert_allclose(table[["left", "center", "right"]].sum(axis=1), 1)
    assert not table.failed.any()


def test_left_and_right_and_failures_of_a_poisson_mean():
    fit = cd.glm("y ~ 1", {"y": [9]}, "poisson")
    table = fit.coverage(
        "Intercept", ["r", "rstar", "default"], 20_000, at={"Intercept": np.log(2.5)}
    )
    y = np.arange(40)
    chance = stats.poisson.pmf(y, 2.5)
    r = np.sign(y - 2.5) * np.sqrt(2 * (stats.poisson.logpmf(y, y) - np.log(chance)))
    assert_near(table, "r", [chance[r < -1.96].sum(), chance[r > 1.96].sum()])
    assert table.failed["rstar"] == pytest.approx(20_000 * chance[0], rel=0.1)
    assert table.failed["r"] == table.failed["default"] == 0


def test_results_depend_on_the_seed_but_not_on_workers(urine):
    def run(**options):
        return urine.coverage(lambda p: p["calc"] + p["ph"], replicates=9000, **options)

    assert_frame_equal(run(rng=1), run(rng=1, n_jobs=2))
    assert not run(rng=1).equals(run(rng=2))


def test_the_third_order_cd_posterior_is_calibrated(urine):
    table = urine.coverage("calc", ["r", "rstar"], 40_000, prior=stats.norm(0.8, 0.3))
    assert_allclose(table.loc["rstar", ["left", "right"]], 0.025, atol=0.005)
    assert table.right["r"] > 0.04


def test_under_a_prior_every_link_is_exact_for_a_normal_mean():
    fit = cd.fit(lambda p: stats.norm(p["mu"]), SAMPLE, {"mu": 0})
    tables = [
        fit.coverage("mu", ["rstar", "bayes"], 4000, prior=stats.norm(1, 0.5), **options)
        for options in ({}, {"link": "laplace"}, {"weights": [5, 1]})
    ]
    for table in tables:
        assert_near(table, "rstar", 0.025)
    # With default weights, the CD posterior is the Bayes posterior.
    assert_allclose(tables[0].loc["rstar"], tables[0].loc["bayes"])
    assert len({tuple(table.loc["rstar"]) for table in tables}) == 3


def test_the_obvious_weight_is_not_calibrated(urine):
    table = urine.coverage("calc", "rstar", 20_000, prior=stats.norm(0.8, 0.3), weights="observed")
    assert table.left.item() > 0.033 > 0.02 > table.right.item()


def test_a_ratio_under_a_prior(doses):
    fit = cd.glm("dead ~ dose", doses, trials=20)
    table = fit.coverage(fit.effective_dose(0.5, "dose"), "rstar", 8000, prior=stats.norm(2, 0.3))
    assert_near(table, "rstar", 0.025)


def test_the_default_weight_is_taken_at_the_priors_median_within_three_errors():
    H = cd.glm("y ~ 1", {"y": [25]}, "poisson").confidence("Intercept")
    assert H.spread(np.log(16)) == pytest.approx(1 / 4)
    assert H.spread(50) == pytest.approx(np.exp(-(np.log(25) + 3 / 5) / 2))


def test_a_wide_prior_gives_back_the_datas_interval(doses):
    H = cd.glm("dead ~ dose", doses, trials=20).confidence("dose")
    gaps = [
        np.abs(np.subtract(cd.combine([stats.uniform(0, top), H]).interval(), H.interval())).max()
        for top in (4, 40, 400)
    ]
    assert gaps[2] < gaps[1] < 0.1
    assert gaps[2] < 0.005


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 0}, "replicates must be"),
        ({"replicates": 10**12}, "replicates must be"),
        ({"methods": ["rstra"]}, "Did you mean 'rstar'"),
        ({"methods": []}, "methods is empty"),
        ({"level": 95}, "pass 0.95"),
        ({"at": {"calcium": 1}}, "Did you mean 'calc'"),
        ({"weights": [1, 1]}, "Give prior"),
        ({"prior": stats.norm(), "at": {"calc": 1}}, "Leave out at"),
        ({"prior": stats.norm(), "weights": [1, -1]}, "weights"),
    ],
)
def test_bad_input(urine, options, message):
    with pytest.raises(ValueError, match=message):
        urine.coverage("calc", **options)


def test_a_true_value_on_a_bound():
    """With no variance between studies, r for their mean is at most the fixed-effect z."""
    se = np.array([0.2, 0.15, 0.3, 0.25])
    fit = cd.fit(
        lambda p: stats.norm(p["mean"], np.sqrt(se**2 + p["tau2"])),
        [-0.9, 0.4, -0.7, 0.2],
        {"mean": 0, "tau2": 0.1},
        bounds={"tau2": (0, None)},
    )
    mean, variance = (fit.coverage(name, "r", 1000, at={"tau2": 0}) for name in ("mean", "tau2"))
    assert mean.failed.item() == variance.failed.item() == variance.left.item() == 0
    assert 0.95 < mean.center.item() < 0.99


def test_continuity_lowers_the_tails_and_notes_are_shown():
    fit = cd.glm("y ~ 1", {"y": [4, np.nan]}, "poisson")
    mid_p, whole = (fit.coverage("Intercept", "exact", continuity=c) for c in (False, True))
    assert mid_p.right.item() == pytest.approx(stats.poisson.sf(8, 4), abs=0.005)
    assert whole.center.item() >= mid_p.center.item()
    assert "Missing values" in repr(whole)


def test_an_infinite_size_is_a_true_value_and_gives_poisson_data():
    fit = cd.glm("y ~ 1", {"y": [0, 5, 1, 9, 2]}, "negative_binomial")
    study = fit.study("Intercept", ["r"], at={"size": np.inf})
    y = study.model.simulate(study.theta, 2000, np.random.default_rng(0))
    assert y.var() == pytest.approx(3.4, rel=0.1)


def test_a_fit_that_is_on_a_bound_and_at_infinity_asks_for_true_values():
    table = {"x": [3, 2, 2, 3, 1, 1], "g": [0, 1] * 3, "y": [1, 0, 1, 0, 0, 0]}
    with pytest.raises(ValueError, match="Give possible values"):
        cd.glm("y ~ x + g", table, "binomial", "log").coverage("x", replicates=20)


def test_unless_told_otherwise_it_judges_the_interval_that_confidence_gives():
    fit = cd.two_binomials(1, 12, 6, 12)
    table, asked = (fit.coverage("p1", *more, replicates=200) for more in ([], ["default"]))
    assert list(table.index) == ["default", "r", "rstar"]
    assert_allclose(table.iloc[:1], asked)
