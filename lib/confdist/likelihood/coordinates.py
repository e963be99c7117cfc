"""The map from working coordinates θ, where standard errors are near 1, to named parameters.

A parameter's free scale is its log or logit if it is bounded, and otherwise the parameter itself.
A chart maps a free scale back to the values. An interest's is chosen to make r nearly straight.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sized
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.special import expit, log_expit, logit

from confdist._numerics.arrays import Array, Function
from confdist._numerics.tolerances import HUGE, RESIDUE, ROUNDING
from confdist.inputs.checks import check_choice, check_number, check_numbers
from confdist.inputs.pickling import PortableFunction

Bounds = Mapping[str, tuple[float | None, float | None]]
Parameters = Mapping[str, Any]
ParameterFunction = Callable[[Parameters], Any]

#: A function's limit at a point is judged at these shares of the way from there to a regular one.
_BESIDE = (1e-9, 1e-11, 1e-13)
#: Between the first two, rounding moves a function by less than this share.
_MOVING = 1e-3


class Chart(Protocol):
    """A strictly increasing map, with its inverse and the log of its derivative."""

    def forward(self, free: Array) -> Array: ...
    def inverse(self, value: Array) -> Array: ...
    def log_slope(self, free: Array) -> Array: ...


@dataclass(frozen=True)
class Range:
    """An open range of values, reached from the real line by the identity, exp or expit."""

    low: float = -math.inf
    high: float = math.inf

    def forward(self, free: Array) -> Array:
        if math.isfinite(self.high - self.low):
            return self.low + (self.high - self.low) * expit(free)
        if math.isfinite(self.low):
            return self.low + np.exp(free)
        return self.high - np.exp(-free) if math.isfinite(self.high) else free

    def inverse(self, value: Array) -> Array:
        if math.isfinite(self.high - self.low):
            return logit((value - self.low) / (self.high - self.low))
        if math.isfinite(self.low):
            return np.log(value - self.low)
        return -np.log(self.high - value) if math.isfinite(self.high) else value

    def log_slope(self, free: Array) -> Array:
        if math.isfinite(self.high - self.low):
            return math.log(self.high - self.low) + log_expit(free) + log_expit(-free)
        return free * (math.isfinite(self.low) - math.isfinite(self.high))


@dataclass(frozen=True)
class LogLog(Range):
    """For a function whose log or logit is itself exponential, as a survival probability's is."""

    def forward(self, free: Array) -> Array:
        return super().forward(np.sinh(free))

    def inverse(self, value: Array) -> Array:
        return np.arcsinh(super().inverse(value))

    def log_slope(self, free: Array) -> Array:
        return super().log_slope(np.sinh(free)) + np.log(np.cosh(free))


@dataclass(frozen=True)
class Arc:
    """A ratio as centre + width · tan(angle). In that angle, its r is close to a sine wave."""

    centre: float
    width: float
    outer: Chart

    def forward(self, free: Array) -> Array:
        return self.outer.forward(self._ratio(free))

    def inverse(self, value: Array) -> Array:
        return np.arctan((self.outer.inverse(value) - self.centre) / self.width)

    def log_slope(self, free: Array) -> Array:
        return np.log(self.width / np.cos(free) ** 2) + self.outer.log_slope(self._ratio(free))

    def _ratio(self, free: Array) -> Array:
        return self.centre + self.width * np.tan(free)


