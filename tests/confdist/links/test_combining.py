import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import confdist as cd
from confdist.links import widening

NAMED = ["normal", "laplace", "uniform", "fisher"]
EVERY_KIND = [*NAMED, stats.logistic(), np.multiply]
PAIR = [(0.5, 0.5), (-0.1, 0.25)]


# The values were computed independently, in high precision.
@pytest.mark.parametrize(
    ("link", "sources", "weights", "expected"),
    [
        ("laplace", PAIR, [1, 1], [-0.4009778857393611, 0.1, 0.500177951477145]),
        ("laplace", PAIR, [2, 4], [-0.4522811990835268, 0.03378610711062697, 0.4255201319050196]),
        (
            "laplace",
            PAIR,
            [1, 1 + 1e-9],
            [-0.400977885791401, 0.0999999998953363, 0.500177951312992],
        ),
        ("uniform", PAIR, [0.3, 0.7], [-0.381925624710113, -0.005416992669081, 0.706105517534664]),
        ("normal", [(0, 1), (16, 1)], None, [6.614096175650322, 8, 9.385903824349677]),
        ("laplace", [(0, 1), (100, 1)], None, [49.958886399506575, 50, 50.041113600493425]),
    ],
)
def test_reference_values(link, sources, weights, expected):
    H = cd.combine([cd.normal(*source) for source in sources], link, weights)
    low, high = H.interval()
    assert [low, H.median(), high] == pytest.approx(expected, abs=1e-11, rel=1e-11)


def test_normal_sources_give_the_bayes_posterior():
    rng = np.random.default_rng(0)
    means, sds = rng.normal(size=41), rng.lognormal(size=41)
    H = cd.combine(map(cd.normal, means, sds))
    bayes = stats.norm(np.average(means, weights=sds**-2), (sds**-2).sum() ** -0.5)
    x = bayes.mean() + bayes.std() * np.linspace(-30, 30, 13)
    np.testing.assert_allclose([H.logcdf(x), H.pdf(x)], [bayes.logcdf(x), bayes.pdf(x)], rtol=1e-8)
    assert (H.mean(), H.std()) == pytest.approx((bayes.mean(), bayes.std()))


def test_two_tiny_p_values():
    source = cd.normal(-special.ndtri(1e-200), 1)
    assert cd.combine([source, source]).logcdf(0) / np.log(10) == pytest.approx(-398.27, abs=0.005)


@pytest.mark.parametrize("link", ["normal", "uniform"])
def test_a_widening_prior_gives_back_the_data(link):
    data = cd.student_t([0.9, 1.3, 1.2, 0.7, 1.6, 1.1])
    intervals = [
        cd.combine([stats.uniform(0, top), data], link).interval() for top in (4, 400, 4e5)
    ]
    gaps = np.abs(np.subtract(intervals, data.interval())).max(axis=1)
    assert gaps[0] > gaps[1] > gaps[2] and gaps[2] < 1e-4


def test_a_widening_prior_gives_back_a_likelihood_source_wherever_it_is_centred():
    frame = pd.DataFrame({"dose": range(6), "dead": [1, 4, 9, 13, 18, 20], "total": 20})
    slope = cd.glm("dead ~ dose", frame, family="binomial", trials="total").confidence("dose")
    intervals = [cd.combine([stats.uniform(0, top), slope]).interval() for top in (4, 40, 400)]
    gaps = np.abs(np.subtract(intervals, slope.interval())).max(axis=1) / np.ptp(slope.interval())
    assert 0.05 > gaps[0] > gaps[1] > gaps[2] and gaps[2] < 0.005


def test_the_mode_ignores_a_spike_of_no_mass_at_the_priors_edge():
    H = cd.combine([stats.uniform(0, 4), cd.normal(2, 0.7)])
    assert H.pdf(1e-14) > H.pdf(2)
    assert H.mode() == pytest.approx(2, abs=1e-3)
    assert cd.as_distribution(stats.expon()).mode() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("link", EVERY_KIND)
