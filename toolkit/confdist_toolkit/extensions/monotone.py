"""Recognise an increasing function of a linear interest, so that it shares that one's exact law."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.linalg import unit
from confdist._numerics.roots import invert
from confdist.core.interval import REAL_LINE
from confdist.inputs.pickling import Portable
from confdist.likelihood.interest import Curved, Interest, Linear
from confdist.likelihood.probing import probes

#: The step of a central difference, in standard errors.
_STEP = 1e-4
#: The function is tabulated at these distances, in standard errors.
_LINE = np.sinh(np.linspace(-28, 28, 561))
#: As shares of its spread: how closely it must be reproduced, and how little it moves once level.
_AGREES, _LEVEL = 1e-6, 1e-10


@dataclass(frozen=True, eq=False)
class Inverted(Portable):
    """Any increasing function, inverted numerically between its `values` on a `grid`."""

    forward: Callable[[Array], Array]
    grid: Array
    values: Array

    def inverse(self, value: Array) -> Array:
        target = np.ravel(value)
        free = invert(self.forward, self.grid, self.values, target, ftol=0)
        beyond = [target <= self.values[0], target >= self.values[-1]]
        return np.select(beyond, [-np.inf, np.inf], free).reshape(np.shape(value))

    def log_slope(self, free: Array) -> Array:
        return np.log((self.forward(free + _STEP) - self.forward(free - _STEP)) / (2 * _STEP))


def as_monotone(curved: Curved, near: Array) -> Interest | None:
    """The interest as an increasing function of one linear combination, if it is one."""
    normal = unit(curved.gradient(near[None]))[0]

    def along(distance: Array) -> Array:
        return curved.function(near + distance[..., None] * normal)

    moves = probes(len(near))[:-4]  # The last four are far out.
    spread = np.ptp(values := curved.function(near + moves))
    if not np.abs(along(moves @ normal) - values).max() < _AGREES * spread:
        return None
    # A function that has levelled off may go on to overflow, which does no harm.
    line = along(_LINE)
    grid, line = _LINE[~np.isnan(line)], line[~np.isnan(line)]
    level = np.isclose(line[[0, -1]], line[[1, -2]], rtol=_LEVEL, atol=_LEVEL * spread)
    if not ((line[1:] >= line[:-1]).all() and (level | (grid[[0, -1]] == _LINE[[0, -1]])).all()):
        return None
    low, high = np.where(level, line[[0, -1]], REAL_LINE)
    form = np.append(normal, -normal @ near)
    return Linear(curved.name, form, Inverted(along, grid, line), (low, high))
