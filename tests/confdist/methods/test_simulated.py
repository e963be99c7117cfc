"""The bootstrap of r, against exact answers and a plain loop."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import confdist as cd

SAMPLE = [0.3, -1.2, 0.8, 2.0, -0.4]


@pytest.fixture(scope="module")
def normal_mean():
    return cd.glm("y ~ 1", {"y": SAMPLE}, "gaussian")


def test_it_finds_students_t_to_within_the_error_that_it_shows(normal_mean):
    exact = stats.ttest_1samp(SAMPLE, 0).confidence_interval()
    errors = []
    for simulations in (2000, 32_000):
        H = normal_mean.confidence("Intercept", "simulated", simulations=simulations)
        errors.append(np.array(H.simulation_error()))
        assert (np.abs(np.subtract(H.interval(), exact)) < 4 * errors[-1]).all()
    assert_allclose(errors[0] / errors[1], 4, rtol=0.35)
    assert "simulation" in repr(H)


def test_it_is_smooth_monotone_and_the_same_on_every_run(normal_mean):
    first, second = (normal_mean.confidence("Intercept", "simulated") for _ in range(2))
    assert first.interval() == second.interval()
    z = first.score(np.linspace(-2, 2.5, 400))
    assert (np.diff(z) > 0).all()
    assert np.abs(np.diff(z, 2)).max() < 0.1 * np.diff(z).mean()


@pytest.mark.parametrize("count", [0, 3])
def test_a_sum_over_outcomes_is_the_mid_p_value(count):
    H = cd.glm("y ~ 1", {"y": [count]}, trials=20).confidence("Intercept", "simulated")
    law = lambda p: stats.binom(20, p)  # noqa: E731
    high = optimize.brentq(lambda p: law(p).cdf(count) - law(p).pmf(count) / 2 - 0.025, 1e-9, 0.9)
    assert special.expit(H.interval().high) == pytest.approx(high, rel=5e-3)
    assert H.simulation_error() == (0, 0)


def test_a_separated_sample_against_a_plain_sum_over_all_responses():
    x, y = np.linspace(-1, 1, 6), np.array([0, 0, 0, 1, 1, 1])
    low, high = cd.glm("y ~ x", {"x": x, "y": y}).confidence("x", "simulated").interval()

    def loglik(y, a, b):
        return np.sum(y * (a + b * x) - np.logaddexp(0, a + b * x))

    def held(y):
        return optimize.minimize_scalar(lambda a: -loglik(y, a, low), bounds=(-30, 30))

    def root(y):
        top = optimize.minimize(lambda t: -loglik(y, *t), [0, low], tol=1e-10)
        return np.sign(top.x[1] - low) * np.sqrt(max(2 * (held(y).fun - top.fun), 0))

    responses = np.array(list(product([0, 1], repeat=6)))
    chances = np.exp([loglik(row, held(y).x, low) for row in responses])
    gaps = np.array([root(row) for row in responses]) - root(y)
    assert chances @ np.where(np.abs(gaps) < 1e-3, 0.5, gaps > 0) == pytest.approx(0.025, abs=1e-3)
    assert high == np.inf


def test_it_combines_like_the_exact_distribution(normal_mean):
    prior, options = stats.norm(1, 1), {"weights": [1, 2]}
    simulated = normal_mean.confidence("Intercept", "simulated", simulations=20_000)
    found, exact = (cd.combine([prior, H], **options) for H in (simulated, cd.student_t(SAMPLE)))
    assert_allclose(found.interval(), exact.interval(), atol=0.03)
    assert 0 < found.simulation_error()[0] < 0.03


def test_it_serves_a_users_own_model():
    hours = np.array([3.0, 18, 43, 85, 130])
    model = lambda p: stats.expon(scale=p["mean"])  # noqa: E731
    fit = cd.fit(model, hours, {"mean": 50}, bounds={"mean": (0, None)})
    H = fit.confidence("mean", "simulated")
    exact = hours.sum() / stats.gamma(5).ppf([0.975, 0.025])
    assert (np.abs(H.interval() - exact) < 4 * np.array(H.simulation_error())).all()


@pytest.mark.parametrize("interest", ["difference", "ratio"])
def test_continuity_keeps_each_tail_under_its_level_at_every_truth(interest):
    n1, n2 = 3, 4
    tables = np.array(list(product(range(n1 + 1), range(n2 + 1))))
    fits = [cd.two_binomials(a, n1, c, n2) for a, c in tables]
    low, high = np.array([f.confidence(interest, continuity=True).interval() for f in fits]).T
    p1, p2 = np.reshape(np.meshgrid(*[np.linspace(0.02, 0.98, 25)] * 2), (2, -1, 1))
    chances = stats.binom.pmf(tables[:, 0], n1, p1) * stats.binom.pmf(tables[:, 1], n2, p2)
    truth = p1 - p2 if interest == "difference" else p1 / p2
    for missed in (low > truth, high < truth):
        assert 0.01 < (chances * missed).sum(axis=1).max() <= 0.025


@pytest.mark.parametrize("count", [5, 10**7, "many"])
def test_a_bad_number_of_simulations(normal_mean, count):
    with pytest.raises(ValueError, match="simulations must be"):
        normal_mean.confidence("Intercept", "simulated", simulations=count)


def test_a_studys_draws_do_not_rest_on_the_last_digits_of_its_data():
    rng = np.random.default_rng(0)
    fit = cd.glm("y ~ x", {"x": rng.normal(size=8), "y": rng.gamma(3, size=8)}, "gamma")
    study = fit.study("x", ["simulated"])
    y = study.model.simulate(study.theta, 20, rng)
    nearly = y * (1 + 1e-13 * rng.normal(size=y.shape))
    assert study.scores(nearly) == pytest.approx(study.scores(y), abs=1e-6)


@pytest.mark.parametrize("level", [0.68, 0.95, 0.99])
def test_few_weighted_draws_find_the_exact_limits_of_a_slow_model(level):
    hours = np.random.default_rng(1).exponential(size=4)
    fit = cd.fit(lambda p: stats.expon(scale=p["mean"]), hours, {"mean": 1})
    limits = np.array(fit.confidence("mean", "simulated").interval(level))
    scores = stats.norm.isf(stats.gamma(4).cdf(hours.sum() / limits))
    assert_allclose(scores, stats.norm.interval(level), atol=3 * 0.06)  # 0.06 is the error allowed.


def test_a_large_sample_gets_no_noise_from_simulation():
    y = np.random.default_rng(2).normal(size=3000)
    H = cd.glm("y ~ 1", {"y": y}, "gaussian").confidence("Intercept", "simulated")
    assert_allclose(H.interval(), stats.ttest_1samp(y, 0).confidence_interval(), atol=1e-4)
    assert H.simulation_error() == (0, 0)


def test_an_answer_does_not_depend_on_the_questions_before_it(normal_mean):
    fresh, used = (normal_mean.confidence("Intercept", "simulated") for _ in range(2))
    near = np.linspace(-2, 2.5, 30)
    first = [fresh.score(x) for x in near]
    used.score([-1e3, 1e3])
    assert_allclose(used.score(near), first, atol=1e-12)


def test_a_study_whose_outcomes_are_all_summed_draws_nothing():
    study = cd.two_binomials(1, 3, 2, 3).study("difference", ["simulated"], at={"p1": 2 / 3})
    # With equal arms, equal counts are the centre of the null distribution.
    assert study.scores(np.array([[1.0, 2, 1, 2], [2, 1, 2, 1]])) == pytest.approx(0, abs=1e-6)
