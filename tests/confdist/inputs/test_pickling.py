"""A distribution can be stored, even if it holds a lambda."""

import pickle

import numpy as np
import pytest
from scipy import stats

import confdist as cd

FIT = cd.glm("y ~ x", {"x": np.arange(9), "y": [2, 1, 4, 3, 3, 6, 5, 9, 8]}, "poisson")
STUDIES = cd.meta([0.1, 0.5, -0.2, 0.9], [0.2, 0.3, 0.2, 0.25])


@pytest.mark.parametrize(
    "make",
    [
        lambda: FIT.confidence(lambda p: p["x"] * p["Intercept"]),
        lambda: FIT.confidence(lambda p: np.expm1(p["x"])),
        lambda: FIT.posterior("x", lambda p: -(p["x"] ** 2)),
        lambda: FIT.confidence("x", continuity=True),
        lambda: STUDIES.confidence(lambda p: np.sqrt(p["tau2"])),
        lambda: cd.as_distribution(stats.exp(stats.Normal(mu=1, sigma=0.5))),
        lambda: cd.combine([stats.make_distribution(stats.gamma)(a=2), cd.normal(1, 1)]),
        lambda: cd.normal(0, 1).transform(lambda x: 2 * x),
        lambda: cd.combine([cd.normal(0, 1), cd.normal(1, 1)], lambda u, v: u * v),
    ],
)
def test_a_stored_distribution_answers_new_questions(make):
    H = make()
    stored = pickle.loads(pickle.dumps(H))
    assert stored.interval(0.8) == pytest.approx(H.interval(0.8))
