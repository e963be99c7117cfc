"""The path of constrained estimates, followed outwards from the estimate as far as is needed.

Its nodes bracket every root, give each later fit its start, and reveal where r or r* turns.
They do not depend on what was asked, so neither does any answer.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from confdist.checks import Array
from confdist.likelihood.interest import Ratio, unit
from confdist.likelihood.linalg import Rows, solve_definite
from confdist.likelihood.maximise import Status
from confdist.likelihood.roots import Point, Profile, Term, lagrange_weights

# Distances from the last node, as multiples of the last stride.
_FIRST_STRIDE = 0.6
_FIRST_ROUND = np.arange(1.0, 7.0)
_LATER_ROUNDS = np.cumsum(1.5 ** np.arange(1, 5))
_MAX_SETBACKS = 12
_MAX_SWEEP = 0.25
_FAR = 1e12
#: Beyond this score a tail is under 1e-15, and a fit that fails there no longer matters.
NEGLIGIBLE = 8.0


class Arc(NamedTuple):
    """ψ = centre + width · tan(angle). In that angle, a ratio's r is close to a sine wave."""

    centre: float
    width: float

    def angle(self, psi: float) -> float:
        return math.atan((psi - self.centre) / self.width)

    def rate(self, psi: float) -> float:
        return self.width / (self.width**2 + (psi - self.centre) ** 2)


@dataclass
class Front:
    """The outermost point reached on one side, and how to go on from it."""

    sign: int
    psi: float
    r: float
    theta: Array
    stride: Array
    sweep: float
    multiples: Array
    setbacks: int = 0
    refinements: int = 0
    #: "level": r has stopped changing. "bound": ψ can go no further. "failed": fits do not converge.
    end: Literal["level", "bound", "failed"] | None = None

    def shorten(self) -> None:
        self.stride, self.sweep = self.stride / 4, min(self.sweep, _MAX_SWEEP) / 4


