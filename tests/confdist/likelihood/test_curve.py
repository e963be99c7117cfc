"""The table behind every curve: its pieces, its ends, and what it does when fits fail."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import confdist as cd
from confdist._numerics.newton import Optimum

Z = special.ndtri(0.975)


def test_a_ratio_keeps_its_piece_beyond_impossible_values():
    x = [-0.31, -0.24, 0.63, 0.09, 0.54, -0.11, -0.89, -0.6]
    y = [0.792, 0.715, 0.264, 0.106, 0.413, 0.273, 0.165, 0.191]
    fit = cd.glm("y ~ x", {"x": x, "y": y}, "gamma", "inverse")
    H = fit.confidence(lambda p: -p["Intercept"] / p["x"], "r")
    pieces = H.confidence_set()
    assert len(pieces) == 2
    assert H.pvalue(0) == 0
    for value in (-30, pieces[0].high, pieces[1].low):
        same_hypothesis = fit.confidence({"Intercept": 1, "x": value}, "r").pvalue(0)
        assert H.pvalue(value) == pytest.approx(same_hypothesis, rel=1e-5)
    assert H.pvalue(pieces[0].high) == pytest.approx(0.05, rel=1e-5)


def test_a_ratio_taken_back_from_a_log_scale_keeps_its_pieces():
    fit = cd.glm("dead ~ dose", {"dose": np.arange(5.0), "dead": [1, 2, 1, 3, 3]}, trials=10)
    ratio = fit.confidence(lambda p: -p["Intercept"] / p["dose"], "rstar")
    power = fit.confidence(lambda p: 2 ** (-p["Intercept"] / p["dose"]), "rstar")
    assert len(ratio.confidence_set()) == 2
    assert_allclose(power.confidence_set(), np.exp2(ratio.confidence_set()), rtol=1e-4)


def test_a_product_takes_the_better_branch_of_its_level_sets():
    """Both factors may have either sign, and the estimates' signs differ."""
    y = np.array([-1.2, 0.5])
    fit = cd.fit(lambda p: stats.norm(np.array([p["a"], p["b"]])), y, {"a": -1, "b": 1})
    angle = np.linspace(0, 2 * np.pi, 20_001)
    products = (y[0] + Z * np.cos(angle)) * (y[1] + Z * np.sin(angle))
    found = fit.confidence(lambda p: p["a"] * p["b"], "r").interval()
    assert_allclose(found, [products.min(), products.max()], atol=1e-5)


def test_an_undeclared_end_of_the_range_is_found():
    fit = cd.fit(lambda p: stats.norm(p["a"]), [1.0], {"a": 1})
    low, high = fit.confidence(lambda p: 3 + p["a"] ** 2, "r").interval()
    assert (low, high) == pytest.approx((3, 3 + (1 + Z) ** 2), abs=2e-3)


@pytest.mark.parametrize("method", ["r", None])
def test_no_answer_depends_on_earlier_questions(method):
    fit = cd.glm("dead ~ dose", {"dose": [1, 2, 4, 8], "dead": [0, 0, 10, 10]}, trials=10)
    fresh, used = (fit.confidence(fit.effective_dose(0.5, "dose"), method) for _ in range(2))
    used.cdf([-1e6, 3, 1e6]), used.confidence_set(0.9999)
    answers = [(H.median(), H.cdf(4.5), *H.interval()) for H in (fresh, used)]
    assert answers[0] == answers[1]
    assert fresh.interval().low <= fresh.median() <= fresh.interval().high


def test_a_functions_name_is_only_a_label(doses):
    def dose(p):
        return 10 * p["dose"]

    fit = cd.glm("dead ~ dose", doses, trials=20)
    for method in ("rstar", "exact"):
        named, scaled = (fit.confidence(i, method, continuity=True) for i in ("dose", dose))
        assert_allclose(scaled.interval(), 10 * np.array(named.interval()), rtol=1e-5)


def test_an_end_says_when_rstar_turned_before_it():
    fit = cd.fit(lambda p: stats.norm(np.array([p["a"], p["b"]])), [2.0, 0], {"a": 2, "b": 0})
    interval = fit.confidence(lambda p: np.hypot(p["a"], p["b"]), "rstar").interval()
    high = optimize.brentq(lambda s: s - 2 + np.log(2 / s) / (2 - s) / 2 - Z, 2.1, 9)
    assert interval == pytest.approx((0, high), abs=1e-4)
    assert interval.status == ("turned", "limit")


