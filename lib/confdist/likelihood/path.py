"""The path of constrained estimates, followed outwards from the estimate as far as is needed.

Its nodes bracket every root, give each later fit its start, and reveal where r or r* turns.
They do not depend on what was asked, so neither does any answer.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from confdist.checks import Array
from confdist.likelihood.interest import Ratio
from confdist.likelihood.linalg import solve_definite
from confdist.likelihood.maximise import Status
from confdist.likelihood.roots import Point, Profile, Term, lagrange_weights

# Distances from the last node, as multiples of the last stride.
_FIRST_STRIDE = 0.6
_FIRST_ROUND = np.arange(1.0, 7.0)
_LATER_ROUNDS = np.cumsum(1.5 ** np.arange(1, 5))
_MAX_SETBACKS = 12
_FAR = 1e12


@dataclass
class Front:
    """The outermost point reached on one side, and how to go on from it."""

    sign: int
    psi: float
    r: float
    theta: Array
    stride: Array
    multiples: Array
    setbacks: int = 0
    refinements: int = 0
    #: "level": r has stopped changing. "bound": ψ can go no further. "failed": fits do not converge.
    end: Literal["level", "bound", "failed"] | None = None


class Path:
    """Nodes ψ in increasing order, with r, a correction and a regular θ on each level set."""

    def __init__(self, profile: Profile, terms: Sequence[Term]) -> None:
        self.profile, self.terms, self.interest = profile, terms, profile.interest
        theta, ray = self._departure()
        self.origin = float(self.interest.value(theta[None])[0])
        self.scale = float(np.abs(self.interest.gradient(theta[None]) @ ray)[0])
        if not (math.isfinite(self.origin) and 0 < self.scale < math.inf):
            raise ValueError(
                f"The interest {self.interest.name} is not finite and smooth at the estimate, or "
                "is stationary there. Choose another function of the parameters."
            )
        r = 0.0 if profile.regular[0] and self.origin == profile.estimate[0] else math.nan
        self.fronts = [
            Front(sign, self.origin, r, theta, sign * _FIRST_STRIDE * ray, _FIRST_ROUND)
            for sign in (-1, 1)
        ]
        self._table = np.empty((0, 3 + len(theta)))
        while waiting := [f for f in self.fronts if f.psi == self.origin and not f.end]:
            self.extend(waiting)
        if any(front.psi == self.origin for front in self.fronts):
            self._add([self._evaluate(np.array([self.origin]), theta[None])[0]])
        if len(self._table) < 2:
            raise no_convergence(self.interest.name, self.origin)

    def extend(self, fronts: Sequence[Front]) -> None:
        """Try a few more nodes on each given side, all in one batch."""
        proposals = [self._propose(front) for front in fronts]
        psi, start = (np.concatenate(parts) for parts in zip(*proposals, strict=True))
        if len(psi):
            tables = np.split(self._evaluate(psi, start)[0], [len(proposals[0][0])])
            self._add([self._accept(*pair) for pair in zip(fronts, tables, strict=False)])

    def solve(self, psi: Array) -> tuple[Point, Array]:
        """The constrained fits at any ψ, and their r and corrections."""
        point = self.profile.at(psi, self._start(psi, order=6))
        if (point.optimum.status == Status.FAILED).any():
            point = self.profile.at(psi, self._start(psi, order=1))
        return point, self.profile.corrections(point, self.terms)

    def scores(self, psi: Array) -> Array:
        """−r*, or −r, at any ψ. Where only r exists, the nearest nodes lend their correction."""
        values = self.solve(psi)[1]
        r, correction = values[0], values[1:].sum(axis=0)
        if np.isnan(r).any():
            raise no_convergence(self.interest.name, psi[np.isnan(r)][0])
        return -r - self._filled(psi, correction)

    def window(self, index: Array, order: int) -> Array:
        """The numbers of the `order` nodes around each insertion point."""
        order = min(order, len(self.psi))
        first = np.minimum(np.maximum(index - order // 2, 0), len(self.psi) - order)
        return first[:, None] + np.arange(order)

    def limit(self, front: Front) -> float:
        """The furthest value of ψ on one side: a bound, or infinity."""
        declared = self.interest.support[front.sign > 0]
        if isinstance(self.interest, Ratio):
            return declared
        while abs(declared - front.psi) > self.scale / 10 and not front.end:
            self.extend([front])
        remote = abs(front.psi - self.origin) > 1e4 * self.scale
        if remote or abs(declared - front.psi) <= self.scale / 10:
            return declared
        return round(front.psi, 6 - math.ceil(math.log10(self.scale))) + 0.0

    def _departure(self) -> tuple[Array, Array]:
        """A regular θ to set out from, and the move that raises ψ by about a standard error."""
        profile, interest = self.profile, self.interest
        low = interest.support[0]
        if profile.regular[0]:
            theta, ray = profile.mle.theta, profile.ray
        else:
            theta = profile.model.start[None]
            gradient = interest.gradient(theta)
            ray = solve_definite(profile.model.expected_information(theta), gradient)[0]
            ray /= np.sqrt(np.abs(np.sum(ray * gradient)))
        if interest.value(theta)[0] < low:
            theta = interest.project(theta, np.array([low]), ray)
        return theta[0], ray[0]

    def _propose(self, front: Front) -> tuple[Array, Array]:
        """Points further along the line of the last stride, as long as ψ keeps its direction."""
        bound = self.interest.support[front.sign > 0]
        for _ in range(30 if front.psi != bound else 0):
            start = front.theta + front.multiples[:, None] * front.stride
            psi = self.interest.value(start)
            onwards = front.sign * (psi - np.append(front.psi, psi[:-1])) > 0
            inside = front.sign * (bound - psi) > 0
            count = _leading(onwards & inside)
            if self.interest.truncated and count < len(psi) and onwards[count]:
                psi[count] = bound
                start[count] = self.interest.project(start, psi, front.stride[None])[count]
                count += 1
            if count:
                return psi[:count], start[:count]
            front.stride = front.stride / 4
        front.end = "bound"
        return np.empty(0), np.empty((0, len(front.theta)))

    def _evaluate(self, psi: Array, start: Array) -> tuple[Array, Point]:
        point = self.profile.at(psi, start)
        optimum, mle = point.optimum, self.profile.mle
        if (optimum.loglik - mle.loglik > 1e-4 + 1e-9 * np.abs(mle.loglik)).any():
            raise _higher_maximum(self.profile, point)
        values = self.profile.corrections(point, self.terms)
        guide = np.where((optimum.status == Status.REGULAR)[:, None], optimum.theta, start)
        return np.column_stack([psi, values[0], values[1:].sum(axis=0), guide]), point

    def _accept(self, front: Front, table: Array) -> Array:
        """Keep the leading nodes that converged and lie close enough together to show a turn."""
        if not len(table):
            return table
        psi, r = table[:, 0], table[:, 1]
        before = np.append(front.r, r[:-1])
        leap = (np.abs(r - before) > 1 + np.abs(before)) & (front.refinements < 8) & np.isfinite(r)
        count = _leading(~np.isnan(r) & ~leap)
        if not count:
            front.stride = front.stride / 4
            front.refinements += 1
            front.setbacks += bool(np.isnan(r[0]))
            if front.setbacks > (_MAX_SETBACKS if not abs(front.r) > 40 else 2):
                front.end = "failed"
            return table[:0]

        last, table = count - 1, table[:count]
        previous_psi, previous = (
            (psi[last - 1], table[-2, 3:]) if last else (front.psi, front.theta)
        )
        distance, move = abs(psi[last] - self.origin), abs(psi[last] - previous_psi)
        remote = distance > 1e4 * self.scale and move > distance / 10
        if abs(r[last] - before[last]) < 1e-7 and (remote or move < 1e-8 * self.scale):
            front.end = "failed" if front.setbacks > 6 and not remote else "level"
        elif distance > _FAR * self.scale and not self.interest.linear:
            front.end = "level"
        elif abs(r[last]) > _FAR:
            front.end = "bound"
        front.psi, front.r, front.theta = float(psi[last]), float(r[last]), table[-1, 3:]
        front.stride, front.multiples, front.refinements = front.theta - previous, _LATER_ROUNDS, 0
        return table

    def _add(self, tables: Sequence[Array]) -> None:
        table = np.concatenate([self._table, *tables])
        table = table[~np.isnan(table[:, 1])]
        self._table = table = table[np.argsort(table[:, 0])]
        self.psi, self.r, self.correction, self.guides = *table[:, :3].T, table[:, 3:]
        self.z = -self.r - self._filled(self.psi, self.correction)

    def _filled(self, psi: Array, correction: Array) -> Array:
        missing = ~np.isfinite(correction)
        if not missing.any():
            return correction
        known = np.isfinite(self.correction)
        if not known.any():
            return np.where(missing, np.nan, correction)
        return np.where(
            missing, np.interp(psi, self.psi[known], self.correction[known]), correction
        )

    def _start(self, psi: Array, order: int) -> Array:
        """Interpolate the nodes' θ, falling back on the nearest node where that swings wildly."""
        index = np.searchsorted(self.psi, psi)
        left, right = self.window(index, 2).T
        chord = self.guides[right] - self.guides[left]
        nearer = np.where(psi - self.psi[left] < self.psi[right] - psi, left, right)
        start = self.guides[nearer]
        if order > 1:
            nodes = self.window(index, order)
            weights = lagrange_weights(self.psi[nodes], psi)
            tame = np.abs(weights).sum(axis=1) < 5
            start[tame] = np.einsum("bk,bkp->bp", weights, self.guides[nodes])[tame]
        if not self.interest.linear:
            chord = self.interest.constraint(start, psi)[0]
        return self.interest.project(start, psi, chord)


def no_convergence(name: str, psi: float) -> ValueError:
    return ValueError(
        f"No convergence: the likelihood could not be maximised with {name} held at {psi:.6g}. "
        "If a parameter is at the edge of its possible values there, declare its bounds."
    )


def _higher_maximum(profile: Profile, point: Point) -> ValueError:
    coordinates = profile.model.coordinates
    best = coordinates.values(point.optimum.theta[np.nanargmax(point.optimum.loglik)])
    start = {name: float(f"{v:.6g}") for name, v in zip(coordinates.names, best, strict=True)}
    return ValueError(
        f"The fit is only a local maximum: the likelihood is higher at {start}. "
        "Fit again with that as the start."
    )


def _leading(flags: Array) -> int:
    return len(flags) if flags.all() else int(flags.argmin())
