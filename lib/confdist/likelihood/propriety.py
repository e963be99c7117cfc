"""Refuse a posterior that is improper, or that r*_B would get badly wrong."""

from collections.abc import Callable

import numpy as np

from confdist._numerics.arrays import Array
from confdist.likelihood.curve import Curve
from confdist.likelihood.interest import Ratio
from confdist.likelihood.rstar import Profile

# A log-likelihood this far below its maximum leaves a tail of about 1e-4.
_OUT_OF_REACH = 7.0


def check_support(profile: Profile, log_prior: Callable[[Array], Array], near: Array) -> None:
    """Raise if the prior is 0 somewhere that the data allow, since r*_B cannot see that edge."""
    model, interest = profile.model, profile.interest
    basis = model.coordinates.basis
    information = (
        profile.mle.information if profile.regular[0] else model.expected_information(near)
    )
    rays = basis @ np.linalg.pinv(information[0], hermitian=True)
    rays /= np.sqrt(np.abs((rays * basis).sum(axis=1)))[:, None]
    probes = near + np.vstack(
        [np.zeros(len(basis)), np.kron(np.outer([-1, 1], [1, 2, 3, 3.5]).reshape(-1, 1), rays)]
    )
    excluded = ~np.isfinite(log_prior(probes))
    if interest.truncated:
        excluded[1:] &= interest.value(probes[1:]) > interest.support[0]
    if excluded.any():
        drops = profile.mle.loglik - model.evaluate(probes[excluded], profile.y)[0]
        if (drops < _OUT_OF_REACH).any():
            raise ValueError(
                "prior must return a finite log density wherever the likelihood has weight, but "
                "it is 0 or undefined near the estimate. For a bounded prior on the interest, use "
                "combine([prior, fit.confidence(interest)]); in cd.fit, declare the same bounds."
            )


def check_denominator(profile: Profile) -> None:
    """Raise for a ratio whose denominator may have either sign: its mass lies on both sides."""
    interest, mle = profile.interest, profile.mle
    if isinstance(interest, Ratio) and interest.bottom is not None and profile.regular[0]:
        slope, constant = interest.bottom[:-1], interest.bottom[-1]
        se = np.sqrt(slope @ np.linalg.solve(mle.information[0], slope))
        if abs(mle.theta[0] @ slope + constant) < 2.58 * se:
            raise ValueError(
                f"The denominator of {interest.name} may have either sign, so its posterior has "
                "two parts, and r*_B gives only one. Use confidence(...).confidence_set()."
            )


def check_proper(curve: Curve, log_prior: Callable[[Array], Array]) -> None:
    """Raise if, far out on either side, Laplace's marginal has a mass that does not die away."""
    path = curve.path
    for front in path.fronts:
        for _ in range(8):
            if not (front.end or abs(front.r) > 12 or front.failures > 2):
                path.extend([front])
        remote = abs(front.psi - path.origin) > 1e3 * path.scale
        # A curved interest's level sets collapse at its bound, and Laplace's marginal fails there.
        at_bound = 0 < abs(front.psi - front.bound) < path.scale / 10
        if not (remote or (path.interest.flat and (at_bound or front.failures))):
            continue
        limit = front.bound
        distance = np.abs(path.psi - (limit if np.isfinite(limit) else path.origin))
        # Beyond a million standard errors, numerical derivatives are mostly rounding.
        trusted = np.isfinite(path.correction) & (np.abs(np.log10(distance / path.scale)) < 6)
        nodes = np.flatnonzero(trusted)[:: front.sign][-2:]
        psi, theta, distance = path.psi[nodes], path.guides[nodes], distance[nodes]
        if len(psi) < 2 or front.sign * (psi[0] - path.origin) < 0:
            continue
        optimum = path.profile.at(psi, theta).optimum
        steepness = np.linalg.norm(path.interest.gradient(optimum.theta), axis=1)
        log_density = optimum.loglik + log_prior(optimum.theta) - optimum.log_det / 2
        # The mass per unit of log distance, from the estimate or to a bound.
        log_mass = log_density + np.log(distance / steepness)
        if (np.diff(log_mass) > -0.15 * np.abs(np.diff(np.log(distance)))).all():
            raise ValueError(
                f"The posterior is improper: its mass appears to diverge as {curve.name} tends to "
                f"{limit:g}. Give a proper prior, or use confidence()."
            )