def test_fits_that_fail_leave_an_end_open_and_never_cut_it_short(doses, monkeypatch):
    fit = cd.glm("dead ~ dose", doses, trials=20)
    right, honest = fit.confidence("dose", "r").interval(), fit.model.fit_at

    def failing_above(y, start, interest, psi):
        optimum, rows = honest(y, start, interest, psi), np.flatnonzero(psi > 1.5)
        optimum.put(rows, Optimum.empty(len(rows), 2)._replace(theta=optimum.theta[rows]))
        return optimum

    monkeypatch.setattr(fit.model, "fit_at", failing_above)
    interval = fit.confidence("dose", "r").interval()
    assert interval == pytest.approx((right.low, np.inf))
    assert interval.status == ("limit", "unsettled")


def test_a_fit_that_fails_is_tried_again_from_another_start(doses):
    profile = cd.glm("dead ~ dose", doses, trials=20)._profile("dose")
    with np.errstate(all="ignore"):
        again = profile.at(np.array([1.0]), np.full((1, 2), np.nan))
    assert again.r == pytest.approx(profile.at(np.array([1.0])).r)


def test_a_nearly_separated_sample(urine_frame, fit_urine):
    ones = "10001010000000100100000001000011100000100010111111100001101011111000111110111"
    fit = fit_urine(urine_frame.dropna().assign(r=list(map(int, ones))))
    for method in ("r", "rstar"):
        H = fit.confidence("calc", method)
        assert 0 < H.interval().low < fit.estimates["calc"]
        assert H.pvalue(H.interval().low) == pytest.approx(0.05, rel=1e-4)


def test_a_parameter_that_is_a_ratio_keeps_its_far_piece():
    dose, dead = np.arange(5.0), [1, 2, 1, 3, 3]
    model = lambda p: stats.binom(10, special.expit(p["slope"] * (dose - p["ed50"])))  # noqa: E731
    own = cd.fit(model, dead, {"ed50": 6, "slope": 0.3}).confidence("ed50", "r")
    fit = cd.glm("dead ~ dose", {"dose": dose, "dead": dead}, trials=10)
    right = fit.confidence(fit.effective_dose(0.5, "dose"), "r").confidence_set()
    assert len(right) == 2
    assert_allclose(own.confidence_set(), right, rtol=1e-4)


def test_a_mirror_image_of_the_fit_is_no_second_piece():
    """A Hill curve is the same with its slope negated and its two ends swapped."""
    dose = np.repeat([0.01, 0.1, 1, 10, 100, 1000], 2)
    y = np.array([98, 103, 101, 92, 55, 49, 9, 2, 1, 6, 4, -2.0])

    def hill(p):
        share = 1 / (1 + (dose / p["half"]) ** p["slope"])
        return stats.norm(p["end"] + (p["zero"] - p["end"]) * share, p["sd"])

    start = {"end": 0, "zero": 100, "half": 1, "slope": 1, "sd": 4}
    H = cd.fit(hill, y, start, bounds={"half": (0, None)}).confidence("slope", "r")
    assert H.confidence_set() == [pytest.approx((1.02, np.inf), abs=1e-3)]
    assert H.pvalue(-H.median()) < 1e-6


def test_fits_that_jump_away_from_the_profile_are_not_believed(doses, monkeypatch):
    fit = cd.glm("dead ~ dose", doses, trials=20)
    honest = fit.model.fit_at

    def stuck_above(y, start, interest, psi):
        optimum = honest(y, start, interest, psi)
        return optimum._replace(loglik=optimum.loglik - 20 * (psi > 1.5))

    monkeypatch.setattr(fit.model, "fit_at", stuck_above)
    assert fit.confidence("dose", "r").interval().status == ("limit", "unsettled")


def test_a_fit_stays_on_its_level_set_where_the_information_is_huge():
    """One group has no events. Its rate's limit solves 2 × rate × exposure = 3.84."""
    offset = np.array([-0.08381945, -0.49809167, -0.5900566, -0.95836314, -0.01987779, -0.48772309])
    group = np.array([0, 1, 1, 0, 1, 1])
    fit = cd.glm("y ~ group", {"y": [0, 1, 1, 0, 0, 0], "group": group}, "poisson", offset=offset)
    H, exposure = fit.confidence("Intercept", "r"), np.exp(offset[group == 0]).sum()
    assert H.confidence_set() == [pytest.approx((-np.inf, np.log(Z**2 / 2 / exposure)))]


