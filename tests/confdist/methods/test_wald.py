"""Wald's distribution is the normal approximation, with what falls out of range on the bound."""

import numpy as np
import pytest
from scipy import stats

import confdist as cd


def test_a_proportion_has_the_textbook_normal_and_weighs_as_data():
    fit, p = cd.proportion(1, 12).fit, 1 / 12
    H, normal = fit.confidence(*fit.estimates, "wald"), stats.norm(p, np.sqrt(p * (1 - p) / 12))
    assert H.interval() == pytest.approx((0, normal.ppf(0.975)))
    assert H.interval().status == ("bound", "limit")
    assert H.cdf([-0.01, 0, 0.2]) == pytest.approx([0, *normal.cdf([0, 0.2])])
    assert H.spread(0.5) == pytest.approx(normal.std())
    assert H.role < cd.normal(0, 1).role
