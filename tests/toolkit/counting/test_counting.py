import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import confdist as cd
from confdist._numerics.balanced import Balanced
from confdist_toolkit.counting.limits import limit_scores

measured = cd.subsidiary


def heinrich(channels):
    """A fit with his design, and its true rates: 25 acceptance and 48 background counts in all."""
    if channels == 1:
        return cd.counting(3, 3, measured(100, 100)), {"acceptance[1]": 1}
    some = [4] * channels
    truth = {"background": 3 / channels, "acceptance": 1 / channels}
    at = {f"{name}[{k + 1}]": value for name, value in truth.items() for k in range(channels)}
    return cd.counting(some, measured(some, 16), measured(some, 25)), at


@pytest.mark.parametrize(("n", "b"), [(0, 0), (0, 3), (4, 2.5), (1, 30), (250, 200), (10**7, 1e7)])
def test_known_rates_give_exact_poisson_tails(n, b):
    limit = cd.counting(n, b, 0.5).upper_limit(0.95)
    ratio = stats.poisson.logcdf(n, b + limit / 2) - stats.poisson.logcdf(n, b)
    assert np.exp(ratio) == pytest.approx(0.05, rel=1e-5)


def test_no_events_give_one_limit_whatever_the_background():
    for b in (0, 3, 5000, [0.1, 40]):
        fit = cd.counting(np.zeros(np.size(b)), b, 1 / np.size(b))
        assert fit.upper_limit(0.95) == pytest.approx(-np.log(0.05))


def test_known_channels_are_ordered_by_the_likelihood_ratio():
    n, b, acceptance = np.array([1, 9]), np.array([0.2, 8]), np.array([0.6, 0.4])
    outcomes = np.array(list(itertools.product(range(70), repeat=2)))

    def cls(s):
        weights = np.log1p(s * acceptance / b)
        low = outcomes[outcomes @ weights <= n @ weights + 1e-9]
        with_signal, without = (
            stats.poisson.pmf(low, m).prod(1).sum() for m in (b + s * acceptance, b)
        )
        return with_signal / without

    limit = cd.counting(n, b, acceptance).upper_limit(0.9)
    assert cls(limit * (1 - 1e-5)) > 0.1 > cls(limit * (1 + 1e-5))
    assert limit < 0.9 * cd.counting(10, 8.2).upper_limit(0.9)


@pytest.mark.parametrize("n", [0, 1, 10, 60])
@pytest.mark.parametrize("background", [0, 3])
@pytest.mark.parametrize("acceptance", [1, measured(3, 3), measured(100, 100)])
def test_over_a_known_background_the_limit_is_the_flat_priors(n, background, acceptance):
    fit = cd.counting(n, background, acceptance)
    assert fit.upper_limit(0.95) == pytest.approx(fit.posterior(method="exact").ppf(0.95), rel=1e-5)


@pytest.mark.parametrize(("n", "tolerance"), [(0, 1e-5), (7, 1e-5), (299, 1e-5), (2000, 0.01)])
@pytest.mark.parametrize(("y", "t", "z"), [(3, 0.5, 2), (40, 2, 300)])
def test_measured_rates_give_negative_binomial_tails(n, tolerance, y, t, z):
    limit, m = cd.counting(n, measured(y, t), measured(z, 5)).upper_limit(0.9), np.arange(n + 1)
    background = stats.nbinom.cdf(n - m, y, t / (t + 1))
    ratio = stats.nbinom.pmf(m, z, 5 / (5 + limit)) @ background / background[0]
    assert ratio == pytest.approx(0.1, rel=tolerance)


@pytest.mark.parametrize("channels", [2, 100, 300])
@pytest.mark.parametrize("means", [(3, 3, 5), (0.1, 0.2, 0.08)])
def test_like_channels_give_the_limit_of_their_totals(channels, means):
    n, y, z = np.random.default_rng(channels).poisson(means, (channels, 3)).T
    split = cd.counting(n, measured(y, 1), measured(z, 500))
    pooled = cd.counting(n.sum(), measured(y.sum(), 1), measured(z.sum(), 500))
    assert split.upper_limit() == pytest.approx(pooled.upper_limit(), rel=1e-5)


