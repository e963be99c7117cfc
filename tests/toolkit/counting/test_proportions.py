import pytest
from numpy.testing import assert_allclose
from scipy import stats

import confdist as cd


@pytest.mark.parametrize(("k", "n"), [(0, 20), (3, 20), (7, 7), (40, 10**9)])
def test_a_proportion_with_continuity_is_clopper_and_pearsons(k, n):
    right = (
        stats.beta.ppf(0.025, k, n - k + 1) if k else 0,
        stats.beta.isf(0.025, k + 1, n - k) if k < n else 1,
    )
    assert_allclose(cd.proportion(k, n, continuity=True).interval(), right, rtol=1e-6)


def test_no_events_give_the_mid_p_limits():
    assert_allclose(cd.proportion(0, 20).interval(), [0, 1 - 0.05 ** (1 / 20)], rtol=1e-6)
    assert_allclose(cd.rate(0, 10).interval(), [0, stats.expon.isf(0.05) / 10], rtol=1e-6)


@pytest.mark.parametrize("k", [1, 3, 10**7])
def test_a_rate_with_continuity_is_garwoods(k):
    right = stats.gamma.ppf([0.025, 0.975], [k, k + 1]) / 1200
    assert_allclose(cd.rate(k, 1200, continuity=True).interval(), right, rtol=1e-6)


@pytest.mark.parametrize(("H", "truth"), [(cd.proportion(1, 30), 0.1), (cd.rate(2, 10), 0.4)])
def test_one_count_has_a_coverage_study(H, truth):
    study = H.fit.coverage(H.name, "default", 2000, at={H.name: truth}, continuity=True)
    assert 0.95 < study.center.item() < 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cd.proportion(5, 4), "order is successes, trials"),
        (lambda: cd.proportion(0.3, 10), "whole numbers"),
        (lambda: cd.rate(-1), "negative count"),
        (lambda: cd.rate(3, 0), "exposure must be above 0"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
