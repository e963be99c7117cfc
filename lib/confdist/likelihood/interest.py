"""The parameter of interest: any smooth function ψ = g(θ), seen through its level sets.

Those are parallel planes for a `Linear` interest, planes about one axis for a `Ratio`, and anything
else for a `Curved` one. Each kind owns its range, the scale for its curve, and its first guess.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Function, pick
from confdist._numerics.differences import SHORT_STEP, first_derivatives, second_derivatives
from confdist._numerics.linalg import dot, solve_definite, unit
from confdist._numerics.tolerances import UNIT_ROUNDING
from confdist.core.interval import REAL_LINE
from confdist.likelihood.coordinates import Arc, Chart, Coordinates, LogLog, Range

#: A projection's last step and its longest first one, in standard errors.
_ARRIVED, _FIRST_STEP = 1e-5, 4.0
#: A projection whose step has been cut to this share has met an extreme of ψ along its line.
_STUCK = 0.01
_MOST_PROJECTION_STEPS = 60
#: The longest step on a ratio's chart, in radians. Some twenty of them show every turn of r.
_LONGEST_ANGLE = 0.2
#: A ratio this large has a denominator of 0, to every digit.
_POLE = 1e30
#: A level set with a radius of curvature under so many standard errors may have another branch
#: that matters. That is sought from the second distance, on either side.
_TIGHT_BEND, _RIVAL = 4.0, 2.5
#: A pole is sought at these distances.
_SHORT_STEPS = np.geomspace(1e-6, 0.1, 40)
_HALVINGS = 0.5 ** np.arange(40)


class Axis(NamedTuple):
    """Where a curve starts on its chart, and the length of its first steps."""

    chart: Chart
    origin: float
    step: float


class Interest(ABC):
    """A scalar function of θ."""

    name: str
    support: tuple[float, float]
    #: Beyond these values ψ has too few digits to be held fixed, and counts as on its bound.
    resolved = REAL_LINE
    #: The coordinates of the fit that made it for a user, so that other fits can refuse it.
    coordinates: Coordinates | None = None
    #: A profile log-likelihood that changes by less than this far out is not followed further.
    resolution = 0.0
    #: Once |r| exceeds the critical value by this, the confidence set has no further piece. A
    #: linear interest never has one.
    clearance = 1.0

    @property
    def chart(self) -> Chart:
        """A scale for ψ on which the roots are nearly straight, such as its log."""
        return (Range if self.resolved == REAL_LINE else LogLog)(*self.support)

    @abstractmethod
    def value(self, theta: Array) -> Array: ...

    @abstractmethod
    def gradient(self, theta: Array) -> Array: ...

    @abstractmethod
    def normal_at(self, theta: Array, psi: Array) -> Array:
        """The unit normal at θ of the level set `psi`."""

    @abstractmethod
    def project(self, theta: Array, psi: Array, direction: Array) -> Array:
        """Move θ along `direction` until the interest is `psi`. NaN if it never is."""

    @abstractmethod
    def on_plane(self, origin: Array, basis: Array) -> Interest:
        """The same interest as a function of u, where θ = origin + basis @ u."""

    def constraint(self, theta: Array, psi: Array) -> tuple[Array, Array | None]:
        """The level set's unit normal, and its curvature unless it is a plane."""
        return self.normal_at(theta, psi), None

    def nearest(self, theta: Array, psi: Array) -> Array:
        """Move θ straight across the level sets until the interest is `psi`."""
        return self.project(theta, psi, self.normal_at(theta, psi))

    def first_guess(self, theta: Array, psi: Array, information: Array, ray: Array) -> Array:
        """The constrained estimate to first order. It lies on the line from θ̂ along `ray`."""
        return self.project(theta, psi, ray)

    def rivals(self, theta: Array, information: Array, edge: Array) -> Array | None:
        """Starts for other branches of the level sets, which planes do not have.

        They lie near each regular θ, and at the estimates on an `edge`, which are else NaN.
        Axes: start, row, parameter. NaN where none is needed.
        """
        return None

    def is_beside_pole(self, theta: Array, estimate: float) -> bool:
        """Whether the interest runs off to infinity near one θ, and fits fail for that alone."""
        return False

    def axis(self, estimate: float, theta: Array, information: Array, se: float) -> Axis:
        """The scale for a curve, from one regular θ with its information and standard error.

        The step is that standard error, halved until the chart is nearly straight across it.
        """
        chart = self.chart
        origin = chart.inverse(self.value(theta).clip(*self.support))
        slope = chart.log_slope(origin)
        steps = se / np.exp(slope) * _HALVINGS
        bends = np.abs(chart.log_slope(origin + np.outer([-1, 1], steps)) - slope).max(axis=0)
        return Axis(chart, float(origin[0]), float(steps[np.argmax(bends <= 1)]))


