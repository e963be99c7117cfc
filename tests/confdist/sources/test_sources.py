import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import confdist as cd

SAMPLE = np.random.default_rng(1).exponential(size=25)


def test_student_t_is_the_t_test_at_every_level():
    H, test = cd.student_t(SAMPLE), stats.ttest_1samp(SAMPLE, 0.7)
    assert H.interval(0.9) == pytest.approx(test.confidence_interval(0.9))
    assert H.pvalue(0.7) == pytest.approx(test.pvalue)
    known = stats.t(24, SAMPLE.mean(), stats.sem(SAMPLE))
    assert (H.pdf(0.7), H.std()) == pytest.approx((known.pdf(0.7), known.std()))
    assert H.spread(0) == pytest.approx(stats.sem(SAMPLE))


def test_missing_values_are_left_out_and_counted():
    H = cd.student_t([*SAMPLE, np.nan, None])
    assert H.interval() == cd.student_t(SAMPLE).interval()
    assert "2 of 27" in repr(H)


@mp.workdps(40)
def test_tails_go_on_where_scipy_underflows():
    sample = np.arange(1001.0)
    t_tail = mp.betainc(500, 0.5, 0, mp.mpf(1000) / (1000 + 200**2), regularized=True) / 2
    gamma_tail = mp.gammainc(3, 2000, mp.inf, regularized=True)
    beta_tail = mp.betainc(400, 300, 0, 0.01, regularized=True)
    for computed, exact in [
        (cd.student_t(sample).logsf(500 + 200 * stats.sem(sample)), t_tail),
        (cd.as_distribution(stats.gamma(3)).logsf(2000), gamma_tail),
        (cd.as_distribution(stats.beta(400, 300)).logcdf(0.01), beta_tail),
    ]:
        assert computed == pytest.approx(float(mp.log(exact)), rel=1e-9)


@pytest.mark.parametrize(
    ("source", "known"),
    [
        (stats.norm(1, scale=2), stats.norm(1, 2)),
        (stats.norm, stats.norm()),
        (stats.Normal(), stats.norm()),
        (stats.Normal(mu=1, sigma=2), stats.norm(1, 2)),
        (2 * stats.Normal() + 1, stats.norm(1, 2)),
        (stats.Uniform(a=1, b=3), stats.uniform(1, 2)),
        (stats.make_distribution(stats.gamma)(a=3), stats.gamma(3)),
        (stats.truncate(stats.Normal(), lb=0), stats.halfnorm()),
        (stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=1, b=2)]), stats.uniform(0, 2)),
        (stats.rv_histogram(([1, 1], [0, 1, 2])), stats.uniform(0, 2)),
        (stats.beta(0.5, 2), stats.beta(0.5, 2)),
    ],
)
def test_scipy_distributions_of_either_style(source, known):
    H, p = cd.as_distribution(source), np.array([1e-4, 0.3, 0.6, 0.99])
    x = known.ppf(p)
    np.testing.assert_allclose([H.ppf(p), H.cdf(x), H.pdf(x)], [x, p, known.pdf(x)], rtol=1e-8)
    assert H.support == known.support()
    assert (H.mean(), H.std()) == pytest.approx((known.mean(), known.std()))
    assert H.spread(x[1]) == pytest.approx(stats.norm.pdf(stats.norm.ppf(0.3)) / known.pdf(x[1]))
    assert np.isfinite(cd.combine([source, cd.normal(1, 1)]).summary()).all()


def test_histogram_agrees_with_scipy_and_reaches_exactly_0_and_1():
    edges, weights = [-3, -1, 0, 0.5, 2, 3, 7], [0, 0.1, 0.2, 0, 0.4, 0]
    H, known = cd.histogram(edges, weights), stats.rv_histogram((weights, edges), density=False)
    x, p = np.linspace(-4, 8, 98), np.linspace(0.01, 0.99, 30)
    np.testing.assert_allclose([H.cdf(x), H.pdf(x)], [known.cdf(x), known.pdf(x)], atol=1e-14)
    np.testing.assert_allclose(H.ppf(p), known.ppf(p))
    assert (H.mean(), H.std(), H.mode()) == pytest.approx((known.mean(), known.std(), 0.25))
    assert H.cdf([-1, 3]).tolist() == [0, 1] and H.support == (-1, 3)
    assert cd.histogram([0, 1, 2, 3], [1, 0, 1]).median() == 1
    assert cd.histogram([0, 1, 2, 3], [3, 0, 1]).ppf(0.75) == pytest.approx(1)


