"""Each link's null distribution against the naive formula, in high precision."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from confdist.links import as_link, combine_scores
from confdist.sources.priors import histogram

NAMED = ["normal", "laplace", "uniform", "fisher"]
WEIGHTS = [
    [1, 1],
    [1, 1 + 1e-9],
    [0.3, 0.7],
    [1e-9, 1],
    [1, 1, 1],
    [1, 1 + 1e-12, 1 - 1e-7],
    [1, 1e-6, 1e-12],
    [1, 0.9, 1e-4, 2e-4, 3e-8],
    [1] * 10,
    [1, *np.linspace(0.01, 0.02, 9)],
    list(0.5 ** np.arange(10)),
]


def exact_tails(link, scores, weights):
    """H_c and 1 − H_c by partial fractions or inclusion–exclusion."""
    w = [mp.mpf(weight) * (1 + i * mp.mpf(10) ** -20) for i, weight in enumerate(weights)]
    tails = [mp.ncdf(-abs(z)) for z in scores]
    u = [tail if z < 0 else 1 - tail for z, tail in zip(scores, tails, strict=True)]
    if link == "uniform":
        x = mp.fdot(w, u)
        corners = itertools.product([0, 1], repeat=len(w))
        total = sum((-1) ** sum(c) * max(x - mp.fdot(c, w), 0) ** len(w) for c in corners)
        lower = total / mp.factorial(len(w)) / mp.fprod(w)
        return lower, 1 - lower
    if link == "fisher":
        x, power = -mp.fdot(w, map(mp.log, u)), 1
    else:
        x, power = -mp.fdot(w * np.sign(scores).astype(object), [mp.log(2 * t) for t in tails]), 2
    tail = (
        sum(mp.exp(-abs(x) / a) / mp.fprod(1 - (b / a) ** power for b in w if b != a) for a in w)
        / power
    )
    return (1 - tail, tail) if link == "laplace" and x > 0 else (tail, 1 - tail)


def score_rows(k, rng):
    return np.column_stack([rng.normal(mean, sd, k) for mean, sd in [
        (0, 1), (0, 1), (0, 0.01), (0, 4), (-1.5, 1), (1.5, 1), (3, 0.3), (-7, 1), (7, 1), (-40, 3),
    ]])  # fmt: skip


@pytest.mark.parametrize("link", ["laplace", "fisher", "uniform"])
@pytest.mark.parametrize("weights", WEIGHTS)
@mp.workdps(420)
def test_named_links_are_accurate_for_any_weights_in_both_tails(link, weights):
    scores = score_rows(len(weights), np.random.default_rng(len(weights)))
    for column, z in zip(scores.T, combine_scores(scores, weights, link), strict=True):
        exact = float(mp.log(min(exact_tails(link, column, weights))))
        assert special.log_ndtr(-abs(z)) == pytest.approx(exact, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("k", [3, 41, 1000])
def test_equal_weights_give_fishers_chi_squared_and_irwin_hall(k):
    scores = np.random.default_rng(k).normal(size=(k, 1)) + np.linspace(-8, 8, 9) / np.sqrt(k)
    fisher = stats.gamma(k).sf(-special.log_ndtr(scores).sum(axis=0))
    uniform = stats.irwinhall(k).cdf(special.ndtr(scores).sum(axis=0))
    for link, expected in [("fisher", fisher), ("uniform", uniform)]:
        computed = special.ndtr(combine_scores(scores, np.ones(k), link))
        np.testing.assert_allclose(computed, expected, rtol=1e-8)


def test_fisher_goes_on_where_every_probability_rounds_to_1():
    z = combine_scores([[50.0], [50.0]], [1, 1], "fisher")
    assert special.log_ndtr(-z) == pytest.approx(np.log(2) + 2 * special.log_ndtr(-50))


@pytest.mark.parametrize("link", NAMED)
@pytest.mark.parametrize("k", [2, 3, 12])
def test_a_weight_for_each_replicate(link, k):
    rng = np.random.default_rng(k)
    scores, weights = rng.normal(size=(k, 3000)), rng.lognormal(sigma=2, size=(k, 3000))
    together = combine_scores(scores, weights, link)
    alone = [combine_scores(scores[:, [j]], weights[:, j], link)[0] for j in range(10)]
    np.testing.assert_allclose(together[:10], alone, atol=1e-9)
    assert stats.kstest(together, "norm").pvalue > 0.001


@pytest.mark.parametrize("link", NAMED)
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.floats(-60, 60), st.floats(-12, 12)), min_size=2, max_size=14),
    st.floats(0, 5),
)
def test_raising_a_score_never_lowers_the_result(link, sources, rise):
    scores, weights = np.transpose(sources)
    raised = scores + rise * (np.arange(len(scores)) == 0)
    before, after = combine_scores(np.column_stack([scores, raised]), np.exp(weights), link)
    assert np.isfinite(before) and after >= before - 1e-8


@pytest.mark.parametrize("link", NAMED)
@pytest.mark.parametrize("k", [2, 3, 11])
def test_extreme_scores_never_give_nan(link, k):
    values = [-np.inf, -1e300, -1e9, -50, 0, 50, 1e9, 1e300, np.inf]
    scores = np.transpose([[a] + [b] * (k - 1) for a, b in itertools.product(values, repeat=2)])
    z = combine_scores(scores, np.arange(1, k + 1), link)
    assert not np.isnan(z).any()
    assert (z[0], z[-1]) == (-np.inf, np.inf)


def test_failed_replicates_stay_marked():
    z = combine_scores([[1, np.nan, 1], [1, 1, 1]], [[1, 1, np.nan], [1, 1, 1]], "laplace")
    assert np.isnan(z).tolist() == [False, True, True]


@pytest.mark.parametrize("weights", [[1, 1], [1, 1e-3], [1, 2, 3, 3, 3]])
def test_a_distribution_as_link(weights):
    scores = score_rows(len(weights), np.random.default_rng(0))[:, :-1]
    # Under other names, so that they take the general route.
    for base, name in [(stats.gennorm(1), "laplace"), (stats.gennorm(2), "normal"),
                       (stats.weibull_max(1), "fisher")]:  # fmt: skip
        expected = combine_scores(scores, weights, name)
        np.testing.assert_allclose(
            combine_scores(scores, weights, base), expected, atol=1e-5, rtol=2e-6
        )
    cauchy = -np.sign(scores) * stats.cauchy.ppf(special.ndtr(-np.abs(scores)))
    mean = np.average(cauchy, axis=0, weights=weights)
    expected = np.sign(mean) * stats.norm.isf(stats.cauchy.sf(np.abs(mean)))
    np.testing.assert_allclose(combine_scores(scores, weights, stats.cauchy()), expected, atol=1e-5)


def test_a_bounded_distribution_as_link():
    scores = np.random.default_rng(0).normal(scale=1.5, size=(3, 30))
    expected = combine_scores(scores, [1, 2, 4], "uniform")
    np.testing.assert_allclose(
        combine_scores(scores, [1, 2, 4], stats.beta(1, 1)), expected, atol=1e-5
    )


def test_a_thousand_sources_with_a_distribution_as_link():
    scores = np.random.default_rng(0).normal(size=(1000, 1)) + np.linspace(-0.2, 0.2, 5)
    total = stats.gamma(2).ppf(special.ndtr(scores)).sum(axis=0)
    expected = special.ndtri(stats.gamma(2000).cdf(total))
    np.testing.assert_allclose(
        combine_scores(scores, np.ones(1000), stats.gamma(2)), expected, atol=1e-4
    )


@pytest.mark.parametrize("spread", [0.3, pytest.param(1.5, marks=pytest.mark.slow)])
def test_a_thousand_distinct_weights_with_a_distribution_as_link(spread):
    rng = np.random.default_rng(0)
    weights = rng.lognormal(sigma=spread, size=1000)
    scores = rng.normal(size=(1000, 1)) + np.linspace(-0.25, 0.25, 7)
    # The reflected exponential is Fisher's link, but takes the general route.
    computed = combine_scores(scores, weights, stats.weibull_max(1))
    np.testing.assert_allclose(computed, combine_scores(scores, weights, "fisher"), atol=3e-5)


def product_cdf(u, v):
    return u * v * (1 - np.log(u * v))


@pytest.mark.parametrize(
    ("g", "exact"),
    [
        (max, lambda u, v: np.maximum(u, v) ** 2),
        (np.minimum, lambda u, v: -np.expm1(2 * np.log1p(-np.minimum(u, v)))),
        (lambda u, v: u * v, product_cdf),
        (lambda u, v: np.log(u) + np.log(v), product_cdf),
        (lambda u, v: u, lambda u, v: u),
        (
            lambda u, v: 0.3 * u + 0.7 * v,
            lambda u, v: stats.trapezoid(0.3, 0.7).cdf(0.3 * u + 0.7 * v),
        ),
    ],
)
def test_a_function_as_link(g, exact):
    scores = np.random.default_rng(0).uniform(-4, 3, size=(2, 200))
    scores[:, 0] = -12, -15
    expected = special.ndtri(exact(*special.ndtr(scores)))
    np.testing.assert_allclose(combine_scores(scores, [1, 1], g), expected, atol=2e-6, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: as_link("laplce"), "Did you mean 'laplace'"),
        (lambda: as_link(lambda u, v: u - v), "never fall"),
        (lambda: as_link(lambda u: u), "two probabilities"),
        (lambda: as_link(lambda u, v: np.round(u + v)), "rise strictly"),
        (lambda: combine_scores(np.zeros((3, 1)), [1, 1, 1], np.add), "exactly two sources"),
        (lambda: combine_scores(np.zeros((2, 1)), [1, 2], np.add), "no weights"),
        (lambda: combine_scores(np.zeros((2, 1)), [1, -2]), "above 0"),
        (lambda: combine_scores([0, 0], [1, 2]), "shape"),
        (lambda: as_link(stats.norm.ppf), "pass its distribution"),
        (lambda: as_link(stats.t(4).ppf), "pass its distribution"),
        (lambda: as_link(special.ndtri), "pass its distribution"),
        (lambda: as_link(lambda p, scale=1: scale * np.log(p)), "pass its distribution"),
        (lambda: combine_scores([[0], [1]], [1, 1], histogram([0, 1, 2, 3], [1, 0, 1])), "no gap"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
