import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import confdist as cd

SAMPLE = np.array([
    -1.42, 0.31, 0.08, 2.95, -0.27, 0.66, -0.51, 1.13, 0.19,
    -3.2, 0.47, 0.9, -0.04, 1.71, 0.24, -0.83, 0.55, 0.13,
])  # fmt: skip


def by_enumeration(sample, x):
    """The p-values for "greater" and "less" over all sign changes, with Pratt's zeros."""
    differences = np.asarray(sample) - x
    signed = np.sign(differences) * stats.rankdata(np.abs(differences))
    sums = np.array(list(itertools.product([-1, 1], repeat=len(sample)))) @ signed
    return np.mean(sums >= signed.sum()), np.mean(sums <= signed.sum())


def test_agrees_with_r():
    H = cd.signed_rank(SAMPLE)  # The values are from R's wilcox.test.
    assert H.median() == pytest.approx(0.215)
    assert H.interval(0.95) == pytest.approx((-0.275, 0.685))
    assert H.cdf(0.001) == pytest.approx(0.1518974304, abs=1e-10)


@pytest.mark.parametrize(
    ("n", "digits", "method"),
    [(18, 12, "exact"), (60, 12, "exact"), (900, 12, "approx"), (150, 1, "approx")],
)
def test_agrees_with_scipy(n, digits, method):
    sample = np.random.default_rng(n).laplace(size=n).round(digits)
    H, x = cd.signed_rank(sample), np.linspace(-1, 1, 12) * 3 / np.sqrt(n) + 1e-5
    for alternative in ["greater", "less"]:
        expected = stats.wilcoxon(
            sample - x[:, None], alternative=alternative, method=method, correction=True, axis=1
        ).pvalue
        np.testing.assert_allclose([H.pvalue(value, alternative) for value in x], expected, 1e-7)
        if alternative == "greater":
            np.testing.assert_allclose(H.cdf(x), expected, rtol=1e-7)
    walsh = np.add.outer(sample, sample)[np.triu_indices(n)] / 2
    assert H.median() == pytest.approx(np.median(walsh))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(-5, 5), min_size=2, max_size=9).filter(np.ptp))
def test_ties_and_zeros_agree_with_enumeration(sample):
    # In tenths, so that ties must survive rounding error.
    H, grid = cd.signed_rank(np.array(sample) / 10), np.arange(-5.25, 5.5, 0.25)
    greater, less = np.transpose([by_enumeration(sample, x) for x in grid])
    np.testing.assert_allclose([H.pvalue(x / 10, "greater") for x in grid], greater)
    np.testing.assert_allclose([H.pvalue(x / 10, "less") for x in grid], less)
    np.testing.assert_allclose(H.cdf(grid[::2] / 10), greater[::2])
    np.testing.assert_allclose(H.cdf(grid[1::2] / 10), greater[2::2])
    assert (np.diff(H.cdf(grid / 10)) >= 0).all()
    kept = grid[np.minimum(greater, less) >= 0.1]
    ends = np.floor(2 * kept[0]) / 20, np.ceil(2 * kept[-1]) / 20
    expected = [np.sign(end) * np.inf if abs(end) > 0.51 else end for end in ends]
    assert H.interval(0.8) == pytest.approx(expected)


def test_a_curve_is_the_same_as_its_points_one_by_one():
    """Many points are counted by another route than one."""
    H, x = cd.signed_rank(SAMPLE), np.arange(-100, 100) / 200
    np.testing.assert_array_equal(H.cdf(x), [H.cdf(point) for point in x])


def test_five_values_cannot_reach_95_percent():
    H = cd.signed_rank([1, 1, 2, 3, 4])
    assert H.interval(0.95) == (-np.inf, np.inf)
    assert H.interval(0.93) == (1, 4)
    assert np.isfinite(cd.combine([stats.norm(2, 1), H]).summary()).all()


def test_combine_uses_the_mid_p_value():
    sample, x = SAMPLE[:10], 0.123
    greater, less = by_enumeration(sample, x)
    score = (stats.norm.ppf((greater + 1 - less) / 2) + x) / np.sqrt(2)
    combined = cd.combine([stats.norm(), cd.signed_rank(sample)], weights=[1, 1])
    assert combined.score(x) == pytest.approx(score)


@pytest.mark.parametrize("combined", [False, True])
def test_moments_are_those_of_the_smoothed_density(combined):
    H, x = cd.signed_rank(SAMPLE), np.linspace(-6, 6, 12_001)
    H = cd.combine([stats.norm(0.5, 0.5), H], "laplace") if combined else H
    mass = H.pdf(x) * 0.001
    assert mass.sum() == pytest.approx(1, abs=1e-5)
    assert mass @ x == pytest.approx(H.mean(), abs=1e-5)
    assert mass @ (x - H.mean()) ** 2 == pytest.approx(H.std() ** 2, rel=1e-4)
    assert np.abs(np.cumsum(mass) - H.cdf(x)).max() < 0.06


def test_outliers_and_units_do_not_matter():
    wild = np.where(SAMPLE == 2.95, 1e200, SAMPLE)
    tame = np.where(SAMPLE == 2.95, 100, SAMPLE)
    assert cd.signed_rank(wild).interval() == cd.signed_rank(tame).interval()
    assert cd.signed_rank(1e-9 * SAMPLE).interval() == pytest.approx((-0.275e-9, 0.685e-9), abs=0)


def test_a_large_sample_has_the_asymptotic_width():
    low, high = cd.signed_rank(np.random.default_rng(0).normal(size=100_000)).interval()
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(np.pi / 3 / 100_000), rel=0.01)


def test_coarse_data_with_all_the_mass_on_one_step():
    H = cd.signed_rank(np.tile([1, 2, 3, 4, 5], 400))
    assert H.interval() == (3, 3) and H.mean() == 3
    assert cd.combine([stats.norm(2, 1), H]).interval() == pytest.approx((3, 3))
