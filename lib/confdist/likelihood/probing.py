"""Learn the kind of a user's interest from its values, so that the exact routes can serve it."""

from dataclasses import astuple, replace

import numpy as np

from confdist._numerics.arrays import Array, Function
from confdist._numerics.linalg import unit
from confdist._numerics.tolerances import TINY
from confdist.core.interval import REAL_LINE
from confdist.likelihood.coordinates import Range
from confdist.likelihood.interest import Curved, Interest, Linear, Ratio

#: A form is fitted to probes about a standard error away, and checked at these distances.
_CHECKS = np.array([[0.1], [0.1], [30], [30], [1000], [1000]])
#: Bounds are judged at these distances.
_RADII = np.array([1, 3, 10, 30, 100, 1e3, 1e5, 1e8, 1e12])
#: How closely a form must give the function's values; well above the rounding in fitting it.
_AGREES = 1e-6
#: Beyond a logit or a log of this size, a value has lost its digits.
_LOGIT_DIGITS, _LOG_DIGITS = 15, 600
#: If the estimate is already beyond, limits are still sought this much further out.
_PAST_ESTIMATE = 5


def from_function(name: str, function: Function, near: Array) -> Interest:
    """Wrap a function of θ as the simplest kind of interest that gives the same values."""
    size, fitted, moves = len(near), slice(-len(_CHECKS)), probes(len(near))
    terms, values = np.column_stack([moves, np.ones(len(moves))]), function(near + moves)
    finite = values[fitted][np.isfinite(values[fitted])]
    if finite.size and np.ptp(finite) == 0:
        raise ValueError("interest does not depend on the parameters. Give a function that does.")
    found: Interest | None = _rational(name, terms, values, fitted)
    if found is None:
        support = _evident_support(function, near, moves[fitted])
        curved = Curved(name, function, support, _resolved(Range(*support), function(near[None])))
        found = _on_chart(curved, terms, values, fitted)
    return curved if found is None else found.on_plane(-near, np.eye(size))


def probes(size: int) -> Array:
    """Fixed random moves of θ: enough to fit a ratio, then six at the distances of `_CHECKS`."""
    moves = np.random.default_rng(0).normal(size=(3 * (size + 4) + len(_CHECKS), size))
    moves[-len(_CHECKS) :] *= _CHECKS
    return moves


def _rational(name: str, terms: Array, values: Array, fitted: slice) -> Linear | Ratio | None:
    """A linear form, or a ratio of two."""
    centre = np.median(values[fitted])
    scale = np.median(np.abs(values[fitted] - centre))
    if not (np.isfinite(values).all() and scale > 0):
        return None
    standard, constant = (values - centre) / scale, np.eye(terms.shape[1])[-1]
    top = np.linalg.lstsq(terms[fitted], standard[fitted])[0]
    if np.allclose(terms @ top, standard, rtol=_AGREES):
        return Linear(name, scale * top + centre * constant)
    both = unit(np.hstack([terms, -standard[:, None] * terms])[fitted])
    top, bottom = np.split(np.linalg.svd(both)[2][-1], 2)
    if np.allclose(terms @ top / (terms @ bottom), standard, rtol=_AGREES):
        return Ratio(name, scale * top + centre * bottom, bottom)
    return None


def _on_chart(curved: Curved, terms: Array, values: Array, fitted: slice) -> Interest | None:
    """A linear form or a ratio on the log or logit scale, such as an odds ratio."""
    outer = Range(*curved.support)
    free = outer.inverse(values)
    usable = np.abs(free) < (_LOGIT_DIGITS if np.isfinite(curved.support).all() else _LOG_DIGITS)
    if usable[fitted].sum() <= 2 * terms.shape[1]:
        return None
    form = _rational(curved.name, terms[usable], free[usable], slice(usable[fitted].sum()))
    found = form and replace(form, outer=outer, support=curved.support)
    agrees = found and np.allclose(found.value(terms[:, :-1]), values, _AGREES * _LOG_DIGITS, TINY)
    return found if agrees else None


def _resolved(scale: Range, estimate: Array) -> tuple[float, float]:
    """How near to its bounds a function keeps enough digits to be differentiated."""
    digits = [_LOGIT_DIGITS if 0 < abs(end) < np.inf else _LOG_DIGITS for end in astuple(scale)]
    reached = scale.inverse(estimate) * [-1, 1] + _PAST_ESTIMATE
    low, high = scale.forward(np.fmax(digits, reached) * [-1, 1])
    return REAL_LINE if scale == Range() else (low, high)


def _evident_support(function: Function, near: Array, moves: Array) -> tuple[float, float]:
    """The bounds that the function respects at probes of every size, if it is defined nearby."""
    values = function(near + np.outer(_RADII, [1, -1]).reshape(-1, 1, 1) * moves)
    low, high = REAL_LINE if np.isnan(values[:4]).any() else evident_bounds(values)
    return min(low, 0.0), high  # A distance can stay above 1 at every probe, and yet reach 0.


def evident_bounds(values: Array) -> tuple[float, float]:
    """The closest bounds among −1, 0 and 1 that hold all the values."""
    low = max(bound for bound in (-np.inf, -1.0, 0.0, 1.0) if bound <= np.nanmin(values))
    high = min(bound for bound in (0.0, 1.0, np.inf) if bound >= np.nanmax(values))
    return low, high
