"""Learn the kind of a user's interest from its values, so that the exact routes can serve it."""

from collections.abc import Callable

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.linalg import unit
from confdist.interval import REAL_LINE
from confdist.likelihood.charts import Inverted, Range
from confdist.likelihood.interest import Curved, Interest, Linear, Ratio

Function = Callable[[Array], Array]

#: A form is fitted to probes about a standard error away, and checked at these distances.
_CHECKS = np.array([[0.1], [0.1], [30], [30], [1000], [1000]])
_RADII = np.array([1, 3, 10, 30, 100, 1e3, 1e5, 1e8, 1e12])
_LINE = np.sinh(np.linspace(-28, 28, 561))
#: How closely a form must give the function's values; well above the rounding in fitting it.
_AGREES = 1e-6
_LEVEL = 1e-10


def from_function(name: str, function: Function, near: Array) -> Interest:
    """Wrap a function of θ as the simplest kind of interest that gives the same values."""
    size, fitted = len(near), slice(-len(_CHECKS))
    moves = np.random.default_rng(0).normal(size=(2 * size + 6 + len(_CHECKS), size))
    moves[fitted.stop :] *= _CHECKS
    terms, values = np.column_stack([moves, np.ones(len(moves))]), function(near + moves)
    finite = values[fitted][np.isfinite(values[fitted])]
    if finite.size and np.ptp(finite) == 0:
        raise ValueError("interest does not depend on the parameters. Give a function that does.")
    found = _rational(name, terms, values, fitted)
    if found is None:
        curved = Curved(name, function, _evident_support(function, near, moves[fitted]))
        found = _log_linear(curved, terms, values, fitted) or _monotone(curved, near, moves, values)
    return curved if found is None else found.on_plane(-near, np.eye(size))


def _rational(name: str, terms: Array, values: Array, fitted: slice) -> Interest | None:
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


def _log_linear(curved: Curved, terms: Array, values: Array, fitted: slice) -> Interest | None:
    """A form that is linear on the log or logit scale, such as an odds ratio."""
    outer = Range(*curved.support)
    free = outer.inverse(values[fitted])
    if not np.isfinite(free).all():
        return None
    top = np.asarray(np.linalg.lstsq(terms[fitted], free)[0], dtype=float)
    agrees = np.allclose(outer.forward(terms @ top), values, _AGREES, np.finfo(float).tiny)
    return Linear(curved.name, top, outer, curved.support) if agrees else None


def _monotone(curved: Curved, near: Array, moves: Array, values: Array) -> Interest | None:
    """Any other increasing function of one linear combination, such as a percentage change."""
    normal = unit(curved.gradient(near[None]))[0]

    def along(distance: Array) -> Array:
        return curved.function(near + distance[..., None] * normal)

    close = slice(2 - len(_CHECKS))
    spread = np.ptp(values[close])
    if not np.abs(along(moves[close] @ normal) - values[close]).max() < _AGREES * spread:
        return None
    # A function that has levelled off may go on to overflow, which does no harm.
    line = along(_LINE)
    grid, line = _LINE[~np.isnan(line)], line[~np.isnan(line)]
    level = np.isclose(line[[0, -1]], line[[1, -2]], rtol=_LEVEL, atol=_LEVEL * spread)
    if not ((line[1:] >= line[:-1]).all() and (level | (grid[[0, -1]] == _LINE[[0, -1]])).all()):
        return None
    low, high = np.where(level, line[[0, -1]], REAL_LINE)
    return Linear(curved.name, np.append(normal, 0), Inverted(along, grid, line), (low, high))


def _evident_support(function: Function, near: Array, moves: Array) -> tuple[float, float]:
    """Bounds among −1, 0 and 1 that the function respects at probes of every size."""
    values = function(near + np.outer(_RADII, [1, -1]).reshape(-1, 1, 1) * moves)
    if np.isnan(values[:4]).any():
        return REAL_LINE
    low = max(bound for bound in (-np.inf, -1.0, 0.0) if bound <= np.nanmin(values))
    high = min(bound for bound in (0.0, 1.0, np.inf) if bound >= np.nanmax(values))
    return low, high
