import numpy as np
import pytest
from numpy.testing import assert_allclose

from confdist._numerics.differences import first_derivatives, second_derivatives, stencil

WEIGHTS = np.array([1.0, -2.0, 0.5])


def exponential(theta):
    return np.exp(theta @ WEIGHTS)


def test_derivatives_of_an_exponential():
    theta = np.random.default_rng(0).normal(size=(4, 3))
    value, gradient, hessian = second_derivatives(exponential, theta)
    assert_allclose(gradient, np.outer(value, WEIGHTS), rtol=1e-9)
    assert_allclose(first_derivatives(exponential, theta)[1], gradient, rtol=1e-12)
    assert_allclose(hessian, value[:, None, None] * np.outer(WEIGHTS, WEIGHTS), rtol=1e-4)


@pytest.mark.parametrize("order", [2, 4])
def test_mixed_derivatives_have_their_order(order):
    rule = stencil(3, order)
    coarse, fine = (
        rule.curvatures(exponential(step * rule.points)[None], step)[0, 0, 1] + 2
        for step in (0.1, 0.05)
    )
    assert coarse / fine == pytest.approx(2**order, rel=0.02)