def test_a_histogram_prior(link):
    prior = cd.histogram([0, 1, 2, 3, 4], [1, 3, 0, 2])
    H, x = cd.combine([prior, cd.normal(2, 1)], link), np.linspace(-6, 10, 1601)
    cdf = H.cdf(x)
    assert (np.diff(cdf) >= 0).all() and (H.pdf(x) >= 0).all()
    middles = np.arange(0.25, 4, 0.5)
    slopes = (H.cdf(middles + 1e-5) - H.cdf(middles - 1e-5)) / 2e-5
    np.testing.assert_allclose(H.pdf(middles), slopes, rtol=1e-4)
    assert H.mean() == pytest.approx(10 - np.trapezoid(cdf, x), abs=1e-4)
    assert (H.cdf(0) == 0) == (link != "uniform")
    assert (H.sf(4) == 0) == (link not in ("uniform", "fisher", np.multiply))


def test_data_far_outside_a_bounded_prior_pile_up_at_its_edge():
    H = cd.combine([cd.histogram([0, 1], [1]), cd.normal(100, 1)])
    assert H.interval() == pytest.approx((1, 1))
    assert not H.summary().isna().any()


@pytest.mark.parametrize("link", NAMED)
@pytest.mark.parametrize("start", [1, 2])
def test_sources_that_exclude_each_other(link, start):
    with pytest.raises(ValueError, match="Sources 1 and 2 exclude each other"):
        cd.combine([cd.histogram([0, 1, 5], [1, 0]), stats.expon(start)], link)


@pytest.mark.parametrize("link", NAMED)
@pytest.mark.parametrize("heavy", [stats.cauchy(), stats.t(2), cd.student_t([-1, 0, 1])])
def test_sources_without_a_variance(link, heavy):
    H = cd.combine([heavy, cd.normal(1, 1)], link)
    assert np.isfinite(H.weights).all()
    assert H.cdf(H.interval()) == pytest.approx([0.025, 0.975])


@pytest.mark.parametrize("link", ["normal", "laplace", "uniform", stats.logistic()])
def test_symmetric_conflict_has_its_median_midway(link):
    H = cd.combine([cd.normal(0, 1), cd.normal(100, 1)], link)
    assert H.median() == pytest.approx(50, abs=0.01)
    assert H.mean() == pytest.approx(50, abs=1e-4)


def test_conflict_beyond_scipys_tails():
    H = cd.combine([stats.gamma(400, scale=0.01), stats.gamma(40_000, scale=0.001)])
    assert 4 < H.median() < 40
    assert H.cdf(H.interval()) == pytest.approx([0.025, 0.975])


def test_a_function_link_refuses_conflict_that_rounding_would_hide():
    def g(u, v):
        return special.ndtri(u) + special.ndtri(v)

    assert cd.combine([cd.normal(0, 1), cd.normal(6, 1)], g).median() == pytest.approx(3)
    with pytest.raises(ValueError, match="round to 0 or 1"):
        cd.combine([cd.normal(0, 1), cd.normal(20, 1)], g)


@pytest.mark.parametrize("df", [1, 3])
def test_a_heavy_tailed_link_refuses_conflict_that_overflows(df):
    with pytest.raises(ValueError, match="overflows"):
        cd.combine([cd.normal(0, 1), cd.normal(100, 1)], stats.t(df)).interval()


def test_a_distribution_link_is_right_under_lopsided_conflict():
    H = cd.combine([cd.normal(0, 1), cd.normal(200, 1)], stats.logistic(), weights=[1, 3])
    x = H.median()
    assert special.log_ndtr(-x) == pytest.approx(3 * special.log_ndtr(x - 200), rel=1e-6)


def test_default_weights():
    sample = [1, 2, 4, 8]
    sources = [cd.histogram([0, 12], [1]), cd.normal(3, 0.5), cd.student_t(sample)]
    # At its median, the flat prior rises by 1/12 for each unit, and Φ by 1/√(2π).
    spreads = [12 / np.sqrt(2 * np.pi), 0.5, stats.sem(sample)]
    for link in NAMED:
        expected = np.reciprocal(spreads) if link in ("normal", "uniform") else np.ones(3)
        np.testing.assert_allclose(cd.combine(sources, link).weights, expected)
    assert "weights       0.2089, 2, " in repr(cd.combine(sources))


