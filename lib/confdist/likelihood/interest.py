"""The parameter of interest: any smooth function ψ = g(θ), seen through its level sets."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.differences import first_derivatives, second_derivatives
from confdist._numerics.linalg import dot, pick, unit
from confdist.checks import check_choice
from confdist.interval import REAL_LINE
from confdist.likelihood.coordinates import Coordinates, Range

_STEP = 1e-3


class Monotone(Protocol):
    """A strictly monotone map of the real line."""

    def forward(self, free: Array) -> Array: ...
    def inverse(self, value: Array) -> Array: ...
    def log_slope(self, free: Array) -> Array: ...


class Interest(ABC):
    """A scalar function of θ."""

    name: str
    support: tuple[float, float]
    #: Whether the level sets are planes, and whether those planes are parallel.
    flat: bool
    linear: bool
    #: Whether the likelihood carries on below the support, as it does for a negative signal.
    truncated = False
    #: Set on an interest that is handed to users, so that no other fit takes it for its own.
    coordinates: Coordinates | None = None

    @property
    def is_ratio(self) -> bool:
        """Whether the level sets are planes that fan out from one axis."""
        return self.flat and not self.linear

    @property
    def chart(self) -> Monotone:
        """A scale for ψ on which the roots are nearly straight, such as its log."""
        return Range(*self.support)

    @abstractmethod
    def value(self, theta: Array) -> Array: ...

    @abstractmethod
    def gradient(self, theta: Array) -> Array: ...

    @abstractmethod
    def constraint(self, theta: Array, psi: Array) -> tuple[Array, Array | None]:
        """The unit normal of the level set through θ, and its curvature unless it is flat."""

    @abstractmethod
    def project(self, theta: Array, psi: Array, direction: Array) -> Array:
        """Move θ along `direction` until the interest is `psi`. NaN if it never is."""

    @abstractmethod
    def on_plane(self, origin: Array, basis: Array) -> Interest:
        """The same interest as a function of u, where θ = origin + basis @ u."""

    def normal_at(self, theta: Array, psi: Array) -> Array:
        """The first part of `constraint`, without the cost of the curvature."""
        return self.constraint(theta, psi)[0] if self.flat else unit(self.gradient(theta))

    def nearest(self, theta: Array, psi: Array) -> Array:
        """Move θ straight across the level sets until the interest is `psi`."""
        return self.project(theta, psi, self.normal_at(theta, psi))

    def depends_on(self, directions: Array, theta: Array) -> bool:
        """Whether moving from θ along any of the columns of `directions` changes the interest."""
        normal = unit(self.gradient(theta[None]))
        return not bool((np.abs(normal @ directions) < 1e-7).all())

    @staticmethod
    def named(coordinates: Coordinates, name: str) -> Ratio:
        index = coordinates.names.index(check_choice("parameter", name, coordinates.names))
        bounds = coordinates.ranges.get(index, Range())
        top = np.append(coordinates.basis[index], coordinates.origin[index])
        return Ratio(name, top, outer=bounds, support=(bounds.low, bounds.high))


@dataclass(frozen=True, eq=False)
class Ratio(Interest):
    """ψ = outer(a·θ + a₀), or (a·θ + a₀) / (b·θ + b₀): coefficients, means, contrasts, ED50.

    Holding ψ fixed is then a linear constraint, which stays regular where the denominator is 0.
    """

    name: str
    top: Array  #: (a, a₀)
    bottom: Array | None = None
    outer: Monotone = Range()  # noqa: RUF009
    support: tuple[float, float] = REAL_LINE
    truncated: bool = False
    coordinates: Coordinates | None = None
    flat = True

    @property
    def linear(self) -> bool:  # type: ignore[override]
        return self.bottom is None

    @property
    def chart(self) -> Monotone:
        return self.outer

    def value(self, theta: Array) -> Array:
        if self.bottom is None:
            return self.outer.forward(_affine(self.top, theta))
        return _affine(self.top, theta) / _nonzero(self.bottom, theta)

    def gradient(self, theta: Array) -> Array:
        if self.bottom is None:
            return np.exp(self.outer.log_slope(_affine(self.top, theta)))[:, None] * self.top[:-1]
        return self._plane(self.value(theta))[0] / _nonzero(self.bottom, theta)[:, None]

    def constraint(self, theta: Array, psi: Array) -> tuple[Array, None]:
        return unit(self.top[None, :-1] if self.bottom is None else self._plane(psi)[0]), None

    def project(self, theta: Array, psi: Array, direction: Array) -> Array:
        normal, constant = self._plane(psi)
        distance = (dot(normal, theta) + constant) / dot(normal, direction)
        return theta - distance[:, None] * direction

    def on_plane(self, origin: Array, basis: Array) -> Ratio:
        def restrict(form: Array) -> Array:
            return np.append(form[:-1] @ basis, _affine(form, origin))

        bottom = None if self.bottom is None else restrict(self.bottom)
        return replace(self, top=restrict(self.top), bottom=bottom)

    def _plane(self, psi: Array) -> tuple[Array, Array]:
        if self.bottom is None:
            return self.top[None, :-1], self.top[-1] - self.outer.inverse(psi)
        form = self.top - psi[:, None] * self.bottom
        return form[:, :-1], form[:, -1]


@dataclass(frozen=True, eq=False)
class Smooth(Interest):
    """Any other function, differentiated numerically."""

    name: str
    function: Callable[[Array], Array]
    #: The unit normal that all level sets share, if ψ is a function of one linear combination.
    normal: Array | None = None
    support: tuple[float, float] = REAL_LINE

    @property
    def flat(self) -> bool:  # type: ignore[override]
        return self.normal is not None

    linear = flat  # type: ignore[assignment]

    def value(self, theta: Array) -> Array:
        return self.function(theta)

    def gradient(self, theta: Array) -> Array:
        if self.normal is not None:
            return self._along(theta, self.normal[None])[1][:, None] * self.normal
        return first_derivatives(self.function, theta, _STEP)[1]

    def constraint(self, theta: Array, psi: Array) -> tuple[Array, Array | None]:
        if self.normal is not None:
            return self.normal[None], None
        _, gradient, hessian = second_derivatives(self.function, theta, _STEP)
        length = np.sqrt(dot(gradient, gradient))[:, None]
        return gradient / length, hessian / length[:, None]

    def project(self, theta: Array, psi: Array, direction: Array) -> Array:
        """Newton's method along the line, halving any step that makes the miss larger."""
        direction, scale = unit(direction), self.chart
        count = max(len(theta), len(psi))
        found = np.full((count, theta.shape[1]), np.nan)
        rows, step, last_miss = np.arange(count), np.zeros(count), np.full(count, np.inf)
        for _ in range(60):
            trial = theta + step[:, None] * direction
            value, slope = self._along(trial, direction)
            # Near a bound of ψ, Newton's method is far quicker on the log or logit scale.
            free = scale.inverse(value)
            miss = scale.inverse(psi) - free
            miss, newton = np.abs(miss), miss * np.exp(scale.log_slope(free)) / slope
            closer = (miss <= last_miss) & np.isfinite(newton)
            theta = np.where(closer[:, None], trial, theta)
            limit = 2 * np.abs(step) + 4
            step = np.where(closer, np.clip(newton, -limit, limit), step / 2)
            last_miss = np.where(closer, miss, last_miss)
            arrived = closer & (np.abs(newton) < 1e-7)
            found[rows[arrived]] = (theta + step[:, None] * direction)[arrived]
            left = np.flatnonzero(~arrived & (np.abs(step) > 1e-10))
            if not left.size:
                break
            rows, theta, step, last_miss = rows[left], theta[left], step[left], last_miss[left]
            psi, direction = pick(psi, left), pick(direction, left)
        return found

    def on_plane(self, origin: Array, basis: Array) -> Smooth:
        normal = None if self.normal is None else unit(self.normal @ basis)
        return replace(self, function=lambda u: self.function(origin + u @ basis.T), normal=normal)

    def _along(self, theta: Array, direction: Array) -> tuple[Array, Array]:
        """The value, and the slope along a unit direction."""
        value, slope = first_derivatives(
            lambda t: self.function(theta[:, None] + t * direction[:, None]),
            np.zeros((len(theta), 1)),
            _STEP,
        )
        return value, slope[:, 0]


def _affine(form: Array, theta: Array) -> Array:
    return theta @ form[:-1] + form[-1]


def _nonzero(form: Array, theta: Array) -> Array:
    """A denominator that is 0 only to rounding, so that its ratio is huge and not undefined."""
    value = _affine(form, theta)
    return np.where(value == 0, 1e-16 * np.abs(form).max(), value)
