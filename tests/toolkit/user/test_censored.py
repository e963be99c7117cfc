"""Censored data give SciPy's estimates, and r* holds its level whatever the scheme."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import confdist as cd
from confdist.fits.coverage import AtFixedTruth
from confdist.methods import METHODS
from confdist.methods.record import Options

TIMES = np.array([3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487.0])
SEEN = np.array([1, 1, 0, 1, 1, 0, 1, 1, 0, 1, 1, 0])
START = {"shape": 1, "scale": 100}


def weibull(p):
    return stats.weibull_min(p["shape"], scale=p["scale"])


@pytest.mark.parametrize("family", [stats.weibull_min, stats.gamma, stats.lognorm, stats.fisk])
def test_both_spellings_give_scipys_estimates(family):
    data = stats.CensoredData.right_censored(TIMES, SEEN == 0)
    shape, _, scale = family.fit(data, floc=0)

    def model(p):
        return family(p["shape"], scale=p["scale"])

    by_status, whole = cd.fit(model, TIMES, START, observed=SEEN), cd.fit(model, data, START)
    assert_allclose(list(by_status.estimates.values()), [shape, scale], rtol=1e-3)
    assert_allclose(
        *(fit.confidence("scale", "rstar").interval() for fit in (by_status, whole)), 1e-5
    )
    fitted = model(whole.estimates)
    terms = np.where(SEEN, fitted.logpdf(TIMES), fitted.logsf(TIMES))
    assert whole.loglik == pytest.approx(terms.sum())
    assert "4 of them censored" in whole.description


def test_censoring_on_the_left_mirrors_that_on_the_right():
    def normal(p):
        return stats.norm(p["mean"], p["sd"])

    y, start = np.log(TIMES), {"mean": 0, "sd": 1}
    right = cd.fit(normal, y, start, observed=SEEN)
    left = cd.fit(normal, stats.CensoredData.left_censored(-y, SEEN == 0), start)
    low, high = left.confidence("mean", "rstar").interval()
    assert_allclose([-high, -low], right.confidence("mean", "rstar").interval(), rtol=1e-6)
    hidden = [
        fit.model.simulate(fit._mle.theta, 4000, np.random.default_rng(0))[:, 12:]
        for fit in (left, right)
    ]
    assert hidden[0].mean() == pytest.approx(hidden[1].mean(), abs=0.01)


def test_censoring_in_intervals_gives_r_alone():
    data = stats.CensoredData([12, 40], left=[5], right=[90, 150], interval=[[10, 30], [50, 80]])
    fit = cd.fit(weibull, data, START)
    shape, _, scale = stats.weibull_min.fit(data, floc=0)
    assert_allclose(list(fit.estimates.values()), [shape, scale], rtol=1e-3)
    with pytest.raises(ValueError, match='method="r"'):
        fit.confidence("shape")


def test_an_exponential_rate_by_r_in_closed_form():
    fit = cd.fit(lambda p: stats.expon(scale=1 / p["rate"]), TIMES, {"rate": 1}, observed=SEEN)
    failures, expected = SEEN.sum(), TIMES.sum() * np.array(fit.confidence("rate", "r").interval())
    deviance = 2 * (failures * np.log(failures / expected) - failures + expected)
    assert_allclose(deviance, stats.chi2.ppf(0.95, 1), rtol=1e-5)


def test_type_two_censoring_is_near_the_exact_interval():
    times = np.minimum(TIMES, TIMES[7])
    fit = cd.fit(
        lambda p: stats.expon(scale=p["mean"]), times, {"mean": 1}, observed=TIMES[7] >= TIMES
    )
    tails = stats.gamma.sf(times.sum() / np.array(fit.confidence("mean", "rstar").interval()), 8)
    assert_allclose(tails, [0.025, 0.975], atol=3e-4)
    draws = fit.model.simulate(fit._mle.theta, 50, np.random.default_rng(0))
    assert (draws[:, 12:].sum(axis=1) == 4).all()


def test_two_tests_that_each_stop_at_a_failure_are_near_the_exact_ratio():
    group = np.repeat([0, 1], 6)
    lives, limits = np.append(TIMES[::2], TIMES[1::2]), np.repeat([91.0, 130], 6)
    times = np.minimum(lives, limits)
    fit = cd.fit(
        lambda p: stats.expon(scale=np.exp(p["a"] + p["b"] * group)),
        times,
        {"a": 4, "b": 0},
        observed=lives <= limits,
    )
    ratio = (times[6:].sum() / 5) / (times[:6].sum() / 4)
    ends = np.exp(fit.confidence("b", "rstar").interval())
    assert_allclose(stats.f.sf(ratio / ends, 10, 8), [0.025, 0.975], atol=5e-4)


def test_each_group_keeps_its_own_limit():
    group, limits = np.repeat([0, 1], 6), np.repeat([95.0, 400], 6)
    times = np.minimum(np.append(TIMES[::2], TIMES[1::2]), limits)
    start, seen = {"a": 4, "b": 0, "shape": 1}, times < limits

    def model(p):
        return stats.weibull_min(p["shape"], scale=np.exp(p["a"] + p["b"] * group))

    def loglik(p, time):
        return np.where(time < limits, model(p).logpdf(time), model(p).logsf(time))

    def simulate(p, rng):
        return np.minimum(np.exp(p["a"] + p["b"] * group) * rng.weibull(p["shape"], 12), limits)

    fit = cd.fit(model, times, start, observed=seen)
    draws = fit.model.simulate(fit._mle.theta, 500, np.random.default_rng(0))
    assert_allclose(draws[:, :12].max(axis=0), limits)
    assert (draws[:, 12:] == (draws[:, :12] == limits)).all()
    by_simulation = cd.fit(loglik, times, start, simulate=simulate).confidence("b", "rstar")
    gaps = np.subtract(fit.confidence("b", "rstar").interval(), by_simulation.interval())
    assert (np.abs(gaps) < 4 * np.array(by_simulation.simulation_error())).all()
    assert max(by_simulation.simulation_error()) < 0.03


def test_simulated_limits_follow_the_kaplan_meier_law():
    fit = cd.fit(weibull, TIMES, START, observed=SEEN)
    never_failing = fit.model.truth(np.array([50, 1e6]))[0]
    limits = fit.model.simulate(never_failing, 8000, np.random.default_rng(0))[:, :12]
    law = stats.ecdf(stats.CensoredData.right_censored(TIMES, SEEN == 1)).sf
    for unit in (0, 4):
        found = [(limits[:, unit] > t).mean() for t in (85, 100)]
        assert_allclose(found, law.evaluate([85, 100]) / law.evaluate(TIMES[unit]), atol=0.02)


def test_counts_can_be_censored():
    waits, seen = np.array([1, 2, 2, 4, 5, 5, 5]), np.array([1, 1, 1, 1, 1, 0, 0])
    fit = cd.fit(lambda p: stats.geom(p["p"]), waits, {"p": 0.5}, observed=seen)
    assert fit.estimates["p"] == pytest.approx(seen.sum() / waits.sum())
    assert_allclose(*(fit.confidence("p", m).interval() for m in ("r", "rstar")), atol=0.02)


@pytest.mark.parametrize(
    ("observed", "message"),
    [
        (SEEN + 1, "status == 2"),
        (SEEN[1:], "11 values for the 12 rows"),
        (pd.Series(SEEN)[::-1], "another index"),
    ],
)
def test_a_bad_status_is_refused(observed, message):
    with pytest.raises(ValueError, match=message):
        cd.fit(weibull, pd.Series(TIMES), START, observed=observed)


def test_censored_data_with_covariates_is_refused():
    data = stats.CensoredData.right_censored(TIMES, SEEN == 0)
    with pytest.raises(ValueError, match="does not keep the order"):
        cd.fit(lambda p: stats.expon(scale=p["scale"] * np.arange(1, 13)), data, {"scale": 10})


def test_intervals_alone_give_scipys_estimates():
    data = stats.CensoredData.interval_censored([1, 1, 3, 3, 5, 7, 7], [3, 3, 5, 5, 7, 9, 13])
    shape, _, scale = stats.weibull_min.fit(data, floc=0)
    fit = cd.fit(weibull, data, {"shape": 1, "scale": 5})
    assert_allclose(list(fit.estimates.values()), [shape, scale], rtol=1e-3)


def test_a_test_with_no_failures_has_a_lower_limit():
    """No failure has the chance exp(−total / mean), and the mid-p value is half of that."""
    hours = np.array([20, 20, 35, 60])
    fit = cd.fit(lambda p: stats.expon(scale=p["mean"]), hours, {"mean": 50}, observed=0 * hours)
    H = fit.confidence("mean")
    low, high = H.interval()
    assert low == pytest.approx(hours.sum() / np.log(20), rel=0.15)
    assert high == fit.estimates["mean"] == np.inf


@pytest.mark.parametrize("shape", [0.5, 1, 2])
def test_a_time_of_zero_is_named(shape):
    times = np.append(TIMES, 0)
    with pytest.raises(ValueError, match=r"y\[12\] = 0"):
        cd.fit(weibull, times, START | {"shape": shape})
    fit = cd.fit(lambda p: stats.expon(scale=p["scale"]), times, {"scale": 100})
    assert fit.estimates["scale"] == pytest.approx(times.mean())


@pytest.mark.parametrize(
    ("y", "observed"),
    [
        ([4, -2, 9, 7], [1, 0, 1, 1]),
        (stats.CensoredData([4, 9, 7], right=[-2]), None),
        (stats.CensoredData([4, 9], interval=[[-2, 7]]), None),
    ],
)
def test_a_negative_censored_time_is_refused(y, observed):
    with pytest.raises(ValueError, match="negative value -2"):
        cd.fit(weibull, y, START, observed=observed)


@pytest.mark.parametrize(
    "parts",
    [
        {"uncensored": np.arange(1, 1200) / 7, "right": [1e-9, 300]},
        {"left": [5], "right": [90], "interval": [[10, 30], [50, 80], [60, 61]]},
    ],
)
def test_censored_data_is_read_without_its_private_names(parts):
    data = stats.CensoredData(**parts)
    public = {"__repr__": lambda _: repr(data), "__len__": lambda _: len(data)}
    found = cd.fit(weibull, type("CensoredData", (), public)(), START).estimates
    shape, _, scale = stats.weibull_min.fit(data, floc=0)
    assert found == pytest.approx({"shape": shape, "scale": scale}, rel=1e-3)


def test_censored_data_that_cannot_be_read_is_refused_with_another_way():
    with pytest.raises(ValueError, match="Pass the times and observed"):
        cd.fit(weibull, type("CensoredData", (), {})(), START)


@pytest.mark.parametrize("name", ["_logpdf", "_logsf", "_parse_args", "_get_support", "_argcheck"])
def test_no_private_method_of_a_distribution_is_needed(name):
    class Without:
        def __init__(self, whole):
            self.whole = whole

        def __getattr__(self, wanted):
            if wanted == name:
                raise AttributeError(name)
            found = getattr(self.whole, wanted)
            return Without(found) if wanted == "dist" else found

    fit = cd.fit(lambda p: Without(weibull(p)), TIMES, START, observed=SEEN)
    assert fit.estimates == pytest.approx(cd.fit(weibull, TIMES, START, observed=SEEN).estimates)


SCHEMES = {
    "fixed": lambda lives, rng: 1.1,
    "random": lambda lives, rng: rng.exponential(2, lives.shape),
    "type II": lambda lives, rng: np.sort(lives)[:, 13:14],
}


@pytest.mark.parametrize("replicates", [1000, pytest.param(10_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("interest", ["slope", "shape"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_rstar_holds_its_level_under_each_scheme(scheme, interest, replicates):
    """The design and, at 10,000 replicates, the figures of docs/own-models.md."""
    x, truth = np.linspace(-1, 1, 20), {"a": 0, "slope": 0.5, "shape": 1.5}

    def model(p):
        return stats.weibull_min(p["shape"], scale=np.exp(p["a"] + p["slope"] * x))

    rng = np.random.default_rng(0)
    lives = model(truth).rvs((replicates, 20), random_state=rng)
    limits = SCHEMES[scheme](lives, rng)
    times, seen = np.minimum(lives, limits), lives <= limits
    engine = cd.fit(model, times[0], truth, observed=seen[0]).model
    theta = engine.truth(np.array(list(truth.values())))[0]
    methods = [METHODS["r"], METHODS["rstar"]]
    study = AtFixedTruth(engine, engine.parameter(interest), theta, theta, methods, Options())
    scores = study.scores(np.hstack([times, ~seen]))
    r, rstar = np.array([scores > 1.96, scores < -1.96]).mean(axis=2).T
    assert np.isnan(scores).mean() < 0.001
    assert_allclose(rstar, 0.025, atol=0.002 + 3 * np.sqrt(0.025 * 0.975 / replicates))
    assert r.sum() > rstar.sum()


@pytest.mark.parametrize("tail", ["sf", "cdf"])
def test_a_chance_far_beyond_the_data_has_the_interval_of_its_log_hazard(tail):
    def law(p):
        return stats.weibull_min(p["shape"], scale=p["scale"])

    time = np.array([22, 41, 66] + [80] * 60)
    fit = cd.fit(law, time, {"shape": 1, "scale": 1000}, observed=time < 80)
    log_hazard = fit.confidence(lambda p: p["shape"] * np.log(800 / p["scale"]))
    chance = fit.confidence(lambda p: getattr(law(p), tail)(800))
    survival = np.exp(-np.exp(log_hazard.interval()))
    assert chance.method == log_hazard.method
    expected = survival[::-1] if tail == "sf" else 1 - survival
    assert list(chance.interval()) == pytest.approx(expected, rel=1e-3)