SPELLINGS = {
    "mixture": lambda: [
        cd.pool([stats.norm(0.6, 0.05), stats.norm(1, 0.5)], [9, 1]),
        stats.Mixture(
            [stats.Normal(mu=0.6, sigma=0.05), stats.Normal(mu=1, sigma=0.5)], weights=[0.9, 0.1]
        ),
    ],
    "median on an edge": lambda: [
        cd.histogram([0, 1, 4], [1, 1]),
        stats.rv_histogram(([1, 1], [0, 1, 4]), density=False),
        cd.pool([stats.uniform(0, 1), stats.uniform(1, 3)]),
    ],
    "median in a gap": lambda: [
        cd.histogram([0, 1, 2, 4], [1, 0, 1]),
        cd.pool([stats.uniform(0, 1), stats.uniform(2, 2)]),
    ],
    "log-normal": lambda: [
        stats.lognorm(1),
        stats.exp(stats.Normal()),
        cd.as_distribution(stats.norm()).transform(np.exp),
        cd.from_quantiles({0.5: 1, special.ndtr(1): np.e}, "log"),
        cd.pool([stats.lognorm(1)] * 2),
    ],
}


@pytest.mark.parametrize("prior", SPELLINGS)
def test_a_priors_weight_rests_on_its_distribution_function_alone(prior):
    first, *others = (cd.combine([H, cd.normal(0.4, 0.2)]) for H in SPELLINGS[prior]())
    for other in others:
        assert other.weights == pytest.approx(first.weights, rel=1e-3)
        assert other.interval() == pytest.approx(first.interval(), rel=1e-3)


def test_spreads_are_taken_at_the_priors_median():
    class Growing(cd.Distribution):
        def _score(self, x):
            return x - 1

        def spread(self, at):
            return at

    source = Growing(method="a test", center=0, scale=1)
    assert cd.combine([source, stats.expon()]).weights[0] == pytest.approx(1 / np.log(2))


def test_only_default_weights_widen_a_t_source():
    sources = [stats.norm(), cd.student_t([1, 2, 4, 8, 9])]
    default = cd.combine(sources)
    given = cd.combine(sources, weights=default.weights)
    assert default.score(1) == pytest.approx(
        given.score(1) / widening(default.weights, [np.inf, 4])
    )
    assert default.widening > 1 == given.widening == cd.combine(sources, "laplace").widening
    assert "widened" in repr(default)


@pytest.mark.parametrize("n", [3, 5, 10])
@pytest.mark.parametrize("prior_sd", [0.3, 1, 3])
def test_widening_restores_the_coverage_of_a_t_source(n, prior_sd):
    rng, m = np.random.default_rng(n), 100_000
    se = np.sqrt(rng.chisquare(n - 1, m) / (n - 1))
    scores = [rng.normal(size=m), special.ndtri(special.stdtr(n - 1, rng.normal(size=m) / se))]
    weights = cd.default_weights([np.full(m, prior_sd), se])
    z = cd.combine_scores(scores, weights) / widening(weights, [np.inf, n - 1])
    assert np.mean(np.abs(z) < 1.96) == pytest.approx(0.95, abs=0.005)


def test_links_and_weights_change_the_answer():
    sources = [cd.normal(*source) for source in PAIR]
    options = [(link, weights) for link in EVERY_KIND[:-1] for weights in ([1, 1], [1, 3])]
    assert len({round(cd.combine(sources, *o).interval().low, 4) for o in options}) == len(options)
    assert cd.combine(sources, "laplace", [0, 1]).interval() == pytest.approx(sources[1].interval())
    assert cd.combine(sources, stats.norm(3, 2)).interval() == cd.combine(sources).interval()


@pytest.mark.parametrize("link", NAMED)
@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_do_not_matter(link, unit):
    def summary(unit):
        return cd.combine([stats.gamma(3, scale=unit), cd.normal(2 * unit, unit)], link).summary()

    np.testing.assert_allclose(summary(unit)[:-1] / unit, summary(1)[:-1], rtol=1e-3)


