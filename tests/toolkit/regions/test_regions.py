import matplotlib.pyplot as plt
import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from confdist import regions
from confdist_toolkit.regions.sources import chi2_score, f_score

EYE = np.eye(2)
COVARIANCE = np.array([[1.0, 0.6], [0.6, 2.0]])


def two_circles(gap, **options):
    return regions.combine([regions.wald([0, 0], EYE), regions.wald([gap, 0], EYE)], **options)


@pytest.mark.parametrize("k", [1, 2, 5, 40])
@pytest.mark.parametrize("statistic", [0.5, 30, 2000, 1e6])
def test_chi2_tail_matches_mpmath(k, statistic):
    exact = mpmath.log(mpmath.gammainc(k / 2, statistic / 2, regularized=True))
    score = chi2_score(np.array([statistic]), k)[0]
    assert special.log_ndtr(score) == pytest.approx(float(exact), rel=1e-9, abs=1e-14)


@pytest.mark.parametrize(
    ("statistic", "k", "df"), [(2, 3, 7), (1e9, 3, 100), (900, 5, 2000), (400, 41, 500)]
)
def test_f_tail_matches_mpmath(statistic, k, df):
    with mpmath.workdps(50):
        x = mpmath.mpf(df) / (df + k * statistic)
        exact = mpmath.log(mpmath.betainc(df / 2, k / 2, 0, x, regularized=True))
    score = f_score(np.array([statistic]), k, df)[0]
    assert special.log_ndtr(score) == pytest.approx(float(exact), rel=1e-9)


@pytest.mark.parametrize(
    "prior",
    [
        stats.multivariate_normal([1, 2, 3], np.eye(3) + 1, seed=0),
        stats.multivariate_t([1, 2], COVARIANCE, df=2, seed=0),
    ],
)
def test_closed_form_centrality_is_the_share_with_lower_density(prior):
    points, heights = prior.rvs(10), prior.logpdf(prior.rvs(100_000))
    shares = [(heights <= height).mean() for height in prior.logpdf(points)]
    assert regions.centrality(prior)(points) == pytest.approx(shares, abs=0.006)


def test_hotelling_is_the_t_test_in_one_dimension_and_a_regression_f_test_in_three():
    sample = np.random.default_rng(0).normal(size=(9, 3))
    t_test = stats.ttest_1samp(sample[:, 0], 0.4)
    assert regions.hotelling(sample[:, :1])([0.4]) == pytest.approx(t_test.pvalue)
    residual = np.linalg.lstsq(sample - 0.4, np.ones(9))[1][0]
    statistic = (9 - residual) / 3 / (residual / 6)
    assert regions.hotelling(sample)([0.4] * 3) == pytest.approx(stats.f.sf(statistic, 3, 6))


@pytest.mark.parametrize("units", [[1, 1], [1e-8, 1e8]])
def test_likelihood_ratio_is_the_g_test_in_any_units(units):
    counts, means = np.array([4, 9]), np.array([6.0, 5.0])
    p = regions.likelihood_ratio(lambda x: stats.poisson.logpmf(counts, x / units).sum(), units)
    assert p(means * units) == pytest.approx(np.exp(-special.kl_div(counts, means).sum()))
    assert p.estimate() / units == pytest.approx(counts, rel=1e-5)
    assert p([-1, 1]) == 0


def test_likelihood_ratio_of_a_correlated_normal_is_wald():
    covariance = 0.999 + 0.001 * np.eye(6)
    model = stats.multivariate_normal(np.arange(6), covariance, seed=0)
    points = model.rvs(5)
    expected = regions.wald(np.arange(6), covariance)(points)
    assert regions.likelihood_ratio(model.logpdf, np.zeros(6))(points) == pytest.approx(expected)


@pytest.mark.parametrize(
    "loglik",
    [
        lambda x: -(x[0] ** 2),
        lambda x: -((x[0] + x[1]) ** 2),
        lambda x: x[0] - x[1] ** 2,
        lambda x: -np.logaddexp(0, -x[0]) - x[1] ** 2,
        lambda x: stats.poisson.logpmf([0, 3], x).sum(),
    ],
)
def test_a_likelihood_without_a_maximum_is_refused(loglik):
    with pytest.raises(ValueError, match="no single smooth maximum"):
        regions.likelihood_ratio(loglik, [1, 1])