def test_plain_bootstrap_gives_scipys_percentile_interval():
    H = cd.bootstrap(SAMPLE, np.mean, studentized=False, replicates=40_000, rng=1)
    other = stats.bootstrap([SAMPLE], np.mean, n_resamples=40_000, method="percentile", rng=2)
    assert H.interval() == pytest.approx(other.confidence_interval, abs=0.08 * H.std())
    assert H.std() == pytest.approx(SAMPLE.std() / 5, rel=0.02)
    assert H.cdf(H.ppf(0.25)) == pytest.approx(0.25)
    x = np.linspace(-1, 4, 2001)
    assert np.trapezoid(H.pdf(x), x) == pytest.approx(1, abs=1e-4)
    assert np.trapezoid(x * H.pdf(x), x) == pytest.approx(H.mean(), abs=0.01 * H.std())


def test_studentised_bootstrap_is_the_bootstrap_t():
    resamples = np.random.default_rng(3).choice(SAMPLE, (9999, 25))
    pivots = (resamples.mean(axis=1) - SAMPLE.mean()) / stats.sem(resamples, axis=1)
    ends = np.quantile(pivots, [0.975, 0.025], method="inverted_cdf")
    limits = SAMPLE.mean() - stats.sem(SAMPLE) * ends
    assert cd.bootstrap(SAMPLE, rng=3, se=stats.sem).interval() == pytest.approx(limits, abs=2e-3)
    assert cd.bootstrap(SAMPLE, studentized=False, rng=3).interval().high < limits[1] - 0.03
    # The default stretches the side to which the sample is skewed, and leaves the other.
    limits[1] += (limits[1] - SAMPLE.mean()) * 2 * 1.96 * stats.skew(SAMPLE) / 25
    assert cd.bootstrap(SAMPLE, rng=3).interval() == pytest.approx(limits, abs=2e-3)


@pytest.mark.parametrize("unit", [-1, 1e-200, 1e200])
def test_the_default_bootstrap_follows_a_change_of_units(unit):
    expected = np.sort(unit * np.array(cd.bootstrap(SAMPLE).interval()))
    np.testing.assert_allclose(cd.bootstrap(unit * (SAMPLE + 5)).interval(), expected + 5 * unit)


def test_bootstrap_is_seeded_and_takes_any_statistic():
    def interval(statistic, rng):
        return cd.bootstrap(SAMPLE, statistic, rng=rng, replicates=500).interval()

    assert interval(np.mean, 4) == pytest.approx(interval(lambda x: sum(x) / len(x), 4))
    assert interval(np.mean, 4) != interval(np.mean, 5)
    assert interval(max, 4).high > SAMPLE.max()


def test_bootstrap_resamples_whole_rows_and_counts_failures():
    pairs = np.column_stack([SAMPLE, 2 * SAMPLE + 0.01 * np.cos(np.arange(25))])
    assert cd.bootstrap(pairs, lambda x: np.corrcoef(x.T)[0, 1], replicates=200).ppf(0.01) > 0.999
    H = cd.bootstrap([1, 2, 4], lambda x: x.mean() if np.ptp(x) else np.nan, replicates=900)
    assert f"{900 - len(H.draws)} of 900 resamples" in repr(H)
    assert len(H.draws) == pytest.approx(800, abs=40)


def bootstrap_tails(statistic, law, truth, n, count):
    samples = law.rvs((count, n), random_state=np.random.default_rng(0))
    low, high = np.transpose(
        [cd.bootstrap(x, statistic, replicates=499).interval() for x in samples]
    )
    return np.array([np.mean(high < truth), np.mean(low > truth)])