def test_a_pure_channel_is_not_drowned_by_a_dirty_one():
    both = cd.counting([1, 400], measured([5, 4000], 10), measured([50, 50], 100))
    pure = cd.counting(1, measured(5, 10), measured(50, 100))
    assert both.upper_limit() == pytest.approx(pure.upper_limit(), rel=0.05)


@pytest.mark.parametrize("signal", [30, 300])
def test_limits_cover_with_many_unlike_and_sparse_channels(signal):
    """Weights that ignored the luck in their own counts would cover far less."""
    ones, acceptances = np.ones(60), np.geomspace(0.1, 0.001, 60)
    fit = cd.counting(ones, 1, measured(ones, 60))
    y = np.random.default_rng(0).poisson(
        np.r_[acceptances * signal + 1, 60 * acceptances], (4000, 120)
    )
    with np.errstate(all="ignore"):
        scores = limit_scores(fit.model, y.astype(float), np.array([float(signal)]))
    assert 0.89 < np.mean(scores < stats.norm.ppf(0.9)) < 0.95


def test_a_weak_background_measurement_does_not_lower_the_limit():
    """The flat prior's limit covers under half of the time here."""
    fit, truth = cd.counting(1, measured(1, 0.02)), {"signal": 50, "background[1]": 0}
    misses = fit.coverage("signal", ["cls", "exact_flat"], 1000, level=0.8, at=truth).left
    assert misses.cls < 0.11 < 0.3 < misses.exact_flat


@pytest.mark.parametrize("continuity", [False, True])
def test_a_signal_over_a_known_background_is_exact(continuity):
    H = cd.counting([6, 3], [2, 1], [0.5, 0.25]).confidence(continuity=continuity)
    total, share = stats.poisson(3 + 0.75 * np.array(H.interval())), 1 if continuity else 0.5
    tails = np.diag([total.sf(9), total.cdf(8)]) + share * total.pmf(9)
    assert H.method.startswith("exact")
    assert_allclose(tails, 0.025, rtol=1e-5)
    with pytest.raises(ValueError, match="No exact"):
        cd.counting([6, 3], [2, 1], [0.25, 0.5]).confidence(method="exact")


def test_one_seed_gives_like_counts_at_any_signal():
    model = cd.counting(4, 2).model
    low, high = (model.simulate(k * model.start[None], 5000, Balanced(5000, 1, 0)) for k in (1, 2))
    assert (low <= high).all()
    assert_allclose([low.mean(), low.var()], 4, rtol=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100))
def test_sparse_experiments_give_ordered_answers(seed):
    rng = np.random.default_rng(seed)
    n, y, z = rng.poisson(rng.choice([0.3, 2], (3, 1)), (3, 1 + seed % 3))
    z[0] += 1
    fit = cd.counting(n, measured(y, 3) if seed % 5 else y, measured(z, 4) if seed % 2 else z + 1)
    for H in fit.confidence(), fit.confidence(method="cls"), fit.posterior():
        assert 0 <= H.ppf(0.05) <= H.median() <= H.ppf(0.95)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("signal", [0, 3, 6, 12, 20])
def test_limits_cover(channels, signal):
    fit, truth = heinrich(channels)
    row = fit.coverage("signal", "cls", 4000, level=0.8, at=truth | {"signal": signal}).iloc[0]
    assert row.failed == 0
    assert row.left < 0.11


@pytest.mark.parametrize("seed", range(6))
def test_a_batch_of_limits_equals_the_single_ones(seed):
    counts = np.random.default_rng(seed).poisson([[2, 9], [1, 30], [30, 3]], (4, 3, 2))
    fits = [
        cd.counting(n, measured(y, 2) if seed % 3 else [1, 9], measured(z, 9) if seed % 2 else 1)
        for n, y, z in counts
    ]
    data, limits = np.array([f.model.y for f in fits]), np.array([f.upper_limit() for f in fits])
    with np.errstate(all="ignore"):
        chances = stats.norm.cdf(limit_scores(fits[0].model, data, limits))
    assert_allclose(chances, 0.9, atol=1e-6 if fits[0].model.exposure.size else 0.02)


