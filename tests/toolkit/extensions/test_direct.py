import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import exprel

import confdist as cd
from confdist.likelihood.profile import Profile

measured = cd.subsidiary


@pytest.mark.parametrize(
    ("fit", "name"),
    [
        (cd.two_binomials(1, 9, 2, 12), "difference"),
        (cd.two_binomials(1, 9, 2, 12), "ratio"),
        (cd.two_binomials(1, 9, 2, 12), "odds_ratio"),
        (cd.meta([0.1, -0.3, 0.5], [0.1, 0.25, 0.4]), "mean"),
        (cd.meta([0.1, -0.3, 0.5], [0.1, 0.25, 0.4]), "tau2"),
        (cd.counting(3, 4), "signal"),
        (cd.counting([3, 2], measured([9, 6], 3), measured([20, 30], 25)), "signal"),
    ],
)
def test_the_quick_roots_are_the_engines(fit, name):
    model, start, interest = fit.model, fit.model.start[None], fit.model.parameter(name)
    y, psi = model.simulate(start, 300, np.random.default_rng(0)), interest.value(start)
    with np.errstate(all="ignore"):
        right = Profile(model, y, model.fit(y, start), interest).at(psi).r
        assert_allclose(model.roots(y, interest, psi), right, atol=1e-4)


def test_a_deficit_has_a_negative_estimate():
    fit = cd.counting(2, measured(40, 4), measured(30, 60))
    assert fit.estimates["signal"] == pytest.approx((2 - 10) / 0.5)
    beyond = cd.counting(2, measured(40, 4), measured(1, 2))
    assert beyond.estimates["signal"] == pytest.approx((2 - 10) / 0.5)


@pytest.mark.parametrize(
    ("fit", "name"),
    [
        (cd.rate(0).fit, "rate"),
        (cd.counting(0, measured(3, 2)), "signal"),
        (cd.meta([0.1, 0.4, 0.11], [0.2, 0.2, 0.3]), "tau2"),
    ],
)
@pytest.mark.parametrize(
    ("written", "whole"),
    [
        (math.log, np.log),
        (lambda x: -math.log(x), lambda x: -np.log(x)),
        (lambda x: (1 - np.exp(-x)) / x, lambda x: exprel(-x)),
        (lambda x: (1 - math.exp(-x)) / x, lambda x: exprel(-x)),
    ],
)
def test_a_function_that_is_undefined_on_the_bound_takes_its_limit(fit, name, written, whole):
    low, high = fit.confidence(name).interval()
    assert low == 0
    with np.errstate(divide="ignore"):
        expected = np.sort(whole(np.array([low, high])))
    assert_allclose(fit.confidence(lambda p: written(p[name])).interval(), expected, rtol=1e-4)
