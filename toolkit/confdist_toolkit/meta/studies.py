"""The random-effects model: study i reports y ~ N(x·β, v + τ²), with v known and τ² ≥ 0.

Given τ², β comes from weighted least squares, so every fit is a search over τ² alone. In those
sums the studies run along the first axis, which keeps NumPy's inner loops long when they are few.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeGuard

import numpy as np
from scipy.special import chdtr, chdtrc, gammaincinv

from confdist._numerics.arrays import IN_CACHE, Array, Mask, Rows, blocks
from confdist._numerics.linalg import dot, solve_definite
from confdist._numerics.newton import Optimum, Status, maximise
from confdist._numerics.roots import find_roots
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Interest, Linear
from confdist.likelihood.working import Canonical
from confdist.tuning import PLAUSIBLE
from confdist_toolkit.extensions.direct import Direct, involved, only
from confdist_toolkit.extensions.exact import ExactLaw

#: Values of τ², in working units, to start a search from.
_TRIALS = 4.0 ** np.arange(-4, 8)
#: The relative error in v + τ² at which a search stops.
SETTLED = 1e-9
#: The scan for peaks multiplies the least v + τ² by this. A peak is wider, or else very shallow.
_SCAN_RATIO = 1.6


class Studies(Direct):
    """θ is β on orthonormal columns `design`, then τ². All are in units of a typical study's SD."""

    prefers_exact = True

    def __init__(self, y: Array, se: Array, design: Array, names: Sequence[str]) -> None:
        self.y, self.se, self.df = y, se, len(y) - len(names)
        self.averages = design.mean(axis=0)
        self.design, triangle = np.linalg.qr(design)
        self._offset = y - regress(design, y, se**-2).residuals
        plain = regress(design, y, np.ones(len(y))).residuals
        # Residuals this small beside the estimates are rounding.
        self.fits_exactly = np.abs(plain).max() <= 1e-13 * np.abs(y).max()
        self._unit = float(np.hypot(np.median(se), np.median(np.abs(plain))))
        self.v = (se / self._unit) ** 2
        basis = np.diag(np.full(len(names) + 1, self._unit**2))
        basis[:-1, :-1] = np.linalg.inv(triangle) * self._unit
        origin = np.append(np.linalg.solve(triangle, self._offset @ self.design), 0)
        self.coordinates = Coordinates((*names, "tau2"), origin, basis)
        self.start = np.append(np.zeros(len(names)), 0.5)
        self.box = np.outer([-np.inf, np.inf], np.ones(len(self.start)))
        self.box[0, -1] = 0
        self.flat_is_proper = self.df > 2

    def loglik(self, theta: Array, y: Array) -> Array:
        return self._pieces(theta, y)[0]

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        loglik, weights, pulls = self._pieces(theta, y)
        gradient = np.vstack([self.design.T @ pulls, (pulls**2 - weights).sum(axis=0) / 2]).T
        information = self._information(np.broadcast_to(weights, pulls.shape))
        information[:, -1, :-1] = information[:, :-1, -1] = (weights * pulls).T @ self.design
        information[:, -1, -1] = (weights * (pulls**2 - weights / 2)).sum(axis=0)
        return loglik, gradient, information

    def expected_information(self, theta: Array) -> Array:
        return self._information(self._weights(theta))

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        """Skovgaard's (1996) φ, the covariance of ℓ(θ) with the gradient at θ̂. See Guolo (2012)."""

        def phi(theta: Array) -> tuple[Array, Array]:
            shift = self.design @ (theta - theta_hat)[:, :-1].T
            weights = np.broadcast_to(self._weights(theta), shift.shape)
            value = np.vstack([self.design.T @ (weights * shift), -weights.sum(axis=0) / 2]).T
            jacobian = self._information(weights)
            jacobian[:, :-1, -1] = -(weights**2 * shift).T @ self.design
            return value, jacobian

        return phi

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        if (theta[:, -1] < -SETTLED).any():
            raise ValueError("Cannot simulate: the true tau2 is negative. Give 0 or more.")
        noise = rng.normal(size=(size, len(self.y))) * np.sqrt(self.v + theta[:, -1:])
        return self._offset + self._unit * (theta[:, :-1] @ self.design.T + noise)

    def edge_estimates(self, mle: Optimum) -> dict[str, float]:
        return {"tau2": 0.0}

    def describe_edge(self, names: str) -> str:
        return "The estimate of 'tau2' is 0, its lower bound."

    def near_bound(self, mle: Optimum, y: Array) -> Mask:
        common = self._given(self._standard(y), self.design, np.zeros(len(y)))
        return mle.loglik - self.loglik(common, y) < PLAUSIBLE

    def best(self, y: Array) -> Array:
        return self._estimate(self._standard(y), self.design)

    def best_at(self, y: Array, interest: Interest, psi: Array) -> Array | None:
        if only(interest, len(self.start) - 1):
            tau2 = np.broadcast_to(interest.level(psi) / interest.top[-2], max(len(y), len(psi)))
            tau2 = np.where(tau2 < -SETTLED, np.nan, tau2.clip(0))
            return self._given(self._standard(y), self.design, tau2)
        if not self.is_effect(interest):
            return None
        normal, level = interest.top[:-2], interest.level(psi)
        held, free = np.outer(level, normal) / (normal @ normal), np.linalg.svd([normal])[2][1:].T
        rest = self._estimate(self._standard(y) - self.design @ held.T, self.design @ free)
        return np.column_stack([held + rest[:, :-1] @ free.T, rest[:, -1]])

    def on_edge(self, theta: Array, interest: Interest | None) -> Mask:
        return (theta[:, -1] == 0) & (not only(interest, len(self.start) - 1))

    def search(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        """Scan τ², moving β to meet the constraint. Then fit from the best, and at τ² = 0."""
        count = max(len(y), len(psi))
        data, psi = self._standard(y), np.broadcast_to(psi, count)
        plane, height = np.eye(len(self.start))[:, :-1], np.full(count, -np.inf)
        inside = np.full((count, len(self.start)), np.nan)
        for tau2 in _TRIALS:
            theta = self._given(data, self.design, np.full(count, tau2))
            theta = interest.project(theta, psi, interest.normal_at(theta, psi) @ plane @ plane.T)
            higher = (loglik := self.loglik(theta, y)) > height
            inside[higher], height[higher] = theta[higher], loglik[higher]
        result = maximise(self, y, np.where(np.isnan(inside), start, inside), interest, psi)
        flat = interest.on_plane(0 * self.start, plane)
        face = maximise(_Homogeneous(self), y, flat.nearest(inside @ plane, psi), flat, psi)
        for theta in result.theta.copy(), face.theta @ plane.T:
            loglik = self.loglik(theta, y)
            higher = ~np.isnan(loglik) & ~(result.loglik >= loglik - SETTLED)
            result.theta[higher], result.loglik[higher] = theta[higher], loglik[higher]
            result.status[higher] = Status.EDGE
        return result

    def _standard(self, y: Array) -> Array:
        """Data sets in working units, a column each."""
        return np.subtract(y.T, self._offset[:, None], order="C") / self._unit

    def _given(self, data: Array, design: Array, tau2: Array) -> Array:
        """θ, with β fitted at each τ²."""
        residuals = regress(design, data, 1 / np.add.outer(self.v, tau2)).residuals
        return np.vstack([design.T @ (data - residuals), tau2]).T

    def variance(self, theta: Array, slopes: Array) -> Array:
        """The variance of slopes · θ̂, were τ² known."""
        vectors = np.broadcast_to(slopes, theta.shape)
        return dot(solve_definite(self.expected_information(theta), vectors)[0], slopes)

    def hartung_knapp(self, y: Array, slopes: Array) -> tuple[Array, Array]:
        """The REML estimate of θ, and Hartung and Knapp's (2001) variance of slopes · θ̂."""
        data = self._standard(y)
        theta = self._estimate(data, self.design, restricted=True)
        return theta, self._q(data, theta[:, -1]) / self.df * self.variance(theta, slopes)

    def exact_law(self, interest: Interest, y: Array) -> ExactLaw | None:
        """For τ², the Q-profile method (Viechtbauer, 2007)."""
        if not only(interest, len(self.start) - 1):
            return None
        chances = partial(self._q_chances, self._standard(y))
        return ExactLaw.linear(interest, interest.top[-2], chances)

    def exceeded(self, chances: Array) -> Array:
        """θ at the values that τ² exceeds with these chances, by the law of the observed Q."""
        data, targets = self._standard(self.y[None]), 2 * gammaincinv(self.df / 2, chances)

        def shortfall(tau2: Array, rows: Rows) -> Array:
            return targets[rows] / self._q(data, tau2) - 1

        # Q is less than the plain sum of squares over τ².
        tau2 = find_roots(shortfall, 0 * targets, np.sum(data**2) / targets, ftol=SETTLED)
        return self._given(data, self.design, tau2)

    def is_effect(self, interest: Interest) -> TypeGuard[Linear]:
        """Whether the interest is a function of one linear combination of β."""
        return isinstance(interest, Linear) and involved(interest)[-1] < len(self.start) - 1

    def _q(self, data: Array, tau2: Array) -> Array:
        """The weighted sum of squared residuals. At the true τ² it is χ² on `df`."""
        weights = 1 / np.add.outer(self.v, tau2)
        return (weights * regress(self.design, data, weights).residuals ** 2).sum(axis=0)

    def _q_chances(self, data: Array, tau2: Array) -> Array:
        q = self._q(data, tau2.clip(0))
        # Identical estimates have Q = 0 at every τ², and still need a finite gradient.
        below = np.maximum(chdtr(self.df, q), np.finfo(float).tiny)
        return np.log([below, np.zeros(len(q)), chdtrc(self.df, q)])

    def _estimate(self, data: Array, design: Array, *, restricted: bool = False) -> Array:
        return self._given(data, design, best_tau2(design, data, self.v, restricted=restricted))

    def _weights(self, theta: Array) -> Array:
        return 1 / np.add.outer(self.v, np.where(theta[:, -1] < -SETTLED, np.nan, theta[:, -1]))

    def _pieces(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        """The log-likelihood, the weights, and the residuals times their weights."""
        weights, residuals = self._weights(theta), self._standard(y) - self.design @ theta[:, :-1].T
        pulls = weights * residuals
        return (np.log(weights) - pulls * residuals).sum(axis=0) / 2, weights, pulls

    def _information(self, weights: Array) -> Array:
        size = len(self.start)
        information = np.zeros((size, size, weights.shape[1]))
        for row, column in zip(information, self.design.T, strict=False):
            row[:-1] = (column * self.design.T) @ weights
        information[-1, -1] = (weights**2).sum(axis=0) / 2
        return information.T


@dataclass(frozen=True)
class _Homogeneous:
    """The likelihood of β alone, with τ² = 0."""

    model: Studies
    reach, plateau = Studies.reach, Studies.plateau

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        loglik, gradient, information = self.model.evaluate(np.pad(theta, [(0, 0), (0, 1)]), y)
        return loglik, gradient[:, :-1], information[:, :-1, :-1]


class WeightedFit(NamedTuple):
    """Weighted least squares. `leverage` is each study's, and `log_det` is log |X′WX|."""

    residuals: Array
    leverage: Array
    log_det: Array


#: The sum of a product along the first axis, without an array for the product.
_over_studies = partial(np.einsum, "i...,i...->...")


def regress(design: Array, y: Array, weights: Array) -> WeightedFit:
    """Gram and Schmidt's method, which broadcasts over the later axes of `y` and `weights`."""
    rest = [*design.T.reshape(*design.T.shape, *[1] * (y.ndim - 1)), y]
    leverage, log_det = np.zeros(weights.shape), np.zeros(weights.shape[1:])
    while len(rest) > 1:
        column, *rest = rest
        norm = _over_studies(weights, column**2)
        reader = weights * column / norm
        rest = [other - column * _over_studies(reader, other) for other in rest]
        leverage, log_det = leverage + reader * column, log_det + np.log(norm)
    return WeightedFit(rest[0], leverage, log_det)


def best_tau2(design: Array, y: Array, v: Array, *, restricted: bool = False) -> Array:
    """The τ² of highest likelihood, or REML likelihood, for each column of `y`.

    `design` is orthonormal. Studies of unlike precision can give two peaks, so a scan finds each.
    """

    def falling(tau2: Array, data: Array) -> Array:
        """It has the sign of minus the slope, and is straight in τ² if the studies are alike."""
        weights = 1 / np.add.outer(v, tau2)
        fit = regress(design, data, weights)
        expected = weights * (1 - fit.leverage) if restricted else weights
        return expected.sum(axis=0) / _over_studies(weights**2, fit.residuals**2) - 1

    # The slope is negative once τ² is above the largest v and twice the residual mean square.
    squares = np.square(y - design @ (design.T @ y)).sum(axis=0)
    top = max(v.max(), 2 * squares[np.isfinite(squares)].max(initial=0) / (len(v) - len(design.T)))
    steps = np.arange(np.log1p(top / v.min()) / np.log(_SCAN_RATIO) + 2)
    nodes = v.min() * (_SCAN_RATIO**steps - 1)
    parts = blocks(y.shape[1], len(v) * len(nodes), IN_CACHE)
    scan = np.hstack([falling(nodes[:, None], y[:, None, part]) for part in parts])

    node, owner = np.nonzero((scan[:-1] < 0) & (scan[1:] >= 0))
    peaks = find_roots(
        lambda tau2, rows: falling(tau2, y.take(owner[rows], axis=1)),
        *(nodes[node], nodes[node + 1], scan[node, owner], scan[node + 1, owner]),
        ftol=SETTLED,
    )
    # Each cell of the scan offers its peak, or else τ² = 0.
    offers = np.zeros(scan.shape)
    offers[node + 1, owner] = peaks
    best, rivals = offers.max(axis=0), (offers > 0).sum(axis=0) + (scan[0] >= 0) > 1
    if rivals.any():
        weights = 1 / np.add.outer(v, offers[:, rivals])
        fit = regress(design, y[:, None, rivals], weights)
        deviance = (weights * fit.residuals**2 - np.log(weights)).sum(axis=0)
        best[rivals] = offers[(deviance + restricted * fit.log_det).argmin(axis=0), rivals]
    return best