@dataclass(frozen=True, eq=False)
class Linear(Interest):
    """ψ = outer(a·θ + a₀): a coefficient, a contrast, a mean, an odds ratio.

    `support` may be narrower than the range of `outer`, as for a signal that cannot be negative.
    """

    name: str
    top: Array  #: (a, a₀)
    outer: Chart = Range()  # noqa: RUF009
    support: tuple[float, float] = REAL_LINE
    coordinates: Coordinates | None = None
    clearance = -math.inf

    @property
    def chart(self) -> Chart:
        return self.outer

    def value(self, theta: Array) -> Array:
        return self.outer.forward(_affine(self.top, theta))

    def gradient(self, theta: Array) -> Array:
        return np.exp(self.outer.log_slope(_affine(self.top, theta)))[:, None] * self.top[:-1]

    def normal_at(self, theta: Array, psi: Array) -> Array:
        return unit(self.top[None, :-1])

    def project(self, theta: Array, psi: Array, direction: Array) -> Array:
        distance = (self.level(psi) - theta @ self.top[:-1]) / (direction @ self.top[:-1])
        return theta + distance[:, None] * direction

    def on_plane(self, origin: Array, basis: Array) -> Linear:
        return replace(self, top=_restrict(self.top, origin, basis))

    def level(self, psi: Array) -> Array:
        """The value of a·θ at which the interest is `psi`."""
        return self.outer.inverse(psi) - self.top[-1]


@dataclass(frozen=True, eq=False)
class Ratio(Interest):
    """ψ = outer((a·θ + a₀) / (b·θ + b₀)), such as an ED50, or one taken back from a log dose.

    Holding ψ fixed is a linear constraint, which stays regular where the denominator is 0.
    """

    name: str
    top: Array  #: (a, a₀)
    bottom: Array  #: (b, b₀)
    support: tuple[float, float] = REAL_LINE
    coordinates: Coordinates | None = None
    outer: Chart = Range()  # noqa: RUF009

    def value(self, theta: Array) -> Array:
        return self.outer.forward(_affine(self.top, theta) / self._denominator(theta))

    def gradient(self, theta: Array) -> Array:
        denominator = self._denominator(theta)[:, None]
        ratio = _affine(self.top, theta)[:, None] / denominator
        slope = np.exp(self.outer.log_slope(ratio)) / denominator
        return slope * (self.top - ratio * self.bottom)[:, :-1]

    def normal_at(self, theta: Array, psi: Array) -> Array:
        return unit(self.plane(psi)[:, :-1])

    def project(self, theta: Array, psi: Array, direction: Array) -> Array:
        plane = self.plane(psi)
        distance = (dot(plane[:, :-1], theta) + plane[:, -1]) / dot(plane[:, :-1], direction)
        return theta - distance[:, None] * direction

    def on_plane(self, origin: Array, basis: Array) -> Ratio:
        top, bottom = (_restrict(form, origin, basis) for form in (self.top, self.bottom))
        return replace(self, top=top, bottom=bottom)

    def first_guess(self, theta: Array, psi: Array, information: Array, ray: Array) -> Array:
        """Each plane has its own normal, and so its own ray."""
        shape = (max(len(theta), len(psi)), *information.shape[1:])
        normal = np.broadcast_to(self.normal_at(theta, psi), shape[:2])
        ray = solve_definite(np.broadcast_to(information, shape), normal)[0]
        return self.project(theta, psi, ray)

    def axis(self, estimate: float, theta: Array, information: Array, se: float) -> Axis:
        """The arc with Fieller's (1954) centre and width, which reaches ±∞ in finite steps."""
        top, bottom = self.top[:-1], self.bottom[:-1]
        covariance, here = np.linalg.pinv(information[0], hermitian=True), self.value(theta)
        variance = float(bottom @ covariance @ bottom)
        centre = float(top @ covariance @ bottom) / variance
        rest = top - centre * bottom
        width = math.sqrt(abs(rest @ covariance @ rest) / variance)
        if width <= UNIT_ROUNDING * (abs(centre) + abs(self.top[-1]) / math.sqrt(variance)):
            # A reciprocal has no width of its own.
            width = abs(self.outer.inverse(here)[0] - centre)
        arc = Arc(centre, width, self.outer)
        step = se / np.exp(arc.log_slope(arc.inverse(here)))[0]
        origin = arc.inverse(np.clip(estimate, *self.support))
        return Axis(arc, float(origin), min(float(step), _LONGEST_ANGLE))

    def plane(self, psi: Array) -> Array:
        """For each ψ, the affine form in θ that is 0 on its level set."""
        return self.top - self.outer.inverse(psi).clip(-_POLE, _POLE)[:, None] * self.bottom

    def _denominator(self, theta: Array) -> Array:
        """Never quite 0, so that the ratio is huge and not undefined."""
        value = _affine(self.bottom, theta)
        return np.where(value == 0, np.finfo(float).eps * np.abs(self.bottom).max(), value)


