import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import confdist as cd
from confdist_toolkit.counting import binomials

CATHETERS = pd.read_csv(Path(__file__).parents[3] / "data" / "catheters.csv")
COUNTS = [CATHETERS[name].to_numpy() for name in ("a", "n1", "c", "n2")]
MEASURES = ["odds_ratio", "ratio", "difference"]


def test_the_tea_taster():
    """By integer enumeration, at 40 digits."""
    H = cd.meta_tables(3, 4, 1, 4)
    assert_allclose(H.interval(), [0.3100548817, 308.5567716], rtol=1e-7)
    assert H.pvalue(1) == pytest.approx(18 / 70)
    assert H.estimates == pytest.approx({"mantel_haenszel": 9, "conditional": 6.408319658})
    cautious = cd.meta_tables(3, 4, 1, 4, continuity=True)
    assert_allclose(cautious.interval(), [0.2117355954, 626.2435306], rtol=1e-7)
    assert cautious.median() == H.median()


def test_the_odds_ratio_is_the_convolution_of_hypergeometric_laws():
    a, n1, c, n2 = COUNTS
    H = cd.meta_tables(*COUNTS)
    for psi in 0.1, 0.3, 0.8:
        total = np.ones(1)
        for size, first, events in zip(n1 + n2, n1, a + c, strict=True):
            law = stats.nchypergeom_fisher(size, first, events, psi)
            total = np.convolve(total, law.pmf(np.arange(events + 1)))
        assert H.cdf(psi) == pytest.approx(total[a.sum() :].sum() - total[a.sum()] / 2, rel=1e-6)


def test_the_saddlepoint_takes_over_smoothly_from_the_exact_law(monkeypatch):
    exact = cd.meta_tables(*COUNTS)
    monkeypatch.setattr(binomials, "MAX_COUNTS", 0)
    approximate = cd.meta_tables(*COUNTS)
    assert (exact.method, approximate.method) == ("exact", "saddlepoint")
    assert_allclose(approximate.interval(), exact.interval(), rtol=0.02)


@pytest.mark.parametrize("measure", MEASURES)
def test_one_large_table_agrees_with_two_binomials(measure):
    table = 300_000, 10**6, 410_000, 2 * 10**6
    right = np.array(cd.two_binomials(*table).confidence(measure, "r").interval())
    found = cd.meta_tables(*table, measure).interval()
    assert_allclose(found, right, rtol=0, atol=np.ptp(right) / 500)


@pytest.mark.parametrize("measure", MEASURES)
def test_swapping_the_arms_mirrors_the_effect(measure):
    H = cd.meta_tables(*COUNTS, measure)
    swapped = np.array(cd.meta_tables(*COUNTS[2:], *COUNTS[:2], measure).interval())[::-1]
    assert_allclose(H.interval(), -swapped if measure == "difference" else 1 / swapped, rtol=1e-4)
    cautious = cd.meta_tables(*COUNTS, measure, continuity=True).interval()
    assert cautious.low < H.interval().low < H.estimates["mantel_haenszel"] < H.interval().high
    assert H.interval().high < cautious.high


def test_studies_with_no_events_bound_a_difference_but_not_a_ratio():
    none = np.zeros(10), 100, np.zeros(10), 100
    edge = 1 - 0.05 ** (1 / 1000)
    assert_allclose(cd.meta_tables(*none, "difference").interval(), [-edge, edge], rtol=0.02)
    for measure in "odds_ratio", "ratio":
        assert tuple(cd.meta_tables(*none, measure).interval()) == (0, np.inf)


@pytest.mark.parametrize(
    ("measure", "effect"), [("odds_ratio", 0.165), ("ratio", 1 / 6), ("difference", -0.01)]
)
def test_twenty_rare_event_trials_are_calibrated(measure, effect):
    H = cd.meta_tables(np.zeros(20), 100, np.ones(20), 100, measure)
    study = H.coverage(replicates=2000, effect=effect, baselines=0.012)
    assert study.failed.sum() == 0
    assert 0.01 < study.left.default < 0.035
    assert 0.01 < study.right.default < 0.035
    assert study.right.wald > 0.04 or study.left.wald < 0.01


