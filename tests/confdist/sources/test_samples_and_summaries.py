"""Sources from published summaries, and from samples with gaps or rounded ties."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import confdist as cd


def test_t_from_its_summary():
    sample = [4.1, 5.2, 6.3, 4.8, 5.6]
    H = cd.student_t(estimate=np.mean(sample), se=stats.sem(sample), df=4)
    assert H.interval() == pytest.approx(cd.student_t(sample).interval())
    welch = cd.student_t(estimate=1, se=2, df=6.3)
    assert welch.interval(0.9) == pytest.approx(stats.t(6.3, 1, 2).interval(0.9))


def test_a_truncated_normal_survives_pickling():
    H = cd.as_distribution(stats.truncate(stats.Normal(mu=3, sigma=0.3), lb=0))
    assert pickle.loads(pickle.dumps(H)).cdf(3.3) == pytest.approx(special.ndtr(1))


@pytest.mark.parametrize(("level", "unit"), [(70, 1), (3, 1), (5e5, 1), (70, 2.2046)])
def test_differences_that_are_equal_on_paper_tie(level, unit):
    rng = np.random.default_rng(0)
    for _ in range(20):
        first, whole = rng.integers(0, 40, 9) + 10 * level, rng.integers(-3, 5, 9)
        differences = (first / 10 - (first - whole) / 10) * unit
        ranks = stats.rankdata(abs(whole))
        sums = np.array(list(product([0, 1], repeat=np.count_nonzero(whole)))) @ ranks[whole != 0]
        right = np.mean(sums >= ranks[whole > 0].sum())
        assert cd.signed_rank(differences).pvalue(0, "greater") == pytest.approx(right)


@pytest.mark.parametrize("source", [cd.student_t, cd.signed_rank])
@pytest.mark.parametrize(("level", "unit"), [(0, 1), (1e6, 1), (0, np.pi)])
def test_constant_differences_are_refused(source, level, unit):
    first, second = level + np.array([[1.3, 2.9, 0.7, 4.4, 3.1], [1.1, 2.7, 0.5, 4.2, 2.9]])
    with pytest.raises(ValueError, match="no variation"):
        source((first - second) * unit)


@pytest.mark.parametrize("offsets", [[1, 2, 4], [0.25, 0.5, 1], np.sqrt([2, 3, 7])])
def test_small_differences_in_large_numbers_are_kept(offsets):
    H = cd.student_t(1.7e10 + np.array(offsets))
    assert H.scale == pytest.approx(stats.sem(offsets), rel=1e-4)


@pytest.mark.parametrize("source", [cd.student_t, cd.signed_rank, cd.bootstrap])
def test_masked_values_are_left_out(source):
    masked = np.ma.masked_equal([4.1, 5.2, -999, 4.8, 5.6, 3.9], -999)
    assert source(masked).interval(0.8) == source(masked.compressed()).interval(0.8)


def test_the_bootstraps_simulation_error_is_that_between_seeds():
    sample = np.random.default_rng(1).exponential(size=25)
    runs = [cd.bootstrap(sample, replicates=999, rng=seed) for seed in range(100)]
    for view in (lambda H: H, lambda H: cd.combine([stats.norm(1, 0.3), H], weights=[1, 1])):
        shown = [view(H).transform(np.exp) for H in runs]
        stated = np.mean([H.simulation_error(0.9) for H in shown[:20]], axis=0)
        seen = np.std([H.interval(0.9) for H in shown], axis=0)
        np.testing.assert_allclose(stated, seen, rtol=0.25)
    assert "simulation SD" in repr(runs[0]) and "simulation" not in repr(cd.normal(0, 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cd.student_t([1, 2, 3], df=2), "either a sample"),
        (lambda: cd.student_t(estimate=1, se=1), "all of"),
        (lambda: cd.student_t(estimate=1, se=1, df=0), "df must be above 0"),
        (lambda: cd.histogram(pd.Series([0, 1, 2]), pd.Series([1, 3])[::-1]), "another index"),
        (lambda: cd.histogram([0, 1, 2], np.ma.masked_equal([1, 9], 9)), "missing"),
        (lambda: cd.normal(0, 1).rvs(-1), "whole numbers"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
