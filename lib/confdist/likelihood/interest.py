"""The parameter of interest: any smooth function ψ = g(θ), seen through its level sets."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from confdist.checks import Array, check_choice
from confdist.interval import REAL_LINE
from confdist.likelihood.coordinates import Coordinates, Range
from confdist.likelihood.derivatives import first_derivatives, second_derivatives
from confdist.likelihood.linalg import dot, pick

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

    def nearest(self, theta: Array, psi: Array) -> Array:
        """Move θ straight across the level sets until the interest is `psi`."""
        normal = self.constraint(theta, psi)[0] if self.flat else self.gradient(theta)
        return self.project(theta, psi, normal)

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
        direction, scale = unit(direction), Range(*self.support)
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


def from_function(name: str, function: Callable[[Array], Array], near: Array) -> Interest:
    """Wrap a function of θ, noticing by probes whether its level sets are planes."""
    size = len(near)
    moves = np.random.default_rng(0).normal(size=(2 * size + 12, size))
    moves[-6:] *= np.array([[0.1], [0.1], [30], [30], [1000], [1000]])
    values = function(near + moves)
    finite = values[:-6][np.isfinite(values[:-6])]
    if finite.size and np.ptp(finite) == 0:
        raise ValueError("interest does not depend on the parameters. Give a function that does.")
    ratio = _as_ratio(name, moves, values) if np.isfinite(values).all() else None
    if ratio is not None:
        return ratio.on_plane(-near, np.eye(size))

    support = _evident_support(function, near, moves[:-6])
    outer = Range(*support)
    terms = np.column_stack([moves, np.ones(len(moves))])
    free = outer.inverse(values[:-6])
    if np.isfinite(free).all():
        top = np.linalg.lstsq(terms[:-6], free)[0]
        if np.allclose(outer.forward(terms @ top), values, rtol=1e-7, atol=1e-300):
            return Ratio(name, top, None, outer, support).on_plane(-near, np.eye(size))

    curved = Smooth(name, function, support=support)
    normals = unit(curved.gradient(near + moves[:4] / 2))
    misses = normals - (normals @ normals[0])[:, None] * normals[0]
    return replace(curved, normal=normals[0]) if np.abs(misses).max() < 1e-8 else curved


def _evident_support(
    function: Callable[[Array], Array], near: Array, moves: Array
) -> tuple[float, float]:
    """Bounds among −1, 0 and 1 that the function respects at probes of every size."""
    radii = np.outer([1, -1], 10.0 ** np.array([0, 0.5, 1, 1.5, 2, 3, 5, 8, 12])).reshape(-1, 1, 1)
    values = function(near + radii * moves)
    if np.isnan(values[[0, 1, 9, 10]]).any():
        return REAL_LINE
    low = max(bound for bound in (-np.inf, -1.0, 0.0) if bound <= np.nanmin(values))
    high = min(bound for bound in (0.0, 1.0, np.inf) if bound >= np.nanmax(values))
    return low, high


def _as_ratio(name: str, points: Array, values: Array) -> Ratio | None:
    """The linear or fractional form fitted to the first probes, if it also gives the last six."""
    centre = np.median(values[:-6])
    scale = np.median(np.abs(values[:-6] - centre))
    if not scale > 0:
        return None
    terms = np.column_stack([points, np.ones(len(points))])
    standard = (values - centre) / scale
    constant = np.eye(terms.shape[1])[-1]
    both = unit(np.hstack([terms, -standard[:, None] * terms])[:-6])
    for top, bottom in (
        (np.linalg.lstsq(terms[:-6], standard[:-6])[0], constant),
        np.split(np.linalg.svd(both)[2][-1], 2),
    ):
        if np.allclose(terms @ top / (terms @ bottom), standard, rtol=1e-6, atol=1e-8):
            return Ratio(
                name, scale * top + centre * bottom, None if bottom is constant else bottom
            )
    return None


def unit(vectors: Array) -> Array:
    return vectors / np.sqrt(dot(vectors, vectors))[..., None]


def _affine(form: Array, theta: Array) -> Array:
    return theta @ form[:-1] + form[-1]


def _nonzero(form: Array, theta: Array) -> Array:
    """A denominator that is 0 only to rounding, so that its ratio is huge and not undefined."""
    value = _affine(form, theta)
    return np.where(value == 0, 1e-16 * np.abs(form).max(), value)