@pytest.mark.parametrize("seed", range(20))
def test_tiny_tables_give_a_distribution_function(seed):
    rng = np.random.default_rng(seed)
    n1, n2 = trials = rng.integers(1, rng.choice([4, 30]), (2, 1 + seed % 5))
    a, c = rng.binomial(trials, rng.choice([0.02, 0.3, 0.97], (2, 1)))
    for measure in MEASURES:
        H = cd.meta_tables(a, n1, c, n2, measure)
        x = np.geomspace(1e-6, 1e6, 300) if H.log_axis else np.linspace(-1, 1, 300)
        assert (np.diff(H.cdf(x)) > -1e-12).all()
        assert H.interval().low <= H.median() <= H.interval().high


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("size", [20_000, 10**7])
def test_tiny_arms_with_no_events_show_no_excess_over_huge_ones(measure, size):
    """At the huge arms' risk, twelve people have no events 99 times in 100."""
    H = cd.meta_tables([0, 0, 0], 4, [20, 35, 14], size, measure)
    assert H.pvalue(measure != "difference") > 0.95
    if measure == "difference":
        # With a first risk of 0, the lower end is minus the upper limit of the second risk.
        assert H.interval().low == pytest.approx(-cd.proportion(69, 3 * size).ppf(0.975), rel=0.03)


def test_a_study_with_a_missing_count_is_left_out():
    a = np.ma.masked_equal([1, -9, 2, 0], -9)
    H = cd.meta_tables(a, 50, [3, 4, 5, 2], [50, 50, 50, None])
    assert H.interval() == cd.meta_tables([1, 2], 50, [3, 5], 50).interval()
    assert H.labels == ["Study 1", "Study 3"] and "2 of 4 studies" in repr(H)


@pytest.mark.parametrize("by_labels", [False, True])
def test_labelled_baselines_must_match_the_studies(by_labels):
    a, risks = pd.Series([1, None, 4], [*"xyz"]), pd.Series([0.02, 0.5], [*"xz"])
    given = {"a": a.to_numpy(), "labels": [*"xyz"]} if by_labels else {"a": a}
    H = cd.meta_tables(n1=50, c=[3, 4, 5], n2=[50, 50, 9], **given)
    found, right = (H.coverage("wald", 200, baselines=b) for b in (risks, [0.02, 0.5]))
    assert found.equals(right)
    with pytest.raises(ValueError, match="baselines has another index"):
        H.coverage(baselines=risks[::-1])


def test_too_large_a_forest_is_refused_before_any_interval(monkeypatch):
    monkeypatch.delattr(cd.Distribution, "interval")
    with pytest.raises(ValueError, match="at most 500"):
        cd.meta_tables([2] * 501, 100, [3] * 501, 100, "ratio").forest()


def test_it_combines_draws_and_pickles():
    H = cd.meta_tables(*COUNTS, labels=CATHETERS.study)
    assert H.median() < cd.combine([stats.lognorm(0.3), H]).median() < 1
    ax = H.forest(ax=Figure().subplots())
    assert ax.get_xscale() == "log"
    assert [label.get_text() for label in ax.get_yticklabels()] == [*CATHETERS.study, "Common"]
    assert pickle.loads(pickle.dumps(H)).interval() == H.interval()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cd.meta_tables([1, 9], 5, [1, 1], 5), "Study 2"),
        (lambda: cd.meta_tables([1, 2], 5, [1], 5), "c has 1 values"),
        (lambda: cd.meta_tables([1, 2], [5, 5, 5], [1, 1], 5), "n1 has 3 values"),
        (lambda: cd.meta_tables(CATHETERS.a, 999, CATHETERS.c[::-1], 999), "another index"),
        (lambda: cd.meta_tables([0.5], 5, [1], 5), "whole numbers"),
        (lambda: cd.meta_tables([], 5, [], 5), "0 studies"),
        (lambda: cd.meta_tables(1, 5, 1, 5, "odds ratio"), "mean 'odds_ratio'"),
        (lambda: cd.meta_tables(1, 5, 1, 5, labels=["a", "b"]), "labels has 2 values"),
        (lambda: cd.meta_tables(0, 5, 1, 5).coverage(), "Give an effect"),
        (lambda: cd.meta_tables(1, 5, 1, 5, "ratio").coverage(effect=3, baselines=0.5), "risk"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