@pytest.mark.parametrize(
    ("n", "y", "z"), [([2, 0], [0, 3], [4, 0]), ([0, 0], [0, 0], [3, 2]), ([6, 1], [1, 0], [0, 5])]
)
def test_zero_counts_give_the_profile_of_a_bounded_search(n, y, z):
    def deviance(s, rates):
        b, acceptance = np.reshape(rates, (2, 2))
        means = np.concatenate([acceptance * s + b, 4 * b, 10 * acceptance])
        return -2 * stats.poisson.logpmf([*n, *y, *z], means).sum()

    def profile(s):
        bounds = [(1e-11, None)] * 4
        return optimize.minimize(lambda v: deviance(s, v), [0.3] * 4, bounds=bounds, tol=1e-13).fun

    fit = cd.counting(n, measured(y, 4), measured(z, 10))
    H = fit.confidence("signal", "r")
    drop = profile(H.ppf(0.95)) - profile(fit.estimates["signal"])
    assert drop == pytest.approx(stats.norm.ppf(0.95) ** 2, rel=1e-4)
    assert 0 < fit.upper_limit() < np.inf


@pytest.mark.parametrize("seed", range(25))
def test_one_more_event_does_not_lower_a_sparse_limit(seed):
    rng = np.random.default_rng(seed)
    n, y, z = rng.poisson([[1], [2], [2]], (3, 2 + seed % 4))
    rates = measured(y, 5), measured(z + (np.arange(len(z)) == 0), 10)
    limit = cd.counting(n, *rates).upper_limit()
    for more in n + np.eye(len(n)):
        assert limit * (1 - 1e-6) < cd.counting(more, *rates).upper_limit() < np.inf


def test_channels_that_disagree_still_give_a_limit_near_the_estimate():
    fit = cd.counting([2402, 13559, 5283], [3000, 2500, 1500], measured([14, 3, 10], 28))
    assert fit.upper_limit() == pytest.approx(fit.confidence().ppf(0.9), rel=0.05)


def test_a_weak_background_measurement_of_zero():
    fit = cd.counting(104, measured(0, 0.01), measured(4, 5))
    assert fit.confidence().ppf(0.9) == pytest.approx(fit.upper_limit(), rel=0.4)


@pytest.mark.parametrize(
    ("background", "acceptance", "expected"),
    [
        (5, 1, -5),
        (measured(2, 0.2), 2, -5),
        (3, measured(8, 2), -0.75),
        (measured(7, 2), measured(2, 2), -3.5),
    ],
)
def test_no_events_are_the_deepest_deficit(background, acceptance, expected):
    """The estimate is (0 − b)/ε, as for any other count."""
    assert cd.counting(0, background, acceptance).estimates["signal"] == pytest.approx(
        expected, 1e-4
    )


def upper_ends(experiment, counts, backgrounds):
    fits = [experiment(n, y) for n in counts for y in backgrounds]
    return np.reshape([fit.confidence().interval().high for fit in fits], (len(counts), -1))


def test_no_events_give_no_longer_an_interval_than_one():
    ends = upper_ends(lambda n, y: cd.counting(n, measured(y, 1)), [0, 1], [4, 6])
    assert ends[0, 1] <= ends[0, 0] < ends[1, 0] and ends[0, 1] <= ends[1, 1] < ends[1, 0]


@pytest.mark.parametrize(
    "experiment",
    [
        lambda: cd.counting(1, measured(1, 0.2)),
        lambda: cd.counting(1, measured(1, 100)),
        lambda: cd.counting(1, measured(1, 2), measured(5, 5)),
        lambda: cd.counting([1, 1, 1], measured([1, 2, 9], 2), measured([9, 7, 2], 16)),
    ],
)
@pytest.mark.parametrize("signal", [0, 2, 15])
def test_h_falls_with_each_event_and_rises_with_each_count_of_background(experiment, signal):
    """So every quantile rises with the first, and falls with the second."""
    fit, counts = experiment(), [*range(12), 100, 101, 500, 501]
    y = np.tile(fit.model.y, (len(counts) ** 2, 1))
    y[:, [0, fit.model.count]] = list(itertools.product(counts, counts))
    z = fit.study("signal", ["default"], at={"signal": signal}).scores(y)
    z = z.reshape(len(counts), -1).clip(-6, 6)
    assert (np.diff(z, axis=0) <= 0).all() and (np.diff(z, axis=1) >= 0).all()