class Path:
    """Nodes ψ in increasing order, with r, a correction and a regular θ on each level set."""

    def __init__(self, profile: Profile, terms: Sequence[Term]) -> None:
        self.profile, self.terms, self.interest = profile, terms, profile.interest
        theta, information, ray = self._departure()
        self.origin = float(self.interest.value(theta[None])[0])
        self.scale = float(np.abs(self.interest.gradient(theta[None]) @ ray)[0])
        if not (math.isfinite(self.origin) and 0 < self.scale < math.inf):
            raise ValueError(
                f"The interest {self.interest.name} is not finite and smooth at the estimate, or "
                "is stationary there. Choose another function of the parameters."
            )
        r = 0.0 if profile.regular[0] and self.origin == profile.estimate[0] else math.nan
        self._arc = arc = self._arc_of_ratio(information)
        sweep = 0.0 if arc is None else self.scale * arc.rate(self.origin)
        ray, sweep = _FIRST_STRIDE * ray, _FIRST_STRIDE * sweep
        self.fronts = [
            Front(sign, self.origin, r, theta, sign * ray, sweep, _FIRST_ROUND) for sign in (-1, 1)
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
        point = self.profile.at(psi, self._start(psi))
        if (rows := np.flatnonzero(np.isnan(point.r))).size:
            again = self._creep(psi[rows])
            point.r[rows] = again.r
            point.optimum.put(rows, again.optimum)
        return point, self.profile.corrections(point, self.terms)

    def scores(self, psi: Array) -> Array:
        """−r*, or −r, at any ψ. Where only r exists, the nearest nodes lend their correction."""
        values = self.solve(psi)[1]
        r, correction = values[0], values[1:].sum(axis=0)
        if (failed := np.isnan(r)).any():
            # Beside a jump under separation, or in a negligible tail, the inner node errs safely.
            r[failed] = self.r[self._inner(psi[failed])]
            if self.profile.regular[0] and np.abs(r[failed]).min() < NEGLIGIBLE:
                raise no_convergence(self.interest.name, psi[failed][0])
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
        if remote or front.setbacks or abs(declared - front.psi) <= self.scale / 10:
            return declared
        return round(front.psi, 6 - math.ceil(math.log10(self.scale))) + 0.0

    def _departure(self) -> tuple[Array, Array, Array]:
        """A regular θ to set out from, its information, and a move of one standard error in ψ."""
        profile, interest = self.profile, self.interest
        low = interest.support[0]
        if profile.regular[0]:
            theta, information, ray = profile.mle.theta, profile.mle.information, profile.ray
        else:
            theta = profile.model.start[None]
            gradient, information = (
                interest.gradient(theta),
                profile.model.expected_information(theta),
            )
            ray = solve_definite(information, gradient)[0]
            ray /= np.sqrt(np.abs(np.sum(ray * gradient)))
        if interest.value(theta)[0] < low:
            theta = interest.project(theta, np.array([low]), ray)
        return theta[0], information[0], ray[0]

    def _arc_of_ratio(self, information: Array) -> Arc | None:
        """Fieller's centre and width, from the covariance of numerator and denominator."""
        interest = self.interest
        if not isinstance(interest, Ratio) or interest.bottom is None:
            return None
        top, bottom = interest.top[:-1], interest.bottom[:-1]
        covariance = np.linalg.pinv(information, hermitian=True)
        variance = bottom @ covariance @ bottom
        centre = top @ covariance @ bottom / variance
        rest = top - centre * bottom
        width = math.sqrt(abs(rest @ covariance @ rest / variance))
        # A reciprocal has no width of its own.
        genuine = width > 1e-7 * abs(centre) + 1e-7 * abs(interest.top[-1]) / math.sqrt(variance)
        return Arc(centre, width if genuine else abs(self.origin - centre))

    def _propose(self, front: Front) -> tuple[Array, Array]:
        """Further values of ψ on one side, each with a θ at which the interest has that value."""
        for _ in range(30 if front.psi != self.interest.support[front.sign > 0] else 0):
            psi, start = self._walk(front) if self._arc is None else self._swing(front, self._arc)
            if len(psi):
                return psi, start
            front.shorten()
            if not self.interest.flat:
                # ψ may only have peaked along this line, so aim where it changes fastest.
                steepest = unit(self.interest.gradient(front.theta[None])[0])
                front.stride = front.sign * np.linalg.norm(front.stride) * steepest
        front.end = "bound" if self._arc is None else "level"
        return np.empty(0), np.empty((0, len(front.theta)))

    def _walk(self, front: Front) -> tuple[Array, Array]:
        """Points along the line of the last stride in θ, as long as ψ keeps its direction."""
        interest, sign = self.interest, front.sign
        start = front.theta + front.multiples[:, None] * front.stride
        psi, bound = interest.value(start), interest.support[sign > 0]
        onwards = sign * (psi - np.append(front.psi, psi[:-1])) > 0
        if not interest.flat:
            onwards &= sign * (interest.value(start + front.stride / 4) - psi) > 0
        count = _leading(onwards & (sign * (bound - psi) > 0))
        if interest.truncated and count < len(psi) and onwards[count]:
            psi[count] = bound
            start[count] = interest.project(start, psi, front.stride[None])[count]
            count += 1
        return psi[:count], start[:count]

    def _swing(self, front: Front, arc: Arc) -> tuple[Array, Array]:
        """The level sets of a ratio are planes about one axis. Turn them by further angles."""
        sweeps = np.minimum(
            front.multiples * front.sweep, _MAX_SWEEP * _FIRST_ROUND[: len(front.multiples)]
        )
        angles = arc.angle(front.psi) + front.sign * sweeps
        psi = arc.centre + arc.width * np.tan(angles[np.abs(angles) < np.pi / 2])
        psi = psi[psi != front.psi]
        return psi, self.interest.nearest(front.theta[None], psi)

    def _evaluate(self, psi: Array, start: Array) -> tuple[Array, Point]:
        point = self.profile.at(psi, start)
        optimum, mle = point.optimum, self.profile.mle
        if (optimum.loglik - mle.loglik > 1e-3 + 1e-9 * np.abs(mle.loglik)).any():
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
        leap = (np.abs(r - before) > 1 + np.abs(before)) & (np.abs(before) < 40) & np.isfinite(r)
        # Under separation r really can jump.
        leap &= front.refinements < 12 and self.profile.regular[0]
        count = _leading(~np.isnan(r) & ~leap)
        if not count:
            front.shorten()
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
        if self._arc is not None:
            front.sweep = abs(self._arc.angle(psi[last]) - self._arc.angle(previous_psi))
        front.psi, front.r, front.theta = float(psi[last]), float(r[last]), table[-1, 3:]
        front.stride, front.multiples = front.theta - previous, _LATER_ROUNDS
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

    def _start(self, psi: Array) -> Array:
        """Interpolate the nodes' θ, or take the nearest one where a polynomial swings wildly."""
        index = np.searchsorted(self.psi, psi)
        nodes = self.window(index, 6)
        weights = lagrange_weights(self.psi[nodes], psi)
        start = np.einsum("bk,bkp->bp", weights, self.guides[nodes])
        if (wild := ~(np.abs(weights).sum(axis=1) < 5)).any():
            start[wild] = self.guides[np.abs(self.psi - psi[wild, None]).argmin(axis=1)]
        if not self.interest.linear:
            return self.interest.nearest(start, psi)
        # Between two possible values of θ lie only possible ones.
        left, right = self.window(index, 2).T
        return self.interest.project(start, psi, self.guides[right] - self.guides[left])

    def _inner(self, psi: Array) -> Rows:
        """Of the two nodes around each ψ, the one with the smaller |r|."""
        left, right = self.window(np.searchsorted(self.psi, psi), 2).T
        return np.where(np.abs(self.r[left]) < np.abs(self.r[right]), left, right)

    def _creep(self, psi: Array) -> Point:
        """Reach each ψ from a node in steps, which shorten when a fit fails and else lengthen."""
        node = self._inner(psi)
        reached, theta = self.psi[node], self.guides[node]
        share = np.full(len(psi), 0.25)
        for _ in range(30):
            target = np.where(share < 1, reached + share * (psi - reached), psi)
            point = self.profile.at(target, self.interest.nearest(theta, target))
            moved = point.optimum.status == Status.REGULAR
            if (~np.isnan(point.r) & (target == psi)).all() or not self.profile.regular[0]:
                break
            reached[moved], theta[moved] = target[moved], point.optimum.theta[moved]
            share = np.where(np.isnan(point.r), share / 3, np.minimum(2 * share, 1))
        return self.profile.at(psi, self.interest.nearest(theta, psi))


def no_convergence(name: str, psi: float) -> ValueError:
    return ValueError(
        f"No convergence: the likelihood could not be maximised with {name} held at {psi:.6g}. "
        "It must be smooth in every parameter, and any limits on them must be given as bounds."
    )


def _higher_maximum(profile: Profile, point: Point) -> ValueError:
    coordinates = profile.model.coordinates
    best = coordinates.values(point.optimum.theta[np.nanargmax(point.optimum.loglik)])
    start = {name: float(f"{v:.6g}") for name, v in zip(coordinates.names, best, strict=True)}
    return ValueError(
        f"The fit is only a local maximum: the likelihood is higher at {start}. "
        "Fit again with that as the start, or with bounds if it is impossible."
    )


def _leading(flags: Array) -> int:
    return len(flags) if flags.all() else int(flags.argmin())
