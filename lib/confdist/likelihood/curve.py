"""The distribution function Φ(−r*), made monotone where r* turns."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from confdist._numerics.arrays import Array
from confdist._numerics.linalg import dot
from confdist._numerics.roots import find_roots
from confdist.checks import check_level
from confdist.distribution import Distribution, Interval
from confdist.likelihood.envelope import Envelope
from confdist.likelihood.failures import BreakdownError, no_convergence, quietly
from confdist.likelihood.front import Front
from confdist.likelihood.path import Path
from confdist.likelihood.rstar import Point, Profile, Term, lagrange_weights
from confdist.likelihood.spread import expected_se, weight_point

_USUAL = 1.96
_CELLS = 4_000_000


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
        self.tolerance = profile.model.noise
        self._envelope = Envelope(path, method, self.notes)

    @quietly
    def spread(self, at: float) -> float:
        """The standard error by the expected information at `at`, kept within 3 of the estimate.

        An estimate at the edge has none, so there it is taken at the model's regular start.
        """
        profile = self.path.profile
        if not profile.regular[0]:
            return self.scale
        psi = weight_point(profile, at)
        self._envelope.cover(psi, "psi")
        optimum = self.path.solve(psi.clip(self.path.psi[0], self.path.psi[-1])).optimum
        se = float(expected_se(profile, optimum.theta)[0])
        return se if 0 < se < math.inf else self.scale

    @quietly
    def confidence_set(self, level: float = 0.95) -> list[Interval]:
        """The values not rejected. Where r itself turns, they can form several pieces."""
        critical = -ndtri((1 - check_level(level)) / 2)
        ends = list(self._quantile(np.array([-critical, critical])))
        unreached = {-1: self._envelope.z[0] > -critical, 1: self._envelope.z[-1] < critical}
        levels_off = any(unreached[sign] and sign not in self._envelope.turns for sign in unreached)
        if levels_off or self._envelope.r_turns or self.path.profile.model.several_hills:
            for front, end in zip(self.path.fronts, ends[:2], strict=True):
                if not unreached[front.sign]:
                    ends += self._far_crossings(front, end, critical)
        return [Interval(low, high, self.support) for low, high in np.sort(ends).reshape(-1, 2)]

    @quietly
    def pvalue(self, value: float, alternative: str = "two-sided") -> float:
        """As for any distribution, but never below that of a further piece of `confidence_set`."""
        monotone, path = super().pvalue(value, alternative), self.path
        inside = self.support[0] < value < self.support[1]
        pieces = (
            self._envelope.r_turns or path.interest.is_ratio or path.profile.model.several_hills
        )
        if alternative == "two-sided" and inside and pieces:
            psi = np.array([float(value)])
            raw = path.profile.corrections(self.constrained(psi), path.terms).sum()
            return float(np.fmax(monotone, 2 * ndtr(-abs(raw))))
        return monotone

    def check_sound(self) -> None:
        """Raise if the correction fails where it matters: within the usual 95% limits.

        It fails if it is missing there, or if it alone turns and so sends mass to infinity.
        """
        path = self.path
        self._envelope.cover(np.array([-_USUAL, _USUAL]), "z")
        if not np.isfinite(path.correction[np.abs(path.r) < _USUAL]).all():
            raise BreakdownError("A constrained estimate lies on a boundary.")
        for front in path.fronts:
            _, height = self._envelope.turns.get(front.sign, (0, front.sign * math.inf))
            if front.sign * height < _USUAL and math.isinf(self.support[front.sign > 0]):
                while not front.end and abs(front.r) < 3 * _USUAL:
                    path.extend([front])
                self._envelope.update()
                if (-front.sign * path.r).max() > 2 * _USUAL:
                    raise BreakdownError("The correction turns, though r does not.")

    def constrained(self, psi: Array) -> Point:
        """The constrained fits at any values of ψ, each started from the path."""
        path = self.path
        for front, target in zip(path.fronts, (psi.min(), psi.max()), strict=True):
            while not front.end and front.sign * (target - front.psi) > 0:
                path.extend([front])
        self._envelope.update()
        point = path.solve(psi)
        if np.isnan(point.r).any():
            raise no_convergence(self.name, psi[np.isnan(point.r)][0])
        return point

    @quietly
    def _score(self, x: Array) -> Array:
        self._envelope.cover(x, "psi")
        psi, z = self._envelope.psi, self._envelope.z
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
                if front.end == "bound" and front.sign not in self._envelope.turns:
                    scores[beyond] = front.sign * np.inf
        # Where H is level, the last digits of separate fits could make it seem to fall.
        order = np.argsort(x)
        scores[order] = np.maximum.accumulate(scores[order])
        return scores

    @quietly
    def _quantile(self, z: Array) -> Array:
        self._envelope.cover(z, "z")
        path, psi, scores = self.path, self._envelope.psi, self._envelope.z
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

    def _check_reach(self, front: Front) -> None:
        stuck = front.end == "failed" and front.sign not in self._envelope.turns
        if stuck and self.path.interest.flat and front.matters:
            raise no_convergence(self.name, front.psi)

    def _far_crossings(self, front: Front, end: float, critical: float) -> list[float]:
        """Ends of further pieces beyond `end`: where the score comes back after r has turned."""
        path, sign = self.path, front.sign
        # A ratio's r can fall back from any height.
        while front.within_sight or (path.interest.is_ratio and not front.end):
            path.extend([front])
        if path.profile.model.several_hills:
            path.fill_in(front)
        self._envelope.update()
        outwards = np.flatnonzero(sign * (path.psi - end) > 0)[::sign]
        psi, excess = path.psi[outwards], sign * path.z[outwards] - critical
        size = np.abs(path.r[outwards])
        turned = np.maximum.accumulate(size) - size > self._envelope.noise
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
