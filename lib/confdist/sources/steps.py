"""Sources that are step functions, and the smoothing that gives them a density."""

from copy import copy
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from confdist._numerics.arrays import Array
from confdist.core.distribution import Distribution
from confdist.sources.parametric import Normal

_KNOT_SCORES = np.linspace(-3, 3, 13)


class Stepped(Distribution):
    """A step function, whose density and moments are those of a `Smooth` curve through it.

    The curve's knots are the quantiles at `_KNOT_SCORES`, each at the middle of its step.
    """

    tolerance = 1e-11
    #: Whether this is the version for `combine`, which a subclass scores a little differently.
    _combining = False

    def _score(self, x: Array, side: int = 1) -> Array:
        """The score just above x, or just below it if `side` is −1."""
        raise NotImplementedError

    def _score_below(self, x: Array) -> Array:
        return self._score(x, -1)

    @cached_property
    def _for_combining(self) -> Distribution:
        version = copy(self)
        version._combining = True
        return version

    @cached_property
    def _smoothed(self) -> Distribution:
        steps = self._for_combining
        knots = np.setdiff1d(steps._quantile(_KNOT_SCORES), [-np.inf, np.inf])
        if len(knots) < 2:
            # Coarse data can put nearly all of the mass on one step, which leaves no shape.
            return Normal(knots[0] if len(knots) else self.center, self.scale, self.name)
        middles = ndtri((ndtr(steps._score_below(knots)) + ndtr(steps._score(knots))) / 2)
        return Smooth(knots, middles, self.method, self.name)


class Smooth(Distribution):
    """A monotone cubic through the scores z at the knots x, with normal tails."""

    tolerance = 1e-11

    def __init__(self, x: Array, z: Array, method: str, name: str) -> None:
        from scipy.interpolate import CubicHermiteSpline

        # Harmonic means of neighbouring secants keep the cubic monotone (Fritsch and Butland 1984).
        secants = np.diff(z) / np.diff(x)
        slopes = 2 / (1 / np.append(secants[0], secants) + 1 / np.append(secants, secants[-1]))
        self._curve, self._ends = CubicHermiteSpline(x, z, slopes), (x[0], x[-1])
        center, scale = np.interp(0, z, x), (x[-1] - x[0]) / (z[-1] - z[0])
        super().__init__(method=method, center=center, scale=scale, name=name)

    def _score(self, x: Array) -> Array:
        inside = x.clip(*self._ends)
        with np.errstate(over="ignore"):
            return self._curve(inside) + self._slope(x) * (x - inside)

    def _slope(self, x: Array) -> Array:
        return self._curve(x.clip(*self._ends), 1)
