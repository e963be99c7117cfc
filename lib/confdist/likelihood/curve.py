"""The distribution function Φ(−r*), made monotone where r* turns."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from confdist.checks import Array, check_level
from confdist.distribution import Distribution, Interval
from confdist.likelihood.failures import NEGLIGIBLE, BreakdownError, no_convergence, quietly
from confdist.likelihood.front import Front
from confdist.likelihood.linalg import dot, solve_definite
from confdist.likelihood.path import Path
from confdist.likelihood.roots import Point, Profile, Term, lagrange_weights
from confdist.solve import find_roots

_USUAL = 1.96
_CELLS = 4_000_000
#: How many standard errors from the estimate the default weight may be taken.
WEIGHT_CLIP = 3.0


def expected_se(profile: Profile, theta: Array) -> Array:
    """The interest's standard error by the expected information at θ."""
    gradient = profile.interest.gradient(theta)
    information = profile.model.expected_information(theta)
    return np.sqrt(dot(gradient, solve_definite(information, gradient)[0]))


class Curve(Distribution):
    """Φ(−r − corrections) on the stretch where that rises, and flat beyond it."""

    def __init__(
        self, profile: Profile, terms: Sequence[Term], *, method: str, notes: Sequence[str] = ()
    ) -> None:
        self.path = path = Path(profile, terms)
        interest = profile.interest
        super().__init__(
            method=method,
            center=path.origin,
            scale=path.scale,
            support=interest.support,
            name=interest.name,
            notes=notes,
        )
        # Beside a supremum at infinity, r is the root of a small difference with an error in it.
        self._noise = 10 * profile.model.noise if profile.regular[0] else 0.02
        self.tolerance = profile.model.noise
        self._turns: dict[int, tuple[float, float]] = {}
        self._inside = self._rising_point()
        self._trim()

    @quietly
    def spread(self, at: float) -> float:
        """The standard error by the expected information at `at`, kept within 3 of the estimate."""
        profile = self.path.profile
        if profile.regular[0]:
            estimate, reach = profile.estimate[0], WEIGHT_CLIP * profile.se[0]
            at = min(max(at, estimate - reach), estimate + reach)
        else:
            at = float(np.clip(at, *self._quantile(np.array([-WEIGHT_CLIP, WEIGHT_CLIP]))))
        self._cover(np.array([at]), "psi")
        psi = np.clip([at], self.path.psi[0], self.path.psi[-1])
        optimum = self.path.solve(psi).optimum
        se = float(expected_se(profile, optimum.theta)[0])
        return se if optimum.status[0] == 0 and 0 < se < math.inf else super().spread(at)

    @quietly
    def confidence_set(self, level: float = 0.95) -> list[Interval]:
        """The values not rejected. Where r itself turns, they can form several pieces."""
        critical = -ndtri((1 - check_level(level)) / 2)
        ends = list(self._quantile(np.array([-critical, critical])))
        unreached = {-1: self._z[0] > -critical, 1: self._z[-1] < critical}
        levels_off = any(unreached[sign] and sign not in self._turns for sign in unreached)
        if levels_off or (self._turns and (np.diff(self.path.r) > self._noise).any()):
            for front in self.path.fronts:
                ends += self._far_crossings(front, critical)
        return [Interval(low, high, self.support) for low, high in np.sort(ends).reshape(-1, 2)]

    def check_sound(self) -> None:
        """Raise if the correction fails where it matters: within the usual 95% limits.

        It fails if it is missing there, or if it alone turns and so sends mass to infinity.
        """
        path = self.path
        self._cover(np.array([-_USUAL, _USUAL]), "z")
        if not np.isfinite(path.correction[np.abs(path.r) < _USUAL]).all():
            raise BreakdownError("A constrained estimate lies on a boundary.")
        for front in path.fronts:
            _, height = self._turns.get(front.sign, (0, front.sign * math.inf))
            if front.sign * height < _USUAL and math.isinf(self.support[front.sign > 0]):
                while not front.end and abs(front.r) < 3 * _USUAL:
                    path.extend([front])
                self._trim()
                if (-front.sign * path.r).max() > 2 * _USUAL:
                    raise BreakdownError("The correction turns, though r does not.")

    def constrained(self, psi: Array) -> Point:
        """The constrained fits at any values of ψ, each started from the path."""
        path = self.path
        for front, target in zip(path.fronts, (psi.min(), psi.max()), strict=True):
            while not front.end and front.sign * (target - front.psi) > 0:
                path.extend([front])
        self._trim()
        point = path.solve(psi)
        if np.isnan(point.r).any():
            raise no_convergence(self.name, psi[np.isnan(point.r)][0])
        return point

    @quietly
    def _score(self, x: Array) -> Array:
        self._cover(x, "psi")
        psi, z = self._psi, self._z
        index = np.searchsorted(psi, x).clip(1, len(psi) - 1)
        scores = np.where(x <= psi[0], z[0], z[-1])
        between = np.flatnonzero((x > psi[0]) & (x < psi[-1]))
        model = self.path.profile.model
        size = max(16, _CELLS // (len(model.y) + len(model.start) ** 2))
        for first in range(0, len(between), size):
            rows = between[first : first + size]
            scores[rows] = self.path.scores(x[rows]).clip(z[index[rows] - 1], z[index[rows]])
        for front, beyond in zip(self.path.fronts, (x < psi[0], x > psi[-1]), strict=True):
            if beyond.any():
                self._check_reach(front)
                if front.end == "bound" and front.sign not in self._turns:
                    scores[beyond] = front.sign * np.inf
        # Where H is level, the last digits of separate fits could make it seem to fall.
        order = np.argsort(x)
        scores[order] = np.maximum.accumulate(scores[order])
        return scores

    @quietly
    def _quantile(self, z: Array) -> Array:
        self._cover(z, "z")
        path, psi, scores = self.path, self._psi, self._z
        index = np.searchsorted(scores, z).clip(1, len(psi) - 1)
        nodes, chart = path.window(psi[index], 6), path.interest.chart
        roots = find_roots(
            lambda u, rows: path.scores(chart.forward(u)) - z[rows],
            chart.inverse(psi[index - 1]),
            chart.inverse(psi[index]),
            scores[index - 1] - z,
            scores[index] - z,
            guess=dot(lagrange_weights(path.z[nodes], z), chart.inverse(path.psi[nodes])),
            ftol=self.tolerance,
        )
        found = chart.forward(roots)
        for front, beyond in zip(path.fronts, (z <= scores[0], z >= scores[-1]), strict=True):
            if beyond.any():
                self._check_reach(front)
                found[beyond] = path.limit(front)
        return found

    def _cover(self, targets: Array, kind: str) -> None:
        """Extend the path until a node to spare lies beyond every target, or it cannot go on."""
        wanted = targets.min(), targets.max()
        while True:
            nodes = self._psi if kind == "psi" else self._z
            short = wanted[0] < nodes[1], wanted[1] > nodes[-2]
            fronts = [
                front
                for front, is_short in zip(self.path.fronts, short, strict=True)
                if is_short and not front.end and front.sign not in self._turns
            ]
            if not fronts:
                return
            self.path.extend(fronts)
            self._trim()

    def _check_reach(self, front: Front) -> None:
        stuck = front.end == "failed" and front.sign not in self._turns
        if stuck and self.path.interest.flat and front.matters:
            raise no_convergence(self.name, front.psi)

    def _rising_point(self) -> float:
        """A value of ψ, as near the estimate as may be, at which the score is rising."""
        path = self.path
        while True:
            if np.isnan(path.z).any():
                raise BreakdownError(f"{self.method} does not exist near the estimate.")
            rises = path.z[1:] - path.z[:-1] >= -self._noise
            middles = (path.psi[1:] + path.psi[:-1]) / 2
            centre = np.searchsorted(path.psi, path.origin).clip(1, len(middles)) - 1
            if rises.any():
                rising = np.flatnonzero(rises)
                return float(middles[rising[np.abs(rising - centre).argmin()]])
            if not (fronts := [front for front in path.fronts if not front.end]):
                raise BreakdownError(f"{self.method} breaks down: it nowhere rises.")
            path.extend(fronts)

    def _trim(self) -> None:
        """Keep the nodes between the first turn on each side."""
        psi, z = self.path.psi, self.path.z
        falls = np.flatnonzero(z[1:] - z[:-1] < -self._noise)
        if falls.size:
            left, right = falls[psi[falls] < self._inside], falls[psi[falls] > self._inside]
            if left.size and -1 not in self._turns:
                self._locate_turn(-1, left[-1] + 1)
            if right.size and 1 not in self._turns:
                self._locate_turn(1, right[0])
        for sign, (where, height) in self._turns.items():
            kept = sign * (where - psi) > 0
            place = len(psi[kept]) if sign > 0 else 0
            psi, z = np.insert(psi[kept], place, where), np.insert(z[kept], place, height)
        self._psi, self._z = psi, np.maximum.accumulate(z)

    def _locate_turn(self, sign: int, node: int) -> None:
        """Close in on the extreme of the score beside a node."""
        path = self.path
        low, high = path.psi[node - 1], path.psi[node + 1]
        where, height = path.psi[node], path.z[node]
        for _ in range(5 if abs(height) < NEGLIGIBLE else 0):
            grid = np.linspace(low, high, 14)
            scores = path.scores(grid[1:-1])
            best = int((sign * scores).argmax())
            if sign * (scores[best] - height) > 0:
                where, height = grid[best + 1], scores[best]
            width = grid[1] - grid[0]
            low, high = max(low, where - width), min(high, where + width)
        self._turns[sign] = float(where), float(height)
        if abs(height) < 4:
            side = "above" if sign > 0 else "below"
            self.notes.append(f"{self.method} turns at {where:.4g}, so H is flat {side} that.")

    def _far_crossings(self, front: Front, critical: float) -> list[float]:
        """Ends of further pieces on one side: where the score comes back after r has turned."""
        path, sign = self.path, front.sign
        if sign * self._z[-(sign > 0)] < critical:
            return []
        # A ratio's r can fall back from any height. Other interests are followed to |r| = 20.
        may_return = path.interest.flat and not path.interest.linear
        while not front.end and (may_return or not abs(front.r) > 20):
            path.extend([front])
        self._trim()
        outwards = np.flatnonzero(sign * (path.psi - self._inside) > 0)[::sign]
        psi, excess = path.psi[outwards], sign * path.z[outwards] - critical
        size = np.abs(path.r[outwards])
        turned = np.maximum.accumulate(size) - size > self._noise
        rejected = (excess > 0) | ~np.maximum.accumulate(turned)
        inner = np.flatnonzero(rejected[1:] != rejected[:-1])
        low, high = (inner, inner + 1)[::sign]
        rising = np.where(rejected[high], 1, -1)
        crossings = find_roots(
            lambda x, rows: rising[rows] * (sign * path.scores(x) - critical),
            psi[low],
            psi[high],
            rising * excess[low],
            rising * excess[high],
            ftol=self.tolerance,
        )
        return [*crossings, path.limit(front)] if len(crossings) % 2 else list(crossings)