@dataclass(frozen=True, eq=False)
class Curved(Interest):
    """Any other function. It is differentiated numerically, on the scale of its chart."""

    name: str
    function: Function
    support: tuple[float, float] = REAL_LINE
    resolved: tuple[float, float] = REAL_LINE
    #: Differences fail beside a pole or a collapsing level set, so the search stops short.
    resolution = 0.02

    def value(self, theta: Array) -> Array:
        return self.function(theta)

    def gradient(self, theta: Array) -> Array:
        return first_derivatives(self.function, theta, SHORT_STEP)[1]

    def normal_at(self, theta: Array, psi: Array) -> Array:
        return unit(first_derivatives(self._free, theta, SHORT_STEP)[1])

    def constraint(self, theta: Array, psi: Array) -> tuple[Array, Array]:
        _, gradient, hessian = second_derivatives(self._free, theta, SHORT_STEP)
        length = np.sqrt(dot(gradient, gradient))[:, None]
        return gradient / length, hessian / length[:, None]

    def rivals(self, theta: Array, information: Array, edge: Array) -> Array | None:
        """A product's branches, for one, lie either way along its axes of greatest curvature."""
        normal, curvature = self.constraint(theta, theta[:, 0])
        values, axes = np.linalg.eigh(information)
        in_errors = axes / np.sqrt(values)[:, None]
        slope = np.linalg.norm(normal[:, None] @ in_errors, axis=2, keepdims=True)
        bends, axes = np.linalg.eigh(np.nan_to_num(in_errors.mT @ curvature @ in_errors / slope))
        tight = np.abs(bends).max(axis=1, keepdims=True) > 1 / _TIGHT_BEND
        moves = _RIVAL * np.where(tight, np.moveaxis(in_errors @ axes[..., [0, -1]], 2, 0), np.nan)
        starts = np.vstack([theta - moves, theta + moves, [edge]])
        return None if np.isnan(starts).all() else starts

    def is_beside_pole(self, theta: Array, estimate: float) -> bool:
        """There a step too short for differences takes it twice as far from its estimate."""
        moves = (
            np.vstack([np.eye(len(theta)), -np.eye(len(theta))])[:, None] * _SHORT_STEPS[:, None]
        )
        growth = (self.function(theta + moves) - estimate) / (self.function(theta[None]) - estimate)
        return bool((np.abs(growth) > 2).any())

    def project(self, theta: Array, psi: Array, direction: Array) -> Array:
        """Newton's method along the line, halving any step that misses by more or passes a turn.

        A line that turns back short of the level set is left for the steepest way there.
        """
        count, size = max(len(theta), len(psi)), theta.shape[1]
        found, rows = np.full((count, size), np.nan), np.arange(count)
        theta, direction = (np.broadcast_to(each, found.shape) for each in (theta, unit(direction)))
        target, step = self.chart.inverse(psi), np.zeros(count)
        miss, gradient = np.full(count, np.inf), np.zeros(found.shape)
        for _ in range(_MOST_PROJECTION_STEPS):
            trial = theta + step[:, None] * direction
            free, slopes = first_derivatives(self._free, trial, SHORT_STEP)
            onwards = dot(slopes, direction) * dot(gradient, direction) >= 0
            closer = (np.abs(target - free) <= np.abs(miss)) & onwards & slopes.any(axis=1)
            turned = ~closer & ((target - free) * miss > 0)
            theta, miss = (
                np.where(closer[:, None], trial, theta),
                np.where(closer, target - free, miss),
            )
            gradient = np.where(closer[:, None], slopes, gradient)
            direction = np.where(turned[:, None], unit(gradient), direction)
            newton = miss / dot(gradient, direction)
            limit = np.where(closer, 2 * np.abs(step) + _FIRST_STEP, np.abs(step) / 2)
            step = np.clip(newton, -limit, limit)
            arrived = np.abs(newton) < _ARRIVED
            found[rows[arrived]] = (theta + step[:, None] * direction)[arrived]
            left = np.flatnonzero(~arrived & (np.abs(step) > _STUCK * np.fmin(np.abs(newton), 1)))
            if not left.size:
                break
            rows, theta, step, miss = rows[left], theta[left], step[left], miss[left]
            gradient, direction, target = gradient[left], direction[left], pick(target, left)
        return found

    def on_plane(self, origin: Array, basis: Array) -> Curved:
        return replace(self, function=partial(_on_plane, self.function, origin, basis))

    def _free(self, theta: Array) -> Array:
        return self.chart.inverse(self.function(theta))


def _on_plane(function: Function, origin: Array, basis: Array, u: Array) -> Array:
    return function(origin + u @ basis.T)


def _affine(form: Array, theta: Array) -> Array:
    return theta @ form[:-1] + form[-1]


def _restrict(form: Array, origin: Array, basis: Array) -> Array:
    return np.append(form[:-1] @ basis, _affine(form, origin))