@pytest.mark.parametrize(("link", "method"), [("fisher", "fisher"), ("normal", "stouffer")])
def test_combination_matches_scipy(link, method):
    parts = [regions.wald([shift, 0], COVARIANCE) for shift in (0, 1, 3)]
    point = [0.5, 1]
    expected = stats.combine_pvalues([part(point) for part in parts], method).pvalue
    assert regions.combine(parts, link)(point) == pytest.approx(expected)


@pytest.mark.parametrize("units", [np.ones(2), np.array([1e-8, 1e8])])
@pytest.mark.parametrize("shift", [0, 2, 100])
def test_the_estimate_from_normal_sources_in_the_plane_is_the_bayes_mean(shift, units):
    y = np.array([shift, -shift])
    bayes = np.linalg.solve(np.linalg.inv(COVARIANCE) + 4 * EYE, 4 * y)
    square = np.outer(units, units)
    p = regions.combine(
        [regions.wald([0, 0], COVARIANCE * square), regions.wald(y * units, EYE / 4 * square)]
    )
    assert p.estimate() / units == pytest.approx(bayes, abs=1e-4)


def test_weights_pull_the_estimate():
    assert two_circles(2, weights=[1, 3]).estimate() == pytest.approx([1.5, 0], abs=1e-4)


def test_the_estimate_in_five_dimensions_is_halfway_by_symmetry():
    p = regions.combine([regions.wald(np.full(5, end), np.eye(5)) for end in (0, 2)])
    assert p.estimate() == pytest.approx(np.ones(5), abs=1e-4)


@pytest.mark.parametrize("kind", ["mahalanobis", "tukey", "simplicial"])
def test_searches_on_a_step_function_match_a_fine_grid(kind):
    draws = np.random.default_rng(0).gamma(3, size=(400, 2))
    p = regions.combine([regions.centrality(draws, kind), regions.wald([4, 1], EYE)])
    grid = np.stack(np.meshgrid(*2 * [np.linspace(0, 5, 101)]), axis=-1)
    assert p(p.estimate()) >= 0.99 * p(grid).max()
    assert p.test(high=[2, np.inf]).pvalue >= 0.99 * p(grid[grid[..., 0] <= 2]).max()


def test_the_region_shrinks_to_nothing_as_conflict_grows():
    # The product of the p-values is exp(-gap²/4 - d²), at distance d from the midpoint.
    limit = stats.chi2.ppf(0.95, 4) / 2
    for gap in (0, 2, 4.3, 4.35):
        area = two_circles(gap).region().area()
        assert area == pytest.approx(np.pi * (limit - gap**2 / 4), rel=0.005)
    region = two_circles(4.36).region()
    assert region.empty
    assert (region.area(), region.outline()) == (0, [])
    assert "empty. The sources conflict" in repr(region)
    assert not two_circles(4.36).region(0.99).empty


def test_the_normal_link_leaves_an_island_at_each_centre_and_no_estimate():
    p = two_circles(6, link="normal")
    assert len(p.region().outline()) == 2
    assert p.region().contains([[0, 0], [3, 0], [6, 0]]).tolist() == [True, False, True]
    with pytest.raises(ValueError, match="link='fisher'"):
        p.estimate()


def test_a_point_that_one_source_rules_out_stays_out():
    positive = regions.pvalue_function(lambda x: 0.5 * (x[0] > 1), [2, 0], EYE)
    assert regions.combine([regions.wald([0, 0], EYE), positive], "normal")([0, 0]) == 0


def test_a_curved_region_is_outlined_whole():
    # The shear keeps areas, so the banana's is that of a disc.
    banana = regions.pvalue_function(
        lambda x: np.exp(-(x[0] ** 2 + (x[1] - 2 * x[0] ** 2) ** 2) / 2), [0, 0], EYE
    )
    assert banana.region().area() == pytest.approx(np.pi * stats.chi2.ppf(0.95, 2), rel=0.01)


