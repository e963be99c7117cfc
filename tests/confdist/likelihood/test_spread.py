"""Default weights with likelihood sources: on any scale, in any order, and for sparse data."""

from functools import cache
from itertools import permutations

import numpy as np
import pytest
from scipy import special, stats

import confdist as cd
from confdist.likelihood.spread import spreads_with_prior

#: Each prior for a log ratio, beside the same prior for the ratio.
PRIORS = [
    (stats.norm(0, 1), stats.lognorm(1)),
    (stats.loggamma(2), stats.gamma(2)),
    (stats.norm(4, 0.3), stats.lognorm(0.3, scale=np.exp(4))),
    (stats.logistic(-3, 5), stats.fisk(0.2, scale=np.exp(-3))),
]


@pytest.mark.parametrize("priors", PRIORS)
@pytest.mark.parametrize("model", ["table", "regression"])
def test_a_posterior_is_the_same_on_either_scale_and_in_either_order(model, priors, doses):
    if model == "table":
        fit = cd.two_binomials(14, 20, 8, 20)
        ratio = fit.confidence("odds_ratio")
        log = fit.confidence(lambda p: special.logit(p["p1"]) - special.logit(p["p2"]))
    else:
        fit = cd.glm("dead ~ dose", doses, trials=20)
        log, ratio = (fit.confidence(i, "rstar") for i in ("dose", lambda p: np.exp(p["dose"])))
    right = np.exp(cd.combine([priors[0], log]).interval())
    for sources in [priors[1], ratio], [ratio, priors[1]], [log.transform(np.exp), priors[1]]:
        assert cd.combine(sources).interval() == pytest.approx(right, rel=1e-4)


def test_several_kinds_of_source_in_any_order_and_under_any_transform(doses):
    slope = cd.glm("dead ~ dose", doses, trials=20).confidence("dose", "rstar")
    sources = [cd.as_distribution(stats.gamma(4, scale=0.3)), cd.student_t([1, 1.4, 0.7]), slope]
    right = np.array(cd.combine(sources).interval())
    for order in permutations(sources):
        assert cd.combine(order).interval() == pytest.approx(right, rel=1e-6)
    falling = [source.transform(lambda x: -np.sinh(x)) for source in sources]
    assert cd.combine(falling).interval() == pytest.approx(-np.sinh(right[::-1]), rel=1e-5)


def test_information_is_taken_within_three_errors_of_the_estimate():
    H = cd.glm("y ~ 1", {"y": [25]}, "poisson").confidence("Intercept")
    assert H.spread(np.log(16)) == pytest.approx(1 / 4)
    assert H.spread(20) == pytest.approx(np.exp(-(np.log(25) + 3 / 5) / 2))


def test_the_normal_linear_model_has_its_residual_degrees_of_freedom():
    fit = cd.glm("y ~ x", {"x": range(6), "y": [1, 2, 4, 3, 8, 9]}, "gaussian")
    assert fit.confidence("x").spread_noise == pytest.approx((4, 0))
    assert fit.confidence("x").spread(50) == pytest.approx(fit.confidence("x").spread(1))


def test_there_is_a_spread_where_the_first_guess_leaves_the_model():
    table = {"y": [3.1, 1.2, 2.9, 0.8, 1.4, 0.6], "x": [-1, -0.5, 0, 0.4, 1, 1.7]}
    fit = cd.glm("y ~ x", table, "gamma", "inverse")
    H, ratio = (fit.confidence(i, "rstar") for i in ("x", lambda p: np.exp(p["x"])))
    for at in -3, 1, 5:
        assert H.spread(at) == pytest.approx(fit.standard_errors["x"], rel=0.5)
        assert ratio.spread(np.exp(at)) == pytest.approx(np.exp(at) * H.spread(at), rel=1e-4)


def test_a_vague_skewed_prior_does_not_silence_distant_data():
    data = cd.normal(1000, 100)
    for prior in stats.lognorm(3), stats.gamma(0.001, scale=1000):
        low, high = cd.combine([prior, data]).interval()
        assert 0.7 * 1000 < low < 1000 < high


def test_a_table_with_no_events_says_nothing_of_a_ratio():
    tables = [(2, 50, 5, 50), (1, 40, 3, 60), (0, 50, 0, 50)]
    for measure in "ratio", "odds_ratio":
        sources = [cd.two_binomials(*table).confidence(measure) for table in tables]
        alone = cd.combine(sources[:2]).interval()
        assert cd.combine(sources).interval() == pytest.approx(alone, rel=0.02)


@pytest.mark.parametrize(
    "prior", [stats.norm(1, 0.3), stats.gamma(2), stats.lognorm(3, scale=1e-3)]
)
def test_coverage_weighs_as_combine_does(prior, doses):
    H = cd.glm("dead ~ dose", doses, trials=20).confidence("dose", "rstar")
    spreads = spreads_with_prior(H.profile, cd.as_distribution(prior), observed=False)[:, 0]
    assert 1 / spreads == pytest.approx(cd.combine([prior, H]).weights, rel=0.03)


def test_a_prior_and_a_tiny_normal_sample_keep_their_level():
    fit = cd.glm("y ~ 1", {"y": [-1.0, 0.2, 1.1]}, "gaussian")
    table = fit.coverage("Intercept", ["exact"], 20_000, prior=stats.norm(0, 0.5))
    assert table["center"]["exact"] == pytest.approx(0.95, abs=0.008)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("measure", "sizes", "risks", "truth"),
    [
        ("difference", [[100, 100]], [0.002, 0.012], -0.01),
        ("ratio", [[50, 200], [100, 100]], [0.01, 0.01], 1),
    ],
)
def test_pooling_rare_events(measure, sizes, risks, truth):
    source = cache(lambda *table: cd.two_binomials(*table).confidence(measure))
    rng, sizes, scores = np.random.default_rng(0), np.resize(sizes, (20, 2)), []
    for counts in rng.binomial(sizes, risks, (600, 20, 2)):
        tables = np.stack([counts, sizes], axis=2).reshape(-1, 4)
        scores.append(cd.combine([source(*table) for table in tables]).score(truth))
    assert special.ndtr((abs(np.mean(scores)) - 1.96) / np.std(scores)) < 0.045
