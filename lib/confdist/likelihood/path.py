"""The path of constrained estimates, followed outwards from the estimate as far as is needed.

Its nodes bracket every root, give each later fit its start, and reveal where r or r* turns.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.linalg import solve_definite
from confdist._numerics.newton import Status
from confdist.likelihood.failures import NEGLIGIBLE, no_convergence
from confdist.likelihood.front import REMOTE, SIGHT, Arc, Front
from confdist.likelihood.rstar import Point, Profile, Term, lagrange_weights


class Path:
    """Nodes in increasing order of ψ."""

    psi: Array
    r: Array
    correction: Array
    #: The normal score, −r − correction.
    z: Array
    #: A regular θ on each node's level set: the constrained estimate, unless that is infinite.
    guides: Array

    def __init__(self, profile: Profile, terms: Sequence[Term]) -> None:
        self.profile, self.terms, self.interest = profile, terms, profile.interest
        interest, regular = profile.interest, bool(profile.regular[0])
        theta, information, ray = self._departure()
        self.origin = origin = float(interest.value(theta[None])[0])
        self.scale = scale = float(np.abs(interest.gradient(theta[None]) @ ray)[0])
        if not (math.isfinite(origin) and 0 < scale < math.inf):
            raise ValueError(
                f"The interest {interest.name} is not finite and smooth at the estimate, or is "
                "stationary there. Choose another function of the parameters."
            )
        if not np.isfinite(interest.chart.inverse(np.array(origin))):
            raise ValueError(
                f"The estimate of {interest.name} rounds to {origin:g}, the end of its range. "
                "Ask about it on the log or logit scale, such as by its linear predictor."
            )
        r = 0.0 if regular and origin == profile.estimate[0] else math.nan
        arc, noise = Arc.of(interest, information, origin), 1e-7 + 10 * profile.model.plateau
        self.fronts = [
            Front(interest, sign, origin, scale, r, theta, ray, arc, regular, noise)
            for sign in (-1, 1)
        ]
        self._table = np.empty((0, 3 + len(theta)))
        while waiting := [front for front in self.fronts if front.psi == origin and not front.end]:
            self.extend(waiting)
        if any(front.psi == origin for front in self.fronts):
            self._add([self._evaluate(np.array([origin]), theta[None])])
        if len(self._table) < 2:
            raise no_convergence(interest.name, origin)

    def extend(self, fronts: Sequence[Front]) -> None:
        """Try a few more nodes on each given side, all in one batch."""
        proposals = [front.propose() for front in fronts]
        psi, start = (np.concatenate(parts) for parts in zip(*proposals, strict=True))
        if not len(psi):
            return
        table, split = self._evaluate(psi, start), len(proposals[0][0])
        sides = zip(fronts, (table[:split], table[split:]), strict=False)
        self._add([t[: front.accept(t[:, 0], t[:, 1], t[:, 3:])] for front, t in sides if len(t)])

    def fill_in(self, front: Front) -> None:
        """Add a node every standard error on one side, so that no hill hides between two."""
        psi = self.origin + front.sign * self.scale * np.arange(4.5, SIGHT)
        psi = np.setdiff1d(psi[front.sign * (front.psi - psi) > 0], self.psi)
        if len(psi):
            self._add([self._evaluate(psi, self._start(psi))])

    def solve(self, psi: Array) -> Point:
        """The constrained fits at any ψ."""
        point = self.profile.at(psi, self._start(psi))
        if (rows := np.flatnonzero(np.isnan(point.r))).size:
            again = self._creep(psi[rows])
            point.r[rows] = again.r
            point.optimum.put(rows, again.optimum)
        return point

    def scores(self, psi: Array) -> Array:
        """−r*, or −r, at any ψ. Where only r exists, the nearest nodes lend their correction."""
        values = self.profile.corrections(self.solve(psi), self.terms)
        r, correction = values[0], values[1:].sum(axis=0)
        if (failed := np.isnan(r)).any():
            if self._matters(psi[failed]):
                raise no_convergence(self.interest.name, psi[failed][0])
            r[failed] = self.r[self._inner(psi[failed])]
        return -r - self._filled(psi, correction)

    def window(self, psi: Array, size: int) -> Rows:
        """The numbers of the `size` nodes around each ψ."""
        size = min(size, len(self.psi))
        first = np.maximum(self.psi.searchsorted(psi) - size // 2, 0)
        return np.minimum(first, len(self.psi) - size)[:, None] + np.arange(size)

    def limit(self, front: Front) -> float:
        """The furthest value of ψ on one side: infinity, or a bound that is known or found."""
        if self.interest.flat:
            return front.bound
        while not (arrived := abs(front.bound - front.psi) < self.scale / 10) and not front.end:
            self.extend([front])
        if arrived or front.failures or abs(front.psi - self.origin) > REMOTE * self.scale:
            return front.bound
        return round(front.psi, 6 - math.ceil(math.log10(self.scale))) + 0.0

    def _departure(self) -> tuple[Array, Array, Array]:
        """A regular θ to set out from, its information, and a move of one standard error in ψ."""
        profile, interest = self.profile, self.interest
        if profile.regular[0]:
            theta, information, ray = profile.mle.theta, profile.mle.information, profile.ray
        else:
            theta = profile.model.start[None]
            information = profile.model.expected_information(theta)
            gradient = interest.gradient(theta)
            ray = solve_definite(information, gradient)[0]
            ray /= np.sqrt(np.abs(np.sum(ray * gradient)))
        if interest.truncated and interest.value(theta)[0] < interest.support[0]:
            theta = interest.project(theta, np.array(interest.support[:1]), ray)
        return theta[0], information[0], ray[0]

    def _evaluate(self, psi: Array, start: Array) -> Array:
        """A row for each ψ: ψ, r, the correction, and a guide."""
        point = self.profile.at(psi, start)
        optimum, mle = point.optimum, self.profile.mle
        higher = optimum.loglik - mle.loglik > 1e-3 + 1e-9 * np.abs(mle.loglik)
        if (higher & (np.abs(psi - self.origin) < REMOTE * self.scale)).any():
            raise _higher_maximum(self.profile, point)
        # So far out, it is the log-likelihood's own rounding that looks higher.
        point.r[higher] = np.nan
        values = self.profile.corrections(point, self.terms)
        guide = np.where((optimum.status == Status.REGULAR)[:, None], optimum.theta, start)
        return np.column_stack([psi, values[0], values[1:].sum(axis=0), guide])

    def _add(self, tables: Sequence[Array]) -> None:
        table = np.concatenate([self._table, *tables])
        table = table[~np.isnan(table[:, 1])]
        self._table = table = table[table[:, 0].argsort()]
        (self.psi, self.r, self.correction), self.guides = table[:, :3].T, table[:, 3:]
        self.z = -self.r - self._filled(self.psi, self.correction)

    def _filled(self, psi: Array, correction: Array) -> Array:
        if (present := np.isfinite(correction)).all():
            return correction
        known = np.isfinite(self.correction)
        lent = np.interp(psi, self.psi[known], self.correction[known]) if known.any() else np.nan
        return np.where(present, correction, lent)

    def _start(self, psi: Array) -> Array:
        """Interpolate the nodes' θ, or take the nearest one where a polynomial swings wildly."""
        nodes, straighten = self.window(psi, 6), self.interest.chart.inverse
        weights = lagrange_weights(straighten(self.psi[nodes]), straighten(psi))
        start = (weights[:, None] @ self.guides[nodes])[:, 0]
        if (wild := ~(np.abs(weights).sum(axis=1) < 5)).any():
            start[wild] = self.guides[np.abs(self.psi - psi[wild, None]).argmin(axis=1)]
        if not self.interest.linear:
            return self.interest.nearest(start, psi)
        # Between two possible values of θ lie only possible ones.
        left, right = self.guides[self.window(psi, 2).T]
        return self.interest.project(start, psi, right - left)

    def _inner(self, psi: Array) -> Rows:
        """Of the two nodes around each ψ, the one with the smaller |r|."""
        left, right = self.window(psi, 2).T
        return np.where(np.abs(self.r[left]) < np.abs(self.r[right]), left, right)

    def _matters(self, psi: Array) -> bool:
        """Whether a failed fit must be an error, or the inner node can safely stand in for it.

        It can beside a jump under separation, right at a bound, and in a negligible tail.
        """
        clear = np.abs(psi[:, None] - self.interest.support).min(axis=1) > self.scale / 100
        weighty = np.abs(self.r[self._inner(psi)]) < NEGLIGIBLE
        return bool(self.profile.regular[0] and (clear & weighty).any())

    def _creep(self, psi: Array) -> Point:
        """Reach each ψ from a node in steps, which shorten when a fit fails and else lengthen."""
        node = self._inner(psi)
        reached, theta, share = self.psi[node], self.guides[node], np.full(len(psi), 0.25)
        for _ in range(20 if self._matters(psi) else 0):
            target = np.where(share < 1, reached + share * (psi - reached), psi)
            point = self.profile.at(target, self.interest.nearest(theta, target))
            if (~np.isnan(point.r) & (target == psi)).all():
                return point
            moved = point.optimum.status == Status.REGULAR
            reached[moved], theta[moved] = target[moved], point.optimum.theta[moved]
            share = np.where(np.isnan(point.r), share / 3, np.minimum(2 * share, 1))
        return self.profile.at(psi, self.interest.nearest(theta, psi))


def _higher_maximum(profile: Profile, point: Point) -> ValueError:
    coordinates = profile.model.coordinates
    best = coordinates.values(point.optimum.theta[np.nanargmax(point.optimum.loglik)])
    start = {name: float(f"{v:.6g}") for name, v in zip(coordinates.names, best, strict=True)}
    return ValueError(
        f"The fit is only a local maximum: the likelihood is higher at {start}. "
        "Fit again with that as the start, or with bounds if it is impossible."
    )
