"""Refuse a posterior that is improper, or that r*_B would get badly wrong."""

import math

import numpy as np

from confdist._numerics.arrays import Array, Function
from confdist.likelihood.curve import Curve
from confdist.likelihood.interest import Curved, Ratio
from confdist.likelihood.profile import Profile
from confdist.likelihood.rstar import LogPrior
from confdist.tuning import SURE_SIGN

#: The prior's support is probed so many standard errors along each parameter.
_PROBES = np.outer([-1, 1], [1, 2, 3, 3.5]).reshape(-1, 1)
#: A log-likelihood this far below its maximum leaves a tail of about 1e-4.
_OUT_OF_REACH = 7.0
#: A tail is followed at these multiples of a standard error, or fractions of the way to a bound.
_STEPS = 10.0 ** np.arange(0.5, 4.1, 0.5)
#: Beyond this r, the likelihood is too small for any prior to matter.
_REMOTE = 12
#: A tail whose mass falls more slowly than this power of the distance is taken to diverge.
_SLOWEST_POWER = 0.15


def check_support(profile: Profile, density: Function) -> None:
    """Raise if the prior is 0 somewhere that the data allow, since r*_B cannot see that edge."""
    model, (low, high) = profile.model, profile.interest.support
    near, information, _ = profile.regular_point
    basis = model.coordinates.basis
    rays = basis @ np.linalg.pinv(information[0], hermitian=True)
    rays /= np.sqrt(np.abs((rays * basis).sum(axis=1)))[:, None]
    probes = near + np.vstack([np.zeros(len(basis)), np.kron(_PROBES, rays)])
    values = profile.interest.value(probes[1:])
    excluded = ~np.isfinite(density(probes)) & np.append(True, ~((values < low) | (values > high)))
    if excluded.any():
        drops = profile.mle.loglik - model.evaluate(probes[excluded], profile.y)[0]
        if (drops < _OUT_OF_REACH).any():
            raise ValueError(
                "prior must return a finite log density wherever the likelihood has weight, but "
                "it is 0 or undefined near the estimate. For a bounded prior on the interest, use "
                "combine([prior, fit.confidence(interest)]); or give the model those bounds."
            )


def check_denominator(profile: Profile) -> None:
    """Raise for a ratio whose denominator may have either sign: its mass lies on both sides."""
    interest, mle = profile.interest, profile.mle
    if isinstance(interest, Ratio) and profile.regular[0]:
        slope, constant = interest.bottom[:-1], interest.bottom[-1]
        se = np.sqrt(slope @ np.linalg.solve(mle.information[0], slope))
        signed = interest.outer.inverse(np.array(interest.support[0])) < 0
        if signed and abs(mle.theta[0] @ slope + constant) < SURE_SIGN * se:
            raise ValueError(
                f"The denominator of {interest.name} may have either sign, so its posterior has "
                "two parts, and r*_B gives only one. Use confidence(...).confidence_set()."
            )


def surely_proper(profile: Profile, density: Function | None) -> bool:
    """Whether the flat posterior is known to be proper, and the prior does not climb in a tail."""
    if density is None or not (profile.model.flat_is_proper and profile.regular[0]):
        return density is None and profile.model.flat_is_proper
    distances = np.concatenate([[0], -_STEPS, _STEPS])[:, None]
    heights = density(profile.mle.theta + distances * profile.ray)
    return bool((heights < heights[0] + _OUT_OF_REACH).all())


def check_proper(curve: Curve, log_prior: LogPrior) -> None:
    """Raise if Laplace's marginal (Tierney and Kadane, 1986) does not die away on either side.

    It is judged at fixed points, of which some may have no fit.
    """
    profile, centre = curve.profile, curve.center
    for side, limit in zip((-1, 1), curve.support, strict=True):
        if math.isinf(limit):
            distance = curve.scale * _STEPS
            psi = centre + side * distance
        elif isinstance(profile.interest, Curved):
            continue  # Its level sets collapse at the bound, and the approximation fails there.
        else:
            distance = abs(limit - centre) / _STEPS
            psi = limit - side * distance
        if not curve.falls_to(_REMOTE, psi[-1]) and _diverges(curve, log_prior, psi, distance):
            raise ValueError(
                f"The posterior is improper: its mass appears to diverge as {curve.name} tends "
                f"to {limit:g}. Give a proper prior, or use confidence()."
            )


def _diverges(curve: Curve, log_prior: LogPrior, psi: Array, distance: Array) -> bool:
    """Whether the mass per unit of log distance fails to fall away."""
    profile, fits = curve.profile, curve.constrained(psi).optimum
    rows = np.flatnonzero(np.isfinite(fits.loglik + fits.log_det))
    if len(rows) < 3:
        return False
    fits, distance = fits.take(rows), distance[rows]
    steepness = np.linalg.norm(profile.interest.gradient(fits.theta), axis=1)
    volume = log_prior(profile, fits) - fits.log_det / 2 + np.log(distance / steepness)
    falls, slopes = np.diff([fits.loglik, volume]) / np.abs(np.diff(np.log(distance)))
    # A likelihood whose fall has halved in one step is levelling off, and will soon add nothing.
    fall = 0 if abs(falls[-1]) < abs(falls[-2]) / 2 else falls[-1]
    # The median, because the inner slopes have not settled, and rounding can spoil the outer ones.
    return bool(fall + np.median(slopes) > -_SLOWEST_POWER)
