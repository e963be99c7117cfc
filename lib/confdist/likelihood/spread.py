"""The default weight of a likelihood source, from its expected information at a common point."""

import numpy as np

from confdist import tuning
from confdist._numerics.arrays import Array, blocks, quietly
from confdist._numerics.linalg import dot, solve_definite, times
from confdist._numerics.newton import Status
from confdist._numerics.tolerances import HUGE
from confdist.core.distribution import Distribution, Noise
from confdist.likelihood.profile import Profile
from confdist.links.combining import capped, meeting_point

#: The delta method costs two information matrices a parameter, so it stops at this many.
_MOST = 50
#: The step of the delta method, in standard errors.
_STEP = 0.2
#: In a coverage study, the prior's spread is interpolated between this many of the estimates.
_NODES = 33


@quietly
def spread(profile: Profile, psi: float) -> Array:
    """For each data set, the standard error by the expected information with ψ held at `psi`.

    Only the interest's gradient depends on its scale, so the result follows any change of scale.
    """
    model, interest, mle = profile.model, profile.interest, profile.mle
    at = np.full(len(profile.estimate), psi, dtype=float).clip(*interest.support)
    held, regular = profile.at(at).optimum, profile.regular[:, None]
    centre, metric = np.where(regular, mle.theta, profile.fallback), mle.information
    if not regular.all():
        metric = np.where(regular[..., None], metric, model.expected_information(profile.fallback))
    theta = np.where((held.status == Status.FAILED)[:, None], profile.first_guess(at), held.theta)
    move = theta - centre
    if not model.discrete:
        # Move only along the interest: a constrained fit would inflate the dispersion, and the
        # weight would then depend on the normal score that it multiplies.
        along = profile.ray * dot(profile.ray, times(metric, move))[:, None]
        move = np.where(regular, along, move)
    length = np.sqrt(dot(move, times(metric, move)))
    inside = np.where(held.status == Status.REGULAR, 1, 1 - tuning.STEP_INSIDE)
    share = np.minimum(tuning.INFORMATION_RANGE / length, inside)
    gradient = interest.gradient(theta)
    found = _standard_error(profile, centre + np.nan_to_num(share[:, None] * move), gradient)
    if (edge := held.status == Status.EDGE).any() and model.discrete:
        least = tuning.MIN_SPREAD_SHARE * _standard_error(profile, profile.fallback, gradient)
        found = np.where(edge, np.maximum(found, least), found)
    # With no events at all, a ratio's constrained estimate is 0/0, and the data say nothing.
    found[np.isnan(gradient).any(axis=1) & edge] = np.inf
    return found


@quietly
def spread_noise(profile: Profile, exact: bool) -> Noise:
    """For one data set, the noise in `spread`, by the delta method in the nuisance parameters.

    The variance of a log spread is 1/(2ν), which gives ν = n − p in the normal linear model. An
    `exact` law of counts is conditional on what the spread rests on, so that noise does no harm.
    """
    profile = profile.reduced
    model, count, size = profile.model, len(profile.model.y), len(profile.model.start)
    spare = 1.0 if model.discrete else 1 - (size - 1) / count
    if not 1 < size <= _MOST or (exact if model.discrete else spare * count > tuning.AMPLE_DF):
        return Noise()
    theta, information, ray = profile.regular_point
    values, axes = np.linalg.eigh(information[0])
    axes = (axes / np.sqrt(values)).T
    nuisances = _STEP * (axes - axes @ information[0] @ ray.T * ray)
    points = theta + np.concatenate([nuisances, -nuisances])
    errors = [
        _standard_error(profile, points[rows], profile.interest.gradient(points[rows]))
        for rows in blocks(len(points), count * size)
    ]
    after, before = np.log(np.concatenate(errors)).reshape(2, -1)
    df = float(max(spare / (2 * np.nansum(((after - before) / (2 * _STEP)) ** 2)), 1))
    bias = min(tuning.MAX_COUNT_BIAS, tuning.COUNT_BIAS / df**0.5) if model.discrete else 0.0
    return Noise() if df > tuning.AMPLE_DF else Noise(df, bias)


def spreads_with_prior(profile: Profile, prior: Distribution, observed: bool) -> Array:
    """Rows: the prior's spread and each data set's, as `combine` would find them.

    `observed` takes Wald's standard error. The estimate stands in for the data's median.
    """
    (low, high), count = profile.interest.support, len(profile.estimate)
    at = meeting_point([prior], (max(low, prior.support[0]), min(high, prior.support[1])))
    data = profile.se if observed else spread(profile, at)
    # Data that say nothing still need a weight above 0.
    at_prior = np.array([np.full(count, prior.spread(at)), np.minimum(data, HUGE)])
    own = np.full(count, np.nan)
    if profile.regular.any():
        estimates = profile.estimate[profile.regular]
        nodes = np.quantile(estimates, np.linspace(0, 1, _NODES))
        own[profile.regular] = np.interp(estimates, nodes, [prior.spread(x) for x in nodes])
    found = capped(at_prior, np.array([own, profile.se]), np.array([True, False]))
    for rows, remaining in profile.remaining:
        found[:, rows] = spreads_with_prior(remaining, prior, observed)
    return found


def _standard_error(profile: Profile, theta: Array, gradient: Array) -> Array:
    information = profile.model.expected_information(theta)
    return np.sqrt(dot(gradient, solve_definite(information, gradient)[0]))
