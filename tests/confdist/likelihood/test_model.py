"""Models written as a reader writes them, against closed forms and the toolkit's own versions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, ndtr, xlogy

import confdist as cd

COVARIATES = ["gravity", "ph", "osmo", "cond", "urea", "calc"]
HOURS = np.array([3.0, 18, 43, 85, 130])
POSITIVE = (0, None)


class Logistic(cd.Model):
    natural = True

    def __init__(self, X, y):
        super().__init__(y, dict.fromkeys(X.columns, 0))
        self.X = X.to_numpy()
        self.products = np.einsum("ni,nj->nij", self.X, self.X)

    def loglik(self, theta, y):
        eta = theta @ self.X.T
        p = expit(eta)
        value = (y * eta - np.logaddexp(0, eta)).sum(axis=1)
        return value, (y - p) @ self.X, -np.tensordot(p * (1 - p), self.products, 1)

    def simulate(self, theta, rng):
        return rng.random((len(theta), len(self.X))) < expit(theta @ self.X.T)


class Circle(cd.Model):
    natural = True

    def loglik(self, theta, y):
        return -((y - theta) ** 2).sum(axis=1) / 2, y - theta, -np.eye(y.shape[1])

    def simulate(self, theta, rng):
        return rng.normal(theta)


class Binomials(cd.Model):
    n = np.array([40, 50])

    def mean(self, theta):
        return self.n * theta

    def loglik(self, p, y):
        rest = self.n - y
        value = (xlogy(y, p) + xlogy(rest, 1 - p)).sum(axis=1)
        bends = y / p**2 + rest / (1 - p) ** 2
        return value, y / p - rest / (1 - p), -bends[:, None] * np.eye(2)

    def simulate(self, theta, rng):
        return rng.binomial(self.n, theta)


class Counting(cd.Model):
    def mean(self, theta):
        s, b, e = theta.T
        return np.column_stack([e * s + b, 16 * b, 25 * e])

    def loglik(self, theta, y):
        mean, (s, _, e) = self.mean(theta), theta.T
        slopes = np.zeros((len(y), 3, 3)) + np.array([[0, 1, 0], [0, 16, 0], [0, 0, 25]])
        slopes[:, 0, 0], slopes[:, 0, 2] = e, s
        miss = y / mean - 1
        hessian = -slopes.mT @ (slopes * (y / mean**2)[..., None])
        hessian[:, [0, 2], [2, 0]] += miss[:, :1]
        return (xlogy(y, mean) - mean).sum(axis=1), (miss[:, None] @ slopes)[:, 0], hessian

    def simulate(self, theta, rng):
        return rng.poisson(self.mean(theta))


class WithoutPhi(cd.Model):
    """A Cauchy location."""

    def loglik(self, theta, y):
        z = y - theta
        bend = (2 * (z**2 - 1) / (1 + z**2) ** 2).sum(axis=1)
        slope = (2 * z / (1 + z**2)).sum(axis=1)
        return -np.log1p(z**2).sum(axis=1), slope, bend

    def simulate(self, theta, rng):
        return theta + rng.standard_cauchy((len(theta), len(self.y)))


class Cauchy(WithoutPhi):
    def pivot(self, theta, y):
        return y - theta


class Rate(cd.Model):
    natural = True

    def loglik(self, theta, y):
        n, total = y.shape[1], y.sum(axis=1, keepdims=True)
        value = n * np.log(theta) - theta * total
        return value[:, 0], n / theta - total, -n / theta[:, None] ** 2

    def simulate(self, theta, rng):
        return rng.exponential(1 / theta, (len(theta), len(self.y)))


class Decay(cd.Model):
    """Normal errors about b·ρˣ."""

    x = np.arange(8.0)

    def pivot(self, theta, y):
        b, rho, sigma = theta.T[..., None]
        return (y - b * rho**self.x) / sigma

    def loglik(self, theta, y):
        (b, rho, sigma), x, z = theta.T[..., None], self.x, self.pivot(theta, y)
        slopes = np.stack([rho**x, b * x * rho ** (x - 1), z], axis=1) / sigma[..., None]
        gradient = (slopes * z[:, None]).sum(axis=2)
        hessian = -slopes @ slopes.mT
        hessian[:, [0, 1], [1, 0]] += (z * x * rho ** (x - 1) / sigma).sum(axis=1)[:, None]
        hessian[:, 1, 1] += (z * b * x * (x - 1) * rho ** (x - 2) / sigma).sum(axis=1)
        hessian[:, 2] -= gradient / sigma
        hessian[:, :, 2] -= gradient / sigma
        hessian[:, 2, 2] += len(x) / sigma[:, 0] ** 2
        gradient[:, 2] -= len(x) / sigma[:, 0]
        return -(z**2 / 2 + np.log(sigma)).sum(axis=1), gradient, hessian

    def simulate(self, theta, rng):
        b, rho, sigma = theta.T[..., None]
        return rng.normal(b * rho**self.x, sigma)


def length(p):
    return np.sqrt(sum(value**2 for value in p.values()))


def rate(kind=Rate):
    return cd.Fit(kind(HOURS, {"rate": 1}, {"rate": POSITIVE}))


def decay(kind=Decay):
    y = [10.3, 6.6, 5.2, 3.1, 2.7, 1.4, 1.5, 0.5]
    return cd.Fit(kind(y, {"b": 5, "rho": 0.5, "sigma": 1}, {"rho": (0, 1), "sigma": POSITIVE}))


def counting(kind=Counting):
    start = {"signal": 1, "b": 1, "e": 1}
    return cd.Fit(kind([14, 48, 25], start, dict.fromkeys(start, POSITIVE)))


@pytest.fixture(scope="module")
def logistic(urine_frame):
    complete = urine_frame.dropna()
    return cd.Fit(Logistic(complete[COVARIATES].assign(Intercept=1.0), complete.r))


def test_logistic_regression_agrees_with_glm(logistic, urine):
    assert logistic.estimates == pytest.approx(urine.estimates, rel=1e-6)
    assert logistic.standard_errors == pytest.approx(urine.standard_errors, rel=1e-5)
    for ask in (
        lambda fit: fit.confidence("calc"),
        lambda fit: fit.confidence(lambda p: p["urea"] / p["calc"], "rstar"),
        lambda fit: fit.posterior("calc", "flat"),
        lambda fit: fit.posterior("calc", "matching"),
        lambda fit: cd.combine([cd.normal(0.5, 0.3), fit.confidence("calc", "rstar")]),
    ):
        assert_allclose(ask(logistic).interval(), ask(urine).interval(), rtol=1e-5)


@pytest.mark.parametrize("prior", [None, cd.normal(0.5, 0.3)])
def test_logistic_coverage_agrees_with_glm(logistic, urine, prior):
    found, expected = (
        f.coverage("calc", ["r", "rstar"], 500, prior=prior) for f in (logistic, urine)
    )
    assert_allclose(found, expected, atol=1e-3)


def test_the_circle_has_reids_closed_forms():
    fit, psi = cd.Fit(Circle([3, 4, 0], {"a": 0, "b": 0, "c": 0})), np.array([3.0, 4.5, 7])
    r = 5 - psi
    correction = np.log(psi / 5) / r
    assert_allclose(fit.confidence(length, "rstar").sf(psi), ndtr(r + correction), rtol=1e-5)
    assert_allclose(fit.posterior(length).sf(psi), ndtr(r - correction), rtol=1e-5)
    matched = fit.posterior(length, lambda p: -2 * np.log(length(p)), "rstar")
    assert_allclose(matched.sf(psi), ndtr(r + correction), rtol=1e-5)


def test_a_cauchy_observation_has_the_closed_form_of_a_location_model():
    y = 1.32
    r, q = np.sqrt(2 * np.log1p(y**2)), np.sqrt(2) * y / (1 + y**2)
    fit = cd.Fit(Cauchy([y], {"location": 0}))
    assert fit.confidence("location", "rstar").sf(0) == pytest.approx(ndtr(r + np.log(q / r) / r))


def test_a_bounded_natural_parameter_is_its_own_phi():
    exact = stats.gamma(len(HOURS), scale=1 / HOURS.sum())
    assert_allclose(rate().confidence("rate", "rstar").interval(), exact.interval(0.95), rtol=1e-3)
    assert rate().confidence("rate").spread(0.02) == pytest.approx(0.02 / np.sqrt(5), rel=0.15)


def test_a_nonlinear_regression_agrees_with_fit():
    own = decay()
    other = cd.fit(
        lambda p: stats.norm(p["b"] * p["rho"] ** Decay.x, p["sigma"]), own.model.y, own.estimates
    )
    found, expected = (fit.confidence("rho", "rstar") for fit in (own, other))
    assert_allclose(found.interval(), expected.interval(), rtol=1e-5)
    assert found.spread(0.7) == pytest.approx(expected.spread(0.7), rel=0.01)


def test_counts_agree_with_the_toolkit():
    start = {"p1": 0.5, "p2": 0.5}
    trial = cd.Fit(Binomials([22, 15], start, dict.fromkeys(start, (0, 1))))
    table = cd.two_binomials(22, 40, 15, 50)
    experiment = cd.counting(14, cd.subsidiary(48, 16), cd.subsidiary(25, 25))
    for found, expected in (
        (trial.confidence({"p1": 1, "p2": -1}, "rstar"), table.confidence("difference", "rstar")),
        (counting().confidence("signal", "rstar"), experiment.confidence("signal", "rstar")),
    ):
        assert_allclose(found.interval(), expected.interval(), rtol=1e-5)
        assert found.spread(found.center) == pytest.approx(expected.spread(found.center), rel=1e-3)


def test_an_estimate_at_a_bound_or_at_infinity_is_reported_as_such():
    start = {"p1": 0.5, "p2": 0.5}
    trial = cd.Fit(Binomials([0, 5], start, dict.fromkeys(start, (0, 1))))
    assert trial.estimates == pytest.approx({"p1": 0, "p2": 0.1}, abs=0, rel=1e-6)
    assert "values of 'p1'." in trial.notes[0]
    separated = cd.Fit(Logistic(pd.DataFrame({"a": 1.0, "x": range(6)}), [0, 0, 0, 1, 1, 1]))
    assert separated.estimates == {"a": -np.inf, "x": np.inf}


@pytest.mark.parametrize("size", [1e-4, 1e3, 1e6])
def test_a_distant_start_gives_the_same_fit(size):
    near = decay()
    far = cd.Fit(Decay(size * near.model.y, {"b": 5, "rho": 0.7, "sigma": 1}, {"sigma": POSITIVE}))
    assert not far.notes
    assert far.estimates["b"] == pytest.approx(size * near.estimates["b"], rel=1e-5)


def test_a_right_simulator_passes_where_rare_outcomes_carry_the_information():
    x = [-0.106, -0.08, -0.045, 0.61, 0.819, 1.01, 1.033, 1.46]
    X, y = pd.DataFrame({"a": 1.0, "x": x}), [1, 0, 1, 1, 1, 1, 1, 1]
    expected = cd.glm("y ~ x", {"x": x, "y": y}).estimates["x"]
    for order in np.arange(8), np.arange(8)[::-1]:
        fit = cd.Fit(Logistic(X.iloc[order], np.take(y, order)))
        assert fit.estimates["x"] == pytest.approx(expected, rel=1e-5)


def test_without_phi_rstar_is_refused_and_the_default_simulates():
    fit = cd.Fit(WithoutPhi([-0.4, 0.1, 0.5, 1.1, 0.3], {"location": 0}))
    with pytest.raises(ValueError, match="natural = True, or give mean"):
        fit.confidence("location", "rstar")
    assert fit.confidence("location", simulations=100).method == "simulated"


def changed(kind, **parts):
    return type("Changed", (kind,), parts)


def scaled(*factors):
    def loglik(self, theta, y):
        return tuple(f * part for f, part in zip(factors, Rate.loglik(self, theta, y), strict=True))

    return changed(Rate, loglik=loglik)


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (rate, scaled(1, 1.01, 1), "gradient in 'rate'"),
        (rate, scaled(1, 1, -1), "Hessian in 'rate' and 'rate'"),
        (rate, scaled(np.nan, 1, 1), "not finite"),
        (rate, changed(Rate, loglik=lambda self, t, y: t[:, 0]), "loglik must return"),
        (rate, changed(Rate, loglik=lambda s, t, y: (t.sum(), t, t)), "loglik must return"),
        (rate, changed(Rate, simulate=lambda self, t, rng: HOURS), "simulate must return"),
        (rate, changed(Rate, simulate=lambda s, t, g: Rate.simulate(s, 2 * t, g)), "not match"),
        (rate, changed(Rate, natural=False, pivot=lambda s, t, y: y - 1 / t), "pivot does not"),
        (rate, changed(Rate, __init__=lambda *_: None), "must call super"),
        (decay, changed(Decay, natural=True), "Hessian depends on the data"),
        (counting, changed(Counting, natural=True), "Hessian depends on the data"),
    ],
)
def test_a_mistake_in_a_model_is_named(make, kind, message):
    with pytest.raises(ValueError, match=message):
        make(kind)


def test_what_a_model_cannot_give_is_refused():
    with pytest.raises(ValueError, match="Leave continuity out"):
        counting().confidence("signal", continuity=True)
    with pytest.raises(ValueError, match="No exact distribution"):
        counting().confidence("signal", "exact")
    with pytest.raises(ValueError, match="exponentiate must be True or False"):
        rate().summary(exponentiate="no")
    with pytest.raises(ValueError, match="y is empty"):
        Rate([], {"rate": 1})
    with pytest.raises(ValueError, match="instance of a Model subclass"):
        cd.Fit(Rate)


@pytest.mark.parametrize("odd", [0.4, -1])
def test_impossible_counts_give_no_interval_but_serve_as_a_design(odd):
    X, y = pd.DataFrame({"a": 1.0, "x": range(12)}), [0, 0, 0, 1, 0, 0, 1, 0, 1, 1, 1, 1]
    right, wrong = cd.Fit(Logistic(X, y)), cd.Fit(Logistic(X, [*y[:5], odd, *y[6:]]))
    for ask in wrong.confidence, wrong.posterior, lambda _: wrong.summary():
        with pytest.raises(ValueError, match=f"y holds {odd}, but simulate gives only counts"):
            ask("x")
    studies = (fit.coverage("x", "r", 50, at=right.estimates) for fit in (right, wrong))
    assert_allclose(*studies)


def test_whole_numbers_may_be_negative_where_the_model_draws_such():
    def simulate(self, theta, rng):
        return rng.normal(theta, 1).round()

    fit = cd.Fit(changed(Circle, simulate=simulate)([-1], {"mean": 0}))
    assert_allclose(fit.confidence("mean", "r").interval(), stats.norm(-1).interval(0.95))


def test_a_wrong_mean_is_named():
    kind = changed(Binomials, mean=lambda self, theta: theta)
    with pytest.raises(ValueError, match="mean does not match"):
        cd.Fit(kind([22, 15], {"p1": 0.5, "p2": 0.5}))


def test_a_fit_pickles_and_notices_a_changed_model():
    fit = pickle.loads(pickle.dumps(decay(changed(Decay))))
    assert fit.estimates == pytest.approx(decay().estimates)
    fit.model.model.x = Decay.x + 1
    with pytest.raises(ValueError, match="has changed since the fit"):
        fit.confidence("rho")