def test_a_curved_interest_comes_back_from_infinity_past_its_pole():
    y = np.array([0.0, 1.2])
    fit = cd.fit(lambda p: stats.norm(np.array([p["a"], p["b"]])), y, {"a": 0, "b": 1})
    angle = np.linspace(0, 2 * np.pi, 200_001)
    edge = np.exp((y[0] + Z * np.cos(angle)) / 2) / (y[1] + Z * np.sin(angle))
    found = fit.confidence(lambda p: np.exp(p["a"] / 2) / p["b"], "r").confidence_set()
    right = [(-np.inf, edge[edge < 0].max()), (edge[edge > 0].min(), np.inf)]
    assert_allclose(found, right, rtol=1e-4)


def test_a_top_that_is_flat_to_second_order():
    """The information is singular at this estimate, so there is r and no r*."""
    fit = cd.counting([0, 4], cd.subsidiary([2, 2], 2), cd.subsidiary([6, 6], 5))
    high = fit.confidence("signal", "r").interval().high
    counts = np.array([0, 4, 2, 2, 6, 6])

    def deviance(log_rates, signal):
        b, acceptance = np.exp(log_rates).reshape(2, 2)
        means = np.concatenate([acceptance * signal + b, 2 * b, 5 * acceptance])
        return -2 * stats.poisson.logpmf(counts, means).sum()

    held, top = (optimize.minimize(deviance, np.zeros(4), args=(s,)).fun for s in (high, 0))
    assert held - top == pytest.approx(Z**2, abs=1e-4)
    with pytest.raises(ValueError, match="does not exist"):
        fit.confidence("signal", "rstar")


def test_a_correction_keeps_its_trend_where_a_probability_rounds_to_1():
    x, y = np.array([-2, -1, 0, 0, 1, 1, 3.0]), [0, 0, 0, 1, 0, 1, 1]
    model = lambda p: stats.bernoulli(-np.expm1(-np.exp(p["a"] + p["b"] * x)))  # noqa: E731
    own = cd.fit(model, y, {"a": 0, "b": 0}).confidence("b", "rstar")
    built_in = cd.glm("y ~ x", {"x": x, "y": y}, link="cloglog").confidence("x", "rstar")
    assert_allclose(own.interval(), built_in.interval(), atol=5e-4)


