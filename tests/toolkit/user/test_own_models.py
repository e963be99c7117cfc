"""The examples and recipes of docs/own-models.md agree with separate workings."""

import contextlib
import doctest
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import confdist as cd

ROOT = Path(__file__).parents[3]
Z = stats.norm.ppf(0.975)


@pytest.fixture(scope="module")
def page():
    """Run the page, and give the variables that it defines."""
    text = (ROOT / "docs/own-models.md").read_text(encoding="utf-8").replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, "docs/own-models.md", None, 0)
    runner, report = doctest.DocTestRunner(False, False, doctest.NORMALIZE_WHITESPACE), []
    with contextlib.chdir(ROOT):
        result = runner.run(examples, out=report.append, clear_globs=False)
    return SimpleNamespace(**examples.globs, attempted=result.attempted, report="".join(report))


def test_the_page_shows_what_its_examples_print(page):
    assert page.attempted > 15
    assert not page.report, page.report


def jacobian(function, theta):
    steps = 1e-4 * np.maximum(np.abs(theta), 0.1)
    differences = [function(theta + move) - function(theta - move) for move in np.diag(steps)]
    return np.stack(differences, axis=-1) / (2 * steps)


def maximum(function, start):
    options = {"xatol": 1e-7, "fatol": 1e-10, "maxfev": 10_000}
    found = optimize.minimize(lambda t: -function(t), start, method="Nelder-Mead", options=options)
    assert found.success
    return found.x


def roots(loglik, canonical, start, psi):
    """r and r* for θ[0] = ψ, as the textbook writes them. `canonical(θ̂)` is the function φ."""

    def information(theta):
        return -jacobian(lambda t: jacobian(loglik, t), theta)

    full = maximum(loglik, start)
    held = np.append(psi, maximum(lambda rest: loglik(np.append(psi, rest)), full[1:]))
    r = np.sign(full[0] - psi) * np.sqrt(2 * (loglik(full) - loglik(held)))
    phi, det = canonical(full), np.linalg.det
    q = det(np.column_stack([phi(full) - phi(held), jacobian(phi, held)[:, 1:]]))
    q *= np.sqrt(det(information(full)) / det(information(held)[1:, 1:])) / det(jacobian(phi, full))
    return r, r + np.log(q / r) / r


def check_limits(fit, interest, loglik, canonical, start, tolerance=1e-3):
    """Each limit must be where the separately written root crosses the normal quantile."""
    for place, (method, allowed) in enumerate([("r", 1e-4), ("rstar", tolerance)]):
        ends = fit.confidence(interest, method).interval()
        found = [roots(loglik, canonical, start, end)[place] for end in ends]
        assert found == pytest.approx([Z, -Z], abs=allowed)


# The log density of a standardised error, and its derivative.
NORMAL = (lambda e: -(e**2) / 2, lambda e: -e)
STUDENT_4 = (lambda e: -2.5 * np.log(4 + e**2), lambda e: -5 * e / (4 + e**2))
GUMBEL = (lambda e: -e - np.exp(-e), lambda e: np.exp(-e) - 1)


def location_scale(y, errors, location, scale):
    """ℓ and φ for y = location(θ) + scale(θ)·e, from the directions that hold each e fixed."""
    log_density, slope = errors

    def residuals(theta):
        return (y - location(theta)) / scale(theta)

    def loglik(theta):
        return np.sum(log_density(residuals(theta)) - np.log(scale(theta)))

    def canonical(full):
        directions = jacobian(lambda t: location(t) + scale(t) * residuals(full), full)
        return lambda theta: (slope(residuals(theta)) / scale(theta)) @ directions

    return loglik, canonical


def test_weibull_shape_is_close_to_the_exact_conditional_interval(page):
    shape, _, scale = stats.weibull_min.fit(page.hours, floc=0)
    a, n = shape * np.log(page.hours / scale), len(page.hours)

    def pivot_density(z):
        return np.exp((n - 2) * np.log(z) + z * a.sum() - n * special.logsumexp(z * a, b=1 / n))

    ends = page.life.confidence("shape").interval()
    *below, total = (integrate.quad(pivot_density, 0, k / shape)[0] for k in [*ends, 10])
    # r* is not exact, but r misses these tails by over 0.01.
    assert np.divide(below, total) == pytest.approx([0.025, 0.975], abs=1e-3)