@pytest.mark.parametrize("link", ["fisher", "normal", "uniform"])
def test_the_combined_p_value_is_uniform_at_the_truth(link):
    rng = np.random.default_rng(1)
    prior = stats.multivariate_normal([0, 0], COVARIANCE, seed=rng)
    central = regions.centrality(prior)
    values = [
        regions.combine([central, regions.hotelling(rng.normal(mean, 2, (5, 2)))], link)(mean)
        for mean in prior.rvs(600)
    ]
    assert stats.kstest(values, "uniform").pvalue > 0.001


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_a_linear_hypothesis_has_the_p_value_of_its_nearest_point(unit):
    p, contrast = regions.wald([3, 0], COVARIANCE), np.array([1, -1])
    expected = stats.chi2.sf(9 / (contrast @ COVARIANCE @ contrast), 2)
    for limits in ({"high": 0}, {"low": 0, "high": 0}):
        found = p.test(lambda x: unit * (contrast @ x), **limits)
        assert found.pvalue == pytest.approx(expected, rel=1e-4)
    assert p.test(lambda x: unit * (contrast @ x), low=0).pvalue == 1


def test_boxes_points_and_curved_hypotheses():
    p = regions.wald([3, 4], EYE)
    assert p.test(high=[1, 2]).point == pytest.approx([1, 2], abs=1e-4)
    assert p.test(low=[1, 2], high=[1, 2]).pvalue == pytest.approx(p([1, 2]), rel=1e-4)
    assert p.test(np.linalg.norm, high=2).point == pytest.approx([1.2, 1.6], abs=1e-3)
    assert p.test(np.linalg.norm, low=25).point == pytest.approx([15, 20], abs=1e-2)
    on_curve = optimize.minimize_scalar(lambda t: -p([t, 1 / t]), bounds=(0.1, 1))
    assert p.test(np.prod, low=1, high=1).pvalue == pytest.approx(-on_curve.fun, rel=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_a_test_on_a_line_matches_a_walk_along_it(seed):
    rng = np.random.default_rng(seed)
    sample = rng.normal(rng.normal(0, 3, 2), rng.lognormal(size=2), (6, 2))
    link = ["fisher", "normal", "uniform"][seed % 3]
    p = regions.combine([regions.wald([1, -1], COVARIANCE), regions.hotelling(sample)], link)
    walk = np.linspace(-15, 15, 60_001)
    found = p.test(lambda x: x[0] - x[1], low=0, high=0)
    assert found.pvalue == pytest.approx(p(np.column_stack([walk, walk])).max(), rel=1e-3)


def test_the_plot_follows_the_contour_and_names_empty_regions():
    p = two_circles(4)
    ax = p.plot([0.5, 0.95], names=["$ cost $", "b"], label="both")
    outer = ax.lines[0].get_xydata()
    assert p(outer[np.isfinite(outer[:, 0])]) == pytest.approx(0.05, abs=1e-4)
    assert [text.get_text() for text in ax.get_legend().texts] == ["both (50% is empty, 95%)"]
    assert ax.get_xlabel() == r"\$ cost \$"
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda p: p([1, 2, 3]), "2 coordinates"),
        (lambda p: p.region(95), "pass 0.95"),
        (lambda p: p.test(), "excludes nothing"),
        (lambda p: p.test(low=1, high=0), "order"),
        (lambda p: p.test(low=[1, 2, 3]), "a list of 2"),
        (lambda p: p.test(np.linalg.norm, high=-1), "No point"),
        (lambda p: regions.combine([p]), "at least two"),
        (lambda p: regions.combine([p, p], weights=[1, -1]), "negative"),
        (lambda p: regions.combine([p, p], link="fischer"), "fisher"),
        (lambda p: regions.combine([p, regions.wald([0], [[1]])]), "must have the same"),
        (lambda p: regions.wald([0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda p: regions.wald([0, 0], [1, 1]), "k by k"),
        (lambda p: regions.wald([0], [[1]]).plot(), "two parameters"),
        (lambda p: regions.pvalue_function(sum, [0, 0], EYE)([1, 1]), "between 0 and 1"),
        (lambda p: regions.pvalue_function(lambda x: 1, [0, 0], EYE).region().area(), "unbounded"),
        (lambda p: regions.likelihood_ratio(lambda x: x, [0, 0]), "one number"),
        (lambda p: regions.likelihood_ratio(lambda x: np.log(x[0]), [-1]), "not finite at start"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(regions.wald([0, 0], EYE))


@pytest.mark.parametrize("seed", range(16))
def test_a_test_finds_each_sources_hill(seed):
    """Thin, tilted data make a low peak that hides the prior's from a search that starts there."""
    rng = np.random.default_rng(seed)
    tilt = rng.choice([-0.99, 0.99])
    data = regions.wald(rng.normal(size=2), rng.lognormal() * np.array([[1, tilt], [tilt, 1]]))
    link = ["uniform", "normal", "uniform", "laplace"][seed % 4]
    p = regions.combine([stats.multivariate_normal([0, 0]), data], link)
    size, t = rng.uniform(1, 3), np.linspace(-12, 12, 48_001)
    line, circle = np.column_stack([np.ones_like(t), t]), np.column_stack([np.cos(t), np.sin(t)])
    function, walk = [
        (lambda x: x[0], line),
        (lambda x: abs(x[0]), np.vstack([line, -line])),
        (np.linalg.norm, circle),
    ][seed % 3]
    assert p.test(function, low=size, high=size).pvalue >= 0.999 * p(size * walk).max()


def test_the_answer_tells_the_priors_objection_from_the_datas():
    prior, data = stats.multivariate_normal([5, -5]), regions.wald([1, 0], EYE)
    same = {"function": lambda x: x[0] - x[1], "low": 0, "high": 0}
    for sources in [prior, data], [data, prior], [regions.combine([prior, prior]), data]:
        found = regions.combine(sources).test(**same)
        assert found.pvalue < 1e-8
        assert found.data_pvalue == pytest.approx(np.exp(-1 / 4))
        assert "the prior together\np = 0.779 for the hypothesis, from the data" in repr(found)
    assert repr(data.test(**same)) == "p = 0.779 for the hypothesis"
    assert regions.centrality(prior).test(**same).data_pvalue is None

    other = regions.wald([0, 2], EYE)
    found = regions.combine([data, prior, other], "normal", [1, 2, 3]).test(**same)
    studies = regions.combine([data, other], "normal", [1, 3]).test(**same)
    assert found.data_pvalue == pytest.approx(studies.pvalue)


def test_a_weight_of_zero_leaves_a_source_out():
    first, second, third = (regions.wald([shift, 0], EYE) for shift in (0, 1, 9))
    both = regions.combine([first, second, third], weights=[1, 1, 0])
    assert both([1, 1]) == pytest.approx(regions.combine([first, second])([1, 1]))
    assert regions.combine([first, third], weights=[1, 0])([1, 1]) == pytest.approx(np.exp(-1))


def test_a_ratio_is_tested_beside_a_prior_centred_where_it_has_no_value():
    data = regions.wald([-0.3, -1], 0.04 * np.array([[1, 0.995], [0.995, 1]]))
    p = regions.combine([stats.multivariate_normal([0, 0]), data], link="uniform")
    on_a_grid = p(np.outer(np.linspace(-5, 5, 2000), [0.9, 1])).max()
    found = p.test(lambda x: x[0] / x[1], low=0.9, high=0.9)
    assert found.pvalue == pytest.approx(on_a_grid, abs=1e-3)


def test_labelled_inputs_must_agree_and_missing_rows_are_counted():
    estimate = pd.Series({"a": 1.0, "b": 2.0})
    covariance = pd.DataFrame([[1, 0], [0, 4]], estimate.index, estimate.index)
    with pytest.raises(ValueError, match="another index"):
        regions.wald(estimate[::-1], covariance)
    with pytest.raises(ValueError, match="another index"):
        regions.combine(
            pd.Series([regions.wald(estimate, covariance)] * 2, ["b", "a"]), weights=estimate
        )
    rows = [[1, 2], [2, 1], [3, 5], [6, 4]]
    holed = regions.hotelling(np.ma.masked_equal([*rows, [-9, 7]], -9))
    assert holed([0, 0]) == regions.hotelling(rows)([0, 0]) and "1 of 5" in repr(holed)