class _ByName(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        check_choice("parameter", name, self)


@dataclass(frozen=True)
class Coordinates:
    """Parameter i is entry i of `origin + basis @ θ`, mapped into its range if it has one."""

    names: tuple[str, ...]
    origin: Array
    basis: Array
    ranges: Mapping[int, Range] = field(default_factory=dict)

    def range_of(self, index: int) -> Range:
        return self.ranges.get(index, Range())

    def free(self, theta: Array) -> Array:
        return self.origin + theta @ self.basis.T

    def values(self, theta: Array) -> Array:
        values = self.free(theta)
        for index, bounds in self.ranges.items():
            values[..., index] = bounds.forward(values[..., index])
        return values

    def unbounded(self, values: Array) -> Array:
        """One vector of named parameters on their free scales. NaN outside their ranges."""
        return np.array([self.range_of(i).inverse(value) for i, value in enumerate(values)], float)

    def working(self, free: Array) -> Array:
        """The θ of one vector of `unbounded` parameters."""
        lengths = np.linalg.norm(self.basis, axis=1)
        return np.linalg.solve(self.basis / lengths[:, None], (free - self.origin) / lengths)

    def log_jacobian(self, theta: Array) -> Array:
        """The log density in θ, up to a constant, of a prior flat in the named parameters."""
        total = np.zeros(theta.shape[:-1])
        for index, bounds in self.ranges.items():
            total += bounds.log_slope(self.origin[index] + theta @ self.basis[index])
        return total

    def slopes(self, theta: Array) -> tuple[Array, Array]:
        """Each parameter's derivative on its free scale, and the derivative of the log of that."""
        free, log_slopes = self.free(theta), np.zeros((3, *theta.shape))
        for index, bounds in self.ranges.items():
            log_slopes[..., index] = bounds.log_slope(free[:, index] + [[-1e-5], [0], [1e-5]])
        return np.exp(log_slopes[1]), (log_slopes[2] - log_slopes[0]) / 2e-5

    def by_name(self, values: Any) -> Parameters:
        """Name the entries along the first axis. A wrong name then raises a helpful error."""
        return _ByName(zip(self.names, values, strict=True))

    def named(self, theta: Array) -> dict[str, Any]:
        """Each parameter's value at one θ, or its list of values at rows of θ."""
        return dict(self.by_name(self.values(theta).T.tolist()))

    def on_plane(self, origin: Array, basis: Array) -> Coordinates:
        """Coordinates u on the plane θ = origin + basis @ u."""
        return Coordinates(self.names, self.free(origin), self.basis @ basis, self.ranges)

    def compose(self, function: ParameterFunction, near: Array) -> Function:
        """A user's scalar function of named parameters, as a function of batches of θ.

        It gets whole arrays if that gives the same answers as one point at a time.
        """

        def one_by_one(points: Array) -> Array:
            results = np.full(len(points), np.nan)
            for row, point in enumerate(points):
                with impossible_as_nan():
                    results[row] = _single_number(function(self.by_name(point)))
            return results

        def all_at_once(points: Array) -> Array:
            return np.full(len(points), function(self.by_name(points.T)), dtype=float)

        # A count that no list of parameters has, so that mixed-up axes cannot line up.
        moves = np.random.default_rng(0).normal(size=(len(self.names) + 2, len(near))) / 4
        probes, chosen = self.values(near + moves), one_by_one
        expected = one_by_one(probes)
        with suppress(ValueError, TypeError, IndexError):
            if same_numbers(all_at_once(probes), expected, floor=0):
                chosen = all_at_once
        return PortableFunction(partial(self._with_limits, chosen, self.values(near)))

    def _with_limits(self, function: Function, regular: Array, theta: Array) -> Array:
        """A function of rows of named values, at θ. Where it is undefined, its limit stands in.

        On a bound of 0, `math.log` raises an error, and (1 − e⁻ˣ)/x is 0/0. Both have limits.
        """
        points = self.values(theta).reshape(-1, len(self.names))
        results = function(points)
        if (lost := np.isnan(results) & np.isfinite(points).all(axis=1)).any():
            beside = [function(points[lost] + k * (regular - points[lost])) for k in _BESIDE]
            outer, inner = np.diff(beside, axis=0)
            # A limit is infinite if the steps towards it are more than rounding, and do not shrink.
            endless = (np.abs(outer) > _MOVING * np.abs(beside[0])) & (inner / outer > 0.5)
            results[lost] = np.where(endless, inner * np.inf, beside[0])
        return results.reshape(theta.shape[:-1])


def check_start(start: Mapping[str, float], bounds: Bounds) -> tuple[Array, dict[int, Range]]:
    """The starting values, and the range of each bounded parameter by its place among them."""
    if not (hasattr(start, "keys") and len(start)):
        raise ValueError('start must give each parameter a value, as in {"mean": 50, "shape": 1}.')
    names, ranges = list(start.keys()), {}
    values = np.array([check_number(f"start[{name!r}]", start[name]) for name in names])
    for name, pair in bounds.items():
        index = names.index(check_choice("parameter", name, names))
        if not (isinstance(pair, Sized) and len(pair) == 2):
            raise ValueError(f"bounds[{name!r}] must be a pair, such as (0, None), not {pair!r}.")
        # None, and a bound too large to mean anything, leave that side open.
        ends = check_numbers(f"bounds[{name!r}]", np.array(pair, dtype=object))
        low, high = np.where(ends * [-1, 1] < HUGE, ends, [-np.inf, np.inf]).tolist()
        if not low < values[index] < high:
            raise ValueError(f"start[{name!r}] must lie strictly inside its bounds, {pair}.")
        if math.isfinite(low) or math.isfinite(high):
            ranges[index] = Range(low, high)
    return values, ranges


def same_numbers(found: Array, expected: Array, floor: float = RESIDUE) -> bool:
    """Whether two calls of a user's function agree, but for the order of their sums."""
    return np.allclose(found, expected, rtol=ROUNDING, atol=floor, equal_nan=True)


@contextmanager
def impossible_as_nan() -> Iterator[None]:
    """Skip a block in which `math` or a factorisation raises where NumPy would give NaN."""
    try:
        yield
    except (ArithmeticError, np.linalg.LinAlgError):
        pass
    except ValueError as error:
        if not str(error).startswith(("math domain", "expected a")):
            raise


def _single_number(result: Any) -> float:
    array = np.asarray(result)
    if array.size != 1 or array.dtype.kind not in "fiu":
        raise ValueError(
            f"A function of the parameters must return one number, not {result!r:.60}."
        )
    return float(array.item())