def test_the_default_bootstrap_covers_a_skewed_mean():
    """Percentile intervals lie below this mean 12% of the time."""
    assert bootstrap_tails(np.mean, stats.expon(), 1, 10, 300).max() < 0.06


def test_the_default_bootstrap_nearly_covers_a_skewed_sd():
    """The plain bootstrap t lies below this SD 15% of the time, and BCa 37%."""
    assert bootstrap_tails(np.std, stats.expon(), 1, 10, 300).max() < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("n", [10, 25])
@pytest.mark.parametrize(
    ("statistic", "law", "truth"),
    [
        (np.mean, stats.norm(), 0),
        (np.std, stats.norm(), 1),
        (np.median, stats.norm(), 0),
        (np.median, stats.expon(), np.log(2)),
        (np.median, stats.poisson(2.5), 2),
    ],
)
def test_the_default_bootstrap_keeps_each_tail(statistic, law, truth, n):
    assert bootstrap_tails(statistic, law, truth, n, 1000).max() < 0.05


def test_a_median_of_ten_has_finite_limits_near_the_order_statistics():
    x = np.sort(SAMPLE[:10])
    low, high = cd.bootstrap(x, np.median).interval()
    assert x[0] - np.ptp(x) < low <= x[2] and x[7] <= high < x[9] + np.ptp(x)


def test_a_tiny_sample_has_infinite_studentised_limits():
    assert cd.bootstrap([1, 2, 4], studentized=True).interval() == (-np.inf, np.inf)


def test_a_bootstrap_does_not_veto_values_beyond_its_draws():
    H = cd.bootstrap(np.random.default_rng(0).normal(size=200))
    prior = cd.normal(H.mean() + 20 * H.std(), H.std())
    assert cd.combine([prior, H]).median() == pytest.approx(H.mean() + 10 * H.std(), abs=H.std())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cd.normal(0, 0), "se must be above 0"),
        (lambda: cd.normal(np.nan, 1), "estimate must be finite"),
        (lambda: cd.normal([1, 2], 1), "single number"),
        (lambda: cd.student_t([1]), "at least 2"),
        (lambda: cd.student_t([0.1, 0.1, 0.1]), "no variation"),
        (lambda: cd.student_t([1, 2, np.inf]), "infinite"),
        (lambda: cd.student_t(["1,5", "2"]), "only numbers"),
        (lambda: cd.signed_rank([[1, 2], [3, 4]]), "shape"),
        (lambda: cd.histogram([0, 1], [1, 1]), "one more entry"),
        (lambda: cd.histogram([0, 2, 1], [1, 1]), "increase"),
        (lambda: cd.histogram([0, 1, 2], [2, -1]), "negative"),
        (lambda: cd.bootstrap(SAMPLE, "mean"), "functions"),
        (lambda: cd.bootstrap(SAMPLE, np.sort), "one number"),
        (lambda: cd.bootstrap(SAMPLE, len), "does not vary"),
        (lambda: cd.bootstrap(SAMPLE, replicates=10**12), "replicates"),
        (lambda: cd.as_distribution(stats.poisson(3)), "continuous"),
        (lambda: cd.bootstrap(SAMPLE, se=lambda x: 0), "must be above 0"),
        (lambda: cd.as_distribution(stats.gamma), "its parameters"),
        (lambda: cd.as_distribution(stats.gamma(-1)), "invalid parameters"),
        (lambda: cd.as_distribution(stats.norm(0, -1)), "above 0"),
        (lambda: cd.as_distribution(stats.gamma([1, 2, 3])), "array parameters"),
        (lambda: cd.as_distribution((0, 1)), "A source must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="This SciPy has none.")
def test_a_newer_discrete_distribution_is_refused():
    with pytest.raises(ValueError, match="continuous"):
        cd.as_distribution(stats.Binomial(n=10, p=0.3))
