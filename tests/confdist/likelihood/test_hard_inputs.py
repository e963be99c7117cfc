"""Inputs on which likelihood software tends to fail, often silently."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import confdist as cd
from confdist_toolkit.glm.predictor import LINKS

HOURS = np.array([3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487.0])
Z = special.ndtri(0.975)


def gamma_model(p):
    return stats.gamma(p["shape"], scale=p["mean"] / p["shape"])


def ed50(p):
    return -p["Intercept"] / p["dose"]


@pytest.mark.parametrize("method", ["r", "rstar"])
def test_smooth_and_monotone_through_the_estimate(urine, method):
    own = cd.fit(gamma_model, HOURS, {"mean": 50, "shape": 1})
    for fit, name in [(urine, "gravity"), (own, "mean")]:
        H, at, se = fit.confidence(name, method), fit.estimates[name], fit.standard_errors[name]
        tiny = 10.0 ** np.arange(-9, -2)
        steps = np.concatenate([-tiny[::-1], [0], tiny])
        slopes = np.diff(H.score(at + se * steps)) / np.diff(steps)
        assert_allclose(slopes, slopes[7], rtol=2e-3)
        assert 0.8 < slopes[7] < 1.2
        across = H.score(at + se * np.linspace(-0.2, 0.2, 81))
        assert np.abs(np.diff(across, 3)).max() < 5e-5


@pytest.mark.parametrize("distance", [-20, 20])
def test_far_values_are_computed(doses, distance):
    fit = cd.glm("dead ~ dose", doses, trials="total")
    psi = fit.estimates["dose"] + distance * fit.standard_errors["dose"]

    def deviance(a, b):
        eta = a + b * doses.dose
        return -2 * (doses.dead * eta - 20 * np.logaddexp(0, eta)).sum()

    drop = optimize.minimize_scalar(deviance, args=(psi,)).fun - deviance(*fit.estimates.values())
    assert fit.confidence("dose", "r").score(psi) == pytest.approx(np.sign(distance) * drop**0.5)
    assert fit.confidence("dose").score(psi) == pytest.approx(
        -fit.profile("dose", psi).rstar.item()
    )


def test_answers_do_not_depend_on_what_was_asked_before(urine):
    first, second = urine.confidence("calc"), urine.confidence("calc")
    second.cdf([-50, 50])
    assert_allclose(first.interval(), second.interval(), rtol=1e-6)


@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e4)])
@pytest.mark.parametrize("name", ["calc", "gravity"])
def test_units_of_a_covariate(urine, urine_frame, fit_urine, name, factor, shift):
    fit = fit_urine(urine_frame.assign(**{name: urine_frame[name] * factor + shift}))
    expected = urine.confidence(name).interval()
    assert_allclose(np.multiply(fit.confidence(name).interval(), factor), expected, rtol=1e-6)


@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e4)])
def test_units_of_a_dose(doses, factor, shift):
    fit = cd.glm("dead ~ dose", doses.assign(dose=doses.dose * factor + shift), trials=20)
    found = (np.array(fit.confidence(ed50).interval()) - shift) / factor
    assert_allclose(found, [1.8238111, 2.6473825], atol=1e-5)


@pytest.mark.parametrize("factor", [1e-10, 1e6])
@pytest.mark.parametrize("bounds", [None, {"mean": (0, None), "shape": (0, None)}])
def test_units_of_a_users_parameter(factor, bounds):
    fit = cd.fit(gamma_model, HOURS * factor, {"mean": 50 * factor, "shape": 1}, bounds=bounds)
    assert_allclose(
        fit.confidence("mean").interval(), np.multiply([57.43458, 276.7063], factor), 1e-5
    )


@pytest.mark.parametrize(
    ("factor", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e8), (1e8, -1e8 * np.log(HOURS).mean())]
)
def test_a_start_in_the_wrong_units(factor, shift):
    y = np.log(HOURS)
    expected = cd.glm("y ~ 1", {"y": y}, "gaussian").confidence("Intercept", "rstar").interval()
    fit = cd.fit(lambda p: stats.norm(p["mu"], p["sd"]), y * factor + shift, {"mu": 0, "sd": 1})
    assert_allclose((np.array(fit.confidence("mu").interval()) - shift) / factor, expected, 1e-4)


def test_a_shifted_covariate_in_a_users_model():
    x, y = np.arange(12.0), np.log(HOURS)
    expected = cd.glm("y ~ x", {"x": x, "y": y}, "gaussian").confidence("x", "rstar").interval()
    fit = cd.fit(
        lambda p: stats.norm(p["a"] + p["b"] * (x + 1e4), p["s"]), y, {"a": 0, "b": 0, "s": 1}
    )
    assert_allclose(fit.confidence("b").interval(), expected, rtol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_separation(sign):
    fit = cd.glm("y ~ x", {"x": sign * np.array([-1, 0, 0, 1]), "y": [0, 0, 1, 1]})
    H = fit.confidence("x", "r")
    assert_allclose(H.interval(), np.sort(sign * np.array([-0.47788, np.inf])), atol=1e-5)
    assert H.median() == fit.confidence("x").median() == fit.estimates["x"] == sign * np.inf
    assert "Separation" in repr(H)
    for method in ("rstar", "wald"):
        with pytest.raises(ValueError, match=r"Separation.*'x'"):
            fit.confidence("x", method)
    with pytest.raises(ValueError, match="improper"):
        fit.posterior("x")
    assert math.isnan(fit.summary().loc["x", "rstar_low"])
    combined = cd.combine([stats.norm(0, 2), H], weights=[1, 1])
    assert combined.score(sign) == pytest.approx((sign / 2 + H.score(sign)) / np.sqrt(2))
    a, b = np.linspace(-12, 12, 241)[:, None], np.linspace(-12, 12, 2401)
    chances = special.expit([-a + sign * b, -a + 0 * b, a + 0 * b, a + sign * b]).prod(axis=0)
    mass = np.cumsum(chances.sum(axis=0) * np.exp(-(b**2) / 8))
    posterior = fit.posterior("x", lambda p: -(p["x"] ** 2) / 8)
    assert_allclose(posterior.interval(), np.interp([0.025, 0.975], mass / mass[-1], b), atol=0.15)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_complete_separation(link):
    x, y = np.arange(8.0), np.arange(8) > 3
    fit = cd.glm("y ~ dose", {"dose": x, "y": y}, link=link)
    low, high = fit.confidence("dose", "r").interval()
    mean = LINKS[link].forward
    best = optimize.minimize_scalar(
        lambda a: -stats.bernoulli.logpmf(y, mean(a + low * x)).sum(), bounds=(-4 * low - 2, 0)
    )
    assert (2 * best.fun, high) == (pytest.approx(Z**2), np.inf)
    low, high = fit.confidence(fit.effective_dose(0.5, "dose"), "r").interval()
    assert 0 < low < 3 < 4 < high < 7


def test_tables_with_a_zero_cell():
    H = cd.glm("y ~ x", {"y": [0, 6], "x": [0, 1]}, trials=10).confidence("x", "r")
    assert H.interval().high == np.inf
    assert 1 < H.interval().low < 2

    def drop(delta):
        p2 = np.linspace(0, 1 - delta, 200_001)
        loglik = stats.binom.logpmf(6, 10, np.minimum(p2 + delta, 1)) + stats.binom.logpmf(
            0, 10, p2
        )
        return 2 * (stats.binom.logpmf(6, 10, 0.6) - loglik.max())

    H = cd.binomial_difference(6, 10, 0, 10, "r")
    assert_allclose([drop(end) for end in H.interval()], Z**2, rtol=1e-6)
    edge = 1 - np.exp(-(Z**2) / 20)
    assert_allclose(cd.binomial_difference(0, 10, 0, 10, "r").interval(), [-edge, edge], rtol=1e-6)
    assert_allclose(
        cd.binomial_difference(5, 5, 0, 5, "r").interval(), [1 - 2 * edge, 1], rtol=1e-6
    )


def test_no_events_at_all():
    fit = cd.glm("y ~ 1", {"y": [0, 0, 0, 0]}, "poisson")
    assert_allclose(fit.confidence(fit.mean_at({}), "r").interval(), [0, Z**2 / 8], rtol=1e-6)
    assert fit.confidence("Intercept").interval().low == -np.inf


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("empty", ["a", "c"])
def test_strata_without_successes_change_nothing(family, empty):
    table = pd.DataFrame({"site": list("aabbccdd"), "x": [0, 1] * 4, "y": [2, 3, 1, 4, 3, 7, 2, 2]})
    table.loc[table.site == empty, "y"] = 0
    options = {"family": family, "trials": 9 if family == "binomial" else None}
    whole = cd.glm("y ~ site + x", table, **options)
    rest = cd.glm("y ~ site + x", table[table.site != empty], **options)
    for interest in ("x", lambda p: np.exp(p["x"])):
        H = whole.confidence(interest)
        assert H.method == "rstar"
        assert_allclose(H.interval(), rest.confidence(interest).interval(), rtol=1e-6)
    assert_allclose(whole.summary().loc["x"], rest.summary().loc["x"], atol=1e-6)


def test_collinear_columns_are_named(urine_frame):
    frame = urine_frame.assign(both=urine_frame.ph + 2 * urine_frame.calc)
    with pytest.raises(ValueError, match=r"Collinear.*'both'.*of 'ph', 'calc'\."):
        cd.glm("r ~ ph + urea + calc + both", frame)
    for mean in (lambda p: p["a"] + p["b"], lambda p: p["a"] * p["b"]):
        with pytest.raises(ValueError, match=r"'a'.*'b'|a = .*b = "):
            cd.fit(
                lambda p, mean=mean: stats.norm(mean(p), p["s"]), HOURS, {"a": 1, "b": 2, "s": 50}
            )


def profile_deviance(dose, dead, psi):
    def deviance(eta):
        return -2 * (dead * eta - 10 * np.logaddexp(0, eta)).sum()

    best = optimize.minimize(lambda b: deviance(b[0] + b[1] * dose), [0, 0], tol=1e-10).fun
    line = (dose - psi) / (1 + abs(psi))
    return optimize.minimize_scalar(lambda b: deviance(b * line)).fun - best


@pytest.mark.parametrize(
    ("dead", "pieces"),
    [([1, 2, 1, 3, 3], 2), ([4, 5, 4, 6, 6], 1), ([9, 8, 9, 7, 7], 2), ([2, 3, 1, 3, 2], 2)],
)
def test_ed50_with_a_weak_slope(dead, pieces):
    dose, dead = np.arange(5.0), np.array(dead)
    fit = cd.glm("dead ~ dose", {"dose": dose, "dead": dead}, trials=10)
    for method in (None, "r"):
        H = fit.confidence(ed50, method)
        found = H.confidence_set()
        assert len(found) == pieces
        assert H.interval() == (-np.inf, np.inf)
        assert (np.diff(H.cdf(np.linspace(-60, 60, 241))) >= 0).all()
    for end in np.ravel(found)[1:-1]:
        assert profile_deviance(dose, dead, end) == pytest.approx(Z**2, rel=1e-5)
        assert H.pvalue(end) == pytest.approx(0.05, rel=1e-4)


def test_ed50_with_a_falling_response():
    data = {"dose": np.arange(0, 900, 100), "alive": [20, 20, 20, 18, 13, 8, 3, 0, 0]}
    H = cd.glm("alive ~ dose", data, trials=20).confidence(ed50, "r")
    assert_allclose([H.median(), *H.interval()], [460.135, 424.154, 496.229], atol=1e-3)


def test_an_intercept_alone():
    for fit in (cd.glm("y ~ 1", {"y": [5]}, trials=20), cd.glm("y ~ 1", {"y": [1] * 5 + [0] * 15})):
        interval = fit.confidence("Intercept", "r").interval()
        assert_allclose(interval, [-2.221745, -0.150402], atol=1e-6)


def test_large_counts_keep_their_digits():
    fit = cd.glm("y ~ x", {"y": [1e10, 2e10], "x": [0, 1]}, "poisson")
    exact = stats.norm(np.log(2), np.sqrt(1.5e-10))
    at = exact.ppf([0.01, 0.49, 0.5, 0.53, 0.99])
    assert_allclose(fit.confidence("x").cdf(at), exact.cdf(at), atol=1e-4)


def test_a_variance_component_at_zero():
    y, se = np.array([0.1, 0.12, 0.08, 0.11]), np.array([0.2, 0.3, 0.25, 0.2])
    fit = cd.fit(
        lambda p: stats.norm(p["mu"], np.sqrt(se**2 + p["tau2"])),
        y,
        start={"mu": 0, "tau2": 0.1},
        bounds={"tau2": (0, None)},
    )
    H = fit.confidence("mu", "r")
    assert fit.estimates["tau2"] == 0
    tau2 = np.linspace(0, 1, 20_001)[:, None]
    top, far = (
        stats.norm.logpdf(y, mu, np.sqrt(se**2 + tau2)).sum(axis=1).max()
        for mu in (fit.estimates["mu"], 0.8)
    )
    assert H.score(0.8) == pytest.approx(np.sqrt(2 * (top - far)), rel=1e-6)
    assert fit.confidence("tau2", "r").interval().low == 0


def test_a_nuisance_near_its_bound_does_not_trap_the_constrained_fits():
    y, se = (
        np.array([-0.6, -0.1, -0.7, 0, -0.35, -0.7]),
        np.array([0.2, 0.15, 0.3, 0.25, 0.1, 0.35]),
    )
    fit = cd.fit(
        lambda p: stats.norm(p["mu"], np.sqrt(se**2 + p["tau2"])),
        y,
        start={"mu": 0, "tau2": 0.3},
        bounds={"tau2": (0, None)},
    )
    mu, tau2 = np.linspace(-0.9, 0, 19), np.linspace(0, 1, 5001)[:, None, None]
    profile = stats.norm.logpdf(y, mu[:, None], np.sqrt(se**2 + tau2)).sum(axis=2).max(axis=0)
    found = fit.profile("mu", mu).profile
    assert_allclose(found - found.max(), profile - profile.max(), atol=1e-4)


def test_a_shape_at_infinity_gives_the_limiting_model():
    y = [3, 4, 3, 5, 4, 4]
    fit = cd.fit(
        lambda p: stats.nbinom(p["k"], p["k"] / (p["k"] + p["mean"])),
        y,
        start={"k": 2, "mean": 3},
        bounds={"k": (0, None), "mean": (0, None)},
    )
    poisson = cd.glm("y ~ 1", {"y": y}, "poisson").confidence("Intercept", "r")
    assert_allclose(fit.confidence("mean", "r").interval(), np.exp(poisson.interval()), rtol=1e-4)


def test_the_higher_of_two_peaks_is_found():
    fit = cd.fit(lambda p: stats.cauchy(p["centre"]), [-5, -4.8, 5, 5.1, 5.3], {"centre": -4})
    assert fit.estimates["centre"] == pytest.approx(5.06, abs=0.02)


def test_two_hills_give_two_pieces():
    y = np.array([-5, -4.8, 5, 5.1])
    H = cd.fit(lambda p: stats.cauchy(p["centre"]), y, {"centre": 5}).confidence("centre", "r")
    assert H.pvalue(-4.8) > 0.8
    ends = np.ravel(H.confidence_set())
    loglik = stats.cauchy.logpdf(y, np.append(ends, H.median())[:, None]).sum(axis=1)
    assert_allclose(2 * (loglik[-1] - loglik[:-1]), [Z**2] * 4, rtol=1e-5)


def meta_analysis(effects):
    se = np.array([0.2, 0.15, 0.3, 0.25, 0.1, 0.35])
    fit = cd.fit(
        lambda p: stats.norm(p["mu"], np.sqrt(se**2 + p["tau2"])),
        effects,
        start={"mu": 0, "tau2": 0.1},
        bounds={"tau2": (0, None)},
    )
    return fit, se


@pytest.mark.parametrize(
    "y", [[-0.9, -0.1, -0.7, 0.2, -0.35, -1.1], [-0.6, -0.1, -0.6, 0.05, -0.35, -0.8]]
)
def test_the_posterior_of_a_variance_component(y):
    fit, se = meta_analysis(y)
    tau2 = np.geomspace(1e-7, 1e4, 20_000)
    weights = 1 / (se**2 + tau2[:, None])
    squares = weights @ np.square(y) - (weights @ y) ** 2 / weights.sum(axis=1)
    mass = np.cumsum(tau2 * np.sqrt(weights.prod(1) / weights.sum(1)) * np.exp(-squares / 2))
    H, chances = fit.posterior("tau2"), [0.05, 0.5, 0.95]
    assert H.cdf(0) == 0
    # Six studies leave the approximation an error of up to 0.07.
    assert_allclose(H.cdf(np.interp(chances, mass / mass[-1], tau2)), chances, atol=0.08)


def test_a_prior_centred_on_the_bound_keeps_its_weight():
    H = meta_analysis([-0.9, -0.1, -0.7, 0.2, -0.35, -1.1])[0].confidence("tau2", "rstar")
    on, off = (cd.combine([stats.norm(centre, 0.1), H]).interval() for centre in (0, 0.001))
    assert_allclose(on, off, rtol=0.05)
    assert on.high < 0.6 * H.interval().high


def test_a_vague_prior_far_away_gives_back_a_separated_limit():
    H = cd.glm("y ~ x", {"x": [-1, 0, 0, 1], "y": [0, 0, 1, 1]}).confidence("x", "r")
    assert cd.combine([stats.norm(500, 1e5), H]).interval().low == pytest.approx(-0.47788, abs=1e-4)


def test_a_covariate_that_separation_leaves_free():
    data = {"x": range(1, 9), "w": [0, 1, 1, 0, 1, 0, 0, 1], "y": [0, 0, 0, 0, 1, 1, 1, 1]}
    row = cd.glm("y ~ x + w", data).summary().loc["w"]
    assert (row.r_low, row.r_high) == (-np.inf, np.inf)


def test_a_shape_without_an_upper_limit():
    fit = cd.fit(
        lambda p: stats.nbinom(p["k"], p["k"] / (p["k"] + p["mean"])),
        [3, 0, 5, 9, 4, 2, 6],
        start={"k": 2, "mean": 3},
        bounds={"k": (0, None), "mean": (0, None)},
    )
    assert fit.confidence("k", "r").interval().high == np.inf


def test_a_kink_is_refused():
    with pytest.raises(ValueError, match="smooth"):
        cd.fit(lambda p: stats.laplace(p["m"], p["s"]), np.log(HOURS[:11]), {"m": 1, "s": 1})


def test_a_simulator_that_does_not_match_is_refused():
    with pytest.raises(ValueError, match="simulate does not match"):
        cd.fit(
            lambda p, y: np.log(p["rate"]) - p["rate"] * y,
            HOURS,
            {"rate": 0.01},
            simulate=lambda p, rng: rng.exponential(p["rate"], 12),
        )


def test_the_reciprocal_of_a_weak_slope_has_two_pieces():
    fit = cd.glm("dead ~ dose", {"dose": np.arange(5.0), "dead": [1, 2, 1, 3, 3]}, trials=10)
    low, high = fit.confidence("dose").interval()
    found = fit.confidence(lambda p: 1 / p["dose"]).confidence_set()
    assert_allclose(found, [(-np.inf, 1 / low), (1 / high, np.inf)], rtol=1e-5)


def test_improper_posteriors_are_refused():
    fit = cd.fit(
        lambda p: stats.expon(scale=p["mean"]), [2.0], {"mean": 1}, bounds={"mean": (0, None)}
    )
    with pytest.raises(ValueError, match="improper"):
        fit.posterior("mean")
    proper = fit.posterior("mean", lambda p: -np.log(p["mean"]))
    assert_allclose(proper.cdf(stats.invgamma(1, scale=2).ppf([0.1, 0.9])), [0.1, 0.9], atol=0.01)
    with pytest.raises(ValueError, match="improper"):
        cd.glm("y ~ 1", {"y": [1.0, 2.0]}, "gaussian").posterior("sigma")
    with pytest.raises(ValueError, match="improper"):
        cd.counting(3, acceptance=cd.subsidiary(0, 10)).posterior("signal")


@pytest.mark.parametrize("y", [[9.1, 7.2, 6.9, 5.2, 5.4, 4.1], [2, 31, 47, 61, 66, 73]])
@pytest.mark.parametrize("rho", [0.6, 0.6 + 1e-9, 0.5])
def test_cox_and_hinkleys_posterior_is_refused_from_any_start(y, rho):
    fit = cd.fit(
        lambda p: stats.norm(p["a"] + p["b"] * p["rho"] ** np.arange(1, 7), p["sd"]),
        y,
        start={"a": y[-1], "b": y[0] - y[-1], "rho": rho, "sd": 1},
        bounds={"rho": (0, 1), "sd": (0, None)},
    )
    with pytest.raises(ValueError, match="improper"):
        fit.posterior("rho", lambda p: -np.log(p["sd"]))


def test_a_likelihood_without_a_maximum_is_refused():
    with pytest.raises(ValueError, match="No convergence"):
        cd.fit(lambda p: stats.norm(p["mu"], p["sd"]), [1.0, 1, 1], {"mu": 0, "sd": 1})
    with pytest.raises(ValueError, match="support depends on the parameters"):
        cd.fit(lambda p: stats.uniform(0, p["top"]), [1.0, 2, 3], {"top": 5})


@pytest.mark.parametrize("seed", range(40))
def test_small_random_regressions_give_distribution_functions(seed):
    rng = np.random.default_rng(seed)
    family, link = [
        *[("binomial", link) for link in ("logit", "probit", "cloglog")],
        *[("poisson", "log"), ("gaussian", "identity"), ("gamma", "log"), ("gamma", "inverse")],
    ][seed % 7]
    design = np.column_stack([np.ones(9), rng.normal(size=(9, 2))])
    draws = {"binomial": rng.integers(0, 2, 9), "poisson": rng.poisson(0.8, 9)}
    fit = cd.glm_arrays(design, draws.get(family, rng.gamma(2, size=9)), family, link)
    method = "r" if fit.notes else "rstar"
    for interest in ("x1", lambda p: p["x0"] / p["x2"], lambda p: np.exp(p["x1"] - p["x2"])):
        H, p = fit.confidence(interest, method), np.array([0.01, 0.2, 0.6, 0.99])
        assert (np.diff(H.cdf(np.linspace(-30, 30, 121))) >= -1e-7).all()
        x = H.ppf(p)
        inside = (x > H.support[0]) & (x < H.support[1])
        x = np.where(inside, x, 0)
        # Under separation H can jump, so compare on both sides of each quantile.
        below, above = (H.cdf(x + side * 1e-5 * np.abs(x))[inside] for side in (-1, 1))
        assert ((below < p[inside] + 1e-6) & (above > p[inside] - 1e-6)).all()
        assert (above < 1).all()
