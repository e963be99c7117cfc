"""The search finds the top wherever there is one, and says so where there is none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import confdist as cd

POSITIVE = (0, None)
CHI2 = stats.chi2.ppf(0.95, 1)


def viscosity(x, a, b, c):
    return a * np.exp(b / (x + c))


def three_decays(x, a, b, c, d, e, f):
    return a * np.exp(-b * x) + c * np.exp(-d * x) + e * np.exp(-f * x)


def cubics(x, a, b, c, d, e, f, g):
    return (a + b * x + c * x**2 + d * x**3) / (1 + e * x + f * x**2 + g * x**3)


TIMES = np.arange(24) / 20
CURVES = {
    "a narrow valley": (
        viscosity,
        np.arange(20, 44, 2.0),
        viscosity(np.arange(20, 44, 2.0), 0.004, 3000, 260).round(2),
        [0.01, 2600, 240],
    ),
    "nearly collinear terms": (
        three_decays,
        TIMES,
        three_decays(TIMES, 0.1, 1, 0.9, 3, 1.5, 5).round(4),
        [0.5, 0.7, 3.6, 4.2, 4, 6.3],
    ),
    "a lesser peak": (
        cubics,
        np.arange(-3, 2.1, 0.25),
        np.array([0, 16, 7, 32, 53, 104, 171, 263, 377, 446, 513, 576, 595, 617, 647, 638, 644,
                  657, 656, 664, 654]) / 10,
        [37, 54, 21, 1.7, 0.57, 0.4, 0.026],
    ),
}  # fmt: skip


@pytest.mark.parametrize("nudge", [0, pytest.param(1e-13, marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", CURVES)
def test_a_hard_curve_is_fitted_as_closely_as_by_least_squares(case, nudge):
    curve, x, y, first = CURVES[case]
    start = dict(zip("abcdefg", np.multiply(first, 1 + nudge), strict=False))
    fit = cd.fit(
        lambda p: stats.norm(curve(x, *[p[name] for name in start]), p["sd"]),
        y,
        start | {"sd": y.std()},
    )
    best = optimize.least_squares(
        lambda b: y - curve(x, *b), first, x_scale="jac", gtol=None, ftol=1e-14, max_nfev=3000
    )
    sd = np.sqrt(2 * best.cost / len(y))
    assert fit.estimates["sd"] == pytest.approx(sd, rel=1e-5)
    assert not fit.notes


@pytest.mark.parametrize("bounds", [(-1e20, 1e20), (-1e15, None), (None, 1e300), (-1e12, 50)])
def test_distant_bounds_change_nothing(bounds):
    y = np.array([4.2, 5.1, 3.8, 4.9, 4.4, 5.6])
    fit = cd.fit(lambda p: stats.norm(p["mean"], 0.7), y, {"mean": 4}, bounds={"mean": bounds})
    exact = stats.norm(y.mean(), 0.7 / np.sqrt(6)).interval(0.95)
    assert_allclose(fit.confidence("mean").interval(), exact, rtol=1e-6)


def test_a_probability_and_a_scale_find_their_own_bounds():
    fit = cd.fit(lambda p: stats.binom(5, p["p"]), [5, 5, 5], {"p": 0.5})
    assert fit.estimates["p"] == 1
    assert_allclose(fit.confidence("p", "r").interval(), [np.exp(-CHI2 / 30), 1], rtol=1e-4)
    y = np.random.default_rng(0).gamma(2, 1e5, 15)
    fit = cd.fit(lambda p: stats.gamma(p["shape"], scale=p["scale"]), y, {"shape": 1, "scale": 1})
    assert fit.confidence("scale", "r").support == (0, np.inf)
    assert fit.estimates["scale"] == pytest.approx(stats.gamma.fit(y, floc=0)[2], rel=1e-6)


def test_a_dispersion_of_zero():
    counts = np.array([2, 1, 2, 3, 1, 2, 2, 1, 0, 2, 3, 2, 1, 2])

    def model(p):
        return stats.nbinom(1 / p["extra"], 1 / (1 + p["extra"] * p["mean"]))

    fit = cd.fit(model, counts, {"mean": 3, "extra": 0.5})
    low, high = fit.confidence("extra", "r").interval()
    top = stats.poisson.logpmf(counts, counts.mean()).sum()
    held = model({"mean": counts.mean(), "extra": high}).logpmf(counts).sum()
    assert fit.estimates["extra"] == low == 0
    assert 2 * (top - held) == pytest.approx(CHI2, abs=1e-3)


@pytest.mark.parametrize("first", [1e-14, 0.1, 1e4])
@pytest.mark.parametrize("spread", [0.1, 1])
def test_a_variance_from_a_start_on_its_bound_or_far_from_it(first, spread):
    y = spread * np.array([-1.2, 0.4, 0.9, -0.1])
    fit = cd.fit(
        lambda p: stats.norm(p["mean"], np.sqrt(0.04 + p["tau2"])),
        y,
        {"mean": 1, "tau2": first},
        bounds={"tau2": POSITIVE},
    )
    assert fit.estimates["tau2"] == pytest.approx(max(y.var() - 0.04, 0), rel=1e-6)
    sds = np.sqrt(np.maximum(0.04, y.var() + (np.array([0, 0.5]) - y.mean()) ** 2))
    top, held = stats.norm.logpdf(y[:, None], [y.mean(), 0.5], sds).sum(axis=0)
    assert fit.confidence("mean", "r").score(0.5) == pytest.approx(np.sqrt(2 * (top - held)), 1e-4)


def test_separation_gives_the_interval_of_the_built_in_model():
    x, y = np.array([-2, -1, 0, 0, 1, 2.0]), [0, 0, 0, 1, 1, 1]
    own = cd.fit(lambda p: stats.bernoulli(special.expit(p["a"] + p["x"] * x)), y, {"a": 0, "x": 0})
    built_in = cd.glm("y ~ x", {"x": x, "y": y})
    assert own.estimates["x"] == np.inf
    for method in ("r", "simulated"):
        found, right = (fit.confidence("x", method) for fit in (own, built_in))
        assert_allclose(found.interval(), right.interval(), atol=1e-3 if method == "r" else 0.1)
    assert found.simulation_error() == (0, 0), "The 64 outcomes are summed over."


@pytest.mark.slow
def test_a_ridge_that_curves_away_to_infinity():
    dose, y = np.array([0.1, 0.3, 1, 3, 10]), np.array([-0.04, -0.19, 0.1, 0.5, 2.85])
    fit = cd.fit(
        lambda p: stats.norm(p["top"] * dose / (p["half"] + dose), p["sd"]),
        y,
        {"half": 1, "top": 5, "sd": 1},
        bounds={"half": POSITIVE},
    )
    assert fit.estimates["half"] == fit.estimates["top"] == np.inf
    low, high = fit.confidence("half", "r").interval()
    line, held = (np.linalg.lstsq(x[:, None], y)[1][0] for x in (dose, dose / (low + dose)))
    assert (5 * np.log(held / line), high) == pytest.approx((CHI2, np.inf), abs=0.02)


def test_a_slope_that_may_be_any_steeper():
    dose = np.repeat([0.01, 0.1, 1, 10, 100, 1000], 2)
    y = np.array([98, 103, 101, 92, 55, 49, 9, 2, 1, 6, 4, -2.0])

    def curve(slope, end, zero, half):
        return end + (zero - end) / (1 + (dose / half) ** slope)

    start = {"slope": 1, "end": 0, "zero": 98, "half": 1}
    fit = cd.fit(
        lambda p: stats.norm(curve(*[p[name] for name in start]), p["sd"]),
        y,
        start | {"sd": 4},
        bounds={"slope": POSITIVE, "half": POSITIVE},
    )
    low, high = fit.confidence("slope", "r").interval()
    held = optimize.least_squares(lambda b: y - curve(low, *b), [0, 98, 1])
    assert 12 * np.log(held.cost / 6 / fit.estimates["sd"] ** 2) == pytest.approx(CHI2, abs=1e-4)
    assert high == np.inf


@pytest.mark.slow
def test_the_rate_of_a_needless_term_is_left_open():
    t = np.array([1, 3, 6, 10, 15, 22, 30, 45, 60, 90, 130, 180, 240, 300, 360, 420])
    y = [100, 106, 96, 86, 96, 87, 90, 73, 65, 50, 54, 49, 23, 17, 18, 7]

    def two_decays(p):
        return stats.norm(p["a"] * np.exp(-p["k"] * t) + p["b"] * np.exp(-p["slow"] * t), p["sd"])

    fit = cd.fit(two_decays, y, {"a": 14, "k": 0.06, "b": 90, "slow": 0.005, "sd": 5})
    assert tuple(fit.confidence("k", "r").interval()) == (-np.inf, np.inf)


@pytest.mark.slow
def test_a_far_fit_that_rounding_has_stalled_rejects_nothing():
    """As rho nears 1 the curve becomes a line, while a and b run to opposite infinities."""
    x, y = np.arange(1, 7), [9.1, 7.2, 6.9, 5.2, 5.4, 4.1]
    fit = cd.fit(
        lambda p: stats.norm(p["a"] + p["b"] * p["rho"] ** x, p["sd"]),
        y,
        {"a": 4, "b": 5, "rho": 0.6, "sd": 1},
        bounds={"rho": (0, 1)},
    )
    line = np.polyfit(x, y, 1, full=True)[1][0] / 6
    right = np.sqrt(6 * np.log(line / fit.estimates["sd"] ** 2))
    assert fit.confidence("rho", "r").score(1 - 1e-7) == pytest.approx(right, abs=0.05)


def test_every_simulated_data_set_has_a_fit_with_the_truth_on_a_bound():
    se = np.array([0.1, 0.25, 0.4])
    fit = cd.fit(
        lambda p: stats.norm(p["mean"], np.sqrt(se**2 + p["tau2"])),
        [0.1, 0.9, -0.6],
        {"mean": 0, "tau2": 0.1},
        bounds={"tau2": POSITIVE},
    )
    table = fit.coverage("mean", ["r"], 3000, at={"tau2": 0})
    assert table.failed["r"] == 0
    assert 0.94 < table.center["r"] < 0.99


@pytest.mark.parametrize("count", [11, 12])
@pytest.mark.parametrize("bounds", [None, {"m": POSITIVE}])
def test_a_kink_or_a_flat_top_is_refused(count, bounds):
    y = np.log([3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487])[:count]
    with pytest.raises(ValueError, match="smooth"):
        cd.fit(lambda p: stats.laplace(p["m"], p["s"]), y, {"m": 1, "s": 1}, bounds=bounds)


@pytest.mark.parametrize("seed", [*range(8), pytest.param(126, marks=pytest.mark.slow)])
def test_sparse_counts_reach_the_top_of_a_fine_grid(seed):
    rng = np.random.default_rng(seed)
    y = np.append(1, rng.poisson(rng.gamma(5, 0.3, rng.integers(2, 10))))

    def model(p):
        return stats.nbinom(p["size"], p["size"] / (p["size"] + p["mean"]))

    grid = model({"size": np.geomspace(0.01, 1e7, 2000)[:, None], "mean": y.mean()})
    fit = cd.fit(model, y, {"mean": 3, "size": 2})
    assert fit.loglik == pytest.approx(grid.logpmf(y).sum(axis=1).max(), abs=2e-4)


def sparse_logistic(rng):
    n = rng.integers(6, 16)
    table = {"x": rng.normal(size=n).round(1), "w": np.arange(n) % 2}
    y = rng.random(n) < special.expit(1.5 * table["x"])

    def model(p):
        return stats.bernoulli(special.ndtr(p["a"] + p["x"] * table["x"] + p["w"] * table["w"]))

    own = cd.fit(model, y, {"a": 0, "x": 0, "w": 0})
    return own, "x", cd.glm("y ~ x + w", table | {"y": y}, link="probit"), "x"


def nearly_poisson(rng):
    y = np.append(1, rng.poisson(rng.gamma(5, 0.3, rng.integers(2, 14))))
    model = lambda p: stats.nbinom(p["size"], p["size"] / (p["size"] + p["mean"]))  # noqa: E731
    interest = rng.choice(["size", "mean"])
    same = "size" if interest == "size" else lambda p: np.exp(p["Intercept"])
    own = cd.fit(model, y, {"mean": 3, "size": 2})
    return own, interest, cd.glm("y ~ 1", {"y": y}, "negative_binomial"), same


def few_studies(rng):
    se = rng.uniform(0.1, 0.5, rng.integers(2, 8))
    y, start = rng.normal(0, se), {"mean": 0, "tau2": rng.choice([1e-9, 0.1, 100])}
    model = lambda p: stats.norm(p["mean"], np.sqrt(se**2 + p["tau2"]))  # noqa: E731
    interest = rng.choice(["mean", "tau2"])
    return cd.fit(model, y, start, bounds={"tau2": POSITIVE}), interest, cd.meta(y, se), interest


def two_risks(rng):
    n = rng.integers(2, 15, 2)
    y = rng.binomial(n, rng.beta(0.6, 0.6, 2))
    model = lambda p: stats.binom(n, np.where([1, 0], p["p1"], p["p2"]))  # noqa: E731
    own = cd.fit(model, y, {"p1": 0.5, "p2": 0.5})
    return own, {"p1": 1, "p2": -1}, cd.two_binomials(y[0], n[0], y[1], n[1]), "difference"


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 80), marks=pytest.mark.slow)])
@pytest.mark.parametrize("pair", [sparse_logistic, nearly_poisson, few_studies, two_risks])
def test_a_sparse_sample_gives_the_set_of_the_built_in_model(pair, seeds):
    """Those have exact derivatives, and their own algebra at an edge."""
    for seed in seeds:
        own, interest, built_in, same = pair(np.random.default_rng(seed))
        found, right = own.confidence(interest, "r"), built_in.confidence(same, "r")
        assert_allclose(found.confidence_set(), right.confidence_set(), 5e-3, 2e-3, err_msg=seed)


@pytest.mark.parametrize("seed", range(12))
def test_any_laplace_sample_is_refused(seed):
    rng = np.random.default_rng(seed)
    y, start = rng.laplace(2, 1, 4 + seed), {"m": rng.uniform(0.5, 3), "s": 1}
    with pytest.raises(ValueError, match="smooth"):
        cd.fit(lambda p: stats.laplace(p["m"], p["s"]), y, start)


@pytest.mark.parametrize("as_loglik", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_saturating_curve_is_followed_until_it_is_a_line(seed, as_loglik):
    dose = np.array([0.1, 0.3, 1, 3, 10, 10])
    y = 5 * dose / (20 + dose) + np.random.default_rng(seed).normal(0, 0.4, 6)

    def model(p):
        return stats.norm(p["top"] * dose / (p["half"] + dose), p["sd"])

    given = (lambda p, y: model(p).logpdf(y)) if as_loglik else model
    fit = cd.fit(given, y, {"half": 1, "top": 5, "sd": 1}, bounds={"half": POSITIVE})
    H = fit.confidence("half", "r")
    for half in (0.5, 30, 1e4):
        squares = np.linalg.lstsq((dose / (half + dose))[:, None], y)[1][0]
        deviance = 6 * np.log(squares / 6 / fit.estimates["sd"] ** 2)
        assert special.ndtri(H.pvalue(half) / 2) ** 2 == pytest.approx(deviance, abs=0.01)
    assert "unsettled" not in H.interval().status


def test_simulated_curves_that_never_saturate_are_counted():
    """Half of these data sets are fitted best by a line, which the curve only approaches."""
    dose = np.array([0.1, 0.3, 1, 3, 10, 10])
    y = 5 * dose / (20 + dose) + np.random.default_rng(0).normal(0, 0.4, 6)
    fit = cd.fit(
        lambda p: stats.norm(p["top"] * dose / (p["half"] + dose), p["sd"]),
        y,
        {"half": 1, "top": 5, "sd": 1},
        bounds={"half": POSITIVE},
    )
    table = fit.coverage("half", ["r"], 200, at={"half": 200, "top": 40, "sd": 0.4})
    assert table.failed["r"] == 0


def test_a_plateau_that_one_long_step_reaches_is_not_the_top():
    x, y = np.array([1, 2, 3, 5, 7, 10]), np.array([105, 152, 160, 188, 215, 221])

    def loglik(p, y):
        return stats.norm.logpdf(y, -p["top"] * np.expm1(-p["rate"] * x), p["sd"])

    fit = cd.fit(loglik, y, {"top": 1, "rate": 1, "sd": 40})
    best = optimize.least_squares(lambda b: y + b[0] * np.expm1(-b[1] * x), [200, 0.5]).x
    assert [fit.estimates["top"], fit.estimates["rate"]] == pytest.approx(best, rel=1e-4)


def test_a_log_likelihood_in_a_curved_valley_has_the_information_of_its_distribution():
    x, y = np.arange(8.0), [4.7, 6.08, 4.23, 3.63, 3.31, 1.3, 2.62, 1.83]
    model = lambda p: stats.norm(p["a"] + p["b"] * np.exp(-p["c"] * x), p["sd"])  # noqa: E731
    start = {"a": 1, "b": 4, "c": 0.5, "sd": 0.3}
    one, other = (cd.fit(given, y, start) for given in (model, lambda p, y: model(p).logpdf(y)))
    assert other.standard_errors == pytest.approx(one.standard_errors, rel=0.01)


@pytest.mark.parametrize("seed", [10, 21, 37])
def test_the_spike_of_an_extreme_value_likelihood_is_no_top(seed):
    """With c above 1, the density at the end of the support is infinite."""
    rng = np.random.default_rng(seed)
    y = rng.gumbel(size=rng.integers(15, 30))
    fit = cd.fit(lambda p: stats.genextreme(p["c"], p["m"], p["s"]), y, {"c": 0, "m": 0, "s": 1})
    (piece,) = fit.confidence("m", "r").confidence_set()
    for end in piece:
        c, _, s = stats.genextreme.fit(y, 0.3, floc=end, scale=2)
        assert 2 * (fit.loglik - stats.genextreme.logpdf(y, c, end, s).sum()) == pytest.approx(
            CHI2, abs=1e-3
        )


def test_a_hill_inside_is_found_from_a_lower_one_on_the_bound():
    rng = np.random.default_rng(100)
    se = rng.uniform(0.1, 0.5, rng.integers(2, 8))
    y = rng.normal(0, se + rng.choice([0, 0.3]))
    model = lambda p: stats.norm(p["mean"], np.sqrt(se**2 + p["tau2"]))  # noqa: E731
    fit = cd.fit(model, y, {"mean": 0, "tau2": 1e-9}, bounds={"tau2": POSITIVE})
    assert fit.estimates == pytest.approx(cd.meta(y, se).estimates, rel=1e-4)
    assert fit.estimates["tau2"] > 0.05


@pytest.mark.parametrize("seed", range(12))
def test_a_peak_is_found_from_a_start_that_misses_it_altogether(seed):
    """The first search often ends on a plateau, with the curve flat at 0 or at the mean."""
    rng, x, true = np.random.default_rng(seed), np.linspace(0, 10, 15), np.array([5, 4, 1.5])

    def curve(a, b, c):
        return a * np.exp(-(((x - b) / c) ** 2))

    def loglik(p, y):
        return stats.norm.logpdf(y, curve(p["a"], p["b"], p["c"]), p["sd"])

    y = curve(*true) + rng.normal(0, 0.2, len(x))
    start = dict(zip("abc", true * np.exp(rng.normal(0, 1.5, 3)), strict=True))
    best = optimize.least_squares(lambda b: y - curve(*b), true)
    fit = cd.fit(loglik, y, start | {"sd": y.std()})
    assert fit.estimates["sd"] ** 2 == pytest.approx(2 * best.cost / len(x), rel=1e-4)


@pytest.mark.parametrize(("origin", "seed"), [(1e6, 4), (1e7, 3), (1e7, 5)])
def test_a_covariate_far_from_zero_leaves_the_standard_error_alone(origin, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 30)
    y = rng.gamma(4, np.exp(1 + 0.1 * x) / 4)

    def model(p):
        return stats.gamma(p["k"], scale=np.exp(p["a"] + p["b"] * (origin + x)) / p["k"])

    found = cd.fit(model, y, {"a": 0, "b": 0, "k": 1}).standard_errors["b"]
    centred = cd.glm("y ~ x", {"y": y, "x": x}, "gamma").standard_errors["x"]
    assert found == pytest.approx(centred, rel=2e-3)
