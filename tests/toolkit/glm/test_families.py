"""A user's own family, weights, and the diagnostics of a fit."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import confdist as cd
from confdist_toolkit.glm import families

SIX = pd.DataFrame({"x": [0, 1, 2, 3, 4, 5], "y": [1, 9, 2, 14, 5, 19], "w": [2, 1, 0, 3, 1, 2]})
MODELS = [
    ("binomial", {"trials": 20}),
    ("binomial", {"trials": 30, "link": "log"}),
    ("poisson", {"offset": "x"}),
    ("negative_binomial", {}),
    ("gaussian", {}),
    ("gamma", {"link": "inverse"}),
]


class Bernoulli(cd.Family):
    links, discrete, means = ("probit", "logit"), True, (0, 1)

    def log_density(self, y, mean):
        return stats.bernoulli.logpmf(y, mean)

    def variance(self, mean):
        return mean * (1 - mean)

    def draw(self, mean, rng):
        return rng.random(mean.shape) < mean


class Exponential(cd.Family):
    links = ("log", "inverse", "identity")

    def log_density(self, y, mean):
        return -y / mean - np.log(mean)

    def variance(self, mean):
        return mean**2

    def draw(self, mean, rng):
        return rng.exponential(mean)


@pytest.mark.parametrize("link", Bernoulli.links)
def test_an_own_family_equals_the_built_in_one(link):
    table = {"x": np.arange(14), "y": [0, 0, 1, 0, 0, 1, 0, 1, 0, 1, 1, 0, 1, 1]}
    own, built_in = (cd.glm("y ~ x", table, family, link) for family in (Bernoulli, "binomial"))
    assert own.loglik == pytest.approx(built_in.loglik)
    assert_allclose(*(fit.confidence("x", "rstar").interval() for fit in (own, built_in)), 1e-5)
    assert_allclose(*(fit.coverage("x", ["r"], 200).left for fit in (own, built_in)), atol=0.011)


def test_an_own_family_survives_separation():
    table = {"x": [0, 1, 2, 3, 4, 9], "y": [0, 0, 0, 1, 1, 1]}
    own, built_in = (cd.glm("y ~ x", table, family, "logit") for family in (Bernoulli, "binomial"))
    assert own.estimates == built_in.estimates == {"Intercept": -np.inf, "x": np.inf}
    assert_allclose(*(fit.confidence("x", "r").interval() for fit in (own, built_in)), 1e-5)


@pytest.mark.parametrize("link", Exponential.links)
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_an_own_family_gives_the_gamma_interval_for_an_exponential_mean(link, unit):
    y = unit * np.array([0.3, 2.9, 1.1, 0.6, 4.2, 1.7])
    fit = cd.glm("y ~ 1", {"y": y}, Exponential, link)
    exact = y.sum() / stats.gamma(6).ppf([0.975, 0.025])
    assert_allclose(fit.confidence(fit.mean_at({}), "rstar").interval(), exact, rtol=2e-3)


def test_a_family_whose_variance_does_not_fit_its_density_is_refused():
    class Mistaken(Exponential):
        def variance(self, mean):
            return mean

    with pytest.raises(ValueError, match="Mistaken is not an exponential family"):
        cd.glm("y ~ x", SIX, Mistaken)


@pytest.mark.parametrize(("family", "options"), MODELS)
def test_a_weight_repeats_its_row(family, options):
    weighted = cd.glm("y ~ x", SIX, family, weights="w", **options)
    repeated = cd.glm("y ~ x", SIX.loc[SIX.index.repeat(SIX.w)], family, **options)
    assert_allclose(
        *(fit.confidence("x", "rstar").interval() for fit in (weighted, repeated)), 1e-5
    )
    assert_allclose([weighted.loglik, weighted.deviance], [repeated.loglik, repeated.deviance])
    assert weighted.notes == repeated.notes
    assert np.isnan(weighted.fitted).tolist() == (SIX.w == 0).tolist()


@pytest.mark.parametrize(
    ("family", "link"),
    [("gaussian", None), ("gamma", "log"), ("negative_binomial", None), (Exponential, "inverse")],
)
def test_weights_too_large_to_repeat_give_the_same_answers(family, link, monkeypatch):
    repeated = cd.glm("y ~ x", SIX, family, link, weights=3 * SIX.w)
    monkeypatch.setattr(families, "MAX_REPEATED", 10)
    weighted = cd.glm("y ~ x", SIX, family, link, weights=3 * SIX.w)
    assert len(weighted.model.y) == 5 and weighted.loglik == pytest.approx(repeated.loglik)
    for name, method in product(weighted.estimates, [None, "rstar"]):
        H = weighted.confidence(name, method)
        assert_allclose(H.interval(), repeated.confidence(name, H.method).interval(), rtol=1e-5)
    with pytest.raises(ValueError, match="To simulate, weights"):
        weighted.coverage("x")


def test_a_million_of_each_count_need_no_simulation():
    table = {"x": [0, 0, 1, 1], "y": [2, 3, 4, 6]}
    found, right = (
        cd.glm("y ~ x", table, family, weights=1e6).confidence("x").interval()
        for family in ("negative_binomial", "poisson")
    )
    assert_allclose(found, right, atol=1e-5)


def test_weights_are_counts():
    with pytest.raises(ValueError, match="'weights' has the value"):
        cd.glm("y ~ x", SIX, "gaussian", weights=0.5)


@pytest.mark.parametrize(("family", "options"), MODELS)
def test_diagnostics_are_those_of_scipys_distribution(family, options):
    fit = cd.glm("y ~ x", SIX, family, **options)
    extra, trials = list(fit.estimates.values())[-1], options.get("trials", 1)
    log_density = {
        "binomial": lambda mean, _: stats.binom.logpmf(SIX.y, trials, mean),
        "poisson": lambda mean, _: stats.poisson.logpmf(SIX.y, mean),
        "negative_binomial": lambda m, _: stats.nbinom.logpmf(SIX.y, extra, extra / (extra + m)),
        "gaussian": lambda mean, sigma: stats.norm.logpdf(SIX.y, mean, sigma),
        "gamma": lambda mean, shape: stats.gamma.logpdf(SIX.y, shape, scale=mean / shape),
    }[family]
    assert fit.loglik == pytest.approx(log_density(fit.fitted, extra).sum())
    drops = 2 * (log_density(SIX.y / trials, 1) - log_density(fit.fitted, 1))
    assert_allclose(fit.residuals, np.sign(SIX.y / trials - fit.fitted) * np.sqrt(drops))
    assert fit.deviance == pytest.approx(drops.sum())
    last = fit.mean_at({"x": 5}, offset=5 * ("offset" in options))
    assert fit.confidence(last, "wald").median() == pytest.approx(fit.fitted[-1])


def flagged(*arguments, **options):
    return any("Overdispersion" in note for note in cd.glm_arrays(*arguments, **options).notes)


@pytest.mark.parametrize(("rows", "mean"), [(12, 30), (60, 2), (300, 0.3)])
def test_overdispersion_is_reported_where_it_is_and_seldom_elsewhere(rows, mean):
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(rows), rng.normal(size=rows)])
    means = mean * np.exp(x[:, 1] / 2) * np.ones((100, 1))
    assert np.mean([flagged(x, y, "poisson") for y in rng.poisson(means)]) <= 0.04
    chances = special.expit(np.log(means / 20))
    assert np.mean([flagged(x, y, trials=20) for y in rng.binomial(20, chances)]) <= 0.04
    mixed = rng.poisson(means * rng.exponential(size=means.shape) * 2)
    assert np.mean([flagged(x, y, "poisson") for y in mixed]) > 0.9
    assert not flagged(x, mixed[0], "negative_binomial")
    assert not flagged(x, mixed[0] > np.median(mixed[0]))


def test_each_interval_repeats_the_warning_of_overdispersion():
    assert "negative_binomial" in repr(cd.glm("y ~ x", SIX, "poisson").confidence("x"))


def test_arrays_whose_indexes_disagree_are_refused():
    with pytest.raises(ValueError, match="another index"):
        cd.glm_arrays(SIX[["x"]][::-1], SIX.y, "poisson")


WAITS = {"x": np.arange(8), "y": np.array([0.3, 1.4, 0.2, 0.9, 2.6, 0.7, 1.1, 3.0])}


@pytest.mark.parametrize(
    "draw",
    [
        lambda mean, rng: rng.exponential(1 / mean),
        lambda mean, rng: rng.exponential(1.1 * mean),
        lambda mean, rng: rng.gamma(2, mean / 2),
        lambda mean, rng: rng.normal(mean, mean),
        lambda mean, rng: rng.exponential(),
    ],
)
def test_a_draw_from_another_law_is_refused(draw):
    slip = type("Slip", (Exponential,), {"draw": staticmethod(draw)})
    with pytest.raises(ValueError, match="draw does not follow"):
        cd.glm("y ~ x", WAITS, slip)


@pytest.mark.parametrize("y", [-0.5, 0])
def test_a_response_outside_a_familys_range_is_refused(y):
    with pytest.raises(ValueError, match=f"response {y} is impossible"):
        cd.glm("y ~ x", WAITS | {"y": np.append(WAITS["y"][1:], y)}, Exponential)
