"""Published intervals, experts' quantiles and pools, and correlations."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import confdist as cd


@pytest.mark.parametrize(
    ("known", "options"),
    [
        (stats.norm(1, 2), {}),
        (stats.t(5, 1, 2), {"df": 5}),
        (stats.lognorm(0.4, scale=0.7), {"scale": "log"}),
        (stats.johnsonsb(1, 2), {"scale": "logit"}),
    ],
)
def test_a_published_interval_gives_every_other_level(known, options):
    H = cd.from_interval(*known.interval(0.9), level=0.9, **options)
    assert H.interval(0.999) == pytest.approx(known.interval(0.999))
    assert H.pdf(0.4) == pytest.approx(known.pdf(0.4))


def test_published_ratios_pool_as_their_logs_do():
    limits = np.array([[0.53, 0.98], [0.2, 1.4], [0.7, 0.9]])
    ratios = cd.combine([cd.from_interval(*pair, scale="log") for pair in limits])
    logs = cd.combine([cd.from_interval(*pair) for pair in np.log(limits)])
    assert ratios.interval() == pytest.approx(np.exp(logs.interval()))


@pytest.mark.parametrize("n", [3, 4, 12, 400])
def test_a_correlation_tests_zero_as_pearsons_test_does(n):
    x, noise = np.random.default_rng(n).normal(size=(2, n))
    test = stats.pearsonr(x, x + noise)
    assert cd.correlation(x, x + noise).pvalue(0) == pytest.approx(test.pvalue, rel=1e-8)
    assert cd.correlation(r=test.statistic, n=n).pvalue(0) == pytest.approx(test.pvalue, rel=1e-8)


def test_a_correlation_is_exact_away_from_zero():
    x, noise = np.random.default_rng(0).normal(size=(2, 200_000, 5))
    for rho, tail in zip(cd.correlation(r=0.8, n=5).interval(), (0.025, 0.975), strict=True):
        r = stats.pearsonr(x, rho * x + np.sqrt(1 - rho**2) * noise, axis=1).statistic
        assert np.mean(r > 0.8) == pytest.approx(tail, abs=0.0012)


def test_a_correlation_leaves_out_incomplete_pairs():
    x, y = np.ma.masked_equal([1, 2, -9, 3, 5, 4], -9), [2, 1, 7, 4, 7, None]
    H = cd.correlation(x, y)
    assert H.interval() == cd.correlation([1, 2, 3, 5], [2, 1, 4, 7]).interval()
    assert "2 of 6" in repr(H)


@pytest.mark.parametrize(
    "quantiles",
    [
        {0.05: -0.1, 0.5: 0.1, 0.95: 0.4},
        {0.95: 10, 0.05: 1, 0.5: 2},
        {0.25: 1, 0.5: 2, 0.75: 5},
        {0.05: 0, 0.25: 4, 0.5: 5, 0.75: 6, 0.95: 10},
    ],
)
def test_quantiles_are_met_by_a_density_with_one_peak(quantiles):
    H = cd.from_quantiles(quantiles)
    np.testing.assert_allclose(H.cdf(list(quantiles.values())), list(quantiles), rtol=1e-12)
    rising = np.diff(H.pdf(H.ppf(np.linspace(0.001, 0.999, 200)))) > 0
    assert np.count_nonzero(np.diff(rising)) == 1


def test_any_rising_quantiles_are_met():
    rng = np.random.default_rng(0)
    for count in rng.integers(2, 12, 30):
        p, x = np.sort(rng.random(count)), rng.lognormal(sigma=3, size=count).cumsum()
        H = cd.from_quantiles(dict(zip(p, x, strict=True)))
        np.testing.assert_allclose(H.cdf(x), p, rtol=1e-9)
        assert (np.diff(H.cdf(np.linspace(x[0] - 1, x[-1] + 1, 500))) >= 0).all()


@pytest.mark.parametrize(
    ("known", "scale"), [(stats.norm(1, 2), "linear"), (stats.lognorm(1), "log")]
)
def test_normal_quantiles_give_the_normal(known, scale):
    H = cd.from_quantiles({p: known.ppf(p) for p in (0.1, 0.6, 0.8)}, scale)
    assert H.interval(0.9999) == pytest.approx(known.interval(0.9999))


def test_a_pool_is_the_mixture():
    H, x = cd.pool([stats.norm(0, 1), stats.gamma(3)], [1, 3]), np.linspace(-3, 9, 13)
    for name in ("cdf", "sf", "pdf"):
        mixture = 0.25 * getattr(stats.norm, name)(x) + 0.75 * getattr(stats.gamma(3), name)(x)
        np.testing.assert_allclose(getattr(H, name)(x), mixture, rtol=1e-9)
    assert (H.mean(), H.std() ** 2) == pytest.approx((2.25, 0.25 + 0.75 * 12 - 2.25**2))
    assert H.logcdf(-60) == pytest.approx(np.log(0.25) + special.log_ndtr(-60))
    assert cd.pool([stats.norm(), stats.gamma(3)], [0, 1]).support == (0, np.inf)


def test_experts_who_agree_add_no_certainty_and_may_exclude_each_other():
    assert cd.pool([stats.norm(1, 2)] * 3).interval() == pytest.approx(
        stats.norm(1, 2).interval(0.95)
    )
    apart = cd.pool([stats.uniform(0, 1), stats.uniform(3, 1)])
    assert apart.interval(0.9) == pytest.approx((0.1, 3.9))
    assert cd.combine([apart, cd.normal(3.5, 0.1)]).median() == pytest.approx(3.5, abs=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cd.from_interval(2, 1), "below high"),
        (lambda: cd.from_interval(1, 2, 95), "pass 0.95"),
        (lambda: cd.from_interval(-0.6, 0.1, scale="log"), "above 0"),
        (lambda: cd.from_interval(1, 2, scale="ln"), "Unknown scale"),
        (lambda: cd.from_quantiles({0.5: 1}), "from 2 to"),
        (lambda: cd.from_quantiles([1, 2, 3]), "must map"),
        (lambda: cd.from_quantiles({5: 1, 95: 2}), "pass 0.05"),
        (lambda: cd.from_quantiles({0.1: 2, 0.9: 1}), "rise strictly"),
        (lambda: cd.pool([]), "must list"),
        (lambda: cd.pool([stats.norm()] * 2, [1]), "1 entries for 2"),
        (lambda: cd.correlation([1, 2], [2, 1]), "3 or more"),
        (lambda: cd.correlation([1, 2, 3], [2, 1]), "y has 2 values"),
        (lambda: cd.correlation([1, 2, 3], [2, 2, 2]), "no variation"),
        (lambda: cd.correlation([1, 2, 4], [0.1, 0.2, 0.4]), "strictly between"),
        (lambda: cd.correlation(r=0.5), "either"),
        (lambda: cd.correlation(pd.Series([1, 2, 4]), pd.Series([1, 3, 2])[::-1]), "another index"),
        (lambda: cd.pool(pd.Series([stats.norm()] * 2), pd.Series([1, 3])[::-1]), "another index"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