@pytest.mark.parametrize(("n", "y", "t"), [(9, 4, 2), (3, 0, 1), (40, 50, 5), (2, 6, 1)])
@pytest.mark.parametrize("continuity", [False, True])
def test_the_p_value_of_no_signal_is_near_the_conditional_tests(n, y, t, continuity):
    law = stats.binom(n + y, 1 / (1 + t))
    right = min(law.sf(n) + law.pmf(n), 0.5) if continuity else law.sf(n) + law.pmf(n) / 2
    found = cd.counting(n, measured(y, t)).confidence(continuity=continuity).cdf(0)
    assert (min(found, 0.5) if continuity else found) == pytest.approx(right, rel=0.05)


@pytest.mark.parametrize("background", [[0.2, 8], measured([1, 30], 4)])
@pytest.mark.parametrize("acceptance", [[0.6, 0.4], measured([9, 7], 16)])
def test_a_batch_gets_the_single_calls_score(background, acceptance):
    fit = cd.counting([5, 12], background, acceptance)
    found = fit.study("signal", ["default"], at={"signal": 4}).scores(np.tile(fit.model.y, (3, 1)))
    assert_allclose(found, fit.confidence().score(4), rtol=1e-6)


def test_unlike_channels_give_nearly_the_sum_over_outcomes():
    fit = cd.counting([5, 12], [0.2, 8], [0.6, 0.4])
    H, summed = fit.confidence(), fit.confidence(method="simulated")
    assert_allclose(H.interval(), summed.interval(), rtol=0.03)
    assert_allclose(fit.confidence(lambda p: p["signal"] ** 0.5).interval(), np.sqrt(H.interval()))
    assert_allclose(fit.confidence({"signal": -2}).interval(), -2 * np.array(H.interval())[::-1])


@pytest.mark.parametrize("channels", [1, 4])
def test_the_default_interval_keeps_its_tails(channels):
    fit, truth = heinrich(channels)
    row = fit.coverage("signal", "default", 4000, at=truth | {"signal": 10}).iloc[0]
    assert_allclose([row.left, row.right, row.failed], [0.025, 0.025, 0], atol=0.008)


@pytest.mark.slow
@pytest.mark.parametrize(
    "experiment",
    [
        lambda n, y: cd.counting(n, measured(y, 0.2)),
        lambda n, y: cd.counting(n, measured(100 * y, 100)),
        lambda n, y: cd.counting(n, y, measured(10, 10)),
        lambda n, y: cd.counting(n, measured(y, 2), measured(5, 5)),
        lambda n, y: cd.counting([n, 0], [y, 1], [0.6, 0.4]),
        lambda n, y: cd.counting([n, 1], measured([y, 2], 2), measured([9, 7], 16)),
    ],
)
def test_the_upper_end_rises_with_the_count_and_falls_with_the_background(experiment):
    ends = upper_ends(experiment, [0, 1, 2, 5], [0, 1, 3, 7, 12])
    assert (np.diff(ends, axis=0) >= 0).all() and (np.diff(ends, axis=1) <= 0).all()


def test_a_channel_with_a_missing_value_is_left_out():
    counts = np.ma.masked_equal([5, -9, 4, 2], -9)
    fit = cd.counting(counts, measured([15, 19, 13, None], 16), [1, 1, 2, 1])
    assert fit.upper_limit() == cd.counting([5, 4], measured([15, 13], 16), [1, 2]).upper_limit()
    assert "2 of 4 channels" in repr(fit)


def test_a_deficit_is_no_reason_for_a_tighter_limit():
    fit = cd.counting([0, 0], measured([2000, 2000], 20), measured([10, 10], 10))
    assert fit.upper_limit(0.9) == pytest.approx(10 * (10 ** (1 / 20) - 1))


def test_limits_cover_with_sparse_backgrounds():
    ones = np.ones(8)
    truth = {"signal": 40} | {f"background[{k}]": 3 for k in range(1, 9)}
    fit = cd.counting(ones, measured(ones, 0.25), 1 / 8)
    assert fit.coverage("signal", "cls", 1000, level=0.8, at=truth).left.item() < 0.1


def test_limits_cover_with_sparse_acceptances():
    fit, truth = heinrich(16)
    row = fit.coverage("signal", "cls", 1000, level=0.8, at=truth | {"signal": 20}).iloc[0]
    assert row.left < 0.1 + 2 * row.left_se


