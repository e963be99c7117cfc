"""The default weight of a likelihood source: its expected information near the prior's median."""

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.linalg import dot, solve_definite
from confdist.distribution import Distribution
from confdist.likelihood.profile import Profile

_WEIGHT_CLIP = 3.0
# Towards a bound, the information in a log or logit dies away and only rounding is left.
_LOG_REACH = 5.0


def weight_point(profile: Profile, at: Array | float) -> Array:
    """`at`, moved to within 3 standard errors of each estimate, on the interest's own scale."""
    chart, support = profile.interest.chart, profile.interest.support
    centre = chart.inverse(profile.estimate)
    reach = _WEIGHT_CLIP * profile.se / np.exp(chart.log_slope(centre))
    if np.isfinite(chart.forward(np.array([-np.inf, np.inf]))).any():
        reach = np.minimum(reach, _LOG_REACH)
    return np.clip(at, chart.forward(centre - reach), chart.forward(centre + reach)).clip(*support)


def expected_se(profile: Profile, theta: Array) -> Array:
    """The interest's standard error by the expected information at θ."""
    gradient = profile.interest.gradient(theta)
    information = profile.model.expected_information(theta)
    return np.sqrt(dot(gradient, solve_definite(information, gradient)[0]))


def spread(profile: Profile, at: Array) -> Array:
    """For each data set, the standard error by the expected information with ψ held at `at`."""
    at = np.where(profile.regular, weight_point(profile, at), at)
    theta = profile.at(at.clip(*profile.interest.support)).optimum.theta
    return expected_se(profile, np.where(profile.regular[:, None], theta, profile.model.start))


def spreads_with_prior(profile: Profile, prior: Distribution) -> Array:
    """Rows: the prior's spread and each data set's, where `combine` would measure them."""
    at = np.full(len(profile.estimate), prior.median())
    return np.array([np.full(len(at), prior.spread(at[0])), spread(profile, at)])
