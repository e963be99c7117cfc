"""Small random data sets in every family give an interval, or a refusal of the design."""

import numpy as np
import pytest
from scipy import special

import confdist as cd
from confdist_toolkit.glm.glm_fit import FAMILIES

MODELS = [(name, link, False) for name, kind in FAMILIES.items() for link in kind.links]
MODELS.append(("binomial", "logit", True))
REFUSALS = "Collinear", "all zeros", "is all 0", "constant within", "strata needs"


@pytest.mark.parametrize("count", [4, pytest.param(60, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("family", "link", "matched"), MODELS)
def test_every_fit_has_a_finite_deviance_and_a_set_around_its_estimate(
    family, link, matched, count
):
    rng, answered = np.random.default_rng(count), 0
    for n in rng.integers(6, 16, size=count):
        x = np.column_stack([np.ones(n), rng.integers(2, size=n), rng.normal(size=n).round(1)])
        mean = np.exp(x @ rng.normal([-0.5, 0, 0]))
        y = rng.poisson(mean) if FAMILIES[family].discrete else rng.gamma(2, mean)
        y = rng.random(n) < special.expit(np.log(mean)) if family == "binomial" else y
        try:
            fit = cd.glm_arrays(x, y, family, link, strata=np.arange(n) // 4 if matched else None)
        except ValueError as error:
            assert any(cause in str(error) for cause in REFUSALS)
            continue
        answered += 1
        assert fit.deviance >= 0 and (fit.loglik <= 1e-6 or not fit.family.discrete)
        (low, high), estimate = fit.confidence("x1", "r").interval(), fit.estimates["x1"]
        assert low <= estimate <= high or (np.isnan(estimate) and high - low == np.inf)
    assert answered >= count / 2
