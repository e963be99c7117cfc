"""Exact laws, against enumeration and closed forms."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import confdist as cd
from confdist._numerics.arrays import quietly
from confdist_toolkit._numerics.conditioning import on_grid
from confdist_toolkit._numerics.lattice import LatticeLaw, convolve


def law_of_sum(log_weights, observed):
    return LatticeLaw([convolve(log_weights, observed)], np.zeros(1, dtype=int))


def law(fit, interest, y=None):
    return fit.model.exact_law(
        quietly(fit._interest)(interest), fit.model.y[None] if y is None else y
    )


def chances(fit, interest, psi):
    return np.exp(law(fit, interest).log_chances(np.array([psi], dtype=float)))[:, 0]


def mid_p_limits(fit, interest):
    def miss(psi, tail):
        return chances(fit, interest, psi) @ [0, 0.5, 1] - tail

    return [optimize.brentq(miss, -20, 20, (tail,), xtol=1e-12) for tail in (0.025, 0.975)]


def split(values, weights, observed):
    gaps = np.round(values - observed, 9)
    return np.array([weights[side].sum() for side in (gaps < 0, gaps == 0, gaps > 0)]) / sum(
        weights
    )


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_the_conditional_law_is_that_of_all_data_sets_with_the_same_margins(family, seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(6), rng.permutation([0, 0, 1, 1, 2, 2]), rng.permutation(6) / 2])
    y, offset = rng.permutation([1, 1, 0, 2, 1, 0]), rng.normal(size=6) * (seed % 2)
    trials = 2 if family == "binomial" else None
    fit = cd.glm_arrays(x, y, family, trials=trials, offset=offset)
    every = np.array(list(product(range(3 if trials else 6), repeat=6)))
    # Each interest, the columns that it leaves free, and its own.
    for interest, nuisance, own in [
        ("x2", x[:, :2], x[:, 2]),
        ({"x1": -3}, x[:, [0, 2]], -x[:, 1] / 3),
        ({"x1": 1, "x2": -2}, np.column_stack([x[:, 0], 2 * x[:, 1] + x[:, 2]]), x[:, 1]),
    ]:
        alike = every[(every @ nuisance == y @ nuisance).all(axis=1)]
        measure = special.comb(2, alike) if trials else 1 / special.factorial(alike)
        weights = measure.prod(axis=1) * np.exp(alike @ (offset + 0.7 * own))
        assert_allclose(
            chances(fit, interest, 0.7), split(alike @ own, weights, y @ own), atol=1e-9
        )


def test_fishers_tea_taster_on_the_log_and_the_ratio_scale():
    fit = cd.glm("right ~ milk", {"right": [3, 1], "milk": [1, 0]}, trials=4)
    assert_allclose(np.exp(mid_p_limits(fit, "milk")), [0.3100548817, 308.5567716], rtol=1e-8)
    for function in (lambda p: np.exp(p["milk"]), lambda p: 100 * np.expm1(p["milk"])):
        assert_allclose(
            chances(fit, function, function({"milk": 1})), chances(fit, "milk", 1), 1e-6
        )


def test_hundreds_of_pairs_in_any_order_leave_a_binomial_count():
    pairs = np.repeat([[1, 0], [0, 1], [1, 1]], [130, 60, 10], axis=0)
    table = {"y": pairs.T.ravel(), "x": np.repeat([1, 0], 200), "pair": np.tile(range(200), 2)}
    count = stats.binom(190, special.expit(0.5))
    for fit in (
        cd.glm("y ~ x + C(pair)", table),
        cd.glm_arrays(table["x"][:, None], table["y"], strata=table["pair"], names=["x"]),
    ):
        assert_allclose(chances(fit, "x", 0.5), [count.cdf(129), count.pmf(130), count.sf(130)])
        assert law(fit, "x").fine.all()


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "log"])
def test_one_arms_proportion_under_any_link(link):
    table = {"y": [1, 2, 9], "n": [8, 12, 15], "arm": list("aab")}
    fit, count = cd.glm("y ~ arm", table, link=link, trials="n"), stats.binom(20, 0.3)
    found = chances(fit, fit.mean_at({"arm": "a"}), 0.3)
    assert_allclose(found, [count.cdf(2), count.pmf(3), count.sf(3)])
    assert (law(fit, "arm[T.b]") is None) == (link != "logit")


def test_one_rate_from_unequal_exposures():
    fit = cd.glm("y ~ 1", {"y": [0, 3, 1]}, "poisson", offset=np.log([1, 2.5, 4]))
    count = stats.poisson(7.5 * 0.4)
    right = [count.cdf(3), count.pmf(4), count.sf(4)]
    assert_allclose(chances(fit, "Intercept", np.log(0.4)), right)
    assert_allclose(chances(fit, {"Intercept": -1}, -np.log(0.4)), right[::-1])


def test_the_normal_linear_model_has_t_and_chi_squared():
    x, y = np.arange(7.0), np.array([2.1, 2.0, 3.9, 3.1, 5.5, 4.9, 7.3])
    fit, line = cd.glm("y ~ x", {"x": x, "y": y}, "gaussian"), stats.linregress(x, y)
    assert chances(fit, "x", 0.5)[0] == pytest.approx(stats.t.cdf(line.slope, 5, 0.5, line.stderr))
    squares = np.sum((y - line.intercept - line.slope * x) ** 2)
    assert chances(fit, "sigma", 2)[0] == pytest.approx(stats.chi2.cdf(squares / 4, 5))
    precision = chances(fit, lambda p: p["sigma"] ** -2, 0.25)
    assert precision[2] == pytest.approx(stats.chi2.cdf(squares / 4, 5))
    assert law(fit, lambda p: p["x"] + np.log(p["sigma"])) is None


@pytest.mark.parametrize("slope", [1, 0.2])
def test_a_ratio_in_the_normal_linear_model_has_fiellers_set(slope):
    x = np.arange(-3.0, 4)
    y = 5 + slope * x + np.array([0.4, -0.7, 0.9, -0.8, 0.1, -0.5, 0.6])
    line, t = stats.linregress(x, y), stats.t.ppf(0.975, 5)
    a, b = line.intercept, line.slope
    ends = np.roots(
        [b**2 - (t * line.stderr) ** 2, 2 * a * b, a**2 - (t * line.intercept_stderr) ** 2]
    )
    H = cd.glm("y ~ x", {"x": x, "y": y}, "gaussian").confidence(lambda p: -p["Intercept"] / p["x"])
    right = np.sort(ends) if slope == 1 else [-np.inf, *np.sort(ends), np.inf]
    assert_allclose(np.ravel(H.confidence_set()), right, rtol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gaussian"])
def test_a_batch_has_the_laws_of_its_data_sets(family):
    rng = np.random.default_rng(0)
    table = {"y": rng.integers(2, size=18), "x": np.arange(18) % 3, "g": np.arange(18) // 6}
    fit = cd.glm("y ~ C(g) + x", table, family)
    y, psi = fit.model.simulate(fit.model.start[None], 30, rng), rng.normal(size=30)
    singly = [law(fit, "x", y[[i]]).log_chances(psi[[i]])[:, 0] for i in range(30)]
    assert_allclose(law(fit, "x", y).log_chances(psi).T, singly, atol=1e-9)


def test_a_convolution_keeps_its_far_tails():
    """Binomial counts with one chance add up to a binomial count."""
    weights = stats.binom.logpmf(np.arange(3001), np.array([[1000], [2000], [3000]]), 0.5)
    found = law_of_sum(weights, 300).log_chances(special.logit(np.array([0.01, 0.1])))
    count = stats.binom(6000, [0.01, 0.1])
    assert_allclose(found, [count.logcdf(299), count.logpmf(300), count.logsf(300)], atol=1e-8)


@pytest.mark.parametrize("observed", [0, 1, 599, 600])
def test_a_convolution_at_the_end_of_its_range(observed):
    weights = stats.binom.logpmf(np.arange(301), np.array([[100], [200], [300]]), 0.5)
    p = np.clip(observed / 600, 0.005, 0.995)
    found, count = law_of_sum(weights, observed), stats.binom(600, p)
    right = [count.cdf(observed - 1), count.pmf(observed), count.sf(observed)]
    assert_allclose(np.exp(found.log_chances(special.logit([p]))[:, 0]), right)


def test_conditioning_that_is_out_of_reach_says_so(urine):
    assert law(urine, "calc") is None
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(150), rng.integers(4, size=(150, 5))])
    beyond = law(cd.glm_arrays(x, rng.integers(2, size=150)), "x1")
    assert not beyond.fine.any()
    assert np.isnan(beyond.log_chances(np.zeros(1))).all()


@pytest.mark.parametrize(("family", "trials"), [("binomial", [1, 3, 2, 1]), ("poisson", None)])
def test_outcomes_have_the_moments_of_the_sufficient_statistics(family, trials):
    table = {"y": [0, 2, 1, 1], "x": [0, 1, 0, 1]}
    fit = cd.glm("y ~ x", table, family, trials=trials, offset=[0, 0, 0, 0.5])
    model, theta = fit.model, fit._mle.theta
    y, chance = model.outcomes(theta, 5000)
    scores = (y - model.y) @ model.predictor.design
    assert_allclose(chance @ scores, 0, atol=1e-5)
    assert_allclose(scores.T * chance @ scores, fit._mle.information[0], atol=1e-4)
    assert trials is None or (y <= trials).all()
    assert model.outcomes(theta, 10) is None


def test_the_lattice_step_follows_the_interest_and_not_its_name(doses):
    def dose(p):
        return 10 * p["dose"]

    fit = cd.glm("dead ~ dose", doses, trials=20)
    plain = fit.confidence("dose", continuity=True).interval()
    assert_allclose(fit.confidence(dose, continuity=True).interval(), np.multiply(10, plain), 1e-5)


def test_a_coarse_law_serves_as_the_default_only_for_strata():
    table = {"y": [0, 0, 0, 1, 0, 1, 1, 1], "x": range(8), "w": [0, 1] * 4}
    assert law(cd.glm("y ~ w", table), "w").fine.all()
    assert not law(cd.glm("y ~ x + w", table), "w").fine.any()


@pytest.mark.parametrize("coding", ["g", "C(g, Sum)"])
def test_factors_get_the_exact_law_however_they_are_coded(coding):
    table = {"y": [0, 0, 0, 2, 1, 3], "g": list("abcabc"), "w": [0.1] * 3 + [0.7] * 3}
    assert cd.glm(f"y ~ {coding} + w", table, trials=5).confidence("w").method == "exact"


def separated(x):
    return cd.glm("y ~ x", {"x": x, "y": [0] * 4 + [1] * 4}).confidence("x")


def one_count(x):
    table = {"x": x, "y": [0] * 7 + [3]}
    return cd.glm("y ~ x", table, "poisson", offset=np.log(np.arange(2, 10))).confidence("x")


def matched_pairs(x):
    table = {"x": x, "y": [0] * 4 + [1] * 4, "pair": [0, 1, 2, 3, 3, 1, 2, 0]}
    return cd.glm("y ~ x", table, strata="pair").confidence("x")


def adjusted_for(x):
    table = {"x": np.tile(x, 2), "g": np.repeat([0, 1], 8), "y": [0] * 8 + [1, 2] * 4}
    return cd.glm("y ~ x + g", table, trials=3).confidence("g")


@pytest.mark.parametrize("analysis", [separated, one_count, matched_pairs, adjusted_for])
def test_a_rounded_grid_has_the_law_of_that_grid(analysis):
    x = np.arange(8) / 3
    right = analysis(x).interval().low
    for copy in x.astype(np.float32), (x + 100).astype(np.float32), x.round(6), x.round(2):
        H = analysis(copy)
        assert H.method == "exact" and H.interval().low == pytest.approx(right, rel=0.01)


def test_the_limit_under_separation_is_that_of_all_choices_of_cases():
    x = np.arange(8) / 3
    totals = np.array([y @ x for y in product([0, 1], repeat=8) if sum(y) == 4])
    right = optimize.brentq(lambda b: special.softmax(b * totals).max() / 2 - 0.025, 0, 9)
    assert separated(x.round(6)).interval().low == pytest.approx(right, rel=1e-4)


def test_a_continuous_covariate_stays_so_when_it_is_rounded():
    x = np.log([1, 2, 3, 5, 8, 13, 21, 34])
    assert separated(x.round(2)).interval().low == pytest.approx(separated(x).interval().low, 0.02)


def test_a_far_value_does_not_make_the_others_one():
    assert not on_grid(np.array([0, 1, 2, 3, 1e7]))[1]