def test_a_dip_in_the_profile_does_not_end_it():
    fit = cd.counting([1, 5, 0, 0], measured([1, 2, 1, 4], 5), measured([1, 1, 3, 5], 10))
    high = fit.confidence("signal", "r").interval().high
    assert fit.profile("signal", high).r.item() == pytest.approx(-1.959964, abs=1e-5)


def test_an_acceptance_that_may_be_zero_gives_no_limit():
    fit = cd.counting(3, 1, measured(0, 10))
    assert fit.upper_limit() == fit.confidence().ppf(0.9) == np.inf


def test_huge_counts_are_normal():
    fit = cd.counting([10**7] * 2, measured([9 * 10**6] * 2, 1), measured([10**7] * 2, 1e7))
    expected = 1e6 + stats.norm.ppf(0.9) * np.sqrt((1e7 + 9e6 + 1e12 / 1e7) / 2)
    exact = fit.posterior("signal", method="exact")
    found = [fit.upper_limit(), fit.confidence().ppf(0.9), fit.posterior().ppf(0.9), exact.ppf(0.9)]
    assert_allclose(found, expected, rtol=0, atol=5)


def test_exact_posterior_in_both_tails():
    H = cd.counting(6, 0, measured(3, 2)).posterior("signal", method="exact")
    exact, s = stats.betaprime(7, 3, scale=2), np.geomspace(1e-4, 1e6, 30)
    assert_allclose(H.logcdf(s), exact.logcdf(s), rtol=1e-6)
    assert_allclose(H.logsf(s), exact.logsf(s), rtol=1e-6)


def test_exact_posterior_with_many_events():
    def density(s):
        m = np.arange(901)
        return (stats.poisson.pmf(m, s) * stats.nbinom.pmf(900 - m, 6, 0.01 / 1.01)).sum()

    H = cd.counting(900, measured(5, 0.01)).posterior("signal", method="exact")
    below, above = (integrate.quad(density, *ends)[0] for ends in [(0, 500), (500, 1300)])
    assert H.cdf(500) == pytest.approx(below / (below + above), abs=1e-5)


@pytest.mark.parametrize("n", [[1, 0, 1], [5, 2, 4]])
def test_rstar_posterior_is_on_nonnegative_signals(n):
    fit = cd.counting(n, measured([15, 19, 13], 16), measured([9, 7, 10], 25))
    H, exact = (fit.posterior("signal", method=method) for method in (None, "exact"))
    assert H.cdf(0) == 0
    assert_allclose(H.cdf(exact.ppf([0.1, 0.5, 0.9])), [0.1, 0.5, 0.9], atol=0.015)


def test_a_deep_deficit_has_the_exact_posterior():
    fit = cd.counting([2, 2], measured([8, 3], 0.1), measured([1, 1], 20))
    assert fit.posterior().ppf(0.9) == fit.posterior(method="exact").ppf(0.9)


def test_a_prior_that_stops_at_zero():
    fit = cd.counting(12, 0.5)
    H = fit.posterior("signal", lambda p: stats.expon.logpdf(p["signal"]), "mode")
    mean = stats.gamma(13, scale=1 / 2)
    assert_allclose(H.interval(), np.subtract(mean.interval(0.95), 0.5), rtol=2e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cd.counting(-1), "negative count"),
        (lambda: cd.counting(1.5), "whole numbers"),
        (lambda: cd.counting([]), "0 channels"),
        (lambda: cd.counting(np.ones(1000)), "1 to 300"),
        (lambda: cd.counting([1, 2], [1, 2, 3]), "background has 3 values"),
        (lambda: cd.counting([1, 2], measured(3, 1)), "background.counts has 1 values"),
        (lambda: cd.counting(pd.Series([9, 1]), pd.Series([6, 1])[::-1]), "another index"),
        (lambda: cd.counting(pd.Series([9, 1]), measured(pd.Series([6, 1])[::-1], 2)), "index"),
        (lambda: measured(pd.Series([9, 1]), pd.Series([6, 1])[::-1]), "another index"),
        (lambda: cd.counting(1, -1), "background must not be negative"),
        (lambda: cd.counting(1, 1, 0), "acceptance is 0"),
        (lambda: measured(3, 0), "exposure must be above 0"),
        (lambda: cd.counting(1).upper_limit(90), "pass 0.9"),
        (lambda: cd.counting(1).posterior("signal", "matching"), "No formula"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
