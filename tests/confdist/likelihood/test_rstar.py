"""The engine against slow, literal versions of the formulas, and against exact results."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import confdist as cd
from confdist._numerics.linalg import solve_definite

X = [-1.0, -0.5, 0.0, 0.4, 1.0, 1.7]


def literal_rstar(loglik, phi, theta_hat, psi):
    """r* for θ = (ψ, λ), as the formula reads. `phi(theta, theta_hat)` is the canonical one."""
    size = len(theta_hat)
    axes = np.eye(size, dtype=int).tolist()

    def derivative(f, at, *indices):
        return mp.diff(
            lambda *t: f(t), list(at), [sum(axes[i][k] for i in indices) for k in range(size)]
        )

    def information(at, first):
        span = range(first, size)
        return mp.matrix([[-derivative(loglik, at, i, j) for j in span] for i in span])

    hat = list(mp.findroot(lambda *t: [derivative(loglik, t, i) for i in range(size)], theta_hat))
    nuisance = mp.findroot(
        lambda *t: [derivative(loglik, [psi, *t], i) for i in range(1, size)], hat[1:]
    )
    tilde = [psi, *nuisance]

    def jacobian(at):
        return mp.matrix(
            [
                [derivative(lambda t, i=i: phi(t, hat)[i], at, j) for j in range(size)]
                for i in range(size)
            ]
        )

    top = jacobian(tilde)
    top[:, 0] = mp.matrix(phi(hat, hat)) - mp.matrix(phi(tilde, hat))
    q = mp.det(top) / mp.det(jacobian(hat))
    q *= mp.sqrt(mp.det(information(hat, 0)) / mp.det(information(tilde, 1)))
    r = mp.sign(hat[0] - psi) * mp.sqrt(2 * (loglik(hat) - loglik(tilde)))
    return float(r + mp.log(q / r) / r)


@pytest.mark.parametrize(
    ("link", "mean"),
    [
        ("logit", lambda eta: 1 / (1 + mp.exp(-eta))),
        ("probit", mp.ncdf),
        ("cloglog", lambda eta: 1 - mp.exp(-mp.exp(eta))),
    ],
)
def test_binomial_links(link, mean):
    y = [1, 1, 3, 2, 5, 5]

    def loglik(t):
        chances = [mean(t[0] * x + t[1]) for x in X]
        return sum(k * mp.log(p) + (6 - k) * mp.log(1 - p) for k, p in zip(y, chances, strict=True))

    def phi(t, hat):
        terms = [
            mp.log(1 / (1 / mean(t[0] * x + t[1]) - 1)) * mp.diff(mean, hat[0] * x + hat[1])
            for x in X
        ]
        return [mp.fdot(terms, X), sum(terms)]

    fit = cd.glm("y ~ x", {"y": y, "x": X}, "binomial", link, trials=6)
    start = [fit.estimates["x"], fit.estimates["Intercept"]]
    for psi in (0.1, 1.9):
        expected = literal_rstar(loglik, phi, start, psi)
        assert -fit.confidence("x").score(psi) == pytest.approx(expected, abs=1e-6)


def test_poisson_with_an_offset():
    y, years = [2, 0, 3, 9, 4, 12], [1.0, 0.5, 2, 3, 1, 2]

    def loglik(t):
        rows = zip(y, X, years, strict=True)
        return sum(k * (t[0] * x + t[1]) - n * mp.exp(t[0] * x + t[1]) for k, x, n in rows)

    fit = cd.glm("y ~ x", {"y": y, "x": X}, "poisson", offset=np.log(years))
    expected = literal_rstar(loglik, lambda t, hat: t, [0.7, 0.7], 0.1)
    assert -fit.confidence("x").score(0.1) == pytest.approx(expected, abs=1e-6)


def test_binomial_difference():
    def loglik(t):
        p1, p2 = t[0] + t[1], t[1]
        return 7 * mp.log(p1) + 5 * mp.log(1 - p1) + 2 * mp.log(p2) + 9 * mp.log(1 - p2)

    def phi(t, hat):
        return [mp.log(p / (1 - p)) for p in (t[0] + t[1], t[1])]

    H = cd.binomial_difference(7, 12, 2, 11)
    for psi in (0.2, 0.55):
        assert -H.score(psi) == pytest.approx(literal_rstar(loglik, phi, [0.4, 0.2], psi), abs=1e-6)
    assert cd.binomial_difference(2, 11, 7, 12).median() == pytest.approx(-H.median())


@pytest.mark.parametrize("link", ["log", "inverse"])
@pytest.mark.parametrize("interest", ["x", "shape"])
def test_gamma_regression_equals_the_numerical_route(link, interest):
    x, y = np.array(X), [3.1, 1.2, 2.9, 0.8, 1.4, 0.6]
    fit = cd.glm("y ~ x", {"y": y, "x": x}, "gamma", link)
    mean = np.exp if link == "log" else np.reciprocal
    own = cd.fit(
        lambda p: stats.gamma(p["shape"], scale=mean(p["Intercept"] + p["x"] * x) / p["shape"]),
        y,
        start={"Intercept": 1, "x": 0, "shape": 1},
        bounds={"shape": (0, None)},
    )
    assert own.estimates == pytest.approx(fit.estimates)
    for ask in ("confidence", "posterior"):
        H, other = (getattr(model, ask)(interest) for model in (fit, own))
        assert_allclose(H.interval(), other.interval(), atol=1e-5 * np.ptp(H.interval()))
        assert H.spread(H.ppf(0.2)) == pytest.approx(other.spread(H.ppf(0.2)), rel=1e-4)


@pytest.mark.parametrize("family", ["gamma", "poisson"])
@pytest.mark.parametrize("layout", ["matrix", "sum"])
def test_a_large_regression_equals_the_numerical_route(family, layout):
    rng = np.random.default_rng(3)
    design = np.column_stack([np.ones(150), rng.normal(size=(150, 4)), rng.random(150) < 0.1])
    y = rng.gamma(3, size=150) if family == "gamma" else rng.poisson(2, 150)
    fit = cd.glm_arrays(design, y, family)

    def model(p):
        beta = [p[f"x{i}"] for i in range(6)]
        if layout == "matrix":
            mean = np.exp(design @ np.array(beta))
        else:
            mean = np.exp(sum(b * column for b, column in zip(beta, design.T, strict=True)))
        if family == "poisson":
            return stats.poisson(mean)
        return stats.gamma(p["shape"], scale=mean / p["shape"])

    own = cd.fit(model, y, dict.fromkeys(fit.estimates, 0.3))
    at = fit.estimates["x5"] + fit.standard_errors["x5"] * np.array([-3, -0.02, 0.3, 2])
    assert_allclose(own.confidence("x5").score(at), fit.confidence("x5").score(at), atol=1e-5)


def test_normal_linear_model_is_near_the_exact_intervals():
    rng = np.random.default_rng(1)
    design = np.column_stack([np.ones(12), rng.normal(size=(12, 2))])
    y = rng.normal(size=12)
    beta, (squares,), *_ = np.linalg.lstsq(design, y)
    se = np.sqrt(squares / 9 * np.linalg.inv(design.T @ design)[2, 2])
    fit = cd.glm_arrays(design, y, "gaussian")
    exact = np.array(stats.t(9, beta[2], se).interval(0.95))
    gaps = {m: np.abs(fit.confidence("x2", m).interval() - exact).max() for m in ("r", "rstar")}
    assert gaps["rstar"] < 0.015 * np.ptp(exact) < gaps["r"] / 5
    sigma = np.sqrt(squares / stats.chi2(9).ppf([0.975, 0.025]))
    assert_allclose(fit.confidence("sigma").interval(), sigma, rtol=0.04)


def test_modified_profile_of_sigma_is_the_restricted_likelihood():
    rng = np.random.default_rng(2)
    fit = cd.glm_arrays(rng.normal(size=(10, 3)), rng.normal(size=10), "gaussian")
    ratio = np.array([0.6, 0.99, 1.0, 1.5, 3])
    table = fit.profile("sigma", fit.estimates["sigma"] * ratio)
    assert_allclose(table.profile, -10 * np.log(ratio) - 5 / ratio**2 + 5, atol=1e-7)
    assert_allclose(table.modified, -7 * np.log(ratio) - 5 / ratio**2 + 5, atol=1e-6)
    assert_allclose(table.r + table.nuisance + table.information, table.rstar)


def circle(k, psi_hat):
    names = [f"mu{i}" for i in range(k)]
    y = np.full(k, psi_hat / np.sqrt(k))
    fit = cd.fit(lambda p: stats.norm(np.array([p[n] for n in names])), y, dict.fromkeys(names, 1))
    return fit, lambda p: np.sqrt(sum(p[name] ** 2 for name in names))


@pytest.mark.parametrize("k", [2, 10])
def test_circle_closed_forms(k):
    fit, radius = circle(k, 5)
    psi = np.array([1.5, 3, 4.99, 5.3, 9, 25])
    r = 5 - psi
    correction = (k - 1) / 2 * np.log(5 / psi) / r
    assert_allclose(-fit.confidence(radius, "rstar").score(psi), r - correction, atol=1e-5)
    assert_allclose(-fit.posterior(radius).score(psi), r + correction, atol=1e-5)
    matched = fit.posterior(radius, lambda p: -(k - 1) * np.log(radius(p)))
    assert_allclose(-matched.score(psi), r - correction, atol=1e-5)
    prior = fit.profile(radius, psi).log_matching_prior
    assert_allclose(prior, -(k - 1) * np.log(psi / 5), atol=1e-4)


@pytest.mark.parametrize(("k", "psi_hat"), [(10, 5), (10, 3), (10, 1), (3, 0.3), (2, 2)])
def test_circle_never_falls_where_rstar_breaks_down(k, psi_hat):
    fit, radius = circle(k, psi_hat)
    H, psi = fit.confidence(radius, "rstar"), np.geomspace(1e-3, 12, 400)
    raw = psi - psi_hat + (k - 1) / 2 * np.log(psi_hat / psi) / (psi_hat - psi)
    assert (np.diff(H.cdf(psi)) >= 0).all()
    below = psi < psi_hat
    held = [np.minimum.accumulate(raw[below][::-1])[::-1], np.maximum.accumulate(raw[~below])]
    # Where r* falls right through the estimate, H is level there at a height of its own choosing.
    assert_allclose(H.score(psi), np.concatenate(held), atol=2e-3 if psi_hat > 1 else 0.3)
    assert H.ppf(special.ndtr(raw.min()) / 2) == 0
    assert H.cdf(-0.1) == 0


def test_a_strong_prior_is_absorbed_and_a_weak_one_is_not():
    fit = cd.fit(lambda p: stats.norm(p["mu"]), [0.0], {"mu": 1})
    strong = fit.posterior("mu", lambda p: stats.norm.logpdf(p["mu"], 2, 1))
    assert_allclose(strong.interval(), stats.norm(1, 0.5**0.5).interval(0.95), atol=1e-5)
    reids = fit.posterior("mu", lambda p: stats.norm.logpdf(p["mu"], 2, 1), method="rstar")
    assert_allclose(reids.interval(), stats.norm(4 / 3, 2 / 3).interval(0.95), atol=1e-5)
    assert "mode" not in fit.posterior("mu", lambda p: -(p["mu"] ** 2) / 200).method


def test_flat_means_flat_in_the_named_parameter():
    y = np.array([0.3, 2.1, 0.9, 4.2, 1.1, 0.6])
    for bounds in (None, {"rate": (0, None)}):
        fit = cd.fit(lambda p: stats.expon(scale=1 / p["rate"]), y, {"rate": 1}, bounds=bounds)
        exact = stats.gamma(len(y) + 1, scale=1 / y.sum()).interval(0.95)
        assert_allclose(fit.posterior("rate").interval(), exact, rtol=3e-3)


def test_matching_prior_follows_its_formula(doses):
    fit = cd.glm("dead ~ dose", doses, trials="total")
    design = np.column_stack([np.ones(6), doses.dose])

    def parts(beta):
        p = special.expit(design @ beta)
        j = design.T * (20 * p * (1 - p)) @ design
        return stats.binom.logpmf(doses.dead, 20, p).sum(), design.T @ (doses.dead - 20 * p), j

    top, _, j_hat = parts(list(fit.estimates.values()))
    intercept = optimize.brentq(lambda a: parts([a, 0.8])[1][0], -9, 9, xtol=1e-14)
    loglik, score, j = parts([intercept, 0.8])
    q = score[1] * (np.linalg.det(j) / j[0, 0]) ** -0.5 * (j_hat[0, 0] / j[0, 0]) ** 0.5
    r = np.sqrt(2 * (top - loglik))
    for interest, psi in [("dose", 0.8), (lambda p: np.exp(p["dose"]), np.exp(0.8))]:
        H = fit.posterior(interest, "matching")
        assert -H.score(psi) == pytest.approx(r + np.log(q / r) / r, abs=1e-6)
    assert fit.constrained_estimates("dose", 0.8).Intercept.item() == pytest.approx(intercept)
    with pytest.raises(ValueError, match="No formula is known"):
        fit.posterior(fit.effective_dose(0.5, "dose"), "matching")


@pytest.mark.parametrize("coding", [1, 0.5])
def test_continuity_correction_gives_the_exact_conditional_interval(coding):
    fit = cd.glm("y ~ x", {"y": [4, 11], "x": [0, coding]}, trials=[16, 18])
    exact = np.log(stats.contingency.odds_ratio([[11, 7], [4, 12]]).confidence_interval())
    assert_allclose(
        np.multiply(fit.confidence("x", continuity=True).interval(), coding), exact, atol=0.02
    )
    assert np.abs(np.multiply(fit.confidence("x").interval(), coding) - exact).min() > 0.1


@pytest.mark.parametrize("count", [3, 200])
def test_batched_solver(count):
    rng = np.random.default_rng(count)
    roots, vectors = rng.normal(size=(count, 5, 8)), rng.normal(size=(count, 5))
    matrices = roots @ roots.mT
    solution = np.linalg.solve(matrices, vectors[..., None])[..., 0]
    log_det = np.linalg.slogdet(matrices)[1]
    matrices[0] *= -1
    log_det[0] = np.nan
    with np.errstate(invalid="ignore"):
        found = solve_definite(matrices, vectors)
    assert_allclose(found[0][1:], solution[1:], rtol=1e-8)
    assert found[0][0] @ vectors[0] > 0
    assert_allclose(found[1], log_det)
