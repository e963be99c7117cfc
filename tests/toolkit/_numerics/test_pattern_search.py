"""The search by values, on surfaces whose tops are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from confdist._numerics.arrays import quietly
from confdist_toolkit._numerics.pattern_search import pattern_search

NO_LOGS = np.empty((0, 2))


@quietly
def search(surface, start, logs=NO_LOGS, normals=None):
    def heights(points, rows):
        return surface(points[..., 0], points[..., 1])

    return pattern_search(heights, np.array(start, dtype=float), logs, normals)


def test_it_follows_rosenbrocks_valley_from_each_start():
    starts = np.random.default_rng(0).normal(0, 2, (20, 2))
    theta, heights = search(lambda a, b: -((1 - a) ** 2) - 100 * (b - a**2) ** 2, starts)
    assert_allclose(theta, 1, atol=0.02)
    assert_allclose(heights, 0, atol=1e-4)


@pytest.mark.parametrize("scale", [1e-5, 1, 1e5])
def test_units_do_not_matter(scale):
    theta, _ = search(lambda a, b: -np.cosh(a - 2) - (b / scale - 3) ** 2, [[0, scale]])
    assert_allclose(theta, [[2, 3 * scale]], rtol=1e-2)


def test_each_row_stays_on_its_own_plane():
    normals = np.array([[1, 0], [0.6, 0.8]])
    theta, heights = search(lambda a, b: -(a**2) - b**2, [[2, 5], [2, 5]], normals=normals)
    assert_allclose(theta, [[2, 0], [3.12, 4.16]], atol=1e-3)
    assert_allclose(heights, [-4, -(5.2**2)], atol=1e-5)


def test_it_leaves_a_plateau_in_a_log():
    def surface(a, b):
        return -((np.exp(a) - 1) ** 2) - b**2

    assert search(surface, [[-60, 1]], logs=np.array([[1.0, 0]]))[1] == pytest.approx(0, abs=1e-4)


def test_a_supremum_is_approached_and_a_spike_or_an_impossible_start_is_no_top():
    assert search(lambda a, b: -np.exp(-a) - b**2, [[0, 1]])[1] == pytest.approx(0, abs=1e-4)
    theta, heights = search(lambda a, b: -np.log(a) / 10 - b**2, [[1, 1], [-1, 1]])
    assert np.isnan(heights).all()
    assert np.isnan(theta[:, 0]).tolist() == [False, True]