@pytest.mark.parametrize("link", EVERY_KIND)
def test_a_result_can_be_sent_to_a_worker(link):
    H = cd.combine([stats.gamma(3), cd.student_t([1, 2, 4])], link)
    interval = H.interval()
    assert pickle.loads(pickle.dumps(H)).interval() == interval


@pytest.mark.parametrize(
    ("sources", "weights", "message"),
    [
        (stats.norm(), None, "two or more"),
        ([stats.norm()], None, "two or more"),
        ([stats.norm(), 3.0], None, "A source must be"),
        (pd.Series([stats.norm()] * 2), pd.Series([1, 9])[::-1], "another index"),
        ([stats.norm()] * 2, [1], "1 entries for 2 sources"),
        ([stats.norm()] * 2, [1, -1], "negative"),
        ([stats.norm()] * 2, [0, 0], "at least one"),
        ([stats.norm()] * 2, [1, np.nan], "missing"),
    ],
)
def test_bad_input(sources, weights, message):
    with pytest.raises(ValueError, match=message):
        cd.combine(sources, weights=weights)


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: cd.combine_scores(a.to_frame(), b),
        lambda a, b: cd.combine_scores([a, b], [1, 1]),
        widening,
        cd.robustness.error_bound,
    ],
)
def test_labelled_arguments_are_not_paired_by_position(call):
    shares = pd.Series({"prior": 0.2, "data": 0.8})
    call(shares, shares)
    with pytest.raises(ValueError, match="another index"):
        call(shares, shares[::-1])


def test_conflict_of_normal_sources_is_cochrans_q():
    means, sds = np.array([-1.4, 0.0, -0.8, 0.4]), np.array([0.6, 0.3, 0.4, 0.7])
    q = (((means - np.average(means, weights=sds**-2)) / sds) ** 2).sum()
    studies = list(map(cd.normal, means, sds))
    ratios = [study.transform(np.exp) for study in studies]
    for H in cd.combine(studies), cd.combine(ratios, "uniform"), cd.combine(studies, "fisher"):
        assert H.conflict == pytest.approx(stats.chi2(3).sf(q), rel=1e-6)


def test_conflict_is_near_uniform_when_the_prior_is_right():
    rng, prior = np.random.default_rng(0), cd.as_distribution(stats.gamma(3))
    samples = rng.normal(prior.rvs((200, 1), rng), 2, (200, 6))
    conflicts = [cd.combine([prior, cd.student_t(row)], weights=[1, 1]).conflict for row in samples]
    assert stats.kstest(conflicts, "uniform").pvalue > 0.01


def test_displays_speak_up_about_conflict():
    apart = cd.combine([cd.normal(0, 1), cd.normal(14, 1)])
    assert apart.conflict == pytest.approx(2 * special.ndtr(-14 / 2**0.5))
    for shown in repr(apart), apart._repr_html_(), repr(apart.summary(exponentiate=True)):
        assert "The sources conflict (p = 4.2e-23)" in shown
    assert "conflict" not in repr(cd.combine([cd.normal(0, 1), cd.normal(1, 1)]))


def test_transformed_studies_keep_their_weights():
    studies = [cd.normal(*study) for study in [(-1.4, 0.2), (0.0, 0.06), (-0.8, 0.1), (0.4, 0.7)]]
    right = np.array(cd.combine(studies).interval())
    for function in np.exp, special.expit, lambda x: x**3 + x:
        changed = cd.combine([study.transform(function) for study in studies])
        assert changed.interval() == pytest.approx(function(right), rel=1e-7)


def test_a_note_names_the_sources_that_have_it():
    whole, holed = cd.student_t([1, 2, 4]), cd.student_t([1, 2, None, 5])
    assert cd.combine([holed, whole, holed]).notes == (f"Sources 1, 3: {holed.notes[0]}",)


def test_normal_sources_may_be_combined_in_stages():
    a, b, c = cd.normal(0, 1), cd.normal(1, 0.5), cd.normal(3, 2)
    at_once = cd.combine([a, b, c]).interval()
    assert cd.combine([cd.combine([a, b]), c]).interval() == pytest.approx(at_once)
