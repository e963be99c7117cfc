"""The corrections that turn the likelihood root r into r*.

Each has the form N/r, where N vanishes at the estimate: N = log(q/r) for r* (Barndorff-Nielsen,
1986). The formulas for q_F and q_B are those of Reid's (2008) slides. A hat marks the estimate, and
a tilde the constrained estimate. λ is the nuisance parameter, and j the observed information.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from confdist._numerics.arrays import Array, pick
from confdist._numerics.linalg import dot, lagrange_weights, solve_definite, solve_general, times
from confdist._numerics.newton import Optimum, Status
from confdist.likelihood.interest import Linear
from confdist.likelihood.profile import Point, Profile

#: The numerator N of a correction.
Term = Callable[[Profile, Point], Array]
#: Gives r and its correction, so that the normal score is −r − correction.
Rule = Callable[[Profile, Point], Array | tuple[Array, Array]]
#: The log prior density in θ at a batch of fits.
LogPrior = Callable[[Profile, Optimum], Array]

#: N/r is 0/0 at the estimate, so it is interpolated across a gap of so many standard errors. The
#: first that is smooth is used. The last two would lose more to rounding than they gain.
_GAPS = 0.05 / 5.0 ** np.arange(4)
#: The nodes of that interpolation, as multiples of the gap.
_NODES = np.array([-2.0, -1.0, 1.0, 2.0])
#: Across a smooth gap, r is linear to within this share, and a correction changes less than this.
_STRAIGHT, _LEVEL = 0.1, 0.2
#: With no smooth gap, N/r is mostly rounding error at an r below this.
_TOO_SMALL = 1e-4


def frequentist(profile: Profile, point: Point) -> Array:
    """log(q_F / r), with q_F = |φ̂ − φ̃, φ̃_λ| / |φ̂_θ| · (|ĵ| / |j̃_λλ|)^½."""
    difference, _, normal, log_jacobians = _in_phi(profile, point)
    log_determinants = log_jacobians + np.log(np.abs(dot(normal, difference)))
    log_q = log_determinants + (profile.mle.log_det - point.optimum.log_det) / 2
    return log_q - np.log(np.abs(point.r))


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


def matching(profile: Profile, optimum: Optimum) -> Array:
    """The log of the matching prior i_ψψ·λ^½ (Tibshirani, 1989), at a batch of fits.

    In the natural parameters of an exponential family, that prior is (|j| |j_λλ|)^½.
    """
    if not (profile.model.natural and isinstance(profile.interest, Linear)):
        raise ValueError(
            'No formula is known for prior="matching" here: it needs natural parameters with no '
            "bounds, as in a logit or Poisson regression, and an interest that depends on one "
            "linear combination of them. Pass a log density as the prior, or use confidence()."
        )
    if optimum is profile.mle:  # There |j_λλ| is |j| times the variance of the interest.
        return optimum.log_det + np.log(profile.variance) / 2
    log_det_whole = solve_definite(optimum.information, optimum.theta)[1]
    return (log_det_whole + optimum.log_det) / 2


def uncorrected(profile: Profile, point: Point) -> tuple[Array, Array]:
    return corrections(profile, point, [])[0], np.zeros(len(point.r))


def corrected(term: Term) -> Rule:
    return partial(corrections, terms=[term])


def corrections(profile: Profile, point: Point, terms: Sequence[Term]) -> Array:
    """Rows: r, then N/r for each term, all smooth through the estimate. NaN where undefined."""
    values = quotients(profile, point, terms)
    # A batch of data sets serves a simulation, which needs no smoothness and few digits.
    single = len(profile.estimate) == 1
    rows = np.flatnonzero((np.abs(point.r) < 2 * _GAPS[0 if single else 2]) & profile.regular)
    if not rows.size:
        return values
    near = profile.take(rows)
    key = tuple(terms)
    if key not in near.memo:
        near.memo[key] = _across_gap(near, terms)
    nodes, known = near.memo[key]
    offset = pick(point.psi, rows) - near.estimate
    interpolated = dot(known, lagrange_weights(nodes, offset))
    interpolated[0] *= offset
    inside = (nodes[:, 1] <= offset) & (offset <= nodes[:, 2])
    values[1:, rows[np.abs(point.r[rows]) < _TOO_SMALL]] = np.nan
    values[:, rows[inside]] = interpolated[:, inside]
    return values


def quotients(profile: Profile, point: Point, terms: Sequence[Term]) -> Array:
    """Rows: r, then N/r for each term, just as computed."""
    exists = profile.regular & (point.optimum.status == Status.REGULAR)
    divisor = np.where(exists, point.r, np.nan)
    return np.array([point.r, *(term(profile, point) / divisor for term in terms)])


def _across_gap(profile: Profile, terms: Sequence[Term]) -> tuple[Array, Array]:
    """Four offsets from each estimate, with r/offset and the corrections there."""
    count = len(profile.estimate)
    offsets, known = np.full((count, 4), np.nan), np.full((1 + len(terms), count, 4), np.nan)
    rows = np.arange(count)
    for gap in _GAPS:
        copies, point = profile.beside(rows, gap * _NODES)
        values, offset = quotients(copies, point, terms), point.psi - copies.estimate
        stretch = np.array([-values[0], offset / copies.se]).reshape(2, -1, 4) / (gap * _NODES)
        good = (np.abs(stretch - 1) < _STRAIGHT).all(axis=(0, 2))
        values[0] /= offset
        values = values.reshape(len(values), -1, 4)
        if gap > _GAPS[2]:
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
            phi, jacobian = profile.phi(theta)
            phi_hat, jacobian_hat, log_det_hat = profile.phi_hat
            normal, log_det = solve_general(jacobian.mT, np.broadcast_to(normal, theta.shape))
            direction = times(jacobian_hat, profile.direction)
            found = phi_hat - phi, direction, normal, log_det - log_det_hat
        profile.memo["phi"] = point, found
    return profile.memo["phi"][1]
