"""The ranges of a user's parameters: those that are declared, and those that the model implies."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import astuple, replace
from itertools import compress
from typing import Any

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.tolerances import SLIGHT
from confdist.likelihood.coordinates import Bounds, Coordinates, Parameters, Range, check_start
from confdist_toolkit.user.numerical import ASIDE, Numerical

#: The bounds that a model may imply, and how far to each side of them it is tried.
_ENDS, _BESIDE = (-1, 0, 1), 1e-9
#: Each bounded parameter's log is moved by these, which reach the bound to every digit.
_LOG_MOVES = np.arange(-38.0, 39, 2)
#: A start is on a plateau if one move changes the likelihood by less than the first of these.
#: It has levelled off for good once two moves in a row change it by less than the second.
_FLAT, _LEVEL = 0.1, 1e-3
#: A start of 0 has no size. It is given the first of these that multiplies no term of the
#: log-likelihood by more than `_GENTLE`, so that a covariate's units do not matter.
_UNITS, _GENTLE = 0.1 ** np.arange(30), 100


class _AroundZero(Range):
    """A range that holds 0, which it maps to 0, so that distant ends cost no digits."""

    def forward(self, free: Array) -> Array:
        rise = -np.expm1(-np.abs(free))
        return (np.sign(free) * rise / self._divisor(free)).clip(self.low, self.high)

    def inverse(self, value: Array) -> Array:
        free = np.log1p(-value / self.low) - np.log1p(-value / self.high)
        return np.where(np.isinf(value), value, free)

    def log_slope(self, free: Array) -> Array:
        constant = math.log(1 / self.high - 1 / self.low)
        return constant - np.abs(free) - 2 * np.log(self._divisor(free))

    def _divisor(self, free: Array) -> Array:
        return np.exp(np.minimum(free, 0)) / self.high - np.exp(np.minimum(-free, 0)) / self.low


def around(start: Mapping[str, float], bounds: Bounds, sizes: Array | float = 1.0) -> Coordinates:
    """Coordinates centred on the start, in which a unit step changes a value by its own size.

    A value of 0 has none, and takes its entry of `sizes`.
    """
    free, ranges = check_start(start, bounds)
    lengths = np.where(free != 0, np.abs(free), sizes)
    for index, chart in ranges.items():
        if chart.low < 0 < chart.high:
            ranges[index] = chart = _AroundZero(chart.low, chart.high)
        free[index] = chart.inverse(np.asarray(free[index]))
        slope = np.exp(chart.log_slope(np.asarray(free[index])))
        lengths[index] = np.fmin(1, lengths[index] / slope)
    return Coordinates(tuple(start.keys()), free, np.diag(lengths), ranges)


def sized(terms: Callable[[Parameters], Any], near: Coordinates) -> Coordinates:
    """Give each parameter that starts at 0 a step that the log-likelihood's `terms` can take."""
    origin, axes = np.zeros(len(near.names)), np.eye(len(near.names))

    def at(theta: Array) -> Array:
        with suppress(ArithmeticError, ValueError):  # The user's function may itself object.
            return np.asarray(terms(near.by_name(near.values(theta))), dtype=float)
        return np.array(np.nan)

    def is_gentle(step: Array) -> bool:
        change = np.maximum(np.abs(at(step) - here), np.abs(at(-step) - here))
        return bool((~np.isfinite(here) | (change < _GENTLE * (1 + np.abs(here)))).all())

    here = at(origin)
    for index in np.flatnonzero(near.values(origin) == 0):
        axes[index] *= next((size for size in _UNITS if is_gentle(size * axes[index])), 1)
    return near.on_plane(origin, axes)


def implied(model: Numerical) -> Bounds:
    """The declared bounds, narrowed to 0 or ±1 where the likelihood stops existing just there.

    A scale then moves on the log scale, and a probability can reach its bound, unasked.
    """
    names, start = model.coordinates.names, model.coordinates.values(model.start)
    bounds = [astuple(model.coordinates.range_of(index)) for index in range(len(names))]
    ends = [(i, end) for i, (low, high) in enumerate(bounds) for end in _ENDS if low < end < high]
    sides = np.tile(model.coordinates.values(model.start + ASIDE), (len(ends), 2, 1))
    for pair, (i, end) in zip(sides, ends, strict=True):
        pair[:, i] = end + np.array([_BESIDE, -_BESIDE]) * np.clip(start[i] - end, -1, 1)
    with suppress(ValueError):  # The user's function may itself object to these values.
        within, beyond = model.undefined(sides.reshape(-1, len(names))).reshape(-1, 2).T
        for i, end in compress(ends, beyond & ~within):
            bounds[i] = (end, bounds[i][1]) if start[i] > end else (bounds[i][0], end)
    return dict(zip(names, bounds, strict=True))


def find_plateaus(model: Numerical) -> None:
    """Look along each bounded parameter's log for where the likelihood levels off.

    A start on such a plateau is moved to where the plateau begins. If rounding takes over further
    out, the parameter is capped before that. A negative binomial, say, is Poisson at a size of 1e6,
    and only rounding error at 1e14.
    """
    first, middle, home = model.coordinates, len(_LOG_MOVES) // 2, np.zeros(len(model.start))
    for index in first.ranges:
        moves = np.outer(_LOG_MOVES, np.eye(len(home))[index] / first.basis[index, index])
        heights = model.loglik(moves[None], model.y[None])[0]
        apart = np.flatnonzero(np.isfinite(heights) & (np.abs(heights - heights[middle]) > _FLAT))
        if apart.size and abs((nearest := apart[np.abs(apart - middle).argmin()]) - middle) > 1:
            home += moves[nearest]
        for sign in (-1, 1):
            changes = np.abs(np.diff(heights[middle::sign]))
            pairs = np.maximum(changes[:-1], changes[1:])
            level = np.maximum.accumulate(pairs < _LEVEL)
            rough = level & (pairs > SLIGHT) & np.isfinite(pairs)
            if rough.any() and not level[0]:
                # Five moves earlier, rounding is 20,000 times smaller.
                calm = max(rough.argmax() - 5, level.argmax())
                model.caps[index] = sign, first.origin[index] + _LOG_MOVES[middle::sign][calm]
    model.coordinates = replace(first, origin=first.free(home))
