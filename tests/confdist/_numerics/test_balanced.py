"""Balanced draws, against the laws that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from confdist._numerics.balanced import Balanced

SHAPE = 2000, 3


@pytest.mark.parametrize(
    ("name", "parameters", "law"),
    [
        ("random", (), stats.uniform()),
        ("normal", ([0, 1, 2], 3), stats.norm([0, 1, 2], 3)),
        ("poisson", ([0, 2, 40],), stats.poisson([0, 2, 40])),
        ("binomial", ([1, 7, 90], [0.3, 1, 0.6]), stats.binom([1, 7, 90], [0.3, 1, 0.6])),
    ],
)
def test_each_column_follows_its_law_more_closely_than_chance_would(name, parameters, law):
    draws = getattr(Balanced(*SHAPE, 0), name)(*parameters, SHAPE)
    for x in map(law.ppf, np.linspace(0.02, 0.98, 25)):
        assert_allclose((draws <= x).mean(axis=0), law.cdf(x), atol=0.004)  # Chance gives 0.011.


def test_successive_requests_are_independent_and_mirrored():
    rng = Balanced(2000, 30, 0)
    draws = np.hstack([rng.normal(size=(2000, 10)) for _ in range(3)])
    assert_allclose(draws[:1000], -draws[1000:], atol=1e-8)
    assert_allclose(np.corrcoef(draws.T), np.eye(30), atol=0.15)


def test_other_requests_get_ordinary_draws():
    rng = Balanced(*SHAPE, 0)
    for draws in rng.normal(size=2000), rng.normal(size=(2000, 4)), rng.normal(size=(1000, 2)):
        assert abs(draws.mean()) > 1e-6 and draws.std() == pytest.approx(1, abs=0.1)
    means = np.arange(2000.0)[:, None] % 2 * 5
    assert_array_equal(rng.poisson(means)[::2], 0)
