import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from confdist._numerics.arrays import distinct, quietly
from confdist.core.special_cases import normal_score
from confdist_toolkit._numerics.special_functions import log_sum, stirling_error


@pytest.mark.parametrize("x", [[0.01, 3, 9.9], [0.01, 3, 9.9, 10.1, 500, 1e6]])
def test_stirlings_error_and_its_derivatives(x):
    def error(x):
        stirling = (x - 0.5) * mpmath.log(x) - x + mpmath.log(2 * mpmath.pi) / 2
        return mpmath.loggamma(x) - stirling

    with mpmath.workdps(50):
        right = [[float(mpmath.diff(error, value, order)) for value in x] for order in range(3)]
    assert_allclose(stirling_error(np.array(x)), right, rtol=1e-9)


@pytest.mark.parametrize("axis", [0, 1])
def test_the_log_of_a_sum(axis):
    terms = np.random.default_rng(0).normal(0, 300, (5, 7))
    terms[0], terms[:, 0] = -np.inf, -np.inf
    assert_allclose(quietly(log_sum)(terms, axis), special.logsumexp(terms, axis))
    assert log_sum(np.empty((3, 0)), 1).tolist() == [-np.inf] * 3


def test_a_score_keeps_both_far_tails():
    z = np.array([-300, -9, -0.1, 2, 45])
    assert_allclose(normal_score(special.log_ndtr(z), special.log_ndtr(-z)), z)


def test_distinct_rows():
    table = np.array([[1, 0.0], [2, 0], [1, -0.0], [2, 0], [0, 1]])
    first, index = distinct(table)
    assert sorted(first) == [0, 1, 4]
    assert (table[first][index] == table).all()
    assert distinct(table[:, :0])[1].tolist() == [0] * 5