def sparse_regression(family, seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(6, 13)
    design = np.column_stack([np.ones(n), rng.normal(size=n), rng.integers(0, 2, n)])
    mean = np.exp(design @ rng.normal(size=3) / 2)
    draws = {"binomial": rng.random(n) < mean / (1 + mean), "poisson": rng.poisson(mean / 2)}
    return design, draws[family], cd.glm_arrays(design, draws[family], family)


@pytest.mark.parametrize(("family", "seed"), [("binomial", 6), ("binomial", 18), ("poisson", 46)])
def test_a_ratio_with_an_infinite_numerator_has_no_limit_beside_its_pole(family, seed):
    fit = sparse_regression(family, seed)[2]
    pieces = fit.confidence(lambda p: -p["x0"] / p["x1"], "r").confidence_set()
    ends = np.ravel(pieces)
    assert np.isinf(ends).any()
    assert np.abs(ends[np.isfinite(ends)]).max() < 10
    # The same hypothesis is linear, and is fitted without the ratio's chart.
    far = np.sign(ends[np.isinf(ends)][0]) * 300
    assert fit.confidence({"x0": 1, "x1": far}, "r").pvalue(0) > 0.5


@pytest.mark.parametrize(
    ("family", "seed"),
    [("binomial", 7), ("binomial", 21), ("poisson", 17), ("poisson", 44), ("poisson", 56)],
)
def test_a_product_keeps_every_value_that_a_grid_finds_likely(family, seed):
    """In 21, 17 and 56 one factor is infinite, so the other can give any product from beside 0."""
    design, y, fit = sparse_regression(family, seed)
    (piece,) = fit.confidence(lambda p: p["x1"] * p["x2"], "r").confidence_set()
    slopes = np.outer([-1, 1], np.geomspace(1e-3, 100, 150)).reshape(-1, 1, 1)
    likely = 0
    for product in np.outer([-1, 1], np.geomspace(0.1, 30, 8)).ravel():
        eta = slopes * design[:, 1] + product / slopes * design[:, 2]
        # The intercept suits one group or the other.
        for level in 0, -product / slopes:
            each = (eta + level + np.linspace(-6, 6, 49)[:, None]).clip(None, 100)
            binomial = y * each - np.logaddexp(0, each)
            terms = binomial if family == "binomial" else stats.poisson.logpmf(y, np.exp(each))
            if 2 * (fit.loglik - terms.sum(axis=2).max()) < Z**2:
                assert piece.low <= product <= piece.high
                likely += 1
    assert likely > 4


def test_the_side_of_an_infinite_estimate_is_open_and_not_in_doubt():
    """One count, at the largest x. The profile rises for ever, but its fits overflow."""
    for seed in range(25):
        x = np.sort(np.random.default_rng(seed).normal(size=8))
        fit = cd.glm("y ~ x + w", {"y": [0] * 7 + [2], "x": x, "w": [0, 1] * 4}, "poisson")
        assert fit.confidence("x", "r").interval().status[1] == "infinite"


@pytest.mark.parametrize(
    "y",
    [
        [1, 2, 0, 0, 0, 1, 2, 0],
        [2, 0, 4, 0, 0, 0, 1, 4],
        [1, 0, 2, 1, 0, 1, 0, 0],
        [0, 3] + [0] * 6,
    ],
)
def test_a_product_of_two_weak_coefficients_takes_the_higher_branch(y):
    x = np.array([-1, -0.6, -0.2, 0.1, 0.5, 1, 1.3, 2])
    fit = cd.glm("y ~ x", {"x": x, "y": y}, "poisson")
    first = np.outer([-1, 1], np.geomspace(0.02, 20, 4000)).reshape(-1, 1)
    for limit in fit.confidence(lambda p: p["Intercept"] * p["x"], "r").interval():
        means = np.exp((first + limit / first * x).clip(max=50))
        best = stats.poisson.logpmf(y, means).sum(axis=1).max()
        assert 2 * (fit.loglik - best) == pytest.approx(3.8415, abs=0.01)


@pytest.mark.parametrize("y", [[1, 0, 2, 6], [2, 0, 3, 8], [2, 3, 0, 6], [3, 1, 2, 0]])
def test_a_curved_interest_is_open_on_both_sides_of_a_plausible_pole(y):
    """Rothman's synergy index, with an empty cell. Its denominator may well be 0."""

    def synergy(p):
        return np.expm1(p["a"] + p["b"] + p["a:b"]) / (np.expm1(p["a"]) + np.expm1(p["b"]))

    fit = cd.glm("y ~ a*b", {"y": y, "a": [0, 1, 0, 1], "b": [0, 0, 1, 1]}, trials=12)
    odds = np.maximum(np.divide(y, np.subtract(12, y)), 1e-9)
    odds[0] = odds[1:3].mean()
    at_pole = stats.binom.logpmf(y, 12, odds / (1 + odds)).sum()
    assert 2 * (fit.loglik - at_pole) < 3.84
    H = fit.confidence(synergy, "r")
    assert H.interval() == (-np.inf, np.inf)
    assert min(H.pvalue(-500), H.pvalue(500)) > 0.2


def test_an_ordinary_interval_takes_one_round_of_fits_after_its_table(urine, monkeypatch):
    H, rounds = urine.confidence("calc", "rstar"), []
    fit_at = urine.model.fit_at
    monkeypatch.setattr(urine.model, "fit_at", lambda *given: rounds.append(1) or fit_at(*given))
    limits = H.interval()
    assert len(rounds) == 1
    assert_allclose(urine.profile("calc", limits).rstar, stats.norm.isf([0.025, 0.975]), atol=1e-6)


@pytest.mark.parametrize("seed", [103, 107])
def test_a_failing_correction_adds_no_piece_where_r_levels_off(seed):
    """A decay that grows fits the last point alone, so r tends to a constant."""
    x = np.arange(10.0)
    y = np.random.default_rng(seed).normal(5 * np.exp(-0.4 * x), 1.5)

    def least_squares(rate):
        shape = np.exp(-rate * x)
        return y @ y - (shape @ y) ** 2 / (shape @ shape)

    def decay(p):
        return stats.norm(p["top"] * np.exp(-p["rate"] * x), p["sd"])

    fit = cd.fit(decay, y, {"top": 5, "rate": 0.4, "sd": 1})
    best = least_squares(fit.estimates["rate"])
    r = [np.sqrt(len(y) * np.log(least_squares(rate) / best)) for rate in np.linspace(-20, -1, 96)]
    assert min(r) > 2.5
    (piece,) = fit.confidence("rate").confidence_set()
    assert piece.low > -1
