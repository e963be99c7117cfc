"""The corrections that turn the likelihood root r into r*.

Each has the form N/r, where N vanishes at the estimate: N = log(q/r) for r* (Barndorff-Nielsen,
1986). The formulas for q_F and q_B are those of Reid's (2008) slides.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from confdist._numerics.arrays import Array, pick
from confdist._numerics.linalg import dot, lagrange_weights, solve_general, times
from confdist._numerics.newton import Optimum, Status
from confdist.likelihood.profile import Point, Profile

#: The numerator N of a correction.
Term = Callable[[Profile, Point], Array]
#: Gives r and its correction, so that the normal score is −r − correction.
Rule = Callable[[Profile, Point], tuple[Array, Array]]
#: The log prior density in θ at a batch of fits.
LogPrior = Callable[[Profile, Optimum], Array]

# N/r is 0/0 at the estimate. It is interpolated across a bridge this many standard errors wide,
# or a narrower one if that is not level. The narrowest two would lose more to rounding than gain.
_WIDTHS = 0.05 / 5.0 ** np.arange(4)
_PIERS = np.array([-2.0, -1.0, 1.0, 2.0])
#: Across a level bridge, r is linear to within this share, and a correction changes less than this.
_STRAIGHT, _LEVEL = 0.1, 0.2
#: With no bridge, N/r is mostly rounding at an r below this.
_HOPELESS = 1e-4


def uncorrected(profile: Profile, point: Point) -> tuple[Array, Array]:
    return corrections(profile, point, [])[0], np.zeros(len(point.r))


def corrected(term: Term) -> Rule:
    return partial(_corrected, term)


def _corrected(term: Term, profile: Profile, point: Point) -> tuple[Array, Array]:
    r, correction = corrections(profile, point, [term])
    return r, correction


def frequentist(profile: Profile, point: Point) -> Array:
    """log(q_F / r), with q_F = |φ̂ − φ̃, φ̃_λ| / |φ̂_θ| · (|ĵ| / |j̃_λλ|)^½."""
    (gap, _, normal, log_ratio), tilde = _in_phi(profile, point), point.optimum
    log_ratio = log_ratio + np.log(np.abs(dot(normal, gap) / point.r))
    return log_ratio + (profile.mle.log_det - tilde.log_det) / 2


def nuisance(profile: Profile, point: Point) -> Array:
    """The part of log(q_F / r) that is due to nuisance parameters: log C (Pierce and Peters, 1992).

    C = |ℓ_λ;λ̂| / (|ĵ_λλ| |j̃_λλ|)^½, and ℓ_p − log C is the modified profile log-likelihood.
    """
    (_, direction, normal, log_ratio), tilde = _in_phi(profile, point), point.optimum
    log_ratio = log_ratio + np.log(np.abs(dot(normal, direction)))
    return log_ratio + (profile.mle.log_det - np.log(profile.variance) - tilde.log_det) / 2


def bayesian(log_prior: LogPrior) -> Term:
    return partial(_bayesian, log_prior)


def _bayesian(log_prior: LogPrior, profile: Profile, point: Point) -> Array:
    """log(q_B / r), with q_B = ℓ′_p · (|j̃_λλ| / |ĵ|)^½ · π̂ / π̃."""
    mle, tilde = profile.mle, point.optimum
    log_q = np.log(tilde.slope) + (tilde.log_det - mle.log_det) / 2
    log_q += log_prior(profile, mle) - log_prior(profile, tilde)
    return log_q - np.log(np.abs(point.r))


def corrections(profile: Profile, point: Point, terms: Sequence[Term]) -> Array:
    """Rows: r, then N/r for each term, all smooth through the estimate. NaN where undefined."""
    values = quotients(profile, point, terms)
    # A batch of data sets serves a simulation, which needs no smoothness and few digits.
    single = len(profile.estimate) == 1
    rows = np.flatnonzero((np.abs(point.r) < 2 * _WIDTHS[0 if single else 2]) & profile.regular)
    if not rows.size:
        return values
    near = profile.take(rows)
    key = tuple(terms)
    if key not in near.memo:
        near.memo[key] = _bridge(near, terms)
    piers, known = near.memo[key]
    offset = pick(point.psi, rows) - near.estimate
    bridged = dot(known, lagrange_weights(piers, offset))
    bridged[0] *= offset
    inside = (piers[:, 1] <= offset) & (offset <= piers[:, 2])
    values[1:, rows[np.abs(point.r[rows]) < _HOPELESS]] = np.nan
    values[:, rows[inside]] = bridged[:, inside]
    return values


def quotients(profile: Profile, point: Point, terms: Sequence[Term]) -> Array:
    exists = profile.regular & (point.optimum.status == Status.REGULAR)
    divisor = np.where(exists, point.r, np.nan)
    return np.array([point.r, *(term(profile, point) / divisor for term in terms)])


def _bridge(profile: Profile, terms: Sequence[Term]) -> tuple[Array, Array]:
    """Four offsets from each estimate, with r/offset and the corrections there."""
    count = len(profile.estimate)
    offsets, known = np.full((count, 4), np.nan), np.full((1 + len(terms), count, 4), np.nan)
    rows = np.arange(count)
    for width in _WIDTHS:
        copies, point = profile.beside(rows, width * _PIERS)
        values, offset = quotients(copies, point, terms), point.psi - copies.estimate
        stretch = np.array([-values[0], offset / copies.se]).reshape(2, -1, 4) / (width * _PIERS)
        good = (np.abs(stretch - 1) < _STRAIGHT).all(axis=(0, 2))
        values[0] /= offset
        values = values.reshape(len(values), -1, 4)
        if width > _WIDTHS[2]:
            good &= ~(np.ptp(values[1:], axis=2) > _LEVEL).any(axis=0)
        offsets[rows[good]], known[:, rows[good]] = offset.reshape(-1, 4)[good], values[:, good]
        rows = rows[~good]
        if not rows.size:
            break
    return offsets, known


def _in_phi(profile: Profile, point: Point) -> tuple[Array, Array, Array, Array]:
    """φ̂ − φ̃, the profile's direction and the level set's normal in φ, and log |φ̃_θ| / |φ̂_θ|.

    With that normal n, a determinant |v, φ̃_λ| is |n·v| |φ̃_θ|. They are kept for the next term.
    """
    theta = point.optimum.theta
    if profile.memo.get("phi", (None,))[0] is not point:
        normal = profile.interest.normal_at(theta, point.psi)
        found = profile.mle.theta - theta, profile.direction, normal, np.zeros(1)
        if not profile.model.natural:
            (phi, jacobian), (phi_hat, jacobian_hat, log_det_hat) = (
                profile.phi(theta),
                profile.phi_hat,
            )
            normal, log_det = solve_general(jacobian.mT, np.broadcast_to(normal, theta.shape))
            direction = times(jacobian_hat, profile.direction)
            found = phi_hat - phi, direction, normal, log_det - log_det_hat
        profile.memo["phi"] = point, found
    return profile.memo["phi"][1]
