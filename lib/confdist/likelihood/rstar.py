"""The likelihood root r, and the corrections that make it r*.

Every correction has the form N/r, where N vanishes at the estimate: N = log(q/r) for r*.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.linalg import dot, pick, solve_definite, solve_general
from confdist._numerics.newton import Optimum, Status
from confdist.likelihood.interest import Interest
from confdist.likelihood.model import Canonical, Model

# N/r is 0/0 at the estimate, so within this many standard errors of it we interpolate.
BRIDGE = 0.05
_NODES = np.array([-2.0, -1.0, 1.0, 2.0])


class Point(NamedTuple):
    """Constrained fits at values of ψ. r has the sign of ψ̂ − ψ."""

    psi: Array
    optimum: Optimum
    r: Array


#: The numerator N of a correction.
Term = Callable[["Profile", Point], Array]


class Profile:
    """The profile likelihood of one interest, for a batch of fitted data sets.

    `fallback` is a regular θ to start from where the estimate is of no help.
    """

    def __init__(
        self,
        model: Model,
        y: Array,
        mle: Optimum,
        interest: Interest,
        fallback: Array | None = None,
    ) -> None:
        self.model, self.y, self.mle, self.interest = model, y, mle, interest
        self.fallback = model.start[None] if fallback is None else fallback
        self.regular = mle.status == Status.REGULAR
        self.estimate = interest.value(mle.theta)
        gradient = interest.gradient(mle.theta)
        self.length = np.sqrt(dot(gradient, gradient))
        self.normal = gradient / self.length[:, None]
        self.direction = solve_definite(mle.information, self.normal)[0]
        #: The variance of θ̂ along the interest's unit normal.
        self.variance = dot(self.normal, self.direction)
        self.se = np.where(self.regular, self.length * np.sqrt(self.variance), np.nan)
        self._bridges: dict[tuple[Term, ...], tuple[Array, Array]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """φ is a closure, which cannot be pickled. It is made again when needed."""
        return {name: value for name, value in vars(self).items() if name != "phi"}

    @property
    def ray(self) -> Array:
        """The first-order move of the constrained estimate as ψ grows by one standard error."""
        return self.direction / np.sqrt(self.variance)[:, None]

    @cached_property
    def phi(self) -> Canonical:
        return self.model.canonical(self.mle.theta, self.y)

    @cached_property
    def phi_hat(self) -> tuple[Array, Array, Array]:
        """φ, its Jacobian and the log determinant of that, at the estimate."""
        phi, jacobian = self.phi(self.mle.theta)
        log_det = np.linalg.slogdet(jacobian)[1]
        # It should be about as large as the information. If not, the model is not regular here.
        return phi, jacobian, np.where(log_det > self.mle.log_det - 20, log_det, np.nan)

    def take(self, rows: Rows) -> Profile:
        if len(self.estimate) == 1:
            return self
        return Profile(
            self.model, self.y[rows], self.mle.take(rows), self.interest, pick(self.fallback, rows)
        )

    @cached_property
    def remaining(self) -> list[tuple[Rows, Profile]]:
        """The profiles that are left for rows in which only nuisance parameters are infinite."""
        edge, found = np.flatnonzero(self.mle.status == Status.EDGE), []
        for limit in self.model.limits(self.mle.theta[edge], self.y[edge]) if edge.size else ():
            if not self.interest.depends_on(limit.lost, self.model.start):
                rows, interest = edge[limit.rows], self.interest.on_plane(limit.origin, limit.basis)
                mle = limit.model.fit(limit.y, (self.mle.theta[rows] - limit.origin) @ limit.basis)
                found.append((rows, Profile(limit.model, limit.y, mle, interest)))
        return found

    def at(self, psi: Array, start: Array | None = None) -> Point:
        """Fit with the interest held at `psi`, from `start` or from the first-order guess."""
        model, interest = self.model, self.interest
        optimum = model.fit_at(
            self.y, self._first_guess(psi) if start is None else start, interest, psi
        )
        if start is None and (rows := np.flatnonzero(optimum.status == Status.FAILED)).size:
            level = np.broadcast_to(psi, len(optimum.status))[rows]
            start = interest.nearest(pick(self.fallback, rows), level)
            optimum.put(rows, model.fit_at(pick(self.y, rows), start, interest, level))
        drop = self.mle.loglik - optimum.loglik
        drop = np.where(drop < np.where(self.regular, 0, 1e-9 + self.model.plateau / 10), 0, drop)
        return Point(psi, optimum, np.copysign(np.sqrt(2 * drop), self.estimate - psi))

    def corrections(self, point: Point, terms: Sequence[Term]) -> Array:
        """Rows: r, then N/r for each term, all smooth through the estimate. NaN where undefined."""
        values = self._unbridged(point, terms)
        rows = np.flatnonzero((np.abs(point.r) < 2 * BRIDGE) & self.regular)
        if not rows.size:
            return values
        near = self.take(rows)
        key = tuple(terms)
        if key not in near._bridges:
            near._bridges[key] = near._bridge(terms)
        nodes, known = near._bridges[key]
        offset = pick(point.psi, rows) - near.estimate
        bridged = dot(known, lagrange_weights(nodes, offset))
        bridged[0] *= offset
        inside = (nodes[:, 1] <= offset) & (offset <= nodes[:, 2])
        values[1:, rows[np.abs(point.r[rows]) < 1e-4]] = np.nan
        values[:, rows[inside]] = bridged[:, inside]
        return values

    def _unbridged(self, point: Point, terms: Sequence[Term]) -> Array:
        exists = self.regular & (point.optimum.status == Status.REGULAR)
        divisor = np.where(exists, point.r, np.nan)
        return np.array([point.r, *(term(self, point) / divisor for term in terms)])

    def _bridge(self, terms: Sequence[Term]) -> tuple[Array, Array]:
        """Four offsets from each estimate, with r/offset and the corrections there.

        They close in on the estimate until r is nearly linear, and the corrections tame.
        """
        count = len(self.estimate)
        offsets, known = np.full((count, 4), np.nan), np.full((1 + len(terms), count, 4), np.nan)
        rows = np.arange(count)
        for width in BRIDGE / 5.0 ** np.arange(4):
            copies = self.take(np.repeat(rows, 4))
            distance = np.tile(width * _NODES, len(rows))
            start = copies.mle.theta + distance[:, None] * copies.ray
            psi = self.interest.value(start)
            values = copies._unbridged(copies.at(psi, start), terms)
            offset = psi - copies.estimate
            straight = np.abs(np.array([-values[0], offset / copies.se]) / distance - 1) < 0.1
            good = straight.all(axis=0).reshape(-1, 4).all(axis=1)
            # Narrower still would do more harm through rounding than good.
            if width > BRIDGE / 10:
                good &= ~(np.ptp(values[1:].reshape(-1, len(rows), 4), axis=2) > 0.2).any(axis=0)
            values[0] /= offset
            offsets[rows[good]] = offset.reshape(-1, 4)[good]
            known[:, rows[good]] = values.reshape(len(values), -1, 4)[:, good]
            rows = rows[~good]
            if not rows.size:
                break
        return offsets, known

    def _first_guess(self, psi: Array) -> Array:
        interest, theta, direction = self.interest, self.mle.theta, self.direction
        if interest.is_ratio:
            normal = interest.normal_at(theta, psi)
            shape = (max(len(theta), len(psi)), *self.mle.information.shape[1:])
            information = np.broadcast_to(self.mle.information, shape)
            direction = solve_definite(information, np.broadcast_to(normal, shape[:2]))[0]
        if not self.regular.all():
            regular, fallback = self.regular[:, None], self.fallback
            theta = np.where(regular, theta, fallback)
            direction = np.where(regular, direction, interest.normal_at(fallback, psi))
        return interest.project(theta, psi, direction)


def frequentist(profile: Profile, point: Point) -> Array:
    """log(q_F / r), with q_F = |φ̂ − φ̃, φ̃_λ| / |φ̂_θ| · (|ĵ| / |j̃_λλ|)^½."""
    mle, tilde = profile.mle, point.optimum
    if profile.model.natural:
        log_ratio = _log_volume(profile, point, mle.theta - tilde.theta)
    else:
        phi, jacobian = profile.phi(tilde.theta)
        log_ratio = _log_volume(profile, point, profile.phi_hat[0] - phi, jacobian)
    return log_ratio + (mle.log_det - tilde.log_det) / 2 - np.log(np.abs(point.r))


def nuisance(profile: Profile, point: Point) -> Array:
    """The part of log(q_F / r) that is due to nuisance parameters: log C.

    C = |ℓ_λ;λ̂| / (|ĵ_λλ| |j̃_λλ|)^½, and ℓ_p − log C is the modified profile log-likelihood.
    """
    mle, tilde = profile.mle, point.optimum
    if profile.model.natural:
        log_ratio = _log_volume(profile, point, profile.direction)
    else:
        moved = np.einsum("bij,bj->bi", profile.phi_hat[1], profile.direction)
        log_ratio = _log_volume(profile, point, moved, profile.phi(tilde.theta)[1])
    return log_ratio + (mle.log_det - np.log(profile.variance) - tilde.log_det) / 2


def bayesian(log_prior: Callable[[Profile, Optimum], Array]) -> Term:
    return partial(_bayesian, log_prior)


def _bayesian(
    log_prior: Callable[[Profile, Optimum], Array], profile: Profile, point: Point
) -> Array:
    """log(q_B / r), with q_B = ℓ′_p · (|j̃_λλ| / |ĵ|)^½ · π̂ / π̃."""
    mle, tilde = profile.mle, point.optimum
    log_q = np.log(tilde.slope) + (tilde.log_det - mle.log_det) / 2
    log_q += log_prior(profile, mle) - log_prior(profile, tilde)
    return log_q - np.log(np.abs(point.r))


def continuity(step: float, profile: Profile, point: Point) -> Array:
    """log(q_F / r) for the tail P(T ≥ t) of a lattice statistic, or P(T ≤ t) if `step` < 0."""
    tilt = step * (profile.estimate - point.psi)
    size = np.abs(tilt)
    return frequentist(profile, point) + np.log(-np.expm1(-size) / size) + np.maximum(-tilt, 0)


def lagrange_weights(nodes: Array, x: Array) -> Array:
    """The weights that interpolate at each x by the polynomial through its row of `nodes`."""
    same = np.eye(nodes.shape[1], dtype=bool)
    gaps = nodes[:, :, None] - nodes[:, None] + same
    return np.where(same, 1, (x[:, None] - nodes)[:, None] / gaps).prod(axis=2)


def _log_volume(
    profile: Profile, point: Point, column: Array, jacobian: Array | None = None
) -> Array:
    """log of |column, φ̃_λ| / |φ̂_θ|. No Jacobian means that φ = θ."""
    theta = point.optimum.theta
    normal = profile.interest.normal_at(theta, point.psi)
    if jacobian is None:
        return np.log(np.abs(dot(normal, column)))
    solution, log_det = solve_general(jacobian, np.broadcast_to(column, theta.shape))
    return np.log(np.abs(dot(normal, solution))) + log_det - profile.phi_hat[2]