@pytest.mark.parametrize("bounds", [None, {"shape": (0, None), "scale": (0, None)}])
def test_weibull_mean_life(page, bounds):
    fit = cd.fit(page.weibull, page.hours, {"shape": 1, "scale": 100}, bounds=bounds)
    # Minus the log of a Weibull lifetime is Gumbel. Here θ = (mean life, log shape).
    model = location_scale(
        -np.log(page.hours),
        GUMBEL,
        lambda t: special.gammaln(1 + np.exp(-t[1])) - np.log(t[0]),
        lambda t: np.exp(-t[1]),
    )
    check_limits(fit, lambda p: p["scale"] * special.gamma(1 + 1 / p["shape"]), *model, [100, 0.1])


def test_regression_with_t_errors():
    x, y = np.arange(10), np.array([2.3, 1.5, 2.5, 3.8, 3.1, 5.1, 4.1, 5.3, 2.4, 6.1])
    start = {"a": 0, "slope": 0, "scale": 1}
    robust = cd.fit(lambda p: stats.t(4, p["a"] + p["slope"] * x, p["scale"]), y, start)
    model = location_scale(y, STUDENT_4, lambda t: t[1] + t[0] * x, lambda t: np.exp(t[2]))
    check_limits(robust, "slope", *model, [0.4, 2, -0.5])


YEAR = np.arange(2010, 2025)
PEAK = np.array([112, 98, 131, 105, 120, 109, 152, 117, 126, 111, 139, 122, 168, 128, 135])


def test_return_level_of_an_extreme_value_regression():
    def gumbel(p, year=YEAR):
        return stats.gumbel_r(p["level"] + p["trend"] * (year - 2010), p["scale"])

    floods = cd.fit(gumbel, PEAK, start={"level": 100, "trend": 0, "scale": 10})
    reduced = -np.log(-np.log(1 - 1 / 50))
    model = location_scale(
        PEAK,
        GUMBEL,
        lambda t: t[0] + t[1] * (YEAR - 2030) - reduced * np.exp(t[2]),
        lambda t: np.exp(t[2]),
    )
    check_limits(floods, lambda p: gumbel(p, 2030).isf(1 / 50), *model, [190, 2, 2.5])


def test_generalised_extreme_value_regression():
    def extreme(p):
        return stats.genextreme(p["c"], p["level"] + p["trend"] * (YEAR - 2010), p["scale"])

    gev = cd.fit(extreme, PEAK, start={"level": 100, "trend": 2, "scale": 10, "c": 0})
    # θ = (trend, level, log scale, c), and y = location + scale·(1 − exp(−c·e))/c for a Gumbel e.
    y, time = PEAK, YEAR - 2010

    def quantile(theta, e):
        return theta[1] + theta[0] * time - np.exp(theta[2]) * np.expm1(-theta[3] * e) / theta[3]

    def residuals(theta, y):
        inside = 1 - theta[3] * (y - theta[1] - theta[0] * time) / np.exp(theta[2])
        return -np.log(np.maximum(inside, 1e-12)) / theta[3]

    def terms(theta, y):
        e = residuals(theta, y)
        return GUMBEL[0](e) + theta[3] * e - theta[2]

    def canonical(full):
        directions = jacobian(lambda t: quantile(t, residuals(full, y)), full)
        return lambda t: (terms(t, y + 1e-3) - terms(t, y - 1e-3)) @ directions

    start = [2, 105, 2, -0.3]
    check_limits(gev, "trend", lambda t: terms(t, y).sum(), canonical, start, tolerance=5e-3)


def test_nonlinear_regression(page):
    model = location_scale(
        page.rate, NORMAL, lambda t: t[1] * page.dose / (t[0] + page.dose), lambda t: np.exp(t[2])
    )
    check_limits(page.kinetics, "half", *model, [1, 110, 1])


def test_behrens_fisher():
    first, second = [10.2, 11.9, 9.4, 12.8, 11.1], [8.9, 9.3, 8.6, 9.1, 9.8, 9.0, 8.4]
    in_first = np.arange(12) < 5

    def two_normals(p):
        mean = np.where(in_first, p["mean1"], p["mean2"])
        return stats.norm(mean, np.where(in_first, p["sd1"], p["sd2"]))

    samples = cd.fit(two_normals, first + second, {"mean1": 10, "mean2": 10, "sd1": 1, "sd2": 1})
    difference = {"mean1": 1, "mean2": -1}
    model = location_scale(
        np.append(first, second),
        NORMAL,
        lambda t: t[1] + t[0] * in_first,
        lambda t: np.exp(np.where(in_first, t[2], t[3])),
    )
    check_limits(samples, difference, *model, [2, 9, 0.2, -0.8])
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert samples.confidence(difference).interval() == pytest.approx(welch, abs=0.03)


SE = np.array([0.2, 0.15, 0.3, 0.25, 0.1, 0.35])


def meta_analysis(effects):
    def model(p):
        return stats.norm(p["mean"], np.sqrt(SE**2 + p["tau2"]))

    return cd.fit(model, effects, start={"mean": 0, "tau2": 0.1}, bounds={"tau2": (0, None)})


def test_meta_analysis():
    y = np.array([-0.9, -0.1, -0.7, 0.2, -0.35, -1.1])
    studies = meta_analysis(y)
    mean_first = location_scale(y, NORMAL, lambda t: t[0], lambda t: np.sqrt(SE**2 + np.exp(t[1])))
    check_limits(studies, "mean", *mean_first, [-0.4, -2])
    variance_first = location_scale(y, NORMAL, lambda t: t[1], lambda t: np.sqrt(SE**2 + t[0]))
    check_limits(studies, "tau2", *variance_first, [0.1, -0.4])


@pytest.mark.parametrize(
    "effects", [[-0.3, -0.35, -0.2, -0.4, -0.3, -0.25], [-0.6, -0.1, -0.7, 0, -0.35, -0.7]]
)
def test_meta_analysis_with_a_variance_at_or_near_zero(effects):
    y = np.array(effects)
    sds = np.hypot(SE, np.linspace(0, 1, 2001)[:, None])

    def profile(mean):
        return stats.norm.logpdf(y, mean, sds).sum(axis=1).max()

    top = -optimize.minimize_scalar(lambda mean: -profile(mean), bounds=(-1, 0)).fun
    fit = meta_analysis(y)
    drops = [2 * (top - profile(end)) for end in fit.confidence("mean", "r").interval()]
    assert drops == pytest.approx([Z**2, Z**2], abs=1e-3)


def test_censored_weibull_against_covariances_by_quadrature(page):
    def terms(theta, time):
        shape, scale = theta[0], np.exp(theta[1])
        log_hazard = np.log(shape / scale) + (shape - 1) * np.log(time / scale)
        return np.where(time < 120, log_hazard, 0) - (time / scale) ** shape

    def canonical(full):
        lifetime = stats.weibull_min(full[0], scale=np.exp(full[1]))
        nodes, weights = special.roots_legendre(200)
        seen = lifetime.cdf(120)
        times = np.append(lifetime.ppf(seen * (nodes + 1) / 2), 120)
        chances = np.append(seen * weights / 2, 1 - seen)
        scores = jacobian(lambda t: terms(t, times), full)
        return lambda theta: (chances * terms(theta, times)) @ scores

    def loglik(theta):
        return terms(theta, np.minimum(page.hours, 120)).sum()

    check_limits(page.censored, "shape", loglik, canonical, [1, 4.5])


def test_autoregression_against_covariances_in_closed_form(page):
    y = np.array(page.series)
    lags = np.abs(np.subtract.outer(np.arange(len(y)), np.arange(len(y))))

    def covariance(theta):
        return np.exp(2 * theta[2]) * theta[0] ** lags / (1 - theta[0] ** 2)

    def loglik(theta):
        e, matrix = y - theta[1], covariance(theta)
        return -(np.linalg.slogdet(matrix)[1] + e @ np.linalg.solve(matrix, e)) / 2

    def canonical(full):
        slopes = jacobian(covariance, full)

        def phi(theta):
            precision = np.linalg.inv(covariance(theta))
            from_mean = np.array([0, precision.sum() * (theta[1] - full[1]), 0])
            return from_mean - np.einsum("ij,ijk->k", precision, slopes) / 2

        return phi

    check_limits(page.ar1, "rho", loglik, canonical, [0.5, 5, -0.5], tolerance=0.05)
